"""The distribution of a `sympy.stats` variable, with the support that SymPy leaves out."""

from collections.abc import Callable

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import NotIntegrableError, Route
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.display.printing import plain
from symrob.errors import InputError
from symrob.inputs.expressions import as_condition, as_expression, with_exact_numbers

_FEW_ROUNDINGS = 2e-15  # the relative error that a few operations in doubles leave
_MAX_DENOMINATOR = 10**6  # With a longer one, a fraction would fit a double by chance.
_MASS_TOLERANCE = 1e-4  # The mass is found to six digits, and a wrong law is far off.

# Laws whose `.set` in SymPy 1.14 is not their support.
_SUPPORTS: dict[str, Callable[[sp.Basic], sp.Interval]] = {
    "KumaraswamyDistribution": lambda law: sp.Interval(0, 1),
    "FrechetDistribution": lambda law: sp.Interval(law.m, sp.oo),
    "DavisDistribution": lambda law: sp.Interval(law.mu, sp.oo),
}
Preimages = list[tuple[sp.Expr, Boolean]]  # each with the condition under which it exists
_INVERSES: dict[type[sp.Function], Callable[[sp.Expr], Preimages]] = {
    sp.exp: lambda y: [(sp.log(y), y > 0)],
    sp.log: lambda y: [(sp.exp(y), sp.true)],
    sp.Abs: lambda y: [(y, y > 0), (-y, y > 0)],
    sp.atan: lambda y: [(sp.tan(y), abs(y) < sp.pi / 2)],
    sp.tanh: lambda y: [(sp.atanh(y), abs(y) < 1)],
    sp.sinh: lambda y: [(sp.asinh(y), sp.true)],
}


def probabilities_of(variable: sp.Expr) -> dict[sp.Expr, sp.Expr] | None:
    """The table of a variable with finitely many values, or None for any other."""
    from sympy.stats import density, random_symbols
    from sympy.stats.frv import FinitePSpace, SingleFinitePSpace

    sources = random_symbols(variable)
    if not all(isinstance(source.pspace, FinitePSpace) for source in sources):
        return None
    laws = [s.pspace.distribution for s in sources if isinstance(s.pspace, SingleFinitePSpace)]
    if any(law.is_symbolic for law in laws):
        raise InputError(
            f"The prior {variable} has a number of states that depends on a symbol. "
            "Give that symbol a value."
        )
    if len({source.symbol for source in sources}) < len(sources):
        raise InputError(f"The prior {variable} holds two variables of one name. Rename one.")
    if len(laws) == len(sources):
        # Floats become exact before SymPy computes with them.
        variable = with_exact_numbers(variable, "prior")
    table = density(variable)
    return {unrounded(x): unrounded(p) for x, p in dict(getattr(table, "dict", table)).items()}


def unrounded(computed: sp.Basic) -> sp.Basic:
    """SymPy conditions a variable in doubles. This restores the 3/10 that 1 - 0.7 stood for."""
    computed, fractions = sp.sympify(computed), {}
    for double in computed.atoms(sp.Float):
        fraction = sp.Rational(double).limit_denominator(_MAX_DENOMINATOR)
        if abs(fraction - double) <= _FEW_ROUNDINGS * abs(double):
            fractions[double] = fraction
    return computed.xreplace(fractions)


def is_count(variable: sp.Expr) -> bool:
    """Whether it is made of variables that have infinitely many whole values."""
    from sympy.stats import random_symbols
    from sympy.stats.drv import DiscretePSpace

    return all(isinstance(source.pspace, DiscretePSpace) for source in random_symbols(variable))


