"""Fast work in double precision: evaluation on arrays, bounds over boxes, and searches."""
