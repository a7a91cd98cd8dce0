"""What is looked at: a view, its regions, filters and settings. They are data, and know no atlas."""
