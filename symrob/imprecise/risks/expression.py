"""The ordinary estimates and the undominated points of any loss that is written in SymPy."""

from functools import partial

import numpy as np
import sympy as sp

from symrob.calculus.doubles.search import MAX_GRID_AXES, Score, edge
from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, Names, span
from symrob.imprecise.risks.envelopes import REACH, Columns, Envelope, extreme_point, finite_box
from symrob.imprecise.risks.losses import Loss
from symrob.imprecise.risks.mean_loss import MeanLoss
from symrob.imprecise.solvers.paving import Paving
from symrob.inputs.columns import Floats

# The data usually stop moving after a few rounds. Stopping early leaves inner bounds true.
_ROUNDS = 12
# Likewise for outer bounds. It allows several descents to the last digits.
_MAX_STRETCHES = 400
# A share of the way to a limit that no estimate can be told from.
_SHORT = 1e-30
# An end that grows tenfold as open intervals are drawn a hundred times further out is infinite.
_RUNAWAY = 10
# Distances of the nearby rivals, in typical steps.
_NEARBY = (1e-4, -1e-4, 0.1, -0.1, 1, -1)
# A mean gradient this small beside the rows' own gradients is 0.
_FLAT = 1e-7
# Wolfe's method usually needs a few cuts for each parameter.
_MAX_CUTS = 60


