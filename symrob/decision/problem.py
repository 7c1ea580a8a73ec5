"""Problem: a utility, a prior and a likelihood."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import sympy as sp

from symrob.calculus.route import Route
from symrob.calculus.values.assumptions import assumed
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.analyses.bayes_action import best_actions
from symrob.decision.analyses.rules import RULES, Credal
from symrob.decision.beliefs.base import Belief, model_of
from symrob.decision.beliefs.distributions import Distribution
from symrob.decision.beliefs.draws import Draws
from symrob.decision.beliefs.frames import read_draws
from symrob.decision.beliefs.kinds import belief_of
from symrob.decision.comparison import Alternative, Pair
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.preference import Preference
from symrob.display.printing import Displayed, Line, Math, joined
from symrob.errors import InputError
from symrob.inputs.expressions import (
    as_expression,
    symbols_of,
    unify,
)


class Problem(Displayed):
    """A Bayesian decision problem. It is immutable.

    `utility` is an expression in `state` and `action`, or a dictionary of named alternatives, each
    an expression or a table {state: payoff}. `prior` is a density, which need not be normalised, a
    `sympy.stats` variable, a `Mixture`, or a table {state: probability}. `state` is a symbol, or a
    tuple of them. `domain` is the state space; by default it is the closed hull of the prior's
    support, within the state symbol's assumptions. All other symbols are parameters.

    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(-((theta - c) ** 2), 1, theta**3, state=theta, action=c, domain=(0, 1))
    >>> problem.expected_utility(c).exact, problem.best()[0].exact
    (-c**2 + 8*c/5 - 2/3, 4/5)
    """

    def __init__(
        self,
        utility: Any = None,
        prior: Any = None,
        likelihood: Any = 1,
        *,
        state: Any = None,
        action: sp.Symbol | None = None,
        domain: Any = None,
    ) -> None:
        self._given = dict(
            utility=utility,
            prior=prior,
            likelihood=likelihood,
            state=state,
            action=action,
            domain=domain,
        )
        belief = belief_of(prior, state, domain)
        if not isinstance(action, sp.Symbol | None) or (
            action and action.name in {s.name for s in belief.variables}
        ):
            raise InputError("action must be a SymPy symbol, with another name than the state's.")
        if isinstance(utility, Mapping) and action is not None:
            raise InputError("Named alternatives have no action symbol. Leave action= out.")
        utility, likelihood = (
            _read(utility, "utility", belief),
            _read(likelihood, "likelihood", belief, named=False),
        )
        beliefs = [*_leaves(likelihood), *belief.expressions]
        parts = [*_leaves(utility), *beliefs]
        same = unify(parts, [*belief.variables, action] if action else belief.variables)
        if action and any(action in symbols_of(part.xreplace(same)) for part in beliefs):
            raise InputError(
                f"Only the utility may depend on the action {action}. Rename that symbol elsewhere."
            )
        self.state: Any = (
            belief.variables[0] if len(belief.variables) == 1 and state is not None else state
        )
        self.action: Any = action
        self.prior = prior
        self.utility, self.likelihood = (
            _mapped(given, lambda e: e.xreplace(same)) for given in (utility, likelihood)
        )
        self.belief = belief.xreplace(same)
        self.prior_as_given = isinstance(prior, Distribution)
        parameters = (
            set().union(*map(symbols_of, parts)) - same.keys() - {*belief.variables, action}
        )
        scope = Scope(requirements=self.belief.requirements(self.likelihood), reach=belief.reach)
        if isinstance(self.state, sp.Symbol):
            scope = scope.extended([], variable=self.state)
        self.scope = scope.extended(parameters, sp.true, self._check)
        self._frozen = True

    @classmethod
    def from_draws(
        cls,
        frame: Any,
        utility: Any = None,
        likelihood: Any = 1,
        weights: Any = None,
        *,
        action: sp.Symbol | None = None,
    ) -> Problem:
        """A problem whose states are the rows of a DataFrame, a dictionary of columns or an array.

        Without `utility`, each column is an alternative's utility. With it, alternatives are
        expressions in the columns' names and in parameters. `weights` is an array or a column's
        name. What thresholds perturb is the simulated distribution.
        """
        draws, utility, likelihood = read_draws(frame, utility, likelihood, weights)
        return cls(utility, draws, likelihood, action=action)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__dict__.get("_frozen"):
            raise AttributeError("A Problem is immutable. Use replace(...) for a changed copy.")
        super().__setattr__(name, value)

    def _check(self, route: Route) -> None:
        model_of(route, self).check()

    def replace(self, **changes: Any) -> Problem:
        """A copy with some of the constructor's arguments changed."""
        if unknown := changes.keys() - self._given.keys():
            raise InputError(f"A Problem has no {unknown.pop()}. It has: {', '.join(self._given)}.")
        return Problem(**self._given | changes)

    def perturbed(self, utility: Any, prior: Any) -> Problem:
        """As `replace`, keeping what is None. A witness stays on this problem's states."""
        changes = {} if utility is None else {"utility": utility}
        if isinstance(self.belief, Draws) and prior is not None:
            changes["prior"] = self.belief.reweighted(prior)
        elif isinstance(prior, Distribution | Mapping):
            changes |= {"prior": prior, "domain": self.domain}
        elif prior is not None:
            changes["prior"] = prior
        return self.replace(**changes)

    @cached_property
    def domain(self) -> Any:
        """The state space: an interval, a tuple of intervals, or the states themselves."""
        return self.belief.domain(self)

    @cached_property
    def weight(self) -> sp.Expr:
        """w = l π, with π normalised, and 0 outside the domain."""
        return self.likelihood * as_sympy(
            lambda route: model_of(route, self).on_line.density_expression(),
            self.scope,
            closed=True,
        )

    def parameters_in(self, given: Any) -> set[sp.Symbol]:
        return set().union(*map(symbols_of, _leaves(given))) - {*self.belief.variables, self.action}

    # Alternatives

    def alternative(self, label: Any) -> Alternative:
        if isinstance(self.utility, dict):
            if not any(label == name for name in self.utility):
                raise InputError(
                    f"There is no alternative {label!r}. There are: "
                    f"{', '.join(map(repr, self.utility))}."
                )
            return Alternative(label, self.utility[label])
        if self.utility is None or self.action is None:
            raise InputError(
                "This needs alternatives. Give Problem a utility with action=, or a dictionary of "
                "utilities."
            )
        label = as_expression(label, "alternative")
        label = label.xreplace(
            unify([label], [*self.belief.variables, self.action, *self.scope.free])
        )
        if label.has(*self.belief.variables) or label.is_infinite:
            raise InputError(
                f"The alternative {label} must be finite, and free of the state {self.state}."
            )
        return Alternative(label, self.utility, self.action)

    def alternatives(self, labels: Iterable[Any] | None) -> list[Alternative]:
        if labels is None and not isinstance(self.utility, dict):
            raise InputError(
                "This needs finitely many alternatives. Name them, or list some actions with "
                "among=."
            )
        return [self.alternative(label) for label in (self.utility if labels is None else labels)]

    def expected_utility(self, alternative: Any) -> Value:
        """T = ∫ u l π / ∫ l π (Ruggeri et al., 2003, equation 1)."""
        return self.expected(self.alternative(alternative))

    def expected(self, option: Alternative) -> Value:
        return Value(partial(option.expected, self), self.scope.extended(option.parameters))

    def best(self, among: sp.Set | Iterable[Any] | None = None) -> list[Any]:
        """The Bayes actions: names, those of a list `among`, or Values within a SymPy set.

        Ties all stay, and a whole range that ties is a `Region`. Raises if no action is best, as
        when the expected utility rises towards an open end.
        """
        return best_actions(self, among)

    def prefer(self, chosen: Any, over: Any = None, assuming: Any = None) -> Preference:
        """The preference for `chosen` over a rival, a list of them, or by default every named one.

        Raises if a rival is in fact the better one. `assuming` narrows the parameters, as in
        `(0 <= a) & (a < b)`.
        """
        first = self.alternative(chosen)
        if over is None and first.action:
            raise InputError(
                "Over a continuum of actions there are rivals as close to the choice as one likes, "
                "so the threshold against all of them is 0. Name a rival with over=."
            )
        if over is None:
            over = [name for name in self.utility if name != chosen]
        named = (
            isinstance(self.utility, dict) and any(name == over for name in self.utility)
            if isinstance(over, tuple)
            else False
        )
        labels = (
            list(over) if isinstance(over, list | tuple | set | range) and not named else [over]
        )
        if not labels:
            raise InputError(f"{chosen} has no rival. Add another alternative.")
        rivals, parameters = [], [*self.scope.free, *first.parameters]
        for rival in map(self.alternative, labels):
            if rival.action and (same := unify([rival.label], parameters)):
                rival = self.alternative(rival.label.xreplace(same))
            rivals.append(rival)
            parameters += rival.parameters
        return Preference(
            tuple(Pair(self, first, rival) for rival in rivals), assumed(assuming, parameters)
        )

    # Classes of priors

    def posterior_range(self, h: Any, prior: PriorClass, size: Any) -> tuple[Value, Value]:
        """The least and the greatest E[h | x] over a class of priors of this size.

        h is an expression, a table {state: value}, or a condition, whose probability is meant.
        """
        if isinstance(h, sp.logic.boolalg.Boolean) and not h.is_Symbol:
            h = sp.Piecewise((1, h), (0, True))
        h = _read(h, "function h", self.belief, named=False)
        same = unify(_leaves(h), [*self.belief.variables, *self.scope.free])
        return Credal(self, prior, as_expression(size, "size")).range(
            Alternative("h", _mapped(h, lambda e: e.xreplace(same)))
        )

    def optimal(
        self, prior: PriorClass, size: Any, rule: str = "maximality", among: Any = None
    ) -> list[Any]:
        """The alternatives that a decision rule keeps under a class of priors. Ties all stay."""
        if rule not in RULES:
            raise InputError(f"Unknown rule {rule!r}. Choose one of: {', '.join(RULES)}.")
        kept = RULES[rule](
            Credal(self, prior, as_expression(size, "size")), self.alternatives(among)
        )
        return [option.label for option in kept]

    def lines(self) -> list[Line]:
        utilities = self.utility if isinstance(self.utility, dict) else {None: self.utility}
        lines = [
            Line("utility" + f" of {name}" * (name is not None) + ": ", _written(utility))
            for name, utility in utilities.items()
            if utility is not None
        ]
        if not isinstance(self.belief, Draws):
            lines.append(Line("prior: ", _written(self.prior)))
        return [
            *lines,
            Line("likelihood: ", _written(self.likelihood)),
            Line("domain: ", self.belief.describe_domain(self)),
        ]


