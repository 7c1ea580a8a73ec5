"""Integrals with a proved error: flint's Gauss-Legendre rule inside, germs at the ends."""

from bisect import bisect
from collections.abc import Iterable
from typing import Any

import mpmath
from flint import acb, arb, ctx, fmpq

from symrob.calculus.ball.asymptotics import ends
from symrob.calculus.ball.asymptotics.expansion import End
from symrob.calculus.ball.balls import (
    Number,
    check_time,
    is_infinite,
    plus_or_minus,
    power_of_two,
    sign,
)
from symrob.calculus.ball.expressions.evaluation import Evaluator, evaluator, value_at
from symrob.calculus.ball.expressions.smooth import Smooth, X, constant
from symrob.calculus.route import NotIntegrableError, UnresolvedError

Knot = tuple[Number, arb]  # a point, and the integral up to it from some fixed point

_SLACK_BITS = 8
_TOLERATED_LOSS_BITS = 22
_BOXES_BEFORE_RESCALING = 200
_SHARES = (0.002, 0.11, 0.3, 0.48, 0.7, 0.89, 0.998)


class Antiderivative:
    """Integrals of one function. Each starts from the nearest point of those found so far.

    A root finder's ends move less and less, so its later integrals cost almost nothing.
    """

    def __init__(self, f: Smooth) -> None:
        self._f = f
        self._chains: list[_Chain] = []

    def between(self, lower: Number, upper: Number) -> Number:
        f = self._f
        if f.primitive is not None and _vanishes(f, lower) and _vanishes(f, upper):
            first, last = (
                fmpq(0) if is_infinite(x) else value_at(f.primitive, x) for x in (lower, upper)
            )
            if _is_accurate(value := last - first):
                return value
        if f.has_wave:
            return _bound_on_wave(f, lower, upper)
        (lower, below), (upper, above) = self._sharpen(lower), self._sharpen(upper)
        for chain in self._chains:
            if chain.overlaps(lower, upper):
                value = chain.up_to(upper) - chain.up_to(lower)
                if _is_accurate(value):
                    return value + below + above
                break
        knots = _integrate(f, lower, upper, arb(0))
        self._chains.insert(0, _Chain(f, knots))
        return knots[-1][1] + below + above

    def check_convergence(self, lower: Number, upper: Number) -> None:
        f = self._f
        for point, inward, other in ((lower, 1, upper), (upper, -1, lower)):
            if not (f.primitive and _vanishes(f, point)) and ends.is_singular(f, point):
                ends.check_convergence(f, End.of(f, point, inward), other)

    def _sharpen(self, x: Number) -> tuple[Number, arb]:
        """An exact end in place of a ball, and the error that this makes."""
        if isinstance(x, arb) and not x.is_exact():
            error = plus_or_minus(evaluator(self._f, acb)(acb(x)).real * x.rad())
            if error.is_finite():
                return x.mid(), error
        return x, arb(0)


class _Chain:
    """Knots along a stretch on which the function is analytic."""

    def __init__(self, f: Smooth, knots: list[Knot]) -> None:
        self._f = f
        self._knots = knots
        self._keys = [_key(x) for x, _ in knots]
        self._tolerance = _tolerance(knots[-1][1])

    def overlaps(self, lower: Number, upper: Number) -> bool:
        return bool(_key(lower) < self._keys[-1] and _key(upper) > self._keys[0])

    def up_to(self, x: Number) -> arb:
        key = _key(x)
        index = bisect(self._keys, key)
        if index and self._keys[index - 1] == key:
            point, value = self._knots[index - 1]
            if is_infinite(x) or point is x or point == x:
                return value
        left = index == len(self._keys) or (
            index > 0 and not key - self._keys[index - 1] > self._keys[index] - key
        )
        point, value = self._knots[index - 1 if left else index]
        if left:
            value = value + _integrate(self._f, point, x, self._tolerance)[-1][1]
        else:
            value = value - _integrate(self._f, x, point, self._tolerance)[-1][1]
        self._knots.insert(index, (x, value))
        self._keys.insert(index, key)
        return value


