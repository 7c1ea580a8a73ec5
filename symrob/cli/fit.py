"""`symrob fit`: an estimate from a table of intervals."""

import argparse
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

import symrob as sr
from symrob.imprecise.files import read_table
from symrob.imprecise.intervals import as_flags
from symrob.imprecise.losses import NAMED
from symrob.imprecise.rules import RULES
from symrob.inputs.parsing import parse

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
    fit.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". (the default) or ,")
    fit.add_argument("--sheet", default=0, metavar="NAME", help="default: the first")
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
    table = read_table(options.file, names, options.sheet, options.encoding, options.decimal)
    dropped, unwanted = np.zeros(len(table), bool), {text.casefold() for text in options.drop}
    for name in names if unwanted else ():
        dropped |= [str(cell).strip().casefold() in unwanted for cell in table[name].tolist()]
    if dropped.all():
        raise sr.InputError("--drop leaves no rows.")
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
    covariates = {spec: columns[spec] for spec in options.covariates}
    with _rows_of(table):
        fit = sr.regress(columns[options.response], covariates, loss, options.rule, weights)
    return _report(fit, len(table), int(dropped.sum()), options)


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
def _rows_of(table: Any) -> Iterator[None]:
    """The library counts rows from 0. A refusal must name them as the file does."""

    def renumbered(listed: re.Match[str]) -> str:
        return re.sub(r"\d+", lambda place: str(table.index[int(place[0])]), listed[0])

    try:
        yield
    except sr.InputError as error:
        message = re.sub(r"(?:(?<=in row )|(?<= rows: ))\d+(?:, \d+)*", renumbered, str(error))
        raise sr.InputError(message.replace("within=", "--within")) from None


def _end(text: str) -> float:
    try:
        return float(parse(text, {}))
    except (TypeError, sr.InputError):
        raise sr.InputError(f"--within needs numbers or oo for its ends, not {text!r}.") from None


def _column(table: Any, spec: str, options: argparse.Namespace) -> sr.Intervals:
    within = next(
        ((_end(a), _end(b)) for name, a, b in options.within if name == spec),
        (-np.inf, np.inf),
    )

    def parsed(name: str, **changes: Any) -> sr.Intervals:
        settings = {
            "unknown": options.unknown,
            "meanings": dict(options.meaning),
            "decimal": options.decimal or ".",
        }
        try:
            return sr.Intervals.parse(
                table[name].tolist(), within, row_numbers=table.index, **settings | changes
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
        values = parsed(first)
        with _rows_of(table):
            below = as_flags(table[second], len(table))
        return sr.Intervals(np.where(below, within[0], values.lower), values.upper)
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
