"""The kinds of jet over which breadth is measured."""
