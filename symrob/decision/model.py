"""A problem's prior and likelihood on one route, and the checks that they are what they claim."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from symrob.calculus.expressions import declared_range
from symrob.calculus.measure import Atom, Measure
from symrob.calculus.piecewise import Piecewise
from symrob.calculus.route import NotIntegrableError, Number, Route
from symrob.calculus.splitting import number
from symrob.display.printing import plain
from symrob.errors import DivergenceError, InputError

if TYPE_CHECKING:
    from symrob.decision.problem import Problem


def shown(route: Route, *numbers: Number) -> str:
    """Numbers for a message."""
    return ", ".join(plain(route.sketch(x)) for x in numbers)


@contextmanager
def converging(route: Route, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except NotIntegrableError as error:
        raise DivergenceError(f"{what} diverges at {shown(route, error.point)}. {remedy}") from None


class Model:
    """The state space, the prior π, the likelihood l and the weight w = l π."""

    def __init__(self, route: Route, problem: Problem) -> None:
        self.route = route
        self.problem = problem
        self.state = problem.state
        spec, given = problem.belief, problem.given_domain
        ends = declared_range(self.state) if given is None else given.args[:2]
        self.domain = number(route, ends[0]), number(route, ends[1])
        self.open_ends = (False, False) if given is None else (given.left_open, given.right_open)
        if route.order(*self.domain) >= 0:
            raise InputError(
                f"The domain ({shown(route, *self.domain)}) is empty. Give its lower end first."
            )
        self._atoms = [Atom(number(route, x), number(route, mass)) for x, mass in spec.atoms]
        parts = [self.function(density, "prior") for _, density in spec.densities]
        if given is None:
            self.domain = self._hull(parts)
        self._parts = [part.on(*self.domain) for part in parts]
        self.likelihood = self.function(problem.likelihood, "likelihood")

    def _hull(self, parts: list[Piecewise]) -> tuple[Number, Number]:
        route = self.route
        cells = [cell for part in parts for cell in part.cells if cell.form != route.zero]
        if not cells:
            return self.domain
        points = [x for x, _ in self._atoms]
        lowers, uppers = [c.lower for c in cells] + points, [c.upper for c in cells] + points
        return lowers[route.least(lowers)[1][0]], uppers[route.least([-x for x in uppers])[1][0]]

    def function(
        self, expression: sp.Expr, role: str, fixed: Mapping[sp.Symbol, Number] | None = None
    ) -> Piecewise:
        """An expression as a function on the state space."""
        found = Piecewise.of(self.route, expression, self.state, self.domain, fixed)
        for lower, upper, form in found.cells:
            if form is None:
                raise InputError(
                    f"The {role} is not a real number for {self.state} in "
                    f"({shown(self.route, lower, upper)}). Restrict the states with domain=, "
                    "or define it there with Piecewise."
                )
        return found

    @cached_property
    def _factors(self) -> list[Number]:
        """What each of the prior's densities is multiplied by."""
        route, spec, factors = self.route, self.problem.belief, []
        for (weight, density), part in zip(spec.densities, self._parts, strict=True):
            with converging(
                route,
                f"The integral of {density}",
                "Each part of a mixture must be a proper density.",
            ):
                total = part.integral() if spec.normalise_parts else 1
            if spec.normalise_parts and not route.sign(total):
                raise InputError(
                    f"The density {density} has no mass in the domain. Widen the domain."
                )
            factors.append(number(route, weight) / total)
        return factors

    @cached_property
    def raw_prior(self) -> Measure:
        """The prior up to a constant."""
        parts = self._parts
        if self.problem.belief.normalise_parts:
            parts = [part.scaled(factor) for part, factor in zip(parts, self._factors, strict=True)]
        nothing = self.likelihood.constant(self.route.atom(sp.S.Zero))
        return Measure(sum(parts[1:], parts[0]) if parts else nothing, self._atoms)

    @cached_property
    def is_proper(self) -> bool:
        try:
            self.raw_prior.density.check_convergence()
        except NotIntegrableError:
            return False
        return True

    @cached_property
    def normaliser(self) -> Number:
        """The prior's total mass as it was given, or 1 if that is infinite."""
        return self.raw_prior.mass() if self.is_proper else self.route.atom(sp.S.One)

    @cached_property
    def prior(self) -> Measure:
        return self.raw_prior.divided(self.normaliser)

    @cached_property
    def weight(self) -> Measure:
        """l π, up to the normaliser."""
        return self.raw_prior.weighted(self.likelihood)

    @cached_property
    def evidence(self) -> Number:
        """∫ l π, up to the normaliser."""
        with self._converging_evidence():
            return self.weight.mass()

    def _converging_evidence(self) -> Any:
        remedy = "The posterior must be proper: use a proper prior, or a narrower domain."
        return converging(self.route, "The integral of the likelihood times the prior", remedy)

    def posterior_mean(self, f: Piecewise, what: str) -> Number:
        remedy = "Use a prior with lighter tails, a bounded utility or a narrower domain."
        with converging(self.route, what, remedy):
            return self.weight.integral(f) / self.evidence

    def density_expression(self) -> sp.Expr:
        """The prior's normalised density, and 0 outside the domain."""
        route, spec = self.route, self.problem.belief
        density = sp.Add(*(
            route.express(factor / self.normaliser) * route.substituted(part)
            for factor, (_, part) in zip(self._factors, spec.densities, strict=True)
        ))  # fmt: skip
        return self.restricted(density)

    def restricted(self, expression: sp.Expr) -> sp.Expr:
        """The expression inside the domain, and 0 outside it."""
        x = sp.Dummy(real=True)
        inside = sp.Interval(*map(self.route.express, self.domain)).as_relational(x)
        return sp.Piecewise((expression, inside.xreplace({x: self.state})), (0, True))

    def check(self) -> None:
        route = self.route
        for part in self._parts:
            self._check_sign(part, "prior")
        self._check_sign(self.likelihood, "likelihood")
        weights = [number(route, weight) for weight, _ in self.problem.belief.densities]
        for mass in weights + [mass for _, mass in self._atoms]:
            if route.sign(mass) < 0:
                raise InputError(
                    f"The prior has the negative weight {shown(route, mass)}. Weights must be at "
                    "least 0."
                )
        for x, _ in self._atoms:
            if route.compare(self.domain[0], x) > 0 or route.compare(x, self.domain[1]) > 0:
                raise InputError(
                    f"The prior has an atom at {shown(route, x)}, outside the domain. Widen the "
                    "domain."
                )
        if self._is_null(self.raw_prior):
            raise InputError(
                "The prior is 0 on the whole domain. Check its support and the domain."
            )
        if self._is_null(self.weight):
            raise InputError(
                "The evidence is zero: the likelihood vanishes wherever the prior has mass. "
                "Check the data, or widen the prior's support."
            )
        with self._converging_evidence():
            self.weight.density.check_convergence()

    def _is_null(self, measure: Measure) -> bool:
        masses = [mass for _, mass in measure.atoms]
        return all(c.form == self.route.zero for c in measure.density.cells) and not any(
            map(self.route.sign, masses)
        )

    def _check_sign(self, f: Piecewise, role: str) -> None:
        for lower, upper, sign in f.signs.stretches:
            if sign == -1:
                raise InputError(
                    f"The {role} is negative for {self.state} in "
                    f"({shown(self.route, lower, upper)}). "
                    "Restrict the states with domain=, or make it 0 there with Piecewise or Max."
                )
