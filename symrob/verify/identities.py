"""Whether two Values are the same function: a symbolic proof, and the points worth testing."""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import sympy as sp

from symrob.calculus.closed_forms import Twins
from symrob.calculus.exact.cases import Case, explore
from symrob.calculus.exact.facts import Fact
from symrob.calculus.exact.search import Search
from symrob.calculus.exact.tidy import tidy
from symrob.calculus.numeric.balls import LOCK
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import NoClosedFormError, NotIntegrableError, Number, Route
from symrob.calculus.scope import Scope
from symrob.calculus.splitting import number, point_value
from symrob.calculus.value import Value
from symrob.errors import DivergenceError, InputError, SymrobError
from symrob.inputs.expressions import as_expression, unify

Point = dict[sp.Symbol, sp.Expr]

_NEAR = (sp.Rational(1, 1000), sp.Rational(1, 10**9))
_FAR = (sp.Integer(40), sp.Integer(10**4), sp.Integer(10**7))


def value_of(given: Any, role: str, known: Iterable[sp.Symbol] = ()) -> Value:
    """The Value of an expression that may hold definite integrals in one variable."""
    found = given.atoms(sp.Integral) if isinstance(given, sp.Basic) else set()
    if any([len(limit) for limit in integral.limits] != [3] for integral in found):
        raise InputError(f"Each integral in the {role} must be definite and in one variable.")
    slots = {integral: sp.Dummy("I", real=True) for integral in found}
    outer = as_expression(given.xreplace(slots) if slots else given, role)
    integrals = {
        slot: sp.Tuple(
            as_expression(i.function, role).xreplace({i.variables[0]: (x := sp.Dummy(real=True))}),
            x,
            *(as_expression(end, role) for end in i.limits[0][1:]),
        )
        for i, slot in slots.items()
    }
    same = unify([outer, *integrals.values()], known)
    outer, integrals = (
        outer.xreplace(same),
        {slot: parts.xreplace(same) for slot, parts in integrals.items()},
    )
    free = (
        outer.free_symbols.union(*(parts.free_symbols - {parts[1]} for parts in integrals.values()))
        - integrals.keys()
    )
    value = Value(partial(_evaluate, outer, integrals), Scope().extended(free))
    value.written = None if integrals else outer
    return value


def _evaluate(outer: sp.Expr, integrals: dict[sp.Symbol, sp.Tuple], route: Route) -> Number:
    if not integrals:
        return number(route, outer)
    forms = {}
    for slot, (integrand, x, *limits) in integrals.items():
        ends = [number(route, end) for end in limits]
        direction = route.order(ends[1], ends[0])
        f = Piecewise.of(route, integrand, x, (ends[direction < 0], ends[direction >= 0]))
        if any(cell.form is None for cell in f.cells):
            raise InputError(
                f"The integrand {integrand} is not real on the whole range. Narrow the limits."
            )
        try:
            forms[slot] = route.constant(
                direction * f.integral() if direction else route.atom(sp.S.Zero)
            )
        except NotIntegrableError as error:
            raise DivergenceError(
                f"The integral diverges at {route.sketch(error.point)}. Check the integrand."
            ) from None
    if (value := point_value(route, outer, forms)) is None:
        raise InputError(f"{outer} is not a finite real number. Check the values in it.")
    return value


def _common_scope(claim: Value, truth: Value) -> Scope:
    return Scope().extended(
        [*truth.parameters, *claim.parameters], truth.scope.conditions & claim.scope.conditions
    )


def _form(value: Value) -> sp.Expr | None:
    with suppress(InputError):
        return value.by_rule if value.written is None else value.written
    return None


def _cases(forms: list[sp.Expr], scope: Scope) -> tuple[list[Case], Twins]:
    """Each case's result holds the forms' values, with nan for one that is undefined there."""

    def values(route: Any) -> sp.Tuple:
        found = []
        for form in forms:
            try:
                found.append(number(route, form))
            except InputError:
                found.append(sp.nan)
        return sp.Tuple(*found)

    twins = Twins(scope)
    with LOCK:
        return explore(values, twins.bindings, twins.conditions), twins


