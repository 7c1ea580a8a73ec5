"""Unknowns that are jointly normal given the others.

They go one at a time, each by completing the square in the few factors that hold it, the one with
the fewest neighbours first (Rose, 1972). Each is then its conditional mean plus a noise of its
own, and polynomials and conditions are written in those independent noises.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import count
from typing import NamedTuple

import sympy as sp

from symrob.calculus.box.conjugate.algebra import (
    MAX_DEGREE,
    REMEMBERED,
    Monomial,
    Polynomial,
    Symbols,
    collected,
    degree,
    monomial,
    polynomial,
    simplified,
    summed,
    symbols_in,
    times,
)
from symrob.calculus.box.conjugate.cuts import between
from symrob.calculus.box.conjugate.products import DivergesError, Product
from symrob.calculus.box.conjugate.regions import Region
from symrob.inputs.functions import GroupSum

type Terms = tuple[tuple[Monomial, sp.Expr], ...]
type Frame = dict[sp.Symbol, Terms]  # unknowns as linear forms in others of the same names

_TINY = sp.Rational(1, 10**12)  # a scale at which the data outweigh any prior
_FRAME_DIGITS = 12  # enough for data whose spread is a billionth of their size
_SEPARATE_GHOSTS = 3  # More are checked as one, since each check costs as much as an integral.


class _Quadratic(NamedTuple):
    """A summand of the exponent. It `is_concave` if it is known to be so."""

    terms: Terms
    is_concave: bool


class _Conditional(NamedTuple):
    """An unknown's normal law, given those that go after it."""

    mean: Terms
    precision: sp.Expr


class _NotNormalError(Exception):
    def __init__(self, x: sp.Symbol) -> None:
        self.x = x


def normal(product: Product) -> list[Product] | None:
    """The product without as many normal unknowns as can go together, or None if none can."""
    candidates = [x for x in product.left if _is_candidate(product, x)]
    candidates.sort(key=lambda x: (_is_limited(product.region, x), len(product.neighbours(x))))
    while block := _block(product, candidates):
        try:
            return list(_integrated(product, block))
        except _NotNormalError as error:
            candidates.remove(error.x)
    return None


def free_block(product: Product) -> list[sp.Symbol]:
    """Unknowns on the whole line in which the exponent is quadratic together."""
    block: list[sp.Symbol] = []
    for x in sorted(product.left, key=lambda x: len(product.neighbours(x))):
        is_free = _is_candidate(product, x) and not _is_limited(product.region, x)
        if is_free and all(degree(e, [*block, x]) <= 2 for e in product.exponents_with(x)):
            block.append(x)
    return block


def in_noises(product: Product, block: list[sp.Symbol]) -> tuple[Noises, Product] | None:
    """The block's law, and the product without its riders and cuts, unless that law is improper."""
    try:
        return _whole(product, block, is_cut=True)
    except _NotNormalError:
        return None


def _is_limited(region: Region, x: sp.Symbol) -> bool:
    return not all(end.is_infinite for end in region.ranges[x])


def _is_candidate(product: Product, x: sp.Symbol) -> bool:
    most = max((degree(e, [x]) for e in product.exponents_with(x)), default=0)
    return most == 2 and _rider_degree(product.powers_with(x), [x]) <= MAX_DEGREE


def _rider_degree(powers: Mapping[sp.Expr, sp.Expr], block: Sequence[sp.Symbol]) -> float:
    if not all(power.is_Integer and power > 0 for power in powers.values()):
        return math.inf
    return sum(degree(base, block) * int(power) for base, power in powers.items())


def _block(product: Product, candidates: list[sp.Symbol]) -> list[sp.Symbol]:
    """Unknowns in which the exponent is quadratic together, and all limits are on one line."""
    block: list[sp.Symbol] = []
    for x in candidates:
        trial = frozenset([*block, x])
        if all(degree(e, trial) <= 2 for e in product.exponents_with(x)):
            is_free = not (product.cuts_with(x) or _is_limited(product.region, x))
            if is_free or _limits(product.region, [*block, x]) is not None:
                block.append(x)
    return block


