"""Writing a sheet in each of the formats that `symrob fit` reads."""

import datetime
from typing import NamedTuple


class Formatted(NamedTuple):
    """A number, its format code in Excel, and what a spreadsheet then shows."""

    value: float
    code: str
    shown: str


class Raised(NamedTuple):
    """Text whose end is styled as a superscript."""

    base: str
    superscript: str


def write(path, rows):
    """None is an empty cell, and text that begins with = is a formula with no stored value."""
    {".xlsx": _xlsx, ".xls": _xls, ".ods": _ods}[path.suffix](path, rows)
    return path


def _is_formula(cell):
    return isinstance(cell, str) and cell.startswith("=") and len(cell) > 1


def _xlsx(path, rows):
    import openpyxl
    from openpyxl.cell.rich_text import CellRichText, TextBlock
    from openpyxl.cell.text import InlineFont

    book = openpyxl.Workbook()
    for i, row in enumerate(rows, 1):
        for j, cell in enumerate(row, 1):
            if isinstance(cell, Formatted):
                book.active.cell(i, j, cell.value).number_format = cell.code
            elif isinstance(cell, Raised):
                run = TextBlock(InlineFont(vertAlign="superscript"), cell.superscript)
                book.active.cell(i, j, CellRichText(cell.base, run))
            else:
                book.active.cell(i, j, cell)
    book.save(path)


def _xls(path, rows):
    import xlwt

    book = xlwt.Workbook(style_compression=2)
    sheet = book.add_sheet("Sheet")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            if isinstance(cell, Formatted):
                sheet.write(i, j, cell.value, xlwt.easyxf(num_format_str=cell.code))
            elif isinstance(cell, Raised):
                run = cell.superscript, xlwt.easyfont("escapement superscript")
                sheet.write_rich_text(i, j, [cell.base, run])
            elif isinstance(cell, datetime.date):
                sheet.write(i, j, cell, xlwt.easyxf(num_format_str="d-mmm"))
            else:
                sheet.write(i, j, xlwt.Formula(cell[1:]) if _is_formula(cell) else cell)
    book.save(path)


def _ods(path, rows):
    from odf import opendocument, style, table, text

    def cell_of(cell):
        if cell is None:
            return table.TableCell()
        if _is_formula(cell):
            return table.TableCell(formula=f"of:{cell}")
        if isinstance(cell, Raised):
            made = cell_of(cell.base)
            made.firstChild.addElement(text.Span(stylename="T1", text=cell.superscript))
            return made
        if isinstance(cell, Formatted):
            kind = "percentage" if cell.code.endswith("%") else "float"
            made = table.TableCell(valuetype=kind, value=cell.value)
        elif isinstance(cell, datetime.date):
            made = table.TableCell(valuetype="date", datevalue=cell.isoformat())
        elif isinstance(cell, str):
            made = table.TableCell(valuetype="string")
        else:
            made = table.TableCell(valuetype="float", value=cell)
        made.addElement(text.P(text=getattr(cell, "shown", str(cell))))
        return made

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Sheet")
    book.automaticstyles.addElement(raised := style.Style(name="T1", family="text"))
    raised.addElement(style.TextProperties(textposition="super 58%"))
    for cells in rows:
        sheet.addElement(row := table.TableRow())
        for cell in cells:
            row.addElement(cell_of(cell))
        row.addElement(table.TableCell(numbercolumnsrepeated=16000))
    sheet.addElement(padding := table.TableRow(numberrowsrepeated=1_000_000))
    padding.addElement(table.TableCell(numbercolumnsrepeated=16000))
    book.spreadsheet.addElement(sheet)
    book.save(path)
