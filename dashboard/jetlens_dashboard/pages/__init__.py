"""The tabs in the header. A module here becomes one by defining `TAB`."""