def counts_of(variable: sp.Expr, state: sp.Symbol) -> tuple[sp.Expr, tuple[sp.Expr, sp.Expr]]:
    """The probability of each whole number, up to a constant, and ends that hold them all."""
    from sympy.stats import random_symbols
    from sympy.stats.drv import SingleDiscretePSpace

    source, *others = random_symbols(variable)
    space, shift = source.pspace, with_exact_numbers(variable - source, "prior")
    if others or not shift.is_integer or len(space.domain.symbols) > 1:
        raise InputError(
            f"The prior {variable} is not one count plus a whole number. Let the state be the "
            "count, and write the utility in that, or give the probability of each state."
        )
    x, domain, condition = sp.Dummy("x", real=True), space.domain, sp.true
    while hasattr(domain, "fulldomain"):
        domain, condition = domain.fulldomain, condition & domain.condition
    if isinstance(space, SingleDiscretePSpace):
        law = with_exact_numbers(space.distribution, "prior")
        pdf = law.pdf(x)
        # No digit of zeta can be proved, and as a constant factor it is not needed.
        pdf = pdf.xreplace({z: sp.S.One for z in pdf.atoms(sp.zeta) if not z.has(x)})
    else:
        pdf = space.pdf.xreplace({source.symbol: x, source: x})
        pdf = unrounded(pdf.as_independent(x, as_Add=False)[1])
    lower, upper = domain.set.inf, domain.set.sup
    kept = as_condition([x >= lower, x <= upper, condition.xreplace({source.symbol: x})], "prior")
    found = sp.Piecewise((as_expression(pdf, "prior"), kept), (0, True))
    _refuse_state(sp.Tuple(found, shift), state, variable)
    return found.xreplace({x: state - shift}), (lower + shift, upper + shift)


def _refuse_state(law: sp.Basic, state: sp.Symbol, variable: sp.Expr) -> None:
    if any(s.name == state.name and not s.is_Dummy for s in law.free_symbols):
        raise InputError(
            f"The prior {variable} is written in terms of the state {state} itself. Rename that "
            "parameter or, if this is the distribution of the data, give it as the likelihood."
        )


def is_conditioned(variable: sp.Expr) -> bool:
    from sympy.stats.crv import ConditionalContinuousDomain

    return bool(variable.has(ConditionalContinuousDomain))


def density_of(variable: sp.Expr, state: sp.Symbol) -> sp.Expr:
    """The density, in `state`, of a random variable or of a function of one.

    That of a conditioned variable is right up to a constant.
    """
    from sympy import stats

    source, *others = stats.random_symbols(variable)
    summaries = (stats.Expectation, stats.Variance, stats.Covariance, stats.Probability)
    if others or not isinstance(variable, sp.Expr) or variable.has(*summaries):
        raise _not_continuous(variable)
    y, x = sp.Dummy("y", real=True), sp.Dummy("x", real=True)
    pdf, support, condition = _law(source, x)
    _check_mass(pdf, x, support, source)
    transform = as_expression(variable.xreplace({source: x}), "prior")
    _refuse_state(sp.Tuple(pdf, support, condition, transform), state, variable)
    kept = as_condition([x >= support.start, x <= support.end, condition], "prior")
    _check_real(transform, x, support, kept, variable)
    parts = []
    for inverse, valid in _preimages(transform, x, y, variable):
        density = pdf.xreplace({x: inverse}) * abs(inverse.diff(y))
        parts.append(sp.Piecewise((density, valid & kept.xreplace({x: inverse})), (0, True)))
    return sp.Add(*parts).xreplace({y: state})


def _law(source: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Interval, Boolean]:
    """Its density and its support before any conditioning, and the condition."""
    from sympy.stats.crv import SingleContinuousPSpace

    space = source.pspace
    if isinstance(space, SingleContinuousPSpace):
        law = with_exact_numbers(space.distribution, "prior")
        pdf, condition = law.pdf(x), sp.true
        support = _SUPPORTS.get(type(law).__name__, lambda law: law.set)(law)
    elif is_conditioned(source) and len(space.domain.symbols) == 1:
        domain, condition = space.domain, sp.true
        while hasattr(domain, "fulldomain"):
            domain, condition = domain.fulldomain, condition & domain.condition
        # The integrals are the chances of the conditions, which are constants.
        pdf = space.pdf.xreplace(dict.fromkeys(space.pdf.atoms(sp.Integral), sp.S.One))
        pdf, condition = (part.xreplace({source.symbol: x}) for part in (pdf, condition))
        pdf, support = unrounded(pdf), unrounded(domain.set)
    else:
        raise _not_continuous(source)
    if not isinstance(support, sp.Interval):
        raise InputError(f"The support of {source} is not an interval. Give the density itself.")
    pdf = pdf.replace(sp.Sum, lambda *parts: _with_fixed_limits(sp.Sum(*parts), x, support))
    return as_expression(pdf, "prior"), with_exact_numbers(support, "prior"), condition


