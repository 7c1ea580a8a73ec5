"""Checking a claimed formula, set or printed number against the truth.

`values` judges a formula in three steps. It reads both sides as `quantities` and
tries to prove them equal, and failing that `spot_checks` compares them at `points`, which are read
off the formulas' `boundaries` and `regimes`. `regions` reduces a claimed set to its ends, and
`integrals` evaluates a bare integral.
"""

from symrob.calculus.values.region import Region
from symrob.calculus.values.value import Value
from symrob.verify.regions import verify_region
from symrob.verify.values import verify_value
from symrob.verify.verdicts import Verdict


def verify(claim: object, truth: object, assuming: object = None) -> Verdict:
    """Judge a claimed formula, set or printed number.

    "Proved" means that the difference cancels symbolically in every case. Otherwise claim and truth
    are compared to 45 digits: inside each case, on each boundary, and far out.

    Parameters
    ----------
    claim : expression, str, Value, set, inequality or pairs of ends
        Text is a formula, or a printed number, which is judged at its printed digits. The last
        three kinds are claims about a Region.
    truth : Value, Threshold, Region or expression
        A result is verified within its `conditions`, and a Threshold stands for its size. An
        expression may hold definite integrals in one variable. It is verified on all that its
        symbols' assumptions allow, and refutes a finite claim where an integral diverges.
    assuming : condition, optional
        Narrows the parameters.

    Returns
    -------
    Verdict
        True if the claim holds.

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> x = sp.Symbol("x", real=True)
    >>> sr.verify("1.7724", sp.Integral(sp.exp(-(x**2)), (x, -sp.oo, sp.oo)))
    agrees: it is 1.7724539 cut off after its last digit, not rounded.
    """
    claim, truth = map(_size_if_threshold, (claim, truth))
    if isinstance(truth, Region):
        return verify_region(claim, truth, assuming)
    return verify_value(claim, truth, assuming)


def _size_if_threshold(given: object) -> object:
    return given.size if hasattr(given, "size") and isinstance(given.size, Value) else given
