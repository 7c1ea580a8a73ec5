"""Thresholds and worst cases, as users receive them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import sympy as sp

from symrob.calculus.functions.splitting import number
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision import plotting
from symrob.decision.beliefs.distributions import Distribution
from symrob.decision.beliefs.finite import FiniteBelief
from symrob.decision.beliefs.line import LineBelief
from symrob.decision.comparison import Pair
from symrob.decision.neighbourhoods.base import LeastFavourable
from symrob.decision.neighbourhoods.priors.base import UnnamedWorstError
from symrob.decision.siege import Siege
from symrob.display.derivation import Derivation
from symrob.display.printing import Displayed, Line, Math, joined, plain, rounded

if TYPE_CHECKING:
    from symrob.decision.preference import Preference


class _Outcome(Displayed):
    """What a threshold and a worst case share."""

    def __init__(self, preference: Preference, siege: Siege, scope: Scope) -> None:
        self.preference = preference
        self.neighbourhood = siege.neighbourhood
        self.siege = siege
        self.scope = scope
        self._belief = preference.problem.belief

    def _formula(self, getter: str | Callable[[LeastFavourable], Any]) -> Any:
        return partial(self.siege.read, attrgetter(getter) if isinstance(getter, str) else getter)

    @cached_property
    def pair(self) -> Pair:
        pairs = self.siege.pairs
        return (
            pairs[0] if len(pairs) == 1 else self.scope.evaluate(self._formula("comparison.pair"))
        )

    @property
    def rival(self) -> Any:
        """The alternative that takes over."""
        return self.pair.rival.label

    @cached_property
    def size(self) -> Value:
        return Value(self._formula("size"), self.scope)

    @cached_property
    def moved(self) -> Any:
        """A^C, from which the worst prior takes mass: a Region, states, or row numbers."""
        formula = self._formula("moved")
        return (
            Region(formula, self.scope)
            if isinstance(self._belief, LineBelief)
            else self.scope.evaluate(formula)
        )

    @cached_property
    def attained(self) -> Any:
        """Whether some member of the neighbourhood is the worst, and not just close to it."""
        formula = self._formula("attained")
        found = as_sympy(formula, self.scope) if self.scope.free else self.scope.evaluate(formula)
        return bool(found) if found in (True, False) else found

    @property
    def _has_witness(self) -> bool:
        return True

    @cached_property
    def utility(self) -> Any:
        """The worst utility, in the form in which the problem's own was given."""
        return (
            as_sympy(self._formula(methodcaller("utility")), self.scope)
            if self._has_witness
            else None
        )

    @cached_property
    def prior(self) -> Any:
        """The worst prior: a `Distribution`, or for draws an array of weights."""
        if not self._has_witness:
            return None
        if isinstance(self._belief, FiniteBelief):
            masses = as_sympy(self._formula(_masses), self.scope, closed=True)
            return Distribution(atoms=dict(zip(self._belief.states, masses, strict=True)))
        if not isinstance(self._belief, LineBelief):
            return self.scope.evaluate(self._formula(methodcaller("prior")))
        # Rounding an atom's place could carry it across a jump in the utility.
        closed = not self.scope.free and self.scope.evaluate(
            self._formula(_sits_on_irrational_edge)
        )
        density, atoms = as_sympy(self._formula(_density_and_atoms), self.scope, closed)
        return Distribution(density, dict(atoms))

    @property
    def perturbs(self) -> list[str]:
        return list(self.neighbourhood.perturbs)

    def plot(self, ax: Any = None) -> Any:
        """The most sensitive prior or utility, or both, against the stated ones."""
        return plotting.witness(self, ax)

    def destination(self, digits: int = 4) -> str:
        """Where the moved mass goes, in words. It is empty if none is added anywhere."""
        if not self._has_witness:
            return "towards a worst state that is only a limit" * (0 < self.size < sp.oo)
        return " and ".join(
            self.scope.evaluate(self._formula(partial(_places, digits)), max(digits, 15))
        )

    def _move(self) -> list[Line]:
        """The quickest way to the reversal, if that is to move mass."""
        try:
            if self.scope.free or not (destination := self.destination()):
                return []
        except UnnamedWorstError:
            return []
        origin = Line()
        if isinstance(self._belief, LineBelief) and not self.scope.evaluate(
            self._formula(_moves_all)
        ):
            origin = Line("from ", Math(self.moved.rounded(4)), " ")
        elif isinstance(self._belief, FiniteBelief) and len(self.moved) < min(
            len(self._belief.states), 6
        ):
            origin = Line("from ", joined((Line(str(state)) for state in self.moved), " and "), " ")
        return [Line(origin, destination)]

    def _domain(self) -> Line:
        return Line("domain: ", self._belief.describe_domain(self.preference.problem))


