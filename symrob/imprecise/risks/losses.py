"""The losses of a prediction. Each declares here all that the estimators need to know of it.

To add a named loss, derive it from `ConvexLoss` and list it in `NAMED`.
"""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import sympy as sp

from symrob.errors import InputError, RowList
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.risks.base import LOWER, UPPER, Side
from symrob.imprecise.sample import median
from symrob.imprecise.solvers.newton import Block, Derivatives, LossShape, hinge
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import as_expression

# From a factor and offsets, all the rows with z = factor * predictor + offset.
BlockMaker = Callable[[Floats | float, Floats], Block]

# Huber's width in standard deviations, which is 95% efficient for normal errors.
_HUBER_TUNING = 1.345
# The median absolute deviation of a standard normal variable.
_NORMAL_MAD = 0.6744897501960817
# Median regression meets the rows that it passes through to this share of the data's spread.
_ROUNDING = 1e-10
# If most precise rows fit exactly, the width is all but 0 and the fit is the median one.
_NARROW = 1e-6


class Loss(ABC):
    """What a prediction costs. If it is one of labels, the predictor is their log odds."""

    name: str
    is_of_labels = False
    width = 0.0  # of the quadratic part, for a loss that reports one

    @abstractmethod
    def expression(self, response: sp.Expr, predictor: sp.Expr) -> sp.Expr: ...

    def fitted(self, predictor: Floats) -> Floats:
        """The response that a predictor stands for."""
        return predictor

    def check_response(self, y: Intervals) -> None:
        """Refuse responses for which the loss has no meaning."""


class CustomLoss(Loss):
    """A user's expression in the residual, of which nothing is known in advance."""

    name = "custom"

    def __init__(self, given: object) -> None:
        self._given = as_expression(given, "loss")
        if len(self._given.free_symbols) != 1:
            raise InputError(
                "This loss must be an expression in one symbol, the residual. For others, use "
                "m_estimate."
            )

    def expression(self, response: sp.Expr, predictor: sp.Expr) -> sp.Expr:
        return self._given.xreplace(dict.fromkeys(self._given.free_symbols, response - predictor))


class ConvexLoss(Loss, LossShape):
    """A loss that is convex in the predictor, so that Newton's method finds its minima.

    It has two arms, `arm(factor * (predictor - response))` for each of its `factors`. `curved`
    says where an arm bends, or has its kink.
    """

    factors: tuple[float, float] = (1, -1)
    has_linear_scores = False

    @abstractmethod
    def scores(self, y: Floats, predictor: Floats) -> Floats:
        """How fast each row's loss falls as its predictor grows. It rises with y."""

    def blocks(self, side: Side, lower: Floats, upper: Floats, block: BlockMaker) -> list[Block]:
        """One side of the risk in terms of the arms, for responses between these ends."""
        over, under = self.factors
        if side == UPPER:
            return [block(over, -over * lower).against(block(under, -under * upper))]
        return [block(over, -over * upper), block(under, -under * lower)]

    def tolerates_unbounded(self, y: Intervals, highest: Floats, lowest: Floats) -> bool:
        """Whether the worst case is finite for predictors that are infinite where these are."""
        return False

    def tuned(self, y: Intervals, weights: Floats, residuals: Callable[[], Floats]) -> ConvexLoss:
        """The loss with its constants set from the data. `residuals` are the median fit's."""
        return self


class Squared(ConvexLoss):
    name, curved, has_linear_scores = "squared", (0, np.inf), True

    def expression(self, response: sp.Expr, predictor: sp.Expr) -> sp.Expr:
        return (response - predictor) ** 2

    def arm(self, z: Floats, smoothing: float) -> Derivatives:
        excess = np.maximum(z, 0)
        return excess * excess, 2 * excess, 2 * (z > 0).astype(float)

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        return 2 * (y - predictor)


class Absolute(ConvexLoss):
    name, curved = "absolute", (0, 0)

    def expression(self, response: sp.Expr, predictor: sp.Expr) -> sp.Expr:
        return abs(response - predictor)

    def arm(self, z: Floats, smoothing: float) -> Derivatives:
        return hinge(z, smoothing)

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        return np.sign(y - predictor)


