"""Regression on several columns, by products that are added one at a time (Friedman, 1991).

Their factors are a few fixed functions of each column, and the curves and steps that regressions
on one column find. A last curve along the fitted values themselves takes up what is left of the
bias, as in projection pursuit (Friedman and Stuetzle, 1981).
"""

from collections.abc import Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from symrob.decision.beliefs.draws.smoothing.curves import Axis, Curve
from symrob.decision.beliefs.draws.smoothing.fits import Fit, centred
from symrob.inputs.columns import Floats

_COSINES = 6  # for each column; their products reach higher frequencies
_MOST_CROSSED = 6  # columns; with more, there are too many pairs to try each
_MOST_TERMS = 60
_ROWS_PER_TERM = 10  # With fewer, the noise's variance could not be told.
_SHORTLIST = 10  # products that look best by themselves, and are then tried beside the others
# In units of the noise's variance. A term must outdo most of what noise offers among some hundred
# products, and the test against a constant must allow for all of it.
_ADMISSION, _TERM_PRICE = 8.0, 13.0
_CHOOSING_ROWS = 30_000  # are enough to choose the terms, whose sizes all rows then decide
_PART = 2**13  # rows at once, whose terms fit the processor's cache
_ALIASED = 1e-8  # of a product's square: what is left of it if the others already span it

type _Term = tuple[int, ...]  # the factors of a product


class Surface(NamedTuple):
    """The fitted values, and as for a `Curve` their strength and their price."""

    values: Floats
    strength: float
    price: float


