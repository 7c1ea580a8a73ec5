"""The minima of a linear model's risk, one orthant of the slopes' signs at a time."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from symrob.errors import InputError, PrecisionError
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, Names, Side
from symrob.imprecise.risks.linear.design import ALL_ROWS, Design
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask

# That is 4,096 fits.
MAX_MINIMIN_SLOPES = 12
# The statuses of SciPy's linprog.
_SOLVED, _UNBOUNDED = 0, 3


class OrthantMinimum(NamedTuple):
    """The least risk with these signs. Unless it is `finite`, it lies beyond `beta`."""

    value: float
    beta: Floats
    finite: bool
    signs: Floats


def solve(
    design: Design, side: Side, signs: Floats, start: Floats, rows: slice = ALL_ROWS
) -> OrthantMinimum:
    programme, fixed = design.programme(side, signs, rows), design.held_at_zero(side, signs)
    beta, finite = programme.solve(np.where(fixed, 0, start), fixed)
    return OrthantMinimum(programme.value(beta), beta, finite, signs)


def minima(design: Design, side: Side) -> list[OrthantMinimum]:
    """The minimum in each orthant that matters, the best first."""
    if side == UPPER:
        return [_minimax(design)]
    signed, zero = design.imprecise & (side == LOWER), np.zeros(len(design.imprecise))
    if signed.sum() > MAX_MINIMIN_SLOPES:
        raise InputError(
            "This rule takes one fit for each pattern of signs, so it allows at most "
            f"{MAX_MINIMIN_SLOPES} imprecise covariates. Use minimax."
        )
    orthants = product(*((1, -1) if has_sign else (0,) for has_sign in signed))
    found = [solve(design, side, np.array(signs), zero) for signs in orthants]
    return sorted(found, key=lambda minimum: minimum.value)


def _minimax(design: Design) -> OrthantMinimum:
    """The upper risk is convex, so signs can be corrected one at a time from any start."""
    zero, few = np.zeros(len(design.imprecise)), design.few_rows
    guess = solve(design, MIDDLE, zero, zero, few)
    may_rise, may_fall = (_allowed(design, sign) for sign in (1, -1))
    either = may_rise & may_fall
    signs = np.where(either, np.where(guess.beta < 0, -1, 1), 1 * may_rise - 1 * may_fall)
    warm = solve(design, UPPER, signs, guess.beta * guess.finite, few) if few.step > 1 else None
    best = solve(design, UPPER, signs, warm.beta if warm and warm.finite else zero)
    tried = {signs.tobytes()}
    while True:
        # All slopes at 0 are turned over at once first, since that usually settles the matter.
        signs = np.where(either & (best.beta == 0), -best.signs, best.signs)
        if signs.tobytes() in tried:
            return best
        tried.add(signs.tobytes())
        other = solve(design, UPPER, signs, best.beta)
        best = other if other.value < best.value * (1 - 1e-14) else best


def _allowed(design: Design, sign: int) -> Mask:
    """For each imprecise covariate, whether the upper risk is finite with a slope of this sign."""
    is_finite = [
        not x.unbounded.any()
        or design.loss.tolerates_unbounded(design.y, *(x.upper, x.lower)[::sign])
        for x in design.covariates
    ]
    return design.imprecise & [False, *is_finite]


def face_ends(design: Design, side: Side, minimum: OrthantMinimum, names: Names) -> Floats:
    """Each parameter's range among the points of the orthant that tie with its minimum."""
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    equal, within, room = design.programme(side, minimum.signs).face(minimum.beta)
    fixed = np.eye(len(names))[design.held_at_zero(side, minimum.signs)]
    directions = null_space(equal.T @ equal + fixed.T @ fixed, 1e-12)
    ends = np.tile(design.point_of(minimum.beta)[:, None], 2)
    # HiGHS has absolute tolerances, so it is given numbers near 1.
    constraints = within @ directions, room / design.scale
    for j, k in np.ndindex(ends.shape if directions.size else (0, 0)):
        sign, size = 1 - 2 * k, np.abs(design.to_user[j]).max()
        goal = sign * design.to_user[j] @ directions / size
        # Its presolve reports some unbounded programmes as infeasible.
        found = linprog(goal, *constraints, bounds=(None, None), options={"presolve": False})
        if found.status not in (_SOLVED, _UNBOUNDED):
            raise PrecisionError(
                f"The range of {names[j]} among the best fits could not be found: "
                f"{found.message} Look for covariates that are almost collinear."
            )
        least = found.fun if found.status == _SOLVED else -np.inf
        ends[j, k] += sign * least * size * design.scale
    return ends


def profile(
    design: Design, minimum: OrthantMinimum, index: int, level: float
) -> Callable[[float], float]:
    """From a value of one parameter, how far the orthant's least lower risk is above the level."""
    # The intercept can be held only if the columns are not centred.
    held = design if index else design.uncentred()
    programme = held.programme(LOWER, minimum.signs)
    start = held.beta_of(design.point_of(minimum.beta))

    def excess(value: float) -> float:
        start[index] = value * held.spreads[index] if index else value - held.centres[0]
        return programme.value(programme.solve(start, np.arange(len(start)) == index)[0]) - level

    return excess
