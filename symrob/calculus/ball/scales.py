"""Orders of growth as y -> oo, such as exp(-y^2) y^3 / log(y), compared exactly (Hardy, 1910)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cmp_to_key
from typing import TypeAlias, TypeVar

from flint import arb, fmpq

T = TypeVar("T")
Rational: TypeAlias = int | fmpq


@dataclass(frozen=True, slots=True)
class Scale:
    """exp(sum of c * m) * y^power * log(y)^logs.

    `growth` lists the pairs (m, c), largest m first. Each m is a Scale that outgrows log(y).
    """

    growth: tuple[tuple[Scale, Rational], ...] = ()
    power: Rational = 0
    logs: Rational = 0

    def __mul__(self, other: Scale) -> Scale:
        growth = self.growth or other.growth
        if self.growth and other.growth:
            growth = collect([*self.growth, *other.growth])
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


def largest_first(pairs: list[tuple[Scale, T]]) -> list[tuple[Scale, T]]:
    """Pairs sorted by the Scale that each begins with."""
    return sorted(pairs, key=cmp_to_key(_by_size)) if len(pairs) > 1 else pairs


def collect(pairs: list[tuple[Scale, Rational]]) -> tuple[tuple[Scale, Rational], ...]:
    """The `growth` that is the sum of these c * m."""
    summed: list[tuple[Scale, Rational]] = []
    for scale, c in largest_first(pairs):
        if summed and summed[-1][0] == scale:
            c += summed.pop()[1]
        summed.append((scale, c))
    return tuple(pair for pair in summed if pair[1])
