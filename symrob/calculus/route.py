"""What a formula may ask of a route, whichever one will answer.

A formula is a function of a route. It is written once, and run on SymPy expressions for a closed
form, on balls for proved digits, and on arrays of doubles for a sweep.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, cast

import sympy as sp

from symrob.calculus.forms import Forms
from symrob.calculus.number import Number
from symrob.calculus.numerics import Numerics

Bindings = Mapping[sp.Symbol, sp.Expr]
Store = dict[Hashable, object]


class NoClosedFormError(Exception):
    """The rules do not reach this far."""


class UnresolvedError(Exception):
    """A step failed at this precision and may succeed at a higher one."""


class NotIntegrableError(Exception):
    """An integral does not converge absolutely at `point`, which is nan if it is not known."""

    def __init__(self, point: Number) -> None:
        self.point = point


class Notes:
    """Where a formula says what a step found. This one keeps nothing."""

    def shows(self, name: str, value: object, formula: str = "") -> None:
        """A number, a function or a sign chart, and the formula in earlier names that gives it."""


_UNRECORDED = nullcontext(Notes())


class Route(ABC):
    """One way of computing. `bindings` are the values given to parameters.

    `kept` is what an earlier route, at another precision, has left for this one.
    """

    forms: Forms[Any]  # Each route has its own kind of form, and sees no other.
    bits = 0  # the working precision, on a route that has a choice of one
    can_solve: ClassVar[bool] = True  # whether `solve` can succeed

    def __init__(self, bindings: Bindings, kept: Store | None = None) -> None:
        self.bindings = bindings
        self._memo: Store = {}
        self._kept: Store = {} if kept is None else kept

    # Numbers

    @abstractmethod
    def atom(self, expression: sp.Expr) -> Number:
        """A rational number or an infinity."""

    @abstractmethod
    def express(self, x: Number) -> sp.Expr:
        """x for a reader: exact if that is known, and otherwise a long Float."""

    def sketch(self, x: Number) -> sp.Expr:
        """x for a message."""
        return self.express(x)

    def to_float(self, x: Number) -> float:
        """x as a double. It gives up on a closed form if x depends on a free parameter."""
        if not isinstance(x, sp.Expr):
            return float(x)
        if (written := self.express(x)).free_symbols:
            raise NoClosedFormError
        return float(written)

    def rounded(self, x: Number) -> Number:
        """A number close to x that is known exactly, as a trial value should be."""
        return x

    @abstractmethod
    def log(self, x: Number) -> Number: ...

    @abstractmethod
    def is_infinite(self, x: Number) -> bool: ...

    @abstractmethod
    def compare(self, x: Number, y: Number) -> int:
        """The sign of x - y."""

    def order(self, x: Number, y: Number) -> int:
        """As `compare`, for callers to whom a tie is harmless: it may be counted on either side."""
        return self.compare(x, y)

    def sign(self, x: Number) -> int:
        return self.compare(x, self.atom(sp.S.Zero))

    @abstractmethod
    def least(self, values: Sequence[Number]) -> tuple[Number, list[int]]:
        """The minimum, and the positions of the values that equal it."""

    @abstractmethod
    def solve(
        self, name: str, f: Callable[[Number], Number], lower: Number, upper: Number
    ) -> Number:
        """Where the increasing function f passes through 0, strictly between the two ends."""

    def stationary(self) -> AbstractContextManager[None]:
        """The roots found inside are where the result peaks, so their errors count only squared."""
        return nullcontext()

    def substituted(self, given: sp.Expr) -> sp.Expr:
        """The expression with the parameters' values put in."""
        return given.xreplace(self.bindings)

    # Derivations and closed forms

    def step(self, reason: str) -> AbstractContextManager[Notes]:
        """A step of the derivation, made of what happens inside it. "" hides a side trial."""
        return _UNRECORDED

    @abstractmethod
    def require_digits(self, reason: str = "") -> None:
        """Give up here if a closed form is what is sought: what follows has none."""

    def numerics(self, reason: str = "") -> Numerics:
        """As `require_digits`, for what follows with single approximate numbers."""
        raise NoClosedFormError(reason)

    def with_values(self, values: Bindings, shares_kept: bool) -> Route:
        """A route at the same precision on which more parameters have values. It needs digits."""
        raise NoClosedFormError

    # Memory

    def once[*Arguments, T](
        self, compute: Callable[[Route, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """compute(route, *arguments), remembered for as long as this route lives."""
        key = (compute, *arguments)
        if key not in self._memo:
            self._memo[key] = compute(self, *arguments)
        return cast(T, self._memo[key])

    def kept[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """compute(), remembered at other precisions too. It suits a guess, or work in doubles."""
        if key not in self._kept:
            self._kept[key] = compute()
        return cast(T, self._kept[key])


type Formula[T] = Callable[[Route], T]