def _is_accurate(value: Number) -> bool:
    return isinstance(value, fmpq) or value.rel_accuracy_bits() >= ctx.prec - _TOLERATED_LOSS_BITS


def _vanishes(f: Smooth, end: Number) -> bool:
    """For a function with a `primitive`: whether the end is finite, or all terms die out there."""
    rates: Any = (term.exponent.derivative.poly for term in f.terms)
    return not is_infinite(end) or all(rate[0] * sign(end) < 0 for rate in rates)


def _key(x: Number) -> arb:
    return arb(x).mid()


def _tolerance(value: arb) -> arb:
    return (abs(value) * power_of_two(_SLACK_BITS - ctx.prec)).upper()


def _integrate(f: Smooth, lower: Number, upper: Number, tolerance: arb) -> list[Knot]:
    """The integral from `lower` to a few points, the last of which is `upper`."""
    tails = [
        EndPiece(f, End.of(f, point, inward), other) if ends.is_singular(f, point) else None
        for point, inward, other in ((lower, 1, upper), (upper, -1, lower))
    ]
    start = tails[0].inner if tails[0] else lower
    stop = tails[1].inner if tails[1] else upper
    core = _gauss(f, start, stop, tolerance)
    # The radius keeps the tolerance sensible where the core cancels to nothing.
    tolerance = tolerance.max(_tolerance(core)).max(core.rad() / 16).upper()
    knots = [(lower, arb(0))]
    if tails[0]:
        knots.append((start, tails[0].integral(tolerance)))
    knots.append((stop, knots[-1][1] + core))
    if tails[1]:
        knots.append((upper, knots[-1][1] + tails[1].integral(tolerance)))
    return knots


