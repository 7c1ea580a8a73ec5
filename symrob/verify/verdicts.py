"""What a check finds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symrob.display.printing import Displayed, Line, Math, joined, rounded

DIGITS = 45


class Counterexample(dict[Any, Any]):
    """The parameters' values. `claim` and `truth` are what the two sides are there."""

    def __init__(self, point: Any, claim: Any, truth: Any) -> None:
        super().__init__(point)
        self.claim, self.truth = claim, truth

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """True if the claim holds. `outcome` is "proved", "agrees", "refuted" or "undecided".

    For a printed number that agrees, `printed` is "rounded" or "cut off".
    """

    outcome: str
    reason: Line
    counterexample: Counterexample | None = None
    digits: int | None = None
    printed: str | None = None

    def __bool__(self) -> bool:
        return self.outcome in ("proved", "agrees")

    def lines(self) -> list[Line]:
        return [Line(f"{self.outcome}: ", self.reason)]


def refuted(point: dict[Any, Any], claim: Any, truth: Any) -> Verdict:
    places = [Line(Math(symbol), " = ", Math(rounded(x, 15))) for symbol, x in point.items()]
    where = Line("at ", joined(places, ", "), ", ") if places else Line()
    gap = (
        claim - truth
        if isinstance(claim, sp.Expr) and claim.is_finite and truth.is_finite
        else None
    )
    digits = 6 + int(max(0, min(sp.log(abs(truth / gap), 10), DIGITS))) if gap and truth else 6
    said = Line(claim) if isinstance(claim, str) else Line(Math(rounded(claim, digits)))
    reason = Line(
        where, "the claim is ", said, " and the truth is ", Math(rounded(truth, digits)), "."
    )
    return Verdict("refuted", reason, Counterexample(point, claim, truth))
