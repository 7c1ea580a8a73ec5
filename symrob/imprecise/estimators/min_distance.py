"""Minimum-distance estimation from set-valued and missing categories (Cattaneo, 2015)."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import numpy as np
import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError
from symrob.imprecise.estimators.distance_fit import DistanceFit, ExactFit, SearchedFit
from symrob.imprecise.estimators.rules import as_rule
from symrob.imprecise.risks.distance import DISTANCES, Family, Group, SearchedDistance
from symrob.inputs.expressions import as_expression, as_interval, unify

MAX_CATEGORIES = 10  # The searches run over all subsets of them.


def min_distance(
    model: Mapping[Hashable, object],
    counts: Mapping[Hashable, object],
    parameters: sp.Symbol | Sequence[sp.Symbol],
    domain: object = None,
    distance: str = "euclidean",
    rule: str | None = None,
) -> DistanceFit:
    """Fit a model of category probabilities to counts, some of which are known only as sets.

    Parameters
    ----------
    model : mapping
        For each of 2 to 10 categories, its probability as an expression in the parameters.
    counts : mapping
        A key is a category, a tuple of them for answers that are one of its members, or None for
        missing answers. With one parameter the counts may be symbols, which give formulas.
    parameters : Symbol or list of Symbol
        What is to be estimated.
    domain : Interval or (lower, upper), or one for each parameter, optional
        Where the model gives probabilities. By default, all real values.
    distance : {"euclidean", "kl"}, default="euclidean"
        "kl" is the Kullback-Leibler divergence from the data to the model.
    rule : {"minimax", "minimin", "dominance", "interval_dominance", "black_box"}
        What to make of a risk that is an interval. They answer different questions, so one must be
        given. "black_box" reports what the data leave open.

    Returns
    -------
    Fit
        Its numbers are Values.

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> m = sp.Symbol("m")
    >>> model = {"A": m, "B": (1 - m) / 2, "C": (1 - m) / 2}
    >>> counts = {"A": 10, "B": 40, "C": 20, ("A", "B", "C"): 30}
    >>> sr.min_distance(model, counts, m, sp.Interval(0, 1), rule="minimax").params[m].exact
    2/15
    """
    chosen = as_rule(rule)
    names = tuple(parameters) if isinstance(parameters, list | tuple) else (parameters,)
    are_symbols = all(isinstance(s, sp.Symbol) for s in names)
    if not (distance in DISTANCES and 2 <= len(model) <= MAX_CATEGORIES and are_symbols):
        raise InputError(
            f"This needs 2 to {MAX_CATEGORIES} categories, symbols as parameters, and the distance "
            "'euclidean' or 'kl'."
        )
    chances = {key: as_expression(p, f"probability of {key}") for key, p in model.items()}
    same = unify(chances.values(), names)
    chances = {category: p.xreplace(same) for category, p in chances.items()}
    if sp.Tuple(*chances.values()).free_symbols != set(names):
        raise InputError(
            "The model must hold each parameter, and no other symbol. Give the others values."
        )
    given = {key: as_expression(n, f"count of {key}") for key, n in counts.items()}
    tallies = _by_group(given, tuple(chances))
    total = sp.Add(*tallies.values())
    if any(n.is_negative or n.is_infinite for n in tallies.values()) or total == 0:
        raise InputError("The counts must be finite and at least 0, and not all 0.")
    tallies = {group: n for group, n in tallies.items() if n != 0}
    shares = {group: n / total for group, n in tallies.items()}
    family = Family(chances, names, _domain(domain, len(names)), shares, DISTANCES[distance])
    _check_model(family)
    return (ExactFit if len(names) == 1 else SearchedFit)(chosen, family, list(tallies.values()))


def _domain(given: object, count: int) -> tuple[sp.Interval, ...]:
    if given is None:
        parts = [sp.S.Reals] * count
    elif isinstance(given, sp.ProductSet):
        parts = given.args
    elif isinstance(given, list | tuple) and (count > 1 or len(given) == 1):
        parts = list(given)
    else:
        parts = [given]
    found = tuple(as_interval((-sp.oo, sp.oo) if p is sp.S.Reals else p) for p in parts)
    if len(found) != count or any(part.free_symbols for part in found):
        raise InputError("Give the domain as one numeric Interval for each parameter.")
    return found


def _check_model(family: Family) -> None:
    numeric = SearchedDistance(family, np.ones(len(family.shares)))
    totals = [numeric.chances(point).sum() for point in numeric.trials]
    if not np.allclose(totals, 1, atol=1e-9):
        raise InputError(
            f"The model's probabilities sum to {max(totals, key=lambda t: abs(t - 1)):.6g} "
            "somewhere. Make them sum to 1."
        )
    if len(family.parameters) == 1:
        Scope().check(partial(_check_signs, family))


def _check_signs(family: Family, route: Route) -> None:
    for category, chance in family.model.items():
        f = Piecewise.of(route, chance, family.parameters[0], family.ends(route))
        if f.has_gaps or any(part.sign == -1 for part in f.signs.stretches):
            raise InputError(
                f"The probability of {category} is negative or undefined in part of the domain. "
                "Narrow it with domain=."
            )


def _by_group(
    counts: Mapping[Hashable, sp.Expr], categories: tuple[Hashable, ...]
) -> dict[Group, sp.Expr]:
    """The counts by set of categories. The key None is a missing value."""
    found: dict[Group, sp.Expr] = {}
    for key, count in counts.items():
        if key in categories or not isinstance(key, tuple | frozenset | None):
            group = frozenset([key])
        else:
            group = frozenset(categories if key is None else key)
        if not group or not group <= set(categories):
            raise InputError(
                f"The counts have {key!r}, which is not among the model's categories: "
                f"{', '.join(map(str, categories))}."
            )
        found[group] = found.get(group, 0) + count
    return found
