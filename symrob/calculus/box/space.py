"""A box of several dimensions on one route. It holds no points."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb, fmpq

from symrob.calculus.box.shapes import ANY, Span, Spans
from symrob.calculus.doubles import Doubles, Flags
from symrob.calculus.doubles.expressions.arrays import compiled_in_logs
from symrob.calculus.number import ByNumber, Ends, Number
from symrob.calculus.route import NoClosedFormError, Route

IN_DOUBLES = "with several unknowns, what the rules do not reach is computed in doubles"
MAX_NESTED = 3  # unknowns for cubature, whose cost grows 200 times with each
MODERATE = 30  # up to this far out, a nan or an overflow is not due to the doubles
_SIMPLE = 10**9  # a longer fraction comes from a search, and is not worth any algebra
_PROBES = 4096  # points at which a sign is tried where the form does not tell it
_PROBED_LOGS = 30  # they reach from exp(-30) to exp(30), though most are far nearer to 1


class Box:
    """`guides` are the densities that matter on it: the prior, and then the posterior."""

    def __init__(
        self,
        route: Route,
        variables: Sequence[sp.Symbol],
        ends: list[Ends],
        guides: Sequence[sp.Expr] = (),
    ) -> None:
        self.route, self.variables, self.ends = route, list(variables), ends
        self.guides = tuple(guides)
        self.constants: dict[sp.Symbol, Number] = {}
        self._symbols: ByNumber[sp.Symbol] = ByNumber()

    def face(self, variables: Sequence[sp.Symbol]) -> Box:
        """The box of some of the unknowns, with the same constants."""
        ends = dict(zip(self.variables, self.ends, strict=True))
        face = Box(self.route, variables, [ends[x] for x in variables])
        face.constants, face._symbols = self.constants, self._symbols
        return face

    def held_by(self, expression: sp.Basic) -> list[sp.Symbol]:
        symbols = expression.free_symbols
        return [x for x in self.variables if x in symbols]

    def symbol_for(self, x: Number) -> sp.Expr:
        """What stands for one of the route's numbers inside expressions. A simple one is itself."""
        if isinstance(x, fmpq) and x.q < _SIMPLE and abs(x.p) < _SIMPLE**2:
            return sp.Rational(int(x.p), int(x.q))
        if isinstance(x, int | sp.Rational):
            return sp.Rational(x)
        symbol = self._symbols.get(x, lambda _: sp.Dummy("k", real=True))
        self.constants[symbol] = x
        return symbol

    def in_doubles(self, expression: sp.Expr, moved: sp.Symbol | None = None) -> sp.Expr:
        """With numbers for its parameters and constants. `moved` is at the top of its ball."""
        self.route.require_digits(IN_DOUBLES)
        values = {}
        for symbol in expression.free_symbols & self.constants.keys():
            ball = arb(self.constants[symbol])
            value = ball.upper() if symbol is moved else ball.mid()
            values[symbol] = sp.Float(value.str(20, radius=False))
        return self.route.substituted(expression).xreplace(values)

    @cached_property
    def spans(self) -> dict[sp.Symbol, Span]:
        def double(end: Number, unknown: float) -> float:
            try:
                return self.route.to_float(end)
            except NoClosedFormError:
                return unknown

        pairs = zip(self.variables, self.ends, strict=True)
        return {x: (double(lower, ANY[0]), double(upper, ANY[1])) for x, (lower, upper) in pairs}

    @cached_property
    def forms(self) -> Spans:
        return Spans(self.spans)

    @cached_property
    def limits(self) -> Doubles:
        return np.array([[self.route.to_float(end) for end in ends] for ends in self.ends])

    def shown(self, point: Doubles) -> str:
        return ", ".join(f"{s} = {x:.4g}" for s, x in zip(self.variables, point, strict=True))

    def probes(self, count: int = _PROBES) -> Doubles:
        """Seeded points all over it, at every scale: a row for each unknown."""
        random = np.random.default_rng(0)
        scales = np.geomspace(1, _PROBED_LOGS, count)
        logs = scales * random.uniform(-1, 1, (len(self.variables), count))
        sides = random.choice([-1.0, 1.0], logs.shape)
        lower, upper = self.limits.T[:, :, None]
        with np.errstate(invalid="ignore"):
            between = lower + (upper - lower) / (1 + np.exp(-logs))
        above = np.where(np.isinf(upper), lower + np.exp(logs), between)
        below = np.where(np.isinf(upper), sides * np.exp(logs), upper - np.exp(logs))
        return np.where(np.isinf(lower), below, above)

    def where_not_positive(self, expression: sp.Expr) -> str | None:
        """Some point at which it is negative or undefined, for a message.

        Only the factors whose form leaves that open are tried, in the unknowns that they hold.
        """
        factors = sp.Mul.make_args(self.route.substituted(expression))
        doubtful = sp.Mul(*(factor for factor in factors if self.forms.sign(factor) <= 0))
        if self.forms.sign(doubtful) > 0:
            return None
        face = self.face(self.held_by(doubtful) or self.variables[:1])
        points = face.probes()
        signs, logs = compiled_in_logs(self.in_doubles(doubtful), face.variables)(*points)
        # Far out on an infinite axis, a nan may be due to the doubles, and does not count.
        lower, upper = face.limits.T[:, :, None]
        near = np.isfinite(upper - lower) | (np.abs(points - np.clip(0, lower, upper)) < MODERATE)
        bad = (is_undefined(signs, logs) & near.all(axis=0)) | ((signs < 0) & (logs > -np.inf))
        return face.shown(most_central(points[:, bad])) if bad.any() else None


def is_undefined(signs: Doubles, logs: Doubles) -> Flags:
    return (np.isnan(signs) | np.isnan(logs)) & (logs != -np.inf)


def most_central(points: Doubles) -> Doubles:
    return points[:, np.abs(points).sum(axis=0).argmin()]
