"""The six steps of Ruggeri, Martín and Ríos Insua (2003, Section 5), for teaching."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Subset
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.subsets import Span, on_line, spans
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.comparison import Pair
from symrob.decision.neighbourhoods.joint.neighbourhood import Joint
from symrob.decision.neighbourhoods.joint.paths import psi_of_kernels
from symrob.decision.neighbourhoods.priors.base import LeastFavourablePrior
from symrob.decision.neighbourhoods.priors.total_variation import TotalVariation
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm
from symrob.display.printing import Line, Math, Tabular
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

_MAX_ITERATIONS = 60  # by then the bracket is narrower than a double can tell


class _Sized(Protocol):
    @property
    def size(self) -> Value: ...


class _Preference(Protocol):
    """What the six steps ask of a `Preference`."""

    scope: Scope

    @property
    def pair(self) -> Pair: ...
    @property
    def margin(self) -> Value: ...
    @property
    def advantage(self) -> Value: ...
    def threshold(self, utility: SupNorm | None, prior: TotalVariation | None) -> _Sized: ...


class Iteration(NamedTuple):
    """One row of the table of `six_steps`.

    Parameters
    ----------
    lower, upper : SymPy number or None
        The bracket on the threshold, or None where the size was given.
    size : SymPy number
        The size ε that was tried.
    theta_hat : Value
        a - `atom`, the variable in which the paper prints it.
    atom : Value
        The state on which the prior puts the mass ε.
    moved : Region
        The states from which it takes that mass.
    margin : Value
        The true N^ab of this utility and prior.
    """

    lower: sp.Expr | None
    upper: sp.Expr | None
    size: sp.Expr
    theta_hat: Value
    atom: Value
    moved: Region
    margin: Value


@dataclass(frozen=True, repr=False)
class Iterations(Tabular):
    """The table that `six_steps` gives.

    Parameters
    ----------
    rows : list of Iteration
        One for each size that was tried, in order.
    """

    rows: list[Iteration]

    @property
    def size(self) -> sp.Expr:
        """The last size that was tried."""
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
    preference: _Preference,
    bounds: tuple[object, object] | None = (0, 1),
    tolerance: float = 1e-4,
    sizes: Iterable[object] | None = None,
) -> Iterations:
    """The paper's bisection for the joint threshold. It gives an upper bound only.

    At each size it takes the utility v that is worst under π, removes the mass where v·Δ is
    highest, and adds the worst atom. That is one pair in the neighbourhood and seldom the worst, so
    the ranking may reverse at a much smaller size: `Preference.threshold` finds the true one.

    Parameters
    ----------
    preference : Preference
        Of one action over another, with a utility that depends on θ - c alone.
    bounds : (lower, upper) or None
        Bounds on the utility, as for `SupNorm`.
    tolerance : float
        It stops when the margin is this close to 0, relative to the evidence.
    sizes : iterable of numbers between 0 and 1, optional
        Evaluate steps 3 to 6 at these sizes, and do not bisect.

    Returns
    -------
    Iterations

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)), state=theta, action=c)
    >>> (row,) = sr.six_steps(problem.prefer(0, over=1), sizes=[0.0543]).rows
    >>> f"{row.theta_hat:.5f}"
    '-1.05583'
    """
    norm, family = SupNorm(bounds), TotalVariation()
    preference.threshold(norm, family)  # raises if the problem does not suit them

    def row(size: sp.Expr, lower: sp.Expr | None = None, upper: sp.Expr | None = None) -> Iteration:
        if not (size.is_number and 0 < size < 1):
            raise InputError(f"The size {size} is out of range. It must lie between 0 and 1.")
        trial, scope = _Trial(preference.pair, norm, as_expression(size, "size")), preference.scope
        theta_hat, atom, margin = (
            Value(f, scope) for f in (trial.theta_hat, trial.atom, trial.margin)
        )
        return Iteration(lower, upper, size, theta_hat, atom, Region(trial.moved, scope), margin)

    if sizes is not None:
        return Iterations([row(as_expression(size, "size")) for size in sizes])
    singles = preference.threshold(norm, None), preference.threshold(None, family)
    lower, upper = sp.S.Zero, min(*(single.size.evalf() for single in singles), sp.S.One)
    if upper < 1e-100:
        raise InputError(
            "One of the single thresholds is 0, so the joint one is too. There is nothing to "
            "bisect."
        )
    evidence = preference.margin.evalf() / preference.advantage.evalf()
    rows: list[Iteration] = []
    for _ in range(_MAX_ITERATIONS):
        rows.append(last := row((lower + upper) / 2, lower, upper))
        if abs(last.margin.evalf()) < tolerance * evidence:
            break
        lower, upper = (last.size, upper) if last.margin > 0 else (lower, last.size)
    return Iterations(rows)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Steps 3 to 6 at one size."""

    pair: Pair
    norm: SupNorm
    size: sp.Expr

    def _with_atom(self, route: Route) -> LeastFavourablePrior:
        comparison, size, family = self.pair.on(route), number(route, self.size), TotalVariation()
        floor = Joint(self.norm, family).floor(comparison, size)
        return LeastFavourablePrior(comparison, size, family, floor)

    def _psi_and_removed(self, route: Route) -> tuple[Piecewise, list[Subset]]:
        comparison, size = self.pair.on(route), number(route, self.size)
        model, delta = comparison.model, comparison.delta.density
        low, high = self.norm.band(comparison.kernel, size)
        utility = low.masked(delta.signs.where(0, 1)) + high.masked(delta.signs.where(-1))
        product = (utility * delta).shifted(-comparison.actions[0]).on(*comparison.line.domain)
        factors = TotalVariation().worst(product, model.prior, size).factors
        return psi_of_kernels(comparison, utility, utility), [subset for subset, _ in factors]

    def atom(self, route: Route) -> Number:
        return route.once(self._with_atom).parts[0].lower

    def theta_hat(self, route: Route) -> Number:
        return self.pair.on(route).actions[0] - self.atom(route)

    def moved(self, route: Route) -> list[Span]:
        return spans(route, *map(on_line, route.once(self._psi_and_removed)[1]), points=False)

    def margin(self, route: Route) -> Number:
        (psi, removed), worst = route.once(self._psi_and_removed), route.once(self._with_atom)
        prior = worst.comparison.model.prior
        floor = worst.psi
        assert isinstance(floor, Piecewise)
        kept = prior.integral(psi) - sum(prior.integral(psi, part) for part in removed)
        return kept + worst.size * floor(self.atom(route))
