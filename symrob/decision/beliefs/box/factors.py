"""A prior on several unknowns as a product of factors, and the support that they give it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.box.iterated import closed_integral, integrate_out
from symrob.calculus.functions.line_measure import LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.marginal.nodes import Ranges
from symrob.calculus.number import Number
from symrob.calculus.route import NotIntegrableError, Route
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.priors.distributions import Mixture, hull, is_truncated
from symrob.decision.beliefs.priors.random_variables import (
    density_of,
    is_conditioned,
    probabilities_of,
)
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, declared_range, is_random, unify

_UNKNOWN = sp.Dummy("x", real=True)
_ARBITRARY = sp.Rational(37, 59)  # a share of a range, unlike any number in a model
_MAX_TIES = 12  # inequalities between unknowns, each of which is passed along all the others
_INEQUALITIES = (sp.Lt, sp.Le, sp.Gt, sp.Ge)
_STEPS = (sp.Heaviside, sp.sign, sp.floor, sp.ceiling)


def joint_density(
    priors: Sequence[object], state: Sequence[sp.Symbol], box: Sequence[sp.Interval] | None
) -> sp.Expr:
    """The product of a prior for each unknown given those before it, up to a constant."""
    ends = [i.args[:2] for i in box] if box else [declared_range(symbol) for symbol in state]
    ranges = dict(zip(state, ends, strict=True))
    factors: dict[sp.Symbol, sp.Expr] = {}
    for k, (prior, symbol) in enumerate(zip(_unshared(priors, state), state, strict=True)):
        parts = _parts(prior, symbol, box[k] if box else None)
        is_cut = box is not None and ends[k] != (-sp.oo, sp.oo)
        is_whole = is_random(prior) and not is_conditioned(prior) and not is_cut
        terms = []
        for part in parts:
            same = unify(part, state)
            weight, density = (e.xreplace(same) for e in part)
            held = weight.free_symbols | density.free_symbols
            if later := [s for s in state[k + 1 :] if s in held]:
                raise InputError(
                    f"The prior of {symbol} depends on {later[0]}, which comes after it. Reorder "
                    "the unknowns, or give one joint density."
                )
            if len(parts) > 1 or not is_whole:
                density /= _mass(density, symbol, ranges, factors, is_alone=len(parts) == 1)
            terms.append(weight * density)
        factors[symbol] = sp.Add(*terms)
    return sp.Mul(*factors.values())


def _unshared(priors: Sequence[object], state: Sequence[sp.Symbol]) -> list[object]:
    """The priors, with an unknown's symbol where a later one refers to its random variable.

    A variable that is simply given twice is the same prior for two independent unknowns.
    """
    found = []
    symbols: dict[sp.Expr, sp.Symbol] = {}
    earlier: set[sp.Expr] = set()
    for prior, symbol in zip(priors, state, strict=True):
        if isinstance(prior, sp.Expr) and is_random(prior) and prior not in symbols:
            from sympy.stats import random_symbols

            given, prior = prior, _given(prior, symbols)
            if not is_random(prior) or earlier & set(random_symbols(prior)):
                raise InputError(
                    f"The prior {given} shares a random variable with an earlier one, and "
                    "has no density given that. Give one joint density."
                )
            symbols[given] = symbol
            earlier.update(random_symbols(given))
        found.append(prior)
    return found


def _given(variable: sp.Expr, symbols: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    """A compound variable is a simple one once the variables in its law are known."""
    from sympy.stats.compound_rv import CompoundPSpace
    from sympy.stats.crv import ContinuousDistribution, SingleContinuousPSpace
    from sympy.stats.rv import RandomSymbol

    if isinstance(variable, RandomSymbol) and isinstance(space := variable.pspace, CompoundPSpace):
        law = space.distribution.args[0].xreplace(symbols)
        if isinstance(law, ContinuousDistribution) and not is_random(law):
            return SingleContinuousPSpace(space.symbol, law).value
        return variable
    return variable.xreplace(symbols)


def _parts(
    prior: object, symbol: sp.Symbol, interval: sp.Interval | None
) -> Sequence[tuple[sp.Expr, sp.Expr]]:
    """Its densities, each with its weight."""
    if isinstance(prior, Mixture):
        densities, atoms = prior.split(symbol, interval)
        if not atoms:
            return densities
    elif is_random(prior):
        if not probabilities_of(prior):
            return [(sp.S.One, density_of(prior, symbol))]
    elif not isinstance(prior, dict):
        return [(sp.S.One, as_expression(prior, f"prior of {symbol}"))]
    raise InputError(
        f"The prior of {symbol} has point masses, and with several unknowns each needs a density. "
        "Simulate from the priors, and use Problem.from_draws."
    )


def _mass(
    density: sp.Expr,
    symbol: sp.Symbol,
    ranges: Ranges,
    earlier: Mapping[sp.Symbol, sp.Expr],
    is_alone: bool,
) -> sp.Expr:
    """Its integral in this unknown, where the earlier ones are within their supports.

    Unless it is a part of a mixture, a mass that is the same for all their values drops out.
    """
    # With the location gone and the name changed, the groups of a hierarchy share one integral.
    shape = _centred(density, symbol) if ranges[symbol] == (-sp.oo, sp.oo) else density
    outside, shape = shape.xreplace({symbol: _UNKNOWN}).as_independent(_UNKNOWN, as_Add=False)
    given = [s for s in earlier if s in shape.free_symbols]
    if is_alone and not given:
        return outside.as_independent(*earlier, as_Add=False)[1] if earlier else sp.S.One
    supports = [earlier[s].args[0].cond for s in given if is_truncated(earlier[s])]
    limits = (*((s, *ranges[s]) for s in given), (_UNKNOWN, *ranges[symbol]))
    mass = _by_family(shape, limits) or closed_integral(shape, limits, sp.And(*supports))
    if mass is None or mass == 0 or mass.has(sp.nan, sp.oo):
        raise InputError(
            f"The density {density} has to be normalised in {symbol}, and symrob finds no "
            "finite closed form for its mass. Give one joint density, normalised as you mean it."
        )
    return outside * mass


def _by_family(shape: sp.Expr, limits: tuple[tuple[sp.Expr, ...], ...]) -> sp.Expr | None:
    """The mass of a conjugate kernel, which is far quicker to find than any other."""
    ranges = {symbol: (lower, upper) for symbol, lower, upper in limits}
    with suppress(NotIntegrableError):
        terms = integrate_out(shape, ranges, tuple(ranges)[:-1]).terms
        if len(terms) == 1 and not (terms[0].ranges or terms[0].expression.has(sp.Piecewise)):
            return terms[0].expression
    return None


def _centred(density: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The density without its location, if the unknown occurs only as its distance from that."""
    sums = (total for total in density.atoms(sp.Add) if symbol in total.free_symbols)
    for total in sums:
        shift, varying = total.as_independent(symbol, as_Add=True)
        if not (varying / symbol).has(symbol):
            marker = sp.Dummy()
            if not (marked := density.xreplace({total: marker})).has(symbol):
                return marked.xreplace({marker: varying})
    return density


