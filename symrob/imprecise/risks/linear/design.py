"""A linear model in standard units, and its risk as a convex programme for each set of signs.

Once the slopes' signs are fixed, each row's best and worst covariates are a corner of its box.
"""

import copy

import numpy as np

from symrob.imprecise.data.intervals import Intervals
from symrob.imprecise.risks.base import MIDDLE, UPPER, Side
from symrob.imprecise.risks.losses import ConvexLoss
from symrob.imprecise.solvers.newton import Block, Programme
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask

ALL_ROWS = slice(None)
# Enough to place the columns' centres, and a first fit, to a few percent.
_FEW_ROWS = 4000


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

    def uncentred(self) -> "Design":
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
