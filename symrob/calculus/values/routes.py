"""The ball routes that the results of one scope share, and the precisions and time they get."""

from __future__ import annotations

import time
from collections.abc import Iterator

from symrob.calculus.ball.route import BallRoute
from symrob.calculus.route import Bindings
from symrob.calculus.sampling.subsamples import active_subsample

DOUBLE_DIGITS = 15

_SECONDS = 30.0  # for up to 100 digits: far more than a well-behaved problem takes
_GUARD_BITS = 36  # for what a formula loses to rounding, so that the first run usually suffices
_EXTRA_BITS = (0, 48, 160, 560)  # a little for a second opinion, then much against cancellation
_MAX_ROUTES = 8  # one for checks, four for digits, one for closed forms, and two to spare
_HALF_ROOT_BITS = 40  # beyond these, a search on half of the draws only meets rounding
_DOUBLE_ROOT_BITS = 50  # all that a sum in doubles supports


def bits_for(digits: int) -> int:
    return int(digits * 3.33) + _GUARD_BITS


def precisions(digits: int) -> Iterator[int]:
    """The working precisions to try in turn."""
    return (bits_for(digits) + extra * (1 + digits // 200) for extra in _EXTRA_BITS)


def deadline_for(digits: int = DOUBLE_DIGITS) -> float:
    """The thread's CPU time at which to give up, so that no input can hang the ball route."""
    return time.thread_time() + _SECONDS * max(digits / 100, 1) ** 2


class SharedRoutes:
    """One ball route for each precision in use. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._routes: dict[int, BallRoute] = {}  # the latest comes last

    def __reduce__(self) -> tuple[type[SharedRoutes], tuple[()]]:
        return SharedRoutes, ()

    def get(self, bindings: Bindings, bits: int, in_doubles: bool) -> BallRoute:
        bits, root_bits = (
            (bits_for(DOUBLE_DIGITS), _DOUBLE_ROOT_BITS) if in_doubles else (bits, None)
        )
        if subsample := active_subsample():
            # Work on some of the draws must not mix with that on all of them.
            is_half = subsample.kept is not None
            return BallRoute(bindings, bits, _HALF_ROOT_BITS if is_half else root_bits)
        route = self._routes.pop(bits, None)
        if route is None or not route.is_reusable:
            latest = next(reversed(self._routes.values()), None)
            route = latest.at_precision(bits) if latest else BallRoute(bindings, bits, root_bits)
        self._routes[bits] = route
        if len(self._routes) > _MAX_ROUTES:
            del self._routes[next(iter(self._routes))]
        return route
