"""The ways in which a file's arrays spell jets, whatever the file type."""
