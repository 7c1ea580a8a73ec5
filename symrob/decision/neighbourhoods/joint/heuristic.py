"""The six steps of Ruggeri, Martín and Ríos Insua (2003, Section 5), for teaching."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import sympy as sp

from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import Span, spans
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.region import Region
from symrob.calculus.values.value import Value
from symrob.decision.comparison import Pair
from symrob.decision.neighbourhoods.joint.neighbourhood import ChainedJoint
from symrob.decision.neighbourhoods.priors.base import LeastFavourablePrior
from symrob.decision.neighbourhoods.priors.total_variation import TotalVariation
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm
from symrob.decision.preference import Preference
from symrob.display.printing import Line, Math
from symrob.display.tables import Tabular
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

_MAX_ITERATIONS = 60


class Iteration(NamedTuple):
    """One row of the table. The bracket is None where the size was given."""

    lower: sp.Expr | None
    upper: sp.Expr | None
    size: sp.Expr
    theta_hat: Value
    atom: Value
    moved: Region
    margin: Value


@dataclass(frozen=True, repr=False)
class Iterations(Tabular):
    """The table of iterations. `size` is the last size tried."""

    rows: list[Iteration]

    @property
    def size(self) -> sp.Expr:
        return self.rows[-1].size

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        def cells(row: Iteration) -> list[Line]:
            moved = (sp.Interval.open(a.evalf(4), b.evalf(4)) for a, b in row.moved.intervals)
            numbers = [sp.N(x, 6) for x in (row.lower, row.upper, row.size)[first:]]
            numbers += [row.theta_hat.evalf(6), row.atom.evalf(6)]
            return [Line(Math(x)) for x in (*numbers, sp.Union(*moved), row.margin.evalf(6))]

        header = "lower ε", "upper ε", "ε", "θ hat", "atom", "moved", "margin"
        first = 2 * any(row.lower is None for row in self.rows)
        return list(map(Line, header[first:])), list(map(cells, self.rows))


def six_steps(
    preference: Preference,
    bounds: tuple[Any, Any] | None = (0, 1),
    tolerance: float = 1e-4,
    sizes: Iterable[Any] | None = None,
) -> Iterations:
    """The paper's bisection for the joint threshold. It gives an upper bound only.

    At each size it takes the utility v that is worst under π, removes the mass where v·Δ is
    highest, and adds the worst atom. That is one pair in the neighbourhood and seldom the worst, so
    the ranking may reverse at a much smaller size: `Preference.threshold` finds the true one.

    `margin` is the true N^ab of the pair. It stops when that is within `tolerance` of 0, relative
    to the evidence. With `sizes` it evaluates steps 3 to 6 at those sizes instead. `theta_hat` is
    a - `atom`, the variable in which the paper prints it.

    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)), state=theta, action=c)
    >>> (row,) = sr.six_steps(problem.prefer(0, over=1), sizes=[0.0543]).rows
    >>> f"{row.theta_hat:.5f}"
    '-1.05583'
    """
    norm, family = SupNorm(bounds), TotalVariation()
    preference.threshold(norm, family)  # raises if the problem does not suit them
    if sizes is not None:
        return Iterations(
            [_iteration(preference, norm, None, None, as_expression(s, "size")) for s in sizes]
        )
    singles = preference.threshold(utility=norm).size, preference.threshold(prior=family).size
    lower, upper = sp.S.Zero, min(*(single.evalf() for single in singles), sp.S.One)
    if upper < 1e-100:
        raise InputError(
            "One of the single thresholds is 0, so the joint one is too. There is nothing to "
            "bisect."
        )
    scale = preference.margin.evalf() / preference.advantage.evalf()
    rows: list[Iteration] = []
    while len(rows) < _MAX_ITERATIONS and not (
        rows and abs(rows[-1].margin.evalf()) < tolerance * scale
    ):
        rows.append(row := _iteration(preference, norm, lower, upper, (lower + upper) / 2))
        lower, upper = (row.size, upper) if row.margin > 0 else (lower, row.size)
    return Iterations(rows)


def _iteration(
    preference: Preference, norm: SupNorm, lower: Any, upper: Any, size: sp.Expr
) -> Iteration:
    if not (size.is_number and 0 < size < 1):
        raise InputError(f"The size {size} is out of range. It must lie between 0 and 1.")
    read, scope = (
        partial(_read, preference.pair, norm, as_expression(size, "size")),
        preference.scope,
    )
    theta_hat, atom, margin = (
        Value(partial(read, name), scope) for name in ("theta_hat", "atom", "margin")
    )
    return Iteration(
        lower, upper, size, theta_hat, atom, Region(partial(read, "moved"), scope), margin
    )


def _read(pair: Pair, norm: SupNorm, size: sp.Expr, name: str, route: Route) -> Any:
    return getattr(route.once(_Steps, pair, norm, size), name)


class _Steps:
    """Steps 3 to 6 at one size."""

    def __init__(self, route: Route, pair: Pair, norm: SupNorm, size: sp.Expr) -> None:
        self._route, self._contest, self._size = route, pair.on(route), number(route, size)
        comparison, family = self._contest, TotalVariation()
        self._floor = floor = ChainedJoint(norm, family).floor(comparison, self._size)
        self.atom = LeastFavourablePrior(comparison, self._size, family, floor).parts[0].lower
        self.theta_hat = comparison.actions[0] - self.atom
        delta, (low, high) = comparison.delta.density, norm.band(comparison.kernel, self._size)
        utility = low.masked(delta.signs.where(0, 1)) + high.masked(delta.signs.where(-1))
        product = (
            (utility * delta).shifted(-comparison.actions[0]).on(*comparison.model.on_line.domain)
        )
        self._removed = [
            subset
            for subset, _ in family.worst(product, comparison.model.prior, self._size).factors
        ]
        self._psi = comparison.psi_of(
            *(utility.shifted(-x).on(*comparison.model.on_line.domain) for x in comparison.actions)
        )

    @cached_property
    def moved(self) -> list[Span]:
        return spans(self._route, *self._removed, points=False)

    @cached_property
    def margin(self) -> Number:
        prior = self._contest.model.prior
        kept = prior.integral(self._psi) - sum(
            prior.integral(self._psi, part) for part in self._removed
        )
        return kept + self._size * self._floor(self.atom)