def _written(given: Any) -> Line:
    if isinstance(given, Mapping):
        return joined(
            (Line(f"{state} → ", Math(sp.sympify(x))) for state, x in given.items()), ", "
        )
    return (
        joined(given.lines(), "; ")
        if isinstance(given, Displayed)
        else Line(Math(sp.sympify(given)))
    )


def _read(given: Any, role: str, belief: Belief, named: bool = True) -> Any:
    """Expressions, within dictionaries of alternatives or of states."""
    if given is None and named:
        return None
    if isinstance(given, Mapping):
        return {
            key: _read(part, f"{role} of {key}", belief, named=False) for key, part in given.items()
        }
    states = getattr(belief, "states", ())
    if isinstance(given, list | tuple) and len(given) == len(states) and not named:
        return _read(dict(zip(states, given, strict=True)), role, belief)
    return as_expression(given, role)


def _leaves(given: Any) -> list[sp.Basic]:
    if isinstance(given, dict):
        return [leaf for part in given.values() for leaf in _leaves(part)]
    return [] if given is None else [given]


def _mapped(given: Any, change: Callable[[sp.Basic], sp.Basic]) -> Any:
    if isinstance(given, dict):
        return {key: _mapped(part, change) for key, part in given.items()}
    return None if given is None else change(given)
