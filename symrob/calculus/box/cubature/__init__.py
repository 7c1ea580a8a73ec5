"""Integrals over a few unknowns in doubles, one inside another, for many rows at once.

Each row is fitted by itself: its peaks set its coordinates, and it is cut at its own kinks. So a
ridge, a funnel or a far tail needs no special care.
"""
