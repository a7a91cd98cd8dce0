"""File types, each seen as named arrays that are read a range of entries at a time."""
