"""The cells of one sheet of a workbook, as far as their formats bear on what they mean."""

import contextlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from symrob.errors import InputError
from symrob.inputs.columns import as_float
from symrob.inputs.entries.reading import CONDITIONAL_FORMAT, UNSTORED_FORMULA
from symrob.inputs.files.cell_formats import COMPARISONS, as_displayed, as_formatted, raised
from symrob.inputs.files.grid import Sheet

if TYPE_CHECKING:
    from odf.element import Element
    from openpyxl.cell import Cell
    from openpyxl.formatting.rule import Rule
    from openpyxl.worksheet.cell_range import CellRange
    from openpyxl.worksheet.worksheet import Worksheet


_ERROR = "#ERROR"  # for #N/A, #DIV/0! and their kin
_RAISED_POSITION = re.compile(r"super|\+?[1-9]")  # OpenDocument may give a height, such as 33%.


def _chosen(names: list[str], wanted: str | None) -> int:
    if wanted is not None and wanted not in names:
        raise InputError(f"There is no sheet {wanted!r}. There are: {', '.join(names)}.")
    return 0 if wanted is None else names.index(wanted)


def _read_xlsx(content: bytes, wanted: str | None, decimal: str) -> Sheet:
    import openpyxl
    from openpyxl.cell.rich_text import CellRichText

    archive = zipfile.ZipFile(io.BytesIO(content))
    is_streamed = not any(_needs_full_load(archive.read(part)) for part in archive.namelist())

    def load(data_only: bool) -> tuple[list[tuple[Cell, ...]], Worksheet]:
        with warnings.catch_warnings():  # of the styles and extensions that openpyxl leaves out
            warnings.simplefilter("ignore", UserWarning)
            book = openpyxl.load_workbook(
                io.BytesIO(content), is_streamed, data_only=data_only, rich_text=not is_streamed
            )
            sheet = book.worksheets[_chosen([sheet.title for sheet in book.worksheets], wanted)]
            if is_streamed:
                sheet.reset_dimensions()  # Some programs state them wrongly.
            return list(sheet.rows), sheet

    def entry(cell: Cell) -> object:
        if cell.data_type == "e":
            return _ERROR
        if type(value := cell.value) in (int, float):
            covering = [rule for rule, areas in rules if any(_covers(a, cell) for a in areas)]
            return _conditionally_formatted(cell, covering, decimal)
        if isinstance(value, CellRichText):
            value = "".join(
                raised(run.text)
                if not isinstance(run, str) and run.font.vertAlign == "superscript"
                else str(run)
                for run in value
            )
        return as_formatted(value, cell.number_format, decimal)

    rows, sheet = load(data_only=False)
    formats = getattr(sheet, "conditional_formatting", ())  # A streamed sheet has none.
    rules = [(rule, each.sqref) for each in formats for rule in each.rules]
    rules.sort(key=lambda pair: pair[0].priority)  # as Excel tries them
    grid = [list(map(entry, row)) for row in rows]
    formulas = [
        (i, j) for i, row in enumerate(rows) for j, cell in enumerate(row) if cell.data_type == "f"
    ]
    if formulas:
        rows, _ = load(data_only=True)
        # A program that cannot calculate may store 0 for each, and ask the next one to do it.
        are_zero = all(rows[i][j].value == 0 for i, j in formulas)
        are_placeholders = are_zero and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        for i, j in formulas:
            cell = rows[i][j]
            is_stored = cell.value is not None or cell.data_type == "str"
            grid[i][j] = entry(cell) if is_stored and not are_placeholders else UNSTORED_FORMULA
    return Sheet(grid, [each.title for each in sheet.parent.worksheets])


def _needs_full_load(part: bytes) -> bool:
    """Whether it has superscripts or conditional number formats, which streaming would lose."""
    return b"superscript" in part or b"numFmt " in part.partition(b"dxfs")[2]