class ExpressionRisk(MeanLoss):
    """The black box's set is bounded from inside by a search, and from outside where possible."""

    def ordinary_estimates(self, undominated: bool) -> Hull:
        if self.is_precise:
            return self.minimisers(MIDDLE)
        if slope := self.rising_slope:
            farthest = [self._last_stationary(slope, side) for side in (-1, 1)]
            return Hull(np.array([farthest]), slope.exact or self._has_linear_slope())
        ends, witnesses = self._inner_bounds(REACH)
        if not self.data.is_bounded:
            further, _ = self._inner_bounds(100 * REACH)
            runaway = np.abs(further) > _RUNAWAY * np.abs(ends).max(axis=1, keepdims=True)
            ends = np.where(runaway, [-np.inf, np.inf], span([ends, further]))
        if undominated and len(self.names) == 1:
            ends = np.array([[self._last_undominated(ends[0, k], 2 * k - 1) for k in (0, 1)]])
        return Hull(ends, False, partial(self._refitted, witnesses))

    def _last_stationary(self, slope: Envelope, side: int) -> float:
        """The point beyond which the risk rises towards `side` whatever the data are."""
        start, limit = self.minimum(MIDDLE).point[0], self.limits[0, int(side > 0)]
        # At the very end of its domain a loss may have no slope.
        is_finite = np.isfinite(limit)
        last = np.nextafter(limit + _SHORT * (start - limit), start) if is_finite else limit
        found = edge(partial(self._least_rise, slope, side), start, side * self.steps[0] / 4, last)
        return float(limit if found == last else found)

    def _has_linear_slope(self) -> bool:
        """If so, the slope is extreme at corners of the boxes, all of which the search visits."""
        if len(self.imprecise) > MAX_GRID_AXES or not self.data.is_bounded:
            return False
        slope = self.derivative(self.symbols[0])
        return all(slope.is_polynomial(x) and slope.diff(x, 2) == 0 for x in self.imprecise)

    def _last_undominated(self, attained: float, side: int) -> float:
        """The farthest undominated point that is found beyond an ordinary estimate."""

        def excess(x: float) -> float:
            return 0.5 - self.is_undominated(np.array([x]))

        beyond = [x for x in self.trials[::3, 0] if side * (x - attained) > 0 and excess(x) < 0]
        start = max([attained, *beyond], key=lambda x: side * x)
        step, limit = side * self.steps[0] / 20, self.limits[0, int(side > 0)]
        return edge(excess, start, step, limit) if np.isfinite(start) else attained

    def _refitted(self, witnesses: list[Columns], weights: Floats) -> Floats:
        """To first order, an end moves as the ordinary estimate does on the data that attain it."""
        points = [self.with_precise(values, weights).minimum(MIDDLE).point for values in witnesses]
        return np.array([point[k // 2] for k, point in enumerate(points)]).reshape(-1, 2)

    def _inner_bounds(self, reach: float) -> tuple[Floats, list[Columns]]:
        """Attained ends, and the data for each: rows are moved to their greatest influence."""
        ends, witnesses, box = np.empty((len(self.names), 2)), [], finite_box(self.data.box, reach)
        fits = [(values, self._estimate(values)) for values in self.data.examples(reach)]
        for axis, k in np.ndindex(ends.shape):
            side = 2 * k - 1
            values, point = max(fits, key=lambda fit: side * fit[1][axis])
            for attempt in range(_ROUNDS):
                pull = -side * self._inverse_hessian(values, point)[axis]
                influence = partial(self.along, point, pull)
                score = influence if attempt else self._secant(values, point, pull)
                proposal = extreme_point(score, box, self.imprecise, 2)
                for share in (1, 0.5, 0.2):
                    moved = [a + share * (b - a) for a, b in zip(values, proposal, strict=True)]
                    found = self._estimate(moved)
                    if side * (found[axis] - point[axis]) > 1e-9 * abs(point[axis]):
                        values, point = moved, found
                        break
                else:
                    if attempt:
                        break
            ends[axis, k] = point[axis]
            witnesses.append(values)
        return ends, witnesses

    def _estimate(self, values: Columns) -> Floats:
        try:
            return self.with_precise(values).minimum(MIDDLE).point
        except InputError as error:
            reason = "Some compatible data have no estimate, so the set has no bounds. For them: "
            raise InputError(reason, *error.parts) from None

    def _secant(self, values: Columns, point: Floats, pull: Floats) -> Score:
        """Each row's change in loss over a long step. Unlike |r|'s slope, it has no plateau."""
        rate = np.abs(self.along(point, pull, values)) @ self.data.shares
        step, loss = pull * 10 * abs(self.at(point, MIDDLE)) / (rate or 1), self.envelope.value
        return lambda data: loss(data, point + step) - loss(data, point - step)

    def _inverse_hessian(self, values: Columns, point: Floats) -> Floats:
        """From steps that are wide enough to see past the kinks of single rows."""
        gradients, shares = partial(self.gradients, values), self.data.shares
        weighted = np.nan_to_num(gradients(point) * np.sqrt(shares))
        sizes = np.linalg.norm(weighted, axis=1, keepdims=True)
        sizes[sizes == 0] = 1
        # Along these axes the rows' gradients are uncorrelated, so origins and units do not matter.
        axes, spreads, _ = np.linalg.svd(weighted / sizes, full_matrices=False)
        reach = 0.1 * abs(self.with_precise(values).at(point, MIDDLE)) or 1e-9
        steps = (axes / sizes * reach / np.where(spreads > 1e-12, spreads, 1)).T
        rises = [(gradients(point + h) - gradients(point - h)) @ shares for h in steps]
        curvature = np.nan_to_num(np.array(rises) @ steps.T)
        return steps.T @ np.linalg.pinv(curvature + curvature.T) @ steps

    def enclosure(self, attained: Floats) -> Floats:
        """These are tight for any continuous loss of one residual.

        A stretch is ruled out if the risk slopes one way all along it whatever the data are, or if
        its best case is worse than some point's worst.
        """
        if len(self.names) > 1:
            return super().enclosure(attained)
        (symbol,), shares = self.symbols, self.data.shares
        data, moving = [*self.data.box, symbol], [*self.imprecise, symbol]
        loss = Envelope(self.expression, data, moving, [])
        slope = Envelope(self.derivative(symbol), data, moving, [])
        if not (slope.exact and loss.is_continuous()):
            return super().enclosure(attained)
        first, last = attained.clip(-1e100, 1e100).T
        level = min(self.at(point, UPPER) for point in np.linspace(first, last, 9))

        def is_ruled_out(side: int, near: float, far: float) -> bool:
            lower, upper = np.outer(sorted((near, far)), np.ones(len(shares)))
            box, nothing = {**self.data.box, symbol: (lower, upper)}, np.zeros(0)
            with np.errstate(invalid="ignore"):
                rises = side * slope.extreme(box, nothing, -side) @ shares > 0
                falls = side * slope.extreme(box, nothing, side) @ shares < 0
                beaten = loss.extreme(box, nothing, LOWER) @ shares > level + 1e-12 * abs(level)
            return bool(rises or beaten or (falls and far not in self.limits[0]))

        def farthest(side: int, start: float, limit: float) -> float:
            stretches, step = [(start, limit)], self.steps[0]
            for _ in range(_MAX_STRETCHES):
                if not stretches or np.isinf(start):
                    return start
                near, far = stretches.pop()
                if not is_ruled_out(side, near, far):
                    if abs(far - near) < 1e-11 * step:
                        return far
                    cut = (near + far) / 2 if np.isfinite(far) else 2 * near - start + side * step
                    stretches += [(near, cut), (cut, far)]
            return stretches[-1][1] if stretches else start

        return np.array([list(map(farthest, (-1, 1), attained[0], self.limits[0]))])

    def _least_rise(self, slope: Envelope, side: int, x: float) -> float:
        """Positive if the risk rises towards `side` whatever the data are, which rules x out."""
        slopes = side * slope.extreme(self.data.box, np.array([x]), -side)
        with np.errstate(invalid="ignore"):
            least = (slopes * (1 - 1e-13 * np.sign(slopes))) @ self.data.shares
        return float(np.nan_to_num(least, nan=-1.0, neginf=-1.0))

    def is_undominated(self, point: Floats) -> bool:
        if self.is_outside(point):
            return False
        if slope := self.rising_slope:
            (x,), ((lower, upper),) = point, self.limits
            nudge = 1e-10 * (abs(x) + self.steps[0])
            falls = x + nudge < upper and self._least_rise(slope, -1, x + nudge) > 0
            return not (falls or (x - nudge > lower and self._least_rise(slope, 1, x - nudge) > 0))
        if self.at(point, MIDDLE) == np.inf and self.at(point, LOWER) == np.inf:
            return False
        if len(point) > 1 and self.is_convex(MIDDLE):
            return self._is_stationary(point)
        return not self._is_beaten(point)

    def _is_beaten(self, point: Floats) -> bool:
        """The rivals that are tried are the local minima and some neighbours."""
        data, examples = self.data, self.data.examples()
        tie = -1e-13 * abs(self.at(point, MIDDLE))

        def beats(rival: Floats) -> bool:
            def gap(values: Columns) -> Floats:
                return self.envelope.value(values, rival) - self.envelope.value(values, point)

            # The corners rule most rivals out, at a small part of the search's cost.
            if not np.max([gap(values) for values in examples], axis=0) @ data.shares < tie:
                return False
            return bool(gap(extreme_point(gap, data.box, self.imprecise, 2)) @ data.shares < tie)

        sides = (MIDDLE, LOWER, UPPER) if np.isfinite(self.at(point, UPPER)) else (MIDDLE, LOWER)
        minima = [minimum.point for side in sides for minimum in self.local_minima(side)]
        nearby = [point + size * step for size in _NEARBY for step in np.diag(self.steps)]
        return any(map(beats, [*minima, *nearby]))

    def _is_stationary(self, point: Floats) -> bool:
        """Whether 0 is in the hull of the mean gradients, by the cutting planes of Wolfe (1976)."""
        from scipy.optimize import nnls

        data, level = self.data, abs(self.at(point, MIDDLE)) or 1
        gradients = self.gradients(data.middle, point)
        scale = np.sqrt(gradients**2 @ data.shares) + 1e-300
        vertices, direction = [], gradients @ data.shares / scale
        for _ in range(_MAX_CUTS * len(point)):
            if (length := np.linalg.norm(direction)) < _FLAT:
                return True
            # A step's worth of difference, and not the gradient, so that kinks count on both sides.
            step = -1e-9 * direction / length / scale * level
            rise = partial(self.along, point + step, step)
            worst = extreme_point(rise, data.box, self.imprecise, 3)
            vertices.append(self.gradients(worst, point + step) @ data.shares / scale)
            if vertices[-1] @ direction > _FLAT * length:
                return False
            with_sum = np.r_[np.array(vertices).T, np.ones((1, len(vertices)))]
            mix, _ = nnls(with_sum, np.r_[np.zeros(len(point)), 1])
            direction = mix @ vertices / mix.sum()
        return True


class PredictorRisk(ExpressionRisk):
    """A loss of intercept + Σ slope · x. The columns are the response and then the covariates."""

    def __init__(self, loss: Loss, columns: list[Intervals], names: Names, weights: Floats) -> None:
        response, *xs = data = sp.symbols(f"x:{len(columns)}", cls=sp.Dummy, real=True)
        betas = sp.symbols(f"b:{len(columns)}", cls=sp.Dummy, real=True)
        predictor = betas[0] + sum(b * x for b, x in zip(betas[1:], xs, strict=True))
        expression = loss.expression(response, predictor)
        super().__init__(expression, dict(zip(data, columns, strict=True)), betas, weights)
        self.loss, self.names = loss, names

    def along(self, point: Floats, direction: Floats, values: Columns) -> Floats:
        change = sum(map(np.multiply, direction[1:], values[1:]), direction[0])
        return self.slopes[0].value(values, point) * change

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        """How fast each row's loss falls as its predictor grows."""
        zeros = np.zeros(len(self.names) - 1)
        return -self.slopes[0].value([y, *zeros], [predictor, *zeros])

    def paved(self, attained: Floats) -> Floats | None:
        """Outer bounds from ruling out cells of parameters, if that is possible."""
        columns = [Intervals(*ends) for ends in self.data.box.values()]
        unbounded = np.isinf(attained).any() or any(x.unbounded.any() for x in columns[1:])
        if unbounded or not self.is_convex(MIDDLE):
            return None
        estimate = self.minimum(MIDDLE).point
        return Paving(self.scores, columns, self.data.shares, estimate).ends(attained)

    def enclosure(self, attained: Floats) -> Floats:
        paved = self.paved(attained)
        return super().enclosure(attained) if paved is None else paved
