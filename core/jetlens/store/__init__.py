"""An atlas on disk: its manifest, columns and constituents, and how they are changed safely."""
