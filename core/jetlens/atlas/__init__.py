"""The store, the build pipeline and the queries."""
