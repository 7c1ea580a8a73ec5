"""The number formats that an .xlsx sheet gives its cells only where some condition holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symrob.inputs.columns import as_float
from symrob.inputs.entries.reading import CONDITIONAL_FORMAT
from symrob.inputs.files.cell_formats import COMPARISONS, as_formatted

if TYPE_CHECKING:
    from openpyxl.cell import Cell
    from openpyxl.formatting.rule import Rule
    from openpyxl.worksheet.cell_range import CellRange
    from openpyxl.worksheet.worksheet import Worksheet


class ConditionalFormats:
    """A sheet's rules, in the order in which Excel tries them."""

    def __init__(self, sheet: Worksheet) -> None:
        formats = getattr(sheet, "conditional_formatting", ())  # A streamed sheet has none.
        rules = [(rule, each.sqref) for each in formats for rule in each.rules]
        self._rules = sorted(rules, key=lambda pair: pair[0].priority)

    def shown(self, cell: Cell, value: float, decimal: str) -> object:
        """The cell `as_formatted`, unless that depends on a condition that takes a formula."""
        code, possible = cell.number_format, set()
        for rule, areas in self._rules:
            if not any(_covers(area, cell) for area in areas):
                continue
            number_format = rule.dxf and rule.dxf.numFmt
            holds = _holds(rule, value)
            if holds is False or not (number_format or rule.stopIfTrue):
                continue
            ruled = number_format.formatCode if number_format else code
            if holds:
                code = ruled
                break
            possible.add(as_formatted(value, ruled, decimal))
        shown = as_formatted(value, code, decimal)
        return shown if possible <= {shown} else CONDITIONAL_FORMAT


def _covers(area: CellRange, cell: Cell) -> bool:
    return area.min_row <= cell.row <= area.max_row and area.min_col <= cell.column <= area.max_col


def _holds(rule: Rule, value: float) -> bool | None:
    """None unless the rule compares the cell with plain numbers."""
    limits = [limit for limit in map(as_float, rule.formula) if limit is not None]
    if rule.type != "cellIs" or not limits or len(limits) < len(rule.formula):
        return None
    if rule.operator in COMPARISONS:
        return bool(COMPARISONS[rule.operator](value, limits[0]))
    return (min(limits) <= value <= max(limits)) == (rule.operator != "notBetween")
