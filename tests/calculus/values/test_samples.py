"""Seeded sample points are the same in every process."""

import os
import subprocess
import sys

SCRIPT = """
import sympy as sp
from symrob.calculus.values.scope import Scope
a, b, c = sp.symbols("a b c", real=True)
print(Scope().extended([a, b, c], ((a > 1) | (b < -1) | (c > 5)) & (a + b < c)).samples(3))
"""


def test_samples_do_not_depend_on_the_hash_seed():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert b"a: " in first
    assert first == second
