"""Root isolation by subdivision: no box is passed over until it is shown to hold no root.

Boxes are tested with Taylor forms of the function and of its slope (Moore, 1966; Neumaier, 2003).
"""

from collections import deque
from enum import Enum, auto
from functools import cache
from itertools import pairwise

from flint import arb, arb_poly, arb_series, ctx

from symrob.calculus.ball import balls
from symrob.calculus.ball.balls import Real, excludes_zero, plus_or_minus, power_of_two, sign
from symrob.calculus.ball.expressions import evaluation
from symrob.calculus.ball.expressions.evaluation import ceiling, evaluator, series, taylor_form
from symrob.calculus.ball.expressions.smooth import Smooth
from symrob.calculus.ball.solving import root_between
from symrob.calculus.proof import Unproved
from symrob.calculus.route import UnresolvedError

MAX_BOXES = 30_000  # some seconds of work, after which a higher precision is the better bet
_ORDER = 6  # of a Taylor form: enough for most boxes, and cheap
_HIGH_ORDER = 20
_CANCELLATION = 256  # If the terms are this much larger than their sum, the high order is used.
_NEGLIGIBLE = power_of_two(-40)  # Subdivision cannot resolve a sum so far below its terms.


class _Box(Enum):
    EMPTY = auto()
    MONOTONE = auto()
    CANCELLING = auto()  # the terms are resolved, but their sum is lost in the bounds
    UNKNOWN = auto()


def refine(f: Smooth, lower: Real, upper: Real, final_sign: int) -> arb:
    """The one root of f between two points, where f ends with `final_sign`."""
    value = evaluator(f, arb)
    return root_between(lambda x: value(x) * final_sign, lower, upper)


def isolate(f: Smooth, lower: Real, upper: Real, max_boxes: int = MAX_BOXES) -> list[Real]:
    """The roots of f between two finite points, at which f is regular and not 0."""
    classify = _BoxTest(f)
    queue, candidates = deque([(lower, upper)] if lower < upper else []), []
    for _ in range(max_boxes):
        if not queue:
            break
        balls.check_time()
        left, right = queue.popleft()
        middle = balls.between(left, right)
        kind = classify(arb(left).union(arb(right))) if left < middle < right else _Box.CANCELLING
        if kind is _Box.UNKNOWN:
            queue += [(left, middle), (middle, right)]
        elif kind is not _Box.EMPTY:
            candidates.append((left, right, kind))
    else:
        raise UnresolvedError("a function changes too quickly for its roots to be isolated")
    points: list[Real] = []
    for left, right, kind in sorted(candidates, key=lambda box: arb(box[0]).mid()):
        if not (points and points[-1] is left):
            points.append(left)
        if kind is _Box.CANCELLING:
            points += _turning_points(f, left, right)
        points.append(right)
    # Between two neighbouring points f has at most one root.
    signs = [sign(evaluation.signed_value(f, x)) for x in points]
    roots = []
    for k in range(1, len(points)):
        if signs[k - 1] * signs[k] < 0:
            roots.append(refine(f, points[k - 1], points[k], signs[k]))
        elif signs[k] == 0 and signs[k - 1] and k + 1 < len(points):
            roots.append(points[k])
    return roots


def _turning_points(f: Smooth, left: Real, right: Real) -> list[Real]:
    """Sample points in a box, with the extrema between them, where f may touch 0."""
    balls.assume(Unproved.SAMPLED_SIGNS)
    grid = [left, *((arb(left) + arb(right - left) * k / 4).mid() for k in (1, 2, 3)), right]
    slopes = [sign(evaluation.value_at(f.derivative, x)) for x in grid]
    points = []
    for (a, b), (before, after) in zip(pairwise(grid), pairwise(slopes), strict=True):
        if before * after < 0:
            points.append(refine(f.derivative, a, b, after))
        points.append(b)
    return points[:-1]


class _BoxTest:
    """Decides boxes for f divided by its locally largest exponential, which has the same roots."""

    def __init__(self, f: Smooth) -> None:
        self._factors, self._exponents = zip(*f.by_growth, strict=True)
        self._terms = [[term.form for term in factor.terms] for factor in self._factors]
        exponents = self._exponents
        self._gap = cache(lambda index, top: exponents[index] - exponents[top])

    def __call__(self, ball: arb) -> _Box:
        centre = ball.mid()
        levels = [evaluator(exponent, arb)(centre).mid() for exponent in self._exponents]
        top = max(range(len(levels)), key=levels.__getitem__)
        factors = [evaluator(factor, arb)(ball) for factor in self._factors]
        sizes = {
            index: factor.abs_upper() * ceiling(self._gap(index, top), ball).exp()
            for index, factor in enumerate(factors)
            if index != top
        }
        opposed = [size for k, size in sizes.items() if not _agree(factors[k], factors[top])]
        if factors[top].abs_lower() > sum(opposed, arb(0)):
            return _Box.EMPTY
        # Tiny terms cannot make a root, so they are looked at only where one may be.
        floor = abs(evaluator(self._factors[top], arb)(centre)) * _NEGLIGIBLE
        tiny = {index: size for index, size in sizes.items() if size < floor}
        others = [index for index in sizes if index not in tiny]
        kind = self._by_taylor(ball, top, others, plus_or_minus(sum(tiny.values(), arb(0))))
        if tiny and kind in (_Box.MONOTONE, _Box.CANCELLING):
            return self._by_taylor(ball, top, list(sizes), arb(0))
        return kind

    def _series(self, x: arb, count: int, top: int, others: list[int]) -> tuple[arb_series, arb]:
        """The series at a point, and the size of the terms that were summed for it."""
        total = series(self._factors[top], x, count)
        magnitude = sum(abs(evaluator(term, arb)(x)) for term in self._terms[top])
        for index in others:
            growth = series(self._gap(index, top), x, count).exp()
            part = series(self._factors[index], x, count) * growth
            total, magnitude = total + part, magnitude + abs(part[0])
        return total, magnitude

    def _by_taylor(self, ball: arb, top: int, others: list[int], error: arb) -> _Box:
        centre, radius = ball.mid(), ball.rad()
        order = _ORDER
        at_centre, magnitude = self._series(centre, order, top, others)
        spread = arb_poly([abs(c) for c in at_centre.coeffs()])(radius)
        if spread * _CANCELLATION < magnitude:
            # Where terms cancel, only a high order brings the remainder below what is left.
            order = _HIGH_ORDER
            at_centre, _ = self._series(centre, order, top, others)
        on_ball = series(self._factors[top], ball, order + 1)
        for index in others:
            gap = self._gap(index, top)
            tight = taylor_form(series(gap, centre, order), series(gap, ball, order + 1), radius)
            growth = arb_series(tight, prec=order + 1).exp()
            on_ball += series(self._factors[index], ball, order + 1) * growth
        model = taylor_form(at_centre, on_ball, radius)
        if excludes_zero(on_ball[0] + error) or excludes_zero(model[0] + error):
            return _Box.EMPTY
        if excludes_zero(on_ball[1]) or excludes_zero(model[1]):
            return _Box.MONOTONE
        lost = spread + abs(on_ball[order]) * radius**order < magnitude * _NEGLIGIBLE
        tiny = radius < abs(centre) * power_of_two(12 - ctx.prec) + power_of_two(-8 * ctx.prec)
        return _Box.CANCELLING if lost or tiny else _Box.UNKNOWN


def _agree(first: arb, second: arb) -> bool:
    return bool((first > 0 and second > 0) or (first < 0 and second < 0))