def support(
    density: sp.Expr, state: Sequence[sp.Symbol], box: Sequence[sp.Interval] | None
) -> Sequence[sp.Interval]:
    """The box if one was given, and otherwise the least that holds the density's support."""

    return box or [_hull(*pair) for pair in supporting_factors(density, state).items()]


@lru_cache(maxsize=256)
def _hull(symbol: sp.Symbol, factor: sp.Expr) -> sp.Interval:
    def end(side: int, route: Route) -> Number:
        lower, upper = (number(route, x) for x in declared_range(symbol))
        return hull(route, [Piecewise.of(route, factor, symbol, (lower, upper))])[side]

    if factor == 1:
        return sp.Interval(*declared_range(symbol))
    scope = Scope().extended(factor.free_symbols - {symbol})
    return sp.Interval(*(sp.sympify(Value(partial(end, side), scope)) for side in (0, 1)))


def within(expression: sp.Expr, ranges: Ranges) -> sp.Expr:
    """The expression without the conditions that hold all over the inside of the box."""
    truths: dict[Boolean, Boolean] = {}
    for relation in expression.atoms(*_INEQUALITIES):
        gap = relation.gts - relation.lts
        if len(held := gap.free_symbols & ranges.keys()) == 1:
            slope = gap.diff(symbol := held.pop())
            if slope.is_number and slope != 0:
                least = gap.xreplace({symbol: ranges[symbol][0 if slope > 0 else 1]})
                truths |= {relation: sp.true} if least.is_extended_nonnegative else {}
    return expression.xreplace(truths)


