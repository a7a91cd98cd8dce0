"""The area of the map that a detector covers, and the spots where all are blind."""
