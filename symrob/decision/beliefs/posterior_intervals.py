"""A posterior on the line, as the probabilities of its atoms and of narrow intervals."""

from collections.abc import Iterable

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.branch_and_bound import HORIZON, WeightedBoxes
from symrob.calculus.doubles.expressions.enclosures import enclosure_over
from symrob.calculus.doubles.expressions.intervals import UNDERFLOW, Enclosure
from symrob.calculus.doubles.pieces import edges_around, vectorised
from symrob.calculus.functions.line_measure import LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.number import Number
from symrob.errors import PrecisionError

# The most by which the probabilities may fail to sum to 1.
MASS_TOLERANCE = 1e-6

_COUNT = 1500  # about this many intervals carry the bulk, and a few hundred more the tails
_FAINT = 1e-13  # a probability that is lost in the rounding of a sum


def posterior_intervals(
    state: sp.Symbol, weight: LineMeasure, landmarks: Doubles, functions: Iterable[sp.Expr]
) -> WeightedBoxes:
    """Those over which the functions are to be bounded. Narrow features lie near the landmarks."""
    evidence = weight.mass()
    lower, upper, masses = _intervals(weight.density, evidence, np.union1d(landmarks, 0))
    atoms = np.array([(float(x), float(mass / evidence)) for x, mass in weight.atoms])
    places, shares = atoms.reshape(-1, 2).T
    lower, upper, masses = np.r_[lower, places], np.r_[upper, places], np.r_[masses, shares]
    if abs(masses.sum() - 1) > MASS_TOLERANCE:
        raise PrecisionError(
            "The posterior is too irregular to be followed in doubles, which the search for "
            "the best action needs. List some actions with among=."
        )
    # Rounding may put a sliver outside the support, where no utility need exist.
    held = np.isin(lower, places)
    for cell in weight.density.support:
        held |= (upper >= float(cell.lower)) & (lower <= float(cell.upper))
    held &= masses > 0
    for f in functions:
        values = enclosure_over(f, {state: Enclosure(lower, upper)})
        held &= ~_overflows_harmlessly(values, masses * held)
    return WeightedBoxes({state: Enclosure(lower[held], upper[held])}, masses[held])


def _overflows_harmlessly(values: Enclosure, masses: Doubles) -> Flags:
    """Where doubles give no bound, if those boxes lie in a tail whose share has died away."""
    with np.errstate(all="ignore"):
        squares = np.broadcast_to(values.size**2, masses.shape)
        lost, shares = np.isinf(squares), np.where(np.isfinite(squares), masses * squares, 0)
    is_faint = masses < _FAINT
    has_faded = shares[is_faint].sum() <= MASS_TOLERANCE * shares.sum()
    return lost & is_faint & has_faded


def _intervals(density: Piecewise, evidence: Number, landmarks: Doubles) -> tuple[Doubles, ...]:
    """Ends and masses of intervals that each hold little mass, or little change in density."""
    in_doubles, ball = vectorised(density.cells, evidence), density.route.numerics().ball
    nodes, weights = np.polynomial.legendre.leggauss(10)

    def masses_between(edges: Doubles) -> Doubles:
        halves = np.diff(edges)[:, None] / 2
        return (in_doubles(edges[:-1, None] + halves * (1 + nodes)) * halves) @ weights

    edges = edges_around(landmarks, 1e-6, 1.3)
    if masses_between(edges)[[0, -1]].max() > MASS_TOLERANCE**2:
        tail = np.abs(edges).max() * np.geomspace(2, 1e130, 400)
        edges = np.r_[-tail[::-1], edges, tail]
    for _ in range(2):
        parts = np.clip(np.ceil(2 * _COUNT * masses_between(edges)), 1, _COUNT)
        ranks = np.r_[0, np.cumsum(parts)]
        edges = np.interp(np.arange(ranks[-1] + 1), ranks, edges)
    masses = masses_between(edges)
    kinks = np.searchsorted(edges, [float(x) for x in density.edges])
    if abs(masses.sum() - float(density.integral() / evidence)) > MASS_TOLERANCE / 1e3:
        # Doubles cannot come close enough to a pole, so the mass beside it is integrated.
        for k, x in zip(kinks.tolist(), density.edges, strict=True):
            gap = 2.0**-20 * abs(edges[k])
            left = min(int(np.searchsorted(edges, edges[k] - gap)), k - 1)
            right = max(int(np.searchsorted(edges, edges[k] + gap)), k + 1)
            masses[left:right] = 0
            masses[k - 1] = density.between(ball(edges[left]), x) / evidence
            masses[k] = density.between(x, ball(edges[right])) / evidence
    with np.errstate(all="ignore"):
        heights = np.log10(np.maximum(masses / np.diff(edges), UNDERFLOW))
    change = np.minimum(np.abs(np.gradient(np.nan_to_num(heights))), 1)
    # The utility may have a pole where the density ends, so intervals shrink towards there.
    ends = edges[kinks]
    gaps = np.abs(edges[:, None] - ends).min(axis=1, initial=HORIZON)
    nearing = np.abs(np.diff(np.log(gaps + UNDERFLOW)))
    groups = np.floor(np.cumsum(_COUNT * masses + 3 * change + nearing))
    starts = np.union1d(np.r_[0, kinks], np.flatnonzero(np.diff(groups)) + 1).astype(int)
    lower, upper = edges[starts], edges[np.r_[starts[1:], -1]]
    for end, gap in zip(ends, np.maximum(np.abs(ends) * 2.0**-40, 1e-20), strict=True):
        away = np.where(lower >= end, end + gap, end - gap)
        lower, upper = (np.where(np.abs(x - end) < gap, away, x) for x in (lower, upper))
    return lower, upper, np.add.reduceat(masses, starts)
