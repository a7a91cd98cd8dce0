"""An atlas sorted into tiles and mapped from disk, so that the jets of a selection are found fast."""
