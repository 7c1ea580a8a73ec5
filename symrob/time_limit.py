"""A limit on the processor time of work that may never end, such as SymPy's algebra."""

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_POLL_SECONDS = 0.01  # well below the shortest limit
_INTERRUPTED = ("sympy", "mpmath")  # Any other code is left to call `check_limit` where it is safe.

_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))
_shown_at: ContextVar[float | None] = ContextVar("shown_at", default=None)


class OutOfTime(BaseException):
    """Not an Exception, so that a library's `except Exception` lets it through."""


@contextmanager
def time_limit(seconds: float, interrupt: bool = True) -> Iterator[None]:
    """Raises `OutOfTime` inside: at `check_limit`, and to `interrupt` SymPy at any of its steps."""
    deadline = min(time.process_time() + seconds, _deadline.get())
    thread, finished = threading.get_ident(), threading.Event()

    def watch() -> None:
        while not finished.wait(max(deadline - time.process_time(), _POLL_SECONDS)):
            late = time.process_time() > deadline
            if late and _is_in_sympy(sys._current_frames().get(thread)) and not finished.is_set():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread), ctypes.py_object(OutOfTime)
                )

    token = _deadline.set(deadline)
    try:
        if interrupt:
            threading.Thread(target=watch, daemon=True).start()
        yield
    finally:
        finished.set()
        _deadline.reset(token)


def check_limit() -> None:
    """Raise `OutOfTime` if an enclosing limit has passed."""
    if time.process_time() > _deadline.get():
        raise OutOfTime


def _is_in_sympy(frame: FrameType | None) -> bool:
    """An import that is cut short would leave half a module behind, so those are waited for."""
    inside = _package(frame) in _INTERRUPTED
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return inside and _package(frame) not in _INTERRUPTED


def _package(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__")).partition(".")[0]


@contextmanager
def showing(hurried: bool = True) -> Iterator[None]:
    """Marks the display of a result, whose parts share one short wait for their closed forms."""
    token = _shown_at.set((_shown_at.get() or time.process_time()) if hurried else None)
    try:
        yield
    finally:
        _shown_at.reset(token)


def seconds_showing() -> float | None:
    """How long the present display has taken, if there is one."""
    start = _shown_at.get()
    return None if start is None else time.process_time() - start
