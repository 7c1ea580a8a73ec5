"""Draws as samplers and spreadsheets give them.

`sources.draws_table` makes one table of `arrays`, of `files` or of frames, and `records` finds the
sampler's own columns in it.
"""
