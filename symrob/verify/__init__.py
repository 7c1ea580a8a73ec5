"""Checking a claimed formula, set or printed number against the truth."""

from typing import Any

from symrob.calculus.region import Region
from symrob.calculus.value import Value
from symrob.verify.regions import of_region
from symrob.verify.values import of_value
from symrob.verify.verdicts import Verdict

__all__ = ["Verdict", "verify"]


def verify(claim: Any, truth: Any) -> Verdict:
    """Judge a claim against a Value, a Region, an expression or a one-variable `sympy.Integral`.

    The claim is an expression, a set, or a printed number as text, which is judged at its printed
    digits. "Proved" means that the difference cancels symbolically in every case. Otherwise both
    sides are compared to 45 digits: inside the parameters' range, near its edges, far out, and on
    each side of every breakpoint.

    >>> import sympy as sp, symrob as sr
    >>> x = sp.Symbol("x", real=True)
    >>> sr.verify("1.7724", sp.Integral(sp.exp(-(x**2)), (x, -sp.oo, sp.oo)))
    agrees: it is 1.7724539 cut off after its last digit, not rounded.
    """
    if isinstance(getattr(truth, "size", None), Value):  # a Threshold stands for its size
        truth = truth.size
    if isinstance(truth, Region):
        return of_region(claim, truth)
    return of_value(claim, truth)
