"""What a check finds."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.values.scope import Point, Scope
from symrob.display.printing import Displayed, Line, Math, joined, rounded

DIGITS = 45  # three times a double's, so that no formula that was fitted in doubles can pass
DIVERGENT = "divergent"  # what stands for a number where an integral has none


class Outcome(StrEnum):
    PROVED = "proved"
    AGREES = "agrees"
    REFUTED = "refuted"
    UNDECIDED = "undecided"

    __repr__ = str.__repr__


class Counterexample(Point):
    """The parameters' values, as a dictionary that is true even if there are none.

    Parameters
    ----------
    point : dict
        The value of each parameter.
    claim, truth : sympy.Basic or str
        What the two are there, in words if not a number or a set. Both are kept as attributes.
    """

    def __init__(self, point: Point, claim: sp.Basic | str, truth: sp.Basic | str) -> None:
        super().__init__(point)
        self.claim, self.truth = claim, truth

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """What `verify` finds. It is true if the claim holds.

    Parameters
    ----------
    outcome : {"proved", "agrees", "refuted", "undecided"}
        Each parameter is kept as an attribute.
    reason : Line
        Why, in a sentence.
    counterexample : dict, optional
        The parameters' values at which a refuted claim fails.
    digits : int, optional
        The digits to which it agrees.
    printed : {"rounded", "cut off"}, optional
        How a printed number that agrees was shortened.
    conditions : condition
        The parameters were taken within these, and within their symbols' own assumptions.
    """

    outcome: Outcome
    reason: Line
    counterexample: Counterexample | None = None
    digits: int | None = None
    printed: Literal["rounded", "cut off"] | None = None
    conditions: Boolean = sp.true

    def __bool__(self) -> bool:
        return self.outcome in (Outcome.PROVED, Outcome.AGREES)

    def lines(self) -> list[Line]:
        return [Line(f"{self.outcome}: ", self.reason)]


def stated(scope: Scope) -> Line:
    """The words for the conditions within which a claim was judged."""
    return Line() if scope.conditions == sp.true else Line(" for ", Math(scope.conditions))


def proved(reason: str, scope: Scope) -> Verdict:
    return Verdict(Outcome.PROVED, Line(reason, stated(scope), "."))


def agrees(digits: int | None, *reason: str | Math | Line) -> Verdict:
    return Verdict(Outcome.AGREES, Line(*reason), digits=digits)


def undecided(reason: str) -> Verdict:
    return Verdict(Outcome.UNDECIDED, Line(reason))


def refuted(point: Point, claim: sp.Basic | str, truth: sp.Basic | str, *remark: Line) -> Verdict:
    """It shows the two numbers to six digits beyond those that they share."""
    places = [Line(Math(symbol), " = ", Math(rounded(x, 15))) for symbol, x in point.items()]
    where = Line("at ", joined(places, ", "), ", ") if places else Line()
    digits = 6
    if isinstance(claim, sp.Expr) and isinstance(truth, sp.Expr):
        gap = claim - truth
        if gap.is_finite and gap != 0 and truth != 0:
            digits += int(max(0, min(sp.log(abs(truth / gap), 10), DIGITS)))
    said, right = (x if isinstance(x, str) else Math(rounded(x, digits)) for x in (claim, truth))
    fact = Line("the integral diverges") if truth is DIVERGENT else Line("the truth is ", right)
    reason = Line(where, "the claim is ", said, " and ", fact, ".", *remark)
    return Verdict(Outcome.REFUTED, reason, Counterexample(point, claim, truth))
