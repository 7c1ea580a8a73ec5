"""The number formats that an .xlsx sheet gives its cells only where some condition holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from symrob.inputs.columns import as_float
from symrob.inputs.entries.reading import CONDITIONAL_FORMAT
from symrob.inputs.files.cell_formats import COMPARISONS, as_formatted

if TYPE_CHECKING:
    from openpyxl.cell import Cell
    from openpyxl.formatting.rule import Rule
    from openpyxl.worksheet.worksheet import Worksheet

_OPERATORS = {
    "lessThan": "<",
    "lessThanOrEqual": "<=",
    "equal": "=",
    "notEqual": "<>",
    "greaterThanOrEqual": ">=",
    "greaterThan": ">",
}


class ConditionalFormats:
    def __init__(self, sheet: Worksheet) -> None:
        formats = getattr(sheet, "conditional_formatting", ())  # A streamed sheet has none.
        rules = [(rule, each.sqref) for each in formats for rule in each.rules]
        self._rules = sorted(rules, key=lambda pair: pair[0].priority)

    def _covering(self, cell: Cell) -> Iterator[Rule]:
        for rule, areas in self._rules:
            if any(
                area.min_row <= cell.row <= area.max_row
                and area.min_col <= cell.column <= area.max_col
                for area in areas
            ):
                yield rule

    def shown(self, cell: Cell, value: float, decimal: str) -> object:
        """The cell `as_formatted`, unless that depends on a condition that takes a formula."""
        code, possible = cell.number_format or "General", set()
        for rule in self._covering(cell):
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


def _holds(rule: Rule, value: float) -> bool | None:
    """None unless the rule compares the cell with plain numbers."""
    limits = [limit for limit in map(as_float, rule.formula) if limit is not None]
    if rule.type != "cellIs" or not limits or len(limits) < len(rule.formula):
        return None
    if rule.operator in _OPERATORS:
        return bool(COMPARISONS[_OPERATORS[rule.operator]](value, limits[0]))
    return (min(limits) <= value <= max(limits)) == (rule.operator != "notBetween")
