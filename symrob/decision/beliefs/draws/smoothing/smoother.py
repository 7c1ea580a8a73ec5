"""The one entry to the regressions: any weights, any scale, and a constant unless more is shown."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from symrob.calculus.sampling.chains import effective_count
from symrob.decision.beliefs.draws.smoothing.curves import Axis
from symrob.decision.beliefs.draws.smoothing.fits import EVIDENCE, within
from symrob.decision.beliefs.draws.smoothing.surfaces import surface
from symrob.inputs.columns import Floats

_WEIGHTLESS = 1e-12  # of the mean weight: such rows together could not change a digit that is shown
_FLAT = 1e-13  # of a response's size: a range that is only rounding
_LOW_ODDS = (0.003, 0.01, 0.03, 0.1, 0.3)  # the edges of bands, each about threefold
_NEIGHBOURS, _LEEWAY = 40, 3  # The mean of so many effective draws is right within this factor.


class Smoother:
    """Regressions on some columns, under weights for the rows."""

    def __init__(self, columns: Sequence[Floats], weights: Floats) -> None:
        self._columns, self._is_even = columns, weights.strides == (0,)
        self._all_shares = shares = weights / weights.sum()
        is_held = shares > _WEIGHTLESS / len(shares)
        self._held = slice(None) if is_held.all() else is_held
        self._shares = shares if is_held.all() else shares[is_held] / shares[is_held].sum()

    @cached_property
    def _axes(self) -> list[Axis]:
        axes = (Axis(x[self._held], self._shares, self._is_even) for x in self._columns)
        return [axis for axis in axes if axis.varies]

    def fit(self, response: Floats, dependence: Callable[[], float] | None) -> Floats:
        """The response's mean at each row. It has the response's own mean, and stays in its range.

        It is a constant, as a broadcast array, unless the rows show otherwise. `dependence` gives
        the number of rows that are worth an independent one. Without it, nothing need be shown.
        """
        mean, held = float(self._all_shares @ response), response[self._held]
        lower, upper = float(held.min()), float(held.max())
        constant = np.broadcast_to(min(max(mean, lower), upper), len(response))
        if upper - lower <= _FLAT * max(upper, -lower) or not self._axes:
            return constant
        (first, *others), y = self._axes, (held - mean) / (upper - lower)
        with np.errstate(under="ignore"):
            found = surface(self._axes, self._shares, y) if others else first.fit(y)
        needed = found.price + EVIDENCE
        if dependence and (found.strength <= needed or found.strength <= needed * dependence()):
            return constant
        values = mean + found.values * (upper - lower)
        return within(self._everywhere(values, mean), self._all_shares, mean, lower, upper)

    def _everywhere(self, values: Floats, mean: float) -> Floats:
        """Rows with no weight follow their neighbours on a line, and otherwise get the mean."""
        if isinstance(self._held, slice):
            return values
        if len(self._columns) == 1:
            (axis,) = self._axes
            return np.interp(self._columns[0], axis.x, values[axis.order])
        found = np.full(len(self._held), mean)
        found[self._held] = values
        return found


def mean_likelihood(columns: Sequence[Floats], prior: Floats, likelihood: Floats) -> Floats:
    """The likelihood's prior mean given the columns. It is not negative, and keeps the evidence.

    Over the evidence it is the ratio of the posterior to the prior, and so it is the odds that a
    row of their even mixture came from the posterior (Qin, 1998). That chance is bounded however
    sharp the likelihood is, and half of the mixture's bins lie where the posterior does.
    """
    evidence = prior @ likelihood / prior.sum()
    ratio = likelihood / evidence
    chance = Smoother(columns, prior * (1 + ratio)).fit(ratio / (1 + ratio), None)
    odds = np.maximum(chance / np.maximum(1 - chance, _FLAT), _LOW_ODDS[0] / 2)
    if len(columns) == 1:  # Far out, a series may turn up again where no row's likelihood does.
        odds = np.minimum(odds, _ceiling(columns[0], ratio, prior))
    # Small odds are mostly noise, so each band of them is scaled to the mass that it has.
    band = np.digitize(odds, _LOW_ODDS)
    fitted = np.bincount(band, prior * odds)
    scales = np.bincount(band, prior * likelihood) / np.where(fitted > 0, fitted, 1)
    return odds * scales[band]


def _ceiling(column: Floats, ratio: Floats, prior: Floats) -> Floats:
    """A few times the mean among each row's neighbours, unless a row with its value has more."""
    from scipy.ndimage import uniform_filter1d

    axis, rows = Axis(column, prior, is_even=False), len(prior) / effective_count(prior * ratio)
    own, width = ratio[axis.order], min(int(_NEIGHBOURS * rows), len(prior))
    total, mass = (uniform_filter1d(each, width) for each in (axis.shares * own, axis.shares))
    nearby = np.divide(total, mass, out=np.zeros_like(own), where=mass > 0)
    by_value = np.maximum.reduceat(np.maximum(_LEEWAY * nearby, own), np.flatnonzero(axis.is_new))
    return axis.unsorted(by_value[np.cumsum(axis.is_new) - 1])