class EndPiece:
    """The part of an integral between the point `inner` and an infinite or singular end."""

    def __init__(self, f: Smooth, end: End, other: Number) -> None:
        origin = end.point if isinstance(end.point, fmpq) else 0
        if origin:
            # With the end moved to 0, points can come as close to it as they need to.
            if origin not in f.cache:
                f.cache[origin] = f.compose(X + constant(origin))
            f, end = f.cache[origin], End(fmpq(0), end.inward)
            other = other if is_infinite(other) else other - origin
        try:
            self._tail = ends.tail(f, end, other)
        except NotIntegrableError as error:
            raise NotIntegrableError(origin or error.point) from None
        self._f, self._end = f, end
        inner = end.position(self._tail.start)
        self.inner = inner.mid().fmpq() + origin if origin else inner

    def integral(self, tolerance: arb) -> arb:
        start, beyond, sampled = self._tail
        y, rest = start, beyond(start)
        for doubling in range(96):
            if rest.rad() <= tolerance.max(_tolerance(rest.mid())) or y > power_of_two(
                4 * ctx.prec
            ):
                break
            y *= power_of_two(1 + doubling // 8)
            rest = beyond(y)
        if y is start:
            return rest
        if sampled:
            return rest + self._by_mpmath(start, y)
        lower, upper = [self._end.position(y), self._end.position(start)][:: self._end.inward]
        return rest + _gauss(self._f, lower, upper, tolerance)

    def _by_mpmath(self, start: arb, stop: arb) -> arb:
        """Without a germ nothing is proved anyway, and in log y a few smooth panels suffice."""
        bits, outward = ctx.prec, 1 if is_infinite(self._end.point) else -1

        def integrand(s: mpmath.mpf) -> mpmath.mpf:
            check_time()
            with ctx.workprec(bits + 2 * abs(int(s))):
                y = arb(s).exp().mid()
                value = value_at(self._f, self._end.position(y)) * y**outward * self._end.unit
            if not value.is_finite():
                raise UnresolvedError("a function could not be evaluated near an end of its domain")
            return mpmath.mpf((value / scale).mid())

        scale = self._tail.beyond(start).rad()
        with mpmath.workprec(bits - _SLACK_BITS):
            first, last = (mpmath.mpf(y.log().mid()) for y in (start, stop))
            cuts = [first + 2**k - 1 for k in range(int(mpmath.log(last - first + 1, 2)) + 1)]
            found, error = mpmath.quad(
                integrand, [*cuts, last], method="gauss-legendre", error=True
            )
        return (arb(found) + plus_or_minus(arb(error) + _tolerance(arb(found)))) * scale


class _ScaleMissedError(Exception):
    """The integrand is far larger somewhere than the tolerance supposed. It holds a better one."""


def _suitable(integrand: Evaluator, places: Iterable[tuple[acb, arb]]) -> arb:
    """A tolerance for an integrand, from its values at points that stand for some widths."""
    parts = [integrand(x).real * width for x, width in places]
    floors = [_tolerance(p.abs_lower()).max(p.rad()).upper() for p in parts if p.is_finite()]
    return max(floors, default=arb(0))


def _gauss(f: Smooth, lower: Number, upper: Number, tolerance: arb) -> arb:
    integrand, a, b = evaluator(f, acb, often=True), acb(lower), acb(upper)
    if tolerance.is_zero():
        # Without a first guess at the scale, flint refines parts that turn out not to matter.
        width = (b - a).real
        tolerance = _suitable(integrand, ((a + width * share, width / 64) for share in _SHARES))
    while True:
        try:
            return _by_flint(integrand, a, b, tolerance)
        except _ScaleMissedError as missed:
            (tolerance,) = missed.args


def _by_flint(integrand: Evaluator, a: acb, b: acb, tolerance: arb) -> arb:
    failures: list[BaseException] = []
    boxes: list[acb] = []
    wide = ctx.prec // 2

    def watch(box: acb) -> None:
        boxes.append(box)
        if len(boxes) == _BOXES_BEFORE_RESCALING:
            # flint goes by the integral's size, which is no guide if a narrow peak cancels.
            better = _suitable(integrand, ((z.mid(), z.real.rad() / 64) for z in boxes[::4]))
            if better > tolerance * 2**20:
                raise _ScaleMissedError(better)
            boxes.clear()

    def callback(z: acb, bounding: bool) -> Any:
        # flint cannot pass an exception on, so it is held until the integration has returned.
        try:
            # A wide ball that is not for an ellipse's bound is a subinterval of the real line.
            if not (bounding or failures) and z.rel_accuracy_bits() < wide:
                watch(z)
            if bounding and not failures:
                check_time()
            return acb(0) if failures else integrand(z)
        except BaseException as failure:
            failures.append(failure)
            return acb(0)

    try:
        result = acb.integral(
            callback,
            a,
            b,
            rel_tol=power_of_two(_SLACK_BITS - ctx.prec),
            abs_tol=tolerance,
            # Finding the nodes of a very high degree takes long, and cannot be interrupted.
            deg_limit=min(60 + ctx.prec // 2, 200 + ctx.prec // 5),
            eval_limit=100_000 + 200 * ctx.prec,
            depth_limit=20_000,
            use_heap=True,
        ).real
    except SystemError as error:
        # Ctrl-C can land as the callback is entered, where no handler of ours stands yet.
        failures.append(error)
    if failures:
        raise _first_cause(failures[0])
    if not result.is_finite():
        raise UnresolvedError("an integrand has a singularity that could not be resolved")
    return result


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, SystemError) and error.__cause__:
        error = error.__cause__
    return error


def _bound_on_wave(f: Smooth, lower: Number, upper: Number) -> arb:
    """Only bounds are known for f, so the same holds for its integral."""
    total = arb(0)
    for end, other in ((End.of(f, lower, 1), upper), (End.of(f, upper, -1), lower)):
        if is_infinite(end.point):
            start, beyond, _ = ends.tail(f, end, other)
            total += beyond(start)
            edge = end.position(start)
            lower, upper = (edge, upper) if end.inward > 0 else (lower, edge)
    return sum((values * width for values, width in ends.slices(f, lower, upper)), total)
