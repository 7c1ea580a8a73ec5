"""A problem on a box, with all but some of its unknowns integrated out.

With the unknowns (τ, η), the prior is π(τ), the likelihood ∫ l π(η | τ) dη, and each utility
E[u | τ, x]. What no rule closes stays as a `Mass` or a `Mean`, which the line computes.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from symrob.calculus.box.iterated import integrate_out
from symrob.calculus.functions.splitting import JUMPS
from symrob.calculus.marginal.nodes import Integrated, Mass, Mean, Ranges
from symrob.calculus.route import NotIntegrableError, Route
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.base import refuse_table
from symrob.decision.beliefs.box.belief import BoxBelief, BoxModel
from symrob.decision.beliefs.box.factors import diverges, support, within
from symrob.decision.beliefs.marginal_prior import MarginalPrior, Origin
from symrob.decision.expressions import Written, leaves, mapped
from symrob.errors import DivergenceError, InputError
from symrob.inputs.expressions import declared_range
from symrob.inputs.functions import Held

MAX_LEFT = 2  # unknowns in one numerical integral, which is taken at hundreds of states
_MAX_TERMS = 24  # into which a product in a utility is multiplied out
_KINKS = (sp.Abs, sp.Max, sp.Min)
_SIMULATE = "Simulate the posterior, and take the marginal of Problem.from_draws."


def box_marginal(
    belief: BoxBelief, kept: tuple[sp.Symbol, ...], utility: Written | None, scope: Scope
) -> dict[str, object]:
    """The arguments of `Problem` that change."""
    if belief.atoms:
        raise InputError(
            "A prior with point masses in several unknowns has no marginal here. " + _SIMULATE
        )
    intervals = support(belief.density, belief.variables, belief.intervals)
    box = dict(zip(belief.variables, intervals, strict=True))
    ranges = {symbol: interval.args[:2] for symbol, interval in box.items()}
    split = _Conditioning(
        ranges,
        kept,
        within(belief.density, ranges),
        within(refuse_table(belief.likelihood, "likelihood"), ranges),
        scope,
    )
    density, conditional, improper = split.prior
    likelihood = split.likelihood(conditional)
    means = mapped(utility, split.mean)
    domain = tuple(box[symbol] for symbol in kept)
    is_numeric = sp.Tuple(density, likelihood, *leaves(means)).has(Integrated)
    prior: object = density
    if len(kept) > 1 and is_numeric:
        raise InputError(
            "No rule integrates the other unknowns out, and a numerical marginal keeps only one. "
            f"Name one unknown. Or: {_SIMULATE}"
        )
    if isinstance(belief, _ImproperBox):
        improper += belief.prior.improper
    if len(kept) > 1 and improper:
        prior = _ImproperBox(kept, domain, density, prior=MarginalPrior(density, improper))
    elif improper or is_numeric:
        origin = Origin(belief, utility, (means, density, likelihood, domain[0]))
        prior = MarginalPrior(density, improper, origin if is_numeric else None)
    state, domain = (kept, domain) if len(kept) > 1 else (kept[0], domain[0])
    return dict(utility=means, prior=prior, likelihood=likelihood, state=state, domain=domain)


def means_along(
    belief: BoxBelief,
    gains: Sequence[sp.Expr],
    parameter: sp.Symbol,
    span: sp.Interval,
    scope: Scope,
) -> list[sp.Expr]:
    """Their posterior means as functions of a parameter, which is kept as an unknown would be."""
    density, data = belief.density, refuse_table(belief.likelihood, "likelihood")
    ranges = {parameter: span.args[:2]}
    intervals = support(density, belief.variables, belief.intervals)
    for symbol, interval in zip(belief.variables, intervals, strict=True):
        ends = ranges[symbol] = interval.xreplace(scope.bindings).args[:2]
        if sp.Tuple(*ends).has(parameter):  # The integrals for all its values share their limits.
            sides = zip(ends, declared_range(symbol), strict=True)
            lower, upper = (widest if end.has(parameter) else end for end, widest in sides)
            ranges[symbol] = lower, upper
            if belief.intervals:
                density *= sp.Piecewise((1, (symbol > ends[0]) & (symbol < ends[1])), (0, True))
    density, data = (within(f.xreplace(scope.bindings), ranges) for f in (density, data))
    split = _Conditioning(ranges, (parameter,), density, data, scope)
    return [split.mean(gain.xreplace(scope.bindings)) for gain in gains]


class _Group(NamedTuple):
    """Unknowns that some factors tie together, given the kept ones, and those factors."""

    unknowns: frozenset[sp.Symbol]
    factors: list[sp.Expr]


@dataclass(eq=False)
class _Conditioning:
    ranges: Ranges
    kept: tuple[sp.Symbol, ...]
    density: sp.Expr
    data: sp.Expr  # the likelihood
    scope: Scope
    _means: dict[sp.Expr, sp.Expr] = field(default_factory=dict)

    @cached_property
    def others(self) -> frozenset[sp.Symbol]:
        return frozenset(self.ranges) - set(self.kept)

    def _free_part(self, product: sp.Expr) -> sp.Expr:
        return sp.Mul(*(f for f in _factors(product) if not f.free_symbols & self.others))

    def _groups(self, factors: Iterable[sp.Expr], among: Collection[sp.Symbol]) -> list[_Group]:
        """Each of the unknowns is in one, and so is each factor that holds any."""
        of = {symbol: _Group(frozenset({symbol}), []) for symbol in self.ranges if symbol in among}
        for factor in factors:
            met = list({id(of[s]): of[s] for s in factor.free_symbols & of.keys()}.values())
            if len(met) > 1:
                unknowns = frozenset().union(*(group.unknowns for group in met))
                met = [_Group(unknowns, [f for group in met for f in group.factors])]
                of |= dict.fromkeys(unknowns, met[0])
            if met:
                met[0].factors.append(factor)
        return list({id(group): group for group in of.values()}.values())

    @cached_property
    def _posterior(self) -> list[_Group]:
        return self._groups(_factors(self.density * self.data), self.others)

    def _reduced(
        self, integrands: Sequence[sp.Expr], unknowns: frozenset[sp.Symbol]
    ) -> tuple[list[sp.Expr], Ranges]:
        """What is left of each by the rules that serve them all, and what is left to integrate."""
        ranges = {s: ends for s, ends in self.ranges.items() if s in unknowns or s in self.kept}
        left: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = {}
        while True:
            found = [integrate_out(f, ranges, (*self.kept, *left)).terms for f in integrands]
            more = {s: ranges[s] for s in ranges if any(s in t.ranges for f in found for t in f)}
            left |= more
            if all(term.ranges == more for terms in found for term in terms):
                return [sp.Add(*(term.expression for term in terms)) for terms in found], left
            if len(left) == len(unknowns):
                return list(integrands), left

    def _integral(self, weight: sp.Expr, left: Ranges) -> sp.Expr:
        """As a closed part times an integral for each group of the unknowns that are left."""
        if not left:
            return weight
        factors = _factors(weight)
        closed = sp.Mul(*(f for f in factors if not f.free_symbols & left.keys()))
        groups = self._groups(factors, left)
        return closed * sp.Mul(
            *(Mass.of(sp.Mul(*g.factors), self._few(g.unknowns)) for g in groups)
        )

    def _few(self, unknowns: Collection[sp.Symbol]) -> Ranges:
        left = {s: ends for s, ends in self.ranges.items() if s in unknowns}
        if len(left) > MAX_LEFT:
            names = ", ".join(map(str, list(left)[:6])) + ", ..." * (len(left) > 6)
            raise InputError(
                f"No rule integrates out {names}, and a marginal integrates at most {MAX_LEFT} "
                f"unknowns numerically. {_SIMULATE}"
            )
        return left

    @cached_property
    def prior(self) -> tuple[sp.Expr, sp.Expr, tuple[sp.Symbol, ...]]:
        """π(τ), what π is divided by to give π(η | τ), and the unknowns with an improper prior."""
        masses, improper = [], set[sp.Symbol]()
        for unknowns, factors in self._groups(_factors(self.density), self.others):
            try:
                (weight,), left = self._reduced([sp.Mul(*factors)], unknowns)
                endless = {s for s in left if diverges(weight, s, self.ranges, self.scope)}
            except NotIntegrableError:
                whole = sp.Mul(*factors)
                endless = {s for s in unknowns if diverges(whole, s, self.ranges, self.scope)}
                endless = endless or set(unknowns)
            improper |= endless
            if not endless:
                masses.append(self._integral(weight, left))
        mass = sp.Mul(*masses)
        varying = mass.as_independent(*self.kept, as_Add=False)[1]
        factors = sp.Mul.make_args(self._free_part(self.density) * varying)
        density = self._joined(sp.Mul(*(f for f in factors if not (f.is_number and f.is_positive))))
        return density, mass, tuple(s for s in self.ranges if s in improper)

    def likelihood(self, prior_mass: sp.Expr) -> sp.Expr:
        found = self._free_part(self.data) / prior_mass
        for unknowns, factors in self._posterior:
            try:
                (weight,), left = self._reduced([sp.Mul(*factors)], unknowns)
            except NotIntegrableError:
                raise DivergenceError(
                    "The integral of the likelihood times the prior diverges. The posterior must "
                    "be proper: use a proper prior, or a narrower domain."
                ) from None
            found *= self._integral(weight, left)
        return self._joined(found)

    def _joined(self, product: sp.Expr) -> sp.Expr:
        """Its smooth factors in τ as one integral, since their tails may cancel one another."""
        varying = [f for f in sp.Mul.make_args(product) if f.free_symbols & {*self.kept}]
        smooth = [
            f for f in varying if f.has(Integrated) or not (f.is_Add or f.has(*JUMPS, *_KINKS))
        ]
        if len(smooth) < 2 or not any(f.has(Integrated) for f in smooth):
            return product
        first = next((f for f in smooth if isinstance(f, Mass)), None)
        whole = sp.Mul(*smooth)
        if first is None:
            return product / whole * Mass.of(whole, {})
        return product / whole * Mass.of(whole / first * first.weight, first.ranges)

    def mean(self, utility: sp.Expr) -> sp.Expr:
        """E[u | τ, x]. Prices and actions stay outside the integrals wherever they can."""
        terms = []
        for term in multiplied_out(within(utility, self.ranges), self.others):
            factors = _factors(term)
            inside = [f for f in factors if f.free_symbols & self.others]
            ties = [sp.Tuple(*group.unknowns) for group in self._posterior]
            parts = [
                self._mean(sp.Mul(*own), group.unknowns)
                for group in self._groups([*ties, *inside], self.others)
                if (own := [f for f in group.factors if not isinstance(f, sp.Tuple)])
            ]
            terms.append(self._free_part(term) * sp.Mul(*parts))
        return sp.Add(*terms)

    def _mean(self, quantity: sp.Expr, unknowns: frozenset[sp.Symbol]) -> sp.Expr:
        if quantity not in self._means:
            weight = sp.Mul(
                *(f for g in self._posterior if g.unknowns <= unknowns for f in g.factors)
            )
            try:
                (total, mass), left = self._reduced([quantity * weight, weight], unknowns)
            except NotIntegrableError:
                raise DivergenceError(
                    f"The mean of {quantity} diverges. Use a prior with lighter tails, a bounded "
                    "utility or a narrower domain."
                ) from None
            found = _quotient(total, mass)
            if left:
                outside, found = found.as_independent(*left, as_Add=False)
                mass = sp.Mul(*(f for f in _factors(mass) if f.free_symbols & left.keys()))
                own = sp.Tuple(*(s for s in self.ranges if s in unknowns & quantity.free_symbols))
                shown = quantity, self.kept[0], own
                found = Mean.of(outside * found, mass, self._few(left), shown)
            self._means[quantity] = found
        return self._means[quantity]


def _quotient(total: sp.Expr, mass: sp.Expr) -> sp.Expr:
    """With the exponentials and the gamma and beta functions cancelled that the two share."""
    if mass.is_Add:
        return total / mass
    shifted = {
        call: base * ratio
        for base in mass.atoms(sp.gamma, sp.beta)
        for call in total.atoms(base.func)
        if not mass.has(call) and (ratio := _rising(call, base)) is not None
    }
    terms = sp.Add.make_args(total.xreplace(shifted))
    return sp.Add(*(sp.powsimp(term / mass, combine="exp") for term in terms))


def _rising(call: sp.Expr, base: sp.Expr) -> sp.Expr | None:
    """call / base, if their arguments differ by small whole numbers."""
    starts, stops = ([x.replace(Held, lambda y: y) for x in f.args] for f in (base, call))
    steps = [stop - start for start, stop in zip(starts, stops, strict=True)]
    if not all(step.is_Integer and abs(step) <= _MAX_TERMS for step in steps):
        return None
    ratio = sp.Mul(*map(sp.rf, starts, steps))
    return ratio / sp.rf(sum(starts), sum(steps)) if isinstance(call, sp.beta) else ratio


def _factors(product: sp.Expr) -> list[sp.Expr]:
    """With the exponential of a sum taken apart."""
    found: list[sp.Expr] = []
    for factor in sp.Mul.make_args(product):
        found += (
            map(sp.exp, sp.Add.make_args(factor.exp)) if isinstance(factor, sp.exp) else [factor]
        )
    return found


def multiplied_out(utility: sp.Expr, others: frozenset[sp.Symbol]) -> list[sp.Expr]:
    """Its terms, with the sums in these unknowns multiplied out unless that gives too many."""
    if not utility.free_symbols & others:
        return [utility]
    if utility.is_Add:
        return [term for part in utility.args for term in multiplied_out(part, others)]
    base, power = utility.as_base_exp()
    if not (utility.is_Mul or (base.is_Add and power.is_Integer and 1 < power <= _MAX_TERMS)):
        return [utility]
    factors = utility.args if utility.is_Mul else [base] * int(power)
    terms: Sequence[sp.Expr] = [sp.S.One]
    for parts in (multiplied_out(factor, others) for factor in factors):
        terms = sp.Add.make_args(sp.Add(*(term * part for term in terms for part in parts)))
        if len(terms) > _MAX_TERMS:
            return [utility]
    return list(terms)


@dataclass(frozen=True, eq=False)
class _ImproperBox(BoxBelief):
    """Several unknowns, given which those that were integrated out have no proper prior."""

    prior: MarginalPrior = field(kw_only=True)

    def on(self, route: Route) -> BoxModel:
        return route.once(_ImproperBoxModel, self)


class _ImproperBoxModel(BoxModel):
    def __init__(self, route: Route, belief: _ImproperBox) -> None:
        super().__init__(route, belief)
        self.is_proper = False
        self.improper_part = belief.prior.improper_part(belief.variables)
