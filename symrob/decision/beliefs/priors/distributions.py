"""Priors that are more than a density."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.payoffs import is_labelled, prior_table, state_key
from symrob.decision.beliefs.priors.laws import Law, X
from symrob.decision.beliefs.priors.libraries import is_from_library, law_of
from symrob.decision.beliefs.priors.random_variables import density_of, probabilities_of
from symrob.display.printing import Displayed, Line, Math, joined, rounded
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, declared_range, is_random, unify

Pairs = tuple[tuple[sp.Expr, sp.Expr], ...]

_SUM_TOLERANCE = 1e-9  # Thirds typed as floats are meant to sum to 1, and are normalised later.


@dataclass(frozen=True, repr=False)
class Distribution(Displayed):
    """A density plus point masses: the form of the most sensitive priors.

    It can be given back to a `Problem` as its prior.

    Parameters
    ----------
    density : sympy.Expr, default=0
        The continuous part, as an expression in the state.
    atoms : mapping, optional
        The point masses, as {location: mass}. A location is a number, the name of a state, or a
        tuple with a number for each unknown.
    integers : sympy.Set, optional
        The states, if they are whole numbers. Then `density` is the probability of each.
    """

    density: sp.Expr = sp.S.Zero
    atoms: Mapping[Any, sp.Expr] = field(default_factory=dict)
    integers: sp.Set | None = None

    def lines(self) -> list[Line]:
        name = "density " if self.integers is None else "probabilities "
        parts = [] if self.density == 0 else [Line(name, Math(rounded(self.density)))]
        for location, mass in self.atoms.items():
            parts.append(Line("mass ", Math(rounded(mass)), " at ", Math(rounded(location))))
        return [joined(parts, ", and ")]


class Mixture(Displayed):
    """A prior that is a weighted sum of parts.

    Parameters
    ----------
    parts : iterable of (weight, part)
        The weights must sum to 1, and may hold parameters. A part is a density, which is
        normalised by itself, a distribution from `sympy.stats`, SciPy or PreliZ, a table of
        probabilities as a dictionary or a Series, another Mixture, or a point mass such as
        `sympy.DiracDelta(theta - 1)`. An expression that is free of the state is a point mass at
        that value too, but is refused where it could be a flat density.

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> theta = sp.Symbol("theta", real=True)
    >>> prior = sr.Mixture([(0.25, sp.DiracDelta(theta - 2)), (0.75, sp.exp(-(theta**2)))])
    >>> sr.Problem({"go": theta}, prior, state=theta).expected_utility("go").exact
    1/2
    """

    def __init__(self, parts: Iterable[tuple[object, object]]) -> None:
        try:
            pairs = [(weight, part) for weight, part in parts]
        except TypeError, ValueError:
            raise InputError("A Mixture takes a list of (weight, part) pairs.") from None
        weights = [as_expression(weight, "weight") for weight, _ in pairs]
        self.parts: tuple[tuple[sp.Expr, Any], ...] = tuple(
            (weight * share, inner)
            for weight, (_, part) in zip(weights, pairs, strict=True)
            for share, inner in (part.parts if isinstance(part, Mixture) else [(1, _as_part(part))])
        )
        check_probabilities(weights, "weights of a mixture")

    def lines(self) -> list[Line]:
        return [
            Line("weight ", Math(weight), " on ", described(part)) for weight, part in self.parts
        ]

    @property
    def shares(self) -> tuple[sp.Expr, ...]:
        """The weights and the tables' probabilities that hold parameters."""
        masses = (p for _, part in self.parts for p in (table_of(part) or {}).values())
        return tuple(x for x in (*(weight for weight, _ in self.parts), *masses) if x.free_symbols)

    def pooled(self, state: sp.Symbol | None) -> dict[Hashable, sp.Expr] | None:
        """{state: probability}, if some parts are tables, and the others masses at numbers."""
        tables = [table_of(part) for _, part in self.parts]
        if not any(tables):
            return None
        labels: dict[Hashable, Hashable] = {}
        masses: dict[Hashable, sp.Expr] = {}
        for (weight, part), table in zip(self.parts, tables, strict=True):
            if isinstance(part, sp.DiracDelta) and state is not None:
                part = _location(part.xreplace(unify([part], [state])), state)
            if not (table or (isinstance(part, sp.Expr) and part.is_number)):
                return None
            for place, mass in (table or {part: 1}).items():
                label = labels.setdefault(state_key(place), place)
                masses[label] = masses.get(label, 0) + weight * mass
        is_listed = all(isinstance(part, Mapping) for _, part in self.parts)
        if is_listed or not all(isinstance(key, sp.Expr) and key.is_number for key in labels):
            return masses
        return {labels[key]: masses[labels[key]] for key in sorted(labels, key=sp.N)}

    def split(
        self,
        state: sp.Symbol,
        domain: sp.Interval | None,
        write: Callable[[object, sp.Symbol], sp.Expr] | None = None,
    ) -> tuple[Pairs, Pairs]:
        """Its densities as (weight, density), and its atoms as (location, mass).

        `write` gives a distribution's density, by default as `as_density` does.
        """
        densities, atoms, constants = [], [], []
        for weight, part in self.parts:
            if isinstance(table := table_of(part), Mapping):
                atoms += [
                    (as_expression(state_key(x), "atom"), weight * p) for x, p in table.items()
                ]
            elif isinstance(part, Law) or is_random(part):
                densities.append((weight, (write or as_density)(part, state)))
            elif isinstance(part := part.xreplace(unify([part], [state])), sp.DiracDelta):
                atoms.append((_location(part, state), weight))
            elif part.has(state):
                densities.append((weight, part))
            else:
                atoms.append((part, weight))
                constants.append(part)
        for constant in constants:
            if _may_be_flat(constant, [density for _, density in densities], state, domain):
                raise InputError(
                    f"The part {constant} of the mixture could be a flat density or a point mass, "
                    f"as the domain is bounded. Write sympy.DiracDelta({state - constant}) for "
                    "a point mass, or sympy.stats.Uniform('U', lower, upper) for a flat density."
                )
        return tuple(densities), tuple(atoms)


