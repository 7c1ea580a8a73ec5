"""Antiderivatives that are the same on every route, whatever their coefficients are made of."""

from collections.abc import Sequence

from symrob.calculus.number import Number


def polynomial_times_exponential(coefficients: Sequence[Number], rate: Number) -> list[Number]:
    """The q for which q(x) exp(rate x) is an antiderivative of p(x) exp(rate x), if rate is not 0.

    Coefficients are listed from the constant up. They solve q' + rate q = p, from the top down.
    """
    found: list[Number] = []
    for degree in reversed(range(len(coefficients))):
        carried = (degree + 1) * found[-1] if found else 0
        found.append((coefficients[degree] - carried) / rate)
    return found[::-1]
