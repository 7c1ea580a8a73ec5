"""What an integrand's form tells of where it peaks, kinks, jumps or has poles."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from symrob.calculus.box.shapes import ANY, STAIRS, Spans, is_indicator

_MAX_GUIDES = 12  # Each costs a scan. Past these, the terms are data, and the whole is smooth.
_MAX_SPIKES = 24  # With more data, a scale small enough to part them has no mass.
_MAX_UNFOLDED = 2  # absolute values in a condition, each of which doubles its switches


class Switch(NamedTuple):
    """The integrand is not smooth where `expression` is 0.

    It `is_singular` if a root or a logarithm is taken there, or it may be a pole. `pole_unless`
    is None if it cannot be a pole, and else holds the unknowns that must vanish with it for one.
    """

    expression: sp.Expr
    is_singular: bool = False
    pole_unless: frozenset[sp.Symbol] | None = None


class Landmarks(NamedTuple):
    guides: tuple[sp.Expr, ...] = ()
    switches: tuple[Switch, ...] = ()
    ramps: tuple[sp.Expr, ...] = ()
    is_split: bool = False  # whether each change of its sign is at a switch

    @classmethod
    def of(cls, integrand: sp.Expr, forms: Spans) -> Landmarks:
        """Changes of sign are cut only if they are planes, which cost next to nothing."""
        signed = sp.Mul(*(f for f in sp.Mul.make_args(integrand) if not forms.sign(f)))
        is_split = all(is_plane(zero) for zero, _ in _zeros(signed, forms))
        found = switches(integrand, [signed] * is_split, forms)
        return cls(tuple(guides(integrand, forms)), tuple(found), tuple(ramps(integrand)), is_split)


def ramps(integrand: sp.Expr) -> list[sp.Expr]:
    """The arguments of its smooth steps, such as a logistic function. Each rises near its 0."""
    steps: list[sp.Expr] = [*integrand.atoms(sp.tanh, sp.erf, sp.erfc, sp.atan)]
    terms = (term for total in integrand.atoms(sp.Add) for term in total.args)
    steps += [f for term in terms for f in sp.Mul.make_args(term) if isinstance(f, sp.exp)]
    found = {step.args[0] for step in steps if step.free_symbols}
    return list(found) if len(found) <= _MAX_GUIDES else []


def switches(integrand: sp.Expr, others: list[sp.Expr], forms: Spans) -> list[Switch]:
    found: dict[sp.Expr, Switch] = {}
    nodes = dict.fromkeys(sp.preorder_traversal(integrand))
    for parts in (*map(_critical_parts, nodes), [(other, False, False) for other in others]):
        for part, is_singular, is_pole in parts:
            for zero, cofactors in _zeros(part, forms):
                key = zero.primitive()[1]
                key = -key if key.could_extract_minus_sign() else key
                old = found.get(key, Switch(key))
                pole = cofactors if is_pole and old.pole_unless != frozenset() else old.pole_unless
                found[key] = Switch(key, is_singular or old.is_singular, pole)
    return list(found.values())


def _critical_parts(node: sp.Basic) -> Iterator[tuple[sp.Expr, bool, bool]]:
    """What must not be 0 for the node to be smooth, whether it is singular, and whether a pole."""
    if isinstance(node, sp.Rel):
        yield node.lhs - node.rhs, False, False
    elif isinstance(node, sp.Abs | sp.sign | sp.Heaviside):
        yield node.args[0], False, False
    elif isinstance(node, sp.Min | sp.Max):
        yield from ((a - b, False, False) for a, b in combinations(node.args, 2))
    elif isinstance(node, STAIRS):
        yield sp.sin(sp.pi * node.args[0]), False, False
    elif isinstance(node, sp.Pow) and not (node.exp.is_Integer and node.exp > 0):
        yield node.base, True, not node.exp.is_positive
    elif isinstance(node, sp.log):
        yield node.args[0], True, False
    elif isinstance(node, sp.tan | sp.sec):
        yield sp.cos(node.args[0]), True, True
    elif isinstance(node, sp.cot | sp.csc):
        yield sp.sin(node.args[0]), True, True
    elif isinstance(node, sp.coth | sp.csch | sp.gamma):
        yield node.args[0], True, True


def _zeros(node: sp.Expr, forms: Spans) -> Iterator[tuple[sp.Expr, frozenset[sp.Symbol]]]:
    """Simpler expressions, one of which changes sign wherever this one vanishes."""
    lower, upper = forms.of(node) or ANY
    if not node.free_symbols or lower > 0 or upper < 0 or isinstance(node, sp.exp):
        return
    if node.is_Mul or node.is_Pow or isinstance(node, sp.Abs):
        for part in node.args if node.is_Mul else node.args[:1]:
            yield from _zeros(part, forms)
    elif forms.sign(node):  # A sum of squares vanishes only where all of them do.
        for term in node.args if node.is_Add else ():
            yield from ((zero, frozenset(node.free_symbols)) for zero, _ in _zeros(term, forms))
    elif (simpler := _simpler(node, forms)) is None:
        yield node, frozenset()
    else:
        for part in simpler:
            yield from _zeros(part, forms)


def _simpler(node: sp.Expr, forms: Spans) -> list[sp.Expr] | None:
    """Expressions with the same zeros or more: an outer function is inverted, or a pole cleared."""
    constant, rest = node.as_independent(*node.free_symbols, as_Add=True)
    factor, function = rest.as_independent(*node.free_symbols, as_Add=False)
    level = -constant / factor
    if isinstance(function, sp.exp):
        return [function.exp - sp.log(level.evalf(20))] if level.is_positive else []
    if isinstance(function, sp.log):
        return [function.args[0] - sp.exp(level.evalf(20))]
    if function.is_Pow and function.exp == -1 and level:
        return [function.base - 1 / level]
    if 0 < len(folds := node.atoms(sp.Abs)) <= _MAX_UNFOLDED and not is_peaked(function):
        fold = min(folds, key=sp.default_sort_key)
        return [node.xreplace({fold: side * fold.args[0]}) for side in (1, -1)]
    factors = (f for term in sp.Add.make_args(rest) for f in sp.Mul.make_args(term))
    if node.is_Add and any(f.is_Pow and f.exp == -1 and not forms.sign(f.base) for f in factors):
        return [node.as_numer_denom()[0]]
    return None


def guides(integrand: sp.Expr, forms: Spans) -> list[sp.Expr]:
    """Functions whose peaks are the integrand's. The first ones stand for the whole of it.

    A narrow term of a sum is lost in the sum, but alone its logarithm shows it from afar.
    """
    factors = [f for f in sp.Mul.make_args(integrand) if f.free_symbols]
    steps = [f for f in factors if is_indicator(f)]
    kept = [f for f in factors if f not in steps and not _is_gain(f, forms)]
    whole = sp.Mul(*kept, evaluate=False)
    # Where the steps cut a density to its support, it is not to be followed outside them.
    is_cut = steps and any(f.is_Pow and not forms.sign(f.base) for f in kept)
    parts = [
        sp.Mul(term, *(other for other in kept if other is not factor))
        for factor in kept
        if factor.is_Add
        for term in _peaked_terms(factor)
    ]
    inner = (part for f in kept for part in (f.args if f.is_Add else [f]))
    parts += [term for part in inner for term in peaked_parts(part)]
    parts = list(dict.fromkeys(parts))
    first = [whole * sp.Mul(*steps)] if is_cut else [sp.Mul(*map(_without_holes, kept))]
    return [*dict.fromkeys([*first, whole]), *parts[:_MAX_GUIDES]]


def _without_holes(factor: sp.Expr) -> sp.Expr:
    """A witness is 0 where its mass was moved from. The rim of that hole would pass for a peak."""
    if isinstance(factor, sp.Piecewise) and len(factor.args) == 2:
        (inside, _), (outside, rest) = factor.args
        return outside if inside == 0 and rest == sp.true and is_peaked(outside) else factor
    return factor


def spikes(guide: sp.Expr, x: sp.Symbol) -> list[float]:
    """The fixed points at which a factor such as 1 / (s² + (x - 3)²) peaks, however narrowly."""
    factors = (f for f in sp.Mul.make_args(guide) if f.is_Pow and not f.exp.is_positive)
    squares = {p.base for f in factors for p in f.base.atoms(sp.Pow) if p.exp == 2}
    lines = (as_linear(base, x) for base in squares if base.free_symbols == {x})
    found = sorted({float(-line[1] / line[0]) for line in lines if line and line[0]})
    return found if 1 < len(found) <= _MAX_SPIKES else []


def peaked_parts(expression: sp.Expr) -> list[sp.Expr]:
    """The terms that may have a peak, of all the sums and the functions' arguments in it."""
    nodes = list(sp.preorder_traversal(expression))
    sums = [node for node in nodes if node.is_Add]
    sums += [x for node in nodes if node.is_Function for x in node.args if x.is_Mul]
    terms = dict.fromkeys(term for total in sums for term in _peaked_terms(total))
    return list(terms)[:_MAX_GUIDES]


