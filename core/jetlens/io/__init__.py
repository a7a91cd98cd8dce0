"""One reader per format behind one read(), and the exports."""
