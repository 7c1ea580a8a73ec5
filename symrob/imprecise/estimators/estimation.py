"""M-estimation with any loss written in SymPy."""

from collections.abc import Mapping, Sequence

import sympy as sp

from symrob.errors import InputError
from symrob.imprecise.data.intervals import as_intervals
from symrob.imprecise.data.sample import paired
from symrob.imprecise.estimators.linear_model import LinearModel
from symrob.imprecise.estimators.rule_fit import MEstimate
from symrob.imprecise.estimators.rules import as_rule
from symrob.imprecise.risks.expression.risk import ExpressionRisk
from symrob.imprecise.risks.losses import named_loss
from symrob.inputs.columns import WeightKind
from symrob.inputs.expressions import as_expression, unify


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

    def risk_of(given: object) -> ExpressionRisk:
        columns = dict(zip(data, sample.columns, strict=True))
        return ExpressionRisk(_checked(given, list(data), names), columns, names, sample.weights)

    if named is None:
        risk = risk_of(loss)
        return MEstimate(chosen, risk, sample, risk.reweighted)
    if len(data) + len(names) > 2 or named.is_of_labels:
        raise InputError(
            "A named loss fits one location to one column. Write the loss in SymPy, or use regress."
        )
    model = LinearModel(named, sample, names)
    tuned = model.tuned_loss(sample.weights)
    risk = risk_of(tuned.expression(next(iter(data)), names[0]))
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
