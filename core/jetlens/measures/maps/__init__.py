"""Pictures of the map: its density, its contours and its landmarks."""
