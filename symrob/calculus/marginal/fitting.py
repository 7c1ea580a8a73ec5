"""Chebyshev pieces through a function that is known only by its values (Trefethen, 2013).

They are in the state itself on the frame's core, and in the logarithm of the distance outside it.
Each is checked at points that it was not fitted to, and halved until it agrees with them.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev

from symrob.calculus.box.cubature.panels import ROUNDING, Sums
from symrob.calculus.doubles import Doubles
from symrob.calculus.marginal.conditional import Given, evaluated
from symrob.calculus.marginal.frames import Frame, Side
from symrob.calculus.marginal.nodes import Integrated
from symrob.calculus.marginal.tails import Tail, tail_of
from symrob.display.printing import plain
from symrob.errors import DivergenceError, PrecisionError

TOLERANCE = 1e-12  # relative. Results lose a digit or two more to cancellation.
INTEGRAL_TOLERANCE = 1e-13

_NODES = chebyshev.chebpts1(22)
# Between nodes, and so near the ends that no kink can lie unseen beyond the outermost.
_CHECKS = np.array([-1 + 2.0**-26, -0.83, -0.02, 0.55, 1 - 2.0**-26])
_POINTS = np.r_[_NODES, _CHECKS]
_WIDEST = 8  # doublings of the distance in one of the first pieces
_FIRST_PROBES, _CLOSE_PROBES = 5, 17  # If the first are too few for a tail, these span them.
_WIDE_RANGE = np.log(30)  # Values that differ by more are fitted in logarithms, if they can be.
_CANCELLED = 0.03  # An integral below this share of its absolute value has only absolute accuracy.
_DEEP = 5  # halvings, which point to a kink
_NARROWEST = 2.0**-40  # of a first piece. One that still fails holds a jump.
_UNKNOWN = 1e-4  # an integral's relative error that says that it has not converged
_TRIFLE = 1e-14  # of the size on the core: an error to put up with where a function ends at 0
_MAX_PIECES = 600  # tried in all: about twelve jumps

type Values = Callable[[Doubles], Sums]


class Stretch(NamedTuple):
    """An interval of the state. The pieces on a `side` are even in the distance's logarithm."""

    lower: float
    upper: float
    side: Side | None
    halvings: int = 0
    error_before: float = np.inf

    def stretched(self, x: Doubles) -> Doubles:
        side = self.side
        return x if side is None else np.log(side.direction * (x - side.origin))

    @property
    def ends(self) -> Doubles:
        return self.stretched(np.array(self[:2]))

    def at(self, t: Doubles) -> Doubles:
        y = self.ends.mean() + t * np.diff(self.ends) / 2
        return y if self.side is None else self.side.at(np.exp(y))

    def place(self, x: Doubles) -> Doubles:
        """The inverse of `at`."""
        return (self.stretched(x) - self.ends.mean()) / (np.diff(self.ends) / 2)


class Piece(NamedTuple):
    """The series times exp(unit), or `sign` times exp(unit + series) if it has a sign."""

    stretch: Stretch
    sign: int
    unit: float
    series: Doubles
    error: float  # in the series


class Fit(NamedTuple):
    pieces: list[Piece]
    tails: list[tuple[Tail, Side]]


@lru_cache(maxsize=128)
def fitted(node: Integrated, state: sp.Symbol, frame: Frame, given: Given) -> Fit:
    def values(x: Doubles) -> Sums:
        return evaluated(node, given, state, x, INTEGRAL_TOLERANCE)

    with np.errstate(all="ignore"):
        tails, stretches = [], []
        for side in frame:
            found = values(points := side.at(np.array(side.probes)))
            tail = tail_of(side, found, TOLERANCE)
            if tail is None and np.isfinite(found.errors[:_FIRST_PROBES]).all():
                # In the logarithm of a scale, a few doublings take an integrand beyond the doubles.
                ends = side.probes[0], side.probes[:_FIRST_PROBES][-1]
                side = side._replace(probes=tuple(np.geomspace(*ends, _CLOSE_PROBES).tolist()))
                tail = tail_of(side, values(points := side.at(np.array(side.probes))), TOLERANCE)
            if tail is None:
                raise unknown(node, state, points[0])
            cuts = [*range(0, tail.first, _WIDEST), tail.first]
            stretches += [Stretch(min(e), max(e), side) for e in pairwise(points[cuts].tolist())]
            tails.append((tail, side))
        lower, upper = (float(side.at(np.array(side.probes[0]))) for side in frame)
        stretches.append(Stretch(lower, upper, None))
        fit = _Fitting(values, node, state, stretches[-1])
        pieces = fit.pieces(stretches)
        if kinks := _kinks(pieces):
            # Halving leaves a ladder of pieces beside a kink. With a cut there, one will do.
            pieces = min(pieces, fit.pieces(_cut(stretches, kinks)), key=len)
    return Fit(pieces, tails)


def unknown(node: Integrated, state: sp.Symbol | None = None, x: float = 0) -> DivergenceError:
    where = "" if state is None else f" at {state} = {x:.4g}"
    return DivergenceError(
        f"{plain(node)} cannot be computed{where}: it diverges or converges too slowly, or a part "
        "of it is undefined or a density negative. Use a prior with lighter tails, a bounded "
        "utility or a narrower domain."
    )


