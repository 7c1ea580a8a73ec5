"""Linear and logistic regression with imprecise covariates and responses."""

from functools import cached_property
from typing import Any

import numpy as np

from symrob.display import data_plots
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.imprecise.covariates import columns_of, matching
from symrob.imprecise.intervals import Intervals, as_intervals, paired
from symrob.imprecise.linear_risk import LinearRisk
from symrob.imprecise.loss_risk import symbolic_risk
from symrob.imprecise.losses import NAMED
from symrob.imprecise.rules import Risk, RuleFit, check_rule
from symrob.inputs.columns import rows_listed

Array = Any


def regress(
    y: Any, X: Any, loss: Any = "squared", rule: str | None = None, weights: Any = None
) -> "Regression":
    """Fit intercept + Σ slope · x, where any column may be `Intervals` (Cattaneo, 2015).

    `X` is a dictionary of columns, a DataFrame or an array. `loss` is "squared", "absolute",
    "huber" (quadratic up to 1.345), "logistic", or a SymPy expression in the residual. Logistic
    labels are 0 or 1, and [0, 1] where they are unknown.

    >>> import symrob as sr
    >>> x = sr.Intervals([0, 1, 2, 3], [0.5, 1.5, 2.5, 3.5])
    >>> fit = sr.regress([1, 3, 5, 7], {"x": x}, rule="minimin")
    >>> [round(end, 6) for end in fit.bounds["x"]]
    [1.714286, 2.4]
    """
    check_rule(rule)
    response, covariates = as_intervals(y, "the response"), columns_of(X)
    if "intercept" in covariates:
        raise InputError(
            "The model has its own intercept. Leave out or rename the column 'intercept'."
        )
    (response, *columns), weights, _ = paired({"the response": response, **covariates}, weights)
    covariates = dict(zip(covariates, columns, strict=True))
    named = isinstance(loss, str) and loss in NAMED
    if named and loss == "logistic":
        bad = np.flatnonzero(
            ((response.lower != 0) & (response.lower != 1))
            | ((response.upper != 0) & (response.upper != 1))
        )
        if len(bad):
            raise InputError(f"The label is not 0, 1 or [0, 1] in {rows_listed(bad)}. Recode it.")
    _check_rank(covariates, weights)
    names = ["intercept", *covariates]
    if named:
        risk: Risk = LinearRisk(loss, response, list(covariates.values()), names, weights)
    else:
        risk = symbolic_risk(loss, response, list(covariates.values()), weights)
        risk.names = names
    return Regression(risk, str(rule), loss if named else "custom", response, covariates)


def _check_rank(covariates: dict[Any, Intervals], weights: Array) -> None:
    precise = {name: x.lower[weights > 0] for name, x in covariates.items() if x.is_precise}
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
        self, risk: Risk, rule: str, loss: str, y: Intervals, covariates: dict[Any, Intervals]
    ) -> None:
        super().__init__(risk, rule, f"Regression with {loss} loss")
        self._logistic, self._y, self._covariates = loss == "logistic", y, covariates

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

        A slope that minimax puts at 0 has the p-value 1. Weights count as repeated rows.
        """
        from scipy.special import ndtr

        if not (self._logistic and self.rule == "minimax"):
            raise InputError("Only a minimax logistic fit has p-values. Use confidence().")
        point, y, weights = self.as_vector(self.params), self._y, self.counts
        active = np.array(
            [
                True,
                *(
                    slope != 0 or x.is_precise
                    for slope, x in zip(point[1:], self._covariates.values(), strict=True)
                ),
            ]
        )
        columns = [
            (slope, x)
            for slope, x, kept in zip(point[1:], self._covariates.values(), active[1:], strict=True)
            if kept
        ]

        def design(label: Array) -> Array:
            return np.array(
                [
                    np.ones(len(y)),
                    *(
                        np.where((label == 0) == (slope > 0), x.upper, x.lower)
                        for slope, x in columns
                    ),
                ]
            )

        with np.errstate(invalid="ignore"):
            worse_as_one = -point[active] @ design(np.ones(len(y))) > point[active] @ design(
                np.zeros(len(y))
            )
        rows = design(np.where(y.lower == y.upper, y.lower, worse_as_one))[:, weights > 0]
        chance = self._response(point[active] @ rows)
        errors = np.sqrt(
            np.diag(np.linalg.inv((rows * (weights[weights > 0] * chance * (1 - chance))) @ rows.T))
        )
        pvalues = np.ones(len(point))
        pvalues[active] = 2 * ndtr(-np.abs(point[active]) / errors)
        return dict(zip(self.params, map(float, pvalues), strict=True))

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        header, rows = super().table()
        if self._logistic and self.rule == "minimax":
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
                    "The p-values are those of an ordinary regression on the worst-case data."
                )
        return notes

    def plot(self, ax: Any = None) -> Any:
        """The boxes and the fit over the first covariate, with the others at their means."""
        if not self._covariates:
            return self._y.plot(ax)
        (name, x), *others = self._covariates.items()
        typical = {
            other: np.average(column.representative(), weights=self.counts)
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
