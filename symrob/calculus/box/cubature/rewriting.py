"""The same integrand, written so that it keeps its digits in doubles."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import sympy as sp

from symrob.calculus.box.cubature.landmarks import as_linear
from symrob.calculus.box.shapes import Spans

_MAX_DEGREE = 4  # of a term that is multiplied out


def rebuilt(node: sp.Basic, replaced: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """As `xreplace`, but SymPy neither tries to decide a condition nor multiplies out a power."""
    if node in replaced or not (replaced and node.args):
        return replaced.get(node, node)
    return _with(node, [rebuilt(part, replaced) for part in node.args])


def _with(node: sp.Basic, arguments: list[sp.Basic]) -> sp.Expr:
    if all(new is old for new, old in zip(arguments, node.args, strict=True)):
        return node
    is_slow = isinstance(node, sp.Function | sp.Rel | sp.Pow | sp.Min | sp.Max)
    is_slow &= not isinstance(node, sp.betainc | sp.betainc_regularized)  # They never evaluate.
    return node.func(*arguments, evaluate=False) if is_slow else node.func(*arguments)


def shifted(node: sp.Basic, origins: Mapping[sp.Symbol, sp.Rational]) -> sp.Expr:
    """With each unknown measured from its origin. Large terms cancel here, and not in doubles."""
    moved = {x: x + origin for x, origin in origins.items()}
    if node.is_Symbol:
        return moved.get(node, node)
    parts = [shifted(part, origins) for part in node.args]
    if node.is_Add:
        pairs = zip(node.args, parts, strict=True)
        parts = [sp.expand(old.xreplace(moved)) if _is_monomial(old) else new for old, new in pairs]
    return _with(node, parts)


def _is_monomial(term: sp.Expr) -> bool:
    powers = [f.as_base_exp() for f in sp.Mul.make_args(term) if f.free_symbols]
    return all(x.is_Symbol and n.is_Integer and 0 < n <= _MAX_DEGREE for x, n in powers)


def in_logarithm(integrand: sp.Expr, x: sp.Symbol, t: sp.Symbol) -> sp.Expr:
    """The integrand in t = log x. Its powers of x are gathered, or they would cancel far out."""

    def log_of(node: sp.Basic) -> sp.Expr | None:
        scale, power = node.as_coeff_exponent(x)
        is_power = power.is_number and power != 0 and not scale.has(x)
        return sp.log(scale) + power * t if is_power else None

    def written(node: sp.Basic) -> sp.Expr:
        if node == x or not node.has(x):
            return sp.exp(t) if node == x else node
        if isinstance(node, sp.Pow | sp.log) and (log := log_of(node.args[0])) is not None:
            return sp.exp(written(node.exp) * log) if node.is_Pow else log
        return _with(node, [written(part) for part in node.args])

    slope, rest = sp.S.One, []
    for factor in sp.Mul.make_args(written(integrand)):
        if isinstance(factor, sp.exp) and (line := as_linear(factor.exp, t)):
            slope += sp.expand(line[0])
            factor = sp.exp(line[1])
        rest.append(factor)
    return sp.Mul(sp.exp(slope * t), *rest)


def with_conditions_scaled(expression: sp.Expr) -> sp.Expr:
    """With f > c as f / |c| > ±1 where both may be beyond the range of doubles."""
    scaled = {
        c: c.func(c.lhs / abs(c.rhs), sp.sign(c.rhs), evaluate=False)
        for c in expression.atoms(sp.Rel)
        if c.rhs.is_number and c.rhs and not 1e-100 < abs(c.rhs) < 1e100
    }
    return rebuilt(expression, scaled)


def with_gammas_paired(node: sp.Basic, forms: Spans) -> sp.Expr:
    """With Γ(x + n) / Γ(x) as one function. Apart, their logarithms cancel where x is large."""
    if not node.has(sp.gamma, sp.beta):
        return node
    node = _with(node, [with_gammas_paired(part, forms) for part in node.args])
    if not node.is_Mul:
        return node
    rest, groups = [], defaultdict[sp.Expr, Counter[sp.Expr]](Counter)
    for factor in node.args:
        base, power = factor.as_base_exp()
        is_gamma = isinstance(base, sp.gamma | sp.beta) and power.is_Integer and base.free_symbols
        if not (is_gamma and all(forms.sign(x) > 0 for x in base.args)):
            rest.append(factor)
            continue
        below = [(sp.Add(*base.args), -power)] if isinstance(base, sp.beta) else []
        for argument, count in [*((x, power) for x in base.args), *below]:
            offset, x = argument.as_coeff_Add()
            groups[x][offset] += int(count)
    for x, counts in groups.items():
        least = min(counts)
        rest.append(sp.gamma(x + least, evaluate=False) ** counts.total())
        for offset, count in counts.items():
            if offset != least:
                rest.append(sp.RisingFactorial(x + least, offset - least, evaluate=False) ** count)
    return sp.Mul(*rest)
