"""A named loss of a linear predictor, on a sample whose weights a resample may change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symrob.imprecise.data.sample import Sample
from symrob.imprecise.data.weights import median
from symrob.imprecise.estimators.rules import MIDDLE
from symrob.imprecise.risks.linear_risk import LinearRisk
from symrob.imprecise.risks.losses import huber_width
from symrob.inputs.columns import Floats

# Median regression meets the rows that it passes through to this share of the data's spread.
_ROUNDING = 1e-10
# If most precise rows fit exactly, the width is all but 0 and the fit is the median one.
_NARROW = 1e-6


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The sample's columns are the response and then the covariates."""

    loss: str
    sample: Sample
    names: list[object]
    given_width: float | None

    def risk(self, weights: Floats) -> LinearRisk:
        y, *covariates = self.sample.columns
        return LinearRisk(self.loss, y, covariates, self.names, weights, self.width(weights))

    def width(self, weights: Floats) -> float:
        """Huber's, in the response's unit. Other losses have none."""
        if self.loss != "huber":
            return 0.0
        if self.given_width is not None:
            return float(self.given_width)
        y = self.sample.columns[0]
        spread, radii = y.representative()[weights > 0].std(), (y.upper - y.lower) / 2
        if (width := huber_width(self._residuals, weights)) > _ROUNDING * spread:
            return width
        # Most midpoints fit exactly, as they do in one wide band. The bands then give the scale.
        if (banded := np.isfinite(radii) & (radii > 0) & (weights > 0)).any():
            return median(radii[banded], weights[banded])
        return _NARROW * float(spread or 1)

    @cached_property
    def _residuals(self) -> Floats:
        """Those of the midpoints' median regression, but for a constant."""
        y, *covariates = self.sample.columns
        residuals: Floats = y.representative()
        if covariates:
            risk = LinearRisk("absolute", y, covariates, self.names, self.sample.weights)
            for slope, x in zip(risk.minimum(MIDDLE).point[1:], covariates, strict=True):
                residuals = residuals - slope * x.representative()
        return residuals
