"""The parts of the parameters' space in which an expression behaves in a way of its own.

Each is given by a margin: an expression that is positive inside it.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.branch_and_bound import cut
from symrob.calculus.doubles.expressions.enclosures import enclosure_over
from symrob.calculus.doubles.expressions.intervals import Enclosure

# Where its argument is large, each of these is constant to more digits than are compared.
_SATURATING = (sp.exp, sp.erf, sp.erfc, sp.tanh, sp.sech)
# A staircase is probed at these steps, and at those next to some ordinary points.
_STEPS = (0, 1, -1, 2, -2, 3, 10, -10, 1000)
_REACH = 1e15
_BEAM = 128
_HALVINGS = 64  # of each axis: enough to come down from the reach to neighbouring doubles


class Regime(NamedTuple):
    """Any error may hide in a `branch` of a Piecewise, so one must not go unvisited."""

    margin: sp.Expr
    is_branch: bool = False


def margin_of(condition: Boolean) -> sp.Expr:
    if isinstance(condition, sp.And | sp.Or):
        extreme = sp.Min if isinstance(condition, sp.And) else sp.Max
        return extreme(*map(margin_of, condition.args), evaluate=False)
    if isinstance(condition, sp.Eq | sp.Ne):
        gap = sp.Abs(condition.lhs - condition.rhs, evaluate=False)
        return gap if isinstance(condition, sp.Ne) else -gap
    if isinstance(condition, sp.Rel) and not condition.has(sp.oo, -sp.oo):
        return condition.gts - condition.lts
    return sp.S.NegativeOne if condition == sp.false else sp.S.One


def least(*margins: sp.Expr) -> sp.Expr:
    """The margin of an intersection."""
    kept = [margin for margin in dict.fromkeys(margins) if margin != 1] or [sp.S.One]
    return kept[0] if len(kept) == 1 else sp.Min(*kept, evaluate=False)


def parts_of(margin: sp.Expr) -> list[sp.Expr]:
    """The margins whose intersection it is."""
    is_nested = isinstance(margin, sp.Min)
    return [part for each in margin.args for part in parts_of(each)] if is_nested else [margin]


def summits_of(margin: sp.Expr) -> Iterator[tuple[dict[sp.Symbol, sp.Expr], sp.Expr]]:
    """The centre and the height of each ellipsoid in an intersection, however thin it is."""
    for part in parts_of(margin):
        symbols = sorted(part.free_symbols, key=str)
        if len(symbols) > 1 and part.is_polynomial() and sp.total_degree(part) == 2:
            bend = sp.hessian(part, symbols)
            if bend.is_negative_definite:
                origin = dict.fromkeys(symbols, sp.S.Zero)
                slope = sp.Matrix([part.diff(symbol).xreplace(origin) for symbol in symbols])
                summit = dict(zip(symbols, bend.solve(-slope), strict=True))
                yield summit, part.xreplace(summit)


def _branches(node: sp.Piecewise) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    missed: list[sp.Expr] = []
    for branch, condition in node.args:
        yield branch, least(margin_of(condition), *missed)
        missed.append(-margin_of(condition))


def _kinks(node: sp.Basic) -> list[sp.Expr]:
    if isinstance(node, sp.Max | sp.Min):
        return [first - second for first, second in combinations(node.args, 2)]
    return [node.args[0]] if isinstance(node, sp.Abs | sp.sign | sp.Heaviside) else []


def _staircase(node: sp.Basic) -> sp.Expr | None:
    if isinstance(node, sp.Mod):
        return node.args[0] / node.args[1]
    return node.args[0] if isinstance(node, sp.floor | sp.ceiling | sp.frac) else None


def heights_of(expression: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose whole values it takes a step."""
    found = map(_staircase, sp.preorder_traversal(expression))
    return list(dict.fromkeys(height for height in found if height is not None))


def _support(factor: sp.Expr) -> sp.Expr:
    """The margin of where a factor does not switch its product off."""
    if isinstance(factor, sp.Piecewise):
        margins = [margin for branch, margin in _branches(factor) if branch != 0]
        return sp.Max(*margins, evaluate=False) if margins else sp.S.One
    if isinstance(factor, sp.Max | sp.Min) and 0 in factor.args:
        rest = factor.func(*(part for part in factor.args if part != 0), evaluate=False)
        return rest if isinstance(factor, sp.Max) else -rest
    if isinstance(factor, sp.exp):
        return 1 + factor.args[0]
    return factor.args[0] if isinstance(factor, sp.Heaviside) else sp.S.One


