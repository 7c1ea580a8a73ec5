"""A problem over draws, with each utility replaced by its regression on some columns.

The method is that of Strong, Oakley and Brennan (2014). Nothing is fitted until it is needed, so
parameters and an action stay free, and each half of the draws has a regression of its own.
"""

import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.rounding import accurate
from symrob.calculus.functions.protocols import Function, Operation
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.tables import Table, no_locations
from symrob.calculus.route import Route
from symrob.calculus.sampling.chains import Chains, active_subsample
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.base import Columns, Domain, Fixed, refuse_table
from symrob.decision.beliefs.draws.belief import Draws, DrawsModel
from symrob.decision.beliefs.draws.smoothing.fits import within
from symrob.decision.beliefs.draws.smoothing.smoother import Smoother, mean_likelihood
from symrob.decision.beliefs.panels import Panel, Witness
from symrob.decision.expressions import Written
from symrob.display import plots
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.columns import Floats

_MOST_KEPT = 20  # columns; the search for their products grows as the square of their number
_FEWEST_DRAWS = 50  # With fewer, even a strong effect could not be told from noise.


def draws_marginal(
    belief: Draws, kept: tuple[sp.Symbol, ...], utility: Written | None, scope: Scope
) -> dict[str, object]:
    """The arguments of `Problem` that change."""
    stated = {each.name: getattr(belief, each.name) for each in fields(Draws)}
    earlier: Mapping[sp.Symbol, sp.Expr] = {}
    if isinstance(belief, MarginalDraws):
        if lost := [symbol for symbol in kept if symbol not in belief.kept]:
            raise InputError(f"{lost[0]} is averaged out here. Start from the whole problem.")
        stated["variables"], earlier = belief.joint.variables, belief.averaged
        belief = Draws(**stated)
    means: dict[sp.Symbol, sp.Expr] = {}

    def averaged(name: Hashable, written: Written) -> sp.Expr:
        """A witness is written in these symbols. With parameters there is none to write."""
        own = refuse_table(written, "utility").xreplace(earlier)
        if scope.free or own.free_symbols <= set(kept):
            return own
        mean = sp.Symbol(f"E[{name} | {', '.join(map(str, kept))}]", real=True)
        return mean if means.setdefault(mean, own) == own else own

    if isinstance(utility, dict):
        utility = {name: averaged(name, written) for name, written in utility.items()}
    stated["variables"] = (*belief.variables, *means)
    prior = MarginalDraws(**stated, joint=belief, kept=kept, averaged=means)
    return {"utility": utility, "prior": prior}


@dataclass(frozen=True, eq=False, kw_only=True)
class MarginalDraws(Draws):
    """The `joint` draws, on which every function stands for its mean given the `kept` columns.

    That mean is under the joint's own weights, whatever these become. `averaged` has a symbol for
    the mean of each named alternative's utility.
    """

    joint: Draws
    kept: tuple[sp.Symbol, ...]
    averaged: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)

    def on(self, route: Route) -> MarginalModel:
        return route.once(MarginalModel, self)

    @property
    def inputs(self) -> tuple[sp.Symbol, ...]:
        return self.kept

    @property
    def chains(self) -> Chains[sp.Symbol]:
        return self.joint.chains

    @cached_property
    def source(self) -> Draws:
        """The joint draws under this likelihood."""
        joint, likelihood = self.joint, self.likelihood
        return joint if joint.likelihood == likelihood else replace(joint, likelihood=likelihood)

    @cached_property
    def smoothers(self) -> list[Smoother]:
        """That of all the rows, once it is made, if no parameter changes their weights."""
        return []

    def describe_domain(self, domain: Domain) -> Line:
        names = ", ".join(map(str, self.kept))
        return Line(f"{len(self):,} simulated draws of {names}, with the rest averaged out")

    def panels(self, witness: Witness) -> list[Panel]:
        if len(self.kept) > 1 or not isinstance(worst := witness.prior, np.ndarray):
            return super().panels(witness)

        def posteriors(route: Route) -> list[Floats]:
            model = self.on(route)
            return [model.weight.masses.values, worst * model.likelihood.values]

        column, name = self.columns[self.kept[0]], self.kept[0].name
        weights = witness.scope.evaluate(posteriors)
        return [partial(plots.histograms, values=column, weights=weights, x_label=name, zero=False)]


class _Regressed(Samples):
    """A function of the kept columns, whose `values` are worked out when they are first read.

    The mean of a utility keeps the `raw` utility and how it is `written`, so that a difference of
    two is fitted as one. What they share is then no part of its noise.
    """

    def __init__(
        self,
        model: MarginalModel,
        raw: Samples,
        written: Callable[[], sp.Expr] | None = None,
        is_difference: bool = False,
    ) -> None:
        self.route, self.unit, self._support = raw.route, raw.unit, model.draws.support
        self.model, self.raw, self.written = model, raw, written
        self._is_difference = is_difference
        self._differences: dict[_Regressed, _Regressed] = {}

    def __getattr__(self, name: str) -> Floats:
        if name != "values":
            raise AttributeError(name)
        raw, written = self.raw.values, self.written
        self.values = self.model.regression(raw, written()) if written else raw
        return self.values

    def combined(self, other: Table, operation: Operation) -> _Regressed:
        if operation is operator.sub and isinstance(other, _Regressed):
            first, second = self.written, other.written
            if first and second and not (self._is_difference or other._is_difference):
                if other not in self._differences:
                    self._differences[other] = _Regressed(
                        self.model, self.raw - other.raw, lambda: first() - second(), True
                    )
                return self._differences[other]
        return _Regressed(self.model, super().combined(other, operation))


