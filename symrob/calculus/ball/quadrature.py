"""Integrals with a proved error: flint's Gauss-Legendre rule inside, germs at the ends.

The rule bounds its remainder by the integrand's size on an ellipse around each subinterval, where
it has to be analytic (Petras, 2002; Johansson, 2018).
"""

from bisect import bisect
from collections.abc import Callable, Iterable

import mpmath
from flint import acb, arb, ctx, fmpq

from symrob.calculus.ball import balls, ends
from symrob.calculus.ball.balls import Real, is_infinite, plus_or_minus, power_of_two, sign
from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.expressions.evaluation import constant_value, evaluator, value_at
from symrob.calculus.ball.expressions.smooth import Smooth, Waves, X, constant
from symrob.calculus.route import NotIntegrableError, UnresolvedError

Integrand = Callable[[acb], acb]
Knot = tuple[Real, arb]  # a point, and the integral up to it from some fixed point

# These steer the effort. Whatever their values, the ball holds the integral.
_SLACK_BITS = 8  # Rounding errors take this many, so asking for them would never end.
_TOLERATED_LOSS_BITS = 22  # If a difference loses more, it is integrated afresh.
_BOXES_BEFORE_RESCALING = 200  # An ordinary integral needs far fewer.
_SHARES = (0.002, 0.11, 0.3, 0.48, 0.7, 0.89, 0.998)  # to guess a scale; off the round numbers
_MAX_TAIL_STEPS = 96  # The steps grow, so these reach some 600 doublings out.


class Antiderivative:
    """Integrals of one function. Each starts from the nearest point of those found so far.

    A root finder's ends move less and less, so its later integrals cost almost nothing.
    """

    def __init__(self, f: Smooth) -> None:
        self._f = f
        self._known: list[_Knots] = []

    def between(self, lower: Real, upper: Real) -> Real:
        f = self._f
        if f.antiderivative and _has_closed_form(f, lower) and _has_closed_form(f, upper):
            first = fmpq(0) if is_infinite(lower) else value_at(f.antiderivative, lower)
            last = fmpq(0) if is_infinite(upper) else value_at(f.antiderivative, upper)
            if _is_accurate(value := last - first):
                return value
        if Waves.UNKNOWN in f.waves:
            return _bound_on_wave(f, lower, upper)
        (lower, below), (upper, above) = _exact_end(f, lower), _exact_end(f, upper)
        for knots in self._known:
            if knots.overlaps(lower, upper):
                value = knots.up_to(upper) - knots.up_to(lower)
                if _is_accurate(value):
                    return value + below + above
                break
        found = _integrate(f, lower, upper, arb(0))
        self._known.insert(0, _Knots(f, found))
        return found[-1][1] + below + above


def check_convergence(f: Smooth, lower: Real, upper: Real) -> None:
    """Raise as the integral would, at less cost."""
    for side, point in enumerate((lower, upper)):
        if not _has_closed_form(f, point) and ends.is_singular(f, point):
            ends.check_convergence(f, End.both(f, lower, upper)[side])


def _exact_end(f: Smooth, x: Real) -> tuple[Real, arb]:
    """An exact end in place of a ball, and the error that this makes."""
    if isinstance(x, arb) and not x.is_exact():
        error = plus_or_minus(evaluator(f, acb)(acb(x)).real * x.rad())
        if error.is_finite():
            return x.mid(), error
    return x, arb(0)


class _Knots:
    """Knots along a stretch on which the function is analytic."""

    def __init__(self, f: Smooth, knots: list[Knot]) -> None:
        self._f = f
        self._knots = knots
        self._keys = [_key(x) for x, _ in knots]
        self._tolerance = _tolerance(knots[-1][1])

    def overlaps(self, lower: Real, upper: Real) -> bool:
        return bool(_key(lower) < self._keys[-1] and _key(upper) > self._keys[0])

    def up_to(self, x: Real) -> arb:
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


def _is_accurate(value: Real) -> bool:
    needed = ctx.prec - _TOLERATED_LOSS_BITS
    return not isinstance(value, arb) or value.rel_accuracy_bits() >= needed


def _has_closed_form(f: Smooth, end: Real) -> bool:
    """Whether it has an `antiderivative`, which vanishes at the end if that is infinite."""
    rates = (constant_value(term.exponent.derivative) for term in f.terms)
    is_known = f.antiderivative is not None
    return is_known and (not is_infinite(end) or all(rate * sign(end) < 0 for rate in rates))


def _key(x: Real) -> arb:
    return arb(x).mid()


def _tolerance(value: arb) -> arb:
    return (abs(value) * power_of_two(_SLACK_BITS - ctx.prec)).upper()


def _integrate(f: Smooth, lower: Real, upper: Real, tolerance: arb) -> list[Knot]:
    """The integral from `lower` to a few points, the last of which is `upper`."""
    first, last = (
        EndPiece(f, end) if ends.is_singular(f, end.point) else None
        for end in End.both(f, lower, upper)
    )
    start, stop = first.inner if first else lower, last.inner if last else upper
    core = _gauss(f, start, stop, tolerance)
    # The radius keeps the tolerance sensible where the core cancels to nothing.
    tolerance = tolerance.max(_tolerance(core)).max(core.rad() / 16).upper()
    knots = [(lower, arb(0))]
    if first:
        knots.append((start, first.integral(tolerance)))
    knots.append((stop, knots[-1][1] + core))
    if last:
        knots.append((upper, knots[-1][1] + last.integral(tolerance)))
    return knots


