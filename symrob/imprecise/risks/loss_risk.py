"""The risk of any loss that is written in SymPy."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.doubles.expressions.arrays import compiled_in_logs
from symrob.calculus.doubles.search import Minimum
from symrob.calculus.functions.splitting import JUMPS
from symrob.errors import InputError
from symrob.imprecise.data.intervals import Intervals, infinite_upper_risk
from symrob.imprecise.data.weights import first_alike
from symrob.imprecise.estimators.rules import LOWER, MIDDLE, UPPER, Hull
from symrob.imprecise.risks import black_box
from symrob.imprecise.risks.envelopes import Box, Envelope, finite_box
from symrob.imprecise.risks.loss_domain import MAGNITUDES, domain_of
from symrob.imprecise.risks.losses import of_residual
from symrob.imprecise.risks.searched_risk import SearchedRisk
from symrob.imprecise.solvers.paving import Paving
from symrob.inputs.columns import Floats
from symrob.inputs.expressions import declared_range

Array = Any


_ROUGH_ROWS = 4000
_NEAR_CHORDS = 60
# A search that ends this many times lower than all the trial points has run into a pole.
_POLE_DEPTH = 1e9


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
        self._columns = {real[symbol]: column for symbol, column in columns.items()}
        self.imprecise = [
            symbol for symbol, column in self._columns.items() if not column.is_precise
        ]
        self.is_precise = not self.imprecise
        self.has_kinks = loss.has(sp.Abs, sp.Max, sp.Min, *JUMPS)
        self.envelope = self.envelope_of(self.loss)
        self._first_alike = first_alike(list(columns.values()))
        self._use(weights)
        declared = np.array([declared_range(name) for name in names], dtype=float)
        domains = [
            domain_of(self.loss, symbol, ends, list(self.box), self._examples)
            for symbol, ends in zip(self.symbols, declared, strict=True)
        ]
        self.limits = np.array([(domain.lower, domain.upper) for domain in domains])
        self._has_fixed_domain = all(domain.is_fixed for domain in domains)

    def _use(self, weights: Array) -> None:
        self.weights, weights = weights, np.bincount(self._first_alike, weights, len(weights))
        self._rows = rows = slice(None) if weights.all() else np.flatnonzero(weights)
        self.box: Box = {s: (c.lower[rows], c.upper[rows]) for s, c in self._columns.items()}
        self.shares = weights[rows] / weights.sum()
        for name in ("_found", "middle", "_sample"):
            self.__dict__.pop(name, None)

    def reweighted(self, weights: Array) -> LossRisk:
        self.trials(), self.is_convex(LOWER), self.rising_slope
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

    @cached_property
    def _examples(self) -> list[list[Floats]]:
        """Three sets of compatible data: the middles, the lower ends and the upper ends."""
        box, middle, _ = self._sample
        return [middle, *map(list, zip(*finite_box(box).values(), strict=True))]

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
            # A scale or a rate may be at any distance from the end of its range.
            near += [
                end + side * MAGNITUDES for end, side in zip(self.limits[0], (1, -1), strict=True)
            ]
            if np.isfinite(self.limits).all():
                near.append(np.linspace(self.limits[0, 0], self.limits[0, 1], 21))
            points = np.unique(np.concatenate([*near, -powers, powers, [0]]))[:, None]
        else:
            values = [
                0.0,
                1.0,
                -1.0,
                *(x for v in ends for x in (*np.quantile(v, [0.1, 0.5, 0.9]), v.std())),
            ]
            if np.isfinite(self.limits).any():
                # Shares, variances and rates.
                spreads = [v.std() or 1 for v in ends]
                values += [0.1, 0.3, *np.square(spreads), *np.reciprocal(spreads, dtype=float)]
            if (count := len(self.names)) == 2:
                points = np.array(list(product(values, repeat=2)))
            else:
                drawn = np.random.default_rng(0).choice(values, (200, count))
                points = np.r_[np.zeros((1, count)), np.ones((1, count)), drawn]
        inside = ((points > self.limits[:, 0]) & (points < self.limits[:, 1])).all(axis=1)
        return points[inside]

    @cached_property
    def steps(self) -> Floats:
        """Near the end of a parameter's range, its own size counts and not the data's."""
        if len(self.names) > 1 or np.isinf(self.limits).all():
            return np.asarray(super().steps)
        trials = self.trials()
        best = int(np.argmin([self.roughly(point, MIDDLE) for point in trials]))
        if not 0 < best < len(trials) - 1 or self._is_level(trials[best - 1 : best + 2]):
            return np.asarray(super().steps)
        room = np.abs(self.limits - trials[best]).min()
        return np.minimum(np.maximum(super().steps, trials[best] - trials[best - 1]), room / 2)

    def _is_level(self, points: Floats) -> bool:
        risks = [self.roughly(point, MIDDLE) for point in points]
        return bool(np.allclose(risks, risks[1], rtol=1e-12, atol=0))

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
        factor, rest = slope.as_independent(*self.box, as_Add=False)
        trials = self.trials().T[:, :, None]
        signs, _ = compiled_in_logs(factor, self.symbols)(*trials)
        if not (abs(signs[0, 0]) == 1 and (signs == signs[0, 0]).all()):
            return None
        found = self.envelope_of(int(signs[0, 0]) * rest)
        for values in self._examples:
            slopes = found.value(values, trials)
            if not (slopes[1:] >= slopes[:-1] * (1 - 1e-12 * np.sign(slopes[:-1]))).all():
                return None
        # Across a jump the risk need not follow its slope.
        return None if self.loss.has(*JUMPS, sp.tan) else found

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
                    between = losses((first + second) / 2)
                    between = np.where(np.isnan(between), np.inf, between)
                    return not (between > chord + 1e-9 * np.abs(chord) + 1e-300).any()

            chords = trials[rng.integers(len(trials), size=(30 if side == LOWER else 150, 2))]
            if side == LOWER and self.envelope.exact and not self.is_precise:
                # Where the best data jump from end to end there is a ridge, which long chords miss.
                ranked = trials[np.argsort([self.roughly(point, MIDDLE) for point in trials])]
                among = np.geomspace(2, len(ranked), _NEAR_CHORDS).astype(int).clip(1, len(ranked))
                chords = np.r_[chords, ranked[rng.integers(among[:, None], size=(len(among), 2))]]
            self._convexity[side] = (side == MIDDLE or self.envelope.exact) and all(
                sags(*chord) for chord in chords
            )
        return self._convexity[side]

    def minimum(self, side: int) -> Minimum:
        best = super().minimum(side)
        powers = self.loss.atoms(sp.Pow)
        if best.value < 0 and any(p.exp.is_negative and p.has(*self.symbols) for p in powers):
            risks = np.array([self.roughly(point, side) for point in self.trials()])
            depth = np.abs(np.quantile(risks[np.isfinite(risks)], [0, 0.5])).max()
            if best.value < -_POLE_DEPTH * depth:
                raise InputError(
                    "The risk falls without end where the loss divides by 0, so there is no "
                    "estimate. If a parameter is a scale or a rate, declare it with positive=True."
                )
        return best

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
        # SymPy differentiates |x - log(m)| as a complex modulus unless it knows that m is positive.
        positive = self.limits[self.symbols.index(symbol), 0] >= 0
        inside = sp.Dummy(positive=True) if positive else symbol
        slope = self.loss.xreplace({symbol: inside}).diff(inside).xreplace({inside: symbol})
        return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)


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
