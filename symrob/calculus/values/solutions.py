"""Values that are found along one parameter, such as the peaks or the roots of a formula."""

from functools import partial

import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route, UnresolvedError
from symrob.calculus.values.closed_forms import as_sympy, closed_form
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.errors import InputError

# How many of a function's first arguments the ball route needs to be constant.
_SHAPE_ARGUMENTS = {sp.uppergamma: 1, sp.betainc: 2}


def closed_form_along(
    formula: Formula[Number], scope: Scope, parameter: sp.Symbol, within: sp.Interval
) -> sp.Expr | None:
    """The closed form by rule, if ball arithmetic can follow it as the parameter varies."""
    scope = scope.extended([parameter], within.interior.as_relational(parameter))
    closed = closed_form(formula, scope, search=False)
    if closed is None or any(
        sp.Tuple(*call.args[: _SHAPE_ARGUMENTS[call.func]]).has(parameter)
        for call in closed.atoms(*_SHAPE_ARGUMENTS)
    ):
        return None
    return closed


def list_of_values(formula: Formula[list[Number]], scope: Scope, noun: str) -> list[Value]:
    """A Value for each of the numbers that the formula lists, wherever it lists any."""
    found = sp.sympify(as_sympy(lambda route: len(route.once(formula)), scope))
    counts = {count for count, _ in found.args} if isinstance(found, sp.Piecewise) else {found}
    if len(counts - {0}) > 1:
        raise InputError(f"The number of {noun} depends on the parameters. Give them values first.")
    count = int(max(counts))
    return [Value(partial(_entry, formula, noun, count, index), scope) for index in range(count)]


def _entry(
    formula: Formula[list[Number]], noun: str, count: int, index: int, route: Route
) -> Number:
    if len(found := route.once(formula)) != count:
        if not route.bindings:
            raise UnresolvedError(f"the number of {noun} changed with the precision")
        raise InputError(
            f"At these values there are {len(found)} {noun}, not {count}. Put them in the problem, "
            "and ask again."
        )
    return found[index]
