"""The ball route, at one working precision."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import sympy as sp
from flint import arb, ctx, fmpq

from symrob.calculus.ball import balls, solving
from symrob.calculus.ball.balls import Real
from symrob.calculus.ball.forms import BallForms
from symrob.calculus.number import Number
from symrob.calculus.numerics import Numerics
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Bindings, NoClosedFormError, Route, Store, UnresolvedError

EXPRESSED_DIGITS = 30  # twice a double's, so that a result can be used as an input again
_MAX_REMEMBERED = 400  # entries; a route that has served so many questions is replaced
_QUASI_RANDOM_ROOT_BITS = 26  # more than the points ever support
_NOISE_BITS = 4  # A ball with fewer has not one digit.
_STATIONARY_ROOT_BITS = 22  # whose square is beyond the digits of cubature
_ROUGH = {Unproved.QUASI_RANDOM, Unproved.CUBATURE}
_SPARE_DIGITS = 11  # the working precision's guard bits, which are never written down
_SIMPLE_DENOMINATOR = 10**4  # so small that no such fraction lies in a narrow ball by chance
_FEWEST_DIGITS = 6  # with which a number is still worth writing down
_SKETCH_DIGITS = 10


class Run[T](NamedTuple):
    """A formula's result, and the unproved steps that were taken in computing it.

    `inherited` are those of earlier formulas on the same route, whose work it may have used.
    """

    value: T
    unproved: frozenset[Unproved]
    inherited: frozenset[Unproved]

    @property
    def is_proved(self) -> bool:
        return not (self.unproved or self.inherited)

    @property
    def is_unclear(self) -> bool:
        """Whether only a run on a route of its own can tell if it is proved."""
        return bool(self.inherited) and not self.unproved


class BallRoute(Route):
    """Numbers are balls and forms are `Smooth`s.

    Roots are found to `root_bits` bits, if functions are not known to the working precision.
    """

    forms: BallForms
    is_infinite = staticmethod(balls.is_infinite)
    compare = staticmethod(balls.compare)

    def __init__(
        self, bindings: Bindings, bits: int, root_bits: int | None = None, kept: Store | None = None
    ) -> None:
        super().__init__(bindings, kept)
        self.forms = BallForms()
        self.bits = bits
        self.solutions: dict[str, list[arb]] = defaultdict(list)
        self._root_bits = root_bits
        self._inherited: frozenset[Unproved] = frozenset()
        self._unproved: set[Unproved] = set()
        self._closed_part_only = self._is_stationary = False

    def run[T](
        self,
        formula: Callable[[Route], T],
        deadline: float = math.inf,
        closed_part_only: bool = False,
    ) -> Run[T]:
        """With `closed_part_only`, it gives up where the symbolic routes would."""
        outer = self._unproved, self._closed_part_only
        self._inherited = self._rests_on
        self._unproved, self._closed_part_only = set(), closed_part_only
        try:
            with balls.working(self.bits, self._unproved, deadline):
                return Run(formula(self), frozenset(self._unproved), self._inherited)
        finally:
            self._inherited = self._rests_on
            self._unproved, self._closed_part_only = outer

    @property
    def _rests_on(self) -> frozenset[Unproved]:
        return self._inherited | self._unproved

    @property
    def is_reusable(self) -> bool:
        """Integrals in doubles make every later result on the same route a rough one."""
        return not _ROUGH & self._rests_on and len(self._memo) <= _MAX_REMEMBERED

    def at_precision(self, bits: int) -> BallRoute:
        """A fresh route that starts from this one's guesses."""
        kept = self._kept if len(self._kept) < _MAX_REMEMBERED else None
        return BallRoute(self.bindings, bits, self._root_bits, kept)

    def kept[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """The unproved steps are kept too, since they count on every route that uses the result."""

        def with_steps() -> tuple[T, set[Unproved]]:
            with balls.unproved_inside() as steps:
                return compute(), steps

        found, steps = super().kept(key, with_steps)
        for step in steps:
            balls.assume(step)
        return found

    def require_digits(self, reason: str = "") -> None:
        if self._closed_part_only:
            raise NoClosedFormError(reason)

    def numerics(self, reason: str = "") -> Numerics:
        self.require_digits(reason)
        return BallNumerics(self.bits)

    def with_values(self, values: Bindings, shares_kept: bool) -> BallRoute:
        kept = self._kept if shares_kept else None
        return BallRoute({**self.bindings, **values}, self.bits, kept=kept)

    def atom(self, expression: sp.Expr) -> Real:
        return fmpq(expression.p, expression.q) if expression.is_Rational else float(expression)

    def express(self, x: Real) -> sp.Expr:
        if balls.is_infinite(x):
            return sp.oo if x > 0 else -sp.oo
        if isinstance(x, arb):
            digits = min(EXPRESSED_DIGITS, ctx.dps - _SPARE_DIGITS)
            if Unproved.CUBATURE in self._rests_on:  # More bits would bring no more digits.
                digits = max(
                    min(digits, int(x.rel_accuracy_bits() * math.log10(2))), _FEWEST_DIGITS
                )
            # At a root a function may miss 0 by a few times its radius.
            if (x.is_zero() or x.rel_accuracy_bits() < _NOISE_BITS) and x.rad() < 10.0**-digits:
                return sp.S.Zero
            if x.rel_accuracy_bits() < digits * math.log2(10):
                raise UnresolvedError("a number has too few digits to be written down")
            double = float(x) if abs(x) < 1e9 else 0
            simple = Fraction(double).limit_denominator(_SIMPLE_DENOMINATOR)
            if not x.contains(arb(simple.numerator) / simple.denominator):
                return sp.Float(x.mid().str(digits + 3, radius=False), digits)
            x = fmpq(simple.numerator, simple.denominator)
        x = fmpq(x)
        return sp.Rational(int(x.p), int(x.q))

    def rounded(self, x: Real) -> Real:
        return x.mid() if isinstance(x, arb) else x

    def sketch(self, x: Real) -> sp.Expr:
        if balls.is_infinite(x) or (isinstance(x, fmpq) and x.q < 1000):
            return self.express(x)
        text = arb(x).mid().str(_SKETCH_DIGITS, radius=False)
        return sp.S.Zero if arb(x).contains(0) else sp.Float(text, _SKETCH_DIGITS)

    def least(self, values: Sequence[Real]) -> tuple[Real, list[int]]:
        enclosures = [arb(x) for x in values]
        first = min(range(len(values)), key=lambda k: enclosures[k].mid())
        tied = [k for k, x in enumerate(enclosures) if not x > enclosures[first]]
        value = values[first]
        for k in tied:
            if k != first and not (balls.is_infinite(value) or values[k] == value):
                value = enclosures[k].min(arb(value))
        return value, tied

    def solve(self, name: str, f: Callable[[Real], Real], lower: Real, upper: Real) -> Real:
        # The last root of this name may be the same one, at another precision or a nearby size.
        starts = self.kept(BallRoute.solve, dict[str, arb])
        is_rough = Unproved.QUASI_RANDOM in self._rests_on
        bits = _QUASI_RANDOM_ROOT_BITS if is_rough else self._root_bits
        if self._is_stationary and Unproved.CUBATURE in self._rests_on:
            bits = _STATIONARY_ROOT_BITS
        root = solving.root_between(f, lower, upper, bits=bits, start=starts.get(name))
        starts[name] = root.mid() or None
        self.solutions[name].append(root)
        return root

    @contextmanager
    def stationary(self) -> Iterator[None]:
        outer, self._is_stationary = self._is_stationary, True
        try:
            yield
        finally:
            self._is_stationary = outer

    def log(self, x: Real) -> Real:
        return arb(x).log()


@dataclass
class BallNumerics:
    """`Numerics` on the ball route, whose `arb` is a `Ball` as it stands."""

    bits: int

    assume = staticmethod(balls.assume)
    check_time = staticmethod(balls.check_time)
    power_of_two = staticmethod(balls.power_of_two)
    root_between = staticmethod(solving.root_between)
    root_near = staticmethod(solving.root_near)

    def ball(self, x: Number, radius: Number = 0) -> arb:
        return arb(x) if radius == 0 else x + balls.plus_or_minus(arb(radius))

    def is_ball(self, x: Number) -> bool:
        return isinstance(x, arb)

    def rational(self, x: Number) -> Number:
        return x.fmpq() if isinstance(x, arb) and x.is_exact() else x
