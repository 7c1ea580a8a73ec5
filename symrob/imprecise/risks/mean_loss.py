"""The mean of a loss in SymPy as a function of its parameters: its domain, values and slopes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled, compiled_in_logs
from symrob.calculus.doubles.search import Minimum
from symrob.calculus.functions.splitting import JUMPS
from symrob.errors import InputError
from symrob.imprecise.intervals import Intervals, infinite_upper_risk
from symrob.imprecise.risks.base import LOWER, MIDDLE, UPPER, SearchedRisk, Side
from symrob.imprecise.risks.envelopes import REACH, Box, Columns, Envelope, Symbols, finite_box
from symrob.imprecise.sample import first_alike
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import declared_range
from symrob.inputs.rows import Positions

# Enough rows to rank the trial points, and to show a row's loss that is not convex.
_ROUGH_ROWS, _CONVEXITY_ROWS = 4000, 200
# Chords in a test of convexity. The lower risk is dearer, and gets some more near its minimum.
_CHORDS, _NEAR_CHORDS = {MIDDLE: 150, LOWER: 30}, 60
# A search that ends this many times lower than all the trial points has run into a pole.
_POLE_DEPTH = 1e9
# One for each power of ten that a scale or a rate is likely to have.
_MAGNITUDES = 10.0 ** np.arange(-24, 25)
# These narrow a power of ten down to the last digit of a double.
_HALVINGS = 60
# On a line: trials for each column, both at its quantiles and evenly across its range.
_PER_COLUMN = 61
# With three parameters or more, a full grid would have thousands of points.
_DRAWN = 200


@dataclass(frozen=True, eq=False)
class BoxData:
    """Each row's box of compatible data, one representative point in it, and its share."""

    box: Box
    middle: Columns
    shares: Floats

    def rows(self, chosen: slice | Positions) -> BoxData:
        """Those rows alone, with equal shares."""
        box = {symbol: (ends[0][chosen], ends[1][chosen]) for symbol, ends in self.box.items()}
        count = len(self.shares[chosen])
        return BoxData(box, [x[chosen] for x in self.middle], np.full(count, 1 / count))

    @cached_property
    def thinned(self) -> BoxData:
        if (count := len(self.shares)) <= _ROUGH_ROWS:
            return BoxData(self.box, self.middle, self.shares)
        return self.rows(np.random.default_rng(0).choice(count, _ROUGH_ROWS, p=self.shares))

    @property
    def is_bounded(self) -> bool:
        return all(np.isfinite(end).all() for ends in self.box.values() for end in ends)

    def examples(self, reach: float = REACH) -> list[Columns]:
        """Three sets of compatible data: the middles, the lower ends and the upper ends."""
        return [self.middle, *map(list, zip(*finite_box(self.box, reach).values(), strict=True))]


