"""Regimes: the parts of the parameters' space in which an expression behaves in a way of its own.

Each is given by a slack: an expression that is positive inside it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.branch_and_bound import cut
from symrob.calculus.doubles.expressions.enclosures import enclosure_over
from symrob.calculus.doubles.expressions.intervals import Enclosure
from symrob.calculus.symbolic.facts import Fact, Facts
from symrob.calculus.values.scope import Point, real_dummies
from symrob.verify.boundaries import STAIRCASES, kinks_of

# Where its argument is large, each of these is constant to more digits than are compared.
_SATURATING = (sp.exp, sp.erf, sp.erfc, sp.tanh, sp.sech)
_FARTHEST = 1e15  # Doubles still tell integers apart there.
_BEAM = 128  # boxes kept at each level: NumPy bounds that many about as fast as one
_HALVINGS = 64  # of each axis: enough to come down from the farthest to neighbouring doubles
_TOUCHING = 1e-9  # a regime whose slack comes this close to 0 is a curve, or a single point


class Regime(NamedTuple):
    """Any error may hide in a `branch` of a Piecewise, so one must not go unvisited."""

    slack: sp.Expr
    is_branch: bool = False


def slack_of(condition: Boolean) -> sp.Expr:
    if isinstance(condition, sp.And | sp.Or):
        extreme = sp.Min if isinstance(condition, sp.And) else sp.Max
        return extreme(*map(slack_of, condition.args), evaluate=False)
    if isinstance(condition, sp.Eq | sp.Ne):
        gap = sp.Abs(condition.lhs - condition.rhs, evaluate=False)
        return gap if isinstance(condition, sp.Ne) else -gap
    if isinstance(condition, sp.Rel) and not condition.has(sp.oo, -sp.oo):
        return condition.gts - condition.lts
    return sp.S.NegativeOne if condition == sp.false else sp.S.One


def _intersection(*slacks: sp.Expr) -> sp.Expr:
    kept = [slack for slack in dict.fromkeys(slacks) if slack != 1] or [sp.S.One]
    return kept[0] if len(kept) == 1 else sp.Min(*kept, evaluate=False)


def _parts(slack: sp.Expr) -> list[sp.Expr]:
    """The slacks whose intersection it is."""
    is_nested = isinstance(slack, sp.Min)
    return [part for each in slack.args for part in _parts(each)] if is_nested else [slack]


def within(slack: sp.Expr, domain: sp.Expr) -> sp.Expr:
    """Its intersection with those of the domain's conditions that bear on it, however remotely."""
    for _ in domain.free_symbols:
        bearing = [part for part in _parts(domain) if part.free_symbols & slack.free_symbols]
        slack = _intersection(*_parts(slack), *bearing)
    return slack


def ellipsoids_of(slack: sp.Expr) -> Iterator[tuple[Point, sp.Expr]]:
    """The centre and the height of each ellipsoid in an intersection, however thin it is."""
    for part in _parts(slack):
        symbols = sorted(part.free_symbols, key=str)
        if len(symbols) > 1 and part.is_polynomial() and sp.total_degree(part) == 2:
            bend = sp.hessian(part, symbols)
            if bend.is_negative_definite:
                origin = dict.fromkeys(symbols, sp.S.Zero)
                slope = sp.Matrix([part.diff(symbol).xreplace(origin) for symbol in symbols])
                centre = dict(zip(symbols, bend.solve(-slope), strict=True))
                yield centre, part.xreplace(centre)


def _branches(node: sp.Piecewise) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    missed: list[sp.Expr] = []
    for branch, condition in node.args:
        yield branch, _intersection(slack_of(condition), *missed)
        missed.append(-slack_of(condition))


def _support(factor: sp.Expr) -> sp.Expr:
    """The slack of where a factor does not switch its product off."""
    if isinstance(factor, sp.Piecewise):
        slacks = [slack for branch, slack in _branches(factor) if branch != 0]
        return sp.Max(*slacks, evaluate=False) if slacks else sp.S.One
    if isinstance(factor, sp.Max | sp.Min) and 0 in factor.args:
        rest = factor.func(*(part for part in factor.args if part != 0), evaluate=False)
        return rest if isinstance(factor, sp.Max) else -rest
    if isinstance(factor, sp.exp):
        return 1 + factor.args[0]
    return factor.args[0] if isinstance(factor, sp.Heaviside) else sp.S.One


