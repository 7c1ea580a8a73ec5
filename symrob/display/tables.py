"""Tables, for a terminal and for Markdown."""

from abc import abstractmethod

from symrob.display.printing import Displayed, Line


class Tabular(Displayed):
    """An object that shows as a table, with any `lines` below it."""

    @abstractmethod
    def table(self) -> tuple[list[Line], list[list[Line]]]:
        """The header and the rows."""

    def lines(self) -> list[Line]:
        return []

    def __repr__(self) -> str:
        header, rows = self.table()
        cells = [[str(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        aligned = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([*aligned, *map(str, self.lines())])

    def _repr_markdown_(self) -> str:
        header, rows = self.table()
        written = [
            "| " + " | ".join(cell.markdown() for cell in row) + " |" for row in (header, *rows)
        ]
        written.insert(1, "|" + "---|" * len(header))
        return "\n".join([*written, "", super()._repr_markdown_()]).rstrip()