class MarginalModel(DrawsModel):
    belief: MarginalDraws

    def __init__(self, route: Route, draws: MarginalDraws) -> None:
        self._joint, self._kept = draws.source.on(route), set(draws.kept)
        subsample = active_subsample()
        self._is_half = subsample is not None and subsample.kept is not None
        super().__init__(route, draws)

    def _others(self, expression: sp.Expr) -> list[sp.Symbol]:
        """The columns in it that are averaged out."""
        return [s for s in expression.free_symbols - self._kept if s in self.draws.columns]

    def _locations(self) -> Function:
        first, *others = self.belief.kept
        return no_locations() if others else super().function(first, "input")

    def shown(self, *places: int) -> str:
        columns = self.draws.columns
        values = (f"{s} = {columns[s][k]:.4g}" for k in places for s in self.belief.kept)
        return f"{super().shown(*places)} ({', '.join(values)})"

    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> Samples:
        averaged = self.belief.averaged
        if isinstance(given, sp.Expr) and not given.is_Symbol and given.has(*averaged):
            return self._of_means(given, role)
        given = given if isinstance(given, dict) else averaged.get(given, given)
        raw = self._joint.function(given, role, fixed)
        return _Regressed(self, raw, lambda: self._in_columns(given, role, fixed)[0])

    def _of_means(self, given: sp.Expr, role: str) -> Samples:
        """A function of the utilities' means, such as a witness."""
        expression, symbols = self._in_columns(given, role)
        if others := self._others(expression):
            raise InputError(f"The {role} uses {others[0]}, which is averaged out. Leave it out.")
        symbols += expression.free_symbols & self.belief.averaged.keys()
        columns = {s: self.function(s, role).values for s in symbols}
        values = np.broadcast_to(accurate(expression, columns), len(self.draws))
        return self._samples(values, 1, expression, [], role)

    def in_logs(self, given: Written, role: str) -> Samples:
        """The likelihood is averaged under the prior. A factor of the rows' masses stays theirs."""
        if role != "likelihood":
            return super().in_logs(given, role)
        raw = self._joint.likelihood
        if not self._others(self._in_columns(given, role)[0]):
            return raw
        self._joint.check_signs()
        if not (self._joint.weight.masses.values > 0).any():
            return raw
        values = mean_likelihood(self._columns(), self._joint.masses.values, raw.values)
        return Samples(self.route, values, raw.unit, self.draws.support)

    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        """The joint posterior, since the utility is written in all of its columns."""
        columns, _ = self._joint.posterior_in_doubles()
        return columns, self.masses.values * self._joint.likelihood.values

    def _columns(self) -> list[Floats]:
        kept, count = self.belief.kept, len(self.belief)
        if len(kept) > _MOST_KEPT:
            raise InputError(f"A regression takes at most {_MOST_KEPT} inputs. Keep fewer.")
        if count < _FEWEST_DRAWS:
            raise InputError(
                f"Averaging out the other columns takes at least {_FEWEST_DRAWS} draws, and there "
                f"are {count}. Simulate more, or give Problem a table of states."
            )
        self._read(kept)
        return [self.draws.columns[symbol] for symbol in kept]

    @cached_property
    def _smoother(self) -> Smoother:
        belief, columns = self.belief, self._columns()
        is_lasting = not self._is_half and belief.likelihood == belief.joint.factor == 1
        smoothers = belief.smoothers if is_lasting else []
        if not smoothers:
            smoothers.append(Smoother(columns, self._joint.weight.masses.values))
        return smoothers[0]

    def regression(self, raw: Floats, written: sp.Expr) -> Floats:
        """The mean of a function that is so written, given the kept columns.

        On all the draws, an effect must be evident. A half is fitted in any case, so that the Monte
        Carlo error shows how large an effect may have been missed.
        """
        if not self._others(written):
            return raw
        dependence = None if self._is_half else partial(self._dependence, written)
        values = self._smoother.fit(raw, dependence)
        if self.likelihood is self._joint.likelihood or values.strides == (0,):
            return values
        stated, masses = self._joint.weight.masses.values, self._joint.masses.values
        shares = masses * self.likelihood.values
        return within(
            values, shares / shares.sum(), stated @ raw / stated.sum(), raw.min(), raw.max()
        )

    def _dependence(self, written: sp.Expr) -> float:
        """The autocorrelation time of a product is at most that of either factor (Bartlett, 1935).

        A sorted input may be a clock, which never forgets.
        """
        mixing = self.belief.chains.mixing
        own = max(np.inf if found.is_sorted else found.time for found in map(mixing, self._kept))
        columns = (s for s in written.free_symbols if s in self.draws.columns)
        return min(own, max(mixing(symbol).time for symbol in columns))
