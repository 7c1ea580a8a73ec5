"""Where a preference on several unknowns flips, from integrals for all trial values at once."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.marginal.conditional import evaluated
from symrob.calculus.marginal.nodes import outermost
from symrob.calculus.values.sweeps.scan import Bracket, brackets_from, thinned, trial_values
from symrob.calculus.values.sweeps.sweep import PointSolver
from symrob.decision.beliefs.base import refuse_table
from symrob.decision.beliefs.box.belief import BoxBelief
from symrob.decision.beliefs.box.marginal import means_along
from symrob.decision.comparison import Pair
from symrob.errors import PrecisionError, SymrobError

_TRIALS = {1: 500, 2: 100}  # by the unknowns in an integral; each takes about a second in all
_TOLERANCE = 1e-10  # of the integrals, and the least error that an advantage is taken to have
_NOISY = 1e-6  # a relative error that shows rounding at work, which may do worse unseen further on
_LEAST_SERVED = 0.75  # of the trial values; with fewer, single solves see more of the range
_GAPS_CHECKED = 3  # trial values with no integral, which must have none in ball arithmetic either
_IN_RANGE = 600  # the logarithm of a number that a double holds
_WIDTH = 1e-8  # relative, of a bracket; ball arithmetic closes it in a few steps


class Scan(NamedTuple):
    """The flips that show in the part of the range that was `searched`."""

    brackets: list[Bracket]
    searched: tuple[float, float]


def scan_at_once(
    pairs: Sequence[Pair], solver: PointSolver, span: tuple[float, float], marks: list[Doubles]
) -> Scan | None:
    """None unless the rules leave integrals that doubles can take, and `solver` agrees."""
    belief, (parameter,) = pairs[0].problem.belief, solver.symbols
    if not isinstance(belief, BoxBelief) or belief.atoms or parameter.is_integer:
        return None
    with suppress(SymrobError):
        options = ((pair.chosen.expression, pair.rival.expression) for pair in pairs)
        gains = [refuse_table(a, "utility") - refuse_table(b, "utility") for a, b in options]
        means = means_along(belief, gains, parameter, sp.Interval(*span), solver.scope)
        if left := max((len(node.ranges) for node in outermost(sp.Tuple(*means))), default=0):
            trials = thinned(trial_values(parameter, span, marks), _TRIALS[left])
            return _scanned(means, solver, span, trials)
    return None


def _scanned(
    means: list[sp.Expr], solver: PointSolver, span: tuple[float, float], trials: Doubles
) -> Scan | None:
    at = partial(_advantages, means, solver.symbols[0])
    values, noise = at(trials)
    is_doubtful, gaps = noise > _NOISY, np.isnan(values)
    if not all(np.isnan(solver([x])) for x in thinned(trials[gaps], _GAPS_CHECKED)):
        is_doubtful |= gaps
    breaks = np.flatnonzero(np.r_[True, is_doubtful, True])
    longest = np.diff(breaks).argmax()
    start, stop = breaks[longest], breaks[longest + 1] - 1
    clear = start + np.flatnonzero(np.abs(values[start:stop]) > 0)
    if stop - start < _LEAST_SERVED * len(trials) or not len(clear):
        return None
    spot = clear[len(clear) // 2]
    if np.sign(solver([trials[spot]])) != np.sign(values[spot]):
        return None
    found = brackets_from(lambda x: at(x)[0], trials[start:stop], values[start:stop])
    searched = (
        trials[start] if start else span[0],
        trials[stop - 1] if stop < len(trials) else span[1],
    )
    return Scan([_narrowed(means, solver.symbols[0], bracket) for bracket in found], searched)


def _advantages(
    means: list[sp.Expr], parameter: sp.Symbol, places: Doubles
) -> tuple[Doubles, Doubles]:
    """The least of the means, each 0 where it is within its error, and the integrals' errors."""
    least, noise = np.full(len(places), np.inf), np.zeros(len(places))
    for mean in means if len(places) else ():
        total, error = np.zeros((2, len(places)))
        for term in sp.Add.make_args(mean):
            found = evaluated(term, (), parameter, places, _TOLERANCE)
            size = np.exp(np.clip(found.logs, -_IN_RANGE, _IN_RANGE))
            total += found.values * size
            error += (found.errors + _TOLERANCE) * size
            noise = np.fmax(noise, found.errors)
        total[np.abs(total) <= error] = 0
        least = np.minimum(least, np.where(np.isfinite(error), total, np.nan))
    return least, noise


def _narrowed(means: list[sp.Expr], parameter: sp.Symbol, bracket: Bracket) -> Bracket:
    from scipy.optimize import brentq

    def advantage(x: float) -> float:
        return float(_advantages(means, parameter, np.array([x]))[0][0])

    lower, upper, direction = bracket
    with suppress(ValueError, RuntimeError, PrecisionError):
        step = _WIDTH * max(abs(lower), abs(upper))
        root = brentq(advantage, lower, upper, xtol=step / 4)
        if direction * advantage(root - step) < 0 < direction * advantage(root + step):
            return Bracket(root - step, root + step, direction)
    return bracket
