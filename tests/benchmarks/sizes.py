"""The usual size of a problem, and ten times that."""

from functools import partial

import sympy as sp
from harness import ms, row, table, timed

import symrob as sr

x, c = sp.symbols("theta c", real=True)


def by_prior(utility, prior, pair, digits=15, **options):
    problem = sr.Problem(utility, prior, state=x, action=c, **options)
    return (
        problem.prefer(pair[0], over=pair[1])
        .threshold(prior=sr.TotalVariation())
        .size.evalf(digits)
    )


def components(count):
    prior = sum(sp.exp(-2 * (x - sp.Rational(5 * j, count)) ** 2) for j in range(count))
    return by_prior(sp.exp(-((x - c) ** 2) / 2), prior, (2, 5))


def pieces(count):
    steps = [(1 + j % 3, x < sp.Rational(5 * (j + 1), count)) for j in range(count - 1)]
    return by_prior(sp.exp(-abs(x - c)), sp.Piecewise(*steps, (1, True)), (2, 5), domain=(0, 5))


def digits(count):
    return by_prior(1 / (1 + (x - c) ** 2), sp.exp(-(x**2) / 2), (0, 1), count)


def main():
    table("prior threshold", "usual", "ten times")
    for job, usual in ((components, 5), (pieces, 5), (digits, 100)):
        times = (ms(timed(partial(job, count), 2)[0]) for count in (usual, 10 * usual))
        row(f"{usual} and {10 * usual:,} {job.__name__}", *times)
