"""The mean of a function from 0 to z, and its infimum over z."""

from functools import cached_property

import sympy as sp

from symrob.calculus.piecewise import Piecewise, inner_point
from symrob.calculus.pointwise import Extremum, Run
from symrob.calculus.route import NotIntegrableError, Number
from symrob.errors import InputError


class RunningMean:
    """M(z) = F(z) / z with F' = f, and M(0) = f(0).

    M' has the sign of G = z f - F, and G' = z f'. So M turns at most once on each run of f.
    """

    def __init__(self, f: Piecewise) -> None:
        self.route = route = f.route
        self._zero = zero = route.atom(sp.S.Zero)
        self._f = f
        sides = [(1, f), (-1, f.shifted(zero, -1))]
        self._halves = [
            (side, g.on(zero, g.domain[1])) for side, g in sides if route.sign(g.domain[1]) > 0
        ]

    def __call__(self, z: Number) -> Number:
        lower, upper = (self._zero, z)[:: self.route.sign(z)]
        return self._f.between(lower, upper) / (upper - lower)

    @cached_property
    def infimum(self) -> Extremum:
        at_zero = self._f(self._zero)
        found = [] if at_zero is None else [Extremum(at_zero, self._zero, True)]
        for side, half in self._halves:
            found += [c._replace(location=side * c.location) for c in self._candidates(half)]
        found.sort(key=lambda candidate: not candidate.attained)
        value, best = self.route.least([candidate.value for candidate in found])
        return found[best[0]]._replace(value=value)

    def _candidates(self, f: Piecewise) -> list[Extremum]:
        route, zero = self.route, self._zero
        found = [Extremum(f.runs[0].first, zero, False, f.runs[0])]
        for run in f.runs:
            lower, upper, _ = run.cell
            if run.direction is None:
                if route.order(run.first, min(c.value for c in found if c.attained)) < 0:
                    raise InputError(
                        "Ψ oscillates for ever, so its means cannot be searched. Bound the domain."
                    )
                continue
            if route.is_infinite(upper):
                found.append(Extremum(run.last, upper, False, run))
            else:
                found.append(Extremum(f.between(zero, upper) / upper, upper, True))

            def excess(z: Number, height: Number = None) -> Number:
                return z * (f.value(z) if height is None else height) - f.between(zero, z)

            starts_below = lower is not zero and (
                route.is_infinite(run.first) or route.sign(excess(lower, run.first)) < 0
            )
            if run.direction == 1 and starts_below and self._ends_above(f, run):
                z = route.solve("z", excess, lower, upper)
                found.append(Extremum(route.value(run.cell.form, z), z, True))
        return found

    def _ends_above(self, f: Piecewise, run: Run) -> bool:
        """Whether G is positive at the end of a rising run."""
        if self.route.is_infinite(run.last):
            return True
        try:
            return (
                self.route.sign((f.constant(run.last) - f).between(self._zero, run.cell.upper)) > 0
            )
        except NotIntegrableError:
            return True

    def point_below(self, level: Number) -> Number:
        """Some z with M(z) <= level, on the way to an infimum that is only a limit."""
        route, (_, location, _, run) = self.route, self.infimum
        assert run is not None
        side = route.sign(location) or next(s for s, half in self._halves if half.runs[0] is run)
        z = side * inner_point(route, *run.cell[:2])
        for _ in range(200):
            if route.order(self(z), level) <= 0:
                break
            z = z * 16 if route.is_infinite(location) else z / 16
        return z
