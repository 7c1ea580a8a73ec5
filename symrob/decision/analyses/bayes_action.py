"""The actions that maximise the posterior expected utility."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symrob.calculus.functions.maxima import (
    Candidate,
    ValueAt,
    candidates_at,
    greatest,
    point,
    real_candidates,
    whole_candidates,
)
from symrob.calculus.functions.piecewise import Piecewise, inner_point
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import Span
from symrob.calculus.marginal.nodes import Integrated
from symrob.calculus.number import Number
from symrob.calculus.route import Formula, NoClosedFormError, Route, UnresolvedError
from symrob.calculus.sampling.chains import active_subsample
from symrob.calculus.values.closed_forms import cases_of, closed_form_along
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Reach, Scope
from symrob.calculus.values.value import Value
from symrob.decision.analyses.action_search import ExpectedUtility
from symrob.decision.analyses.rules import Ranking
from symrob.decision.beliefs.box.marginal import multiplied_out
from symrob.decision.comparison import unreduced
from symrob.decision.expressions import leaves
from symrob.decision.statement import Alternative, Statement
from symrob.errors import DivergenceError, InputError
from symrob.inputs.action_sets import ActionPart, Lattice, action_parts
from symrob.inputs.expressions import unify

# Up to this many integers are simply tried in turn.
_FEW_ACTIONS = 12
# Up to this many states are summed exactly. The work grows as the square of their number.
_FEW_STATES = 40
# A range of up to this many is sifted for the primes, say, which are then tried in turn.
_FEW_SIFTED = 200
# SymPy's assumptions about the kind of a number, and those that `action_parts` searches within.
_KINDS = (
    "integer", "even", "odd", "prime", "composite", "noninteger", "rational", "irrational",
    "algebraic", "transcendental",
)  # fmt: skip
_SEARCHED = ("real", "integer", "even", "odd", "positive", "negative", "nonpositive", "zero")
# Actions tie if their expected utilities agree to this many digits.
_TIE_DIGITS = 60
_SEARCHED_TIE_DIGITS = 30


def best_actions(
    problem: Statement, among: sp.Set | Iterable[Hashable] | None
) -> list[Hashable | Value | Region]:
    """What `Problem.best` returns."""
    if not isinstance(problem.utility, dict) and isinstance(among, sp.Set | None):
        problem.alternative(0)  # refuses a problem that has no action
        return _best_in_set(problem, sp.S.Reals if among is None else among)
    if isinstance(among, range) and problem.action and len(among) > _FEW_ACTIONS:
        found = _best_in_set(problem, sp.sympify(among))
        return [sp.Integer(round(float(x))) for x in found if isinstance(x, Value)]
    if isinstance(among, str) or not isinstance(among, Iterable | None):
        raise InputError(f"among= takes a list of alternatives or a SymPy set, not {among!r}.")
    if not (options := problem.alternatives(among)):
        raise InputError("among= is empty. List at least one alternative.")
    values = [problem.expected(option) for option in options]
    labels = [option.label for option in Ranking(problem, options).greatest(values)]
    for label in () if isinstance(problem.utility, dict) else labels:
        _require_kind(label, problem.action, _kinds(problem.action))
    return labels


def _kinds(action: sp.Symbol) -> dict[str, bool]:
    """What the symbol's assumptions say of the kind of number, as opposed to its sign."""
    return {kind: holds for kind in _KINDS if (holds := action.assumptions0.get(kind)) is not None}


def _unsearched_kinds(action: sp.Symbol) -> dict[str, bool]:
    """Those that do not follow from the sign and the spacing of the actions that are searched."""
    searched = {name: True for name in _SEARCHED if action.assumptions0.get(name)}
    return dict(_kinds(action).items() - _kinds(sp.Dummy(**searched)).items())


def _require_kind(
    best: sp.Expr | Value | Region, action: sp.Symbol, kinds: dict[str, bool]
) -> None:
    """The best of a wider set is the best of the allowed actions only if it is one of them."""
    if isinstance(best, Value) and kinds:
        best = sp.Rational(float(best)) if best.by_rule is None else best.by_rule
    for kind, holds in kinds.items():
        if isinstance(best, Region) or sp.check_assumptions(best, **{kind: holds}) is False:
            raise InputError(
                f"The best action would be {best}, but the assumptions of {action} imply "
                f"{kind}={holds}. Drop them, or list only actions that they allow with among=."
            )


