"""Thresholds and worst cases, as users receive them."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.functions.protocols import State
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.closed_forms import as_sympy
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.base import WorstPrior
from symrob.decision.beliefs.panels import Prior, Witness, axis_name
from symrob.decision.comparison import Pair
from symrob.decision.expressions import Written, mapped
from symrob.decision.neighbourhoods.base import LeastFavourable, Neighbourhood
from symrob.decision.neighbourhoods.priors.base import UnnamedWorstError
from symrob.display import plots
from symrob.display.derivation import Derivation
from symrob.display.printing import Displayed, Line, Math
from symrob.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """A choice against its rivals in a neighbourhood of a `given_size`, or at the threshold.

    Each method is a formula.
    """

    pairs: tuple[Pair, ...]
    neighbourhood: Neighbourhood
    given_size: sp.Expr | None = None

    def on(self, route: Route) -> LeastFavourable:
        """The least favourable member, against the rival that is the greatest threat."""
        return route.once(self._least_favourable)

    def _least_favourable(self, route: Route) -> LeastFavourable:
        comparisons, family = [pair.on(route) for pair in self.pairs], self.neighbourhood
        if self.given_size is None:
            members = list(map(family.at_threshold, comparisons))
        else:
            members = [family.at_size(each, number(route, self.given_size)) for each in comparisons]
        if len(members) == 1:
            return members[0]
        threats = [worst.size if self.given_size is None else worst.margin for worst in members]
        return members[route.least(threats)[1][0]]

    def check(self, route: Route) -> None:
        for pair in self.pairs:
            self.neighbourhood.check(pair.on(route))
        if self.given_size is not None:
            self.neighbourhood.check_size(route, self.given_size)

    def size(self, route: Route) -> Number:
        return self.on(route).size if self.given_size is None else number(route, self.given_size)

    def margin(self, route: Route) -> Number:
        return self.on(route).margin

    def attained(self, route: Route) -> bool:
        return self.on(route).attained

    def moved(self, route: Route) -> Sequence[State]:
        return self.on(route).moved

    def utility(self, route: Route) -> Written:
        return self.on(route).utility()

    def prior(self, route: Route) -> WorstPrior:
        return self.on(route).prior()


class _Outcome(Displayed):
    """What a threshold and a worst case share."""

    def __init__(self, sensitivity: Sensitivity, scope: Scope) -> None:
        self._sensitivity, self.scope = sensitivity, scope
        self.neighbourhood = sensitivity.neighbourhood
        self._problem = sensitivity.pairs[0].problem

    @cached_property
    def _pair(self) -> Pair:
        first, *others = self._sensitivity.pairs
        if not others:
            return first
        return self.scope.evaluate(lambda route: self._sensitivity.on(route).comparison.pair)

    @property
    def rival(self) -> Hashable:
        """The alternative that takes over."""
        return self._pair.rival.label

    @cached_property
    def size(self) -> Value:
        return Value(self._sensitivity.size, self.scope)

    @cached_property
    def moved(self) -> Region | Sequence[State] | None:
        """A^C, from which the worst prior takes mass: a Region, states, or row numbers."""
        return self._problem.belief.moved(self._sensitivity.moved, self.scope)

    def moved_in_doubles(self) -> list[tuple[float, float]]:
        """The intervals of `moved`, on a line."""
        assert isinstance(self.moved, Region)
        return [(float(lower), float(upper)) for lower, upper in self.moved.intervals]

    @cached_property
    def attained(self) -> bool | Boolean:
        """Whether some member of the neighbourhood is the worst, and not just close to it."""
        formula = self._sensitivity.attained
        found = as_sympy(formula, self.scope) if self.scope.free else self.scope.evaluate(formula)
        return bool(found) if found in (True, False) else found

    @property
    def _has_witness(self) -> bool:
        return True

    @cached_property
    def utility(self) -> Written | None:
        """The worst utility, in the form in which the problem's own was given."""
        return as_sympy(self._sensitivity.utility, self.scope) if self._has_witness else None

    @cached_property
    def prior(self) -> Prior | None:
        """The worst prior: a `Distribution`, or for draws an array of weights."""
        if not self._has_witness:
            return None
        return self._problem.belief.witness(self._sensitivity.prior, self.scope)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Axes:
        """The most sensitive prior or utility, or both, against the stated ones.

        Parameters
        ----------
        ax : Axes, or two of them if both inputs are perturbed, optional
            Where to draw. By default a new figure.
        """
        if not self._has_witness:
            raise InputError(
                "This threshold is not attained, so there is nothing to draw. Plot a worst_case "
                "above it."
            )
        panels = self._problem.belief.panels(self._witness())
        axes = plots.panels(ax, len(panels))
        return [draw(each) for draw, each in zip(panels, axes, strict=False)][0]

    def _witness(self) -> Witness:
        pair, perturbed = self._pair, self.neighbourhood
        label, action = pair.chosen.label, pair.chosen.action

        def of_choice(utility: Written) -> Written:
            own = utility[label] if isinstance(utility, dict) else utility
            return mapped(own, lambda u: u.xreplace({action: label}))

        return Witness(
            self.scope,
            lambda route: pair.on(route).psi,
            lambda route: pair.on(route).gain,
            f"gain of {label} over {self.rival}",
            self.prior if perturbed.perturbs_prior else None,
            self.moved_in_doubles,
            (pair.chosen.expression, of_choice(self.utility))
            if perturbed.perturbs_utility
            else None,
            f"utility of {axis_name(action)} = {label}" if action else f"utility of {label}",
        )

    def destination(self, digits: int = 4) -> str:
        """Where the moved mass goes, in words. It is empty if none is added anywhere.

        Parameters
        ----------
        digits : int, default 4
            Those of each number in it.
        """
        if not self._has_witness:
            return "towards a worst state that is only a limit" * (0 < self.size < sp.oo)

        def places(route: Route) -> list[str]:
            worst = self._sensitivity.on(route)
            return [worst.comparison.model.destination(part, digits) for part in worst.parts]

        return " and ".join(self.scope.evaluate(places, max(digits, 15)))

    def _move(self) -> list[Line]:
        """The quickest way to the reversal, if that is to move mass."""
        try:
            if self.scope.free or not (destination := self.destination()):
                return []
        except UnnamedWorstError:
            return []
        return [Line(self._problem.belief.origin(self._sensitivity.moved, self.scope), destination)]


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
        pairs = self._sensitivity.pairs
        chosen, several = pairs[0].chosen.name, len(pairs) > 1
        rival = Line("a rival") if several and self.scope.free else self._pair.rival.name
        if not self.scope.free and self.size == sp.oo:
            return self._never(chosen, Line("every rival") if several else rival)
        if not self.scope.free and self.size == self.neighbourhood.sizes[0]:
            if self.attained:
                tie = " are tied, so the slightest change can decide between them."
                return Line(chosen, " and ", rival, tie)
            return Line(
                "The slightest change of the prior can make ", rival, " better than ", chosen,
                ": the loss from choosing ", chosen, " has no bound, so a tiny mass far enough "
                "out outweighs all the rest. A bounded domain, a bounded utility or data avoid "
                "this.",
            )  # fmt: skip
        cause = self.neighbourhood.describe(self.size.brief(4), self._problem.belief.noun)
        way = " The quickest way there is to move probability "
        return Line(
            chosen, " stays the better choice unless ", cause, "; then ", rival, " can take over.",
            *(Line(way, move, ".") for move in self._move()),
        )  # fmt: skip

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
        return [*lines, self._problem.domain_line()]


class WorstCase(_Outcome):
    """The lowest `margin` in a neighbourhood of one size, and the `utility` and `prior` behind it.

    If the margin is only an infimum, the prior comes within a relative 1e-12 of it.
    """

    @cached_property
    def margin(self) -> Value:
        return Value(self._sensitivity.margin, self.scope)

    def lines(self) -> list[Line]:
        title = Line(
            "Worst margin (", *self.neighbourhood.lines(), ", size ", Math(self.size.brief()), "): "
        )
        moves = [Line("probability moves ", way) for way in self._move()]
        return [Line(title, *self.margin.lines()), *moves, self._problem.domain_line()]