def diverges(density: sp.Expr, symbol: sp.Symbol, ranges: Ranges, scope: Scope) -> bool:
    """Whether its integral in one unknown is infinite, at an arbitrary value of all else."""
    point = next(iter(scope.samples(1)), {}) if scope.free else {}
    for other in density.free_symbols & ranges.keys() - {symbol}:
        lower, upper = (end.xreplace(point) for end in ranges[other])
        lower = (-1 if upper.is_infinite else upper - 2) if lower.is_infinite else lower
        point[other] = lower + _ARBITRARY * (2 if upper.is_infinite else upper - lower)

    def check(route: Route) -> None:
        lower, upper = (number(route, end) for end in ranges[symbol])
        f = Piecewise.of(route, density, symbol, (lower, upper)).filled()
        LineMeasure(f).check_convergence()

    try:
        Scope(bindings=point).check(check)
    except NotIntegrableError:
        return True
    return False


def supporting_factors(density: sp.Expr, state: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
    """For each unknown, a function of it alone that is 0 wherever the density is."""
    found, factors = dict.fromkeys(state, sp.S.One), list(sp.Mul.make_args(density))
    ties: list[dict[sp.Expr, sp.Expr]] = []
    while factors:
        factor = factors.pop()
        if not _may_vanish(factor) or not (held := [s for s in state if s in factor.free_symbols]):
            continue
        if isinstance(factor, sp.Piecewise) and len(factor.args) == 2 and factor.args[0].expr == 0:
            (_, outside), (inside, _) = factor.args
            factor = sp.Piecewise((inside, sp.to_nnf(~outside)), (0, True))
        if len(held) == 1:
            found[held[0]] *= factor
        elif is_truncated(factor) and (parts := _conjuncts(factor)) != [factor]:
            factors += parts
        elif len(ties) < _MAX_TIES and (slopes := _half_space(factor, held)):
            ties.append(slopes)
        else:
            raise InputError(
                f"The support of {factor} ties {held[0]} to {held[1]}, so it does not tell the "
                "range of each. Give the ranges with domain=."
            )
    # A bound on one unknown passes along a chain of ties, at least one link in each round.
    for slopes in ties * len(ties):
        for symbol in slopes.keys() - {sp.S.One}:
            most = slopes[sp.S.One] + sp.Add(*(
                slope * _hull(other, found[other]).args[1 if slope > 0 else 0]
                for other, slope in slopes.items()
                if other not in (symbol, 1)
            ))  # fmt: skip
            step = sp.Piecewise((1, slopes[symbol] * symbol + most >= 0), (0, True))
            if not (most.is_infinite or found[symbol].has(step)):
                found[symbol] *= step
    return found


def _half_space(step: sp.Expr, held: list[sp.Symbol]) -> dict[sp.Expr, sp.Expr] | None:
    """For a step that is 1 where a linear form is positive, its slopes, with its constant at 1."""
    if not (is_truncated(step) and isinstance(holds := step.args[0].cond, _INEQUALITIES)):
        return None
    gap = holds.gts - holds.lts
    slopes = {symbol: gap.diff(symbol) for symbol in held}
    if not (gap.is_polynomial(*held) and all(x.is_number and x != 0 for x in slopes.values())):
        return None
    return slopes | {sp.S.One: gap.xreplace(dict.fromkeys(held, sp.S.Zero))}


def _conjuncts(truncated: sp.Piecewise) -> list[sp.Expr]:
    inside, condition = truncated.args[0]
    steps = [sp.Piecewise((1, part), (0, True)) for part in sp.And.make_args(condition)]
    return steps if inside == 1 else [*sp.Mul.make_args(inside), *steps]


def _may_vanish(factor: sp.Expr) -> bool:
    """Whether it may be 0 on a whole region, as far as its form tells."""
    if factor.is_Add:
        return factor.has(*_STEPS) or all(map(_may_vanish, factor.args))
    if isinstance(factor, sp.Mul | sp.Max | sp.Min):
        return any(map(_may_vanish, factor.args))
    if factor.is_Pow:
        return _may_vanish(factor.base) and not factor.exp.is_negative
    if isinstance(factor, sp.Piecewise):
        return any(_may_vanish(pair.expr) for pair in factor.args)
    return factor == 0 or isinstance(factor, _STEPS)
