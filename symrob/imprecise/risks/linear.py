"""The risk of a linear or logistic model, which is convex once the slopes' signs are fixed."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symrob.calculus.doubles.search import Minimum, edge
from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals, infinite_upper_risk
from symrob.imprecise.risks import orthants
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, Names, Risk, Side, span
from symrob.imprecise.risks.expression import PredictorRisk
from symrob.imprecise.risks.losses import Absolute, ConvexLoss
from symrob.imprecise.risks.orthants import Design, InfiniteRiskError, OrthantMinimum
from symrob.imprecise.sample import Sample
from symrob.inputs.columns import Floats

# Units in the last place that a predictor may lose on its way to the user's units and back.
_LAST_DIGITS = 16


class LinearRisk(Risk):
    """The columns are the response and then the covariates."""

    def __init__(
        self, loss: ConvexLoss, columns: list[Intervals], names: Names, weights: Floats
    ) -> None:
        self.loss, self.names = loss, names
        self.limits = np.tile([-np.inf, np.inf], (len(names), 1))
        self._rows = np.flatnonzero(weights)
        self._columns = columns if weights.all() else [x[self._rows] for x in columns]
        self._weights = weights[self._rows]
        self._design = Design(loss, self._columns, self._weights / weights.sum())
        self.is_precise = self._design.y.is_precise and not self._design.imprecise.any()
        self._solved: dict[Side, list[OrthantMinimum]] = {}

    def at(self, point: Floats, side: Side) -> float:
        with np.errstate(invalid="ignore"):
            beta = self._design.beta_of(point)
        try:
            return self._design.programme(side, np.sign(beta) * self._design.imprecise).value(beta)
        except InfiniteRiskError:
            return np.inf

    def rounding(self, point: Floats, side: Side) -> float:
        """Far from the origin, the intercept and the slopes' terms are large and nearly cancel."""
        size = abs(point[0]) + np.abs(point * self._design.centres)[1:].sum()
        shift = np.eye(len(point))[0] * _LAST_DIGITS * np.spacing(size)
        risks = [self.at(point + sign * shift, side) for sign in (-1, 0, 1)]
        return float(np.ptp(risks)) if np.isfinite(risks).all() else 0.0

    def _minima(self, side: Side) -> list[OrthantMinimum]:
        if side not in self._solved:
            if side == UPPER and (unbounded := self._design.y.unbounded).any():
                raise infinite_upper_risk(self._rows[unbounded])
            self._solved[side] = orthants.minima(self._design, side)
        return self._solved[side]

    def _tied(self, side: Side, level: float) -> list[OrthantMinimum]:
        return [m for m in self._minima(side) if abs(m.value - level) <= self._tolerance(level)]

    def _tolerance(self, level: float) -> float:
        """How much of a difference in risk the rounding of the kinks can explain."""
        scale = self._design.scale
        return 1e-10 * level + (1e-10 * scale if self.loss.has_kink else 1e-18 * scale**2)

    def minimum(self, side: Side) -> Minimum:
        design, best = self._design, self._minima(side)[0]
        if not all(tied.finite for tied in self._tied(side, best.value)):
            raise InputError(
                "The classes are separated: some combination of the covariates predicts the labels "
                "perfectly, so there is no finite estimate. Drop or merge covariates, or add data."
            )
        # An unbounded covariate helps under the least slope of its sign, but not under 0 itself.
        helps = [False, *(side == LOWER and x.unbounded.any() for x in design.covariates)]
        beta = np.where(
            (best.beta == 0) & np.array(helps), best.signs * 1e-13 * design.scale, best.beta
        )
        return Minimum(design.point_of(beta) + 0.0, best.value)

    def minimisers(self, side: Side) -> Hull:
        best = self._minima(side)[0]
        tied = self._tied(side, best.value)
        if side == UPPER and (turnable := (best.beta == 0) & (best.signs != 0)).any():
            signs = np.where(turnable, -best.signs, best.signs)
            with suppress(InfiniteRiskError):
                tied.append(orthants.solve(self._design, side, signs, best.beta))
        return Hull(span([m.face_ends(self._design, side, self.names) for m in tied]), True)

    def within_minimax(self) -> Hull:
        design, level = self._design, self.minimum(UPPER).value
        faces = [tied.face_ends(design, LOWER, self.names) for tied in self._tied(LOWER, level)]
        ends = span([-self.limits, *faces])  # The first of these is empty.
        for below in (m for m in self._minima(LOWER) if level - m.value > self._tolerance(level)):
            for j, k in np.ndindex(ends.shape):
                side, inside = 2 * k - 1, design.point_of(below.beta)[j]
                limit = 0.0 if below.signs[j] * side < 0 else side * np.inf
                step = side * design.scale * np.abs(design.to_user[j]).sum() / 10
                excess = below.profile(design, j, level)
                # Only what lies beyond the other orthants' reach is of interest.
                start = side * max(side * inside, side * ends[j, k])
                if start == inside or (side * start < side * limit and excess(start) <= 0):
                    ends[j, k] = edge(excess, start, step, limit)
        return Hull(ends, True)

    def ordinary_estimates(self, undominated: bool) -> Hull:
        if self.is_precise:
            return self.minimisers(MIDDLE)
        if self.loss.has_linear_scores and not self._design.imprecise.any():
            return Hull(self._design.least_squares_ends(), True)
        if not self._design.covariates:
            return Hull(np.array([[self._farthest_location(side) for side in (-1, 1)]]), True)
        ends, sharp, refit = self._searched.ordinary_estimates(undominated)
        return Hull(ends, sharp, refit and (lambda weights: refit(weights[self._rows])))

    def _farthest_location(self, side: int) -> float:
        """That of the data which all lie at this side of their intervals."""
        design = self._design
        y = design.y.upper if side > 0 else design.y.lower

        def excess(location: float) -> float:
            pulls = side * self.loss.scores(y, np.array(location)) * design.shares
            return float(-pulls.sum() - 1e-13 * np.abs(pulls).sum())

        return edge(excess, self.minimum(MIDDLE).point[0], side * design.scale / 4, side * np.inf)

    def enclosure(self, attained: Floats) -> Floats:
        paved = self._searched.paved(attained)
        if paved is not None and (np.diff(paved) <= 2 * np.diff(attained)).all():
            return paved
        coarse = super().enclosure(attained)
        return coarse if paved is None else np.clip(paved, coarse[:, :1], coarse[:, 1:])

    def is_undominated(self, point: Floats) -> bool:
        return self._searched.is_undominated(point)

    @cached_property
    def _searched(self) -> PredictorRisk:
        return _ConvexPredictorRisk(self.loss, self._columns, self.names, self._weights)