def _is_integrated(problem: Statement) -> bool:
    return any(part.has(Integrated) for part in leaves(problem.utility))


def _best_in_set(problem: Statement, among: sp.Set) -> list[Hashable | Value | Region]:
    among = among.xreplace(unify([among], [*problem.belief.variables, *problem.scope.free]))
    if among.has(*problem.belief.variables, problem.action):
        raise InputError(f"among={among} must be free of the state and of the action symbol.")
    is_searched = _is_integrated(problem) and not _separated(
        problem.utility, problem.action, problem.belief.variables
    )
    if is_searched and _is_integrated(problem := unreduced(problem)):
        raise InputError(
            "The actions cannot be searched once a numerical marginal has been changed. Change the "
            "joint problem, or list some actions with among=."
        )
    scope, kinds = problem.scope.extended(among.free_symbols), _unsearched_kinds(problem.action)
    is_short = isinstance(among, sp.Range) and not among.free_symbols and among.size <= _FEW_SIFTED
    if kinds and problem.action.is_integer and is_short:
        among = sp.FiniteSet(*among)
    parts = [_part(problem, scope, given) for given in action_parts(among, problem.action)]
    formula, searched = partial(_best, parts), any(part.is_searched for part in parts)
    shape = _shape(formula, scope, _SEARCHED_TIE_DIGITS if searched else _TIE_DIGITS)
    found: list[Hashable | Value | Region] = [
        Value(partial(_action, formula, shape, k), scope)
        if is_point
        else Region(partial(_tied, formula, shape, k), scope)
        for k, is_point in enumerate(shape)
    ]
    for best in found:
        _require_kind(best, problem.action, kinds)
    return found


def _separated(
    utility: sp.Expr, action: sp.Symbol, unknowns: tuple[sp.Symbol, ...]
) -> list[tuple[sp.Expr, sp.Expr]]:
    """Pairs (a function of the state, one of the action) whose products sum to it, if any do."""
    terms = multiplied_out(utility, frozenset(unknowns))
    pairs = [term.as_independent(action, as_Add=False) for term in terms]
    return [] if any(part.has(Integrated, *unknowns) for _, part in pairs) else pairs


def _part(problem: Statement, scope: Scope, given: ActionPart) -> _Listed | _Range:
    if isinstance(given, sp.Interval):
        return _Range(problem, scope, given)
    objective = ExpectedUtility(problem.belief, problem.utility, problem.action)
    if not isinstance(given, Lattice):
        return _Listed(objective, [given])
    if given.last - given.first < _FEW_ACTIONS:
        indices = range(given.first, given.last + 1)
        return _Listed(objective, [given.origin + given.step * k for k in indices])
    return _Range(problem, scope, sp.Interval(given.first, given.last), given)


@dataclass(frozen=True, eq=False)
class _Listed:
    """Actions that are tried in turn."""

    objective: ExpectedUtility
    actions: list[sp.Expr]

    is_searched = False

    def candidates(self, route: Route) -> list[Candidate]:
        mean: ValueAt = partial(self.objective.at, route)
        if self.objective.belief.reach.in_doubles:
            # This sum knows its own rounding error, which is what tells a tie.
            mean = self.objective.search(route).value
        return candidates_at(mean, (number(route, x) for x in self.actions))


