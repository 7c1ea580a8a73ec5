"""Regression on one column: a short series, with jumps at places that are found from the data.

The series is a few powers and then cosines (Eubank and Speckman, 1990), cut where Mallows's (1973)
criterion is least. Jumps enter as in the partial splines of Wahba (1984). All choices are made on
the means of some 150 bins, so the rows are only sorted once and passed over a few times.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symrob.decision.beliefs.draws.smoothing.events import Event, rare_event
from symrob.decision.beliefs.draws.smoothing.fits import EVIDENCE, Fit, centred
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Positions

_BINS = 128  # of equal weight. Besides, those in the tails shrink to a single row,
_TAIL_RATIO = 1.6  # each by this factor, so that a heavy tail is followed to its end.
_LIGHTEST = 1e-9  # a bin's share of the weight, below which its mean would be lost in rounding
_TERMS = (20, 64)  # The longer series is tried only if the shorter one is nearly used up.
# In units of the noise's variance. Mallows's 2 for a term would overfit one series in four, and a
# jump must outdo the best that noise offers among all of its places.
_TERM_PRICE, _JUMP_PRICE = 3.0, 14.0
_EVENT_PRICE = 5.0  # Noise then gives a rare event once in 30,000 tries.
_FOLLOWED = 0.9  # of an event's size: a curve that has this much needs no step
_LONG_SERIES = 10  # terms; most smooth curves need fewer
_MOST_JUMPS = 12
_SHORTEST_STEP = 3  # rows; fewer are outliers
_FEW_LEVELS, _FULL_LEVEL = 12, 20  # So few values with so many rows each get their own means.
_MANY_VALUES = 100  # A column with more is no code for categories.
_QUIET = 1e-20  # of the response's variance: what rounding leaves of an exact fit


class Axis:
    """One column in rising order, with the rows' `shares` of the weight, all of them positive."""

    def __init__(self, column: Floats, shares: Floats, is_even: bool) -> None:
        self.order: Positions = np.argsort(column)
        self.x = column[self.order]
        self.shares = shares if is_even else shares[self.order]
        self.is_new = np.r_[True, self.x[1:] > self.x[:-1]]
        self.levels = int(np.count_nonzero(self.is_new))

    @property
    def varies(self) -> bool:
        return len(self.bins.starts) > 1

    def unsorted[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        found = np.empty_like(values)
        found[self.order] = values
        return found

    @cached_property
    def bins(self) -> _Bins:
        """Equal values share a bin."""
        x, count = self.x, len(self.x)
        if self.levels <= _BINS:
            return _Bins(self, np.flatnonzero(self.is_new))
        reached = np.cumsum(self.shares)
        steps = np.arange(np.log(count / _BINS * 4) / np.log(_TAIL_RATIO))
        tail = (np.round(_TAIL_RATIO**steps) + 0.5) / count
        marks = np.r_[tail, np.arange(4, _BINS - 3) / _BINS, 1 - tail + 1 / count]
        values = x[np.searchsorted(reached, marks).clip(max=count - 1)]
        left, right = np.searchsorted(x, values), np.searchsorted(x, values, "right")
        ends = right[(reached[right - 1] - reached[left] + self.shares[left] > 1 / _BINS)]
        ends = ends[ends < count]
        return _Bins(self, np.unique(np.r_[0, left, ends]))

    def repeats(self, response: Floats) -> float:
        """How often a draw recurs, as after resampling, where its copies are no new evidence."""
        if not _MANY_VALUES < self.levels < len(self.x):
            return 1.0
        if np.diff(response[self.order])[~self.is_new[1:]].any():
            return 1.0
        copies = np.add.reduceat(self.shares, np.flatnonzero(self.is_new))
        return float(copies @ copies / (self.shares @ self.shares))

    def fit(self, response: Floats) -> Curve:
        """The best curve other than a constant through a centred response."""
        y, repeats = response[self.order], self.repeats(response)
        curve, event = self._curve(y, repeats), rare_event(y, self.is_new)
        if event is None or event.strength / repeats <= _EVENT_PRICE + EVIDENCE:
            return curve
        if repeats > 1 and np.ptp(self.x[event.rows]) == np.ptp(y[event.rows]) == 0:
            return curve  # Copies of one row, however many, are one draw.
        is_followed = curve.fit.values[event.rows].sum() / y[event.rows].sum() > _FOLLOWED
        if is_followed and curve.is_evident:
            return replace(curve, strength=max(curve.strength, event.strength / repeats))
        return self._with_event(y, event, repeats)

    def _curve(self, y: Floats, repeats: float) -> Curve:
        shares = self.shares
        found, jumps = _Search(self, y, repeats).fit()
        strength = found.strength(y, shares) / repeats
        seeming = (shares @ found.values**2) / (shares @ shares * (shares @ y**2))
        if strength <= found.price + EVIDENCE and seeming > EVIDENCE:
            # A wild row may have bent the curve. It counts for less once its miss is known.
            found, jumps = _Search(self, y, repeats, found.misses(y) ** 2).fit()
            strength = max(found.strength(y, shares), self._trend(y) + found.price) / repeats
        return Curve(self, found, self.x[jumps], strength)

    def _with_event(self, y: Floats, event: Event, repeats: float) -> Curve:
        """A step for the rows of the event, on a curve through what it leaves, if one shows."""
        inside = np.zeros(len(y), int)
        inside[event.rows] = 1
        masses = np.bincount(inside, self.shares)
        values = (np.bincount(inside, self.shares * y) / masses)[inside]
        jumps, strength = self.x[1:][np.diff(inside) != 0], event.strength / repeats
        if (rest := y - values).any() and (curve := self._curve(rest, repeats)).is_evident:
            values = values + np.where(inside, 0, curve.fit.values)
            jumps, strength = np.union1d(jumps, curve.jumps), strength + curve.strength
        return Curve(self, Fit(values, self.shares / masses[inside], _EVENT_PRICE), jumps, strength)

    def _trend(self, y: Floats) -> float:
        """The strength of a plain rise or bend, less its price. No wild row can mislead it."""
        bins = self.bins
        angles = np.pi * (np.cumsum(bins.masses) - bins.masses / 2)
        waves = (centred(np.cos(k * angles), bins.masses) for k in (1, 2))
        scores = (np.repeat(wave, bins.sizes) * self.shares * y for wave in waves)
        return max(float(s.sum() ** 2 / (s @ s or 1)) for s in scores) - _TERM_PRICE


@dataclass(frozen=True, eq=False)
class Curve:
    """A fit in the order of its axis. `jumps` has the least value after each of them."""

    axis: Axis
    fit: Fit
    jumps: Floats
    strength: float

    @property
    def price(self) -> float:
        return self.fit.price

    @property
    def is_evident(self) -> bool:
        return self.strength > self.price + EVIDENCE

    @cached_property
    def values(self) -> Floats:
        return self.axis.unsorted(self.fit.values)


class _Bins:
    """Runs of the sorted rows, which begin at `starts`."""

    def __init__(self, axis: Axis, starts: Positions) -> None:
        masses = np.add.reduceat(axis.shares, starts)
        if (is_light := masses < _LIGHTEST).any():
            starts = np.r_[0, starts[~is_light][1:]]
            masses = np.add.reduceat(axis.shares, starts)
        self.axis, self.starts, self.masses = axis, starts, masses
        self.ends = np.r_[starts[1:], len(axis.x)]
        self.sizes, self.roots = self.ends - starts, np.sqrt(masses)
        self.centres = np.clip(self.means(axis.x), axis.x[starts], axis.x[self.ends - 1])
        self.unevenness = self.means(axis.shares)  # 1 / count, for equal weights
        self._bases: dict[tuple[int, ...], Floats] = {}

    def means(self, values: Floats) -> Floats:
        means: Floats = np.add.reduceat(self.axis.shares * values, self.starts) / self.masses
        return means

    @cached_property
    def _powers(self) -> list[Floats]:
        """The terms that may lead a series: none, a line, or a polynomial on one of two scales."""
        x = self.centres
        low, middle, high = x[[len(x) // 4, len(x) // 2, -1 - len(x) // 4]]
        line = (x - middle) / np.abs(x - middle).max()
        tamed = np.log(x) if x[0] > 0 else np.arcsinh((x - middle) / (high - low or x[-1] - x[0]))
        tamed = tamed - tamed[len(x) // 2]
        scales = (line, 0), (line, 1), (line, 4), (tamed / (np.abs(tamed).max() or 1), 3)
        return [np.vander(scale, degree + 1, increasing=True)[:, 1:] for scale, degree in scales]

    def bases(self, jumps: list[int], terms: int) -> Floats:
        """For each kind of series, orthonormal columns: a constant, the steps, and its terms."""
        if (key := (terms, *jumps)) not in self._bases:
            count = len(self.starts)
            steps = self.starts[:, None] >= np.array([0, *jumps])
            places = (np.arange(count) + 0.5) * (np.pi / count)
            cosines = np.cos(np.outer(places, np.arange(1, terms + 1)))
            width = min(steps.shape[1] + terms, count)
            designs = [np.hstack([steps, powers, cosines])[:, :width] for powers in self._powers]
            self._bases[key] = np.linalg.qr(np.array(designs) * self.roots[:, None]).Q
        return self._bases[key]

    def spread(self, heights: Floats, jumps: list[int]) -> Floats:
        """The heights at the centres, joined by lines except across a jump."""
        x, cuts = self.axis.x, [0, *sorted(jumps), len(self.axis.x)]
        parts = zip(pairwise(cuts), pairwise(np.searchsorted(self.starts, cuts)), strict=True)
        return np.concatenate(
            [np.interp(x[a:b], self.centres[i:j], heights[i:j]) for (a, b), (i, j) in parts]
        )


class _Series(NamedTuple):
    """The best series with some jumps. Its `merit` is what it explains, less its terms' price."""

    bins: _Bins
    jumps: list[int]
    basis: Floats
    heights: Floats
    price: float
    merit: float


class _Search:
    """Adds jumps for as long as they pay. `squares` are the rows' squared errors, if known."""

    def __init__(self, axis: Axis, y: Floats, repeats: float, squares: Floats | None = None):
        self.axis, self.y, self.repeats, self.squares = axis, y, repeats, squares
        self.terms = _TERMS[0]
        self._use(axis.bins)

    def _use(self, bins: _Bins) -> None:
        """`noise` is the variance of each bin's mean, times its mass."""
        self.bins, self.means = bins, bins.means(self.y)
        scatter = bins.means((self.y - np.repeat(self.means, bins.sizes)) ** 2)
        own, total = bins.unevenness / bins.masses, bins.masses @ (self.means**2 + scatter)
        freedom = bins.masses @ (1 - own)
        if self.repeats > 1 or freedom < 1 / 2:  # Neighbours must stand in for a bin's other rows.
            steps = np.diff(self.y[self.axis.is_new])
            pooled = max(float(np.mean(steps**2)) / 2, bins.masses @ scatter)
        else:
            pooled = bins.masses @ scatter / freedom
        if self.squares is not None:
            scatter = bins.means(self.squares)
        variances = np.maximum(scatter, max(pooled, _QUIET * total))
        self.noise = variances * bins.unevenness * self.repeats
        self.unit = float(bins.masses @ self.noise)

    def fit(self) -> tuple[Fit, list[int]]:
        """In the order of the axis, with the rows that come just after its jumps."""
        best, cut = self._series([])
        while cut is not None and len(best.jumps) < _MOST_JUMPS:
            if cut not in self.bins.starts:
                self._use(_Bins(self.axis, np.union1d(self.bins.starts, [cut])))
            if cut in best.jumps or cut not in self.bins.starts:
                self._use(best.bins)
                break
            found, cut = self._series([*best.jumps, cut])
            if found.merit - best.merit <= _JUMP_PRICE * self.unit:
                self._use(best.bins)
                break
            best = found
        bins, heights, price = best.bins, best.heights, best.price
        leverage = (best.basis**2).sum(axis=1)
        count = len(bins.starts)
        if count == self.axis.levels:
            unpaid = _TERM_PRICE * (count - 1) - _JUMP_PRICE * len(best.jumps)
            is_saturated = bins.masses @ self.means**2 - unpaid * self.unit > best.merit
            if is_saturated or (count <= _FEW_LEVELS and bins.sizes.min() >= _FULL_LEVEL):
                heights, leverage = self.means, np.ones(count)
                price = _TERM_PRICE * (count - 1) if is_saturated else price
        rows = self.axis.shares * np.repeat(leverage / bins.masses, bins.sizes)
        values = bins.spread(heights, best.jumps)
        if best.basis.shape[1] > _LONG_SERIES:  # Lines between means would flatten its bends.
            values = bins.spread(2 * heights - bins.means(values), best.jumps)
        return Fit(values, rows, price), best.jumps

    def _series(self, jumps: list[int]) -> tuple[_Series, int | None]:
        """The best with these jumps, and the row before which one more would pay, if any."""
        bins, first = self.bins, max(len(jumps), 1)
        bases = bins.bases(jumps, self.terms)
        coefficients = (bins.roots * self.means) @ bases
        prices = _TERM_PRICE * (self.noise @ bases**2)
        prices[:, : len(jumps) + 1] = 0
        merits = np.cumsum(coefficients**2 - prices, axis=1)
        kind, last = np.unravel_index(np.argmax(merits[:, first:]), merits[:, first:].shape)
        width = int(last) + first + 1
        if width - len(jumps) > self.terms * 0.7 and self.terms < _TERMS[-1]:
            self.terms = _TERMS[-1]
            return self._series(jumps)
        basis = bases[kind, :, :width]
        price = _JUMP_PRICE * len(jumps) + _TERM_PRICE * (width - len(jumps) - 1)
        merit = merits[kind, width - 1]
        heights = basis @ coefficients[kind, :width] / bins.roots
        found = _Series(bins, jumps, basis, heights, price, merit)
        cut = self._next_jump(bases, coefficients, merits[:, None] - merit, jumps)
        if cut is None and width - len(jumps) > _LONG_SERIES:
            # A jump in the middle of a bin is blurred enough for a long series to imitate it.
            short = merits[:, None, : first + 3] - merits[:, : first + 3].max()
            cut = self._next_jump(
                bases[..., : first + 3], coefficients[:, : first + 3], short, jumps
            )
        return found, cut

    def _next_jump(
        self, bases: Floats, coefficients: Floats, merits: Floats, jumps: list[int]
    ) -> int | None:
        """Tries a step after each bin, beside every length of every series at once."""
        bins = self.bins
        overlaps = np.cumsum(bases * bins.roots[:, None], axis=1)[:, :-1]
        sums = np.cumsum(bins.masses * self.means)[:-1, None]
        sums = sums - np.cumsum(overlaps * coefficients[:, None], axis=2)
        below = np.cumsum(bins.masses)[:-1, None]
        norms = below - np.cumsum(overlaps**2, axis=2)
        # A step's noise is that of its lighter side, or of the bins beside it.
        total = np.cumsum(bins.masses * self.noise)[:-1, None]
        above = np.maximum(1 - below, _LIGHTEST)
        noise = total / below * above + (self.unit - total) / above * below
        noise = np.maximum(noise, (self.noise[1:, None] + self.noise[:-1, None]) / 2)
        gains = sums**2 / np.maximum(norms, _LIGHTEST) - _JUMP_PRICE * noise + merits
        rooms = np.abs(bins.starts[1:, None] - np.array([0, *jumps, len(self.y)])).min(axis=1)
        gains[:, rooms < _SHORTEST_STEP] = gains[:, :, : len(jumps)] = -np.inf
        kind, edge, last = np.unravel_index(np.argmax(gains), gains.shape)
        if gains[kind, edge, last] <= 0:
            return None
        drop = sums[kind, edge, last] / max(norms[kind, edge, last], _LIGHTEST)
        rest = (coefficients[kind] - drop * overlaps[kind, edge])[: last + 1]
        return self._located(
            int(edge), float(drop), bases[kind, :, : last + 1] @ rest / bins.roots, jumps
        )

    def _located(self, edge: int, drop: float, smooth: Floats, jumps: list[int]) -> int:
        """The row near a bin's end at which a drop onto the smooth curve fits best."""
        bins, axis = self.bins, self.axis
        around, nearest = bins.ends[edge], np.array([0, *jumps, len(self.y)])
        start = max(bins.starts[max(edge - 1, 0)], nearest[nearest < around].max())
        stop = min(bins.ends[min(edge + 2, len(smooth) - 1)], nearest[nearest > around].min())
        inner = (bins.starts >= start) & (bins.starts < stop)
        rows = slice(start, stop - 1)
        rest = self.y[rows] - np.interp(axis.x[rows], bins.centres[inner], smooth[inner])
        costs = np.cumsum(axis.shares[rows] * drop * (drop - 2 * rest))
        return int(start + 1 + np.argmin(np.where(axis.is_new[start + 1 : stop], costs, np.inf)))
