"""EMD, geometries, networks, training and distortion."""
