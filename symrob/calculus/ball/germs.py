"""Asymptotic expansions with explicit error bounds, valid for every y >= start.

Balls cannot hold an infinite or a singular end. A germ can, and gives the sign, the limit and the
integral of a function there with proof. It is a Taylor model (Makino and Berz, 2003) in 1/y, with
several orders of growth side by side.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, cmp_to_key, partial

from flint import arb, arb_poly, arb_series, fmpq

from symrob.calculus.ball.balls import NAN, ZERO_TO_ONE, Real, nearby_rational, sign, taylor_of

Part = tuple["Scale", arb_poly]  # scale * poly(1/y)
Error = tuple["Scale", arb]  # scale * (something in the ball, which may vary with y)

_MAX_PARTS = 6  # A product has the square of this many, and later ones seldom matter.
_MAX_GAP = 4096  # Parts whose powers of y lie further apart would make too long a polynomial.


type Rational = int | fmpq


@dataclass(frozen=True, slots=True)
class Scale:
    """An order of growth, exp(sum of c * m) * y^power * log(y)^logs, as in Hardy (1910).

    `growth` lists the pairs (m, c), largest m first. Each m is a Scale that outgrows log(y).
    """

    growth: tuple[tuple[Scale, Rational], ...] = ()
    power: Rational = 0
    logs: Rational = 0

    def __mul__(self, other: Scale) -> Scale:
        growth = self.growth or other.growth
        if self.growth and other.growth:
            growth = _collect([*self.growth, *other.growth])
        return Scale(growth, self.power + other.power, self.logs + other.logs)

    def __pow__(self, exponent: Rational) -> Scale:
        growth = tuple((scale, c * exponent) for scale, c in self.growth)
        return Scale(growth, self.power * exponent, self.logs * exponent)

    def __truediv__(self, other: Scale) -> Scale:
        if self.growth == other.growth:
            return Scale((), self.power - other.power, self.logs - other.logs)
        return self * other**-1

    def lowered(self, steps: Rational) -> Scale:
        """This scale divided by y^steps."""
        return Scale(self.growth, self.power - steps, self.logs)

    @property
    def trend(self) -> int:
        """1 if it tends to infinity, -1 if to zero, 0 if it is constant."""
        leader = self.growth[0][1] if self.growth else self.power or self.logs
        return int(leader > 0) - int(leader < 0)

    def supremum(self, start: arb) -> arb:
        """An upper bound over y >= start > e. It is infinite if `start` is too early for one."""
        if self.trend > 0:
            return arb.pos_inf()
        if not self.growth:
            if not self.logs:
                return (start ** arb(self.power)).upper()
            log = start.log()
            if self.logs > 0:
                log = log.max(arb(self.logs) / -self.power)
            return (log * self.power + log.log() * self.logs).exp().upper()
        (leader, rate), *rest = self.growth
        # log log y <= log y, so the exponent is at most leader * share.
        rest.append((LOG_Y, max(self.power, 0) + max(self.logs, 0)))
        share = arb(rate)
        for scale, c in rest:
            if c > 0:
                share += c * (scale / leader).supremum(start)
        if not share < 0:
            return arb.pos_inf()
        decay = Scale((), min(self.power, 0)).supremum(start)
        return ((share / (leader**-1).supremum(start)).upper().exp() * decay).upper()


UNIT = Scale()
LOG_Y = Scale(logs=1)


def _by_size(first: tuple[Scale, object], second: tuple[Scale, object]) -> int:
    return (second[0] / first[0]).trend


def _largest_first[T](pairs: list[tuple[Scale, T]]) -> list[tuple[Scale, T]]:
    """Pairs sorted by the Scale that each begins with."""
    return sorted(pairs, key=cmp_to_key(_by_size)) if len(pairs) > 1 else pairs


def _collect(pairs: list[tuple[Scale, Rational]]) -> tuple[tuple[Scale, Rational], ...]:
    """The `growth` that is the sum of these c * m."""
    summed: list[tuple[Scale, Rational]] = []
    for scale, c in _largest_first(pairs):
        if summed and summed[-1][0] == scale:
            c += summed.pop()[1]
        summed.append((scale, c))
    return tuple(pair for pair in summed if pair[1])


class TooShortError(Exception):
    """Every known term cancelled: expand further."""


class TooEarlyError(Exception):
    """The expansion does not hold yet: start further out."""


class NoExpansionError(Exception):
    """The function has no expansion of this kind."""


@dataclass(frozen=True)
class Germ:
    """The sum of `parts`, largest first, and `error`. Each part keeps up to `length` terms.

    A leading term that cannot be told from 0 is taken for 0, and a rate of growth for a simple
    fraction. A germ that `is_strict` only bounds them.
    """

    start: arb
    length: int
    parts: tuple[Part, ...] = ()
    error: Error | None = None
    is_strict: bool = False

    def _with(self, parts: Sequence[Part], error: Error | None = None) -> Germ:
        return Germ(self.start, self.length, tuple(parts), error, self.is_strict)

    def of(self, parts: Sequence[Part], errors: Sequence[Error] = ()) -> Germ:
        """A germ like this one, from any parts and errors."""
        pending = [error for error in errors if not error[1].is_zero()]
        merged = _merge(parts, pending if self.is_strict else None)
        most = min(self.length, _MAX_PARTS)
        pending += [self._bound(part) for part in merged[most:]]
        kept = [self._cut(part, self.length, pending) for part in merged[:most]]
        if not pending:
            return self._with(kept)
        top = _largest_first(pending)[0][0]
        kept = [self._cut(part, _terms_above(part, top), pending) for part in kept]
        kept = [part for part in kept if part[1].length()]
        return self._with(kept, self._fold(pending, top))

    def monomial(self, coefficient: Real) -> Germ:
        return self._with([] if coefficient == 0 else [(UNIT, arb_poly([coefficient]))])

    def bounded(self, ball: arb) -> Germ:
        if not ball.is_finite():
            raise TooEarlyError
        return self._with([], (UNIT, ball))

    def _bound(self, part: Part) -> Error:
        return part[0], part[1](ZERO_TO_ONE / self.start)

    def _cut(self, part: Part, count: int, errors: list[Error]) -> Part:
        scale, poly = part
        if poly.length() <= count:
            return part
        while poly[count].is_zero():
            count += 1
        errors.append(self._bound((scale.lowered(count), poly.right_shift(count))))
        return scale, poly.truncate(count)

    def _fold(self, errors: Sequence[Error], top: Scale) -> Error:
        ball = arb(0)
        for scale, bound in errors:
            if scale != top:
                bound = bound * ZERO_TO_ONE * (scale / top).supremum(self.start)
            ball += bound
        if not ball.is_finite():
            raise TooEarlyError
        return top, ball

    @cached_property
    def envelope(self) -> Error:
        """The whole germ as one scale times a ball."""
        bounds = [*map(self._bound, self.parts), *filter(None, [self.error])]
        return self._fold(bounds, bounds[0][0]) if bounds else (UNIT, arb(0))

    @property
    def trend(self) -> int:
        """Whether its leading scale grows (1), is constant (0) or vanishes (-1)."""
        leader = self.parts[0] if self.parts else self.error
        return leader[0].trend if leader else -1

    def sign(self) -> int:
        """The sign that it keeps from its start on."""
        if (ball := self.envelope[1]).contains(0):
            raise TooEarlyError
        return sign(ball)

    def __add__(self, other: Germ) -> Germ:
        return self.total([self, other])

    def total(self, germs: Sequence[Germ]) -> Germ:
        parts = [part for germ in germs for part in germ.parts]
        return self.of(parts, [germ.error for germ in germs if germ.error])

    def __mul__(self, other: Germ) -> Germ:
        parts = [(s * t, p * q) for s, p in self.parts for t, q in other.parts]
        errors = []
        if self.error:
            errors.append(_times(self.error, other.envelope))
        if other.error:
            errors += [_times(other.error, self._bound(part)) for part in self.parts]
        return self.of(parts, errors)

    def scaled(self, factor: Real, scale: Scale = UNIT) -> Germ:
        parts = [(s * scale, poly * arb(factor)) for s, poly in self.parts]
        error = self.error and _times(self.error, (scale, arb(factor)))
        return self._with(parts, error)

    def _split(self) -> tuple[list[tuple[Scale, arb]], arb, Germ]:
        """The terms that grow, the constant term, and the rest."""
        if self.error and self.error[0].trend > 0:
            raise TooShortError
        large, constant, small = [], arb(0), []
        for scale, poly in self.parts:
            while poly.length() and scale.trend >= 0:
                if scale.trend == 0:
                    constant = poly[0]
                elif sign(poly[0]):
                    large.append((scale, poly[0]))
                scale, poly = scale.lowered(1), poly.right_shift(1)
            small.append((scale, poly))
        return large, constant, self._with(_merge(small), self.error)

    def apply(self, taylor: Callable[[arb, int], list[arb]]) -> Germ:
        """An analytic function of this germ, which must be bounded, with Lagrange's remainder."""
        _, centre, small = self._split()
        if not (small.parts or small.error):
            return self.monomial(taylor(centre, 1)[0])
        scale, ball = small.envelope
        reach = centre + ball * ZERO_TO_ONE * scale.supremum(self.start)
        if scale.trend == 0:
            return self.bounded(taylor(centre + ball, 1)[0])
        count = min(self.length, _MAX_PARTS)
        if not scale.growth and scale.power < 0:
            count = math.ceil(self.length / max(-float(scale.power), 1))
        known = taylor(centre, count)
        if not all(c.is_finite() for c in known):
            raise NoExpansionError
        result = self.bounded(taylor(reach, count + 1)[count])
        for coefficient in reversed(known):
            result = result * small + self.monomial(coefficient)
        return result

    def _normalised(self) -> tuple[arb, Scale, Germ]:
        """(c, scale, g) with this germ = c * scale * g, where g tends to 1 if there is a limit."""
        if self.parts:
            scale, leader = self.parts[0][0], self.parts[0][1][0]
            ratio = self.scaled(1 / leader, scale**-1)
            one = (UNIT, arb_poly([1, *ratio.parts[0][1].coeffs()[1:]]))
            return leader, scale, self._with([one, *ratio.parts[1:]], ratio.error)
        if self.error is None or self.error[1].contains(0):
            raise TooShortError
        scale, leader = self.error[0], self.error[1].mid()
        return leader, scale, self.scaled(1 / leader, scale**-1)

    def __pow__(self, power: Rational) -> Germ:
        if isinstance(power, int) and power > 0:
            if power == 1:
                return self
            half = self ** (power // 2)
            return half * half * self if power % 2 else half * half
        leader, scale, ratio = self._normalised()
        raised = ratio.apply(partial(_binomial_series, fmpq(power)))
        factor = leader**power
        if not factor.is_finite():
            raise NoExpansionError
        return raised.scaled(factor, scale**power)

    def log(self) -> Germ:
        leader, scale, ratio = self._normalised()
        if scale.logs or not leader > 0:
            raise NoExpansionError
        terms = [*scale.growth, (LOG_Y, scale.power), (UNIT, leader.log())]
        leading = self.of([(s, arb_poly([c])) for s, c in terms])
        return leading + ratio.apply(taylor_of(arb_series.log))

    def exp(self) -> Germ:
        large, constant, small = self._split()
        growth, power, is_bound = [], 0, False
        for scale, coefficient in large:
            if scale == LOG_Y:
                power = nearby_rational(coefficient)
            elif (scale / LOG_Y).trend > 0:
                rate = coefficient.upper() if self.is_strict else coefficient
                is_bound |= self.is_strict and not coefficient.is_exact()
                growth.append((scale, nearby_rational(rate)))
            else:
                raise NoExpansionError
        result = small.apply(taylor_of(arb_series.exp))
        result = result * self.bounded(ZERO_TO_ONE) if is_bound else result
        return result.scaled(constant.exp(), Scale(_collect(growth), power))


def _binomial_series(power: fmpq, x: arb, count: int) -> list[arb]:
    """Taylor coefficients of x^power. At x = 1 they are exact, so that equal terms cancel."""
    found = [arb(1) if x == 1 else x**power if x > 0 else NAN]
    for k in range(1, count):
        found.append(found[-1] * arb(power - k + 1) / (x * k))
    return found


def _times(first: Error, second: Error) -> Error:
    return first[0] * second[0], first[1] * second[1]


def _merge(parts: Sequence[Part], doubtful: list[Error] | None = None) -> list[Part]:
    """Parts added where their scales differ by a whole power of y, with no leading zeros.

    Leading terms that may or may not be 0 are added to `doubtful`, if that is given.
    """
    merged: list[Part] = []
    for scale, poly in parts:
        for index, (other, known) in enumerate(merged):
            if scale.growth == other.growth and scale.logs == other.logs:
                gap = fmpq(other.power - scale.power)
                if gap.q == 1 and abs(gap) < _MAX_GAP:
                    both = known.left_shift(max(-int(gap), 0)) + poly.left_shift(max(int(gap), 0))
                    merged[index] = other if gap >= 0 else scale, both
                    break
        else:
            merged.append((scale, poly))
    stripped = []
    for scale, poly in merged:
        while poly.length():
            if doubtful is not None and poly[0].contains(0) and poly[0].is_finite():
                doubtful += [(scale, poly[0])] * (not poly[0].is_zero())
            elif sign(poly[0]):
                break
            scale, poly = scale.lowered(1), poly.right_shift(1)
        if poly.length():
            stripped.append((scale, poly))
    return _largest_first(stripped)


def _terms_above(part: Part, floor: Scale) -> int:
    """How many of the part's terms are larger than `floor`."""
    ratio = part[0] / floor
    if ratio.trend <= 0:
        return 0
    if ratio.growth:
        return int(part[1].length())
    steps = fmpq(ratio.power)
    return int(steps.ceil()) + int(steps.q == 1 and ratio.logs > 0)
