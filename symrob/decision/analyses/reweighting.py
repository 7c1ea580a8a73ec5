"""Another prior, as the stated one times a factor."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.base import Belief, refuse_table
from symrob.decision.beliefs.box.belief import BoxBelief
from symrob.decision.beliefs.draws.belief import Draws
from symrob.decision.beliefs.draws.marginal import MarginalDraws
from symrob.decision.beliefs.finite import FiniteBelief
from symrob.decision.beliefs.integers.belief import IntegerBelief
from symrob.decision.beliefs.line import LineBelief, LineModel
from symrob.decision.beliefs.marginal_prior import MarginalPrior
from symrob.decision.expressions import Written
from symrob.decision.statement import Statement
from symrob.errors import InputError
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Rows, has_rows


def reweighted[P: Statement](problem: P, given: object) -> P:
    """The states stay as they were, even those to which the factor leaves no mass."""
    belief = problem.belief
    if isinstance(belief, Draws):
        return problem.replace(prior=_draws(problem, belief, given))
    factor = problem.quantity(given.tolist() if isinstance(given, np.ndarray) else given, "factor")
    if isinstance(belief, FiniteBelief):
        return problem.replace(prior=_table(belief, factor))
    factor = refuse_table(factor, "factor")
    if isinstance(belief, IntegerBelief):
        return problem.replace(prior=belief.times(factor))
    domain = problem.domain
    if isinstance(belief, LineBelief):
        return problem.replace(prior=_line(replace(belief, interval=domain), factor), domain=domain)
    if not isinstance(belief, BoxBelief):
        raise InputError("This prior cannot be reweighted. Reweight the problem that it came from.")
    density = belief.density * factor
    if type(belief) is BoxBelief and not belief.atoms:
        return problem.replace(prior=density, domain=domain)
    atoms = tuple((x, mass * _at(factor, belief, *x)) for x, mass in belief.atoms)
    return problem.replace(prior=replace(belief, density=density, atoms=atoms))


def _at(factor: sp.Expr, belief: Belief, *point: sp.Expr) -> sp.Expr:
    return _finite(factor.xreplace(dict(zip(belief.variables, point, strict=True))), *point)


def _finite(value: sp.Expr, *state: object) -> sp.Expr:
    if value.has(sp.nan, sp.zoo, sp.oo) or value.is_real is False or value.is_negative:
        raise InputError(
            f"The factor is {value} at {', '.join(map(str, state))}. Make it finite and at least 0."
        )
    return value


def _table(belief: FiniteBelief, factor: Written) -> FiniteBelief | dict[object, sp.Expr]:
    """With parameters the masses stay unnormalised, so that the margin stays linear in them."""
    factors = map(_finite, belief.tabulated(factor, "factor"), belief.states)
    masses = [mass * value for mass, value in zip(belief.masses, factors, strict=True)]
    if (total := sp.Add(*masses)).is_number and total.is_positive:
        return {state: mass / total for state, mass in zip(belief.states, masses, strict=True)}
    return replace(belief, masses=tuple(masses))


def _line(belief: LineBelief, factor: sp.Expr) -> LineBelief | MarginalPrior | sp.Expr:
    atoms = tuple((x, mass * _at(factor, belief, x)) for x, mass in belief.atoms)
    if isinstance(belief, _ReweightedMixture):
        return replace(belief, atoms=atoms, factor=belief.factor * factor)
    if belief.normalise_parts:
        stated = {field.name: getattr(belief, field.name) for field in fields(belief)}
        return replace(_ReweightedMixture(**stated), atoms=atoms, factor=factor)
    densities = tuple((weight, density * factor) for weight, density in belief.densities)
    if atoms:
        return replace(belief, densities=densities, atoms=atoms)
    density = sp.Add(*(density for _, density in densities))
    # The unknowns that were integrated out may have had no proper prior, and still have none.
    return MarginalPrior(density, belief.marginal.improper) if belief.marginal else density


@dataclass(frozen=True, eq=False)
class _ReweightedMixture(LineBelief):
    """Each density is normalised before it meets the `factor`. The atoms have met it already."""

    factor: sp.Expr = sp.S.One

    @property
    def expressions(self) -> list[sp.Basic]:
        return [*super().expressions, self.factor]

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        weights, rest = super().weights_and_rest
        return [*weights, *(weight * self.factor for weight, _ in self.densities)], rest

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> _ReweightedMixture:
        found = super().xreplace(mapping)
        assert isinstance(found, _ReweightedMixture)
        return replace(found, factor=self.factor.xreplace(mapping))

    def on(self, route: Route) -> LineModel:
        return route.once(_ReweightedMixtureModel, self)


class _ReweightedMixtureModel(LineModel):
    belief: _ReweightedMixture

    def __init__(self, route: Route, belief: _ReweightedMixture) -> None:
        super().__init__(route, belief)
        if self._parts and self._factors:  # They are fixed here, by the parts as they were.
            factor = self.function(belief.factor, "factor")
            self._parts = [part * factor for part in self._parts]

    @cached_property
    def normaliser(self) -> Number:
        return super(LineModel, self).normaliser

    def density_expression(self) -> sp.Expr:
        inside = self.route.substituted(self.belief.factor) * super().density_expression()
        return sp.piecewise_fold(inside)


def _draws(problem: Statement, draws: Draws, given: object) -> Draws:
    """This is importance sampling. A factor without parameters goes into the weights at once."""
    draws = replace(draws, may_concentrate=False, is_reweighted=True)
    if has_rows(given):
        values = draws.as_weights(given)
    else:
        factor = refuse_table(problem.quantity(given, "factor"), "factor")
        if isinstance(draws, MarginalDraws) and factor.has(*{*draws.variables} - {*draws.kept}):
            raise InputError(
                "The factor uses a column that is averaged out. Reweight the whole problem, and "
                "then take its marginal."
            )
        if problem.parameters_in([factor]):
            return replace(draws, factor=draws.factor * factor)
        values = _evaluated(draws, factor)
    values = values / values.max()
    weights = values if draws.weights is None else values * draws.weights
    if not weights.any():
        raise InputError("The factor is 0 in every draw that has weight. Widen it.")
    if draws.factor == 1:
        draws.check_importance(weights)
    is_unchecked = draws.factor != 1 or draws.likelihood != 1
    return replace(draws, weights=weights, is_reweighted=is_unchecked)


def _evaluated(draws: Draws, factor: sp.Expr) -> Floats:
    scope = Scope(reach=draws.reach)
    values = scope.evaluate(lambda route: draws.on(route).in_logs(factor, "factor").values)
    rows = Rows(draws.index, np.broadcast_to(True, len(draws)))
    rows.refuse(values < 0, "The factor is negative", remedy="Make it at least 0.")
    if not values.any():
        raise InputError("The factor is 0 in every draw. Widen it.")
    return values
