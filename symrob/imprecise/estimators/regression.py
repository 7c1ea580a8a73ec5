"""Linear and logistic regression with imprecise covariates and responses."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from symrob.display import plots
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.imprecise.estimators.estimation import Reweighting, RuleFit
from symrob.imprecise.estimators.rules import DecisionRule, Minimax, as_rule
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.risks.expression import PredictorRisk
from symrob.imprecise.risks.linear import LinearModel, LinearRisk
from symrob.imprecise.risks.losses import CustomLoss, Logistic, named_loss
from symrob.imprecise.risks.orthants import Design
from symrob.imprecise.sample import Sample, matching, regression_sample, with_intercept
from symrob.inputs.columns import Floats, WeightKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RegressionRisk = LinearRisk | PredictorRisk


def regress(
    y: object,
    X: object,
    loss: sp.Expr | str = "squared",
    rule: str | None = None,
    weights: object = None,
    *,
    weight_kind: WeightKind | None = None,
    width: float | None = None,
) -> Regression:
    """Fit intercept + Σ slope · x, where any column may be `Intervals` (Cattaneo, 2015).

    Parameters
    ----------
    y : Intervals or array-like
        The response. Logistic labels are 0 or 1, and [0, 1] where they are unknown.
    X : mapping, DataFrame, Intervals or array-like
        The covariates. A single column is named "x", and those of an array "x1", "x2" and so on.
        An empty mapping fits a location.
    loss : {"squared", "absolute", "huber", "logistic"} or expression, default="squared"
        An expression has one symbol, which stands for the residual.
    rule : {"minimax", "minimin", "dominance", "interval_dominance", "black_box"}
        What to make of a risk that is an interval. They answer different questions, so one must be
        given. "black_box" reports what the data leave open.
    weights : array-like, optional
        One for each row. By default, those that the `Intervals` carry.
    weight_kind : {"counts", "sampling"}, optional
        Whether a weight says how often its row was observed, or how many of the population the row
        stands for. Only the sampling error depends on it.
    width : float, optional
        The Huber loss is quadratic up to this residual. By default it is 1.345 robust standard
        deviations of the midpoints' residuals.

    Returns
    -------
    Fit
        With `predict` and, if it is a minimax logistic fit, `pvalues`.

    Examples
    --------
    >>> import symrob as sr
    >>> x = sr.Intervals([0, 1, 2, 3], [0.5, 1.5, 2.5, 3.5])
    >>> fit = sr.regress([1, 3, 5, 7], {"x": x}, rule="minimin")
    >>> [round(end, 6) for end in fit.bounds["x"]]
    [1.714286, 2.4]
    """
    chosen, named = as_rule(rule), named_loss(loss, width)
    sample, covariates = regression_sample(y, X, weights, weight_kind)
    names = with_intercept(covariates)
    if named:
        named.check_response(sample.columns[0])
    _check_rank(dict(zip(covariates, sample.columns[1:], strict=True)), sample.weights)
    if named:
        model = LinearModel(named, sample, names)
        return Regression(chosen, model.risk(sample.weights), sample, model.risk)
    risk = PredictorRisk(CustomLoss(loss), sample.columns, names, sample.weights)
    return Regression(chosen, risk, sample, risk.reweighted)


def _check_rank(covariates: dict[Hashable, Intervals], weights: Floats) -> None:
    used = weights > 0
    precise = {n: x.lower[used] for n, x in covariates.items() if (x.lower == x.upper)[used].all()}
    for name, column in precise.items():
        if np.ptp(column) == 0:
            raise InputError(
                f"The covariate {name} is constant, so its slope is undetermined. Leave it out."
            )
    if len(precise) > 1:
        values, vectors = np.linalg.eigh(np.corrcoef(list(precise.values())))
        if values[0] < 1e-13:
            shares = zip(precise, vectors[:, 0], strict=True)
            involved = ", ".join(str(name) for name, share in shares if abs(share) > 1e-4)
            raise InputError(f"The covariates {involved} are collinear. Leave one out.")


class Regression(RuleFit):
    """The `Fit` that `regress` returns. Its parameters are "intercept" and the covariates."""

    def __init__(
        self, rule: DecisionRule, risk: _RegressionRisk, sample: Sample, risk_of: Reweighting
    ) -> None:
        super().__init__(rule, risk, sample, risk_of, risk.loss.width)
        self._loss, self.title = risk.loss, f"Regression with {risk.loss.name} loss"
        self._y, *columns = sample.columns
        self._covariates = dict(zip(risk.names[1:], columns, strict=True))
        self._has_pvalues = risk.loss.is_of_labels and rule == Minimax()

    def _regressors(self) -> list[Floats]:
        return [x.representative() for x in self._covariates.values()]

    def predict(self, X: object) -> Floats | Intervals:
        """The fitted response at `params`, which for a logistic fit is a probability.

        Parameters
        ----------
        X : mapping, DataFrame, Intervals or array-like
            The covariates, by name or in the order in which they were fitted.

        Returns
        -------
        ndarray or Intervals
            An array if all the covariates are precise.
        """
        columns, (intercept, *slopes) = matching(X, list(self._covariates)), self._point
        ends = np.full((2, len(columns[0])), intercept)
        for slope, x in zip(slopes, columns, strict=True):
            ends += np.sort([slope * x.lower, slope * x.upper], axis=0) if slope else 0
        ends = self._loss.fitted(ends)
        return ends[0] if all(x.is_precise for x in columns) else Intervals(*ends)

    @cached_property
    def pvalues(self) -> dict[Hashable, float]:
        """Wald p-values of an ordinary logistic regression on the worst-case data.

        A slope that minimax puts at 0 has the p-value 1. Counts act as repeated rows, and unequal
        sampling weights give the sandwich estimate of the variance.
        """
        from scipy.special import ndtr

        if not self._has_pvalues:
            raise InputError("Only a minimax logistic fit has p-values. Use confidence().")
        counts = self._sample.observations("a p-value")
        used, total = np.flatnonzero(counts), counts.sum()
        weights = self._sample.weights[used] * total / self._sample.weights.sum()
        design = Design(Logistic(), [x[used] for x in self._sample.columns], weights / total)
        beta, y = design.beta_of(self._point), design.y
        with np.errstate(invalid="ignore"):
            lowest, highest = (beta @ design.matrix(beta, towards) for towards in (-1, 1))
        labels = np.where(y.lower == y.upper, y.lower, -lowest > highest)
        active = (beta != 0) | ~design.imprecise
        matrix = design.matrix(beta, 1 - 2 * labels)[active].T
        chance = self._loss.fitted(matrix @ beta[active])
        # The information is RᵀR. Its factor keeps the digits that collinearity would cost it.
        roots = np.sqrt(weights * chance * (1 - chance))
        inverse = np.linalg.inv(np.linalg.qr(matrix * roots[:, None], "r"))
        factor = design.to_user[np.ix_(active, active)] @ inverse
        if not self._sample.are_equal("a p-value"):
            scores = matrix.T * weights * (labels - chance) * np.sqrt(total / (total - 1))
            factor = factor @ inverse.T @ scores
        pvalues = np.ones(len(beta))
        pvalues[active] = 2 * ndtr(-np.abs(self._point[active]) / np.linalg.norm(factor, axis=1))
        return dict(zip(self.params, map(float, pvalues), strict=True))

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        header, rows = super().table()
        if self._has_pvalues and not self._sample.is_ambiguous():
            header.append(Line("p-value"))
            for row, p in zip(rows, self.pvalues.values(), strict=True):
                row.append(Line(f"{p:.4g}"))
        return header, rows

    def _notes(self) -> list[str]:
        notes = super()._notes()
        imprecise = [name for name, x in self._covariates.items() if not x.is_precise]
        flat = [str(name) for name in imprecise if self.params[name] == 0]
        if flat and self._rule == Minimax():
            notes.append(
                f"The slope of {', '.join(flat)} is exactly 0: either sign would let the "
                "imprecision do more harm than the covariate does good."
            )
        if self._has_pvalues and self._sample.is_ambiguous():
            notes.append("For p-values, say with weight_kind whether the weights are counts.")
        elif self._has_pvalues:
            notes.append("The p-values are those of an ordinary regression on the worst-case data.")
        return notes

    def plot(self, ax: Axes | None = None) -> Axes:
        if not self._covariates:
            return self._y.plot(ax)
        (name, x), y = next(iter(self._covariates.items())), self._y
        means = [np.average(other, weights=self._sample.weights) for other in self._regressors()]
        offset, slope = self._point[0] + self._point[2:] @ means[1:], self._point[1]
        label = "probability" if self._loss.is_of_labels else "response"
        ax = plots.boxes(ax, (x.lower, x.upper), (y.lower, y.upper), str(name), label)
        fitted, rule = self._loss.fitted, str(self._rule)
        return plots.curve_over(ax, lambda grid: fitted(offset + slope * grid), rule)
