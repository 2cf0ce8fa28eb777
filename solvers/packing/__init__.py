"""Circle packing in the unit square, maximising the sum of radii."""
