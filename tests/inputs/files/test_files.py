"""Text files and workbooks whose plain reading would be wrong, through `symrob fit`."""

import datetime
import json
import re
import shlex
import zipfile

import openpyxl
import pytest
from openpyxl.formatting.rule import Rule
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat
from workbooks import Formatted, Raised, write

from symrob.cli import main

FORMATS = pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])


@pytest.fixture
def fit(tmp_path, capsys):
    """The bounds that a text, or a sheet's rows, give for the response v; or else the refusal."""

    def run(content, options="", suffix=".csv"):
        path = tmp_path / f"data{suffix}"
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif content is not None:
            write(path, content)
        options = shlex.split(f"--response v --rule black_box --json {options}")
        code, printed = main(["fit", str(path), *options]), capsys.readouterr()
        if code:
            return printed.err
        return [end for ends in json.loads(printed.out)["bounds"].values() for end in ends]

    return run


def column(*cells):
    return [["v"], *([cell] for cell in cells)]


@FORMATS
def test_a_cell_means_what_it_shows(fit, suffix):
    money = r'_($* #,##0_);_($* \(#,##0\);_($* "-"??_);_(@_)'
    limits = [Formatted(x, r"[<1]\<0.0;0", shown) for x, shown in [(0.5, "<0.5"), (1.25, "1")]]
    amounts = [
        Formatted(x, money, shown) for x, shown in [(-3, "$ (3)"), (0, "$ -"), (9.375, "$ 9")]
    ]
    unusual = [Formatted(1500, "0.0E+00", "1.5E+03"), Formatted(1.5, "# ?/?", "1 1/2")]
    for cells, options, mean in [
        ([Formatted(0.1, "0%", "10%"), "26-50%"], "", [18, 30]),
        ([Formatted(0.5, '"<"0.0', "<0.5"), 1.5], "--within v 0 9", [0.75, 1]),
        (limits, "--within v 0 9", [0.625, 0.875]),
        ([Formatted(75, '0"+"', "75+"), 25], "--within v 0 95", [50, 60]),
        ([Formatted(0.5, '0.0" U"', "0.5 U"), 1.5], "--within v 0 9", [0.75, 1]),
        (amounts, "", [2.125] * 2),
        ([Formatted(1.5, '0.0" mg"', "1,5 mg"), "2,5 mg"], "--decimal ,", [2, 2]),
        ([Formatted(12340, '0.0,"k"', "12.3k"), Formatted(12, '0"k"', "12k")], "", [12170] * 2),
        (unusual, "", [750.75] * 2),
    ]:
        assert fit(column(*cells), options, suffix) == pytest.approx(mean), cells


@FORMATS
def test_cells_that_are_refused(fit, suffix):
    for cells, cause in [
        ([1, Formatted(0, '0.0;-0.0;"ND"', "ND")], "'ND' (row 3)"),
        ([Formatted(1, '"$"0', "$1"), Formatted(1, "0 [$€-407]", "1 €")], "different units"),
        ([1, Formatted(12, '0":"0', "1:2")], "(row 3)"),
        ([1, 2, "=1+2"], "formulas with no stored value"),
        (["1.250", "31.000"], "--decimal"),
        (["0-9", 43739, "20-29"], "dates as numbers"),
    ]:
        assert cause in fit(column(*cells), "", suffix)
    assert "no sheet 'Data'" in fit(column(1), "--sheet Data", suffix)
    assert "Cannot read" in fit("v\n1\n", "", suffix)


@FORMATS
def test_codes_in_a_workbook(fit, suffix):
    assert fit(column(1.5, 999, 2.5), "--unknown 999 --within v 0 5", suffix) == pytest.approx(
        [4 / 3, 3]
    )
    assert fit(column(1.5, 999, 2.5), "--meaning 999 2", suffix) == pytest.approx([2, 2])
    for code in (Formatted(-999, "0%", "-99900%"), Formatted(-999, '[<1]"<1";0', "<1")):
        assert fit(column(2, code), "--drop -999", suffix) == pytest.approx([2, 2])
        assert fit(column(2, code), "--meaning v=-999 4", suffix) == pytest.approx([3, 3])
    dated = column("0-4", datetime.date(2026, 5, 9))
    assert "'2026-05-09' (row 3)" in fit(dated, "", suffix)
    assert fit(dated, "--meaning 2026-05-09 5-9", suffix) == pytest.approx([2.5, 6.5])


