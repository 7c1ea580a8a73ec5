"""The density of a `sympy.stats` variable, with the support that SymPy leaves out."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from symrob.calculus.piecewise import Piecewise
from symrob.calculus.scope import Scope
from symrob.calculus.value import Value
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

# Laws whose `.set` in SymPy 1.14 is not their support.
_SUPPORTS: dict[str, Callable[[Any], sp.Interval]] = {
    "KumaraswamyDistribution": lambda law: sp.Interval(0, 1),
    "FrechetDistribution": lambda law: sp.Interval(law.m, sp.oo),
    "DavisDistribution": lambda law: sp.Interval(law.mu, sp.oo),
}
_INVERSES: dict[Any, Callable[[sp.Expr], list[tuple[sp.Expr, Any]]]] = {
    sp.exp: lambda y: [(sp.log(y), y > 0)],
    sp.log: lambda y: [(sp.exp(y), sp.true)],
    sp.Abs: lambda y: [(y, y > 0), (-y, y > 0)],
    sp.atan: lambda y: [(sp.tan(y), abs(y) < sp.pi / 2)],
    sp.tanh: lambda y: [(sp.atanh(y), abs(y) < 1)],
    sp.sinh: lambda y: [(sp.asinh(y), sp.true)],
}


def probabilities_of(variable: sp.Expr) -> dict[sp.Expr, sp.Expr] | None:
    """The table of a variable with finitely many values, or None for any other."""
    from sympy.stats import density, pspace
    from sympy.stats.frv import FinitePSpace

    if not isinstance(pspace(variable), FinitePSpace):
        return None
    table = density(variable)
    return dict(getattr(table, "dict", table))


def density_of(variable: sp.Expr, state: sp.Symbol) -> sp.Expr:
    """The density, as an expression in `state`, of a random variable or of a function of one."""
    from sympy.stats.crv import SingleContinuousPSpace
    from sympy.stats.rv import RandomSymbol, random_symbols

    source, *others = random_symbols(variable)
    space = source.pspace
    if (
        others
        or not isinstance(space, SingleContinuousPSpace)
        or sp.Tuple(*space.distribution.args).has(RandomSymbol)
    ):
        raise InputError(
            f"The prior {variable} is not a function of one continuous random variable. "
            "Give its density, a Mixture, or a dictionary of probabilities."
        )
    law, y, x = space.distribution, sp.Dummy("y", real=True), sp.Dummy("x", real=True)
    # Floats become exact before SymPy computes with them.
    law = law.func(*(as_expression(p, "prior") if isinstance(p, sp.Expr) else p for p in law.args))
    support = _SUPPORTS.get(type(law).__name__, lambda law: law.set)(law)
    pdf = as_expression(law.pdf(x), "prior")
    inside = as_expression(sp.Piecewise((1, support.closure.as_relational(x)), (0, True)), "prior")
    bounded = sp.true if inside == 1 else inside.args[0].cond
    parts = []
    for inverse, valid in _preimages(
        as_expression(variable.xreplace({source: x}), "prior"), x, y, variable
    ):
        density = pdf.xreplace({x: inverse}) * abs(inverse.diff(y))
        parts.append(sp.Piecewise((density, valid & bounded.xreplace({x: inverse})), (0, True)))
    found = sp.Add(*parts)
    _check_mass(found, y, variable)
    return found.xreplace({y: state})


def _preimages(g: sp.Expr, x: sp.Symbol, y: sp.Expr, whole: sp.Expr) -> list[tuple[sp.Expr, Any]]:
    """Each x with g(x) = y, and the condition on y under which it exists."""
    if g == x:
        return [(y, sp.true)]
    varying = [argument for argument in g.args if argument.has(x)]
    if len(varying) != 1:
        raise _not_invertible(whole)
    inner = varying[0]
    if g.is_Add or g.is_Mul:
        rest = g.as_independent(x)[0]
        steps = [(y - rest if g.is_Add else y / rest, sp.true)]
    elif g.is_Pow and inner == g.exp:
        steps = [(sp.log(y) / sp.log(g.base), y > 0)]
    elif g.is_Pow:
        steps = [(y ** (1 / g.exp), y > 0)]
        if g.exp.is_even or g.exp.is_odd:
            image = y if g.exp.is_even else -y
            steps.append((-(image ** (1 / g.exp)), image > 0))
    elif g.func in _INVERSES:
        steps = _INVERSES[g.func](y)
    else:
        raise _not_invertible(whole)
    z = sp.Dummy("z", real=True)
    return [
        (inverse.xreplace({z: step}), valid & deeper.xreplace({z: step}))
        for step, valid in steps
        for inverse, deeper in _preimages(inner, x, z, whole)
    ]


def _not_invertible(variable: sp.Expr) -> InputError:
    return InputError(f"symrob cannot derive the density of {variable}. Give the density itself.")


def _check_mass(density: sp.Expr, y: sp.Symbol, variable: sp.Expr) -> None:
    if density.free_symbols != {y}:
        return

    def mass(route: Any) -> Any:
        function = Piecewise.of(route, density, y, (route.atom(-sp.oo), route.atom(sp.oo)))
        real = all(cell.form is not None for cell in function.cells)
        return function.integral() if real else route.atom(sp.S.Zero)

    if abs((total := Value(mass, Scope()).evalf(6)) - 1) > 1e-4:
        raise InputError(
            f"The density that SymPy gives for {variable} has mass {total}, not 1. "
            "Give the density itself."
        )
