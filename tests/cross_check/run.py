"""Plays symrob's interfaces against each other on seeded random problems.

`python tests/cross_check/run.py 3000` shares that many among the checks, and a check's name
after the number runs it alone. A refusal is counted, and is no failure.
"""

import importlib
import logging
import logging.handlers
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import symrob as sr

SHARES = {"parameters": 4, "classes": 2, "best": 2, "draws": 1, "files": 1}
HANG_SECONDS = 120


class Hang(BaseException):
    pass


def hang(*_):
    raise Hang


def attempt(name, seed):
    """(the outcome, the processor time, what went wrong)."""
    log = logging.handlers.BufferingHandler(10**6)
    logging.getLogger("symrob").handlers = [log]
    logging.getLogger("symrob").setLevel(logging.INFO)
    signal.signal(signal.SIGPROF, hang)
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    start, outcome, detail = time.process_time(), "agreed", ""
    try:
        importlib.import_module(f"cross_check.{name}").check(seed)
    except sr.SymrobError as error:
        outcome, detail = "refused", str(error)
    except AssertionError as error:
        outcome, detail = "wrong", str(error)
    except Exception, Hang:
        outcome, detail = "crashed or hung", traceback.format_exc(-6)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if log.buffer and outcome in ("agreed", "refused"):
        outcome, detail = "a rule failed", logging.Formatter().format(log.buffer[0])[-900:]
    return outcome, time.process_time() - start, detail


def main(count, name=None, first=0):
    shares = {name: 1} if name else SHARES
    jobs = [
        (name, int(first) + seed)
        for name, share in shares.items()
        for seed in range(int(count) * share // sum(shares.values()))
    ]
    tally, slowest = Counter(), Counter()
    with ProcessPoolExecutor(2) as pool:
        outcomes = pool.map(attempt, *zip(*jobs, strict=True))
        for (name, seed), (outcome, seconds, detail) in zip(jobs, outcomes, strict=True):
            tally[name, outcome] += 1
            slowest[name] = max(slowest[name], seconds)
            if outcome != "agreed" or seconds > 10:
                print(f"{name} {seed}: {outcome} in {seconds:.1f} s. {detail}", flush=True)
    for name in shares:
        counts = ", ".join(f"{n} {outcome}" for (of, outcome), n in tally.items() if of == name)
        print(f"{name}: {counts}; the slowest took {slowest[name]:.1f} s")
    return any(outcome not in ("agreed", "refused") for _, outcome in tally)


sys.path[0] = str(Path(__file__).parents[1])
if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
