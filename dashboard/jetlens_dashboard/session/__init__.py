"""One browser tab: its state, its history, and when it is drawn."""
