"""Numbers that no rule gives, and asking SymPy's general solvers for them.

Those may never return, so they run in a process that stops itself.
"""

import atexit
import os
import pickle
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from subprocess import DEVNULL, PIPE, Popen
from typing import Literal, Self

import sympy as sp

from symrob.calculus.ball.balls import LOCK
from symrob.calculus.symbolic.products import X

_BUDGET_SECONDS = 5.0  # about as long as a reader will wait for `.exact`
_UNFINISHED = (sp.Integral, sp.Limit, sp.meijerg, sp.RootOf)
_UNUSABLE = (*_UNFINISHED, sp.Float, sp.nan, sp.zoo, sp.I, sp.exp_polar)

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

_workers: dict[int, Popen[bytes]] = {}  # by process, as a fork must not share one


class TimedSolvers:
    """SymPy's solvers, with one budget of time for all the questions about a result."""

    def __init__(self) -> None:
        self._seconds = _BUDGET_SECONDS

    def closed_forms(self, solver: Callable[..., object], *arguments: object) -> list[sp.Expr]:
        """Those of the solver's answers that are finished and free of X. They may be wrong."""
        answer = self._ask(solver, *arguments)
        found = answer if isinstance(answer, list) else [answer]
        return [c for c in found if isinstance(c, sp.Expr) and not c.has(X, *_UNUSABLE)]

    def vanishes(self, expression: sp.Expr) -> bool:
        """Whether SymPy can simplify it to 0."""
        return bool(self._ask(sp.simplify, expression) == 0)

    def _ask(self, function: Callable[..., object], *arguments: object) -> object:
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


def _exchange(worker: Popen[bytes], question: object) -> object:
    assert worker.stdin and worker.stdout
    worker.stdin.write(pickle.dumps(question))
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _worker() -> Popen[bytes]:
    worker = _workers.get(os.getpid())
    if worker is None or worker.poll() is not None:
        _stop()
        command = [sys.executable, "-P", "-c", _WORKER]
        worker = _workers[os.getpid()] = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        _exchange(worker, sys.path)
    return worker


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        worker.kill()
        worker.communicate()


@dataclass(frozen=True)
class Unknown:
    """A number that a route carries along as a symbol.

    It is defined by a form, and by the ends of its interval or the one at which a limit is taken.
    """

    form: sp.Expr
    ends: tuple[sp.Expr, ...]
    is_searchable: bool = field(default=True, kw_only=True)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(self.form, *self.ends).free_symbols - {X}

    def xreplace(self, values: Mapping[sp.Symbol, sp.Expr]) -> Self:
        form, *ends = (part.xreplace(values) for part in (self.form, *self.ends))
        return replace(self, form=form, ends=tuple(ends))

    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        """What SymPy offers for it, which may be wrong."""
        return []


class UnknownIntegral(Unknown):
    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        return solvers.closed_forms(sp.integrate, self.form, (X, *self.ends))


class UnknownRoot(Unknown):
    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        return solvers.closed_forms(sp.solve, self.form, X)


@dataclass(frozen=True)
class UnknownLimit(Unknown):
    direction: Literal["+", "-"]

    def candidates(self, solvers: TimedSolvers) -> list[sp.Expr]:
        return solvers.closed_forms(sp.limit, self.form, X, *self.ends, self.direction)
