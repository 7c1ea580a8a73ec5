"""M-estimation with any loss written in SymPy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symrob.errors import InputError
from symrob.imprecise.data.intervals import as_intervals
from symrob.imprecise.data.sample import paired
from symrob.imprecise.estimators.linear_model import LinearModel
from symrob.imprecise.estimators.rules import RuleFit, check_rule
from symrob.imprecise.risks.loss_risk import LossRisk
from symrob.imprecise.risks.losses import check_width, of_residual
from symrob.inputs.columns import WeightKind
from symrob.inputs.expressions import as_expression, unify


def m_estimate(
    loss: Any,
    data: Mapping[sp.Symbol, Any],
    parameters: Any,
    rule: str | None = None,
    weights: Any = None,
    *,
    weight_kind: WeightKind | None = None,
    width: float | None = None,
) -> RuleFit:
    """Minimise the mean loss over data that are known only to lie in intervals (Cattaneo, 2015).

    `data` maps each symbol to `Intervals` or to precise numbers. `parameters` is a symbol or a list
    of them. A named loss is one of the residual: the single data symbol less the single parameter.
    `rule` is "minimax", "minimin", "dominance", "interval_dominance" or "black_box".
    `weight_kind` and the Huber loss's `width` are as in `regress`.

    >>> import sympy as sp, symrob as sr
    >>> x, m = sp.symbols("x m")
    >>> data = sr.Intervals([1, 2, 6], [3, 2, 10])
    >>> lower, upper = sr.m_estimate((x - m) ** 2, {x: data}, m, rule="black_box").bounds[m]
    >>> round(lower, 9), round(upper, 9)
    (3.0, 5.0)
    """
    check_rule(rule)
    check_width(loss, width)
    names = list(parameters) if isinstance(parameters, list | tuple) else [parameters]
    if not (
        isinstance(data, Mapping)
        and data
        and names
        and all(isinstance(s, sp.Symbol) for s in (*data, *names))
    ):
        raise InputError("Give the data as {symbol: Intervals}, and the parameters as symbols.")
    sample = paired(
        {symbol: as_intervals(column, symbol, data.values()) for symbol, column in data.items()},
        weights,
        weight_kind,
    )
    reweighted = None
    if isinstance(loss, str):
        if len(data) + len(names) > 2 or loss == "logistic":
            raise InputError(
                "A named loss fits one location to one column. Write the loss in SymPy, or use "
                "regress."
            )
        model = LinearModel(loss, sample, names, width)
        width, reweighted = model.width(sample.weights) or None, model.risk
        loss = of_residual(loss, next(iter(data)) - names[0], width or 0)
    loss = as_expression(loss, "loss")
    loss = loss.xreplace(unify([loss], [*data, *names]))
    if strangers := loss.free_symbols - {*data, *names}:
        raise InputError(
            f"The loss holds {strangers.pop()}, which is neither data nor a parameter. Give it a "
            "value."
        )
    if unused := [name for name in names if not loss.has(name) or name in data]:
        raise InputError(
            f"The parameter {unused[0]} must occur in the loss, and not among the data."
        )
    risk = LossRisk(loss, dict(zip(data, sample.columns, strict=True)), names, sample.weights)
    return RuleFit(risk, str(rule), "M-estimate", sample, width, reweighted)
