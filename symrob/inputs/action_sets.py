"""Reading a SymPy set of actions as intervals, evenly spaced numbers and single points."""

from typing import NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions

from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, as_interval, declared_range


class Lattice(NamedTuple):
    """origin + step * k, for the integers k from `first` to `last`, which may be infinite."""

    origin: sp.Expr
    step: sp.Expr
    first: sp.Expr
    last: sp.Expr


type ActionPart = sp.Interval | Lattice | sp.Expr


def action_parts(among: sp.Set, action: sp.Symbol) -> list[ActionPart]:
    """The actions in the set that the symbol's assumptions allow."""
    open_ends = bool(action.is_positive), bool(action.is_negative)
    allowed = sp.Interval(*declared_range(action), *open_ends)
    within = among if allowed == sp.S.Reals else among & allowed
    if action.is_nonzero and not (action.is_positive or action.is_negative):
        within = (within & sp.Interval.open(-sp.oo, 0)) | (within & sp.Interval.open(0, sp.oo))
    pieces = within.args if isinstance(within, sp.Union) else [within]
    found = (part for piece in pieces for part in _parts_of(piece, bool(action.is_integer)))
    parts = [kept for part in found for kept in _allowed(part, action)]
    if not parts:
        raise InputError(f"{among} holds no value that the action {action} may take. Widen among=.")
    return parts


def _allowed(part: ActionPart, action: sp.Symbol) -> list[ActionPart]:
    if not isinstance(part, Lattice | sp.Interval):
        return [] if check_assumptions(part, action) is False else [part]
    if action.is_prime or action.is_composite or action.is_irrational or action.is_noninteger:
        raise InputError(f"Cannot search all that {action} may be. List the actions with among=.")
    if not isinstance(part, Lattice) or not (action.is_even or action.is_odd):
        return [part]
    origin, step, first, last = part
    skipped = (origin + int(bool(action.is_odd))) % 2
    if step % 2 == 0:
        return [] if skipped else [part]
    ends = sp.ceiling((first - skipped) / 2), sp.floor((last - skipped) / 2)
    return [Lattice(origin + step * skipped, 2 * step, *ends)]


def _parts_of(piece: sp.Set, whole: bool) -> list[ActionPart]:
    if piece is sp.S.EmptySet:
        return []
    if piece is sp.S.Reals:
        piece = sp.Interval(-sp.oo, sp.oo)
    if isinstance(piece, sp.FiniteSet):
        points = [as_expression(x, "action") for x in piece]
        if any(x.is_infinite for x in points):
            raise InputError(f"The actions {piece} must be finite. Leave out the infinite one.")
        return list(points)
    if piece is sp.S.Integers:
        return [Lattice(sp.S.Zero, sp.S.One, -sp.oo, sp.oo)]
    if piece in (sp.S.Naturals, sp.S.Naturals0):
        return [Lattice(sp.S.Zero, sp.S.One, piece.inf, sp.oo)]
    if isinstance(piece, sp.Range) and not piece.free_symbols:
        step = abs(piece.step)
        origin = next((end for end in (piece.inf, piece.sup) if end.is_finite), sp.S.Zero) % step
        return [Lattice(origin, step, (piece.inf - origin) / step, (piece.sup - origin) / step)]
    if isinstance(piece, sp.Interval) and not whole:
        return [as_interval(piece)]
    if isinstance(piece, sp.Interval) and not piece.free_symbols:
        return _parts_of(as_interval(piece) & sp.S.Integers, whole)
    raise InputError(
        f"Cannot search the actions {piece}. Give among= as a list, or as a union of intervals, "
        "finite sets and ranges of integers with numbers for ends."
    )