def recognised(prior: object) -> object:
    """Another library's distribution as a `Law` or a table. Any other prior stays as it is."""
    return law_of(prior) if is_from_library(prior) else prior


def table_of(prior: object) -> Mapping[Any, sp.Expr] | None:
    """{state: probability}, if a recognised prior has few enough states for that."""
    if isinstance(prior, Law):
        return prior.table
    return (
        prior
        if isinstance(prior, Mapping)
        else probabilities_of(prior)
        if is_random(prior)
        else None
    )


def as_density(prior: object, state: sp.Symbol) -> sp.Expr:
    """The density of one unknown, up to a constant, and 0 outside its support.

    The prior is an expression, or a continuous distribution from SymPy, SciPy or PreliZ.
    """
    prior = recognised(prior)
    if isinstance(prior, Mapping) or (isinstance(prior, Law) and prior.is_discrete):
        raise InputError(
            f"The prior of {state} is discrete, and here it needs a density. Simulate from the "
            "priors, and use Problem.from_draws."
        )
    if isinstance(prior, Law):
        return prior.at(state)
    return density_of(prior, state) if is_random(prior) else as_expression(prior, "prior")


def described(given: object, state: sp.Symbol = X) -> Line:
    """A recognised prior, a utility or a likelihood, for a reader."""
    if isinstance(given, Mapping):
        return joined((Line(f"{x} → ", described(entry)) for x, entry in given.items()), ", ")
    if isinstance(given, Displayed):
        return joined(given.lines(), "; ")
    if isinstance(given, Law):
        table = given.table
        return described(table) if table else Line("in proportion to ", Math(given.at(state)))
    return Line(Math(sp.sympify(given)))


def _as_part(given: object) -> Any:
    if is_random(given) or is_from_library(given):
        return recognised(given)
    if is_labelled(given) and isinstance(table := prior_table(given, None), Mapping):
        masses = {x: as_expression(p, f"probability of {x}") for x, p in table.items()}
        check_probabilities(list(masses.values()), "probabilities in a part of the mixture")
        return masses
    if isinstance(given, sp.DiracDelta) and len(given.args) == 1:
        return sp.DiracDelta(as_expression(given.args[0], "point mass"))
    return as_expression(given, "part of a mixture")


def _location(delta: sp.DiracDelta, state: sp.Symbol) -> sp.Expr:
    slope = delta.args[0].diff(state)
    if not (slope.is_Number and slope != 0 and delta.args[0].is_polynomial(state)):
        raise InputError(f"Cannot place {delta}. Write it as DiracDelta({state} - location).")
    return -delta.args[0].xreplace({state: sp.S.Zero}) / slope


def _may_be_flat(
    constant: sp.Expr, densities: list[sp.Expr], state: sp.Symbol, domain: sp.Interval | None
) -> bool:
    """A kernel such as θ⁰(1 - θ)⁰ is the number 1 by the time that it arrives here."""
    if constant.is_Symbol or constant.is_nonpositive:
        return False
    if domain is not None:
        return not (domain.start.is_infinite or domain.end.is_infinite)
    # With no domain given, only the usual ways to write a flat density are in doubt.
    total = sp.Add(*densities)
    if total.free_symbols != {state} or not constant.is_number:
        return constant == 1 and bool(densities) and all(map(_looks_bounded, densities))

    def is_flat(route: Route) -> bool:
        lower, upper = (number(route, end) for end in declared_range(state))
        lower, upper = hull(route, [Piecewise.of(route, total, state, (lower, upper))])
        if route.is_infinite(lower) or route.is_infinite(upper):
            return False
        return constant == 1 or route.compare(number(route, constant) * (upper - lower), 1) == 0

    return Scope().evaluate(is_flat)


def _looks_bounded(density: sp.Expr) -> bool:
    """Whether a density with parameters looks bounded on both sides."""
    return isinstance(density, sp.Piecewise) and isinstance(density.args[0].cond, sp.And)


def hull(
    route: Route, densities: Sequence[Piecewise], points: Sequence[Number] = ()
) -> tuple[Number, Number]:
    """The ends of the least interval that holds the densities' supports and the points."""
    cells = [cell for f in densities for cell in f.cells if cell.form != route.forms.zero]
    if not cells:
        return densities[0].domain
    lowers, uppers = [*(c.lower for c in cells), *points], [*(c.upper for c in cells), *points]
    return lowers[route.least(lowers)[1][0]], uppers[route.least([-x for x in uppers])[1][0]]


def is_truncated(expression: sp.Expr) -> bool:
    """Whether it is one formula where a condition holds, and 0 elsewhere."""
    return isinstance(expression, sp.Piecewise) and [p.expr for p in expression.args[1:]] == [0]


def check_probabilities(weights: list[sp.Expr], role: str) -> None:
    if negative := [weight for weight in weights if weight.is_negative]:
        raise InputError(f"The {role} include {negative[0]}. None of them may be negative.")
    total = sp.expand(sp.Add(*weights))
    if total.is_number and abs(float(total) - 1) > _SUM_TOLERANCE:
        raise InputError(f"The {role} sum to {float(total):.10g}. Make them sum to 1.")
