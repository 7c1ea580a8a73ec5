"""`symrob fit`: an estimate from a table of intervals."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

import sympy as sp

from symrob.cli.columns import ANYWHERE, ColumnSpec, RecodedTable, read_spec, stated_ranges
from symrob.cli.wording import as_flag, as_json
from symrob.errors import InputError
from symrob.imprecise.estimators.regression import Regression, regress
from symrob.imprecise.estimators.rules import RULES
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.risks.losses import NAMED
from symrob.inputs.columns import WeightKind
from symrob.inputs.entries.reading import Notation
from symrob.inputs.entries.spelling import declared_units
from symrob.inputs.files.table import read_table
from symrob.inputs.parsing import parse


def declare(add_parser: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add_parser(
        "fit",
        help="estimate a location or a regression from a table of intervals",
        description="COLUMN is a column's name, LOWER:UPPER for two columns, or VALUE<FLAG for "
        "limits with a flag. TEXT is an entry, or NAME=TEXT for that entry in one column only.",
    )
    one = parser.add_argument
    several = partial(one, nargs="+", action="extend", default=[])
    repeated = partial(one, action="append", default=[])
    losses = f"{', '.join(NAMED)}, or an expression in the residual r"
    kinds = "what whole-number weights mean for sampling error"
    level = "add sampling error, at a level such as 0.95"
    one("file", type=Path, metavar="FILE", help="CSV, .xlsx, .xls or .ods")
    one("--response", required=True, metavar="COLUMN")
    several("--covariates", metavar="COLUMN", help="default: none, which fits a location")
    one("--rule", required=True, choices=RULES)
    one("--loss", default="squared", help=losses)
    one("--width", type=float, help="of the Huber loss, in the response's unit")
    one("--weights", metavar="NAME")
    one("--weight-kind", choices=get_args(WeightKind), help=kinds)
    repeated("--within", nargs=3, metavar=("COLUMN", "LO", "HI"), help="where its open ends stop")
    several("--unknown", metavar="TEXT", help="entries whose value could be anywhere")
    several("--drop", metavar="TEXT", help="entries whose rows are left out")
    repeated("--meaning", nargs=2, metavar=("TEXT", "RANGE"), help="what an entry stands for")
    one("--decimal", choices=(".", ","), metavar="MARK", help=". (the default) or ,")
    several("--units", metavar="UNIT", help="beyond the common ones")
    one("--sheet", metavar="NAME", help="default: the first")
    one("--encoding", default="utf-8-sig")
    one("--confidence", type=float, metavar="LEVEL", help=level)
    one("--json", action="store_true")
    return parser


def run(options: Namespace) -> str:
    try:
        columns, rows, dropped = _read(options)
        try:
            return _report(_fit(columns, options), len(rows), dropped, options)
        except InputError as error:  # The library counts rows from 0, unlike the file.
            raise error.relabelled(rows) from None
    except InputError as error:
        raise InputError(error.worded(as_flag)) from None


def _read(options: Namespace) -> tuple[dict[str, Intervals], list[int], int]:
    """Each COLUMN's intervals, the file's numbers of their rows, and how many were dropped."""
    texts = [options.response, *options.covariates, *filter(None, [options.weights])]
    specs = list(map(ColumnSpec.parse, texts))
    names = list(dict.fromkeys(name for spec in specs for name in spec.names))
    stated = Notation(options.decimal, declared_units(options.units))
    cells, notation = read_table(options.file, names, options.sheet, options.encoding, stated)
    within = stated_ranges(options.within, texts)
    table = RecodedTable(cells, specs, notation)
    for text, meaning in [*((text, ANYWHERE) for text in options.unknown), *options.meaning]:
        table.define(text, meaning)
    table.drop(options.drop)
    columns = {spec.text: read_spec(table, spec, within.get(spec.text, ANYWHERE)) for spec in specs}
    return columns, table.cells.index.tolist(), len(cells) - len(table.cells)


def _fit(columns: dict[str, Intervals], options: Namespace) -> Regression:
    if options.weights and not columns[options.weights].is_precise:
        raise InputError(f"The weights in {options.weights} must be plain numbers.")
    loss = options.loss
    return regress(
        columns[options.response],
        {text: columns[text] for text in options.covariates},
        loss if loss in NAMED else parse(loss, {"r": sp.Symbol("r", real=True)}),
        options.rule,
        columns[options.weights].lower if options.weights else None,
        weight_kind=options.weight_kind,
        width=options.width,
    )


def _report(fit: Regression, rows: int, dropped: int, options: Namespace) -> str:
    confidence = None if options.confidence is None else fit.confidence(options.confidence, rng=0)
    if options.json:
        report: dict[str, object] = {
            "rows": rows,
            "dropped": dropped,
            "rule": fit.rule,
            "params": fit.params,
            "bounds": fit.bounds,
            "sharp": fit.sharp,
            "outer": fit.outer,
            "inner_bounds": fit.inner_bounds,
            "risk": fit.risk,
            "confidence": confidence,
        }
        if options.loss == "logistic" and fit.rule == "minimax":
            report["pvalues"] = fit.pvalues
        return as_json(report)
    lines = [fit.summary().replace("confidence()", "--confidence")]
    lines.append(f"{rows:,} rows were used, and {dropped:,} dropped as asked.")
    for key, (a, b) in (confidence or {}).items():
        lines.append(f"{100 * options.confidence:g}% confidence for {key}: {a:.7g} to {b:.7g}")
    return "\n".join(lines)