def _moves_all(worst: LeastFavourable) -> bool:
    moved, domain = worst.moved, worst.comparison.model.on_line.domain
    return len(moved) == 1 and not any(map(worst.route.compare, moved[0], domain))


def _masses(worst: LeastFavourable) -> sp.Tuple:
    return sp.Tuple(*worst.prior().atoms.values())


def _density_and_atoms(worst: LeastFavourable) -> tuple[sp.Expr, tuple[Any, ...]]:
    found = worst.prior()
    return found.density, tuple(found.atoms.items())


def _sits_on_irrational_edge(worst: LeastFavourable) -> bool:
    points = [x for _, x, _ in worst.parts if any(x is edge for edge in worst.psi.edges)]
    return any(worst.route.express(x).is_Float for x in points)


def _places(digits: int, worst: LeastFavourable) -> list[str]:
    model, found = worst.comparison.model, []
    for _, lower, upper in worst.parts:
        if not hasattr(model, "domain"):
            found.append(f"to {model.shown(lower)}")
            continue
        ends = [plain(rounded(worst.route.express(x), digits)) for x in (lower, upper)]
        edge = ", on the edge of the domain" * any(lower is end for end in model.domain)
        found.append(
            f"to {ends[0]}{edge}" if lower is upper else f"evenly over ({', '.join(ends)})"
        )
    return found


class Threshold(_Outcome):
    """The infimum of the sizes at which some member of a neighbourhood reverses a preference.

    `utility` and `prior` are the most sensitive pair: at that size they make the margin 0. They
    are None if the threshold is not `attained`; `Preference.worst_case` then gives a witness for
    any larger size.
    """

    @property
    def _has_witness(self) -> bool:
        return self.attained is not False

    @property
    def digits(self) -> float:
        """The number of digits on which the lower and the upper bound on `size` agree so far."""
        return self.size.digits

    @property
    def derivation(self) -> Derivation:
        return self.size.derivation

    def summary(self) -> str:
        """What would have to be different, and by how much, in words for a report."""
        return str(self._sentence())

    def _never(self, chosen: Line, rivals: Line) -> Line:
        return Line(
            chosen, " stays at least as good as ", rivals, " under every change of this kind."
        )

    def _sentence(self) -> Line:
        chosen, several = self.siege.pairs[0].chosen.name, len(self.siege.pairs) > 1
        rival = Line("a rival") if several and self.scope.free else self.pair.rival.name
        if not self.scope.free:
            if self.size == sp.oo:
                return self._never(chosen, Line("every rival") if several else rival)
            if self.size == self.neighbourhood.sizes[0]:
                if self.attained:
                    return Line(
                        chosen,
                        " and ",
                        rival,
                        " are tied, so the slightest change can decide between them.",
                    )
                return Line(
                    "The slightest change of the prior can make ", rival, " better than ", chosen,
                    ": the loss from choosing ", chosen, " has no bound, so a tiny mass far "
                    "enough out outweighs all the rest. A bounded domain, a bounded utility or "
                    "data avoid this.",
                )  # fmt: skip
        cause = self.neighbourhood.describe(self.size.brief(4), self._belief.noun)
        how = [
            Line(" The quickest way there is to move probability ", way, ".")
            for way in self._move()
        ]
        return Line(
            chosen,
            " stays the better choice unless ",
            cause,
            "; then ",
            rival,
            " can take over.",
            *how,
        )

    def lines(self) -> list[Line]:
        lines = [
            Line("Threshold (", *self.neighbourhood.lines(), "): ", *self.size.lines()),
            self._sentence(),
        ]
        if not self.scope.free:
            if not self.attained and 0 < self.size < sp.oo:
                lines.append(
                    Line("It is not attained. worst_case gives a witness at any larger size.")
                )
            if self.neighbourhood.reach and self.digits < math.inf:
                lines.append(Line(f"Its lower and upper bounds agree on {self.digits} digits."))
        return [*lines, self._domain()]


class WorstCase(_Outcome):
    """The lowest `margin` in a neighbourhood of one size, and the `utility` and `prior` behind it.

    If the margin is only an infimum, the prior comes within a relative 1e-12 of it.
    """

    @cached_property
    def size(self) -> Value:
        return Value(partial(number, expression=self.siege.size), self.scope)

    @cached_property
    def margin(self) -> Value:
        return Value(self._formula("margin"), self.scope)

    def lines(self) -> list[Line]:
        title = Line(
            "Worst margin (", *self.neighbourhood.lines(), ", size ", Math(self.size.brief()), "): "
        )
        moves = [Line("probability moves ", way) for way in self._move()]
        return [Line(title, *self.margin.lines()), *moves, self._domain()]
