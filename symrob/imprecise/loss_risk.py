"""The risk of any loss that is written in SymPy."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.splitting import JUMPS
from symrob.imprecise import black_box
from symrob.imprecise.envelopes import Box, Envelope
from symrob.imprecise.intervals import Intervals, infinite_upper_risk
from symrob.imprecise.losses import of_residual
from symrob.imprecise.paving import Paving
from symrob.imprecise.rules import LOWER, MIDDLE, UPPER, Hull
from symrob.imprecise.searched_risk import SearchedRisk
from symrob.imprecise.weights import first_alike
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import declared_range

Array = Any


_ROUGH_ROWS = 4000


class LossRisk(SearchedRisk):
    def __init__(
        self,
        loss: sp.Expr,
        columns: Mapping[sp.Symbol, Intervals],
        names: Sequence[sp.Symbol],
        weights: Array,
    ) -> None:
        real = {s: sp.Dummy(s.name, real=True) for s in (*columns, *names)}
        self.loss, self.names, self.symbols = (
            loss.xreplace(real),
            list(names),
            [real[s] for s in names],
        )
        self.limits = np.array([declared_range(name) for name in names], dtype=float)
        self._columns = {real[symbol]: column for symbol, column in columns.items()}
        self.imprecise = [
            symbol for symbol, column in self._columns.items() if not column.is_precise
        ]
        self.is_precise = not self.imprecise
        self.has_kinks = loss.has(sp.Abs, sp.Max, sp.Min, *JUMPS)
        self.envelope = self.envelope_of(self.loss)
        self._first_alike = first_alike(list(columns.values()))
        self._use(weights)

    def _use(self, weights: Array) -> None:
        self.weights, weights = weights, np.bincount(self._first_alike, weights, len(weights))
        self._rows = rows = slice(None) if weights.all() else np.flatnonzero(weights)
        self.box: Box = {s: (c.lower[rows], c.upper[rows]) for s, c in self._columns.items()}
        self.shares = weights[rows] / weights.sum()
        for name in ("_found", "middle", "_sample"):
            self.__dict__.pop(name, None)

    def reweighted(self, weights: Array) -> LossRisk:
        self.trials(), self.is_convex(LOWER)
        other = copy.copy(self)
        other.hints = self._found
        other._use(weights)
        return other

    def with_precise(self, values: list[Array], weights: Floats | None = None) -> LossRisk:
        """The same rows, with these values as their representative data."""
        other = copy.copy(self)
        if weights is not None:
            merged = np.bincount(self._first_alike, weights, len(weights))
            other.shares = merged[self._rows] / weights.sum()
        other.__dict__.update(
            middle=values, _found={}, hints=self._found if self.is_convex(MIDDLE) else None
        )
        other.__dict__.pop("_sample", None)
        return other

    def envelope_of(self, expression: sp.Expr) -> Envelope:
        return Envelope(expression, list(self._columns), self.imprecise, self.symbols)

    @cached_property
    def middle(self) -> list[Array]:
        return [Intervals(*ends).representative() for ends in self.box.values()]

    def _mean(self, box: Box, middle: Any, shares: Array, point: Array, side: int) -> float:
        losses = (
            self.envelope.value(middle, point)
            if side == MIDDLE
            else self.envelope(box, point, side)
        )
        with np.errstate(all="ignore"):
            value = float(np.sum(losses * shares))
        return np.inf if np.isnan(value) else value

    def at(self, point: Array, side: int) -> float:
        return self._mean(
            self.box, self.middle if side == MIDDLE else None, self.shares, point, side
        )

    @cached_property
    def _sample(self) -> tuple[Box, list[Array], Array]:
        count = len(self.shares)
        if count <= _ROUGH_ROWS:
            return self.box, self.middle, self.shares
        rows = np.random.default_rng(0).choice(count, _ROUGH_ROWS, p=self.shares)
        box = {symbol: (lower[rows], upper[rows]) for symbol, (lower, upper) in self.box.items()}
        return box, [x[rows] for x in self.middle], np.full(_ROUGH_ROWS, 1 / _ROUGH_ROWS)

    def roughly(self, point: Array, side: int) -> float:
        return self._mean(*self._sample, point, side)

    def trials(self) -> Array:
        return self._trials

    @cached_property
    def _trials(self) -> Array:
        ends = [
            np.r_[lower, upper, x]
            for (lower, upper), x in zip(self._sample[0].values(), self._sample[1], strict=True)
        ]
        ends = [values[np.isfinite(values)] for values in ends]
        if len(self.names) == 1:
            near = [
                np.r_[np.quantile(v, np.linspace(0, 1, 61)), np.linspace(v.min(), v.max(), 61)]
                for v in ends
            ]
            powers = np.geomspace(1e-4, 1e4, 9)
            points = np.unique(np.concatenate([*near, -powers, powers, [0]]))[:, None]
        else:
            values = [
                0.0,
                1.0,
                -1.0,
                *(x for v in ends for x in (*np.quantile(v, [0.1, 0.5, 0.9]), v.std())),
            ]
            if (count := len(self.names)) == 2:
                points = np.array(list(product(values, repeat=2)))
            else:
                drawn = np.random.default_rng(0).choice(values, (200, count))
                points = np.r_[np.zeros((1, count)), np.ones((1, count)), drawn]
        inside = ((points > self.limits[:, 0]) & (points < self.limits[:, 1])).all(axis=1)
        return points[inside]

    @cached_property
    def _convexity(self) -> dict[int, bool]:
        return {}

    def is_convex(self, side: int) -> bool:
        """Whether each row's loss passes a test of convexity on chords between the trial points."""
        if side not in self._convexity:
            rng, trials = np.random.default_rng(0), self.trials()
            box = {
                symbol: (lower[:200], upper[:200])
                for symbol, (lower, upper) in self._sample[0].items()
            }
            middle = [x[:200] for x in self._sample[1]]

            def losses(point: Array) -> Array:
                return (
                    self.envelope(box, point, LOWER)
                    if side == LOWER
                    else self.envelope.value(middle, point)
                )

            def sags(first: Array, second: Array) -> bool:
                with np.errstate(all="ignore"):
                    chord = (losses(first) + losses(second)) / 2
                    return not (
                        losses((first + second) / 2) > chord + 1e-9 * np.abs(chord) + 1e-300
                    ).any()

            chords = trials[rng.integers(len(trials), size=(30 if side == LOWER else 150, 2))]
            self._convexity[side] = (side == MIDDLE or self.envelope.exact) and all(
                sags(*chord) for chord in chords
            )
        return self._convexity[side]

    def refuse_infinite(self, side: int) -> None:
        unbounded = np.any([column.unbounded for column in self._columns.values()], axis=0)
        if side == UPPER and len(rows := np.flatnonzero(unbounded & (self.weights > 0))):
            raise infinite_upper_risk(rows)
        super().refuse_infinite(side)

    def ordinary_estimates(self, undominated: bool) -> Hull:
        return black_box.hull(self, undominated)

    def enclosure(self, attained: Floats) -> Floats:
        found = black_box.enclosure_of_location(self, attained)
        return super().enclosure(attained) if found is None else found

    def is_undominated(self, point: Array) -> bool:
        return black_box.is_undominated(self, point)

    def along(self, point: Array, direction: Array, values: list[Array]) -> Array:
        """The rate at which each row's loss changes as the parameters move in a direction."""
        return sum(d * s.value(values, point) for d, s in zip(direction, self.slopes, strict=True))

    @cached_property
    def slopes(self) -> list[Envelope]:
        """The loss's derivative in each parameter."""
        return [self.envelope_of(self.derivative(symbol)) for symbol in self.symbols]

    def derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.loss.diff(symbol).replace(sp.DiracDelta, lambda *_: sp.S.Zero)


