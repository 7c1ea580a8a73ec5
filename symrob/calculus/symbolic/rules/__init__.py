"""What the symbolic route can do in closed form: integrals, limits and roots."""
