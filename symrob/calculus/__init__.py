"""Values, regions and piecewise functions. This layer knows no statistics."""
