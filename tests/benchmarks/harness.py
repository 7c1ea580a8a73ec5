"""Timing symrob beside its alternatives, in one process."""

import gc
import math
import os
import sys
import time

from sympy.core.cache import clear_cache

# An installed package has its bytecode cached.
BYTECODE = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


def forget():
    """Drop all that SymPy and symrob remember from earlier runs."""
    clear_cache()
    for name, module in list(sys.modules.items()):
        for member in vars(module).values() if name.startswith("symrob") else ():
            if hasattr(member, "cache_clear"):
                member.cache_clear()
    gc.collect()


def timed(job, runs=5):
    """The least wall time over some runs with nothing cached, and the last result."""
    best = math.inf
    for _ in range(runs):
        forget()
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def table(*header):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds):
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f} ms"


def side_by_side(name, theirs, ours, agree, runs=5):
    """Print one row, after checking that both sides got the same answer. Returns the ratio."""
    (slow, expected), (fast, found) = timed(theirs, runs), timed(ours, runs)
    assert agree(expected, found), (name, expected, found)
    row(name, ms(slow), ms(fast), f"{slow / fast:.{1 if slow > fast else 3}f}×")
    return slow / fast
