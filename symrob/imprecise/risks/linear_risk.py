"""The risk of a linear or logistic model, which is convex once the slopes' signs are fixed."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from symrob.calculus.doubles.search import Minimum
from symrob.errors import InputError, PrecisionError
from symrob.imprecise.data.intervals import Intervals, infinite_upper_risk
from symrob.imprecise.estimators.rules import LOWER, MIDDLE, UPPER, Hull, Risk
from symrob.imprecise.risks.loss_risk import OfPredictor, symbolic_risk
from symrob.imprecise.solvers.level_sets import edge
from symrob.imprecise.solvers.newton import Block, Programme
from symrob.inputs.columns import Floats

Array = Any

MAX_MINIMIN_SLOPES = 12

_WARM_UP_ROWS = 4000
# Units in the last place that a predictor may lose on its way to the user's units and back.
_LAST_DIGITS = 16


class _Solved(NamedTuple):
    """In standard units."""

    value: float
    beta: Array
    finite: bool
    signs: Array


def _logistic_blocks(
    block: Callable[..., Block], lower: Array, upper: Array, side: int
) -> list[Block]:
    """A row with an unknown label has the worse of two losses, or for MIDDLE their mean."""
    known = (lower == upper) & ((lower == 0) | (lower == 1))
    zero = np.broadcast_to(0.0, len(lower))
    blocks = [block(known, 1 - 2 * lower * known, zero)]
    if known.all():
        return blocks
    if side == LOWER:
        raise InputError(
            "With unknown labels the lower logistic risk is not convex, so minimin and interval "
            "dominance are not available. Use minimax, or drop those rows."
        )
    if side == UPPER:
        return [*blocks, block(~known, 1, zero).against(block(~known, -1, zero))]
    return [*blocks, block(~known, 1, zero, 1 - lower), block(~known, -1, zero, lower)]


class LinearRisk(Risk):
    """Parameters are the intercept and the slopes. Inside, columns are centred and scaled."""

    def __init__(
        self,
        loss: str,
        y: Intervals,
        covariates: list[Intervals],
        names: list[Any],
        weights: Array,
        width: float = 0.0,
    ) -> None:
        self.loss, self.names, self.weights, self.width = loss, names, weights, width
        self.rows = np.flatnonzero(weights)
        if len(self.rows) < len(weights):
            y, covariates = y[self.rows], [x[self.rows] for x in covariates]
        self._given = y, covariates
        self.y, self.covariates, self.shares = y, covariates, weights[self.rows] / weights.sum()
        self._imprecise = np.array([False, *(not x.is_precise for x in covariates)])
        self.is_precise = y.is_precise and not self._imprecise.any()
        few = slice(None, None, max(len(y) // _WARM_UP_ROWS, 1))
        typical = [x[few].representative() for x in (y, *covariates)]
        self._centres, spreads = np.mean(typical, axis=1), np.std(typical, axis=1)
        self._spreads = np.where(spreads > 0, spreads, 1)
        self._centres[0] *= loss != "logistic"
        self._scale = 1.0 if loss == "logistic" else float(self._spreads[0])
        self._solutions: dict[int, list[_Solved]] = {}

    def reweighted(self, weights: Array) -> LinearRisk:
        return LinearRisk(self.loss, *self._given, self.names, weights[self.rows], self.width)

    @cached_property
    def _to_user(self) -> Array:
        """The user's parameters are this matrix times β, plus the response's centre."""
        matrix = np.diag(np.r_[1, 1 / self._spreads[1:]])
        matrix[0, 1:] = -self._centres[1:] / self._spreads[1:]
        return matrix

    def _public(self, beta: Array) -> Array:
        return self._to_user @ beta + np.eye(len(beta))[0] * self._centres[0]

    def _standard(self, point: Array) -> Array:
        return np.r_[
            point[0] - self._centres[0] + point[1:] @ self._centres[1:],
            point[1:] * self._spreads[1:],
        ]

    def design(self, signs: Array, towards: Any, rows: Any = slice(None)) -> Array:
        """The covariates that make the predictor highest (towards > 0), lowest, or neither (0)."""
        matrix = np.ones((len(signs), len(self.shares[rows])))
        for j, x in enumerate(self.covariates, 1):
            if not (self._imprecise[j] and signs[j] and np.any(towards)):
                values = x.representative()[rows] if self._imprecise[j] else x.lower[rows]
            else:
                values = np.where(towards * signs[j] > 0, x.upper[rows], x.lower[rows])
            np.subtract(values, self._centres[j], out=matrix[j])
            matrix[j] /= self._spreads[j]
        return matrix

    def _programme(self, side: int, signs: Array, rows: Any = slice(None)) -> Programme | None:
        """None if the risk is infinite with these signs. An imprecise slope of sign 0 is 0."""
        shares = self.shares[rows]
        lower, upper = (end[rows] - self._centres[0] for end in (self.y.lower, self.y.upper))
        if side == MIDDLE:
            lower = upper = self.y.representative()[rows] - self._centres[0]

        def block(chosen: Any, turn: Any, offset: Array, weight: Any = 1) -> Block:
            """z = turn * predictor + offset, with the covariates where the side wants them."""
            matrix = self.design(signs, turn * side, rows)
            matrix *= turn
            found = Block(shares * weight, matrix, offset)
            return found if np.all(chosen) else found.rows(chosen)

        if self.loss == "logistic":
            blocks = _logistic_blocks(block, lower, upper, side)
        elif side == UPPER:
            blocks = [block(True, 1, -lower).against(block(True, -1, upper))]
        else:
            blocks = [block(True, 1, -upper), block(True, -1, lower)]
        for k, part in enumerate(blocks):
            totals = [
                first.sum(axis=0) + offset
                for first, offset in filter(None, [(part.first, part.offset), part.rival])
            ]
            if not np.isfinite(totals).all():
                if side == UPPER and not (
                    self.loss == "logistic" and part.rival is None and self._only_helps(part, signs)
                ):
                    return None
                blocks[k] = part.rows(np.isfinite(totals).all(axis=0))
        return Programme(self.loss, blocks, signs * (side != MIDDLE), self._scale, self.width)

    @staticmethod
    def _only_helps(part: Block, signs: Array) -> bool:
        return not (np.isinf(part.first) & (part.first * signs[:, None] > 0)).any()

    def _solve(
        self, side: int, signs: Array, start: Array, rows: Any = slice(None)
    ) -> _Solved | None:
        with np.errstate(invalid="ignore"):
            programme = self._programme(side, signs, rows)
        if programme is None:
            return None
        fixed = self._imprecise & (signs == 0) & (side != MIDDLE)
        beta, finite = programme.solve(np.where(fixed, 0, start), fixed)
        return _Solved(programme.evaluate(beta)[0], beta, finite, signs)

    def _all(self, side: int) -> list[_Solved]:
        """The minimum for each pattern of signs that matters, the best first."""
        if side not in self._solutions:
            zero = np.zeros(len(self.names))
            if side == UPPER:
                found: list[Any] = [self._minimax()]
            elif side == MIDDLE:
                found = [self._solve(side, zero, zero)]
            else:
                if self._imprecise.sum() > MAX_MINIMIN_SLOPES:
                    raise InputError(
                        "This rule takes one fit for each pattern of signs, so it allows at most "
                        f"{MAX_MINIMIN_SLOPES} imprecise covariates. Use minimax."
                    )
                patterns = product(
                    *((1, -1) if imprecise else (0,) for imprecise in self._imprecise)
                )
                found = [self._solve(side, np.array(signs), zero) for signs in patterns]
            self._solutions[side] = sorted(filter(None, found), key=lambda solved: solved.value)
        return self._solutions[side]

    def _minimax(self) -> _Solved:
        """The upper risk is convex, so signs can be corrected one at a time from any start."""
        zero = np.zeros(len(self.names))
        if self.loss != "logistic" and self.y.unbounded.any():
            raise infinite_upper_risk(self.rows[self.y.unbounded])
        few = slice(None, None, max(len(self.y) // _WARM_UP_ROWS, 1))
        guess: Any = self._solve(MIDDLE, zero, zero, few)
        signs = np.where(guess.beta < 0, -1, 1) * self._imprecise
        allowed = [[s for s in (1, -1) if self._allows(j, s)] for j in range(len(signs))]
        signs = np.array(
            [
                s if s in options or not s else next(iter(options), 0)
                for s, options in zip(signs, allowed, strict=True)
            ]
        )
        warm = self._solve(UPPER, signs, guess.beta * guess.finite, few) if few.step > 1 else None
        best: Any = self._solve(UPPER, signs, warm.beta if warm and warm.finite else zero)
        tried = {signs.tobytes()}
        while True:
            # All slopes at 0 are turned over at once first, since that usually settles the matter.
            turnable = (
                (best.beta == 0)
                & np.array([len(options) == 2 for options in allowed])
                & self._imprecise
            )
            signs = np.where(turnable, -best.signs, best.signs)
            if signs.tobytes() in tried:
                return best
            tried.add(signs.tobytes())
            other: Any = self._solve(UPPER, signs, best.beta)
            best = other if other.value < best.value * (1 - 1e-14) else best

    def _allows(self, index: int, sign: int) -> bool:
        """Whether the upper risk is finite when this slope has this sign."""
        if not self._imprecise[index] or not (x := self.covariates[index - 1]).unbounded.any():
            return True
        if self.loss != "logistic":
            return False
        high, low = (np.isinf(x.upper), np.isinf(x.lower))[::sign]
        return not ((high & (self.y.lower == 0)) | (low & (self.y.upper == 1))).any()

    def at(self, point: Array, side: int) -> float:
        with np.errstate(invalid="ignore"):
            beta = self._standard(point)
            programme = self._programme(side, np.sign(beta) * self._imprecise)
        return np.inf if programme is None else programme.evaluate(beta)[0]

    def rounding(self, point: Floats, side: int) -> float:
        """Far from the origin, the intercept and the slopes' terms are large and nearly cancel."""
        shift = np.zeros(len(point))
        shift[0] = _LAST_DIGITS * np.spacing(
            abs(point[0]) + np.abs(point * self._centres)[1:].sum()
        )
        risks = [self.at(point + sign * shift, side) for sign in (-1, 0, 1)]
        return float(np.ptp(risks)) if np.isfinite(risks).all() else 0.0

    def minimum(self, side: int) -> Minimum:
        best = self._all(side)[0]
        if any(not s.finite and self._ties(s.value, best.value) for s in self._all(side)):
            raise InputError(
                "The classes are separated: some combination of the covariates predicts the labels "
                "perfectly, so there is no finite estimate. Drop or merge covariates, or add data."
            )
        # An unbounded covariate helps under the least slope of its sign, but not under 0 itself.
        unbounded = np.array(
            [False, *(side == LOWER and x.unbounded.any() for x in self.covariates)]
        )
        beta = np.where(unbounded & (best.beta == 0), best.signs * 1e-13 * self._scale, best.beta)
        return Minimum(self._public(beta) + 0.0, best.value)

    def minimisers(self, side: int) -> Hull:
        best, hulls = self._all(side)[0], []
        for solved in self._all(side):
            if self._ties(solved.value, best.value):
                hulls.append(self._face_ends(side, solved))
                if side == UPPER and (turnable := (solved.beta == 0) & (solved.signs != 0)).any():
                    other = self._solve(
                        side, np.where(turnable, -solved.signs, solved.signs), solved.beta
                    )
                    hulls += [self._face_ends(side, other)] if other else []
        return Hull.around(hulls, True)

    def _ties(self, first: float, second: float) -> bool:
        """Whether two risks differ by no more than the rounding of the kinks can explain."""
        floor = 1e-10 * self._scale if self.loss == "absolute" else 1e-18 * self._scale**2
        return abs(first - second) <= 1e-10 * second + floor

    def _face_ends(self, side: int, solved: _Solved) -> Array:
        from scipy.linalg import null_space
        from scipy.optimize import linprog

        with np.errstate(invalid="ignore"):
            programme: Any = self._programme(side, solved.signs)
        equal, within, room = programme.face(solved.beta)
        fixed = np.eye(len(self.names))[self._imprecise & (solved.signs == 0) & (side != MIDDLE)]
        directions = null_space(equal.T @ equal + fixed.T @ fixed, 1e-12)
        ends = np.tile(self._public(solved.beta)[:, None], 2)
        for j, k in np.ndindex(ends.shape if directions.size else (0, 0)):
            goal = (1 - 2 * k) * self._to_user[j] @ directions
            # HiGHS has absolute tolerances, so it is given numbers near 1.
            size = np.abs(self._to_user[j]).max()
            # Its presolve reports some unbounded programmes as infeasible.
            found = linprog(
                goal / size,
                within @ directions,
                room / self._scale,
                bounds=(None, None),
                options={"presolve": False},
            )
            if found.status == 0:
                ends[j, k] += (1 - 2 * k) * found.fun * size * self._scale
            elif found.status == 3:
                ends[j, k] = (2 * k - 1) * np.inf
            else:
                raise PrecisionError(
                    f"The range of {self.names[j]} among the best fits could not be found: "
                    f"{found.message} Look for covariates that are almost collinear."
                )
        return ends

    def at_most(self, level: float) -> Hull:
        tied = [s for s in self._all(LOWER) if self._ties(s.value, level)]
        nothing = np.tile([np.inf, -np.inf], (len(self.names), 1))
        ends = Hull.around([nothing, *(self._face_ends(LOWER, s) for s in tied)], True).ends
        for solved in self._all(LOWER):
            if solved.value > level or self._ties(solved.value, level):
                continue
            for j, k in np.ndindex(ends.shape):
                side = 2 * k - 1
                inside = self._public(solved.beta)[j]
                limit = 0.0 if solved.signs[j] * side < 0 else side * np.inf
                step = side * self._scale * np.abs(self._to_user[j]).sum() / 10
                excess = partial(self._profile(solved, j), level)
                # Only what lies beyond the other patterns' reach is of interest.
                start = side * max(side * inside, side * ends[j, k])
                if start == inside or (side * start < side * limit and excess(start) <= 0):
                    ends[j, k] = edge(excess, start, step, limit)
        return Hull(ends, True)

    def _profile(self, solved: _Solved, index: int) -> Any:
        """(level, value) -> the least lower risk with one parameter at that value, less level."""
        risk = copy.copy(self)
        if index == 0:
            # The intercept can be held only if the columns are not centred.
            risk._centres = np.r_[self._centres[0], np.zeros(len(self.names) - 1)]
        with np.errstate(invalid="ignore"):
            programme: Any = risk._programme(LOWER, solved.signs)
        start, fixed = (
            risk._standard(self._public(solved.beta)),
            np.arange(len(self.names)) == index,
        )

        def excess(level: float, value: float) -> float:
            start[index] = value - self._centres[0] if index == 0 else value * self._spreads[index]
            return float(programme.evaluate(programme.solve(start, fixed)[0])[0] - level)

        return excess

    @cached_property
    def _symbolic(self) -> Any:
        risk = symbolic_risk(
            self.loss, self.y, self.covariates, self.weights[self.rows], _FittedLinearly, self.width
        )
        risk.linear = self
        return risk

    def ordinary_estimates(self, undominated: bool) -> Hull:
        if self.is_precise:
            return self.minimisers(MIDDLE)
        if not self.covariates and self.loss != "squared":
            return Hull(np.array([[self._location(-1), self._location(1)]]), True)
        if self._imprecise.any() or self.loss != "squared":
            found: Hull = self._symbolic.ordinary_estimates(undominated)
            return found._replace(refit=found.refit and partial(_on_rows, found.refit, self.rows))
        # Least squares is linear in the response, so each row is best put at one of its ends.
        design = self.design(np.zeros(len(self.names)), 0)
        roots = np.sqrt(self.shares)
        pulls = self._to_user @ np.linalg.pinv(design.T * roots[:, None]) * roots
        pulls[np.abs(pulls) < 1e-14 * np.abs(pulls).max(axis=1, keepdims=True)] = 0
        with np.errstate(invalid="ignore"):
            ends = [
                np.where(
                    pulls == 0, 0, pulls * np.where(side * pulls > 0, self.y.upper, self.y.lower)
                ).sum(axis=1)
                for side in (-1, 1)
            ]
        return Hull(np.column_stack(ends), True)

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        """How fast each row's loss falls as its predictor grows. It rises with y."""
        if self.loss == "logistic":
            return y - (1 + np.tanh(predictor / 2)) / 2
        if self.loss == "absolute":
            return np.sign(y - predictor)
        if self.loss == "huber":
            return np.clip(y - predictor, -self.width, self.width)
        return 2 * (y - predictor)

    def _location(self, side: int) -> float:
        """The farthest location: that of the data which all lie at this side of their intervals."""
        y = self.y.upper if side > 0 else self.y.lower

        def excess(location: float) -> float:
            pulls = side * self.scores(y, np.array(location)) * self.shares
            return float(-pulls.sum() - 1e-13 * np.abs(pulls).sum())

        return edge(excess, self.minimum(MIDDLE).point[0], side * self._scale / 4, side * np.inf)

    def enclosure(self, attained: Floats) -> Floats:
        paved: Floats | None = self._symbolic.paved(attained)
        if paved is None:
            return super().enclosure(attained)
        if (np.diff(paved) <= 2 * np.diff(attained)).all():
            return paved
        coarse = super().enclosure(attained)
        return np.clip(paved, coarse[:, :1], coarse[:, 1:])

    def is_undominated(self, point: Array) -> bool:
        return bool(self._symbolic.is_undominated(point))


def _on_rows(refit: Callable[[Floats], Floats], rows: Array, weights: Floats) -> Floats:
    return refit(weights[rows])


class _FittedLinearly(OfPredictor):
    """For the black box's search, which fits precise data again and again."""

    linear: LinearRisk

    def is_convex(self, side: int) -> bool:
        return True

    def minimum(self, side: int) -> Minimum:
        y, *covariates = map(Intervals, self.middle)
        loss, width = self.linear.loss, self.linear.width
        return LinearRisk(loss, y, covariates, self.names, self.shares, width).minimum(MIDDLE)

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        return self.linear.scores(y, predictor)
