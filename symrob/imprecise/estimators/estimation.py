"""M-estimation with any loss written in SymPy, and the `Fit` that a rule makes of a risk."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from symrob.display import plots
from symrob.errors import InputError
from symrob.imprecise.estimators.bootstrap import margins
from symrob.imprecise.estimators.fit import Bounds, Fit, Seed, ends_of
from symrob.imprecise.estimators.rules import DecisionRule, as_rule
from symrob.imprecise.intervals import as_intervals
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Hull, Risk, SearchedRisk, span
from symrob.imprecise.risks.expression import ExpressionRisk
from symrob.imprecise.risks.linear import LinearModel
from symrob.imprecise.risks.losses import named_loss
from symrob.imprecise.sample import Sample, paired
from symrob.inputs.columns import Floats, WeightKind
from symrob.inputs.expressions import as_expression, unify

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From other weights for the rows, the risk of that resample.
Reweighting = Callable[[Floats], Risk]

# Inner and outer bounds that differ by less than this share of their width have met.
_MET = 1e-8
# A picture shows at most this many typical steps to each side, since a set may be unbounded.
_SHOWN_STEPS = 30


def m_estimate(
    loss: sp.Expr | str,
    data: Mapping[sp.Symbol, object],
    parameters: sp.Symbol | Sequence[sp.Symbol],
    rule: str | None = None,
    weights: object = None,
    *,
    weight_kind: WeightKind | None = None,
    width: float | None = None,
) -> MEstimate:
    """Minimise the mean loss over data that are known only to lie in intervals (Cattaneo, 2015).

    Parameters
    ----------
    loss : expression or {"squared", "absolute", "huber"}
        One row's loss, in the symbols of the data and the parameters. A named loss is one of the
        residual: the single data symbol less the single parameter.
    data : mapping
        For each symbol, `Intervals` or a column of precise numbers.
    parameters : Symbol or list of Symbol
        Each ranges over the values that its assumptions allow and for which the loss is real.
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

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> x, m = sp.symbols("x m")
    >>> data = sr.Intervals([1, 2, 6], [3, 2, 10])
    >>> lower, upper = sr.m_estimate((x - m) ** 2, {x: data}, m, rule="black_box").bounds[m]
    >>> round(lower, 9), round(upper, 9)
    (3.0, 5.0)
    """
    chosen, named = as_rule(rule), named_loss(loss, width)
    names = list(parameters) if isinstance(parameters, list | tuple) else [parameters]
    is_given = isinstance(data, Mapping) and data and names
    if not (is_given and all(isinstance(s, sp.Symbol) for s in (*data, *names))):
        raise InputError("Give the data as {symbol: Intervals}, and the parameters as symbols.")
    columns = {symbol: as_intervals(x, symbol, data.values()) for symbol, x in data.items()}
    sample = paired(columns, weights, weight_kind)

    def risk_with(given: object) -> ExpressionRisk:
        columns = dict(zip(data, sample.columns, strict=True))
        return ExpressionRisk(_checked(given, list(data), names), columns, names, sample.weights)

    if named is None:
        risk = risk_with(loss)
        return MEstimate(chosen, risk, sample, risk.reweighted)
    if len(data) + len(names) > 2 or named.is_of_labels:
        raise InputError(
            "A named loss fits one location to one column. Write the loss in SymPy, or use regress."
        )
    model = LinearModel(named, sample, names)
    tuned = model.tuned_loss(sample.weights)
    risk = risk_with(tuned.expression(next(iter(data)), names[0]))
    return MEstimate(chosen, risk, sample, model.risk, tuned.width)


def _checked(given: object, data: list[sp.Symbol], names: list[sp.Symbol]) -> sp.Expr:
    loss = as_expression(given, "loss")
    loss = loss.xreplace(unify([loss], [*data, *names]))
    if strangers := loss.free_symbols - {*data, *names}:
        raise InputError(
            f"The loss holds {strangers.pop()}, which is neither data nor a parameter. Give it a "
            "value."
        )
    if bad := [name for name in names if not loss.has(name) or name in data]:
        raise InputError(f"The parameter {bad[0]} must occur in the loss, and not among the data.")
    return loss


def _attained(rule: DecisionRule, risk: Risk) -> Hull:
    """The rule's set, which rounding must not part from its own point."""
    point, hull = risk.minimum(rule.side).point, rule.estimate(risk)
    return hull._replace(ends=span([hull.ends, np.c_[point, point]]))


