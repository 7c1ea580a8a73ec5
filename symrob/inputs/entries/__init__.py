"""Numbers and intervals as people write them. An entry is what one cell of a column holds.

`column.read_column` takes each different entry through these steps:

1. `spelling` gives it one spelling, and `column.Codes` looks up any meaning that the user gave it.
2. `reading` finds its form and its numerals, and `units` explains the text after them.
3. `reading` then turns those into two ends, or says why it cannot.
4. `ambiguities` refuses it if the rest of the column allows a second reading.

`censoring` reads a column of flags beside the values.
"""