def regimes_of(node: sp.Basic, within: sp.Expr = sp.S.One) -> Iterator[Regime]:
    if not node.free_symbols:
        return
    if isinstance(node, sp.Piecewise):
        for branch, margin in _branches(node):
            yield Regime(least(within, margin), is_branch=True)
            yield from regimes_of(branch, least(within, margin))
        return
    if node.is_Mul:
        within = least(within, *map(_support, node.args))
        yield Regime(within)
    for kink in _kinks(node):
        yield from (Regime(least(within, side * kink)) for side in (1, -1))
    if isinstance(node, _SATURATING) or _staircase(node) is not None:
        yield Regime(least(within, 1 - sp.Abs(node.args[0], evaluate=False)))
    for argument in node.args:
        yield from regimes_of(argument, within)


def switches_of(expression: sp.Basic) -> list[sp.Expr]:
    """Expressions at whose roots it may jump or kink."""
    found = [height - step for height in heights_of(expression) for step in _STEPS]
    for node in sp.preorder_traversal(expression):
        found += [node.lhs - node.rhs] if isinstance(node, sp.Rel) else _kinks(node)
    return found


def boundaries_of(expression: sp.Basic) -> list[sp.Expr]:
    """Its switches, and expressions at whose roots it may cease to be a real number."""
    found = switches_of(expression)
    for node in sp.preorder_traversal(expression):
        if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
            found.append(node.base)
        elif isinstance(node, sp.log | sp.gamma | sp.loggamma):
            found.append(node.args[0])
        elif isinstance(node, sp.asin | sp.acos | sp.atanh | sp.acosh | sp.erfinv):
            found += [node.args[0] - 1, node.args[0] + 1]
    return [x for x in dict.fromkeys(found) if x.free_symbols and not x.has(sp.oo, -sp.oo)]


class Deepest(NamedTuple):
    """The point with the greatest margin that was seen, and whether none can be positive."""

    point: dict[sp.Symbol, float]
    margin: float
    is_empty: bool


def margins_at(margin: sp.Expr, symbols: Sequence[sp.Symbol], points: Doubles) -> Doubles:
    """One for each row, and -inf where it is undefined."""
    boxes = {symbol: Enclosure.at(points[:, k]) for k, symbol in enumerate(symbols)}
    values = np.broadcast_to(enclosure_over(margin, boxes).lower, len(points))
    return np.nan_to_num(values, nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def deepest(margin: sp.Expr) -> Deepest:
    """Halve boxes, less those where the margin is surely negative, until one's centre is inside."""
    symbols = sorted(margin.free_symbols, key=str)
    lower = np.array([[0 if s.is_nonnegative else -_REACH for s in symbols]], dtype=float)
    upper = np.array([[0 if s.is_nonpositive else _REACH for s in symbols]], dtype=float)
    is_whole = np.array([bool(s.is_integer) for s in symbols])
    best, is_exhaustive = Deepest({}, -np.inf, False), True
    for level in count():
        axis = level % len(symbols)
        halves = cut(lower[:, axis], upper[:, axis], 2, whole=False)
        lower, upper = np.repeat(lower, 2, axis=0), np.repeat(upper, 2, axis=0)
        lower[:, axis], upper[:, axis] = halves
        centres = np.sinh((np.arcsinh(lower) + np.arcsinh(upper)) / 2).clip(lower, upper)
        centres = np.where(is_whole, np.round(centres), centres)
        depths = margins_at(margin, symbols, centres)
        if depths.max() > best.margin:
            centre = dict(zip(symbols, centres[depths.argmax()].tolist(), strict=True))
            best = Deepest(centre, depths.max(), False)
        boxes = {s: Enclosure(lower[:, k], upper[:, k]) for k, s in enumerate(symbols)}
        alive = np.flatnonzero(
            np.broadcast_to(enclosure_over(margin, boxes).upper >= 0, len(lower))
        )
        is_exhaustive &= len(alive) <= _BEAM
        if best.margin > 0 or not len(alive) or level == _HALVINGS * len(symbols):
            return best._replace(is_empty=is_exhaustive and not len(alive))
        kept = alive[np.argsort(-depths[alive], kind="stable")[:_BEAM]]
        lower, upper = lower[kept], upper[kept]
    raise AssertionError
