"""The candidates for the best action where the expected utility has no closed form.

Bounds in doubles rule out all actions but a few narrow zones. Those are cut wherever the expected
utility may jump or kink, and its peaks between the cuts are the roots of its slope.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, cmp_to_key, partial
from itertools import pairwise

import numpy as np
import sympy as sp

from symrob.calculus.doubles.branch_and_bound import HORIZON, WeightedMean, Zone
from symrob.calculus.doubles.expressions.intervals import UNDERFLOW
from symrob.calculus.functions.maxima import MAX_LISTED, Candidate, candidates_at, point
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.functions.subsets import Span
from symrob.calculus.number import Number
from symrob.calculus.numerics import Ball
from symrob.calculus.proof import Unproved
from symrob.calculus.route import Route, UnresolvedError
from symrob.calculus.values.scope import Reach
from symrob.decision.beliefs.base import Belief, Columns, Fixed
from symrob.decision.beliefs.posterior_intervals import MASS_TOLERANCE
from symrob.errors import DivergenceError, InputError, PrecisionError
from symrob.inputs.expressions import as_expression

_MAX_ZONES = 64  # each costs some dozens of integrals
_NARROW = 16  # a zone of so few of the finest intervals is too narrow to hide a second peak
_WIDE = 64  # in a zone of more, only the bounds keep the search from being a scan
_NODES = 9  # at which a slope is sampled: an odd number, so that one of them is the middle
_RESOLVED = 1e-3  # the last Chebyshev coefficients of a slope, as a share of its largest
_MAX_HALVINGS = 7  # of a stretch whose slope is not resolved, which is at most 1,200 slopes


@dataclass
class _Edge:
    """A cut or an end of a zone. It is hard unless the zone just fades out there."""

    x: Number
    is_hard: bool = True
    is_action: bool = True
    to_beat: list[Number] = field(default_factory=list)  # the limits of what rises away from it


@dataclass(frozen=True, eq=False)
class ExpectedUtility:
    """The posterior mean of a utility, as a function of the action."""

    belief: Belief
    utility: sp.Expr
    action: sp.Symbol

    @cached_property
    def _sure_and_uncertain(self) -> tuple[sp.Expr, sp.Expr]:
        # What is free of the state needs no integral, and may be of a size that slows the rest's.
        return self.utility.as_independent(*self.belief.variables, as_Add=True)

    def at(self, route: Route, x: Number) -> Number | None:
        """None if the action's utility is not a real number."""
        model, (sure, uncertain) = self.belief.on(route), self._sure_and_uncertain
        try:
            if (known := point_value(route, sure, {self.action: x})) is None:
                return None
            utility = model.function(uncertain, "utility", {self.action: x})
            return known + model.posterior_mean(utility, "The expected utility")
        except DivergenceError:
            raise
        except InputError:
            return None

    def search(self, route: Route) -> ActionSearch:
        """The search that suits how accurately the belief's means are known."""
        reach = self.belief.reach
        if reach.in_doubles:
            return _InDoubles(route, self)
        is_rough = reach.least_digits < Reach().least_digits
        return (_OnQuasiRandomPoints if is_rough else ActionSearch)(route, self)