@pytest.mark.parametrize(
    "stored, mean",
    [("><f>1+2</f><v>3</v>", 2), (' t="str"><f>1+2</f><v></v>', 1), ("><f>1+2</f><v>0</v>", None)],
)
def test_the_stored_values_of_formulas(fit, tmp_path, stored, mean):
    with zipfile.ZipFile(write(tmp_path / "bare.xlsx", column(1, "=1+2"))) as bare:
        parts = {name: bare.read(name).decode() for name in bare.namelist()}
    with zipfile.ZipFile(tmp_path / "data.xlsx", "w") as book:
        for name, part in parts.items():
            book.writestr(name, re.sub(r"><f>1\+2</f><v( ?/>|></v>)", stored, part))
    found = fit(None, "", ".xlsx")
    assert "no stored value" in found if mean is None else found == pytest.approx([mean, mean])


CODED = "v,x\n1,1\n4,2\n6,3\n8,4\n"


def test_recodes_go_by_column(fit):
    for options in ("--meaning 1 2", "--unknown 1", "--drop 1"):
        assert "as in v=1" in fit(CODED, f"--covariates x {options}")
    assert "not one of: v, x" in fit(CODED, "--covariates x --meaning w=1 2")
    line = pytest.approx([0, 0, 2, 2], abs=1e-7)
    assert fit(CODED, "--covariates x --meaning v=1 2") == line
    assert fit(CODED, "--covariates x --drop x=1.0") == line
    assert fit(CODED + "-999.0,5\n9,-999\n", "--covariates x --drop -999 --drop v=1") == line


@pytest.mark.parametrize(
    "text, options, cause",
    [
        ('v,note\n1,ok\n2,"\n3,"\n4,ok\n', "", "line 3 would swallow"),
        ('v,note\n1,ok\n2,"\n3,ok\n', "", "line 3 would swallow"),
        ('note,v\nok,1\n",2\n",3\n', "", "line 3 would swallow"),
        ("v,note\n950,\n1,200,\n", "", "Row 3 has more cells"),
        ("town,v\nTotal,3\nA,1\nB,2\n", "", "Row 2 is labelled"),
        ("town,v\nA,1\nB,2\nNorth total,3\nC,4\nD,5\nSouth total,9\n", "", "Row 4 is labelled"),
        ("town,v\nA,1\nB,2\nC,4\n,7\n", "", "Row 5 has no label"),
        ("town,v\nA,1\nMean,1\nSource: made up,\n", "--drop ''", "Row 3 is labelled"),
        ("v\tshare\n950\t0,5\n1.200\t0,25\n", "", "--decimal"),
        ("v\n10.000 - 20.000 €\n", "", "--decimal ','"),
        ("v\n20s\n", "", "--units 's'"),
        ("lo,hi\n5 mg,6 g\n", "--response lo:hi", "lo is in mg and hi in g"),
        ("v,f\n5,U\n6,yes\n", "--response 'v<f'", "neither true nor false"),
        ("v,w\n5,500\n6,900\n", "--weights w --confidence 0.9", "--weight-kind 'counts'"),
    ],
)
def test_text_files_that_are_refused(fit, text, options, cause):
    assert cause in fit(text, options)


@pytest.mark.parametrize(
    "text",
    [
        'v,note\n1,"two\nlines, or 3"\n3,5" wide\n',
        'note,v\n"two\nlines",1\nok,3\n',
        "V\nid,v\n1,1\n2,3\n",
        "v; by town\ntown,v\nA,1\nB,3\n",
        "rating,v\nAverage,1\nGood,3\n",
    ],
)
def test_text_files_that_only_look_odd(fit, text):
    assert fit(text) == pytest.approx([2, 2])


def test_the_huber_width(fit):
    # At 2.5 the residuals -1.5, -0.5, 0.5 and 27.5, clipped to the width, sum to 0.
    assert fit("v\n1\n2\n3\n30\n", "--loss huber --width 1") == pytest.approx([2.5, 2.5])
    assert fit("v\n1\n2\n3\n30\n", "--loss huber --width 99") == pytest.approx([9, 9])


