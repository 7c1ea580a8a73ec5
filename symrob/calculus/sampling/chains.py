"""How the order of the rows makes draws depend on each other, and subsamples in that order."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from symrob.calculus.doubles import Flags
from symrob.inputs.columns import Floats
from symrob.inputs.rows import Positions

if TYPE_CHECKING:
    import pandas as pd

Selector = Positions | Flags

# Means of blocks cost one pass, and show the dependence in chains that are interleaved too.
_BLOCKS = (256, 32)
_THINNED = 2048  # rows are enough to see that a column is sorted, or that it is stuck
_SAMPLED = 2**16  # rows are enough for its spread
_ONE_WAY = 0.9  # of the steps; a column that was sorted within groups has a few that go back
_SLOW = 2  # an autocorrelation time that independent draws do not show by chance
_PLAINLY_MORE = 2.5  # a ratio of two estimates that chance gives about once in 400
_MANY_STEPS = 20  # more than a column has that holds one setting for each chain
_SHORT_CHAIN = 100  # draws. Shorter chains differ by chance, and only their joint worth counts.
_BY_CHANCE = 0.01  # how often chains that agree may be taken to differ


class Mixing(NamedTuple):
    """`time` is the number of rows that are worth one independent draw.

    `memory` is the mean lag of the autocorrelation: batches of L rows miss a share memory / L of
    the variance of a mean.
    """

    time: float = 1.0
    memory: float = 0.0
    is_sorted: bool = False

    @property
    def needs_shuffling(self) -> bool:
        """Whether sorting is all that makes neighbouring rows alike."""
        return self.is_sorted and self.time < _SLOW


class Layout(NamedTuple):
    """The `lengths` of the chains, and the `order` of the rows that puts one after another.

    It `is_timed` if the order within each chain is known to be the sampler's.
    """

    lengths: tuple[int, ...]
    order: Positions | None = None
    is_timed: bool = True


class Chains[Name: Hashable]:
    """Columns whose rows are Markov chains, one after another, or independent draws.

    Sorting destroys that order. A pandas `index` then restores it, and without one the rows count
    as independent. Only the `used` columns can show this, as another may be a clock. A `layout`
    leaves none of this to be guessed, and lets the chains be compared.
    """

    def __init__(
        self,
        columns: Mapping[Name, Floats],
        used: Sequence[Name],
        index: pd.Index | None,
        layout: Layout | None = None,
    ) -> None:
        self._layout = layout
        self._columns, self._used, self._index = columns, used, index
        self._count = len(columns[used[0]])
        self._stride = max(self._count // _THINNED, 1)
        self._effective: dict[Name, float] = {}
        self._mixing: dict[Name, Mixing] = {}
        self._rhat: dict[Name, float] = {}

    @cached_property
    def _order(self) -> Positions | None:
        if self._layout is not None:
            return self._layout.order
        index = self._index
        if index is None or index.is_monotonic_increasing or not index.is_unique:
            return None
        numbered = all(index.get_level_values(k).dtype.kind in "iu" for k in range(index.nlevels))
        if numbered and any(_sorted_steps(x[:: self._stride]) for x in self._columns.values()):
            return np.asarray(index.argsort())
        return None

    def _series(self, name: Name, stride: int) -> Floats:
        column = self._columns[name]
        return column[::stride] if self._order is None else column[self._order[::stride]]

    @cached_property
    def _were_sorted(self) -> bool:
        """A column of whole numbers does not count, as it may number the chains or the draws."""
        thinned = (self._series(name, self._stride) for name in self._used)
        return any(_sorted_steps(x) > _MANY_STEPS and (x % 1).any() for x in thinned)

    def _is_chain(self, name: Name) -> bool:
        if self._layout is not None and self._layout.is_timed:
            return True
        return not (_sorted_steps(self._series(name, self._stride)) or self._were_sorted)

    def rows(self, kept: Flags) -> Selector:
        """The rows at these places in the chains."""
        return kept if self._order is None else self._order[kept]

    def rough_effective(self, name: Name) -> float:
        """The effective number of a column's draws, at least if that is small."""
        if name not in self._effective:
            thinned = self._series(name, self._stride)
            time = _mixing(thinned).time
            is_slow = time > _SLOW and self._is_chain(name)
            self._effective[name] = len(thinned) / time if is_slow else self._count
        return self._effective[name]

    def rhat(self, name: Name) -> float:
        """How far the chains disagree, or 1 unless several long ones are known."""
        lengths = self._layout.lengths if self._layout else ()
        if len(lengths) < 2 or min(lengths) < _SHORT_CHAIN or not self._is_chain(name):
            return 1.0
        if name not in self._rhat:
            size = min(*lengths, max(_THINNED // len(lengths), _SHORT_CHAIN)) // 2 * 2
            rows = np.cumsum((0, *lengths[:-1]))[:, None] + np.outer(lengths, range(size)) // size
            kept = self._columns[name][rows if self._order is None else self._order[rows]]
            halves = kept.reshape(-1, size // 2)
            self._rhat[name] = max(map(_rank_rhat, (halves, np.abs(halves - np.median(halves)))))
        return self._rhat[name]

    def mixing(self, name: Name) -> Mixing:
        """That of the column or of its spread, which is slower in a chain that changes sides."""
        if name not in self._mixing:
            found = Mixing(is_sorted=True)
            if self._is_chain(name):
                stride = self._count // _SAMPLED + 1
                sample = self._series(name, stride)
                spread = _mixing(np.abs(sample - np.median(sample)))
                in_rows = spread._replace(memory=spread.memory * stride)
                found = _mixing(series := self._series(name, 1))
                if self._layout is not None and len(self._layout.lengths) > 1:
                    found = _between_chains(series, np.array(self._layout.lengths), found)
                found = slowest([found, in_rows])
            self._mixing[name] = found
        return self._mixing[name]


def slowest(mixings: Iterable[Mixing]) -> Mixing:
    times, memories, were_sorted = zip(*mixings, strict=True)
    return Mixing(max(times), max(memories), any(were_sorted))


def _rank_rhat(chains: Floats) -> float:
    """R-hat of the normal scores, with a chain in each row (Vehtari et al., 2021)."""
    from scipy.special import ndtri

    _, places, ties = np.unique(chains, return_inverse=True, return_counts=True)
    if len(ties) == 1:
        return 1.0
    ranks = np.cumsum(ties) - (ties - 1) / 2
    scores = ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))[places]
    within, between = scores.var(axis=1, ddof=1).mean(), scores.mean(axis=1).var(ddof=1)
    return math.sqrt(1 - 1 / chains.shape[1] + between / within) if within else math.inf


def _between_chains(series: Floats, lengths: Positions, found: Mixing) -> Mixing:
    """What the chains' means show, if they differ by more than `found` can explain."""
    from scipy.special import chdtri

    centred = series / (np.abs(series).max() or 1)
    centred -= centred.mean()
    sums, freedom = np.add.reduceat(centred, np.cumsum(lengths) - lengths), len(lengths) - 1
    squares, variance = float(sums**2 @ (1 / lengths)), float(centred.var())
    if not variance or squares <= chdtri(freedom, _BY_CHANCE) * found.time * variance:
        return found
    # An offset that lasts for a whole chain has a mean lag of a third of its length.
    return Mixing(squares / freedom / variance, max(float(lengths.mean()) / 3, found.memory))


def _mixing(series: Floats) -> Mixing:
    """From the finest blocks, unless coarser ones show plainly more, as chains that differ do."""
    sample = series[:: len(series) // _SAMPLED + 1]
    scale = float(np.abs(sample).max()) or 1.0
    variance = float(np.var(sample / scale))
    finest, *coarser = (_on_blocks(series, blocks, scale, variance) for blocks in _BLOCKS)
    return max([finest, *(found for found in coarser if found.time > _PLAINLY_MORE * finest.time)])


def _on_blocks(series: Floats, blocks: int, scale: float, variance: float) -> Mixing:
    """By the initial sequence of Geyer (1992), cut where a pair of lags is lost in the noise."""
    size = max(len(series) // blocks, 1)
    means = series[: len(series) // size * size].reshape(-1, size).mean(axis=1) / scale
    if not (variance and np.ptp(means)):
        return Mixing()
    means -= means.mean()
    correlations = np.correlate(means, means, "full")[len(means) - 1 :] / (means @ means)
    pairs = correlations[: len(means) // 2 * 2].reshape(-1, 2).sum(axis=1)
    noise = math.sqrt(2 / len(means))
    lags = np.arange(1, 2 * max(int(np.argmax(np.r_[pairs, 0] < 2 * noise)), 1))
    total = max(1 + 2 * correlations[lags].sum(), 1)
    time = total * size * np.var(means) / variance
    return Mixing(max(float(time), 1), max(float(2 * size * lags @ correlations[lags] / total), 0))


def _sorted_steps(series: Floats) -> int:
    """How often the series changes, if it nearly always does so in one direction, or else 0."""
    rises, falls = int((series[1:] > series[:-1]).sum()), int((series[1:] < series[:-1]).sum())
    return rises + falls if max(rises, falls) >= _ONE_WAY * (rises + falls) else 0


def effective_count(weights: Floats) -> float:
    """How many equally weighted draws would give as precise a mean (Kish, 1965)."""
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / (shares @ shares))


def concentration(weights: Floats) -> float:
    """How far the squared weights rest on fewer rows than the weights do. Equal ones give 0.

    A variance is a sum over squared weights, so this is how unsteady its estimate is.
    """
    shares = weights / weights.max()
    return max(1 / effective_count(shares**2) - 1 / effective_count(shares), 0)


class Simulation(Protocol):
    @property
    def count(self) -> int:
        """The number of draws."""

    @property
    def effective(self) -> float:
        """How many draws of equal weight they are worth."""

    @property
    def concentration(self) -> float:
        """How far a few large weights decide their variance."""


@dataclass(eq=False)
class Subsample:
    """While it is active, draws consist of the rows that are `kept`, counted in chain order.

    If that is None they are whole, and `columns_read` records how each column that the formula
    reads mixes, and the simulation that it belongs to.
    """

    kept: Flags | None = None
    columns_read: dict[Mixing, Simulation] = field(default_factory=dict)

    @contextmanager
    def active(self) -> Iterator[Subsample]:
        token = _active.set(self)
        try:
            yield self
        finally:
            _active.reset(token)


_active: ContextVar[Subsample | None] = ContextVar("subsample", default=None)


def active_subsample() -> Subsample | None:
    return _active.get()
