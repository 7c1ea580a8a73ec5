"""Linear and logistic regression with imprecise covariates and responses."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from symrob.display import data_plots
from symrob.display.printing import Line
from symrob.errors import InputError, RowList
from symrob.imprecise.data.covariates import columns_of, matching
from symrob.imprecise.data.intervals import Intervals, as_intervals
from symrob.imprecise.data.sample import Sample, paired
from symrob.imprecise.data.weights import are_equal, is_ambiguous, observations
from symrob.imprecise.estimators.linear_model import LinearModel
from symrob.imprecise.estimators.rules import Risk, RuleFit, check_rule
from symrob.imprecise.risks.loss_risk import symbolic_risk
from symrob.imprecise.risks.losses import NAMED, check_width
from symrob.inputs.columns import Floats, WeightKind

Array = Any


def regress(
    y: Any,
    X: Any,
    loss: Any = "squared",
    rule: str | None = None,
    weights: Any = None,
    *,
    weight_kind: WeightKind | None = None,
    width: float | None = None,
) -> "Regression":
    """Fit intercept + Σ slope · x, where any column may be `Intervals` (Cattaneo, 2015).

    `X` is a dictionary of columns, a DataFrame or an array. `loss` is "squared", "absolute",
    "huber", "logistic", or a SymPy expression in the residual. Logistic labels are 0 or 1, and
    [0, 1] where they are unknown. The Huber loss is quadratic up to `width`, in the response's
    unit: by default, 1.345 robust standard deviations of the midpoints' residuals.

    `weight_kind` is "counts" if a weight says how often its row was observed, and "sampling" if it
    says how many of the population the row stands for. Only the sampling error depends on it.

    >>> import symrob as sr
    >>> x = sr.Intervals([0, 1, 2, 3], [0.5, 1.5, 2.5, 3.5])
    >>> fit = sr.regress([1, 3, 5, 7], {"x": x}, rule="minimin")
    >>> [round(end, 6) for end in fit.bounds["x"]]
    [1.714286, 2.4]
    """
    check_rule(rule)
    check_width(loss, width)
    covariates = columns_of(X, y)
    response = as_intervals(y, "the response", covariates.values())
    if "intercept" in covariates:
        raise InputError(
            "The model has its own intercept. Leave out or rename the column 'intercept'."
        )
    sample = paired({"the response": response, **covariates}, weights, weight_kind)
    (response, *columns), weights = sample.columns, sample.weights
    covariates = dict(zip(covariates, columns, strict=True))
    named = isinstance(loss, str) and loss in NAMED
    if named and loss == "logistic":
        bad = np.flatnonzero(
            ((response.lower != 0) & (response.lower != 1))
            | ((response.upper != 0) & (response.upper != 1))
        )
        if len(bad):
            raise InputError(
                "The label is not 0, 1 or [0, 1] in ", RowList(bad.tolist()), ". Recode it."
            )
    _check_rank(covariates, weights)
    names = ["intercept", *covariates]
    if not named:
        risk = symbolic_risk(loss, response, columns, weights)
        risk.names = names
        return Regression(risk, str(rule), "custom", sample)
    model = LinearModel(loss, sample, names, width)
    risk = model.risk(weights)
    return Regression(risk, str(rule), loss, sample, risk.width or None, model.risk)


def _check_rank(covariates: dict[Any, Intervals], weights: Array) -> None:
    used = weights > 0
    precise = {
        name: x.lower[used] for name, x in covariates.items() if (x.lower == x.upper)[used].all()
    }
    for name, column in precise.items():
        if np.ptp(column) == 0:
            raise InputError(
                f"The covariate {name} is constant, so its slope is undetermined. Leave it out."
            )
    if len(precise) > 1:
        values, vectors = np.linalg.eigh(np.corrcoef(list(precise.values())))
        if values[0] < 1e-13:
            involved = [
                str(n) for n, v in zip(precise, vectors[:, 0], strict=True) if abs(v) > 1e-4
            ]
            raise InputError(f"The covariates {', '.join(involved)} are collinear. Leave one out.")


class Regression(RuleFit):
    def __init__(
        self,
        risk: Risk,
        rule: str,
        loss: str,
        sample: Sample,
        width: float | None = None,
        reweighted: Callable[[Floats], Risk] | None = None,
    ) -> None:
        super().__init__(risk, rule, f"Regression with {loss} loss", sample, width, reweighted)
        self._y, *columns = sample.columns
        self._covariates = dict(zip(risk.names[1:], columns, strict=True))
        self._logistic = loss == "logistic"

    def design(self) -> Floats:
        return np.column_stack(
            [super().design(), *(x.representative() for x in self._covariates.values())]
        )

    def _response(self, predictor: Array) -> Array:
        return (1 + np.tanh(predictor / 2)) / 2 if self._logistic else predictor

    def predict(self, X: Any) -> Any:
        """The fitted response at `params`: a probability for a logistic fit.

        It is an array for precise covariates, and `Intervals` for imprecise ones.
        """
        columns, (intercept, *slopes) = matching(X, list(self._covariates)), self.params.values()
        ends = np.full((2, len(columns[0])), intercept)
        for slope, x in zip(slopes, columns, strict=True):
            ends += np.sort([slope * x.lower, slope * x.upper], axis=0) if slope else 0
        ends = self._response(ends)
        return ends[0] if all(x.is_precise for x in columns) else Intervals(*ends)

    @cached_property
    def pvalues(self) -> dict[Any, float]:
        """Wald p-values of an ordinary logistic regression on the worst-case data.

        A slope that minimax puts at 0 has the p-value 1. Counts act as repeated rows, and unequal
        sampling weights give the sandwich estimate of the variance.
        """
        from scipy.special import ndtr

        if not (self._logistic and self.rule == "minimax"):
            raise InputError("Only a minimax logistic fit has p-values. Use confidence().")
        counts, point = observations(self.sample, "a p-value"), self.as_vector(self.params)
        active = (point != 0) | [True, *(x.is_precise for x in self._covariates.values())]
        labels, design = self._worst_case(point)
        used, total = counts > 0, counts.sum()
        labels, design = labels[used], design[used][:, active]
        weights = self.sample.weights[used] * total / self.sample.weights.sum()
        chance = self._response(design @ point[active])
        # The information is RᵀR. Its factor keeps the digits that a distant origin would cost it.
        inverse = np.linalg.inv(
            np.linalg.qr(design * np.sqrt(weights * chance * (1 - chance))[:, None], "r")
        )
        if are_equal(self.sample, "a p-value"):
            errors = np.linalg.norm(inverse, axis=1)
        else:
            influences = (design * (weights * (labels - chance))[:, None]) @ inverse @ inverse.T
            errors = np.linalg.norm(influences, axis=0) * np.sqrt(total / (total - 1))
        pvalues = np.ones(len(point))
        pvalues[active] = 2 * ndtr(-np.abs(point[active]) / errors)
        return dict(zip(self.params, map(float, pvalues), strict=True))

    def _worst_case(self, point: Floats) -> tuple[Floats, Floats]:
        """The labels and the design that are worst for this point."""

        def design(labels: Floats) -> Floats:
            columns = [
                np.where((labels == 0) == (slope > 0), x.upper, x.lower)
                if slope
                else x.representative()
                for slope, x in zip(point[1:], self._covariates.values(), strict=True)
            ]
            return np.column_stack([np.ones(len(labels)), *columns])

        y, ones = self._y, np.ones(len(self._y))
        with np.errstate(invalid="ignore"):
            worse_as_one = -design(ones) @ point > design(0 * ones) @ point
        labels = np.where(y.lower == y.upper, y.lower, worse_as_one)
        return labels, design(labels)

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        header, rows = super().table()
        if self._logistic and self.rule == "minimax" and not is_ambiguous(self.sample):
            header.append(Line("p-value"))
            for row, p in zip(rows, self.pvalues.values(), strict=True):
                row.append(Line(f"{p:.4g}"))
        return header, rows

    def notes(self) -> list[str]:
        notes = super().notes()
        if self.rule == "minimax":
            if flat := [
                str(name)
                for name, x in self._covariates.items()
                if self.params[name] == 0 and not x.is_precise
            ]:
                notes.append(
                    f"The slope of {', '.join(flat)} is exactly 0: either sign would let the "
                    "imprecision do more harm than the covariate does good."
                )
            if self._logistic:
                notes.append(
                    "For p-values, say with weight_kind whether the weights are counts."
                    if is_ambiguous(self.sample)
                    else "The p-values are those of an ordinary regression on the worst-case data."
                )
        return notes

    def plot(self, ax: Any = None) -> Any:
        """The boxes and the fit over the first covariate, with the others at their means."""
        if not self._covariates:
            return self._y.plot(ax)
        (name, x), *others = self._covariates.items()
        typical = {
            other: np.average(column.representative(), weights=self.sample.weights)
            for other, column in others
        }

        def curve(grid: Array) -> Array:
            return self.predict(
                {
                    name: grid,
                    **{other: np.full(len(grid), value) for other, value in typical.items()},
                }
            )

        ax = data_plots.boxes(
            ax,
            (x.lower, x.upper),
            (self._y.lower, self._y.upper),
            str(name),
            "probability" if self._logistic else "response",
        )
        return data_plots.curve_over(ax, curve, self.rule.replace("_", " "))