def _limits(
    region: Region, block: Sequence[sp.Symbol]
) -> tuple[Polynomial, list[sp.Expr], list[sp.Expr]] | None:
    """A linear form, with lower and upper limits on it that say all that the region does."""
    cuts = [cut for cut in region.cuts if not symbols_in(cut).isdisjoint(block)]
    for x in block:
        lower, upper = region.ranges[x]
        cuts += [x - lower] * (not lower.is_infinite) + [upper - x] * (not upper.is_infinite)
    form: Polynomial = {}
    limits = {1: [-sp.oo], -1: [sp.oo]}
    for cut in cuts:
        if degree(cut, block) > 1 or not (line := polynomial(cut, block)):
            return None
        slopes = {key: slope for key, slope in line.items() if key}
        form = form or slopes
        if slopes.keys() != form.keys():
            return None
        ratios = {simplified(slope / form[key]) for key, slope in slopes.items()}
        if len(ratios) != 1 or not (direction := region.sign(ratio := ratios.pop())):
            return None
        limits[direction].append(-line.get((), sp.S.Zero) / ratio)
    return form, limits[1], limits[-1]


def _whole(product: Product, block: list[sp.Symbol], is_cut: bool) -> tuple[Noises, Product]:
    noises, rest = _eliminated(product, block, is_cut)
    return noises, product.without(block, "normal").times_powers(
        [
            (2 * sp.pi, sp.Rational(len(block), 2)),
            *((law.precision, -sp.S.Half) for law in noises.laws.values()),
            *((sp.E, exponent) for exponent in rest),
        ]
    )


def _integrated(product: Product, block: list[sp.Symbol]) -> Iterator[Product]:
    limits = _limits(product.region, block)
    assert limits is not None
    form, lowers, uppers = limits
    noises, whole = _whole(product, block, is_cut=bool(form))
    riders = {base: power for x in block for base, power in product.powers_with(x).items()}
    if not (riders or form):
        yield whole
        return
    rider = polynomial(sp.Mul(*(base**power for base, power in riders.items())), block)
    if rider is None:
        raise _NotNormalError(max(block, key=lambda x: len(product.powers_with(x))))
    rider, form = noises.written(rider), noises.written(form)
    for region, lower, upper in between(whole.region, lowers, uppers):
        yield replace(whole, region=region).times(noises.expected(rider, form, lower, upper))
    if any(product.region.sign(base**power) is None for base, power in riders.items()):
        yield from (whole.ghost(bool(form)).times(size) for size in noises.sizes(rider))


class _Exponent:
    """A sum of quadratics, each in a few of the unknowns, and the `rest`, which is in none."""

    def __init__(self, block: Iterable[sp.Symbol], parts: Iterable[_Quadratic]) -> None:
        self.holding: dict[sp.Symbol, dict[int, _Quadratic]] = {x: {} for x in block}
        self.rest: list[sp.Expr] = []
        self._labels = count()
        for part in parts:
            self._add(part)

    def _add(self, part: _Quadratic) -> None:
        label = next(self._labels)
        for x in _scope(part.terms):
            self.holding[x][label] = part
        if not _scope(part.terms):
            self.rest += [coefficient for _, coefficient in part.terms]

    @property
    def parts(self) -> list[_Quadratic]:
        return list({k: p for held in self.holding.values() for k, p in held.items()}.values())

    @property
    def following(self) -> sp.Symbol:
        return min(self.holding, key=lambda x: len(self.holding[x]))

    def joins_groups(self, x: sp.Symbol) -> bool:
        diagonal = (dict(part.terms).get((x, x), 0) for part in self.holding[x].values())
        return isinstance(summed(diagonal), GroupSum)

    def eliminate(self, x: sp.Symbol) -> tuple[_Conditional | None, bool]:
        """Its law, unless it has no square, and whether the exponent is known to be concave."""
        parts = self.holding.pop(x)
        for label, part in parts.items():
            for other in _scope(part.terms) - {x}:
                del self.holding[other][label]
        law, remainder = _completed(tuple(part.terms for part in parts.values()), x)
        is_concave = all(part.is_concave for part in parts.values())
        self._add(_Quadratic(remainder, is_concave))
        return law, is_concave