class EndPiece:
    """The part of an integral between the point `inner` and an infinite or singular end."""

    def __init__(self, f: Smooth, end: End) -> None:
        origin = end.point if isinstance(end.point, fmpq) else 0
        if origin:
            # With the end moved to 0, points can come as close to it as they need to.
            f = f.once(Smooth.compose, X + constant(origin))
            other = end.other if is_infinite(end.other) else end.other - origin
            end = End(fmpq(0), other, end.inward)
        try:
            self._tail = ends.tail(f, end)
        except NotIntegrableError as error:
            raise NotIntegrableError(origin or error.point) from None
        self._f, self._end = f, end
        inner = end.position(self._tail.start)
        self.inner = arb(inner).mid().fmpq() + origin if origin else inner

    def integral(self, tolerance: arb) -> arb:
        start, beyond, sampled = self._tail
        y, rest = start, beyond(start)
        for doubling in range(_MAX_TAIL_STEPS):
            is_known = rest.rad() <= tolerance.max(_tolerance(rest.mid()))
            if is_known or y > power_of_two(4 * ctx.prec):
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
        bits, is_far, unit = ctx.prec, is_infinite(self._end.point), self._end.unit

        def integrand(s: mpmath.mpf) -> mpmath.mpf:
            balls.check_time()
            with ctx.workprec(bits + 2 * abs(int(s))):
                y = arb(s).exp().mid()
                value = value_at(self._f, self._end.position(y)) * (y * unit if is_far else 1 / y)
            if not arb(value).is_finite():
                raise UnresolvedError("a function could not be evaluated near an end of its domain")
            return mpmath.mpf((value / scale).mid())

        scale = self._tail.beyond(start).rad()
        # A steep integrand magnifies the rounding error of the ends' logarithms.
        with ctx.workprec(2 * bits), mpmath.workprec(2 * bits):
            first, last = (mpmath.mpf(y.log().mid()) for y in (start, stop))
            panels = int(mpmath.log(last - first + 1, 2)) + 1
            cuts = [*(first + 2**k - 1 for k in range(panels)), last]
        with mpmath.workprec(bits - _SLACK_BITS):
            found, error = mpmath.quad(integrand, cuts, method="gauss-legendre", error=True)
        return (arb(found) + plus_or_minus(arb(error) + _tolerance(arb(found)))) * scale


class _ScaleMissedError(Exception):
    """The integrand is far larger somewhere than the tolerance supposed."""

    def __init__(self, better_tolerance: arb) -> None:
        self.better_tolerance = better_tolerance


def _tolerance_from_values(integrand: Integrand, places: Iterable[tuple[acb, arb]]) -> arb:
    """A tolerance for an integrand, from its values at points that stand for some widths."""
    parts = [integrand(x).real * width for x, width in places]
    floors = [_tolerance(p.abs_lower()).max(p.rad()).upper() for p in parts if p.is_finite()]
    return max(floors, default=arb(0))


def _gauss(f: Smooth, lower: Real, upper: Real, tolerance: arb) -> arb:
    integrand, a, b = evaluator(f, acb, often=True), acb(lower), acb(upper)
    if tolerance.is_zero():
        # Without a first guess at the scale, flint refines parts that turn out not to matter.
        width = (b - a).real
        places = ((a + width * share, width / 64) for share in _SHARES)
        tolerance = _tolerance_from_values(integrand, places)
    while True:
        try:
            return _by_flint(integrand, a, b, tolerance)
        except _ScaleMissedError as missed:
            tolerance = missed.better_tolerance


def _by_flint(integrand: Integrand, a: acb, b: acb, tolerance: arb) -> arb:
    failures: list[BaseException] = []
    boxes: list[acb] = []
    wide = ctx.prec // 2

    def watch(box: acb) -> None:
        boxes.append(box)
        if len(boxes) == _BOXES_BEFORE_RESCALING:
            # flint goes by the integral's size, which is no guide if a narrow peak cancels.
            places = ((z.mid(), z.real.rad() / 64) for z in boxes[::4])
            if (better := _tolerance_from_values(integrand, places)) > tolerance * 2**20:
                raise _ScaleMissedError(better)
            boxes.clear()

    def callback(z: acb, bounding: bool) -> acb:
        # flint cannot pass an exception on, so it is held until the integration has returned.
        try:
            # A wide ball that is not for an ellipse's bound is a subinterval of the real line.
            if not (bounding or failures) and z.rel_accuracy_bits() < wide:
                watch(z)
            if bounding and not failures:
                balls.check_time()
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
        cause = failures[0]
        while isinstance(cause, SystemError) and cause.__cause__:
            cause = cause.__cause__
        raise cause
    if not result.is_finite():
        raise UnresolvedError("an integrand has a singularity that could not be resolved")
    return result


def _bound_on_wave(f: Smooth, lower: Real, upper: Real) -> arb:
    """Only bounds are known for f, so the same holds for its integral."""
    total = arb(0)
    for end in End.both(f, lower, upper):
        if is_infinite(end.point):
            start, beyond, _ = ends.tail(f, end)
            total += beyond(start)
            edge = end.position(start)
            lower, upper = (edge, upper) if end.inward > 0 else (lower, edge)
    return sum((values * width for values, width in ends.slices(f, lower, upper)), total)
