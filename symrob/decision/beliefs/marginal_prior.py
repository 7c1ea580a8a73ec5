"""The prior of a marginal problem, where its density is not all that there is to know."""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symrob.decision.beliefs.base import Belief
from symrob.decision.expressions import Written
from symrob.display.printing import Displayed, Line, Math


class Origin(NamedTuple):
    """The joint problem, and the utility, prior, likelihood and domain that it was reduced to."""

    belief: Belief
    utility: Written | None
    reduced: tuple[Written | None, sp.Expr, sp.Expr, sp.Interval]


@dataclass(frozen=True, eq=False, repr=False)
class MarginalPrior(Displayed):
    """A `density`, given which the unknowns in `improper` have no proper prior."""

    density: sp.Expr
    improper: tuple[sp.Symbol, ...] = ()
    origin: Origin | None = None

    def _sympy_(self) -> sp.Expr:
        return self.density

    def lines(self) -> list[Line]:
        remark = f", with an improper prior for {_listed(self.improper)}" if self.improper else ""
        return [Line(Math(self.density), remark)]

    def improper_part(self, kept: tuple[sp.Symbol, ...]) -> str:
        return f"The prior of {_listed(self.improper)} given {_listed(kept)}"


def _listed(symbols: tuple[sp.Symbol, ...]) -> str:
    return ", ".join(map(str, symbols))