def _peaked_terms(total: sp.Expr) -> list[sp.Expr]:
    terms = (
        sp.Mul(*(f for f in sp.Mul.make_args(t) if f.free_symbols)) for t in sp.Add.make_args(total)
    )
    return [term for term in terms if is_peaked(term)]


def _is_gain(factor: sp.Expr, forms: Spans) -> bool:
    """Whether it is a mild factor that may change sign, which would only split a peak in two."""
    is_plain = factor.is_Symbol or (factor.is_Add and not peaked_parts(factor))
    return bool(is_plain and not forms.sign(factor))


def is_peaked(term: sp.Expr) -> bool:
    if isinstance(term, sp.Piecewise):
        return any(is_peaked(pair.expr) for pair in term.args)
    steep = []
    for factor in sp.Mul.make_args(term):
        if isinstance(factor, sp.Piecewise) and is_peaked(factor):
            return True
        if factor.free_symbols and isinstance(factor, sp.exp | sp.sech | sp.Pow):
            base, power = factor.as_base_exp()
            if power not in (1, 2) or isinstance(factor, sp.sech):
                steep.append(power if base.is_number else base)
    if len(steep) > 1:
        return not all(part.is_Symbol for part in steep)
    return any(part.has(sp.Pow, sp.Abs, sp.cosh, sp.sech, sp.cos, sp.sin) for part in steep)


@lru_cache(maxsize=1024)
def is_plane(expression: sp.Expr) -> bool:
    lines = (as_linear(expression, x) for x in expression.free_symbols)
    return all(line and line[0].is_number for line in lines)


@lru_cache(maxsize=1024)
def as_linear(node: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """(a, b) if it is a x + b, without multiplying anything out."""
    if node == x or not node.has(x):
        return (sp.S.One, sp.S.Zero) if node == x else (sp.S.Zero, node)
    if not (node.is_Add or node.is_Mul):
        return None
    if node.is_Mul:
        factor, rest = node.as_independent(x, as_Add=False)
        inner = None if rest.is_Mul else as_linear(rest, x)
        return inner and (factor * inner[0], factor * inner[1])
    parts = [found for term in node.args if (found := as_linear(term, x))]
    if len(parts) < len(node.args):
        return None
    return sp.Add(*(a for a, _ in parts)), sp.Add(*(b for _, b in parts))