class _Range:
    """The actions in an interval, or those of a lattice whose indices lie in it."""

    def __init__(
        self, problem: Statement, scope: Scope, within: sp.Interval, lattice: Lattice | None = None
    ) -> None:
        self._within, self._lattice, belief = within, lattice, problem.belief
        index = sp.Dummy(problem.action.name, real=True)
        option = problem.alternative(lattice.origin + lattice.step * index if lattice else index)
        self._objective = ExpectedUtility(belief, option.expression, index)
        self._closed = None if belief.listed_states else self._closed_form(option, scope)
        # Where means have few digits, a few of them that give a formula are better than a search.
        is_rough = scope.reach.least_digits < Reach().least_digits and not scope.reach.in_doubles
        self._pairs = _separated(option.expression, index, belief.variables) if is_rough else []
        is_summed = self._pairs or 0 < len(belief.listed_states) <= _FEW_STATES
        self.is_searched = self._closed is None and not is_summed

    def _closed_form(self, option: Alternative, scope: Scope) -> sp.Expr | None:
        """The expected utility inside the interval, if the rules give it for all actions there."""
        mean = partial(option.expected, self._objective.belief)
        try:
            closed = closed_form_along(mean, scope, self._objective.action, self._within)
        except InputError as error:
            # The utility may be real at an end alone, where the search will find it.
            if scope.free or isinstance(error, DivergenceError):
                raise
            return None
        has_gaps = isinstance(closed, sp.Piecewise) and closed.args[-1].cond != sp.true
        return None if has_gaps else closed

    def _function(self, route: Route, span: Span) -> Piecewise:
        belief, index = self._objective.belief, self._objective.action
        if self._closed is not None:
            return Piecewise.of(route, self._closed, index, span[:2])
        if self._pairs:
            means = {
                sp.Dummy(real=True): Alternative("an action", part).expected(belief, route)
                for part, _ in self._pairs
            }
            total = sp.Add(*map(sp.Mul, means, (factor for _, factor in self._pairs)))
            return Piecewise.of(route, total, index, span[:2], means)
        masses = {sp.Dummy(real=True): mass for mass in belief.on(route).listed_posterior}
        total = sp.Add(*map(sp.Mul, masses, belief.tabulated(self._objective.utility)))
        return Piecewise.of(route, total, index, span[:2], masses)

    def candidates(self, route: Route) -> list[Candidate]:
        within, lattice = self._within, self._lattice
        lower, upper = number(route, within.start), number(route, within.end)
        if route.compare(lower, upper) > 0:
            raise InputError(f"The interval {within} is empty. Give its lower end first.")
        span = Span(lower, upper, bool(within.left_open), bool(within.right_open))
        f = None if self.is_searched else self._function(route, span)
        # Between the integers a formula may have no value, though it has one at them.
        if f is None or (lattice and f.has_gaps):
            found = self._objective.search(route).candidates(span, whole=lattice is not None)
        else:
            # The formula holds inside the interval only, and the utility may jump at an end.
            find = whole_candidates if lattice else real_candidates
            found = find(f, span, partial(self._at_end, f))
        if lattice is None:
            return found
        origin, step = route.atom(lattice.origin), route.atom(lattice.step)
        return [
            c._replace(span=point(origin + step * c.span.lower)) if c.attained else c for c in found
        ]

    def _at_end(self, f: Piecewise, x: Number) -> Number | None:
        try:
            return self._objective.at(f.route, x)
        except DivergenceError:
            # Where the formula too runs off to infinity, its limit speaks for the end.
            if f(x) is not None:
                raise
            return None


def _best(parts: list[_Listed | _Range], route: Route) -> list[Span]:
    return greatest(route, [candidate for part in parts for candidate in part.candidates(route)])


def _shape_on(formula: Formula[list[Span]], route: Route) -> tuple[bool, ...]:
    return tuple(span.lower is span.upper for span in route.once(formula))


def _shape(formula: Formula[list[Span]], scope: Scope, tie_digits: int) -> tuple[bool, ...]:
    """For each best action, or range of them, whether it is a single one."""
    if not scope.free:
        shape = partial(scope.evaluate, partial(_shape_on, formula))
        return (True,) if shape() == (True,) else shape(tie_digits)
    try:
        cases = cases_of(lambda route: sp.sympify(_shape_on(formula, route)), scope)
    except NoClosedFormError:
        names = ", ".join(map(str, scope.free))
        raise InputError(
            f"The best action has no closed form in {names}. Give those parameters values first."
        ) from None
    shapes = {tuple(map(bool, found)) for found, _ in cases}
    if (True,) in shapes:
        return (True,)
    if len(shapes) > 1:
        raise InputError("The number of best actions depends on the parameters. Give them values.")
    return shapes.pop()


def _tied(
    formula: Formula[list[Span]], shape: tuple[bool, ...], k: int, route: Route
) -> list[Span]:
    if _shape_on(formula, route) == shape:
        return [route.once(formula)[k]]
    if active_subsample():
        # On some of the draws others tie. The middle of those is near enough for an error bar.
        spans = route.once(formula)
        span = spans[(2 * k + 1) * len(spans) // (2 * len(shape))]
        return [point(inner_point(route, *span[:2])) if shape[k] else span]
    if route.bindings:
        raise InputError(
            "At these values of the parameters other actions tie for the best. Put the values in "
            "the problem, and best() will list them all."
        )
    raise UnresolvedError("some actions could not be told apart")


def _action(formula: Formula[list[Span]], shape: tuple[bool, ...], k: int, route: Route) -> Number:
    return _tied(formula, shape, k, route)[0].lower