class _ConvexPredictorRisk(PredictorRisk):
    """For the black box's search, which fits precise data again and again."""

    loss: ConvexLoss

    def is_convex(self, side: Side) -> bool:
        return True

    def minimum(self, side: Side) -> Minimum:
        columns = [Intervals(values) for values in self.data.middle]
        return LinearRisk(self.loss, columns, self.names, self.data.shares).minimum(MIDDLE)

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        return self.loss.scores(y, predictor)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A loss is tuned afresh for each resample, since that too is a source of error."""

    loss: ConvexLoss
    sample: Sample
    names: Names

    def tuned_loss(self, weights: Floats) -> ConvexLoss:
        return self.loss.tuned(self.sample.columns[0], weights, lambda: self._residuals)

    def risk(self, weights: Floats) -> LinearRisk:
        return LinearRisk(self.tuned_loss(weights), self.sample.columns, self.names, weights)

    @cached_property
    def _residuals(self) -> Floats:
        """Those of the midpoints' median regression, but for a constant."""
        y, *covariates = self.sample.columns
        residuals = y.representative()
        if covariates:
            risk = LinearRisk(Absolute(), self.sample.columns, self.names, self.sample.weights)
            for slope, x in zip(risk.minimum(MIDDLE).point[1:], covariates, strict=True):
                residuals = residuals - slope * x.representative()
        return residuals