def _read_xls(content: bytes, wanted: str | None, decimal: str) -> Sheet:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())

    def entry(i: int, j: int) -> object:
        cell = sheet.cell(i, j)
        if runs := sheet.rich_text_runlist_map.get((i, j)):
            starts, fonts = zip((0, book.xf_list[cell.xf_index].font_index), *runs, strict=True)
            cell.value = "".join(
                (raised if book.font_list[font].escapement == 1 else str)(cell.value[start:stop])
                for start, stop, font in zip(starts, [*starts[1:], None], fonts, strict=True)
            )
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return _ERROR
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_TEXT and not cell.value:  # Only a formula leaves that.
            return UNSTORED_FORMULA
        style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return as_formatted(cell.value, style and style.format_str, decimal)

    names = book.sheet_names()
    sheet = book.sheet_by_index(_chosen(names, wanted))
    return Sheet([[entry(i, j) for j in range(sheet.ncols)] for i in range(sheet.nrows)], names)


def _read_ods(content: bytes, wanted: str | None, decimal: str) -> Sheet:
    from odf import opendocument, style, table, teletype, text
    from odf.namespaces import OFFICENS, STYLENS, TABLENS, TEXTNS

    def entry(cell: Element) -> object:
        paragraphs = (child for child in cell.childNodes if child.tagName == "text:p")
        shown = " ".join(map(teletype.extractText, paragraphs))
        kind = cell.getAttrNS(OFFICENS, "value-type")
        is_formula = cell.getAttrNS(TABLENS, "formula") is not None
        if is_formula and kind is None and not cell.childNodes:
            return UNSTORED_FORMULA
        if is_formula and shown.startswith(("#", "Err:")) and shown.strip("#"):
            return _ERROR
        if kind in ("float", "percentage", "currency"):
            value = float(cell.getAttrNS(OFFICENS, "value"))
            return as_displayed(value, shown or str(value), kind == "percentage", decimal)
        return (kind and cell.getAttrNS(OFFICENS, f"{kind}-value")) or shown

    def entries(row: Element) -> list[object]:
        cells = (child for child in row.childNodes if child.tagName.endswith("table-cell"))
        return _repeated(((entry(cell), repeats(cell, "columns")) for cell in cells), "")

    def repeats(element: Element, axis: str) -> int:
        return int(element.getAttrNS(TABLENS, f"number-{axis}-repeated") or 1)

    with contextlib.redirect_stdout(io.StringIO()):  # odfpy prints what it cannot parse
        document = opendocument.load(io.BytesIO(content))
    superscripts = {
        properties.parentNode.getAttrNS(STYLENS, "name")
        for properties in document.getElementsByType(style.TextProperties)
        if _RAISED_POSITION.match(properties.getAttrNS(STYLENS, "text-position") or "")
    }
    for span in document.getElementsByType(text.Span):
        if span.getAttrNS(TEXTNS, "style-name") in superscripts:
            _raise_text(span)
    sheets = document.spreadsheet.getElementsByType(table.Table)
    names = [sheet.getAttribute("name") for sheet in sheets]
    rows = sheets[_chosen(names, wanted)].getElementsByType(table.TableRow)
    return Sheet(_repeated(((entries(row), repeats(row, "rows")) for row in rows), []), names)


def _raise_text(element: Element) -> None:
    for child in element.childNodes:
        if child.nodeType == child.TEXT_NODE:
            child.data = raised(child.data)
        else:
            _raise_text(child)


def _repeated[Item](runs: Iterator[tuple[Item, int]], empty: Item) -> list[Item]:
    """Runs written out, except the last empty ones, which pad a sheet to a million rows."""
    listed = list(runs)
    while listed and listed[-1][0] == empty:
        listed.pop()
    return [item for item, count in listed for _ in range(count)]


READERS = {".xlsx": _read_xlsx, ".xlsm": _read_xlsx, ".xls": _read_xls, ".ods": _read_ods}


# The number formats that an .xlsx sheet gives its cells only where some condition holds


def _conditionally_formatted(cell: Cell, rules: Sequence[Rule], decimal: str) -> object:
    """The cell `as_formatted`, unless that depends on a condition that takes a formula."""
    value, code, possible = cell.value, cell.number_format, set()
    for rule in rules:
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
