"""What a view of an atlas shows, as numbers and tables, with one module or folder for each subject."""
