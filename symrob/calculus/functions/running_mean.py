"""The mean of a function from a centre to z, and its infimum over z."""

from collections.abc import Iterator
from functools import cached_property

from symrob.calculus.functions.piecewise import Piecewise, inner_point
from symrob.calculus.functions.protocols import Extremum
from symrob.calculus.number import Number
from symrob.calculus.route import NotIntegrableError
from symrob.errors import InputError

_STRIDE = 16  # the factor by which each trial comes closer to a limit
_MAX_STRIDES = 200  # which reach 1e±240


class RunningMean:
    """M(z) = F(z) / (z - c) with F' = f and F(c) = 0, and M(c) = f(c).

    M' has the sign of G = (z - c) f - F, and G' = (z - c) f'. So M turns at most once on each run
    of f.
    """

    def __init__(self, f: Piecewise, centre: Number) -> None:
        self.route = route = f.route
        self._f, self._centre = f, centre
        ends = {1: (centre, f.domain[1]), -1: (f.domain[0], centre)}
        self._halves = {
            side: f.on(*pair) for side, pair in ends.items() if route.compare(*pair) < 0
        }

    def __call__(self, z: Number) -> Number:
        side = self.route.compare(z, self._centre)
        return side * self._area(self._f, z, side) / (z - self._centre)

    def _area(self, f: Piecewise, z: Number, side: int) -> Number:
        """The integral between the centre and z, which lies on the given side of it."""
        return f.between(*(self._centre, z)[::side])

    @cached_property
    def infimum(self) -> Extremum:
        at_centre = self._f(self._centre)
        found = [] if at_centre is None else [Extremum(at_centre, self._centre, True)]
        found += [candidate for side in self._halves for candidate in self._candidates(side)]
        for run in (run for half in self._halves.values() for run in half.runs):
            # A mean that takes in such a run is at least its lower bound, or an earlier mean.
            if run.direction is None and not any(
                self.route.order(candidate.value, run.first) <= 0 for candidate in found
            ):
                raise InputError(
                    "Ψ oscillates for ever, so its means cannot be searched. Bound the domain."
                )
        found.sort(key=lambda candidate: not candidate.attained)
        value, best = self.route.least([candidate.value for candidate in found])
        return found[best[0]]._replace(value=value)

    def _candidates(self, side: int) -> Iterator[Extremum]:
        """From the centre outwards."""
        route, f, centre = self.route, self._halves[side], self._centre

        def slope(z: Number, height: Number | None = None) -> Number:
            """G(z), where f has this height."""
            height = f.value(z) if height is None else height
            return (z - centre) * height - side * self._area(f, z, side)

        for index, run in enumerate(f.runs[::side]):
            if run.direction is None:
                continue
            near, far = run.cell[:2][::side]
            first, last = (run.first, run.last)[::side]
            if not index:
                yield Extremum(first, centre, False, run)
            try:
                if (
                    index
                    and run.direction == side
                    and (route.is_infinite(first) or side * route.sign(slope(near, first)) < 0)
                    and self._ends_above(f, far, last, side)
                ):
                    z = route.solve("z", slope, *run.cell[:2])
                    yield Extremum(route.forms.value(run.cell.form, z), z, True)
                if route.is_infinite(far):
                    yield Extremum(last, far, False, run)
                else:
                    yield Extremum(side * self._area(f, far, side) / (far - centre), far, True)
            except NotIntegrableError as error:
                # Every mean that reaches past this pole is infinite.
                at_far = route.compare(error.point, far) == 0
                yield Extremum(last if at_far else first, far if at_far else near, False, run)
                return

    def _ends_above(self, f: Piecewise, far: Number, last: Number, side: int) -> bool:
        """Whether f is above its mean at the far end of a run that rises outwards."""
        if self.route.is_infinite(last):
            return True
        try:
            return self.route.sign(self._area(f.constant(last) - f, far, side)) > 0
        except NotIntegrableError:
            return True

    def point_below(self, level: Number) -> Number:
        route, (_, location, _, run) = self.route, self.infimum
        assert run is not None
        z = inner_point(route, *run.cell[:2])
        for _ in range(_MAX_STRIDES):
            if route.order(self(z), level) <= 0:
                break
            if route.is_infinite(location):
                z = self._centre + (z - self._centre) * _STRIDE
            else:
                z = location + (z - location) / _STRIDE
        return z
