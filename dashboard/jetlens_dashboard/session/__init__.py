"""One browser tab: the atlases on offer to it, its state, its history, and when it is drawn."""