class RuleFit(Fit[float]):
    def __init__(
        self, rule: DecisionRule, risk: Risk, sample: Sample, risk_of: Reweighting, width: float = 0
    ) -> None:
        self._rule, self._risk, self._sample = rule, risk, sample
        self._risk_of, self.width = risk_of, width or None
        self._point, self._least = risk.minimum(rule.side)
        self.params = dict(zip(risk.names, map(float, self._point), strict=True))

    @cached_property
    def _inner(self) -> Hull:
        return _attained(self._rule, self._risk)

    @cached_property
    def _enclosure(self) -> Floats | None:
        """Outer bounds, if a search among the data has found only a part of the set."""
        if self._rule.side != MIDDLE or self._inner.sharp or self._risk.is_precise:
            return None
        return span([self._risk.enclosure(self._inner.ends), self._inner.ends])

    @property
    def bounds(self) -> Bounds[float]:
        if self._enclosure is None:
            return self.inner_bounds
        if not (self.outer or self.sharp):
            raise InputError(
                "The bounds of this set are out of reach: a search finds only a part of it, and no "
                "finite outer bound was found. inner_bounds gives that part. For the whole, use a "
                "convex loss in regress, with bounded intervals or fewer covariates. If a "
                "parameter is a scale or a rate, declare it with positive=True."
            )
        return self._named(self._enclosure)

    @property
    def inner_bounds(self) -> Bounds[float]:
        return self._named(self._inner.ends)

    @property
    def sharp(self) -> bool:
        if self._enclosure is None or np.isinf(self._enclosure).any():
            return bool(self._inner.sharp)
        inner = self._inner.ends
        return bool((np.abs(self._enclosure - inner) <= _MET * np.diff(inner)).all())

    @property
    def outer(self) -> bool:
        if self._enclosure is None or self.sharp:
            return False
        # Infinite bounds say nothing, unless the search too runs off to infinity.
        return bool(np.isfinite(self._enclosure).any() or np.isinf(self._inner.ends).any())

    @property
    def risk(self) -> float:
        """The least upper or lower risk. For dominance and the black box, the midpoints' least."""
        return float(self._least)

    def _contains(self, point: Floats) -> bool:
        return self._rule.admits(self._risk, point)

    def _widened(self, level: float, rng: Seed) -> Floats:
        return self.with_sampling_error(ends_of(self.bounds), level, rng)

    def with_sampling_error(self, ends: Floats, level: float, rng: Seed) -> Floats:
        """These ends, moved outwards by this fit's sampling error."""
        refit, limits = self._inner.refit or self._refitted, self._risk.limits
        moved = ends + margins(refit, self._sample, self._regressors(), level, rng)
        return np.clip(moved, limits[:, :1], limits[:, 1:])

    def _refitted(self, weights: Floats) -> Floats:
        return _attained(self._rule, self._risk_of(weights)).ends

    def _regressors(self) -> list[Floats]:
        """A column for each slope, which shows the rows that decide it."""
        return []

    def _notes(self) -> list[str]:
        huber = [f"The Huber loss is quadratic up to {self.width:.4g}."] if self.width else []
        return [*huber, *super()._notes()]


class MEstimate(RuleFit):
    _risk: SearchedRisk
    title = "M-estimate"

    def plot(self, ax: Axes | None = None) -> Axes:
        risk, (first, *others) = self._risk, self._point
        reach = _SHOWN_STEPS * risk.steps[0]
        shown = np.clip(self._inner.ends[0], first - reach, first + reach)
        margin = max(np.ptp(shown) / 2, 2 * risk.steps[0])
        grid = plots.evenly(np.clip(shown + [-margin, margin], *risk.limits[0]))
        risks = [[risk.roughly(np.r_[x, others], side) for x in grid] for side in (LOWER, UPPER)]
        label = str(self._rule) + ("" if self.sharp else ", inner bounds")
        return plots.risk_band(ax, grid, np.array(risks), shown, str(risk.names[0]), label)
