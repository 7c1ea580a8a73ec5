"""The root of a monotone function inside a bracket, to the working precision."""

from collections.abc import Callable, Sequence

from flint import arb, ctx

from symrob.calculus.ball.balls import Real, between, check_time, is_infinite, power_of_two
from symrob.calculus.route import UnresolvedError

Sample = tuple[arb, arb]

_INTERPOLATION_POINTS = 4  # More would hardly raise the order of convergence, which stays below 2.
_SLACK_BITS = 6  # The last bits of f are rounding errors, so those of its root cannot be had.
_SLOPE_STEP = 2.0**-26  # half of a double's digits, as usual for a difference quotient


def root_between(
    f: Callable[[arb], arb],
    lower: Real,
    upper: Real,
    known: Sequence[Sample] = (),
    bits: int | None = None,
    start: arb | None = None,
) -> arb:
    """A ball that holds the point where f turns from negative to positive.

    The ends are never evaluated, so they may be infinite or singular. `known` are (x, f(x)) pairs
    to start from, and `start` is a guess. Inverse interpolation gives the speed, and bisection the
    guarantee, as in Brent (1973). With `bits`, it stops at that accuracy and may return a point,
    which is no enclosure.
    """
    bracket = _Bracket(f, lower, upper)
    samples = list(known)
    tolerance = power_of_two(-(bits or ctx.prec - _SLACK_BITS))
    steps = [arb.pos_inf()] * 2
    for _ in range(8 * ctx.prec):
        x = _interpolate(samples[-_INTERPOLATION_POINTS:])
        if start is not None and len(samples) < 2:
            # The guess, and then a short step from it towards the root, give the slope.
            x, step = start, steps[-1]
            if samples:
                x = (start + abs(start) * (-1 if samples[0][1] > 0 else 1) * _SLOPE_STEP).mid()
        elif x is not None:
            last, height = samples[-1]
            least = abs(x) * tolerance
            if abs(x - last) < least:
                if bits and bracket.holds(x) and abs(x - samples[-2][0]) < abs(x) / 16:
                    return x
                # Step just across, to close the bracket from the other side.
                x = (last - least if height > 0 else last + least).mid()
            step = abs(x - last).mid()
        if x is None or not (bracket.holds(x) and 2 * step <= steps[-2]):
            x, step, start = bracket.split(), arb.pos_inf(), None
            steps.append(step)
            if not bracket.holds(x):
                break
        steps.append(step)
        y = bracket.probe(x)
        if y.is_zero() or (bits and y.contains(0)):
            return x
        if y.contains(0):
            bracket.close_around(x, abs(x) * tolerance + _noise(x, y, samples))
            break
        if bracket.upper - bracket.lower < 4 * abs(x) * tolerance:
            break
        samples.append((x, y.mid()))
    return bracket.ball()


def root_near(
    f: Callable[[arb], arb],
    start: arb,
    step: arb,
    limits: tuple[arb, arb],
    bits: int | None = None,
    slope: arb | None = None,
) -> arb | None:
    """As `root_between`, for the root next to `start`. None if there is none within the limits.

    The first stride is `step`, or what a rough `slope` of f suggests.
    """
    first = arb(f(start))
    if bits and first.contains(0):
        return start
    step = step if slope is None else step + 1.25 * first.abs_upper() / slope
    samples, ends = [(start, first.mid())], []
    for direction, limit in zip((-1, 1), limits, strict=True):
        x, y, stride = start, first, step
        while not y * direction > 0:
            room = (limit - x) * direction * (1 - power_of_two(-20))
            if not room > abs(limit - start) * power_of_two(-10):
                return None
            last, height = x, y
            x = (x + direction * stride.min(room)).mid()
            y = arb(f(x))
            samples.append((x, y.mid()))
            secant = 1.125 * y / (height - y) * abs(x - last)
            stride = secant.mid() if secant > 0 and secant.rel_accuracy_bits() > 1 else 8 * stride
            stride = stride.max(abs(x - start) / 8)
        ends.append(x)
    return root_between(f, ends[0], ends[1], samples, bits)


class _Bracket:
    """Ends that move only to points where the sign of f is certain."""

    def __init__(self, f: Callable[[arb], arb], lower: Real, upper: Real) -> None:
        self._f = f
        self.lower = lower if is_infinite(lower) else arb(lower)
        self.upper = upper if is_infinite(upper) else arb(upper)
        self._shrink = 1

    def holds(self, x: arb) -> bool:
        return bool(x > self.lower and x < self.upper)

    def split(self) -> arb:
        lower, upper = self.lower, self.upper
        if lower < 0 < upper:
            return arb(0)
        far = upper if lower == 0 else lower if upper == 0 else None
        if far is None or is_infinite(far):
            return between(lower, upper)
        # Next to 0 the root may be of any order of magnitude.
        point = (far * power_of_two(-self._shrink)).mid()
        self._shrink *= 2
        return point

    def probe(self, x: arb) -> arb:
        check_time()
        y = arb(self._f(x))
        if not y.is_finite():
            raise UnresolvedError("an equation could not be evaluated near its root")
        if y > 0:
            self.upper = x
        elif y < 0:
            self.lower = x
        return y

    def close_around(self, x: arb, first_step: arb) -> None:
        """Step out from a point where f cannot be told from 0 until its sign shows."""
        if not first_step > 0:
            room = min(abs(arb(end) - x).mid() for end in (self.lower, self.upper, x + 1))
            first_step = (room * power_of_two(-ctx.prec)).mid()
        for direction in (-1, 1):
            step, growth = first_step, 4
            while self.holds(point := (x + direction * step).mid()):
                if self.probe(point) * direction > 0:
                    break
                step, growth = step * growth, min(2 * growth, 1 << 16)
                if step > power_of_two(4 * ctx.prec):
                    raise UnresolvedError("an equation is flat around its root")

    def ball(self) -> arb:
        if is_infinite(self.lower) or is_infinite(self.upper):
            raise UnresolvedError("a root lies too far out to be found")
        return arb(self.lower).union(self.upper)


def _interpolate(samples: Sequence[Sample]) -> arb | None:
    """Where the polynomial x(y) through the samples meets y = 0, by Neville's scheme."""
    if len(samples) < 2:
        return None
    xs, ys = [x for x, _ in samples], [y for _, y in samples]
    for gap in range(1, len(xs)):
        for i in range(len(xs) - gap):
            xs[i] = xs[i + 1] + (xs[i + 1] - xs[i]) * ys[i + gap] / (ys[i] - ys[i + gap])
    return xs[0].mid() if xs[0].is_finite() else None


def _noise(x: arb, y: arb, samples: Sequence[Sample]) -> arb:
    """How far x must move for f to rise out of its rounding error."""
    if not samples:
        return arb(0)
    last, height = samples[-1]
    return (4 * y.rad() * abs((x - last) / height)).mid() if height != 0 else arb(0)
