"""The fixed parts of the Explore page and the sidebar."""
