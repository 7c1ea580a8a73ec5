"""Tables in text files and workbooks.

`table.read_table` gets a `grid` of cells from `delimited` or from `workbooks`, which applies
`cell_formats` and `conditional_formats`. It finds the header, and refuses `summaries` below it.
"""
