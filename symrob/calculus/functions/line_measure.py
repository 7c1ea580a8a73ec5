"""Measures on the line: a piecewise smooth density, and point masses."""

from collections.abc import Sequence
from functools import cached_property, cmp_to_key, partial
from typing import NamedTuple

import sympy as sp

from symrob.calculus.forms import Cell
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Function, Measure, Subset
from symrob.calculus.functions.subsets import LineSubset, on_line
from symrob.calculus.number import Ends, Number


class Atom(NamedTuple):
    location: Number
    mass: Number


class LineMeasure(Measure):
    """(density + atoms) / divisor. The divisor stays apart, so that integrals can be shared."""

    is_discrete = False

    def __init__(self, density: Piecewise, atoms: Sequence[Atom] = (), divisor: Number = 1) -> None:
        self.route, self.density = density.route, density
        self.atoms, self.divisor = list(atoms), divisor
        self._weighted: dict[Piecewise, LineMeasure] = {}

    def divided(self, divisor: Number) -> LineMeasure:
        return LineMeasure(self.density, self.atoms, self.divisor * divisor)

    def weighted(self, f: Function) -> LineMeasure:
        assert isinstance(f, Piecewise)
        if f not in self._weighted:
            atoms = [Atom(x, mass * f.at_atom(x)) for x, mass in self.atoms]
            self._weighted[f] = LineMeasure(f * self.density, atoms, self.divisor)
        return self._weighted[f]

    def _atoms_in(self, subset: Subset) -> list[Atom]:
        return [atom for atom in self.atoms if atom.location in on_line(subset)]

    def _sum(self, density: Piecewise, atoms: list[Atom]) -> Number:
        return sum((mass for _, mass in atoms), density.integral()) / self.divisor

    @cached_property
    def _total(self) -> Number:
        return self._sum(self.density, self.atoms)

    def mass(self, over: Subset | None = None) -> Number:
        if over is None:
            return self._total
        return self._sum(self.density.masked(over), self._atoms_in(over))

    def integral(self, f: Function, over: Subset | None = None) -> Number:
        return self.weighted(f).mass(over)

    @cached_property
    def locations(self) -> Piecewise:
        whole = Cell(*self.density.domain, self.route.forms.variable)
        return Piecewise(self.route, [whole], lambda x: x)

    def shifted(self, by: Number, onto: Ends) -> LineMeasure:
        """The measure of x - by, on the domain `onto`."""
        atoms = [Atom(x - by, mass) for x, mass in self.atoms]
        return LineMeasure(self.density.shifted(by).on(*onto), atoms, self.divisor)

    def __sub__(self, other: LineMeasure) -> LineMeasure:
        """The difference of two measures that have the same divisor."""
        atoms = list(self.atoms)
        for x, mass in other.atoms:
            same = [k for k, atom in enumerate(atoms) if self.route.compare(atom.location, x) == 0]
            atoms.append(Atom(x, (atoms.pop(same[0]).mass if same else 0) - mass))
        return LineMeasure(self.density - other.density, atoms, self.divisor)

    def part(self, side: int) -> LineMeasure:
        """The positive (1) or the negative (-1) part, as a positive measure."""
        atoms = [atom for atom in self.atoms if self.route.sign(atom.mass) == side]
        density = self.density.masked(self.density.signs.where(side))
        return LineMeasure(density, atoms, side * self.divisor)

    def plateaus(self, f: Function, floor: Number) -> Sequence[Number]:
        assert isinstance(f, Piecewise)
        levels = [run.first for run in f.runs if run.direction == 0]
        levels += [f.at_atom(x) for x, _ in self.atoms]
        kept = [level for level in levels if self.route.order(level, floor) >= 0]
        return sorted(kept, key=cmp_to_key(self.route.order))

    def check_convergence(self) -> None:
        for cell in self.density.support:
            self.route.forms.check_convergence(cell)

    @property
    def is_null(self) -> bool:
        has_density = any(self.route.compare(a, b) for a, b, _ in self.density.support)
        return not (has_density or any(self.route.sign(mass) for _, mass in self.atoms))

    def where_massive(self, subset: Subset) -> tuple[Number, ...]:
        places = [cell[:2] for cell in self.density.masked(subset).support]
        return next(iter(places + [(x, x) for x, _ in self._atoms_in(subset)]), ())

    def portion(self, subset: Subset, mass: Number) -> tuple[Subset, Number]:
        """Without atoms, the leftmost part that has this mass, whole."""
        assert isinstance(subset, LineSubset)
        route, domain = self.route, self.density.domain
        if self._atoms_in(subset) or route.compare(mass, self.mass(subset)) >= 0:
            return super().portion(subset, mass)

        def excess(lower: Number, wanted: Number, cut: Number) -> Number:
            return self.density.between(lower, cut) / self.divisor - wanted

        chosen: list[Ends] = []
        for lower, upper, sign in subset.stretches:
            if sign in subset.signs:
                wanted = mass - self.mass(LineSubset.of(route, chosen, domain))
                if (surplus := route.sign(excess(lower, wanted, upper))) > 0:
                    upper = route.solve("t", partial(excess, lower, wanted), lower, upper)
                chosen.append((lower, upper))
                if surplus >= 0:
                    break
        return LineSubset.of(route, chosen, domain), route.atom(sp.S.One)