def surface(axes: Sequence[Axis], shares: Floats, response: Floats) -> Surface:
    """The best surface other than a constant through a centred response."""
    fixed = [_fixed_factors(axis, shares) for axis in axes]
    curves = [axis.fit(response) for axis in axes]
    found = _found_factors(axes, fixed, curves, shares, response)
    if 2 < len(axes) <= _MOST_CROSSED:  # Three columns may act together and in no pair.
        found += [first[1] * second[1] for first, second in combinations(fixed, 2)]
    factors = np.array([np.ones_like(shares), *(f for own in fixed for f in own), *found])
    rows = slice(None, None, -(-len(shares) // _CHOOSING_ROWS))
    repeats = min(axis.repeats(response) for axis in axes)
    terms = _chosen(factors[:, rows], shares[rows], response[rows], repeats)
    fit = _fitted(factors, terms, shares, response)
    strength, price = fit.strength(response, shares) / repeats, fit.price
    # What is evident for one of the columns is so for all of them together.
    for curve in curves:
        if curve.strength - curve.price > strength - price:
            strength, price = curve.strength, curve.price
    along = Axis(fit.values, shares, is_even=False)
    return Surface(along.fit(response).values if along.varies else fit.values, strength, price)


def _standard(values: Floats, shares: Floats) -> Floats:
    values = centred(values, shares)
    values = values / (np.abs(values).max() or 1)
    standard: Floats = values / (np.sqrt(shares @ values**2) or 1)
    return standard


def _fixed_factors(axis: Axis, shares: Floats) -> list[Floats]:
    """Cosines of the column's rank and the column itself, or a mark for each of a few values."""
    level = np.cumsum(axis.is_new) - 1
    masses = np.bincount(level, axis.shares)
    angles = np.pi * (np.cumsum(masses) - masses / 2)
    rows = axis.unsorted(level)
    if axis.levels <= _COSINES + 1:
        others = [(rows == k).astype(float) for k in range(axis.levels)]
    else:
        others = [np.cos(k * angles)[rows] for k in range(2, _COSINES + 1)]
    return [np.cos(angles)[rows], _standard(axis.unsorted(axis.x), shares), *others]


def _found_factors(
    axes: Sequence[Axis],
    fixed: list[list[Floats]],
    curves: list[Curve],
    shares: Floats,
    response: Floats,
) -> list[Floats]:
    """The shapes of each column's own effect, of its effect on another's, and of their sum's."""
    curves = [curve for curve in curves if curve.is_evident]
    lines = np.array([own[1] for own in fixed])
    own = np.array([*lines, *(_standard(curve.values, shares) for curve in curves)])
    rest = response - _solved(own, shares, response) @ own
    # Each column's curve is sharper once the other columns' effects are taken out of the noise.
    alone = [curve.axis.fit(centred(rest + curve.values, shares)) for curve in curves]
    pairs = permutations(range(len(axes)), 2) if len(axes) <= _MOST_CROSSED else ()
    products = ((axes[j], rest * fixed[k][0]) for j, k in pairs)
    crossed = [axis.fit(centred(y, shares)) for axis, y in products if y.any()]
    ridge = Axis(_solved(lines, shares, response) @ lines, shares, is_even=False)
    ridges = [ridge.fit(response)] if ridge.varies else []
    factors = []
    for curve in (each for each in (*alone, *crossed, *ridges) if each.is_evident):
        column = curve.axis.unsorted(curve.axis.x)
        steps = [(column >= jump).astype(float) for jump in curve.jumps]
        factors += [_standard(curve.values, shares), *steps, *(1 - step for step in steps)]
    return factors


def _solved(columns: Floats, shares: Floats, response: Floats) -> Floats:
    weighted = columns * shares
    found: Floats = np.linalg.lstsq(weighted @ columns.T, weighted @ response, _ALIASED)[0]
    return found


def _chosen(factors: Floats, shares: Floats, response: Floats, repeats: float) -> list[_Term]:
    """Forward selection. A new term is a factor times another, or times an earlier term."""
    shares = shares / shares.sum()
    most = min(_MOST_TERMS, max(int(1 / (shares @ shares) / _ROWS_PER_TERM), 1))
    roots, count, squares = np.sqrt(shares), len(factors), factors**2
    parents: list[_Term] = [(k,) for k in range(count)]
    columns, basis = np.empty((count + most, len(roots))), np.empty((most + 1, len(roots)))
    columns[:count], basis[0] = factors * roots, roots
    rest = centred(response, shares) * roots
    floor = _ALIASED**2 * (rest @ rest)
    # For every product: its square, and how much of that the chosen terms do not span.
    norms = np.zeros((count + most, count))
    norms[:count] = columns[:count] ** 2 @ squares.T
    free, scores = norms.copy(), np.zeros_like(norms)
    free[:count] -= (columns[:count] @ (factors * roots).T) ** 2
    scores[:count] = columns[:count] @ (factors * rest).T
    terms: list[_Term] = []
    while len(terms) < most and rest @ rest > floor:
        known = basis[: len(terms) + 1]
        gains = np.where(free > _ALIASED * norms, scores**2, 0) / np.maximum(free, 1e-300)
        best = np.unravel_index(np.argsort(-gains, axis=None)[:_SHORTLIST], gains.shape)
        tried = columns[best[0]] * factors[best[1]]
        tried -= tried @ known.T @ known
        tried /= np.maximum(np.linalg.norm(tried, axis=1), 1e-150)[:, None]
        sizes = np.where(gains[best] > 0, tried @ rest, 0)
        left = (rest - sizes[:, None] * tried) ** 2 / np.maximum(1 - tried**2, _ALIASED) ** 2
        noise = np.maximum((tried**2 * left).sum(axis=1), tried**2 @ shares * left.sum(axis=1))
        is_admitted = sizes**2 > _ADMISSION * repeats * noise
        if terms and not is_admitted.any():
            break
        k = int(np.argmax(is_admitted))
        parent, factor, new = best[0][k], best[1][k], len(parents)
        terms.append((*parents[parent], int(factor)))
        parents.append(terms[-1])
        basis[len(terms)], rest = tried[k], rest - sizes[k] * tried[k]
        overlaps = columns[:new] @ (factors * tried[k]).T
        free[:new] -= overlaps**2
        scores[:new] -= sizes[k] * overlaps
        columns[new] = columns[parent] * factors[factor]
        children = factors * columns[new]
        norms[new], scores[new] = squares @ columns[new] ** 2, children @ rest
        free[new] = norms[new] - ((children @ basis[: len(terms) + 1].T) ** 2).sum(axis=1)
    return terms


def _fitted(factors: Floats, terms: list[_Term], shares: Floats, response: Floats) -> Fit:
    """Least squares on all the rows."""
    parts = [slice(start, start + _PART) for start in range(0, len(shares), _PART)]

    def design(rows: slice) -> Floats:
        return np.array([factors[list(term), rows].prod(axis=0) for term in [(0,), *terms]])

    gram, moments = np.zeros((len(terms) + 1,) * 2), np.zeros(len(terms) + 1)
    for rows in parts:
        weighted = (columns := design(rows)) * shares[rows]
        gram += weighted @ columns.T
        moments += weighted @ response[rows]
    scales = 1 / np.sqrt(np.maximum(np.diag(gram), 1e-300))
    sizes, directions = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = sizes > _ALIASED**1.5
    whitening = (directions[:, kept] / np.sqrt(sizes[kept])).T * scales
    values, leverage = np.empty_like(shares), np.empty_like(shares)
    for rows in parts:
        basis = whitening @ design(rows)
        values[rows] = whitening @ moments @ basis
        leverage[rows] = shares[rows] * (basis**2).sum(axis=0)
    return Fit(values, leverage, _TERM_PRICE * len(terms))
