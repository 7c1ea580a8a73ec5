"""Kinds of belief: on a line, on finitely many states, on a box, and from draws."""