def _eliminated(
    product: Product, block: list[sp.Symbol], is_cut: bool
) -> tuple[Noises, list[sp.Expr]]:
    """The unknowns' laws, and what is left of the exponent."""
    region, variables, parts = product.region, frozenset(block), []
    for summand in (e for e in product.exponents if not variables.isdisjoint(symbols_in(e))):
        if (found := polynomial(summand, variables)) is None:
            raise _NotNormalError(min(variables & symbols_in(summand), key=str))
        is_concave = degree(summand, variables) < 2 or region.sign(summand) == -1
        parts.append(_Quadratic(tuple(found.items()), is_concave))
    exponent = _Exponent(block, parts)
    laws: dict[sp.Symbol, _Conditional] = {}
    frame: Frame = {}
    while exponent.holding:
        if not frame and exponent.joins_groups(exponent.following):
            frame, earlier = _centred_frame(region, exponent), exponent
            moved = (p._replace(terms=_in_frame(p.terms, frame)) for p in earlier.parts)
            exponent = _Exponent(earlier.holding, moved)
            exponent.rest += earlier.rest
            laws = {x: law._replace(mean=_in_frame(law.mean, frame)) for x, law in laws.items()}
        law, is_concave = exponent.eliminate(x := exponent.following)
        sign = -1 if law is None else _sign_of_precision(region, law.precision, is_concave)
        if sign in (-1, 0) and not is_cut:
            raise DivergesError(sp.oo)
        if law is None or sign != 1:
            raise _NotNormalError(x)
        laws[x] = law
    return Noises(laws, frame), exponent.rest


def _centred_frame(region: Region, exponent: _Exponent) -> Frame:
    """Unknowns that are centred and uncorrelated where the scales are next to 0.

    Any frame with determinant 1 would be right. In this one, sums over the groups cancel little.
    """

    def trial(part: _Quadratic) -> _Quadratic:
        symbols = frozenset().union(*(symbols_in(c) for _, c in part.terms))
        point = {x: region.inside(x, _TINY) if x in region.ranges else sp.S.One for x in symbols}
        return part._replace(terms=tuple((k, c.xreplace(point)) for k, c in part.terms if k))

    numbers, means = _Exponent(exponent.holding, map(trial, exponent.parts)), {}
    while numbers.holding:
        law, _ = numbers.eliminate(x := numbers.following)
        means[x] = tuple((key, _rounded(c)) for key, c in law.mean) if law else ()
    frame: Frame = {}
    for x in reversed(means):
        frame[x] = (*_in_frame(means[x], frame), ((x,), sp.S.One))
    return frame


def _rounded(value: sp.Expr) -> sp.Expr:
    digits = value.evalf(_FRAME_DIGITS)
    return sp.Rational(str(digits)) if digits.is_Float else sp.S.Zero


def _in_frame(terms: Terms, frame: Frame) -> Terms:
    return _substituted(terms, tuple((x, frame[x]) for x in monomial(_scope(terms)) if x in frame))


@lru_cache(maxsize=REMEMBERED)
def _substituted(terms: Terms, changes: tuple[tuple[sp.Symbol, Terms], ...]) -> Terms:
    """With a polynomial in place of some of the symbols."""
    if not changes:
        return terms
    lines: dict[sp.Symbol, Polynomial] = {x: {(x,): sp.S.One} for x in _scope(terms)}
    lines |= {x: dict(line) for x, line in changes}
    parts = (reduce(times, [collected([((), c)]), *(lines[x] for x in key)]) for key, c in terms)
    total = collected(term for part in parts for term in part.items())
    return tuple((key, simplified(c)) for key, c in total.items())


@lru_cache(maxsize=REMEMBERED)
def _scope(terms: Terms) -> Symbols:
    return frozenset(x for key, _ in terms for x in key)


@lru_cache(maxsize=REMEMBERED)
def _completed(parts: tuple[Terms, ...], x: sp.Symbol) -> tuple[_Conditional | None, Terms]:
    """-p x²/2 + b x + c is -p (x - b/p)²/2 + b²/(2p) + c."""
    total = {key: simplified(c) for key, c in collected(t for part in parts for t in part).items()}
    if (precision := -2 * total.pop((x, x), sp.S.Zero)) == 0:
        return None, ()
    slope = {tuple(y for y in key if y != x): c for key, c in total.items() if x in key}
    gained = [(key, c / precision / 2) for key, c in times(slope, slope).items()]
    remainder = collected([*gained, *((key, c) for key, c in total.items() if x not in key)])
    mean = tuple((key, simplified(c / precision)) for key, c in slope.items())
    lowest = ((key, simplified(c)) for key, c in remainder.items())
    return _Conditional(mean, precision), tuple(term for term in lowest if term[1] != 0)


