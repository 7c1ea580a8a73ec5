"""The candidates for the best action where the expected utility has no closed form.

Bounds in doubles rule out all actions but a few narrow zones. Those are cut wherever the expected
utility may jump or kink, and its peaks between the cuts are the roots of its slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property, cmp_to_key, partial
from itertools import pairwise, starmap

import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq

from symrob.calculus.ball.balls import assume, power_of_two, sign
from symrob.calculus.ball.solving import root_between
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.branch_and_bound import HORIZON, WeightedBoxes, WeightedMean, Zone
from symrob.calculus.doubles.expressions.enclosures import enclosure_over
from symrob.calculus.doubles.expressions.intervals import UNDERFLOW, Enclosure
from symrob.calculus.functions.maxima import MAX_LISTED, Candidate, point
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import Span
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import UnresolvedError
from symrob.decision.analyses.posterior_intervals import MASS_TOLERANCE, posterior_intervals
from symrob.decision.beliefs.base import Model
from symrob.decision.beliefs.box import BoxModel
from symrob.decision.beliefs.draws import DrawsModel
from symrob.decision.beliefs.line import LineModel, line_model
from symrob.errors import PrecisionError
from symrob.inputs.expressions import as_expression

# The expected utility of an action, or None where the utility is not defined.
Mean = Callable[[Number], Number]

_SCENARIOS = 1500
_MAX_ZONES = 64
_NARROW = 16  # a zone of so few of the finest intervals is too narrow to hide a second peak
_WIDE = 64  # in a zone of more, only the bounds keep the search from being a scan
_NODES = 9
_RESOLVED = 1e-3  # the last Chebyshev coefficients of a slope, as a share of its largest
_MAX_HALVINGS = 7
_DOUBLE_BITS = 52
_FAINT = 1e-13  # a probability that is lost in the rounding of a sum


def search_for(model: Model, utility: sp.Expr, action: sp.Symbol, mean: Mean) -> ActionSearch:
    kinds = {LineModel: LineSearch, DrawsModel: DrawsSearch, BoxModel: BoxSearch}
    return kinds.get(type(model), ActionSearch)(model, utility, action, mean)


class ActionSearch:
    """Over finitely many states. The other kinds of belief change how they are summed."""

    root_bits: int | None = None

    def __init__(self, model: Model, utility: sp.Expr, action: sp.Symbol, mean: Mean) -> None:
        model.route.require_digits("the best action is found by bounds in doubles")
        assume(Unproved.SEARCH_IN_DOUBLES)
        self.model, self.route, self.action = model, model.route, action
        self._utility, self._mean = self.route.substituted(utility), mean

    def weighted_boxes(self) -> WeightedBoxes:
        states, masses = self.model.posterior_in_doubles()
        held = masses > 0
        boxes = {s: Enclosure.at(x[held]) for s, x in states.items() if self._utility.has(s)}
        return WeightedBoxes(boxes, masses[held] / masses.sum())

    def value(self, x: Number) -> Number:
        # A rational action keeps polynomials in the state exact, which a ball would not.
        return self._mean(x.fmpq() if isinstance(x, arb) and x.is_exact() else x)

    def slope(self, x: arb, step: arb) -> Number:
        """In proportion to the slope, which does not change abruptly within `step` of x."""
        after, before = self.value((x + step).mid()), self.value((x - step).mid())
        return None if after is None or before is None else after - before

    @property
    def step_bits(self) -> int:
        """A central difference over 2^-bits loses as much to rounding as it does to curvature."""
        return int(ctx.prec // 3)

    def sharp_states(self, switch: sp.Expr, zone: Zone) -> list[dict[sp.Symbol, Number]]:
        """The states that can pass a switch in the utility on to the expected utility."""
        model = self.model
        held = model.posterior_in_doubles()[1] > 0
        states = model.function(model.state, "state").values[held]  # type: ignore[attr-defined]
        chosen = self.bounded.switching(switch, zone.lower, zone.upper)
        return [{model.state: x} for x in states[chosen]]

    def is_flat(self, start: arb, stop: arb) -> bool:
        """Whether a slope that was 0 to within rounding can be taken for 0."""
        return True

    @cached_property
    def bounded(self) -> WeightedMean:
        key = WeightedMean, self.model.belief, self._utility, str(self.route.bindings)
        return self.route.kept(
            key, lambda: WeightedMean(self._utility, self.action, self.weighted_boxes())
        )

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
        if zones and all(arb(c.value) < floor - MASS_TOLERANCE * abs(floor) for c in found):
            raise UnresolvedError("the expected utility's peak was not where its bounds put it")
        top = max((arb(c.value).lower() for c in found), default=0)
        tied = [c for c in found if not c.value < top]  # type: ignore[operator]
        if not whole and any(c.is_vague for c in tied) and not any(c.is_endless for c in tied):
            raise UnresolvedError("the expected utility is too flat for its peak to be placed")
        return found

    def _at_horizon(self, end: float, zone: Zone) -> Candidate:
        """What the expected utility tends to, as the action runs off to one side."""
        bottom, top = self.bounded.value(math.copysign(HORIZON, end))
        if zone.ceiling > top + 2 * (top - bottom) + MASS_TOLERANCE * abs(top) + UNDERFLOW**0.5:
            raise _too_many_peaks()
        return Candidate(top if math.isinf(top) else arb(top), point(end), attained=False)

    def _integers_in(self, zone: Zone, within: Span) -> Iterator[Candidate]:
        far = max(zone[:2], key=abs)
        if abs(far) == HORIZON:
            limit = self._at_horizon(math.copysign(math.inf, far), zone)
            all_tie = self.bounded.is_flat(*sorted((far / 2, far)))
            yield limit._replace(span=within) if all_tie else limit
        elif zone.upper - zone.lower > MAX_LISTED:
            raise _too_many_peaks()
        else:
            for x in map(fmpq, range(int(zone.lower), int(zone.upper) + 1)):
                if (value := self.value(x)) is not None:
                    yield Candidate(value, point(x))

    def _cuts(self, zone: Zone, lower: Number, upper: Number) -> list[Number]:
        route, cuts = self.route, []
        for switch in self.bounded.switches:
            depends = switch.has(*self.bounded.boxes)
            for state in self.sharp_states(switch, zone) if depends else [{}]:
                steps = Piecewise.of(route, switch, self.action, (lower, upper), state)
                cuts += [cell.upper for cell in steps.cells[:-1]]
        cuts.sort(key=cmp_to_key(route.order))
        return [x for k, x in enumerate(cuts) if not k or route.compare(cuts[k - 1], x)]

    def _in_zone(self, zone: Zone, within: Span) -> Iterator[Candidate]:
        lower, upper = (
            end if reach == max(-HORIZON, min(float(end), HORIZON)) else arb(reach).fmpq()
            for end, reach in zip(within[:2], zone[:2], strict=True)
        )
        cuts = self._cuts(zone, lower, upper)
        closed = [x for x, is_open in zip(within[:2], within[2:], strict=True) if not is_open]
        points = cuts + [x for x in closed if x is lower or x is upper]
        # The limits at points from which the expected utility rises, by the points' identities.
        rising_from: dict[int, list[Number]] = {id(x): [] for x in points}
        for span in starmap(Span, pairwise([lower, *cuts, upper])):
            # Its ends are hard at cuts and where the actions end, but not where a zone fades out.
            hard = [any(x is y for y in (*cuts, *within[:2])) for x in span[:2]]
            if any(map(self.route.is_infinite, span[:2])):
                yield from self._to_infinity(span, all(hard), zone)
            else:
                yield from self._between_cuts(span, hard, zone.width > _NARROW, rising_from)
        for x in points:
            value = self.value(x)
            if value is not None and all(value > limit for limit in rising_from[id(x)]):  # type: ignore[operator]
                yield Candidate(value, point(x))

    def _to_infinity(self, span: Span, is_hard: bool, zone: Zone) -> list[Candidate]:
        lower, upper = np.clip([float(x) for x in span[:2]], -HORIZON, HORIZON).tolist()
        # A little way in, clear of the kink at which a flat stretch begins.
        lower, upper = (
            x + side * 2.0**-30 * (abs(x) or 1) for x, side in ((lower, 1), (upper, -1))
        )
        if is_hard and self.bounded.is_flat(lower, upper):
            return [Candidate(self.value(arb(min(max(lower, 0.0), upper))), span)]
        return [self._at_horizon(x, zone) for x in span[:2] if self.route.is_infinite(x)]  # type: ignore[arg-type]

    def _between_cuts(
        self, span: Span, hard: list[bool], is_wide: bool, rising_from: dict[int, list[Number]]
    ) -> Iterator[Candidate]:
        start, stop = map(arb, span[:2])
        width = stop - start
        step = (width * power_of_two(-self.step_bits)).max(self.least_step(start, stop))
        step = step.min(width / 16).mid()
        inside = (start + 2 * step).mid(), (stop - 2 * step).mid()
        slopes = self._slopes(*inside, step, _MAX_HALVINGS if is_wide else 0)
        signed = [(x, y) for x, y in slopes if sign(y)]
        if slopes and not signed:
            # A stretch that is truly flat runs from cut to cut.
            is_flat = all(hard) and self.is_flat(*inside)
            yield Candidate(self.value(slopes[len(slopes) // 2][0]), span, attained=is_flat)
            return
        for side, inward in ((0, 1), (-1, -1)):
            end = span[:2][side]
            if signed and hard[side] and (limit := self.value(inside[side])) is not None:
                if signed[side][1] * inward < 0:  # type: ignore[operator]
                    yield Candidate(limit, point(end), attained=False)
                elif id(end) in rising_from:
                    rising_from[id(end)].append(limit)
        for (a, before), (b, after) in pairwise(signed):
            if before > 0 > after:  # type: ignore[operator]
                known = [(a, -arb(before).mid()), (b, -arb(after).mid())]
                top = root_between(partial(self._fall, step), a, b, known, self.root_bits)
                yield Candidate(self.value(top.mid()), point(top))

    def _fall(self, step: arb, x: arb) -> arb:
        if (slope := self.slope(x, step)) is None:
            raise UnresolvedError("the utility is not a real number next to its peak")
        # Where the digits are fixed in advance, a cautious error bound would only cost some.
        return -arb(slope).mid() if self.root_bits else -arb(slope)

    def least_step(self, start: arb, stop: arb) -> arb:
        return abs(start).max(abs(stop)) * power_of_two(-ctx.prec // 2)

    def _slopes(self, start: arb, stop: arb, step: arb, halvings: int) -> list[tuple[arb, Number]]:
        """The slope at enough points that a polynomial through them follows it."""
        shares = (1 + np.polynomial.chebyshev.chebpts2(_NODES if halvings else 3)) / 2
        places = [(start + (stop - start) * share).mid() for share in shares.tolist()]
        found = [(x, y) for x in places if (y := self.slope(x, step)) is not None]
        if halvings > 1 and len(found) == _NODES:
            scale = max(arb(y).abs_upper() for _, y in found) or arb(1)
            values = [float(y / scale) for _, y in found]
            noise = max(float(arb(y).rad() / scale) for _, y in found)
            series = np.polynomial.chebyshev.chebfit(2 * shares - 1, values, _NODES - 1)
            if np.abs(series[-2:]).max() > _RESOLVED + 4 * noise:
                middle = places[_NODES // 2]
                left = self._slopes(start, middle, step, halvings - 1)
                return left[:-1] + self._slopes(middle, stop, step, halvings - 1)
        return found


def _too_many_peaks() -> PrecisionError:
    return PrecisionError(
        "Too many actions are nearly the best for each to be examined. Narrow the actions, or "
        "list some, with among=."
    )


class DrawsSearch(ActionSearch):
    """The draws are summed in doubles, and their breakpoints are read as the decimals they show."""

    root_bits = _DOUBLE_BITS

    def value(self, x: Number) -> Number:
        return _ball(*self.bounded.value(float(x)))  # type: ignore[return-value]

    def slope(self, x: arb, step: arb) -> Number:
        return _ball(*self.bounded.slope(float(x)))  # type: ignore[return-value]

    def is_flat(self, start: arb, stop: arb) -> bool:
        return self.bounded.is_flat(float(start), float(stop))

    def sharp_states(self, switch: sp.Expr, zone: Zone) -> list[dict[sp.Symbol, Number]]:
        boxes, chosen = self.bounded.boxes, self.bounded.switching(switch, zone.lower, zone.upper)
        symbols = [symbol for symbol in boxes if switch.has(symbol)]
        rows = np.unique([boxes[symbol].lower[chosen] for symbol in symbols], axis=1).T
        if len(rows) > MAX_LISTED:
            raise _too_many_peaks()
        return [
            {
                s: self.route.atom(as_expression(x, "draw"))
                for s, x in zip(symbols, row, strict=True)
            }
            for row in rows.tolist()
        ]

    def least_step(self, start: arb, stop: arb) -> arb:
        return abs(start).max(abs(stop)) * power_of_two(-40)


def _ball(lower: float, upper: float) -> arb | None:
    if not math.isfinite(upper - lower):
        return None
    return arb((lower + upper) / 2, (upper - lower) / 2)


class BoxSearch(ActionSearch):
    """Representative points stand for the posterior, blurred by more than their sampling error."""

    step_bits = 6
    root_bits = 30

    def weighted_boxes(self) -> WeightedBoxes:
        boxes = {}
        for symbol, x in self.model.scenarios(_SCENARIOS).items():
            blur = 3 * x.std() / math.sqrt(_SCENARIOS)
            boxes[symbol] = Enclosure(*(np.clip(x + d, x.min(), x.max()) for d in (-blur, blur)))
        return WeightedBoxes(boxes, np.full(_SCENARIOS, 1 / _SCENARIOS))

    def sharp_states(self, switch: sp.Expr, zone: Zone) -> list[dict[sp.Symbol, Number]]:
        return []


class LineSearch(ActionSearch):
    """A density is cut into narrow intervals, over each of which the utility is bounded."""

    def sharp_states(self, switch: sp.Expr, zone: Zone) -> list[dict[sp.Symbol, Number]]:
        model, weight = line_model(self.model.belief, self.route), self.model.weight
        return [{model.state: x} for x in (*weight.density.edges, *(x for x, _ in weight.atoms))]  # type: ignore[attr-defined]

    def weighted_boxes(self) -> WeightedBoxes:
        """Less any sliver that rounding put outside the support, where no utility need exist."""
        boxes, masses = posterior_intervals(self.model)
        ((state, (lower, upper)),), weight = boxes.items(), self.model.weight
        held = np.isin(lower, [float(x) for x, _ in weight.atoms])  # type: ignore[attr-defined]
        for cell in weight.density.cells:  # type: ignore[attr-defined]
            if cell.form != self.route.forms.zero:
                held |= (upper >= float(cell.lower)) & (lower <= float(cell.upper))
        for part in _parts_in_state(self._utility, self.action):
            held &= ~_overflows_harmlessly(enclosure_over(part, boxes), masses * held)
        return WeightedBoxes({state: Enclosure(lower[held], upper[held])}, masses[held])


def _parts_in_state(node: sp.Basic, action: sp.Symbol) -> list[sp.Expr]:
    """The largest subexpressions that vary with the state alone."""
    if isinstance(node, sp.Expr) and not node.has(action):
        return [node] if node.free_symbols else []
    return [part for argument in node.args for part in _parts_in_state(argument, action)]


def _overflows_harmlessly(values: Enclosure, masses: Doubles) -> Flags:
    """Where doubles give no bound, if those boxes lie in a tail whose share has died away."""
    with np.errstate(all="ignore"):
        squares = np.broadcast_to(values.size**2, masses.shape)
        lost, shares = np.isinf(squares), np.where(np.isfinite(squares), masses * squares, 0)
    is_faint = masses < _FAINT
    has_faded = shares[is_faint].sum() <= MASS_TOLERANCE * shares.sum()
    return lost & is_faint & has_faded
