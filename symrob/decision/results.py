"""Thresholds and worst cases, as users receive them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import sympy as sp

from symrob.calculus.closed_forms import built
from symrob.calculus.region import Region
from symrob.calculus.route import Route
from symrob.calculus.scope import Scope
from symrob.calculus.splitting import number
from symrob.calculus.value import Value
from symrob.decision.contest import Pair
from symrob.decision.distributions import Distribution
from symrob.decision.neighbourhoods import Attack, Neighbourhood
from symrob.display.printing import Displayed, Line, Math, plain, rounded
from symrob.errors import InputError

if TYPE_CHECKING:
    from symrob.decision.preference import Preference


@dataclass(frozen=True, eq=False)
class Siege:
    """A pair under a neighbourhood: at a given size, or with no size at the threshold."""

    pair: Pair
    neighbourhood: Neighbourhood
    size: sp.Expr | None = None

    def on(self, route: Route) -> Attack:
        return route.once(_attack, self)

    def read(self, getter: Any, route: Route) -> Any:
        return getter(self.on(route))

    def guard(self, scope: Scope) -> None:
        scope.check(self._check)

    def _check(self, route: Route) -> None:
        self.neighbourhood.check(self.pair.on(route))
        if self.size is not None:
            size, (least, most) = number(route, self.size), self.neighbourhood.sizes
            if (
                route.is_infinite(size)
                or route.compare(size, route.atom(least)) < 0
                or route.compare(size, route.atom(most)) > 0
            ):
                raise InputError(
                    f"The size {self.size} is out of range. It must be finite, and between {least} "
                    f"and {most}."
                )


def _attack(route: Route, siege: Siege) -> Attack:
    contest = siege.pair.on(route)
    if siege.size is None:
        return siege.neighbourhood.at_threshold(contest)
    return siege.neighbourhood.at_size(contest, number(route, siege.size))


class _Outcome(Displayed):
    """What a threshold and a worst case share."""

    def __init__(self, preference: Preference, siege: Siege, scope: Scope) -> None:
        self.preference = preference
        self.neighbourhood = siege.neighbourhood
        self._siege = siege
        self._scope = scope

    def _formula(self, name: str) -> Any:
        return partial(self._siege.read, attrgetter(name))

    def _value(self, name: str) -> Value:
        return Value(self._formula(name), self._scope, self.neighbourhood.least_digits)

    @property
    def rival(self) -> Any:
        """The alternative that takes over."""
        return self._siege.pair.rival.label

    @cached_property
    def size(self) -> Value:
        return self._value("size")

    @cached_property
    def moved(self) -> Region:
        """A^C: the states from which the worst prior takes mass."""
        return Region(self._formula("moved"), self._scope, self.neighbourhood.least_digits)

    @cached_property
    def attained(self) -> Any:
        """Whether some member of the neighbourhood is the worst, and not just close to it."""
        found = built(self._formula("attained"), self._scope)
        return bool(found) if found in (True, False) else found

    @property
    def _has_witness(self) -> bool:
        return True

    @cached_property
    def utility(self) -> Any:
        """The worst utility, in the form in which the problem's own was given."""
        return (
            built(partial(self._siege.read, methodcaller("utility")), self._scope)
            if self._has_witness
            else None
        )

    @cached_property
    def prior(self) -> Distribution | None:
        """The worst prior: a density plus atoms."""
        if not self._has_witness:
            return None
        # Rounding an atom's place could carry it across a jump in the utility.
        closed = (
            not self._scope.free
            and self.size.least_digits == 15
            and self._scope.settle(partial(self._siege.read, _sits_on_irrational_edge))
        )
        density, atoms = built(partial(self._siege.read, _prior_parts), self._scope, closed)
        return Distribution(density, dict(atoms))

    def destination(self, digits: int = 10) -> str:
        """Where the moved mass goes, in words."""
        if not self._has_witness:
            return "towards a worst state that is only a limit"
        places = self._scope.settle(partial(self._siege.read, _new_atoms), max(digits, 15))
        return ", ".join(
            f"to {plain(rounded(x, digits))}" + ", on the edge of the domain" * edge
            for x, edge in places
        )

    def _where(self) -> list[Line]:
        lines = [Line("domain: ", Math(self.preference.problem.domain))]
        if not self._scope.free and self.moved.intervals:
            lines.append(Line("mass moves from ", *self.moved.lines(), " ", self.destination()))
        return lines


def _prior_parts(attack: Attack) -> tuple[sp.Expr, tuple[Any, ...]]:
    found = attack.prior()
    return found.density, tuple(found.atoms.items())


def _sits_on_irrational_edge(attack: Attack) -> bool:
    edges = attack.psi.edges
    return any(
        x is edge and attack.route.express(x).is_Float for x in attack.targets for edge in edges
    )


def _new_atoms(attack: Attack) -> list[tuple[sp.Expr, bool]]:
    domain = attack.contest.model.domain
    return [(attack.route.express(x), any(x is end for end in domain)) for x in attack.targets]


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

    def summary(self) -> str:
        """A sentence for a report."""
        return str(self._sentence())

    def _sentence(self) -> Line:
        chosen, rival = (
            self.preference.label(self.preference.chosen),
            self.preference.label(self.rival),
        )
        if not self._scope.free:
            if self.size == sp.oo:
                return Line("No change of this kind makes ", rival, " better than ", chosen, ".")
            if self.size == 0 and self.attained:
                return Line(
                    chosen,
                    " and ",
                    rival,
                    " are tied, so the slightest change can decide between them.",
                )
            if self.size == 0:
                return Line(
                    "The slightest change of the prior can make ", rival, " better than ", chosen,
                    ": the loss from choosing ", chosen, " has no bound, so a tiny mass far "
                    "enough out outweighs all the rest. A bounded domain, a bounded utility or "
                    "data avoid this.",
                )  # fmt: skip
        cause = self.neighbourhood.describe(Line(Math(self.size.brief(4))))
        return Line(rival, " becomes better than ", chosen, " only if ", cause, ".")

    def lines(self) -> list[Line]:
        lines = [
            Line("Threshold (", *self.neighbourhood.lines(), "): ", *self.size.lines()),
            self._sentence(),
        ]
        if not self._scope.free and not self.attained and 0 < self.size < sp.oo:
            lines.append(
                Line(
                    "It is not attained: the worst state is only a limit. Use worst_case at any "
                    "larger size."
                )
            )
        if not self._scope.free and self.neighbourhood.least_digits < 15 and self.digits < math.inf:
            lines.append(Line(f"Its lower and upper bounds agree on {self.digits} digits."))
        return lines + self._where()


class WorstCase(_Outcome):
    """The lowest `margin` in a neighbourhood of one size, and the `utility` and `prior` behind it.

    If the margin is only an infimum, the prior comes within a relative 1e-12 of it.
    """

    @cached_property
    def margin(self) -> Value:
        return self._value("margin")

    def lines(self) -> list[Line]:
        title = Line(
            "Worst margin (", *self.neighbourhood.lines(), ", size ", Math(self.size.brief()), "): "
        )
        return [Line(title, *self.margin.lines()), *self._where()]
