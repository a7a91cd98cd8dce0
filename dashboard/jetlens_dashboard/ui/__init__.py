"""What every page is built from: controls bound to the state, themed figures and escaped HTML."""