class ActionSearch:
    """For means that are known to the working precision. Subclasses make do with less."""

    root_bits: int | None = None

    def __init__(self, route: Route, objective: ExpectedUtility) -> None:
        self.route, self._objective, self._model = route, objective, objective.belief.on(route)
        self.numerics = route.numerics("the best action is found by bounds in doubles")
        self.numerics.assume(Unproved.SEARCH_IN_DOUBLES)

    def value(self, x: Number) -> Number | None:
        """The expected utility of an action, or None where the utility is not defined."""
        return self._objective.at(self.route, self.numerics.rational(x))

    def slope(self, x: Ball, step: Ball) -> Ball | None:
        """In proportion to the slope, which does not change abruptly within `step` of x."""
        after, before = self.value((x + step).mid()), self.value((x - step).mid())
        return None if after is None or before is None else self.numerics.ball(after - before)

    @property
    def step_bits(self) -> int:
        """A central difference over 2^-bits loses as much to rounding as it does to curvature."""
        return self.numerics.bits // 3

    @property
    def place_bits(self) -> int:
        """Actions that agree to this many bits are too close to take a difference between."""
        return (self.numerics.bits + 1) // 2

    def sharp_states(self, near: Columns) -> list[Fixed]:
        """The states that can pass a switch in the utility on to the expected utility."""
        return self._model.sharp_states(near)

    def is_flat(self, start: Ball, stop: Ball) -> bool:
        """Whether a slope that was 0 to within rounding can be taken for 0."""
        return True

    @cached_property
    def bounded(self) -> WeightedMean:
        route, belief, action = self.route, self._objective.belief, self._objective.action
        utility = route.substituted(self._objective.utility)

        def bound() -> WeightedMean:
            boxes = self._model.posterior_boxes(_parts_in_state(utility, action))
            return WeightedMean(utility, action, boxes)

        return route.kept((WeightedMean, belief, utility, action, *route.bindings.items()), bound)

    def candidates(self, within: Span, whole: bool) -> list[Candidate]:
        zones, floor = self.bounded.locate_maximum(float(within.lower), float(within.upper), whole)
        if len(zones) > (MAX_LISTED if whole else _MAX_ZONES):
            raise _too_many_peaks()
        if not whole and any(z.width > _WIDE and not self.bounded.resolves(z) for z in zones):
            raise PrecisionError(
                "The utility is too sharp in the state, beside the posterior's spread, for other "
                "actions to be ruled out. Widen it, or list some actions with among=."
            )
        find = self._integers_in if whole else self._in_zone
        found = [candidate for zone in zones for candidate in find(zone, within)]
        values = [self.numerics.ball(c.value) for c in found]
        if zones and all(value < floor - MASS_TOLERANCE * abs(floor) for value in values):
            raise UnresolvedError("the expected utility's peak was not where its bounds put it")
        top = max((value.lower() for value in values), default=0)
        tied = [c for c, value in zip(found, values, strict=True) if not value < top]
        if not whole and any(c.is_vague for c in tied) and not any(c.is_endless for c in tied):
            raise UnresolvedError("the expected utility is too flat for its peak to be placed")
        return found

    def _at_horizon(self, end: float, zone: Zone) -> Candidate:
        """What the expected utility tends to, as the action runs off to one side."""
        bottom, top = self.bounded.value(math.copysign(HORIZON, end))
        if zone.ceiling > top + 2 * (top - bottom) + MASS_TOLERANCE * abs(top) + UNDERFLOW**0.5:
            raise _too_many_peaks()
        limit = top if math.isinf(top) else self.numerics.ball(top)
        return Candidate(limit, point(math.copysign(math.inf, end)), attained=False)

    def _integers_in(self, zone: Zone, within: Span) -> list[Candidate]:
        far = max(zone[:2], key=abs)
        if abs(far) == HORIZON:
            limit = self._at_horizon(far, zone)
            all_tie = self.bounded.is_flat(*sorted((far / 2, far)))
            return [limit._replace(span=within) if all_tie else limit]
        if zone.upper - zone.lower > MAX_LISTED:
            raise _too_many_peaks()
        integers = sp.Range(int(zone.lower), int(zone.upper) + 1)
        return candidates_at(self.value, map(self.route.atom, integers))

    def _cuts(self, zone: Zone, lower: Number, upper: Number) -> list[Number]:
        route, bounded, cuts = self.route, self.bounded, []
        for switch in bounded.switches:
            chosen = bounded.switching(switch, zone.lower, zone.upper)
            near = {s: box.lower[chosen] for s, box in bounded.boxes.items() if switch.has(s)}
            for state in self.sharp_states(near) if near else [{}]:
                steps = Piecewise.of(route, switch, self._objective.action, (lower, upper), state)
                cuts += [cell.upper for cell in steps.cells[:-1]]
        cuts.sort(key=cmp_to_key(route.order))
        return [x for k, x in enumerate(cuts) if not k or route.compare(cuts[k - 1], x)]

    def _in_zone(self, zone: Zone, within: Span) -> list[Candidate]:
        ball = self.numerics.ball
        first, last = (
            _Edge(end, is_action=not is_open)
            if reach == np.clip(float(end), -HORIZON, HORIZON)
            else _Edge(self.numerics.rational(ball(reach)), is_hard=False, is_action=False)
            for end, is_open, reach in zip(within[:2], within[2:], zone[:2], strict=True)
        )
        edges = [first, *map(_Edge, self._cuts(zone, first.x, last.x)), last]
        found: list[Candidate] = []
        for left, right in pairwise(edges):
            is_endless = self.route.is_infinite(left.x) or self.route.is_infinite(right.x)
            found += (self._to_infinity if is_endless else self._between_cuts)(left, right, zone)
        for edge in edges:
            value = self.value(edge.x) if edge.is_action else None
            if value is not None and all(ball(value - limit) > 0 for limit in edge.to_beat):
                found.append(Candidate(value, point(edge.x)))
        return found

    def _to_infinity(self, left: _Edge, right: _Edge, zone: Zone) -> Iterator[Candidate]:
        ends = float(left.x), float(right.x)
        lower, upper = np.clip(ends, -HORIZON, HORIZON).tolist()
        # A little way in, clear of the kink at which a flat stretch begins.
        lower, upper = lower + 2.0**-30 * (abs(lower) or 1), upper - 2.0**-30 * (abs(upper) or 1)
        if left.is_hard and right.is_hard and self.bounded.is_flat(lower, upper):
            inside = self.numerics.ball(min(max(lower, 0.0), upper))
            yield Candidate(_defined(self.value(inside)), Span(left.x, right.x))
        else:
            yield from (self._at_horizon(end, zone) for end in ends if math.isinf(end))

    def _between_cuts(self, left: _Edge, right: _Edge, zone: Zone) -> Iterator[Candidate]:
        start, stop = self.numerics.ball(left.x), self.numerics.ball(right.x)
        step = self._step(start, stop)
        inside = (start + 2 * step).mid(), (stop - 2 * step).mid()
        slopes = self._slopes(*inside, step, _MAX_HALVINGS if zone.width > _NARROW else 0)
        signed = [(x, y) for x, y in slopes if self.route.sign(y)]
        if slopes and not signed:
            # A stretch that is truly flat runs from cut to cut.
            is_flat = left.is_hard and right.is_hard and self.is_flat(*inside)
            value = _defined(self.value(slopes[len(slopes) // 2][0]))
            yield Candidate(value, Span(left.x, right.x), attained=is_flat)
            return
        for edge, side, inward in ((left, 0, 1), (right, -1, -1)):
            if signed and edge.is_hard and (limit := self.value(inside[side])) is not None:
                if signed[side][1] * inward < 0:
                    yield Candidate(limit, point(edge.x), attained=False)
                else:
                    edge.to_beat.append(limit)
        for (a, before), (b, after) in pairwise(signed):
            if before > 0 > after:
                fall, known = partial(self._fall, step), [(a, -before.mid()), (b, -after.mid())]
                top = self.numerics.root_between(fall, a, b, known, self.root_bits)
                yield Candidate(_defined(self.value(top.mid())), point(top))

    def _step(self, start: Ball, stop: Ball) -> Ball:
        width, power_of_two = stop - start, self.numerics.power_of_two
        least = abs(start).max(abs(stop)) * power_of_two(-self.place_bits)
        return min((width * power_of_two(-self.step_bits)).max(least).mid(), (width / 16).mid())

    def _fall(self, step: Ball, x: Ball) -> Ball:
        slope = _defined(self.slope(x, step))
        # Where the digits are fixed in advance, a cautious error bound would only cost some.
        return -slope.mid() if self.root_bits else -slope

    def _slopes(
        self, start: Ball, stop: Ball, step: Ball, halvings: int
    ) -> list[tuple[Ball, Ball]]:
        """The slope at enough points that a polynomial through them follows it."""
        shares = (1 + np.polynomial.chebyshev.chebpts2(_NODES if halvings else 3)) / 2
        places = [(start + (stop - start) * share).mid() for share in shares.tolist()]
        found = [(x, y) for x in places if (y := self.slope(x, step)) is not None]
        scale = max((abs(y).upper() for _, y in found), default=0)
        if halvings > 1 and len(found) == _NODES and scale > 0:
            values = [float(y / scale) for _, y in found]
            noise = max(float(y.rad() / scale) for _, y in found)
            series = np.polynomial.chebyshev.chebfit(2 * shares - 1, values, _NODES - 1)
            if np.abs(series[-2:]).max() > _RESOLVED + 4 * noise:
                middle = places[_NODES // 2]
                left = self._slopes(start, middle, step, halvings - 1)
                return left[:-1] + self._slopes(middle, stop, step, halvings - 1)
        return found


def _defined[T](x: T | None) -> T:
    if x is None:
        raise UnresolvedError("the utility is not a real number next to its peak")
    return x


def _too_many_peaks() -> PrecisionError:
    return PrecisionError(
        "Too many actions are nearly the best for each to be examined. Narrow the actions, or "
        "list some, with among=."
    )


class _InDoubles(ActionSearch):
    """The draws are summed in doubles, and their breakpoints are read as the decimals they show."""

    root_bits = 52  # all that a double has
    place_bits = 40

    def value(self, x: Number) -> Ball | None:
        return self._ball(*self.bounded.value(float(x)))

    def slope(self, x: Ball, step: Ball) -> Ball | None:
        return self._ball(*self.bounded.slope(float(x)))

    def _ball(self, lower: float, upper: float) -> Ball | None:
        radius = (upper - lower) / 2
        return self.numerics.ball((lower + upper) / 2, radius) if math.isfinite(radius) else None

    def is_flat(self, start: Ball, stop: Ball) -> bool:
        return self.bounded.is_flat(float(start), float(stop))

    def sharp_states(self, near: Columns) -> list[Fixed]:
        rows = np.unique(list(near.values()), axis=1).T.tolist()
        if len(rows) > MAX_LISTED:
            raise _too_many_peaks()
        exact = ([self.route.atom(as_expression(x, "draw")) for x in row] for row in rows)
        return [dict(zip(near, row, strict=True)) for row in exact]


class _OnQuasiRandomPoints(ActionSearch):
    """The means have few digits, so a difference must be long to rise above their error."""

    root_bits = 30

    @property
    def step_bits(self) -> int:
        """It differs from one run to the next, so that their spread shows the error it makes."""
        return 6 + self.numerics.bits % 3


def _parts_in_state(node: sp.Basic, action: sp.Symbol) -> list[sp.Expr]:
    """The largest subexpressions that vary with the state alone."""
    if isinstance(node, sp.Expr) and not node.has(action):
        return [node] if node.free_symbols else []
    return [part for argument in node.args for part in _parts_in_state(argument, action)]