class MeanLoss(SearchedRisk):
    """All of a risk but the sets of the black box and of dominance, which are built on this."""

    def __init__(
        self, loss: sp.Expr, columns: Mapping[sp.Symbol, Intervals], names: Symbols, weights: Floats
    ) -> None:
        super().__init__()
        real = {s: sp.Dummy(s.name, real=True) for s in (*columns, *names)}
        self.expression = loss.xreplace(real)
        self.names, self.symbols = names, [real[s] for s in names]
        self._columns = {real[symbol]: column for symbol, column in columns.items()}
        self.imprecise = [s for s, column in self._columns.items() if not column.is_precise]
        self.is_precise = not self.imprecise
        self.has_kinks = loss.has(sp.Abs, sp.Max, sp.Min, *JUMPS)
        self.envelope = self._envelope_of(self.expression)
        self._convexity: dict[Side, bool] = {}
        self._first_alike = first_alike(list(columns.values()))
        self._weigh(weights)
        self._examples = self.data.thinned.examples()
        declared = np.array([declared_range(symbol) for symbol in names], dtype=float)
        domains = [
            _domain_of(self.expression, symbol, ends, list(self._columns), self._examples)
            for symbol, ends in zip(self.symbols, declared, strict=True)
        ]
        self.limits = np.array([ends for ends, _ in domains])
        self._has_fixed_domain = all(is_fixed for _, is_fixed in domains)

    # The data

    def _weigh(self, weights: Floats) -> None:
        """Merge equal rows, and leave out those without weight."""
        self._weights, merged = weights, np.bincount(self._first_alike, weights, len(weights))
        self._used = used = slice(None) if merged.all() else np.flatnonzero(merged)
        box = {s: (column.lower[used], column.upper[used]) for s, column in self._columns.items()}
        middle = [Intervals(*ends).representative() for ends in box.values()]
        self.data = BoxData(box, middle, merged[used] / merged.sum())

    def reweighted(self, weights: Floats) -> Self:
        # What these find holds for any weights, so they are worked out once and copied.
        _ = self.trials, self.is_convex(LOWER), self.rising_slope
        other = self._copy(warm=True)
        other._weigh(weights)
        return other

    def with_precise(self, values: Columns, weights: Floats | None = None) -> Self:
        """The same rows, with these values as their representative data."""
        other, shares = self._copy(warm=self.is_convex(MIDDLE)), self.data.shares
        if weights is not None:
            merged = np.bincount(self._first_alike, weights, len(weights))
            shares = merged[self._used] / weights.sum()
        other.data = BoxData(self.data.box, values, shares)
        return other

    # Values

    def _envelope_of(self, expression: sp.Expr) -> Envelope:
        return Envelope(expression, list(self._columns), self.imprecise, self.symbols)

    def _losses(self, data: BoxData, point: Floats, side: Side) -> Floats:
        if side == MIDDLE:
            return self.envelope.value(data.middle, point)
        return self.envelope.extreme(data.box, point, side)

    def _mean(self, data: BoxData, point: Floats, side: Side) -> float:
        losses = self._losses(data, point, side)
        with np.errstate(all="ignore"):
            value = float(np.sum(losses * data.shares))
        return np.inf if np.isnan(value) else value

    def at(self, point: Floats, side: Side) -> float:
        return self._mean(self.data, point, side)

    def roughly(self, point: Floats, side: Side) -> float:
        return self._mean(self.data.thinned, point, side)

    # The search

    @cached_property
    def trials(self) -> Floats:
        data = self.data.thinned
        values = [np.r_[*ends, x] for ends, x in zip(data.box.values(), data.middle, strict=True)]
        return _trial_points([x[np.isfinite(x)] for x in values], self.limits)

    def _scan(self, side: Side) -> Floats:
        return np.array([self.roughly(point, side) for point in self.trials])

    @cached_property
    def steps(self) -> Floats:
        """Near the end of a parameter's range, its own size counts and not the data's."""
        usual, trials = super().steps, self.trials
        if len(self.names) > 1 or np.isinf(self.limits).all():
            return usual
        risks = self._scan(MIDDLE)
        best = int(risks.argmin())
        is_inside = 0 < best < len(trials) - 1
        if not is_inside or np.allclose(risks[best - 1 : best + 2], risks[best], 1e-12, 0):
            return usual
        room = np.abs(self.limits - trials[best]).min()
        return np.minimum(np.maximum(usual, trials[best] - trials[best - 1]), room / 2)

    def minimum(self, side: Side) -> Minimum:
        best, powers = super().minimum(side), self.expression.atoms(sp.Pow)
        if best.value < 0 and any(p.exp.is_negative and p.has(*self.symbols) for p in powers):
            risks = self._scan(side)
            depth = np.abs(np.quantile(risks[np.isfinite(risks)], [0, 0.5])).max()
            if best.value < -_POLE_DEPTH * depth:
                raise InputError(
                    "The risk falls without end where the loss divides by 0, so there is no "
                    "estimate. If a parameter is a scale or a rate, declare it with positive=True."
                )
        return best

    def infinite_risk(self, side: Side) -> InputError:
        unbounded = np.any([column.unbounded for column in self._columns.values()], axis=0)
        if side == UPPER and len(rows := np.flatnonzero(unbounded & (self._weights > 0))):
            return infinite_upper_risk(rows)
        return InputError(
            "The risk is infinite or undefined for every parameter. Check the loss and the data."
        )

    # Convexity

    def is_convex(self, side: Side) -> bool:
        """Whether each row's loss passes a test of convexity on chords between the trial points."""
        if side not in self._convexity:
            can_tell = side == MIDDLE or self.envelope.exact
            # A maximum of convex losses is convex.
            self._convexity[side] = can_tell and self._is_below_chords(min(side, MIDDLE))
        return self._convexity[side]

    def _is_below_chords(self, side: Side) -> bool:
        rng, data = np.random.default_rng(0), self.data.thinned.rows(slice(_CONVEXITY_ROWS))
        chords = self.trials[rng.integers(len(self.trials), size=(_CHORDS[side], 2))]
        if side == LOWER and not self.is_precise:
            # Where the best data jump from end to end there is a ridge, which long chords miss.
            ranked = self.trials[np.argsort(self._scan(MIDDLE))]
            among = np.geomspace(2, len(ranked), _NEAR_CHORDS).astype(int).clip(1, len(ranked))
            chords = np.r_[chords, ranked[rng.integers(among[:, None], size=(len(among), 2))]]
        with np.errstate(all="ignore"):
            for first, second in chords:
                chord = (self._losses(data, first, side) + self._losses(data, second, side)) / 2
                between = self._losses(data, (first + second) / 2, side)
                between = np.where(np.isnan(between), np.inf, between)
                if (between > chord + 1e-9 * np.abs(chord) + 1e-300).any():
                    return False
        return True

    # Slopes

    def derivative(self, symbol: sp.Symbol) -> sp.Expr:
        # SymPy differentiates |x - log(m)| as a complex modulus unless it knows that m is positive.
        positive = self.limits[self.symbols.index(symbol), 0] >= 0
        inside = sp.Dummy(positive=True) if positive else symbol
        slope = self.expression.xreplace({symbol: inside}).diff(inside).xreplace({inside: symbol})
        return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)

    @cached_property
    def slopes(self) -> list[Envelope]:
        """The loss's derivative in each parameter."""
        return [self._envelope_of(self.derivative(symbol)) for symbol in self.symbols]

    def gradients(self, values: Columns, point: Floats) -> Floats:
        """A column for each row of these precise data."""
        return np.stack([slope.value(values, point) for slope in self.slopes])

    def along(self, point: Floats, direction: Floats, values: Columns) -> Floats:
        """The rate at which each row's loss changes as the parameters move in a direction."""
        return np.tensordot(direction, self.gradients(values, point), 1)

    @cached_property
    def rising_slope(self) -> Envelope | None:
        """With one parameter, a positive multiple of the slope that grows with it, if there is one.

        Then the risk falls and then rises, whatever the data are. The slope of a convex loss will
        do. Others, such as that of a normal variance, do once a factor without data is taken out.
        """
        if len(self.names) > 1 or not self._has_fixed_domain:
            return None
        if self.is_convex(MIDDLE):
            return self.slopes[0]
        slope = sp.factor_terms(sp.together(self.derivative(self.symbols[0])))
        factor, rest = slope.as_independent(*self._columns, as_Add=False)
        trials = self.trials.T[:, :, None]
        signs, _ = compiled_in_logs(factor, self.symbols)(*trials)
        if not (abs(signs[0, 0]) == 1 and (signs == signs[0, 0]).all()):
            return None
        found = self._envelope_of(int(signs[0, 0]) * rest)
        for values in self._examples:
            slopes = found.value(values, trials)
            if not (slopes[1:] >= slopes[:-1] * (1 - 1e-12 * np.sign(slopes[:-1]))).all():
                return None
        # Across a jump the risk need not follow its slope.
        return None if self.expression.has(*JUMPS, sp.tan) else found


