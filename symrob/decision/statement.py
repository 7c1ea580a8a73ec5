"""A decision problem as it is stated: read, checked and made immutable. Analyses take this."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import sympy as sp

from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.base import Belief, Domain, Model
from symrob.decision.beliefs.integers.belief import IntegerBelief
from symrob.decision.beliefs.kinds import belief_of
from symrob.decision.beliefs.line import line_model
from symrob.decision.beliefs.marginals import Inputs, marginal_arguments, named_inputs
from symrob.decision.beliefs.payoffs import by_alternative, by_state, prior_table
from symrob.decision.beliefs.priors.distributions import Distribution, described, recognised
from symrob.decision.beliefs.priors.libraries import is_from_library, joint_kernel
from symrob.decision.expressions import Written, leaves, mapped
from symrob.display.printing import Displayed, Line, Math, joined
from symrob.errors import DivergenceError, InputError, PrecisionError
from symrob.inputs.expressions import as_expression, symbols_of, unify


@dataclass(frozen=True, eq=False)
class Alternative:
    """A value of the `action` symbol, or a name with a utility of its own."""

    label: Hashable
    utility: Written
    action: sp.Symbol | None = None

    @property
    def value(self) -> sp.Expr:
        """The label, where there is an action."""
        return self.label

    @property
    def expression(self) -> Written:
        """Its utility in the state alone."""
        return mapped(self.utility, lambda u: u.xreplace({self.action: self.label}))

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set(self.value.free_symbols) if self.action else set()

    @property
    def name(self) -> Line:
        return Line(Math(self.value) if self.action else str(self.label))

    def on(self, model: Model) -> Function:
        return model.route.once(self._function, model)

    def _function(self, route: Route, model: Model) -> Function:
        fixed = {self.action: number(route, self.value)} if self.action else {}
        return model.function(self.utility, f"utility of {self.name}", fixed)

    def expected(self, belief: Belief, route: Route) -> Number:
        model = belief.on(route)
        return model.posterior_mean(self.on(model), f"The expected utility of {self.name}")


class Statement(Displayed):
    """All of a `Problem` but its analyses, which see no more of it than this."""

    def __init__(
        self,
        utility: object = None,
        prior: object = None,
        likelihood: object = 1,
        *,
        state: sp.Symbol | Sequence[sp.Symbol] | None = None,
        action: sp.Symbol | None = None,
        domain: Domain | None = None,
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
        utility = by_alternative(utility, belief.listed_states)
        if isinstance(utility, Mapping) and action is not None:
            raise InputError("Named alternatives have no action symbol. Leave action= out.")
        payoffs = None if utility is None else _read(utility, "utility", belief, is_by_state=False)
        data = _read(likelihood, "likelihood", belief)
        beliefs = [*leaves(data), *belief.expressions]
        parts = [*leaves(payoffs), *beliefs]
        same = unify(parts, [*belief.variables, action] if action else belief.variables)
        if action and any(action in symbols_of(part.xreplace(same)) for part in beliefs):
            raise InputError(
                f"Only the utility may depend on the action {action}. Rename that symbol elsewhere."
            )
        self.state, self.prior = belief.state, prior
        self.action: sp.Symbol = action
        self.utility, self.likelihood = (
            mapped(given, lambda e: e.xreplace(same)) for given in (payoffs, data)
        )
        self.belief = replace(
            belief.xreplace(same),
            likelihood=self.likelihood,
            as_given=isinstance(prior, Distribution),
        )
        scope = Scope(requirements=self.belief.requirements, reach=belief.reach_with(parts))
        if isinstance(self.state, sp.Symbol):
            scope = scope.extended([], variable=self.state)
        self.scope = scope.extended(self.parameters_in(parts) - same.keys(), sp.true, self._check)
        self._frozen = True

    def __setattr__(self, name: str, value: object) -> None:
        if self.__dict__.get("_frozen"):
            raise AttributeError("A Problem is immutable. Use replace(...) for a changed copy.")
        super().__setattr__(name, value)

    def _check(self, route: Route) -> None:
        self.belief.on(route).check()

    def replace(self, **changes: object) -> Self:
        """A copy with some of the constructor's arguments changed.

        Parameters
        ----------
        **changes
            Any of `utility`, `prior`, `likelihood`, `state`, `action` and `domain`.
        """
        if unknown := changes.keys() - self._given.keys():
            raise InputError(f"A Problem has no {unknown.pop()}. It has: {', '.join(self._given)}.")
        return type(self)(**self._given | changes)

    def marginal(self, inputs: Inputs) -> Self:
        """The problem in some of the unknowns alone. Every expected utility stays as it is.

        A class of priors around it asks how wrong the prior of these unknowns may be, while that
        of the others, given them, stays as stated.

        Parameters
        ----------
        inputs : Symbol or name, or a tuple of them
            Unknowns, or columns of the draws.
        """
        kept = named_inputs(self.belief, inputs)
        arguments = marginal_arguments(self.belief, kept, self.utility, self.scope)
        try:
            return self.replace(**arguments)
        except DivergenceError as error:
            if self.scope.free:
                raise
            raise PrecisionError(
                f"The posterior is proper, but its marginal in {', '.join(map(str, kept))} cannot "
                "be followed into its tails. Narrow the domain, or use a prior with lighter tails."
            ) from error

    def perturbed(self, utility: object, prior: object) -> Self:
        """As `replace`, keeping what is None. A witness stays on this problem's states."""
        changes = {} if utility is None else {"utility": utility}
        if prior is not None:
            changes["prior"] = self.belief.replacement(prior)
        is_whole = isinstance(self.belief, IntegerBelief)
        if is_whole or isinstance(changes.get("prior"), Distribution | Mapping):
            changes["domain"] = self.domain
        return self.replace(**changes)

    @cached_property
    def domain(self) -> Domain:
        """The state space: an interval, a tuple of intervals, or the states themselves."""
        return self.belief.domain(self.scope)

    @cached_property
    def weight(self) -> sp.Expr:
        """w = l π, with π normalised, and 0 outside the domain."""
        return self.likelihood * as_sympy(
            lambda route: line_model(self.belief, route).density_expression(),
            self.scope,
            closed=True,
        )

    def parameters_in(self, parts: Iterable[sp.Basic]) -> set[sp.Symbol]:
        return set().union(*map(symbols_of, parts)) - {*self.belief.variables, self.action}

    def quantity(self, given: object, role: str) -> Written:
        """A function of the state in this problem's symbols. A condition counts as 0 or 1."""
        if isinstance(given, sp.logic.boolalg.Boolean) and not given.is_Symbol:
            given = sp.Piecewise((1, given), (0, True))
        written = _read(given, role, self.belief)
        same = unify(leaves(written), [*self.belief.variables, *self.scope.free])
        return mapped(written, lambda e: e.xreplace(same))

    # Alternatives

    @property
    def names(self) -> list[Hashable]:
        """Those of the alternatives, if they have names."""
        return list(self.utility) if isinstance(self.utility, dict) else []

    def alternative(self, label: Hashable) -> Alternative:
        if isinstance(self.utility, dict):
            if label not in self.names:
                raise InputError(
                    f"There is no alternative {label!r}. There are: "
                    f"{', '.join(map(repr, self.names))}."
                )
            return Alternative(label, self.utility[label])
        if self.utility is None or self.action is None:
            raise InputError(
                "This needs alternatives. Give Problem a utility with action=, or a dictionary of "
                "utilities."
            )
        value = as_expression(label, "alternative")
        known = [*self.belief.variables, self.action, *self.scope.free]
        value = value.xreplace(unify([value], known))
        if value.has(*self.belief.variables) or value.is_infinite:
            raise InputError(
                f"The alternative {value} must be finite, and free of the state {self.state}."
            )
        return Alternative(value, self.utility, self.action)

    def alternatives(self, labels: Iterable[Hashable] | None) -> list[Alternative]:
        if labels is None and not isinstance(self.utility, dict):
            raise InputError(
                "This needs finitely many alternatives. Name them, or list some actions with "
                "among=."
            )
        return [self.alternative(label) for label in (self.names if labels is None else labels)]

    def expected(self, option: Alternative) -> Value:
        return Value(partial(option.expected, self.belief), self.scope.extended(option.parameters))

    def lines(self) -> list[Line]:
        utilities = self.utility if isinstance(self.utility, dict) else {None: self.utility}
        lines = [
            Line("utility" + f" of {name}" * (name is not None) + ": ", described(utility))
            for name, utility in utilities.items()
            if utility is not None
        ]
        if not isinstance(self.prior, Belief):
            lines.append(Line("prior: ", _described_prior(self.prior, self.belief)))
        return [*lines, Line("likelihood: ", described(self.likelihood)), self.domain_line()]

    def domain_line(self) -> Line:
        return Line("domain: ", self.belief.describe_domain(self.domain))


def _described_prior(prior: object, belief: Belief) -> Line:
    state = belief.variables
    if len(state) > 1 and isinstance(prior, tuple | list):
        parts = (described(recognised(p), symbol) for p, symbol in zip(prior, state, strict=True))
        return Line("(", joined(parts, ", "), ")")
    if len(state) > 1 and is_from_library(prior):
        return Line("in proportion to ", Math(joint_kernel(prior, state)))
    if len(state) < 2:
        prior = prior_table(prior, list(belief.listed_states) or None)
    return described(recognised(prior), *state[:1])


def _read(given: object, role: str, belief: Belief, is_by_state: bool = True) -> Written:
    """Expressions, within dictionaries."""
    given = by_state(given, belief.listed_states, role) if is_by_state else given
    if isinstance(given, Mapping):
        return {key: _read(part, f"{role} of {key}", belief) for key, part in given.items()}
    return belief.expression(given, role)
