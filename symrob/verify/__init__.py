"""Checking a claimed formula, set or printed number against the truth."""

from symrob.calculus.values.region import Region
from symrob.calculus.values.value import Value
from symrob.verify.regions import of_region
from symrob.verify.values import of_value
from symrob.verify.verdicts import Verdict

__all__ = ["Verdict", "verify"]


def verify(claim: object, truth: object, assuming: object = None) -> Verdict:
    """Judge a claim against a Value, a Region, an expression or a one-variable `sympy.Integral`.

    The claim is an expression, a set, or a printed number as text, which is judged at its printed
    digits. "Proved" means that the difference cancels symbolically in every case. Otherwise both
    sides are compared to 45 digits: inside each case, on each boundary, and far out.

    A Value is verified within its `conditions`. An integral is verified on all that its symbols'
    assumptions allow, and refutes a finite claim where it diverges. `assuming` narrows either.

    >>> import sympy as sp, symrob as sr
    >>> x = sp.Symbol("x", real=True)
    >>> sr.verify("1.7724", sp.Integral(sp.exp(-(x**2)), (x, -sp.oo, sp.oo)))
    agrees: it is 1.7724539 cut off after its last digit, not rounded.
    """
    claim, truth = map(_size_if_threshold, (claim, truth))
    if isinstance(truth, Region):
        return of_region(claim, truth, assuming)
    return of_value(claim, truth, assuming)


def _size_if_threshold(given: object) -> object:
    size = getattr(given, "size", None)
    return size if isinstance(size, Value) else given
