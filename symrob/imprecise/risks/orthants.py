"""The minima of a linear model's risk, one orthant of the slopes' signs at a time.

Once the signs are fixed, each row's best and worst covariates are a corner of its box, and the
risk is a convex programme.
"""

import copy
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from symrob.errors import InputError, PrecisionError
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Names, Side
from symrob.imprecise.risks.losses import ConvexLoss
from symrob.imprecise.solvers.newton import Block, Programme
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask

ALL_ROWS = slice(None)
# Enough to place the columns' centres, and a first fit, to a few percent.
_FEW_ROWS = 4000
# That is 4,096 fits.
MAX_MINIMIN_SLOPES = 12
# The statuses of SciPy's linprog.
_SOLVED, _UNBOUNDED = 0, 3


class InfiniteRiskError(ArithmeticError):
    """The upper risk is infinite for all slopes with these signs."""


class Design:
    """The user's parameters are the intercept and the slopes. β is for centred, scaled columns."""

    def __init__(self, loss: ConvexLoss, columns: list[Intervals], shares: Floats) -> None:
        y, *covariates = columns
        self.loss, self.y, self.covariates, self.shares = loss, y, covariates, shares
        self.imprecise = np.array([False, *(not x.is_precise for x in covariates)])
        self.few_rows = slice(None, None, max(len(y) // _FEW_ROWS, 1))
        typical = [x[self.few_rows].representative() for x in columns]
        self.centres, spreads = np.mean(typical, axis=1), np.std(typical, axis=1)
        self.spreads = np.where(spreads > 0, spreads, 1)
        if loss.is_of_labels:
            self.centres[0], self.spreads[0] = 0, 1
        self.scale = float(self.spreads[0])
        # The user's parameters are this matrix times β, plus the response's centre.
        self.to_user = np.diag(np.r_[1, 1 / self.spreads[1:]])
        self.to_user[0, 1:] = -self.centres[1:] / self.spreads[1:]

    def uncentred(self) -> Design:
        """The same, but that the covariates keep their origins."""
        other = copy.copy(self)
        other.centres = np.r_[self.centres[0], np.zeros(len(self.covariates))]
        other.to_user = np.diag(np.diag(self.to_user))
        return other

    def point_of(self, beta: Floats) -> Floats:
        return self.to_user @ beta + np.eye(len(beta))[0] * self.centres[0]

    def beta_of(self, point: Floats) -> Floats:
        intercept = point[0] - self.centres[0] + point[1:] @ self.centres[1:]
        return np.r_[intercept, point[1:] * self.spreads[1:]]

    def held_at_zero(self, side: Side, signs: Floats) -> Mask:
        """An imprecise covariate's slope is 0 if its sign is."""
        return self.imprecise & (signs == 0) & (side != MIDDLE)

    def matrix(self, signs: Floats, towards: Floats | float, rows: slice = ALL_ROWS) -> Floats:
        """The covariates that make the predictor highest (towards > 0), lowest, or neither (0)."""
        matrix = np.ones((len(signs), len(self.shares[rows])))
        for j, x in enumerate(self.covariates, 1):
            if self.imprecise[j] and signs[j] and np.any(towards):
                values = np.where(towards * signs[j] > 0, x.upper[rows], x.lower[rows])
            else:
                values = x.representative()[rows] if self.imprecise[j] else x.lower[rows]
            np.subtract(values, self.centres[j], out=matrix[j])
            matrix[j] /= self.spreads[j]
        return matrix

    @np.errstate(invalid="ignore")
    def programme(self, side: Side, signs: Floats, rows: slice = ALL_ROWS) -> Programme:
        lower, upper = (end[rows] - self.centres[0] for end in (self.y.lower, self.y.upper))
        if side == MIDDLE:
            lower = upper = self.y.representative()[rows] - self.centres[0]

        def block(factor: Floats | float, offset: Floats) -> Block:
            matrix = self.matrix(signs, factor * side, rows)
            matrix *= factor
            return Block(self.shares[rows], matrix, offset)

        blocks = self.loss.blocks(side, lower, upper, block)
        for k, part in enumerate(blocks):
            if not (finite := part.is_finite()).all():
                rises = np.isinf(part.matrix) & (part.matrix * signs[:, None] > 0)
                if side == UPPER and (part.rival or rises.any()):
                    raise InfiniteRiskError
                blocks[k] = part.rows(finite)  # In the other rows z is -inf, which costs nothing.
        no_ridge = np.zeros(len(signs))
        return Programme(self.loss, blocks, signs * (side != MIDDLE), self.scale, no_ridge)

    def least_squares_ends(self) -> Floats:
        """The estimate is linear in the response, so each row is best put at one of its ends."""
        matrix, roots, y = self.matrix(np.zeros(len(self.to_user)), 0), self.shares**0.5, self.y
        pulls = self.to_user @ np.linalg.pinv(matrix.T * roots[:, None]) * roots
        matters = np.abs(pulls) > 1e-14 * np.abs(pulls).max(axis=1, keepdims=True)
        responses = (np.where(side * pulls > 0, y.upper, y.lower) for side in (-1, 1))
        return np.column_stack(
            [(pulls * np.where(matters, end, 0)).sum(axis=1) for end in responses]
        )


class OrthantMinimum(NamedTuple):
    """The least risk with these signs. Unless it is `finite`, it lies beyond `beta`."""

    value: float
    beta: Floats
    finite: bool
    signs: Floats

    def face_ends(self, design: Design, side: Side, names: Names) -> Floats:
        """Each parameter's range among the points of the orthant that tie with its minimum."""
        from scipy.linalg import null_space
        from scipy.optimize import linprog

        equal, within, room = design.programme(side, self.signs).face(self.beta)
        fixed = np.eye(len(names))[design.held_at_zero(side, self.signs)]
        directions = null_space(equal.T @ equal + fixed.T @ fixed, 1e-12)
        ends = np.tile(design.point_of(self.beta)[:, None], 2)
        # HiGHS has absolute tolerances, so it is given numbers near 1.
        constraints = within @ directions, room / design.scale
        for j, k in np.ndindex(ends.shape if directions.size else (0, 0)):
            sign, size = 1 - 2 * k, np.abs(design.to_user[j]).max()
            goal = sign * design.to_user[j] @ directions / size
            # Its presolve reports some unbounded programmes as infeasible.
            found = linprog(goal, *constraints, bounds=(None, None), options={"presolve": False})
            if found.status not in (_SOLVED, _UNBOUNDED):
                raise PrecisionError(
                    f"The range of {names[j]} among the best fits could not be found: "
                    f"{found.message} Look for covariates that are almost collinear."
                )
            least = found.fun if found.status == _SOLVED else -np.inf
            ends[j, k] += sign * least * size * design.scale
        return ends

    def profile(self, design: Design, index: int, level: float) -> Callable[[float], float]:
        """From a value of one parameter, how far the least lower risk is above the level."""
        # The intercept can be held only if the columns are not centred.
        held = design if index else design.uncentred()
        programme = held.programme(LOWER, self.signs)
        start = held.beta_of(design.point_of(self.beta))

        def excess(value: float) -> float:
            start[index] = value * held.spreads[index] if index else value - held.centres[0]
            beta, _ = programme.solve(start, np.arange(len(start)) == index)
            return programme.value(beta) - level

        return excess


def solve(
    design: Design, side: Side, signs: Floats, start: Floats, rows: slice = ALL_ROWS
) -> OrthantMinimum:
    programme, fixed = design.programme(side, signs, rows), design.held_at_zero(side, signs)
    beta, finite = programme.solve(np.where(fixed, 0, start), fixed)
    return OrthantMinimum(programme.value(beta), beta, finite, signs)


def minima(design: Design, side: Side) -> list[OrthantMinimum]:
    """The minimum in each orthant that matters, the best first."""
    if side == UPPER:
        return [_minimax(design)]
    signed, zero = design.imprecise & (side == LOWER), np.zeros(len(design.imprecise))
    if signed.sum() > MAX_MINIMIN_SLOPES:
        raise InputError(
            "This rule takes one fit for each pattern of signs, so it allows at most "
            f"{MAX_MINIMIN_SLOPES} imprecise covariates. Use minimax."
        )
    orthants = product(*((1, -1) if has_sign else (0,) for has_sign in signed))
    found = [solve(design, side, np.array(signs), zero) for signs in orthants]
    return sorted(found, key=lambda minimum: minimum.value)


def _minimax(design: Design) -> OrthantMinimum:
    """The upper risk is convex, so signs can be corrected one at a time from any start."""
    zero, few = np.zeros(len(design.imprecise)), design.few_rows
    guess = solve(design, MIDDLE, zero, zero, few)
    may_rise, may_fall = (_allowed(design, sign) for sign in (1, -1))
    either = may_rise & may_fall
    signs = np.where(either, np.where(guess.beta < 0, -1, 1), 1 * may_rise - 1 * may_fall)
    warm = solve(design, UPPER, signs, guess.beta * guess.finite, few) if few.step > 1 else None
    best = solve(design, UPPER, signs, warm.beta if warm and warm.finite else zero)
    tried = {signs.tobytes()}
    while True:
        # All slopes at 0 are turned over at once first, since that usually settles the matter.
        signs = np.where(either & (best.beta == 0), -best.signs, best.signs)
        if signs.tobytes() in tried:
            return best
        tried.add(signs.tobytes())
        other = solve(design, UPPER, signs, best.beta)
        best = other if other.value < best.value * (1 - 1e-14) else best


def _allowed(design: Design, sign: int) -> Mask:
    """For each imprecise covariate, whether the upper risk is finite with a slope of this sign."""
    tolerates, y, xs = design.loss.tolerates_unbounded, design.y, design.covariates
    is_finite = [not x.unbounded.any() or tolerates(y, *(x.upper, x.lower)[::sign]) for x in xs]
    return design.imprecise & [False, *is_finite]
