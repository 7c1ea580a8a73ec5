"""Asking SymPy's general solvers, which may never return, in a process that can be stopped."""

import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import sympy as sp

from symrob.calculus.exact.route import Unknown, X

SEARCH_SECONDS = 5.0

_lock = threading.Lock()
_workers: list[Any] = []


class Search:
    """One budget of time, for all the unknowns of a result. Its answers are only candidates."""

    def __init__(self) -> None:
        self._seconds = SEARCH_SECONDS

    def candidates(self, unknown: Unknown) -> list[sp.Expr]:
        kind, form, lower, upper = unknown
        if kind == "integral":
            found = [self._ask(sp.integrate, form, (X, lower, upper))]
        elif kind == "limit":
            found = [self._ask(sp.limit, form, X, lower, "+" if upper > 0 else "-")]
        else:
            found = self._ask(sp.solve, form, X) or []
        unfinished = (
            sp.Integral,
            sp.Limit,
            sp.Float,
            sp.nan,
            sp.zoo,
            sp.I,
            sp.exp_polar,
            sp.meijerg,
            sp.RootOf,
        )
        return [c for c in found if isinstance(c, sp.Expr) and not c.has(X, *unfinished)]

    def vanishes(self, expression: sp.Expr) -> bool:
        """Whether SymPy can simplify it to 0."""
        return bool(self._ask(sp.simplify, expression) == 0)

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._seconds <= 0:
            return None
        with _lock:
            running = None
            try:
                worker = _worker()
                start = time.monotonic()
                running = worker.submit(function, *arguments)
                try:
                    return running.result(self._seconds)
                finally:
                    self._seconds -= time.monotonic() - start
            except Exception:
                # A time-out, a failure inside SymPy and a host that allows no processes all mean
                # the same here: no candidate.
                return None
            finally:
                if running is None or not running.done():
                    _stop()


@atexit.register
def _stop() -> None:
    if _workers:
        _workers.pop().shutdown(wait=True, kill_workers=True)


def _worker() -> Executor:
    if not _workers:
        from loky import ProcessPoolExecutor

        _workers.append(ProcessPoolExecutor(max_workers=1, timeout=60))
    worker: Executor = _workers[0]
    # Starting up does not count against the time limit.
    worker.submit(sp.Integer, 0).result(60)
    return worker
