"""The problem that `symrob draws` is given: its files, its alternatives and its parameters."""

import re
from argparse import Namespace
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from symrob.decision.problem import Problem
from symrob.errors import InputError
from symrob.inputs.draws.files import read_files
from symrob.inputs.draws.records import find_records
from symrob.inputs.files.table import name_key
from symrob.inputs.names import WORD, Names, name_parts
from symrob.inputs.parsing import in_columns, parse

if TYPE_CHECKING:
    import pandas as pd

_NAMED = re.compile(r"(?P<name>[^=<>!`]+)=(?!=)(?P<text>.*)", re.DOTALL)
_FEWEST_COUNTED = 5  # Fewer utilities may run 1, 2, 3 by chance.


class _AnyCase(Names):
    """As for `symrob fit`, a name need not have the header's case, unless two columns differ so."""

    def find(self, name: str) -> sp.Symbol | None:
        if found := super().find(name):
            return found
        alike = self._caseless.get(name_parts(name_key(name.strip("`"))), [])
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _caseless(self) -> dict[tuple[str, ...], list[sp.Symbol]]:
        alike: dict[tuple[str, ...], list[sp.Symbol]] = {}
        for name, symbol in self.symbols.items():
            alike.setdefault(name_parts(name_key(name)), []).append(symbol)
        return alike


class Simulation:
    """Every name in an expression is a column, or else has a value from --set."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        texts = [*options.alternatives, options.likelihood, options.reweight, options.weights]
        words = set(re.findall(r"\w+", " ".join(filter(None, texts))))
        self._frame = read_files(
            options.files, words, options.sheet, options.encoding, options.decimal
        )
        columns = {name: sp.Symbol(name, real=True) for name in self._frame}
        self.values = _values(options.set, Names(columns))
        self._columns = _AnyCase(columns)
        self._names = _AnyCase(columns | {symbol.name: symbol for symbol in self.values})
        self._utility = self._alternatives(options.alternatives)
        self._likelihood = self._read(options.likelihood or "1", "likelihood")
        self._factor = self._read(options.reweight or "1", "factor")
        stated = sp.Tuple(self._likelihood, self._factor, *(self._utility or {}).values())
        if idle := [symbol for symbol in self.values if not stated.has(symbol)]:
            raise InputError(f"--set gives a value to {idle[0]}, which no expression holds.")

    def column(self, name: str) -> str:
        """Its name as the file has it."""
        if (found := self._columns.find(name)) is None:
            raise InputError(f"There is no column {name!r}. There are: {self._columns.listed()}.")
        return str(found)

    def input(self, name: str) -> str:
        """A column's name as the file has it, or that of a vector."""
        is_vector = not self._columns.find(name) and self._columns.listed(name)
        return name if is_vector else self.column(name)

    def _read(self, text: str, role: str) -> sp.Expr:
        expression = self._names.find(text) or in_columns(text, role, self._names)
        if unknown := sorted(map(str, expression.free_symbols - {*self._names.symbols.values()})):
            raise InputError(
                f"{unknown[0]} is not one of the columns: {self._columns.listed()}. If it is a "
                f"parameter, give it a value with --set {unknown[0]}=VALUE."
            )
        return expression

    def _alternatives(self, texts: list[str]) -> dict[Hashable, sp.Expr] | None:
        if not texts:
            _check_all_are_utilities(self._frame, self._options.weights)
            return None
        found: dict[Hashable, sp.Expr] = {}
        for given in texts:
            named = None if self._columns.find(given) else _NAMED.fullmatch(given)
            name, text = (part.strip() for part in (named.groups() if named else (given, given)))
            if name in found:
                raise InputError(f"Two alternatives are called {name}. Rename one.")
            found[name] = self._read(text, f"utility of {name}")
        return found

    def problem(self, free: sp.Symbol | None = None) -> Problem:
        """With each parameter at its value, but for the `free` one."""
        values = {symbol: x for symbol, x in self.values.items() if symbol != free}
        utility = self._utility and {name: u.xreplace(values) for name, u in self._utility.items()}
        weights = self._options.weights and self.column(self._options.weights)
        stated = Problem.from_draws(
            self._frame, utility, self._likelihood.xreplace(values), weights
        )
        return stated if self._factor == 1 else stated.reweight(self._factor.xreplace(values))


def number(text: str, flag: str) -> sp.Expr:
    try:
        if isinstance(value := parse(text, {}), sp.Expr) and value.is_extended_real:
            return value
    except InputError:
        pass
    raise InputError(f"{flag} needs a number such as 20000 or 0.5, not {text!r}.")


def _values(settings: list[str], columns: Names) -> dict[sp.Symbol, sp.Expr]:
    values = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (equals and re.fullmatch(WORD, name)):
            raise InputError(f"--set takes NAME=VALUE, as in price=20000, not {setting!r}.")
        if columns.find(name) or (symbol := sp.Symbol(name, real=True)) in values:
            raise InputError(f"{name} is a column, or was set already. Give --set another name.")
        values[symbol] = number(text, "--set")
    return values


def _check_all_are_utilities(frame: pd.DataFrame, weights: str | None) -> None:
    """A column that numbers or labels the rows is no alternative, whatever its name."""
    records = find_records(dict(frame.items())).names
    for name, column in frame.items():
        if name in records or name_key(name) == name_key(weights):
            continue
        is_text = column.dtype.kind != "f" and all(isinstance(x, str) for x in column.dropna())
        counts = column.dtype.kind == "f" and (np.diff(column) == 1).all()
        if is_text or (counts and len(column) >= _FEWEST_COUNTED):
            raise InputError(
                f"The column {name!r} {'holds text' if is_text else 'numbers the rows'}, so not "
                "every column is a utility. Name those that are, with --alternatives."
            )
