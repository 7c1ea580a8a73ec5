"""What a check finds."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.values.scope import Scope
from symrob.display.printing import Displayed, Line, Math, joined, rounded

DIGITS = 45

Point = dict[sp.Symbol, sp.Expr]


class Counterexample(Point):
    """The parameters' values. `claim` and `truth` are what the two sides are there."""

    def __init__(self, point: Point, claim: sp.Basic | str, truth: sp.Basic | str) -> None:
        super().__init__(point)
        self.claim, self.truth = claim, truth

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """True if the claim holds. `outcome` is "proved", "agrees", "refuted" or "undecided".

    The parameters were taken within `conditions`, and within their symbols' own assumptions.
    For a printed number that agrees, `printed` is "rounded" or "cut off".
    """

    outcome: str
    reason: Line
    counterexample: Counterexample | None = None
    digits: int | None = None
    printed: str | None = None
    conditions: Boolean = sp.true

    def __bool__(self) -> bool:
        return self.outcome in ("proved", "agrees")

    def lines(self) -> list[Line]:
        return [Line(f"{self.outcome}: ", self.reason)]


def stated(scope: Scope) -> Line:
    """The words for the conditions within which a claim was judged."""
    return Line() if scope.conditions == sp.true else Line(" for ", Math(scope.conditions))


def refuted(point: Point, claim: sp.Basic | str, truth: sp.Basic | str) -> Verdict:
    places = [Line(Math(symbol), " = ", Math(rounded(x, 15))) for symbol, x in point.items()]
    where = Line("at ", joined(places, ", "), ", ") if places else Line()
    digits = 6
    if isinstance(claim, sp.Expr) and isinstance(truth, sp.Expr):
        gap = claim - truth
        if gap.is_finite and gap != 0 and truth != 0:
            digits += int(max(0, min(sp.log(abs(truth / gap), 10), DIGITS)))
    said, right = (x if isinstance(x, str) else Math(rounded(x, digits)) for x in (claim, truth))
    fact = Line("the integral diverges") if truth == "divergent" else Line("the truth is ", right)
    reason = Line(where, "the claim is ", said, " and ", fact, ".")
    return Verdict("refuted", reason, Counterexample(point, claim, truth))