def regimes_of(node: sp.Basic, outer: sp.Expr = sp.S.One) -> Iterator[Regime]:
    """Those of a node that counts only where the `outer` slack is positive."""
    if not node.free_symbols:
        return
    if isinstance(node, sp.Piecewise):
        for branch, slack in _branches(node):
            yield Regime(_intersection(outer, slack), is_branch=True)
            yield from regimes_of(branch, _intersection(outer, slack))
        return
    if node.is_Mul:
        outer = _intersection(outer, *map(_support, node.args))
        yield Regime(outer)
    for kink in kinks_of(node):
        yield from (Regime(_intersection(outer, side * kink)) for side in (1, -1))
    if isinstance(node, _SATURATING + STAIRCASES):
        yield Regime(_intersection(outer, 1 - sp.Abs(node.args[0], evaluate=False)))
    for argument in node.args:
        yield from regimes_of(argument, outer)


def is_contradictory(slack: sp.Expr) -> bool:
    """Whether linear reasoning shows that the parts of an intersection cannot all be met."""
    real = real_dummies(slack.free_symbols, keeps_integers=False)
    plain = [part.xreplace(real) for part in _parts(slack) if not part.has(sp.Max, sp.Min)]
    return not Facts([Fact(part, frozenset({0, 1})) for part in plain]).consistent


# Finding a point inside


def slack_at(slack: sp.Expr, points: Sequence[Point]) -> Doubles:
    """One for each point, and -inf where it is undefined."""
    symbols = list(points[0])
    return _slack_at(slack, symbols, np.array([[float(p[s]) for s in symbols] for p in points]))


def _slack_at(slack: sp.Expr, symbols: Sequence[sp.Symbol], rows: Doubles) -> Doubles:
    boxes = {symbol: Enclosure.at(rows[:, k]) for k, symbol in enumerate(symbols)}
    values = np.broadcast_to(enclosure_over(slack, boxes).lower, len(rows))
    return np.nan_to_num(values, nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def search(slack: sp.Expr) -> tuple[Point, bool, bool]:
    """Halve boxes, less those where the slack is surely negative, until one's centre is inside.

    Gives the best point seen, whether it lies inside or on the edge, and whether surely none does.
    """
    symbols = sorted(slack.free_symbols, key=str)
    lower = np.array([[0 if s.is_nonnegative else -_FARTHEST for s in symbols]], dtype=float)
    upper = np.array([[0 if s.is_nonpositive else _FARTHEST for s in symbols]], dtype=float)
    is_whole = np.array([bool(s.is_integer) for s in symbols])
    best, greatest, is_exhaustive = {}, -np.inf, True
    for level in range(_HALVINGS * len(symbols) + 1):
        axis = level % len(symbols)
        halves = cut(lower[:, axis], upper[:, axis], 2, whole=False)
        lower, upper = np.repeat(lower, 2, axis=0), np.repeat(upper, 2, axis=0)
        lower[:, axis], upper[:, axis] = halves
        centres = np.sinh((np.arcsinh(lower) + np.arcsinh(upper)) / 2).clip(lower, upper)
        centres = np.where(is_whole, np.round(centres), centres)
        slacks = _slack_at(slack, symbols, centres)
        if slacks.max() > greatest:
            greatest = slacks.max()
            best = dict(zip(symbols, centres[slacks.argmax()].tolist(), strict=True))
        boxes = {s: Enclosure(lower[:, k], upper[:, k]) for k, s in enumerate(symbols)}
        most = np.broadcast_to(enclosure_over(slack, boxes).upper, len(lower))
        alive = np.flatnonzero(most >= 0)
        is_exhaustive &= len(alive) <= _BEAM
        if greatest > 0 or not len(alive):
            break
        kept = alive[np.argsort(-slacks[alive], kind="stable")[:_BEAM]]
        lower, upper = lower[kept], upper[kept]
    return _simplest(best, slack), greatest > -_TOUCHING, is_exhaustive and not len(alive)


def _simplest(doubles: dict[sp.Symbol, float], slack: sp.Expr) -> Point:
    """The simplest fractions that keep the slack as it is, or at least positive."""
    limits = [10**k for k in (0, 1, 2, 3, 4, 6, 9, 12, 30)]
    points = [{s: sp.Rational(x).limit_denominator(q) for s, x in doubles.items()} for q in limits]
    slacks = slack_at(slack, points) if doubles else np.zeros(1)
    return points[int(np.argmax(slacks > (0 if slacks[-1] > 0 else -_TOUCHING)))]
