"""Integrals over a box, with every unknown integrated out by rule that can be."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, partial

import sympy as sp
from flint import arb
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.conjugate.algebra import MAX_DENOMINATORS, Symbols, symbols_in
from symrob.calculus.box.conjugate.elimination import eliminated
from symrob.calculus.box.conjugate.products import Product
from symrob.calculus.box.conjugate.reduction import Reduction, Term, gathered, uncancelled
from symrob.calculus.box.conjugate.regions import Range, Region, Sign
from symrob.calculus.box.space import Box
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number, point_value
from symrob.calculus.number import Number
from symrob.calculus.route import NoClosedFormError, NotIntegrableError, Route
from symrob.calculus.symbolic.route import INCOMPLETE, is_written_out
from symrob.calculus.values.closed_forms import closed_form
from symrob.calculus.values.scope import Scope
from symrob.errors import InputError
from symrob.inputs.functions import GroupSum

type _Answers = dict[sp.Expr, int | None]

# Past these, the rules for one unknown take longer than cubature would.
_MAX_OPERATIONS = 60
_MAX_JOINED_VARIABLES = 3
_MAX_POWER = 30
_MAX_NAMED = 6  # unknowns in a sentence
_SCALE = sp.Dummy("t", positive=True)


def _by_assumptions(expression: sp.Expr) -> int | None:
    return 1 if expression.is_positive else -1 if expression.is_negative else None


def integrate_out(
    expression: sp.Expr,
    ranges: Mapping[sp.Symbol, Range],
    keep: Collection[sp.Symbol] = (),
    sign: Sign = _by_assumptions,
    opaque: Collection[sp.Symbol] = (),
) -> Reduction:
    """The integral in all unknowns but those to `keep`, taken as far as the rules reach.

    `sign` is asked about expressions that hold no unknown. No cases are opened in the `opaque`
    symbols. It raises `NotIntegrableError` if the integral surely does not converge absolutely.
    """
    limits = tuple((x, (sp.sympify(a), sp.sympify(b))) for x, (a, b) in ranges.items())
    key = expression, limits, frozenset(keep), symbols_in(expression).intersection(opaque)
    known = _results_of(*key)
    valid = (kept for given, kept in known if all(sign(e) == s for e, s in given.items()))
    if (found := next(valid, None)) is None:
        answers: _Answers = {}
        try:
            found = _reduction(*key, lambda e: answers.setdefault(e, sign(e)))
        except NotIntegrableError as error:
            found = error.point
        known.append((answers, found))
    if isinstance(found, Reduction):
        return found
    raise NotIntegrableError(found)


@lru_cache(maxsize=256)
def _results_of(*key: object) -> list[tuple[_Answers, Reduction | Number]]:
    """A place for results, or points of divergence, each with the signs on which it rests."""
    return []


def _reduction(
    expression: sp.Expr,
    limits: tuple[tuple[sp.Symbol, Range], ...],
    keep: Symbols,
    opaque: Symbols,
    sign: Sign,
) -> Reduction:
    ranges = dict(limits)
    left = {x: ends for x, ends in limits if x not in keep}
    whole = Product(Region(ranges, sign), tuple(left)).times(expression)
    products = eliminated(whole, partial(_by_other_rules, opaque), closes_all=bool(keep))
    found = None if products == [whole] else gathered(products, {x: ranges[x] for x in keep})
    return found or Reduction((Term(expression, left),))


def _by_other_rules(opaque: Symbols, product: Product, x: sp.Symbol) -> list[Product] | None:
    """By the rules for one unknown, which open cases in the others."""
    region, powers = product.region, product.powers_with(x)
    others = [y for y in region.ranges if y != x and y in product.neighbours(x)]
    exponent = sp.Add(*product.exponents_with(x))
    steps = [sp.Piecewise((1, cut > 0), (0, True)) for cut in product.cuts_with(x)]
    inner = sp.Mul(sp.exp(exponent), *(base**power for base, power in powers.items()))
    has_denominator = any(base != x and not power.is_positive for base, power in powers.items())
    if (
        len(others) >= _MAX_JOINED_VARIABLES
        or not opaque.isdisjoint(symbols_in(sp.Tuple(inner, *steps)))
        or not exponent.is_polynomial(x)
        or (exponent != 0 and has_denominator)
        or any(power.is_Rational and abs(power) > _MAX_POWER for power in powers.values())
        or sp.count_ops([inner, *steps]) > _MAX_OPERATIONS
    ):
        return None
    limits = tuple((y, *region.ranges[y]) for y in (*others, x))
    # The integral of its size is what shows whether the whole converges absolutely.
    integrands = [inner] if region.sign(inner) else [inner, sp.Abs(inner, evaluate=False)]
    rest = product.without([x], "rule")
    found: list[Product] = []
    for integrand in integrands:
        if (closed := closed_integral(sp.Mul(integrand, *steps), limits)) is None:
            return None
        if closed.has(sp.nan, sp.zoo, sp.oo) or not _covers(closed):
            return None
        found.append((rest.ghost() if found else rest).times(closed))
    return found


def _covers(closed: sp.Expr) -> bool:
    """A case in which the integral diverges is left out of its closed form."""
    return not isinstance(closed, sp.Piecewise) or closed.args[-1].cond == sp.true


def reduced(route: Route, expression: sp.Expr, box: Box) -> Reduction:
    """`integrate_out` over the whole box, with the signs that the route finds."""
    return route.once(_reduced, expression, box)


def _reduced(route: Route, expression: sp.Expr, box: Box) -> Reduction:
    def sign(constant: sp.Expr) -> int | None:
        value = point_value(route, constant, box.constants)
        return None if value is None else route.sign(value)

    def attempt(given: sp.Expr, opaque: Collection[sp.Symbol]) -> Reduction:
        try:
            return integrate_out(given, route.once(_ranges_of, box), (), sign, opaque)
        except NotIntegrableError as error:
            end = sp.sympify(error.point)
            is_fixed = symbols_in(end).isdisjoint(box.variables) and not end.is_infinite
            point = point_value(route, end, box.constants) if is_fixed else None
            raise NotIntegrableError(point or route.atom(end if end.is_Number else sp.oo)) from None

    # With its parameters left as symbols, one reduction serves all their values.
    found = attempt(expression, {*box.constants, *route.bindings})
    if not _is_separated(found) and not symbols_in(expression).isdisjoint(route.bindings):
        return attempt(route.substituted(expression), box.constants)
    return found


def _ranges_of(route: Route, box: Box) -> dict[sp.Symbol, Range]:
    def written(end: Number) -> sp.Expr:
        return box.symbol_for(end) if isinstance(end, arb) else route.express(end)

    return {x: (written(a), written(b)) for x, (a, b) in zip(box.variables, box.ends, strict=True)}


def _is_separated(reduction: Reduction) -> bool:
    return all(
        len(symbols_in(factor).intersection(term.ranges)) <= 1
        for term in (*reduction.terms, *reduction.must_converge)
        for factor in sp.Mul.make_args(term.expression)
    )


def _is_beyond_balls(term: Term) -> bool:
    """Ball arithmetic follows an incomplete beta or gamma function in one argument only."""
    return any(
        sum(not symbols_in(part).isdisjoint(term.ranges) for part in node.args) > 1
        for node in term.expression.atoms(*INCOMPLETE)
    )


def iterated_integral(route: Route, expression: sp.Expr, box: Box) -> Number | None:
    """The integral, if the rules leave only products of integrals in one unknown."""
    reduction = reduced(route, expression, box)
    if not _is_separated(reduction) or any(map(_is_beyond_balls, reduction.terms)):
        return None
    total, divergent = route.atom(sp.S.Zero), {}
    with route.step(_account(reduction, box.variables)):
        if reason := next(filter(None, map(_obstacle, reduction.terms)), ""):
            route.require_digits(f"what is left holds {reason}")
        for term in reduction.must_converge:
            try:
                with route.step(""):
                    _check_convergence(route, term, box)
            except NotIntegrableError as error:
                divergent[term.branch] = error
        for term in (t for t in reduction.terms if t.branch is not None or not divergent):
            try:
                total = total + _value(route, term, box)
            except NotIntegrableError as error:
                divergent[term.branch] = error
    sure = [branch for branch in divergent if branch is not None]
    if (branch := uncancelled(sure, sure)) is not None:
        raise divergent[branch]
    return None if divergent else total


def _obstacle(term: Term) -> str:
    """What surely keeps its integral from having a closed form by rule, if anything does."""
    for node in term.expression.atoms(GroupSum, *INCOMPLETE):
        if not (is_written_out(node) or symbols_in(node).isdisjoint(term.ranges)):
            is_sum = isinstance(node, GroupSum)
            if is_sum or node.args[0].is_number:
                return "a sum over the groups" if is_sum else "an incomplete beta or gamma function"
    return ""


def _account(reduction: Reduction, variables: list[sp.Symbol]) -> str:
    """For the derivation."""
    by_family: dict[str, list[str]] = {}
    for x, family in sorted(reduction.families, key=lambda pair: variables.index(pair[0])):
        by_family.setdefault(family, []).append(x.name)
    parts = [f"{_listed(names)} ({family})" for family, names in by_family.items()]
    left = list(dict.fromkeys(x.name for term in reduction.terms for x in term.ranges))
    gone = f"Integrated out by family, each given the others: {'; '.join(parts)}." * bool(parts)
    rest = f"What is left is integrated in {_listed(left)}." if left else "No unknown is left."
    return f"{gone} {rest}".strip()


def _listed(names: list[str]) -> str:
    if len(names) > _MAX_NAMED:
        return f"{', '.join(names[:2])}, …, {', '.join(names[-2:])}, {len(names)} in all"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _functions(route: Route, term: Term, box: Box) -> Iterator[Piecewise]:
    for x, ends in term.ranges.items():
        factors = (f for f in sp.Mul.make_args(term.expression) if x in symbols_in(f))
        inner = sp.Mul(*factors, evaluate=False)
        if any(x in symbols_in(g) for total in inner.atoms(GroupSum) for g in total.atoms(sp.exp)):
            # Sums over the groups are rational in a scale, and not in its logarithm.
            inner, ends = inner.xreplace({x: sp.log(_SCALE)}) / _SCALE, tuple(map(sp.exp, ends))
            x = _SCALE
        inner = _regrouped(inner, x)
        domain = _constant(route, ends[0], box), _constant(route, ends[1], box)
        function = Piecewise.of(route, inner, x, domain, box.constants)
        if function.has_gaps:
            raise _not_real(inner)
        yield function


@lru_cache(maxsize=256)
def _regrouped(node: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """With the terms that hold no parameter as sums of their own, which all its values share."""
    if symbols_in(node) <= {x} or not node.has(GroupSum):
        return node
    parts = [_regrouped(part, x) for part in node.args]
    if isinstance(node, GroupSum):
        fixed, others = sp.sift(parts, lambda part: symbols_in(part) <= {x}, binary=True)
        parts = [GroupSum(*fixed), *others] if len(fixed) > MAX_DENOMINATORS else parts
    return node.func(*parts, evaluate=False) if parts != list(node.args) else node


def _constant(route: Route, expression: sp.Expr, box: Box) -> Number:
    if expression.is_Number:
        return route.atom(expression)
    if (value := point_value(route, expression, box.constants)) is None:
        raise _not_real(expression)
    return value


def _not_real(expression: sp.Expr) -> InputError:
    return InputError(
        f"{expression} is not a real number on the whole domain. Restrict the states with domain=."
    )


def _scale(route: Route, term: Term, box: Box) -> Number:
    factors = sp.Mul.make_args(term.expression)
    outer = sp.Mul(*(f for f in factors if symbols_in(f).isdisjoint(term.ranges)))
    return _constant(route, outer, box)


def _value(route: Route, term: Term, box: Box) -> Number:
    value = _scale(route, term, box)
    functions = [] if value == 0 else list(_functions(route, term, box))
    if not all(function.support for function in functions):
        return route.atom(sp.S.Zero)
    for function in functions:
        value = value * function.integral()
    return value


def _check_convergence(route: Route, term: Term, box: Box) -> None:
    functions = [] if _scale(route, term, box) == 0 else list(_functions(route, term, box))
    for function in functions if all(f.support for f in functions) else ():
        for cell in function.support:
            route.forms.check_convergence(cell)


@lru_cache(maxsize=256)
def closed_integral(
    expression: sp.Expr, limits: tuple[tuple[sp.Expr, ...], ...], given: Boolean = sp.true
) -> sp.Expr | None:
    """The integral in the last of (variable, lower, upper), with the others within theirs."""
    *others, (variable, lower, upper) = limits
    inside = [relation for x, a, b in others for relation in (x > a, x < b) if expression.has(x)]
    holds = sp.And(given, *inside)
    free = sp.Tuple(expression, holds, lower, upper).free_symbols - {variable}
    scope = Scope().extended(free, holds)
    try:
        return closed_form(
            partial(_integral, expression, variable, lower, upper), scope, search=False
        )
    except InputError:
        return None


def _integral(
    expression: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr, route: Route
) -> Number:
    f = Piecewise.of(route, expression, variable, (number(route, lower), number(route, upper)))
    if f.has_gaps:
        raise NoClosedFormError
    return f.integral()
