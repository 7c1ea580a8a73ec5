"""`symrob fit`: an estimate from a table of intervals."""

import argparse
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

import symrob as sr
from symrob.calculus.parsing import parse
from symrob.imprecise.files import read_table
from symrob.imprecise.losses import NAMED
from symrob.imprecise.rules import RULES

_COLUMN = "a column's name, LOWER:UPPER for two columns, or VALUE<FLAG for limits with a flag"


def declare(commands: Any) -> Any:
    fit = commands.add_parser(
        "fit",
        help="estimate a location or a regression from a table of intervals",
        description=f"COLUMN is {_COLUMN}.",
    )
    fit.add_argument("file", type=Path, metavar="FILE", help="CSV or Excel")
    fit.add_argument("--response", required=True, metavar="COLUMN")
    fit.add_argument(
        "--covariates",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="default: none, which fits a location",
    )
    fit.add_argument("--rule", required=True, choices=RULES)
    fit.add_argument(
        "--loss", default="squared", help=f"{', '.join(NAMED)}, or an expression in the residual r"
    )
    fit.add_argument("--weights", metavar="NAME")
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
        default=[],
        metavar="TEXT",
        help="entries whose value could be anywhere",
    )
    fit.add_argument(
        "--drop", nargs="+", default=[], metavar="TEXT", help="entries whose rows are left out"
    )
    fit.add_argument(
        "--meaning",
        nargs=2,
        action="append",
        default=[],
        metavar=("TEXT", "RANGE"),
        help="what an entry stands for",
    )
    fit.add_argument("--decimal", choices=".,", default=".", help="the decimal mark")
    fit.add_argument("--sheet", default=0, help="default: the first")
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
    if strangers := {spec for spec, _, _ in options.within} - set(specs):
        raise sr.InputError(
            f"--within names {strangers.pop()!r}, which is not one of: {', '.join(specs)}."
        )
    names = list(dict.fromkeys(name for spec in specs for name in re.split("[:<]", spec)))
    table = read_table(options.file, names, options.sheet, options.encoding)
    dropped = (
        table.map(lambda cell: str(cell).strip().casefold())
        .isin([text.casefold() for text in options.drop])
        .any(axis=1)
    )
    table = table[~dropped]
    columns = {spec: _column(table, spec, options) for spec in specs}
    if options.weights and not columns[options.weights].is_precise:
        raise sr.InputError(f"The weights in {options.weights} must be plain numbers.")
    loss = (
        options.loss
        if options.loss in NAMED
        else parse(options.loss, {"r": sp.Symbol("r", real=True)})
    )
    weights = columns[options.weights].lower if options.weights else None
    fit = sr.regress(
        columns[options.response],
        {spec: columns[spec] for spec in options.covariates},
        loss,
        options.rule,
        weights,
    )
    confidence = options.confidence and fit.confidence(options.confidence, rng=0)
    if options.json:
        report = {
            "rows": len(table),
            "dropped": int(dropped.sum()),
            "rule": fit.rule,
            "params": fit.params,
            "bounds": fit.bounds,
            "sharp": fit.sharp,
            "risk": fit.risk,
            "confidence": confidence,
        }
        if loss == "logistic" and fit.rule == "minimax":
            report["pvalues"] = fit.pvalues
        return json.dumps(_finite(report), indent=2)
    lines = [
        fit.summary(),
        f"{len(table):,} rows were used, and {int(dropped.sum()):,} dropped as asked.",
    ]
    lines += [
        f"{options.confidence:.0%} confidence for {key}: {a:.7g} to {b:.7g}"
        for key, (a, b) in (confidence or {}).items()
    ]
    return "\n".join(lines)


def _column(table: Any, spec: str, options: argparse.Namespace) -> sr.Intervals:
    within = next(
        (
            (float(parse(a, {})), float(parse(b, {})))
            for name, a, b in options.within
            if name == spec
        ),
        (-np.inf, np.inf),
    )

    def parsed(name: str, **changes: Any) -> sr.Intervals:
        settings = {
            "unknown": options.unknown,
            "meanings": dict(options.meaning),
            "decimal": options.decimal,
        }
        try:
            return sr.Intervals.parse(
                table[name], within, row_numbers=table.index, **settings | changes
            )
        except sr.InputError as error:
            flags = re.sub(
                r"\b(unknown|drop|decimal|within|meaning)s?=(\[\.\.\.\]|\{.*?\})?",
                r"--\1 ",
                str(error),
            )
            raise sr.InputError(
                f"In the column {name}: " + " ".join(flags.split()).replace(" .", ".")
            ) from None

    first, mark, second = re.match(r"([^:<]*)([:<]?)(.*)", spec).groups()  # type: ignore[union-attr]
    if mark == "<":
        return sr.Intervals.censored(parsed(first).upper, table[second], within)
    if not mark:
        return parsed(first)
    lower, upper = (
        parsed(first, meanings={"-inf": within} | dict(options.meaning)).lower,
        parsed(second, meanings={"inf": within} | dict(options.meaning)).upper,
    )
    if len(backwards := table.index[lower > upper]):
        raise sr.InputError(
            f"{first} is above {second} in {len(backwards):,} rows, first in row {backwards[0]}. "
            "Mend or swap them."
        )
    return sr.Intervals(lower, upper)


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and math.isinf(value) else value
