"""The columns that `symrob fit` names, read as intervals."""

from collections.abc import Sequence

from symrob.cli.recodes import ANYWHERE, RecodedTable
from symrob.cli.specs import ColumnSpec
from symrob.errors import InputError
from symrob.imprecise.data.intervals import Intervals
from symrob.inputs.entries.censoring import are_remarks, censored_ends
from symrob.inputs.entries.column import ColumnEnds, as_range, read_column
from symrob.inputs.entries.reading import Range
from symrob.inputs.parsing import parse
from symrob.inputs.rows import Rows


def read_spec(table: RecodedTable, spec: ColumnSpec, within: Range) -> Intervals:
    """A refusal names rows by the file's numbers."""

    def ends(name: str, open_end: str | None = None) -> ColumnEnds:
        meanings = (
            table.with_default(name, open_end, ANYWHERE) if open_end else table.meanings[name]
        )
        try:
            return read_column(table.cells[name], meanings, within, table.notation, rows.index)
        except InputError as error:
            raise InputError(f"In the column {name}: ", *error.parts) from None

    rows = Rows.of(table.cells)
    if spec.flag is not None:
        flags = table.decoded(spec.flag)
        above = flags if are_remarks(set(flags)) else None
        return Intervals(*censored_ends(ends(spec.first)[:2], flags, above, within, rows))
    if spec.upper is None:
        return Intervals(*ends(spec.first)[:2])
    (lower, _, unit), (_, upper, other) = ends(spec.first, "-inf"), ends(spec.upper, "inf")
    if unit and other and unit != other:
        raise InputError(f"{spec.first} is in {unit} and {spec.upper} in {other}. Convert one.")
    rows.refuse(lower > upper, f"{spec.first} is above {spec.upper}", remedy="Mend or swap them.")
    return Intervals(lower, upper)


def stated_ranges(limits: Sequence[Sequence[str]], specs: Sequence[str]) -> dict[str, Range]:
    """What --within says of each COLUMN that it names."""
    ranges: dict[str, Range] = {}
    for spec, least, most in limits:
        if spec not in specs:
            raise InputError(f"--within names {spec!r}, which is not one of: {', '.join(specs)}.")
        if spec in ranges:
            raise InputError(f"--within names {spec!r} twice. Keep one.")
        ranges[spec] = as_range((_end(least), _end(most)))
    return ranges


def _end(text: str) -> float:
    try:
        return float(parse(text, {}))
    except (TypeError, InputError):
        raise InputError(f"--within needs numbers or oo for its ends, not {text!r}.") from None