class _Fitting:
    def __init__(self, values: Values, node: Integrated, state: sp.Symbol, core: Stretch) -> None:
        self._values, self._node, self._state = values, node, state
        self._trifle = float(values(core.at(_CHECKS)).logs.max()) + np.log(_TRIFLE)

    def pieces(self, stretches: list[Stretch]) -> list[Piece]:
        pieces, tried = [], 0
        while stretches:
            if (tried := tried + len(stretches)) > _MAX_PIECES:
                raise PrecisionError(
                    f"{plain(self._node)} is too irregular in {self._state} to be followed. "
                    "Narrow the domain, or simulate the unknowns and use Problem.from_draws."
                )
            points = np.array([stretch.at(_POINTS) for stretch in stretches])
            found, failed = self._values(points), []
            is_trifling = found.logs + np.log(found.errors) < self._trifle
            if (is_unknown := ~((found.errors < _UNKNOWN) | is_trifling)).any():
                raise unknown(self._node, self._state, points[is_unknown][0])
            rows = zip(stretches, points, *found, strict=True)
            trials = [_piece(s, s.place(x), Sums(*row)) for s, x, *row in rows]
            for k, (piece, is_good) in enumerate(trials):
                stretch = piece.stretch
                if stretch.halvings:
                    # Noise is spread over both halves, where a kink lies in one of them.
                    errors = piece.error, trials[k ^ 1][0].error
                    is_good |= all(stretch.error_before / 4 < e < _UNKNOWN for e in errors)
                lower, upper, side, halvings, _ = stretch
                size = piece.unit + np.log(piece.error)
                if is_good or (halvings >= _DEEP and not piece.sign and size < self._trifle):
                    pieces.append(piece)
                elif 0.5**halvings > _NARROWEST and upper - lower > 2**10 * np.spacing(abs(upper)):
                    middle = float(stretch.at(np.zeros(1))[0])
                    halves = pairwise((lower, middle, upper))
                    failed += [Stretch(*ends, side, halvings + 1, piece.error) for ends in halves]
                else:  # A series would overshoot the jump. One of the values will do.
                    value, unit = (
                        found.values[k, 0],
                        float(np.nan_to_num(found.logs[k, 0], neginf=0)),
                    )
                    pieces.append(Piece(stretch, 0, unit, np.array([value]), 0.0))
            stretches = failed
        return sorted(pieces, key=lambda piece: piece.stretch.lower)


def _piece(stretch: Stretch, t: Doubles, found: Sums) -> tuple[Piece, bool]:
    """A series for the values or for their logarithms, and whether it will do."""
    values, errors, logs = found
    if not values.any():
        return Piece(stretch, 0, 0.0, np.zeros(1), 0.0), True
    unit, trials = float(logs.max()), []
    noise = 2 * ROUNDING * (4 + abs(unit))
    sizes = logs + np.log(np.abs(values)) - unit
    has_sign = bool((values > _CANCELLED).all() or (values < -_CANCELLED).all())
    if has_sign and np.ptp(sizes) > _WIDE_RANGE:
        noise += 4 * ROUNDING * np.ptp(sizes)
        series, error = _series(t, sizes, noise)
        sign, inherited = int(np.sign(values[0])), (errors / np.abs(values)).max()
        trials.append((Piece(stretch, sign, unit, series, error + inherited), inherited))
    # The small end of a wide range keeps its digits only in logarithms, unless it is at a root.
    if not trials or stretch.halvings >= _DEEP or np.ptp(sizes) < 2 * _WIDE_RANGE:
        series, error = _series(t, values * np.exp(logs - unit), noise)
        inherited = (errors * np.exp(logs - unit)).max()
        trials.append((Piece(stretch, 0, unit, series, error + inherited), inherited))
    for piece, inherited in trials:
        if piece.error <= TOLERANCE + noise + 3 * min(inherited, _UNKNOWN):
            return piece, True
    return min(trials, key=lambda trial: trial[0].error)[0], False


def _series(t: Doubles, y: Doubles, noise: float) -> tuple[Doubles, float]:
    """Through the nodes as they were rounded, without the terms that are noise, and its error."""
    count = len(_NODES)
    whole = np.linalg.lstsq(chebyshev.chebvander(t[:count], count - 1), y[:count])[0]
    last = np.abs(whole[-2:]).max()
    series = chebyshev.chebtrim(whole, max(noise / 4, min(2 * last, TOLERANCE / 8))).astype(float)
    return series, float(max(np.abs(chebyshev.chebval(t, series) - y).max(), last, 2 * ROUNDING))


def _kinks(pieces: list[Piece]) -> list[float]:
    """The edges that halving closed in on."""
    found = []
    for k, (first, second) in enumerate(pairwise(piece.stretch for piece in pieces)):
        deepest = max(piece.stretch.halvings for piece in pieces[max(k - 1, 0) : k + 3])
        if min(first.halvings, second.halvings) == deepest >= _DEEP:
            found += [first.lower, first.upper, second.upper]
    return found


def _cut(stretches: list[Stretch], cuts: list[float]) -> list[Stretch]:
    return [
        Stretch(*ends, side)
        for lower, upper, side, *_ in stretches
        for ends in pairwise(sorted({lower, upper, *(x for x in cuts if lower < x < upper)}))
    ]