@FORMATS
def test_a_negative_section_shows_only_the_sign_that_it_spells_out(fit, suffix):
    for code, shown, mean in [
        ('0.0;"<"0.0', "<2.0", [-0.5, 5]),
        ('[<0]"<"0.0;0.0', "<2.0", [-0.5, 5]),
        ('0.0;0.0" U"', "2.0 U", [-0.5, 5]),
        ('0.0;"<"-0.0', "<-2.0", [-0.5, 3]),
        ('"<"0.0', "-<2.0", [-0.5, 3]),
        ('"$"0;[Red]"$"0', "$2", [3, 3]),
    ]:
        found = fit(column(Formatted(-2, code, shown), 8), "--within v -9 9", suffix)
        assert found == pytest.approx(mean), code


@FORMATS
def test_a_styled_superscript_is_no_digit(fit, suffix):
    assert fit(column(Raised("10", "2"), Raised("10", "3")), "", suffix) == pytest.approx([550] * 2)
    assert "footnote" in fit(column(Raised("25", "1"), 25), "", suffix)
    assert "(row 2)" in fit(column(Raised("25", "k"), 25), "", suffix)


def test_conditional_number_formats(fit, tmp_path):
    def fitted(code, **rule):
        book = openpyxl.Workbook()
        for row in column(0.5, 8):
            book.active.append(row)
        style = DifferentialStyle(numFmt=NumberFormat(170, code))
        book.active.conditional_formatting.add("A2:A3", Rule(dxf=style, **rule))
        book.save(tmp_path / "data.xlsx")
        return fit(None, "--within v 0 9", ".xlsx")

    for operator, limits in [("lessThanOrEqual", ["0.5"]), ("notBetween", ["1", "9"])]:
        found = fitted('"<"0.0', type="cellIs", operator=operator, formula=limits)
        assert found == pytest.approx([4, 4.25])
    assert "conditional format" in fitted('"<"0.0', type="expression", formula=["B2=1"])
    assert fitted("0.00", type="expression", formula=["B2=1"]) == pytest.approx([4.25, 4.25])


def test_a_blank_remark_is_no_missing_value(fit):
    text, options = "v,f\n2,<\n8,\n10,J\n,\n8,=\n12,>\n", "--response 'v<f' --within 'v<f' 0 22"
    for blank in ["--drop ''", "--drop 'v<f='", "--drop v="]:
        assert fit(text, f"{options} {blank}") == pytest.approx([38 / 5, 50 / 5])
    assert fit("v,f\n2,\n4,\n,<\n", f"{options} --drop ''") == pytest.approx([3, 3])
    assert fit("v,f\n2,yes\n8,\n4,no\n", f"{options} --drop ''") == pytest.approx([2, 3])


SITES = "site,v\nA,1\nB,2\nC,6\nD,11\n"


@pytest.mark.parametrize(
    "text, row",
    [
        (SITES + "Mean,5\nSD,4.55\n", 6),
        (SITES + "N,4\nSD,4.55\n", 6),
        (SITES + "Min,1\nMax,11\n", 6),
        (SITES + "All sites,20\n", 6),
        (SITES + "Geometric mean,3.39\n", 6),
        (SITES + "Median of sites,4\n", 6),
        ("site,v\nAll sites,9\nA,1\nB,2\nC,6\n", 2),
        ("site,v\nA,1\nA,2\nA Average,1.5\nB,6\nB Average,6\nGrand Average,3\n", 4),
        ("site,v\nA,<1\nB,2\nC,6\nMinimum,<1\nMaximum,6\n", 5),
    ],
)
def test_summary_rows_are_refused(fit, text, row):
    assert f"Row {row} is labelled" in fit(text)


@pytest.mark.parametrize(
    "rows, mean",
    [
        ("Max,11\n", 31 / 5),
        ("Min,3\nMax,7\n", 5),
        ("Min,1\nMax,11\nE,1\nMin,1\nMax,11\n", 5),
        ("SD,4\nSE,6\n", 5),
        ("All Saints,4\n", 24 / 5),
        ("Above average,5\n", 5),
        ("Average,5\nGood,5\n", 5),
        ("Total phosphorus,5\n", 5),
    ],
)
def test_labels_that_only_resemble_summaries(fit, rows, mean):
    assert fit(SITES + rows) == pytest.approx([mean, mean])


def test_an_rdb_file(fit):
    assert fit("# remark\n" * 70 + "site\tv\n5s\t12s\nA\t1\nB\t9\n") == pytest.approx([5, 5])
    assert fit("lag\tv\n5s\t12s\n6s\t14s\n") == pytest.approx([13, 13])