def is_identity(claim: Value, truth: Value) -> bool:
    """Whether the difference cancels in every case. No step of this rests on sampled values."""
    forms = _form(claim), _form(truth)
    if None in forms or any(
        v.written is None and not v.parameters and forms[k] != 0 and v.enclosure() is None
        for k, v in enumerate((claim, truth))
    ):
        return False
    search, compared = Search(), 0
    try:
        for case in _cases(list(forms), _common_scope(claim, truth))[0]:
            said, right = case.result
            route: Any = case.route
            if right is sp.nan:
                continue
            compared += 1
            if said is sp.nan or (said != right and (said.is_infinite or right.is_infinite)):
                return False
            if (
                said != right
                and (rest := route.tidy(said - right)) != 0
                and not _may_vanish(rest, case, search)
            ):
                return False
    except NoClosedFormError:
        return False
    return bool(compared)


def _may_vanish(rest: sp.Expr, case: Case, search: Search) -> bool:
    """SymPy's simplify is slow, so it is asked only if a trial value is 0."""
    point = next(
        case.samples(
            sorted(
                rest.free_symbols
                | {s for f in case.facts.facts for s in f.expression.free_symbols},
                key=str,
            )
        ),
        {},
    )
    size = rest.xreplace(point).evalf(30, maxn=120)
    return (not size.is_number or abs(size) < 1e-60) and (
        tidy(rest.rewrite(sp.exp)) == 0 or search.vanishes(rest)
    )


def trial_points(claim: Value, truth: Value) -> Iterator[Point]:
    """Inside each case of both sides, then along lines: to the edges, far out, past kinks."""
    scope = _common_scope(claim, truth)
    if not scope.free:
        yield {}
        return
    forms = [form for form in (_form(claim), _form(truth)) if form is not None]
    forms += [
        f for margin in truth.scope.margins if (f := Value(margin, truth.scope).by_rule) is not None
    ]
    bases = scope.samples(4)
    points = list(bases)
    with suppress(NoClosedFormError):
        cases, twins = _cases(forms, scope)
        points += [
            {twins.back[s]: x for s, x in p.items()}
            for case in cases
            for p in islice(case.samples(list(twins.back)), 2)
        ]
    edges = [
        sp.Abs(Fact.of(r).expression, evaluate=False) for r in scope.all_conditions.atoms(sp.Rel)
    ]
    along = [
        base | {symbol: x}
        for base in bases[:2]
        for symbol in scope.free
        for x in _values_along(symbol, base, [*forms, *edges])
    ]
    along += [
        {s: x * factor for s, x in base.items()} for base in bases[:2] for factor in (*_NEAR, *_FAR)
    ]
    random.Random(0).shuffle(along)
    for point in {str(p): p for p in points + along}.values():
        whole = all(x.is_Integer or not symbol.is_integer for symbol, x in point.items())
        if whole and scope.all_conditions.xreplace(point) == sp.true:
            yield point


def _values_along(symbol: sp.Symbol, base: Point, forms: list[sp.Expr]) -> list[sp.Expr]:
    def breakpoints(form: sp.Expr, route: Route) -> list[sp.Expr]:
        line = route.atom(-sp.oo), route.atom(sp.oo)
        return [route.express(x) for x in Piecewise.of(route, form, symbol, line).edges]

    others, kinks = {s: x for s, x in base.items() if s != symbol}, set()
    for form in forms:
        with suppress(SymrobError):
            kinks |= {
                as_expression(x, "point")
                for x in Scope(bindings=others).settle(partial(breakpoints, form), 20)[:20]
            }
    ordered = sorted(kinks)
    values = [x + side * gap * (abs(x) or 1) for x in ordered for side in (-1, 1) for gap in _NEAR]
    values += [x for x in ordered if x.q < 10**12] + [
        (a + b) / 2 for a, b in zip(ordered, ordered[1:], strict=False)
    ]
    return values + [base[symbol] + side * far for side in (-1, 1) for far in (1, 5, *_FAR)]
