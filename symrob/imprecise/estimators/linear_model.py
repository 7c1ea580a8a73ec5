"""A linear model's sample, and its risk under the weights of any resample."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from symrob.errors import InputError
from symrob.imprecise.data.covariates import columns_of
from symrob.imprecise.data.intervals import as_intervals
from symrob.imprecise.data.sample import Sample, paired
from symrob.imprecise.risks.base import MIDDLE, Names
from symrob.imprecise.risks.linear.risk import LinearRisk
from symrob.imprecise.risks.losses import Absolute, ConvexLoss
from symrob.inputs.columns import Floats, WeightKind


def regression_sample(
    y: object, X: object, weights: object, weight_kind: WeightKind | None
) -> tuple[Sample, list[Hashable]]:
    """The response and then the covariates, and the covariates' names."""
    covariates = columns_of(X, y)
    response = as_intervals(y, "the response", covariates.values())
    return paired({"the response": response, **covariates}, weights, weight_kind), list(covariates)


def with_intercept(covariates: Names) -> list[Hashable]:
    """The names of the parameters."""
    if "intercept" in covariates:
        raise InputError(
            "The model has its own intercept. Leave out or rename the column 'intercept'."
        )
    return ["intercept", *covariates]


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
