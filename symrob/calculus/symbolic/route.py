"""What the symbolic routes share: SymPy expressions as numbers, the unknowns, and the notes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy as sp

from symrob.calculus.forms import Cell
from symrob.calculus.route import Bindings, NoClosedFormError, Notes, Route
from symrob.calculus.symbolic.solvers import Unknown
from symrob.calculus.symbolic.tidy import tidy


class Integrated(NamedTuple):
    """An integral, and the families of the rules that gave it, or None if it is an unknown."""

    cell: Cell[sp.Expr]
    value: sp.Expr
    families: tuple[str, ...] | None


class Solved(NamedTuple):
    """The form equals the level at the root."""

    form: sp.Expr
    level: sp.Expr
    root: sp.Expr


class Shown(NamedTuple):
    """What a formula passed to `Notes.shows`."""

    name: str
    value: object
    formula: str


@dataclass
class Note(Notes):
    """One step: its sentence, and what was found during it."""

    reason: str
    entries: list[Integrated | Solved | Shown] = field(default_factory=list)

    def shows(self, name: str, value: object, formula: str = "") -> None:
        self.entries.append(Shown(name, value, formula))


class Notebook:
    def __init__(self) -> None:
        self.notes: list[Note] = []
        self._open: list[Note] = []
        self._seen: set[Integrated | Solved] = set()

    @contextmanager
    def step(self, reason: str) -> Iterator[Note]:
        """Steps are listed as they end, so each comes after those that it needed."""
        self._open.append(note := Note(reason))
        try:
            yield note
        finally:
            self._open.pop()
            if reason and (note.entries or not self._in_side_trial):
                self.notes.append(note)

    @property
    def _in_side_trial(self) -> bool:
        return bool(self._open and not self._open[-1].reason)

    def record(self, entry: Integrated | Solved) -> None:
        """Once only, in the innermost step. Outside all steps it gets one with no sentence."""
        if entry in self._seen or self._in_side_trial:
            return
        self._seen.add(entry)
        if not self._open and (not self.notes or self.notes[-1].reason):
            self.notes.append(Note(""))
        (self._open or self.notes)[-1].entries.append(entry)


class SymbolicRoute(Route):
    """A subclass says how signs are decided, and brings its own kind of `SymbolicForms`."""

    def __init__(self, bindings: Bindings) -> None:
        super().__init__(bindings)
        self.unknowns: dict[sp.Symbol, Unknown] = {}
        self.notebook = Notebook()

    def step(self, reason: str) -> AbstractContextManager[Notes]:
        return self.notebook.step(reason)

    def require_digits(self, reason: str = "") -> None:
        raise NoClosedFormError(reason)

    def atom(self, expression: sp.Expr) -> sp.Expr:
        return expression

    def log(self, x: sp.Expr) -> sp.Expr:
        return sp.log(x)

    def is_infinite(self, x: sp.Expr) -> bool:
        return x is sp.oo or x is sp.S.NegativeInfinity

    def tidy(self, x: sp.Expr) -> sp.Expr:
        return tidy(x)

    def name(self, stem: str, unknown: Unknown) -> sp.Symbol:
        """A new symbol, such as I_2, that stands for the unknown."""
        count = sum(symbol.name.startswith(f"{stem}_") for symbol in self.unknowns)
        symbol = sp.Dummy(f"{stem}_{count + 1}", real=True)
        self.unknowns[symbol] = unknown
        return symbol
