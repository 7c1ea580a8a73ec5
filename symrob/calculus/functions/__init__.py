"""Functions of the state, and measures to integrate them: on a line, on points and on a box."""
