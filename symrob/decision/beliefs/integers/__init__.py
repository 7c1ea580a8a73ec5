"""One state that is a whole number, with too many values for a table."""