def symbolic_risk(
    loss: Any,
    y: Intervals,
    covariates: list[Intervals],
    weights: Array,
    kind: Any = None,
    width: float = 0.0,
) -> Any:
    """The same model as a loss in SymPy."""
    response, *xs = data = sp.symbols(f"x:{len(covariates) + 1}", cls=sp.Dummy, real=True)
    betas = sp.symbols(f"b:{len(data)}", cls=sp.Dummy, real=True)
    predictor = betas[0] + sum(b * x for b, x in zip(betas[1:], xs, strict=True))
    if isinstance(loss, str) and loss == "logistic":
        expression = response * of_residual(loss, predictor) + (1 - response) * of_residual(
            loss, -predictor
        )
    else:
        expression = of_residual(loss, response - predictor, width)
    return (kind or OfPredictor)(
        expression, dict(zip(data, (y, *covariates), strict=True)), betas, weights
    )


class OfPredictor(LossRisk):
    """A loss of intercept + Σ slope · x. The data are the response and then the covariates."""

    def along(self, point: Array, direction: Array, values: list[Array]) -> Array:
        change = sum(map(np.multiply, direction[1:], values[1:]), direction[0])
        return self.slopes[0].value(values, point) * change

    def scores(self, y: Floats, predictor: Floats) -> Floats:
        """How fast each row's loss falls as its predictor grows."""
        zeros = [0.0] * (len(self.names) - 1)
        return -self.slopes[0].value([y, *zeros], [predictor, *zeros])

    def paved(self, attained: Floats) -> Floats | None:
        y, *covariates = (Intervals(*ends) for ends in self.box.values())
        unbounded = np.isinf(attained).any() or any(x.unbounded.any() for x in covariates)
        if unbounded or not self.is_convex(MIDDLE):
            return None
        estimate = self.minimum(MIDDLE).point
        return Paving(self.scores, y, covariates, self.shares, estimate).ends(attained)

    def enclosure(self, attained: Floats) -> Floats:
        paved = self.paved(attained)
        return super().enclosure(attained) if paved is None else paved
