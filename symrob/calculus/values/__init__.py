"""Results: numbers and sets that are defined by a formula and worked out on demand."""