def _sign_of_precision(region: Region, precision: sp.Expr, is_concave: bool) -> int | None:
    """That of a concave exponent is not negative. If it is not 0 throughout, it hardly ever is."""
    if (sign := region.sign(precision)) is not None or not is_concave:
        return sign
    point = {
        x: region.inside(x, sp.Rational(k + 2, k + 5)) if x in region.ranges else sp.S.One
        for k, x in enumerate(monomial(symbols_in(precision)))
    }
    if not ((value := precision.xreplace(point)).is_Rational and value > 0):
        return None
    region.learn(precision)
    return 1


class Noises:
    """Polynomials in the unknowns' independent noises, each of which has its unknown's symbol."""

    def __init__(self, laws: dict[sp.Symbol, _Conditional], frame: Frame) -> None:
        self.laws, self._frame = laws, frame
        self._lines: Frame = {}

    def written(self, given: Polynomial) -> Polynomial:
        return dict(self._in_noises(_in_frame(tuple(given.items()), self._frame)))

    def _in_noises(self, terms: Terms) -> Terms:
        for x in _scope(terms) - self._lines.keys():
            self._lines[x] = (*self._in_noises(self.laws[x].mean), ((x,), sp.S.One))
        return _in_frame(terms, self._lines)

    def variance(self, key: Monomial) -> sp.Expr:
        return 1 / sp.Mul(*(self.laws[x].precision for x in key))

    def sizes(self, rider: Polynomial) -> list[sp.Expr]:
        """The mean of |rider| is within constant multiples of the sum of these."""
        squares = {c**2 * self.variance(key): None for key, c in rider.items() if key}
        sums = list(squares) if len(squares) <= _SEPARATE_GHOSTS else [summed(squares)]
        return [rider.get((), sp.S.Zero), *(sp.sqrt(simplified(total)) for total in sums)]

    def expected(
        self, rider: Polynomial, form: Polynomial, lower: sp.Expr, upper: sp.Expr
    ) -> sp.Expr:
        """E[rider; lower < form < upper]."""
        weights = defaultdict(list)
        for key, coefficient in rider.items():
            for order, weight in self._by_parts(key, form):
                weights[order].append(coefficient * weight)
        if not form:
            return simplified(summed(weights[0]))
        squares = (c**2 * self.variance(key) for key, c in form.items() if key)
        mean, unit = form.get((), sp.S.Zero), 1 / sp.sqrt(simplified(2 * summed(squares)))
        ends = [end if end.is_infinite else simplified(end - mean) * unit for end in (lower, upper)]
        return sp.Add(
            *(
                simplified(summed(parts)) * unit**order * _share(order, *ends)
                for order, parts in weights.items()
            )
        )

    def _by_parts(self, key: Monomial, form: Polynomial) -> Iterator[tuple[int, sp.Expr]]:
        """Pairs (k, w) with E[key h(form)] = Σ w E[h⁽ᵏ⁾(form)], by Stein's (1981) lemma."""
        if not key:
            yield 0, sp.S.One
            return
        x, rest = key[0], key[1:]
        variance = self.variance((x,))
        if repeats := rest.count(x):
            yield from ((k, repeats * variance * w) for k, w in self._by_parts(rest[1:], form))
        if (x,) in form:
            yield from ((k + 1, form[x,] * variance * w) for k, w in self._by_parts(rest, form))


def _share(order: int, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    """The mass of N(m, 1/2) between the limits, or its derivative in m, at m = 0."""
    if order == 0:
        # Written so, erfc(-z) does not become 2 - erfc(z), which cancels.
        if lower.is_infinite:
            return sp.erfc(-upper, evaluate=False) / 2
        beyond = 0 if upper.is_infinite else sp.erfc(upper, evaluate=False)
        return (sp.erfc(lower, evaluate=False) - beyond) / 2
    first, last = (
        0 if z.is_infinite else sp.hermite(order - 1, z) * sp.exp(-(z**2)) for z in (lower, upper)
    )
    return (first - last) / sp.sqrt(sp.pi)
