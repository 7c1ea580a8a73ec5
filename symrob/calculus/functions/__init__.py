"""Functions of the state, and measures to integrate them: on a line, and on points."""
