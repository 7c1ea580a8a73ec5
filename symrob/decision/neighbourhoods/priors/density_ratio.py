"""The density-ratio class (DeRobertis and Hartigan, 1981)."""

from dataclasses import dataclass

import sympy as sp

from symrob.calculus.functions.protocols import Function, Measure
from symrob.calculus.number import Number
from symrob.decision.beliefs.base import Change
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.display.printing import Line, Math


@dataclass(frozen=True, repr=False)
class DensityRatio(PriorClass):
    """Unnormalised priors q with π <= q <= k π. The size k is at least 1.

    The lower expectation is E[Ψ⁺] - k E[Ψ⁻], and the threshold E[Ψ⁺] / E[Ψ⁻]. The prior may be
    improper.
    """

    sizes = (sp.S.One, sp.oo)
    needs_proper_prior = False

    def lines(self) -> list[Line]:
        return [Line("density ratio")]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        return Line(
            "the odds of the unfavourable states are more than ",
            Math(size),
            " times what was assumed",
        )

    def lower(self, f: Function, prior: Measure, size: Number) -> Number:
        return prior.integral(f, f.signs.where(1)) + size * prior.integral(f, f.signs.where(-1))

    def threshold(self, f: Function, prior: Measure) -> Number:
        if not prior.where_massive(f.signs.where(-1)):
            return f.route.atom(sp.oo)
        with f.route.step(
            "The gains G and the losses L balance once the losses count G / L times over."
        ) as step:
            step.shows("Psi", f.signs)
            step.shows("G", gains := prior.integral(f, f.signs.where(1)))
            step.shows("L", losses := -prior.integral(f, f.signs.where(-1)))
            step.shows("k", size := gains / losses, "G / L")
        return size

    def worst(self, f: Function, prior: Measure, size: Number) -> Change:
        return Change([(f.signs.where(-1), size)])
