"""Thresholds and closed forms against an expert's hand-written mpmath and SymPy."""

import resource
from statistics import geometric_mean

import baselines
import mpmath
import reference
import sympy as sp
from harness import ms, row, side_by_side, table, timed

import symrob as sr


def high_precision(digits):
    table(f"{digits} digits", "mpmath by hand", "symrob", "ratio")
    ratios = []
    for (name, key), baseline in baselines.HIGH_PRECISION.items():
        given = reference.inputs(name)

        def ours(given=given, key=key):
            return reference.quantity(reference.prefer(*given), key).evalf(digits)

        def agree(expected, found):
            return reference.close(found, sp.Float(expected, digits), digits - 3)

        theirs = mpmath.workdps(digits)(baseline)
        ratios.append(side_by_side(f"{name}, {key}", theirs, ours, agree))
    row("geometric mean", "", "", f"{geometric_mean(ratios):.1f}×")


def closed_forms():
    table("closed form", "SymPy by hand", "symrob", "ratio")
    a, b = sp.symbols("a b", real=True)

    def whole_formula():
        general = reference.laplace().prefer(a, over=b, assuming=(a >= 0) & (a < b))
        return general.threshold(utility=sr.SupNorm()).size.exact

    def same_numerator(numerator, formula):
        theirs = numerator.subs({s: 1 + (s.name == "h") for s in numerator.free_symbols})
        return abs(theirs / (2 - 2 / sp.E) - formula.subs({a: 1, b: 3})).evalf() < 1e-14

    def normal_margin():
        problem = reference.problem(*reference.inputs("normal-normal")[:3])
        return problem.prefer(a, over=b).margin.exact

    def same_margin(theirs, ours):
        return abs((theirs - ours).subs({a: 1, b: 3})).evalf() < 1e-14

    name = "Example 1 (SymPy: its numerator alone)"
    side_by_side(name, baselines.laplace_margin_closed_form, whole_formula, same_numerator, 3)
    side_by_side(
        "normal margin", baselines.normal_margin_closed_form, normal_margin, same_margin, 3
    )


def every_case():
    table("15 digits, all of a case's values", "symrob")
    for name in reference.CASES:
        keys = [
            k
            for n, k in reference.listed("margin", "advantage", "utility", "utility_unit", "prior")
            if n == name
        ]

        def job(given=reference.inputs(name), keys=keys):  # noqa: B008
            preferred = reference.prefer(*given)
            return [float(reference.quantity(preferred, key)) for key in keys]

        row(name, ms(timed(job, 3)[0]))
    row(
        "peak memory of the process",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB",
    )


def main():
    every_case()
    for digits in (50, 100):
        high_precision(digits)
    closed_forms()
