"""The risk of any loss that is written in SymPy, and of one that judges a linear predictor."""

from typing import Generic, TypeVar

import numpy as np
import sympy as sp

from symrob.imprecise.data.intervals import Intervals
from symrob.imprecise.risks.base import MIDDLE, Hull, Names
from symrob.imprecise.risks.expression import black_box, dominance
from symrob.imprecise.risks.expression.envelopes import Columns
from symrob.imprecise.risks.expression.mean_loss import MeanLoss
from symrob.imprecise.risks.losses import Loss
from symrob.imprecise.solvers.paving import Paving
from symrob.inputs.columns import Floats

L = TypeVar("L", bound=Loss)


class ExpressionRisk(MeanLoss):
    def ordinary_estimates(self, undominated: bool) -> Hull:
        return black_box.ordinary_estimates(self, undominated)

    def enclosure(self, attained: Floats) -> Floats:
        found = black_box.enclosure_of_location(self, attained)
        return super().enclosure(attained) if found is None else found

    def is_undominated(self, point: Floats) -> bool:
        return dominance.is_undominated(self, point)


class PredictorRisk(ExpressionRisk, Generic[L]):
    """A loss of intercept + Σ slope · x. The columns are the response and then the covariates."""

    def __init__(self, loss: L, columns: list[Intervals], names: Names, weights: Floats) -> None:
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
