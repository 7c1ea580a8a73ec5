"""`symrob fit`: an estimate from a table of intervals."""

import argparse
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import sympy as sp

import symrob as sr
from symrob.cli.columns import Recodes, names_in, read_columns
from symrob.imprecise.estimators.rules import RULES
from symrob.imprecise.risks.losses import NAMED
from symrob.inputs.columns import WeightKind
from symrob.inputs.entries.reading import Notation, spelled
from symrob.inputs.files.table import read_table
from symrob.inputs.parsing import parse

_COLUMN = "a column's name, LOWER:UPPER for two columns, or VALUE<FLAG for limits with a flag"
_OPTIONS = {
    "unknown": "--unknown",
    "drop": "--drop",
    "meanings": "--meaning",
    "decimal": "--decimal",
    "units": "--units",
    "within": "--within",
    "weight_kind": "--weight-kind",
    "width": "--width",
}


def declare(commands: Any) -> Any:
    fit = commands.add_parser(
        "fit",
        help="estimate a location or a regression from a table of intervals",
        description=f"COLUMN is {_COLUMN}. TEXT is an entry, or NAME=TEXT for that entry in one "
        "column only.",
    )
    fit.add_argument("file", type=Path, metavar="FILE", help="CSV, .xlsx, .xls or .ods")
    fit.add_argument("--response", required=True, metavar="COLUMN")
    fit.add_argument(
        "--covariates",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="default: none, which fits a location",
    )
    fit.add_argument("--rule", required=True, choices=RULES)
    fit.add_argument(
        "--loss", default="squared", help=f"{', '.join(NAMED)}, or an expression in the residual r"
    )
    fit.add_argument("--width", type=float, help="of the Huber loss, in the response's unit")
    fit.add_argument("--weights", metavar="NAME")
    fit.add_argument(
        "--weight-kind",
        choices=get_args(WeightKind),
        help="what whole-number weights mean for sampling error",
    )
    fit.add_argument(
        "--within",
        nargs=3,
        action="append",
        default=[],
        metavar=("COLUMN", "LO", "HI"),
        help="where its open ends stop",
    )
    fit.add_argument(
        "--unknown",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="entries whose value could be anywhere",
    )
    fit.add_argument(
        "--drop",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="entries whose rows are left out",
    )
    fit.add_argument(
        "--meaning",
        nargs=2,
        action="append",
        default=[],
        metavar=("TEXT", "RANGE"),
        help="what an entry stands for",
    )
    fit.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". (the default) or ,")
    fit.add_argument(
        "--units",
        nargs="+",
        action="extend",
        default=[],
        metavar="UNIT",
        help="beyond the common ones",
    )
    fit.add_argument("--sheet", metavar="NAME", help="default: the first")
    fit.add_argument("--encoding", default="utf-8-sig")
    fit.add_argument(
        "--confidence",
        type=float,
        metavar="LEVEL",
        help="add sampling error, at a level such as 0.95",
    )
    fit.add_argument("--json", action="store_true")
    return fit


def run(options: argparse.Namespace) -> str:
    specs = [options.response, *options.covariates, *filter(None, [options.weights])]
    names = list(dict.fromkeys(name for spec in specs for name in names_in(spec)))
    table, separator = read_table(
        options.file, names, options.sheet, options.encoding, options.decimal
    )
    notation = Notation(options.decimal, spelled(options.units), separator == ",")
    with _as_options():
        recodes = Recodes(options.unknown, options.drop, options.meaning)
        columns, rows = read_columns(table, specs, options.within, recodes, notation)
        if options.weights and not columns[options.weights].is_precise:
            raise sr.InputError(f"The weights in {options.weights} must be plain numbers.")
        loss = options.loss
        if loss not in NAMED:
            loss = parse(loss, {"r": sp.Symbol("r", real=True)})
        with _numbered_as(rows):
            fit = sr.regress(
                columns[options.response],
                {spec: columns[spec] for spec in options.covariates},
                loss,
                options.rule,
                columns[options.weights].lower if options.weights else None,
                weight_kind=options.weight_kind,
                width=options.width,
            )
        return _report(fit, len(rows), len(table) - len(rows), options)


def _report(fit: Any, rows: int, dropped: int, options: argparse.Namespace) -> str:
    confidence = None if options.confidence is None else fit.confidence(options.confidence, rng=0)
    if options.json:
        report = {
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
        return json.dumps(_finite(report), indent=2)
    lines = [
        fit.summary().replace("confidence()", "--confidence"),
        f"{rows:,} rows were used, and {dropped:,} dropped as asked.",
    ]
    lines += [
        f"{100 * options.confidence:g}% confidence for {key}: {a:.7g} to {b:.7g}"
        for key, (a, b) in (confidence or {}).items()
    ]
    return "\n".join(lines)


@contextmanager
def _numbered_as(rows: Sequence[int]) -> Iterator[None]:
    """The library counts rows from 0. A refusal must name them as the file does."""

    def renumbered(listed: re.Match[str]) -> str:
        return re.sub(r"\d+", lambda place: str(rows[int(place[0])]), listed[0])

    try:
        yield
    except sr.InputError as error:
        listed = r"(?:(?<=in row )|(?<= rows: ))\d+(?:, \d+)*"
        raise sr.InputError(re.sub(listed, renumbered, str(error))) from None


@contextmanager
def _as_options() -> Iterator[None]:
    """A refusal's way out must be an option, and not the library's keyword."""

    def option(keyword: re.Match[str]) -> str:
        return f"{_OPTIONS[keyword[1]]} {keyword[2] or ''}".strip() + " " * (keyword[0][-1] == "=")

    try:
        yield
    except sr.InputError as error:
        keyword = rf"\b({'|'.join(_OPTIONS)})=(?:\[\.\.\.\]|\{{.*?\}}|\[('\w')\])?"
        message = re.sub(keyword, option, str(error))
        raise sr.InputError(re.sub(r" (?=[,.] )", "", message)) from None


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and math.isinf(value) else value
