"""One simulated table, typed in many ways, must give the fit of its clean numbers by any route."""

import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from workbooks import Formatted, write

import symrob as sr
from symrob.cli import main

WITHIN = (0, 10_000_000)
UNKNOWN, DROPPED = 99_999_999, -999


class Style(NamedTuple):
    """How a column's numbers are typed, and how a workbook formats and stores them."""

    template: str
    code: str
    sizes: tuple[int, ...] = (1, 10)
    stored: float = 1


STYLES = [
    Style("{}", "General", (1, 10, 1000)),
    Style("{} mg/L", '0.0" mg/L"'),
    Style("{} years", '0" years"'),
    Style("{}%", "0.0%", (1,), 0.01),
    Style("${}", '"$"#,##0', (10, 1000)),
    Style("{} €", "#,##0 [$€-407]", (10, 1000)),
]


class Typed(NamedTuple):
    """A column's true ends, and its cells in a text file and in a workbook."""

    lower: np.ndarray
    upper: np.ndarray
    texts: list
    cells: list


def pick(rng, options):
    return options[rng.integers(len(options))]


def typed_column(rng, count, decimal, imprecise):
    style = pick(rng, STYLES)
    size, grouped = pick(rng, style.sizes), rng.random() < 0.5

    def text(number):
        if "$" in style.template and number >= 1000 and rng.random() < 0.3:
            digits = f"{number / 1000:g}k"
        else:
            digits = format(number, ",.10g" if grouped else ".10g")
        return style.template.format(
            digits.translate(str.maketrans(".,", ",.") if decimal == "," else {})
        )

    def entry(a, b):
        stored = a * style.stored
        below = f"<{text(a)}"
        forms = [((a, a), text(a), Formatted(stored, style.code, text(a)))] * 4
        if imprecise:
            between = pick(rng, ["{}-{}", "{} – {}", "{} to {}", "({}; {}]"])
            forms += [
                ((a, b), between.format(text(a), text(b)), None),
                ((a, b), between.format(text(a), text(b)), None),
                ((0, a), below, Formatted(stored, f'"<"{style.code}', below)),
                (
                    (0, a),
                    pick(rng, ["ND<{}", "{} BDL", "{} or less", "≤ {}"]).format(text(a)),
                    None,
                ),
            ]
        return pick(rng, forms)

    starts = rng.choice(np.arange(4, 200), count, replace=False) / 2 * size
    entries = [entry(a, a + size * int(rng.integers(1, 9))) for a in starts.tolist()]
    lower, upper = np.array([ends for ends, _, _ in entries], dtype=float).T
    return Typed(lower, upper, [e[1] for e in entries], [e[2] or e[1] for e in entries])


def put_code(rng, column, row, code, decimal):
    column.texts[row] = pick(rng, [str(code), f"{code}{decimal}0"])
    column.cells[row] = pick(rng, [code, float(code), str(code)])


def by_command(path, options):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        code = main(["fit", str(path), *options])
    assert code == 0, printed.getvalue()
    return json.loads(printed.getvalue())["bounds"]


def check(seed: int) -> None:
    rng = np.random.default_rng(seed)
    count, decimal = int(rng.integers(8, 16)), pick(rng, ".,")
    y, x = typed_column(rng, count, decimal, True), typed_column(rng, count, decimal, False)
    weights = rng.integers(1, 5, count)
    lost_y, lost_x, unknown, recoded = rng.choice(count, 4, replace=False)
    put_code(rng, y, lost_y, DROPPED, decimal)
    put_code(rng, x, lost_x, DROPPED, decimal)
    put_code(rng, y, unknown, UNKNOWN, decimal)
    y.lower[unknown], y.upper[unknown] = WITHIN
    put_code(rng, y, recoded, 1, decimal)  # which the weights may hold too
    y.lower[recoded], y.upper[recoded] = 3, 7
    kept = ~np.isin(np.arange(count), [lost_y, lost_x])

    # A least-squares coefficient is linear in the responses, so each end comes from a corner.
    roots = np.sqrt(weights[kept])
    influence = np.linalg.pinv(np.c_[roots, roots * x.lower[kept]]) * roots
    terms = np.stack([influence * y.lower[kept], influence * y.upper[kept]])
    expected = np.c_[terms.min(axis=0).sum(axis=1), terms.max(axis=0).sum(axis=1)]

    def by_python(response, covariate, weights):
        told = dict(drop=[pick(rng, [DROPPED, str(DROPPED)])], decimal=decimal)
        response = sr.Intervals.parse(response, WITHIN, [UNKNOWN], meanings={1: (3, 7)}, **told)
        covariate = sr.Intervals.parse(covariate, **told)
        return sr.regress(response, {"x": covariate}, rule="black_box", weights=weights).bounds

    columns = {"y": y.texts, "x": x.texts, "w": weights}
    frame = pd.DataFrame(columns, index=rng.permutation(100)[:count])
    frame = pick(
        rng, [frame, frame.convert_dtypes(), frame.convert_dtypes(dtype_backend="pyarrow")]
    )
    shuffled = (frame[name].sample(frac=1, random_state=rng) for name in frame)
    found = {"pandas": by_python(*shuffled), "polars": by_python(*pl.DataFrame(columns))}

    options = (
        f"--response y --covariates x --weights w --rule black_box --json --decimal {decimal} "
        f"--within y 0 {WITHIN[1]} --drop {DROPPED} --unknown {UNKNOWN} --meaning y=1 3-7"
    ).split()
    notes = [pick(rng, ["", "ok", 'a "b", c; d', "two\nlines", '"']) for _ in range(count)]
    top = [*[["Simulated data"], []] * int(rng.integers(2)), ["note", "Y", "x", "w"]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        with path.open("w", newline="", encoding=pick(rng, ["utf-8", "utf-8-sig"])) as file:
            rows = [*top, *zip(notes, y.texts, x.texts, weights, strict=True)]
            csv.writer(file, delimiter=pick(rng, ",;\t|")).writerows(rows)
        found["text"] = by_command(path, options)
        rows = [*top, *zip(notes, y.cells, x.cells, weights.tolist(), strict=True)]
        for suffix in {".xlsx", pick(rng, [".xlsx", ".xls", ".ods"])}:
            found[suffix] = by_command(write(path.with_suffix(suffix), rows), options)

    for route, bounds in found.items():
        errors = np.abs(np.array(list(bounds.values())) - expected)
        assert (errors <= 1e-7 * np.abs(expected).max(axis=1, keepdims=True)).all(), (route, bounds)
