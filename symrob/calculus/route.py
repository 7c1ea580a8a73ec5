"""What a formula may ask of a route, whether the exact or the numeric one will answer.

A route has its own numbers, which support + - * /, and its own forms: functions of one variable
that are analytic on an open interval, and support + - *.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import sympy as sp

Number = Any
Form = Any
T = TypeVar("T")


class Stretch(NamedTuple):
    """An open interval on which a function has one sign, or None if it never stops changing."""

    lower: Number
    upper: Number
    sign: int | None


class Cell(NamedTuple):
    """An open interval and the function's form on it, or None where it has no real value."""

    lower: Number
    upper: Number
    form: Form


class Notes:
    """Where a formula says what a step found. This one, the numeric route's, keeps nothing."""

    def shows(self, name: str, value: Any, formula: str = "") -> None:
        """A number, a function or a sign chart, and the formula in earlier names that gives it."""


_UNRECORDED = nullcontext(Notes())


class Route(ABC):
    """One way of computing. `bindings` are the values given to parameters."""

    zero: Form
    variable: Form
    letter = sp.Symbol("x", real=True)  # what a derivation calls the variable
    seeks_closed_form = False
    can_solve = True
    root_bits: int | None = None  # where functions are only sampled, roots need no more than this
    crowded = False  # inside a long product, where optional cuts would be too many

    def __init__(self, bindings: Mapping[sp.Symbol, Any]) -> None:
        self.bindings = bindings
        self.memo: dict[Any, Any] = {}
        self.hints: dict[Any, Any] = {}  # starting points, shared between precisions

    def once(self, compute: Callable[..., T], *arguments: Any) -> T:
        """compute(route, *arguments), remembered for as long as this route lives."""
        key = (compute, *arguments)
        if key not in self.memo:
            self.memo[key] = compute(self, *arguments)
        found: T = self.memo[key]
        return found

    def substituted(self, given: Any) -> Any:
        """An expression, or a dictionary of them, with the parameters' values put in."""
        if isinstance(given, dict):
            return {key: self.substituted(value) for key, value in given.items()}
        return given.xreplace(self.bindings)

    def by_sign(
        self, form: Form, lower: Number, upper: Number, choose: Callable[[Stretch], Form]
    ) -> list[Cell]:
        """(lower, upper) cut where `form` changes sign, with the chosen form on each part."""
        cells = []
        for stretch in self.stretches(form, lower, upper):
            if stretch.sign is None:
                chosen = self.either(*(choose(stretch._replace(sign=side)) for side in (1, -1)))
            else:
                chosen = choose(stretch)
            cells.append(Cell(stretch.lower, stretch.upper, chosen))
        return cells

    def step(self, reason: str) -> AbstractContextManager[Notes]:
        """A step of the derivation, made of what happens inside it. "" hides a side trial."""
        return _UNRECORDED

    def require_digits(self, reason: str = "") -> None:
        """Give up here if a closed form is what is sought: what follows has none."""
        if self.seeks_closed_form:
            raise NoClosedFormError(reason)

    # Numbers

    @abstractmethod
    def atom(self, expression: sp.Expr) -> Number:
        """A rational number or an infinity."""

    @abstractmethod
    def express(self, x: Number) -> sp.Expr:
        """x for a reader: exact if that is known, and otherwise a long Float."""

    def rounded(self, x: Number) -> Number:
        """A number close to x that is known exactly, as a trial value should be."""
        return x

    def sketch(self, x: Number) -> sp.Expr:
        """x for a message."""
        return self.express(x)

    @abstractmethod
    def is_infinite(self, x: Number) -> bool: ...

    @abstractmethod
    def compare(self, x: Number, y: Number) -> int:
        """The sign of x - y."""

    def sign(self, x: Number) -> int:
        return self.compare(x, self.atom(sp.S.Zero))

    def order(self, x: Number, y: Number) -> int:
        """As `compare`, for callers to whom a tie is harmless: it may be counted on either side."""
        return self.compare(x, y)

    @abstractmethod
    def least(self, values: Sequence[Number]) -> tuple[Number, list[int]]:
        """The minimum, and the positions of the values that equal it."""

    @abstractmethod
    def solve(
        self, name: str, f: Callable[[Number], Number], lower: Number, upper: Number
    ) -> Number:
        """Where the increasing function f passes through 0, strictly between the two ends."""

    @abstractmethod
    def log(self, x: Number) -> Number: ...

    # Forms

    @abstractmethod
    def exp(self, form: Form) -> Form: ...

    @abstractmethod
    def leaf(self, node: sp.Expr) -> Form:
        """A rational number, a named constant or a free parameter."""

    @abstractmethod
    def constant(self, x: Number) -> Form: ...

    @abstractmethod
    def constant_of(self, form: Form) -> Number: ...

    def total(self, forms: list[Form]) -> Form:
        return reduce(operator.add, forms)

    def gathered(self, forms: list[Form], lower: Number, upper: Number) -> list[Form]:
        """The factors of a long product, joined as far as that makes it easier to handle."""
        return forms

    def shared(
        self, key: Any, split: Callable[[], list[Cell]], lower: Number, upper: Number
    ) -> list[Cell]:
        """The cells of a long expression that has no parameters, which may be known already."""
        return split()

    def rewritten(self, node: sp.Expr) -> sp.Expr | None:
        """The node in terms of functions that this route prefers, if there are any."""
        return None

    @abstractmethod
    def apply(self, node: sp.Expr, forms: list[Form], lower: Number, upper: Number) -> list[Cell]:
        """The node's power or function, of these arguments, cut at its poles and branch points."""

    @abstractmethod
    def either(self, first: Form, second: Form) -> Form:
        """A form that is known only to lie between two others."""

    @abstractmethod
    def shift(self, form: Form, by: Number, direction: int = 1) -> Form:
        """x -> form(direction * x + by)."""

    @abstractmethod
    def derivative(self, form: Form) -> Form: ...

    @abstractmethod
    def value(self, form: Form, x: Number) -> Number: ...

    @abstractmethod
    def limits(self, cell: Cell) -> tuple[Number, Number]:
        """The limits of a monotone form at both ends."""

    @abstractmethod
    def bounds(self, cell: Cell) -> tuple[Number, Number]:
        """Bounds on a form that oscillates all the way to one end."""

    @abstractmethod
    def stretches(self, form: Form, lower: Number, upper: Number) -> list[Stretch]:
        """(lower, upper) cut at every root of the form."""

    @abstractmethod
    def invert(self, cell: Cell, level: Number, direction: int) -> Number:
        """Where a form that rises (1) or falls (-1) across the cell reaches `level`."""

    @abstractmethod
    def integrate(self, cell: Cell) -> Number:
        """The integral over the cell, or `NotIntegrableError` unless it converges absolutely."""

    def check_convergence(self, cell: Cell) -> None:
        """Raise as `integrate` would, at less cost."""
        self.integrate(cell)


class NoClosedFormError(Exception):
    """The rules do not reach this far."""


class NotIntegrableError(Exception):
    """An integral does not converge absolutely at `point`."""

    def __init__(self, point: Number) -> None:
        self.point = point


Formula = Callable[[Route], T]
