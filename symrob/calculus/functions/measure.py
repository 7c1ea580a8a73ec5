"""Measures on the line: a piecewise smooth density, and point masses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, cmp_to_key
from typing import NamedTuple

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import Subset
from symrob.calculus.number import Number
from symrob.errors import InputError


class Atom(NamedTuple):
    location: Number
    mass: Number


class Measure:
    """(density + atoms) / divisor. The divisor stays apart, so that integrals can be shared."""

    is_discrete = False

    def __init__(self, density: Piecewise, atoms: Sequence[Atom] = (), divisor: Number = 1) -> None:
        self.route = density.route
        self.density = density
        self.atoms = list(atoms)
        self.divisor = divisor
        self._weighted: dict[Piecewise, Measure] = {}

    def divided(self, divisor: Number) -> Measure:
        return Measure(self.density, self.atoms, self.divisor * divisor)

    def weighted(self, f: Piecewise) -> Measure:
        """f times this measure."""
        if f not in self._weighted:
            atoms = [Atom(x, mass * self._at_atom(f, x)) for x, mass in self.atoms]
            self._weighted[f] = Measure(f * self.density, atoms, self.divisor)
        return self._weighted[f]

    def _at_atom(self, f: Piecewise, x: Number) -> Number:
        if (value := f(x)) is None:
            raise InputError(
                f"The prior has an atom at {self.route.express(x)}, where the utility or the "
                "likelihood has no finite value. Define them there, or move the atom."
            )
        return value

    def mass(self, over: Subset | None = None) -> Number:
        if over is None:
            return self._total
        return (
            sum((mass for x, mass in self.atoms if x in over), self.density.integral(over))
            / self.divisor
        )

    @cached_property
    def _total(self) -> Number:
        return sum((mass for _, mass in self.atoms), self.density.integral()) / self.divisor

    def integral(self, f: Piecewise, over: Subset | None = None) -> Number:
        return self.weighted(f).mass(over)

    def shifted(self, by: Number, onto: tuple[Number, Number]) -> Measure:
        """The measure of x - by, on the domain `onto`."""
        atoms = [Atom(x - by, mass) for x, mass in self.atoms]
        return Measure(self.density.shifted(by).on(*onto), atoms, self.divisor)

    def __sub__(self, other: Measure) -> Measure:
        """The difference of two measures that have the same divisor."""
        atoms = list(self.atoms)
        for x, mass in other.atoms:
            same = [k for k, atom in enumerate(atoms) if self.route.compare(atom.location, x) == 0]
            atoms.append(Atom(x, (atoms.pop(same[0]).mass if same else 0) - mass))
        return Measure(self.density - other.density, atoms, self.divisor)

    def part(self, side: int) -> Measure:
        """The positive (1) or the negative (-1) part, as a positive measure."""
        atoms = [atom for atom in self.atoms if self.route.sign(atom.mass) == side]
        return Measure(
            self.density.masked(self.density.signs.where(side)), atoms, side * self.divisor
        )

    def plateaus(self, f: Piecewise, floor: Number) -> Sequence[Number]:
        """In rising order from `floor` up, the values that f may take with positive mass."""
        levels = [run.first for run in f.runs if run.direction == 0]
        levels += [self._at_atom(f, x) for x, _ in self.atoms]
        kept = [level for level in levels if self.route.order(level, floor) >= 0]
        return sorted(kept, key=cmp_to_key(self.route.order))

    def check_convergence(self) -> None:
        self.density.check_convergence()

    @property
    def is_null(self) -> bool:
        route, cells = self.route, self.density.cells
        empty = all(form == route.forms.zero or not route.compare(a, b) for a, b, form in cells)
        return empty and not any(route.sign(mass) for _, mass in self.atoms)

    def where_massive(self, subset: Subset) -> tuple[Number, ...]:
        """The ends of some interval in the subset that has mass, or nothing."""
        places = [
            c[:2] for c in self.density.masked(subset).cells if c.form != self.route.forms.zero
        ]
        return next(iter(places + [(x, x) for x, _ in self.atoms if x in subset]), ())

    def portion(self, subset: Subset, mass: Number) -> tuple[Subset, Number]:
        """A part of the subset, and the share of that part which has the given mass."""
        route = self.route
        if any(x in subset for x, _ in self.atoms) or route.compare(mass, self.mass(subset)) >= 0:
            return subset, mass / self.mass(subset)
        domain = self.density.domain
        chosen: list[tuple[Number, Number]] = []
        for lower, upper, sign in subset.stretches:
            if sign in subset.signs:
                left = mass - self.mass(Subset.of(route, chosen, domain))

                def excess(cut: Number, lower: Number = lower, left: Number = left) -> Number:
                    return self.density.between(lower, cut) / self.divisor - left

                surplus = route.sign(excess(upper))
                chosen.append(
                    (lower, route.solve("t", excess, lower, upper) if surplus > 0 else upper)
                )
                if surplus >= 0:
                    break
        return Subset.of(route, chosen, domain), route.atom(sp.S.One)