# Where to look for the parameters


def _radicands(loss: sp.Expr) -> Iterator[sp.Expr]:
    """The expressions that must not be negative."""
    for node in sp.preorder_traversal(loss):
        if isinstance(node, sp.log | sp.loggamma) or (node.is_Pow and not node.exp.is_integer):
            yield node.args[0]
        elif isinstance(node, sp.asin | sp.acos | sp.atanh):
            yield 1 - node.args[0] ** 2
        elif isinstance(node, sp.acosh):
            yield node.args[0] - 1


def _domain_of(
    loss: sp.Expr, parameter: sp.Symbol, declared: Floats, data: Symbols, samples: list[Columns]
) -> tuple[Floats, bool]:
    """Where, within its declared range, the loss is real for one of these samples of the data.

    It gives the closed hull, and whether that is one interval which is the same for all the data.
    """
    radicands = [
        compiled(radicand, [*data, parameter])
        for radicand in set(_radicands(loss))
        if radicand.free_symbols - set(data) == {parameter} and not radicand.is_nonnegative
    ]
    # A branch of a Piecewise need not be real where another one applies, so the whole is asked.
    alone = loss.free_symbols - set(data) == {parameter}
    if not radicands or (loss.has(sp.Piecewise) and not alone):
        return declared, True
    whole = compiled(loss, [*data, parameter]) if loss.has(sp.Piecewise) else None

    def is_real(*values: Floats | float) -> bool:
        negative = np.any([f(*values) < 0 for f in radicands], axis=0)
        return not (negative & ~np.isfinite(whole(*values)) if whole else negative).any()

    def real_for(value: float) -> list[bool]:
        return [is_real(*sample, value) for sample in samples]

    def last_real(inside: float, outside: float) -> float:
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if any(real_for(middle)) else (inside, middle)
        return inside

    extremes = [end(column) for sample in samples for column in sample for end in (np.min, np.max)]
    grid = np.unique(np.r_[-_MAGNITUDES, 0, _MAGNITUDES, extremes].clip(*declared))
    real = np.array([real_for(value) for value in grid])
    if not len(inside := np.flatnonzero(real.any(axis=1))):
        return declared, False
    first, last = inside[[0, -1]]
    lower = last_real(grid[first], grid[first - 1]) if first else declared[0]
    upper = last_real(grid[last], grid[last + 1]) if last + 1 < len(grid) else declared[1]
    return np.array([lower, upper]), bool(real[first : last + 1].all())


