"""What a formula may ask once it has given up on a closed form. `Route.numerics` gives it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from symrob.calculus.number import Number, Operand
from symrob.calculus.proof import Unproved


class Ball(Number, Protocol):
    """A number that is known to lie within `rad()` of `mid()`.

    A comparison is true only if it is certain, so `not x < y` does not imply `x >= y`.
    """

    def __add__(self, other: Operand, /) -> Ball: ...
    def __sub__(self, other: Operand, /) -> Ball: ...
    def __mul__(self, other: Operand, /) -> Ball: ...
    def __rmul__(self, other: Operand, /) -> Ball: ...
    def __truediv__(self, other: Operand, /) -> Ball: ...
    def __neg__(self) -> Ball: ...
    def __abs__(self) -> Ball: ...
    def __lt__(self, other: Operand, /) -> bool: ...
    def __gt__(self, other: Operand, /) -> bool: ...
    def __le__(self, other: Operand, /) -> bool: ...
    def __ge__(self, other: Operand, /) -> bool: ...
    def mid(self) -> Ball: ...
    def rad(self) -> Ball: ...
    def lower(self) -> Ball: ...
    def upper(self) -> Ball: ...
    def max(self, other: Operand, /) -> Ball: ...
    def union(self, other: Operand, /) -> Ball: ...
    def overlaps(self, other: Operand, /) -> bool: ...


Rising = Callable[[Ball], Number]


class Numerics(Protocol):
    """Approximate numbers, at a working precision of `bits`."""

    bits: int

    def assume(self, step: Unproved) -> None:
        """Record that the result now rests on a step that is not proved."""

    def check_time(self) -> None:
        """Raise if the time limit has passed. A long loop in doubles must call it."""

    def ball(self, x: Number, radius: Number = 0) -> Ball:
        """A number of the route or a float, widened by the size of `radius`."""

    def is_ball(self, x: Number) -> bool:
        """Whether x was computed approximately, and is not a fraction or an infinity."""

    def power_of_two(self, exponent: int) -> Ball:
        """It may be far beyond the range of a float."""

    def rational(self, x: Number) -> Number:
        """x as a fraction if it has no error, since that keeps polynomials exact. Otherwise x."""

    def root_between(
        self,
        f: Rising,
        lower: Number,
        upper: Number,
        known: Sequence[tuple[Ball, Ball]] = (),
        bits: int | None = None,
    ) -> Ball:
        """Where f turns from negative to positive. `known` are pairs (x, f(x)) to start from.

        With `bits` it may stop at that accuracy, at a point that does not bound its own error.
        """

    def root_near(
        self,
        f: Rising,
        start: Ball,
        step: Ball,
        limits: tuple[Ball, Ball],
        bits: int | None = None,
        slope: Ball | None = None,
    ) -> Ball | None:
        """As `root_between`, for the root next to `start`. None if none is within the limits.

        The first stride is `step`, or what a rough `slope` of f suggests.
        """
