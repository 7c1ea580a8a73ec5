"""Tables in text files and workbooks.

`table.read_table` gets a `grid` of cells from text or from `workbooks`, which applies
`cell_formats`. It finds the header, and refuses `summaries` below it.
"""
