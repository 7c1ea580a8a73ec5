"""Asking SymPy's general solvers, which may never return, in a process that stops itself."""

import atexit
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import sympy as sp

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.symbolic.route import Unknown, X

SEARCH_SECONDS = 5.0

# A plain subprocess, since the workers of a pool may not start multiprocessing's. faulthandler's
# timer ends it even inside a long call to C.
_WORKER = """
import faulthandler, pickle, sys
questions, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
sys.path[:] = pickle.load(questions)
import sympy
answer = None
while True:
    pickle.dump(answer, answers)
    answers.flush()
    seconds, function, arguments = pickle.load(questions)
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        answer = function(*arguments)
    except Exception:
        answer = None
    faulthandler.cancel_dump_traceback_later()
"""

_workers: dict[int, "subprocess.Popen[bytes]"] = {}  # by process, as a fork must not share one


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
        with LOCK:
            try:
                worker = _worker()
                start = time.monotonic()  # Starting up does not count against the time limit.
                try:
                    return _exchange(worker, (self._seconds, function, arguments))
                finally:
                    self._seconds -= time.monotonic() - start
            except BaseException as error:
                # A time-out and a host that allows no processes mean the same here: no candidate.
                _stop()
                if not isinstance(error, Exception):
                    raise
                return None


def _exchange(worker: "subprocess.Popen[bytes]", question: object) -> Any:
    assert worker.stdin and worker.stdout
    worker.stdin.write(pickle.dumps(question))
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _worker() -> "subprocess.Popen[bytes]":
    if os.getpid() not in _workers or _workers[os.getpid()].poll() is not None:
        _stop()
        _workers[os.getpid()] = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        _exchange(_workers[os.getpid()], sys.path)
    return _workers[os.getpid()]


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        worker.kill()
        worker.communicate()