def _trial_points(columns: list[Floats], limits: Floats) -> Floats:
    """One point in each row, strictly within the limits. `columns` hold finite values of data."""
    points = _on_line(columns, limits[0]) if len(limits) == 1 else _in_space(columns, limits)
    return points[((points > limits[:, 0]) & (points < limits[:, 1])).all(axis=1)]


def _on_line(columns: list[Floats], limits: Floats) -> Floats:
    powers = np.geomspace(1e-4, 1e4, 9)
    parts = [-powers, powers, np.zeros(1)]
    parts += [np.quantile(x, np.linspace(0, 1, _PER_COLUMN)) for x in columns]
    parts += [np.linspace(x.min(), x.max(), _PER_COLUMN) for x in columns]
    # A scale or a rate may be at any distance from the end of its range.
    parts += [limits[0] + _MAGNITUDES, limits[1] - _MAGNITUDES]
    if np.isfinite(limits).all():
        parts.append(np.linspace(limits[0], limits[1], 21))
    return np.unique(np.concatenate(parts))[:, None]


def _in_space(columns: list[Floats], limits: Floats) -> Floats:
    values = [0.0, 1.0, -1.0]
    values += [value for x in columns for value in (*np.quantile(x, [0.1, 0.5, 0.9]), x.std())]
    if np.isfinite(limits).any():
        # Shares, variances and rates.
        spreads = [x.std() or 1 for x in columns]
        values += [0.1, 0.3, *np.square(spreads), *np.reciprocal(spreads, dtype=float)]
    if (count := len(limits)) == 2:
        return np.array(list(product(values, repeat=2)))
    drawn = np.random.default_rng(0).choice(values, (_DRAWN, count))
    return np.r_[np.zeros((1, count)), np.ones((1, count)), drawn]
