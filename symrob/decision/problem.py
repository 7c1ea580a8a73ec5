"""Problem: a utility, a prior and a likelihood."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import sympy as sp

from symrob.calculus.closed_forms import built
from symrob.calculus.exact.facts import is_satisfiable
from symrob.calculus.expressions import as_condition, as_expression, symbols_of, unify
from symrob.calculus.route import Number, Route
from symrob.calculus.scope import Scope
from symrob.calculus.value import Value
from symrob.decision.contest import Alternative, Pair
from symrob.decision.distributions import LinePrior
from symrob.decision.model import Model
from symrob.decision.preference import Preference
from symrob.display.printing import Displayed, Line, Math
from symrob.errors import InputError


class Problem(Displayed):
    """A Bayesian decision problem. It is immutable.

    `utility` is an expression in `state` and `action`. `prior` is a density, which need not be
    normalised, or a `sympy.stats` variable. `domain` is the state space; by default it is the
    closed hull of the prior's support, within the state symbol's assumptions. All other symbols
    are parameters.

    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(-((theta - c) ** 2), 1, theta**3, state=theta, action=c, domain=(0, 1))
    >>> problem.expected_utility(c).exact
    -c**2 + 8*c/5 - 2/3
    """

    def __init__(
        self,
        utility: Any = None,
        prior: Any = None,
        likelihood: Any = 1,
        *,
        state: sp.Symbol,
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
        if prior is None:
            raise InputError("A problem needs a prior: a density, or a sympy.stats variable.")
        if not isinstance(state, sp.Symbol) or not isinstance(action, sp.Symbol | None):
            raise InputError(
                "state and action must be SymPy symbols, as from sympy.symbols('theta c')."
            )
        if state.is_integer or (action is not None and action.name == state.name):
            raise InputError(
                "The state must be a real symbol, with another name than the action's."
            )
        belief = LinePrior.of(prior, state)
        likelihood, domain = as_expression(likelihood, "likelihood"), _as_interval(domain)
        utility = None if utility is None else as_expression(utility, "utility")
        beliefs = [likelihood, *belief.expressions, *([] if domain is None else [domain])]
        parts = beliefs if utility is None else [utility, *beliefs]
        same = unify(parts, [state, action] if action else [state])
        if action and any(action in symbols_of(part.xreplace(same)) for part in beliefs):
            raise InputError(
                f"Only the utility may depend on the action {action}. Rename that symbol elsewhere."
            )
        self.state, self.action, self.prior = state, action, prior
        self.utility = None if utility is None else utility.xreplace(same)
        self.likelihood = likelihood.xreplace(same)
        self.belief = belief.xreplace(same)
        self.given_domain = None if domain is None else domain.xreplace(same)
        parameters = set().union(*map(symbols_of, parts)) - same.keys() - {state, action}
        self.scope = Scope().extended(parameters, sp.true, self._guard)
        self._frozen = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__dict__.get("_frozen"):
            raise AttributeError("A Problem is immutable. Use replace(...) for a changed copy.")
        super().__setattr__(name, value)

    def _guard(self, scope: Scope) -> None:
        scope.check(lambda route: route.once(Model, self).check())

    def replace(self, **changes: Any) -> Problem:
        """A copy with some of the constructor's arguments changed."""
        if unknown := changes.keys() - self._given.keys():
            raise InputError(f"A Problem has no {unknown.pop()}. It has: {', '.join(self._given)}.")
        return Problem(**self._given | changes)

    def perturbed(self, **changes: Any) -> Problem:
        """As `replace`, but a prior that has no domain of its own stays on this problem's."""
        if (
            "prior" in changes
            and self.given_domain is None
            and not isinstance(self.domain, sp.Piecewise)
        ):
            changes["domain"] = self.domain
        return self.replace(**changes)

    @cached_property
    def domain(self) -> sp.Set:
        """The state space."""
        if self.given_domain is not None:
            return self.given_domain
        ends = (Value(partial(_domain_end, self, side), self.scope) for side in (0, 1))
        return sp.Interval(*map(sp.sympify, ends))

    @cached_property
    def weight(self) -> sp.Expr:
        """w = l π, with π normalised, and 0 outside the domain."""
        return self.likelihood * built(
            lambda route: route.once(Model, self).density_expression(), self.scope, closed=True
        )

    def alternative(self, label: Any) -> Alternative:
        if self.utility is None or self.action is None:
            raise InputError(
                "This needs a utility and its action symbol. Pass utility= and action= to Problem."
            )
        label = as_expression(label, "alternative")
        label = label.xreplace(unify([label], [self.state, self.action, *self.scope.free]))
        if label.has(self.state) or label.is_infinite:
            raise InputError(
                f"The alternative {label} must be finite, and free of the state {self.state}."
            )
        return Alternative(label, self.utility, self.action)

    def expectation(self, alternative: Alternative, route: Route) -> Number:
        model = route.once(Model, self)
        return model.posterior_mean(
            alternative.on(model), f"The expected utility of {alternative.label}"
        )

    def expected_utility(self, alternative: Any) -> Value:
        """T = ∫ u l π / ∫ l π (Ruggeri et al., 2003, equation 1)."""
        option = self.alternative(alternative)
        return Value(partial(self.expectation, option), self.scope.extended(option.parameters))

    def prefer(self, chosen: Any, over: Any = None, assuming: Any = None) -> Preference:
        """The preference for `chosen` over a rival. Raises if the rival is in fact the better one.

        `assuming` narrows the parameters, as in `(0 <= a) & (a < b)`.
        """
        if over is None:
            raise InputError(
                "Over a continuum of actions there are rivals as close to the choice as one likes, "
                "so the threshold against all of them is 0. Name a rival with over=."
            )
        first, second = self.alternative(chosen), self.alternative(over)
        parameters = [*self.scope.free, *first.parameters]
        if same := unify([second.label], parameters):
            second = self.alternative(second.label.xreplace(same))
        parameters += second.parameters
        assuming = sp.true if assuming is None else as_condition(assuming, "assuming")
        assuming = assuming.xreplace(unify([assuming], parameters))
        if strangers := symbols_of(assuming) - set(parameters):
            raise InputError(
                f"assuming= mentions {strangers.pop()}, which is not a parameter here. Leave it "
                "out."
            )
        if not is_satisfiable(assuming):
            raise InputError(f"No parameters satisfy assuming={assuming}. Check its inequalities.")
        return Preference(Pair(self, first, second), assuming)

    def lines(self) -> list[Line]:
        prior = (
            self.prior.lines() if isinstance(self.prior, Displayed) else [Line(Math(self.prior))]
        )
        return [
            *([] if self.utility is None else [Line("utility: ", Math(self.utility))]),
            *(Line("prior: ", line) for line in prior),
            Line("likelihood: ", Math(self.likelihood)),
            Line("state: ", Math(self.state), " in ", Math(self.domain)),
        ]


def _domain_end(problem: Problem, side: int, route: Route) -> Number:
    return route.once(Model, problem).domain[side]


def _as_interval(domain: Any) -> sp.Interval | None:
    if domain is None:
        return None
    flags = domain.args[2:] if isinstance(domain, sp.Interval) else ()
    ends = domain.args[:2] if isinstance(domain, sp.Interval) else domain
    if isinstance(ends, tuple | list) and len(ends) == 2:
        found = sp.Interval(*(as_expression(end, "end of the domain") for end in ends), *flags)
        if isinstance(found, sp.Interval):
            return found
    raise InputError(
        f"The domain {domain} is not an interval. Give it as (lower, upper), with lower < upper."
    )