def _with_fixed_limits(total: sp.Sum, x: sp.Symbol, support: sp.Interval) -> sp.Expr:
    """A sum up to floor(x), as in UniformSum's density, with each term switched on in its turn."""
    index, first, last = total.limits[-1]
    if last != sp.floor(x) or not support.end.is_Integer:
        raise InputError(
            f"SymPy gives the prior's density with {plain(total)}, whose number of terms is not "
            "known. Give its parameters whole values, or give the density itself."
        )
    term = sp.Piecewise((total.function, x >= index), (0, True))
    return sp.Add(*(term.xreplace({index: sp.Integer(k)}) for k in range(first, support.end)))


def _not_continuous(variable: sp.Expr) -> InputError:
    return InputError(
        f"The prior {variable} is not a function of one continuous random variable, or of "
        "variables with finitely many values. Give its density, a Mixture, or a dictionary of "
        "probabilities."
    )


def _check_real(
    transform: sp.Expr, x: sp.Symbol, support: sp.Interval, kept: Boolean, variable: sp.Expr
) -> None:
    """Raise unless all that is under a root or a logarithm is sure not to be negative."""
    operands = [node.args[0] for node in transform.atoms(sp.log)]
    operands += [n.base for n in transform.atoms(sp.Pow) if not (n.exp.is_even or n.exp.is_odd)]
    above = support.start + sp.Dummy(positive=True)
    for operand in (operand for operand in operands if operand.has(x)):
        if operand.is_nonnegative or (
            support.start.is_finite is not False and operand.xreplace({x: above}).is_nonnegative
        ):
            continue
        # A condition with parameters is left out, which can only widen the set.
        fixed = sp.And(*(part for part in sp.And.make_args(kept) if part.free_symbols == {x}))
        where = sp.Piecewise((operand, fixed), (0, True))
        if where.free_symbols != {x} or _is_ever_negative(where, x):
            raise InputError(
                f"The prior {variable} takes a power or a logarithm of what may be negative. "
                "Condition the variable with sympy.stats.given, or give the density itself."
            )


def _is_ever_negative(expression: sp.Expr, x: sp.Symbol) -> bool:
    def somewhere(route: Route) -> bool:
        f = Piecewise.of(route, expression, x, (route.atom(-sp.oo), route.atom(sp.oo)))
        return f.has_gaps or any(sign in (-1, None) for *_, sign in f.signs.stretches)

    return Scope().evaluate(somewhere)


def _preimages(g: sp.Expr, x: sp.Symbol, y: sp.Expr, whole: sp.Expr) -> Preimages:
    """Each x with g(x) = y."""
    if g == x:
        return [(y, sp.true)]
    varying = [argument for argument in g.args if argument.has(x)]
    if len(varying) != 1 or not (g.is_Add or g.is_Mul or g.is_Pow or g.func in _INVERSES):
        raise InputError(f"symrob cannot derive the density of {whole}. Give the density itself.")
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
    else:
        steps = _INVERSES[g.func](y)
    z = sp.Dummy("z", real=True)
    return [
        (inverse.xreplace({z: step}), valid & deeper.xreplace({z: step}))
        for step, valid in steps
        for inverse, deeper in _preimages(inner, x, z, whole)
    ]


def _check_mass(pdf: sp.Expr, x: sp.Symbol, support: sp.Interval, source: sp.Expr) -> None:
    """Some of SymPy's laws have a wrong density or a wrong support."""
    if not sp.Tuple(pdf, support).free_symbols <= {x}:
        return

    def mass(route: Route) -> Number:
        ends = number(route, support.start), number(route, support.end)
        function = Piecewise.of(route, pdf, x, ends)
        if function.has_gaps:
            return route.atom(sp.S.Zero)
        try:
            return function.integral()
        except NotIntegrableError:
            return route.atom(sp.oo)

    if abs((total := Value(mass, Scope()).evalf(6)) - 1) > _MASS_TOLERANCE:
        raise InputError(
            f"The density that SymPy gives for {source} has mass {total}, not 1. "
            "Give the density itself."
        )