class Huber(ConvexLoss):
    """Quadratic up to `width` and linear beyond (Huber, 1964). `tuned` replaces a width of 0."""

    name = "huber"

    def __init__(self, width: float = 0.0) -> None:
        self.width, self.curved = width, (0, width)

    def expression(self, response: sp.Expr, predictor: sp.Expr) -> sp.Expr:
        r, width = response - predictor, as_expression(self.width, "width")
        return sp.Piecewise((r**2 / 2, abs(r) <= width), (width * (abs(r) - width / 2), True))

    def arm(self, z: Floats, smoothing: float) -> Derivatives:
        inner = np.clip(z, 0, self.width)
        # A trace of curvature on the straight part keeps Newton's steps finite.
        curvature = np.where(z > self.width, 1e-3 * smoothing / np.maximum(z, self.width), z > 0)
        return inner * (np.maximum(z, 0) - inner / 2), inner, curvature

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        return np.clip(y - predictor, -self.width, self.width)

    def tuned(self, y: Intervals, weights: Floats, residuals: Callable[[], Floats]) -> ConvexLoss:
        if self.width:
            return self
        deviations = np.abs(residuals() - median(residuals(), weights))
        width = _HUBER_TUNING * median(deviations, weights) / _NORMAL_MAD
        spread, radii = y.representative()[weights > 0].std(), (y.upper - y.lower) / 2
        if width > _ROUNDING * spread:
            return Huber(width)
        # Most midpoints fit exactly, as they do in one wide band. The bands then give the scale.
        if (banded := np.isfinite(radii) & (radii > 0) & (weights > 0)).any():
            return Huber(median(radii[banded], weights[banded]))
        return Huber(_NARROW * float(spread or 1))


class Logistic(ConvexLoss):
    """Each label has one arm. A label is 0, 1, or [0, 1] if it is unknown."""

    name, curved, is_of_labels = "logistic", (-np.inf, np.inf), True

    def expression(self, response: sp.Expr, predictor: sp.Expr) -> sp.Expr:
        tail = sp.log(1 + sp.exp(-abs(predictor)))
        if_one, if_zero = sp.Max(-predictor, 0) + tail, sp.Max(predictor, 0) + tail
        return response * if_one + (1 - response) * if_zero

    def arm(self, z: Floats, smoothing: float) -> Derivatives:
        small = np.exp(-np.abs(z))
        large = 1 / (1 + small)
        slope = np.where(z > 0, large, small * large)
        return np.maximum(z, 0) + np.log1p(small), slope, small * large * large

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        return y - self.fitted(predictor)

    def fitted(self, predictor: Floats) -> Floats:
        return (1 + np.tanh(predictor / 2)) / 2

    def check_response(self, y: Intervals) -> None:
        is_label = ((y.lower == 0) | (y.lower == 1)) & ((y.upper == 0) | (y.upper == 1))
        if bad := np.flatnonzero(~is_label).tolist():
            raise InputError("The label is not 0, 1 or [0, 1] in ", RowList(bad), ". Recode it.")

    def blocks(self, side: Side, lower: Floats, upper: Floats, block: BlockMaker) -> list[Block]:
        """A row with an unknown label has the worse of two losses, or for MIDDLE their mean."""
        known = (lower == upper) & ((lower == 0) | (lower == 1))
        zero = np.broadcast_to(0.0, len(lower))
        labelled = block(1 - 2 * lower * known, zero)
        if known.all():
            return [labelled]
        if side == LOWER:
            raise InputError(
                "With unknown labels the lower logistic risk is not convex, so minimin and "
                "interval dominance are not available. Use minimax, or drop those rows."
            )
        if_zero, if_one = block(1, zero).rows(~known), block(-1, zero).rows(~known)
        if side == UPPER:
            return [labelled.rows(known), if_zero.against(if_one)]
        chance = lower[~known]
        return [labelled.rows(known), if_zero.times(1 - chance), if_one.times(chance)]

    def tolerates_unbounded(self, y: Intervals, highest: Floats, lowest: Floats) -> bool:
        harms = (np.isinf(highest) & (y.lower == 0)) | (np.isinf(lowest) & (y.upper == 1))
        return not harms.any()


NAMED = {loss.name: loss for loss in (Squared(), Absolute(), Huber(), Logistic())}


def named_loss(given: object, width: float | None) -> ConvexLoss | None:
    """The loss that a user has named, or None if what was given is no name."""
    if isinstance(given, str) and given not in NAMED:
        raise InputError(
            f"Unknown loss {given!r}. Choose one of {', '.join(NAMED)}, or write a SymPy "
            "expression."
        )
    loss = NAMED[given] if isinstance(given, str) else None
    if width is None:
        return loss
    if not isinstance(loss, Huber):
        raise InputError("Only the loss 'huber' has a width. Leave it out, or choose that loss.")
    if not (isinstance(width, numbers.Real) and 0 < float(width) < np.inf):
        raise InputError(
            f"The width must be a positive number in the response's unit, not {width!r}."
        )
    return Huber(float(width))
