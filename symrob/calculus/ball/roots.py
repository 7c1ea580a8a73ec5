"""Every root of a `Smooth` on its piece, and its sign between them."""

from functools import cmp_to_key
from itertools import pairwise

from flint import arb, ctx, fmpq_poly

from symrob.calculus.ball import samples
from symrob.calculus.ball.balls import Real, assume, between, compare, excludes_zero, sign
from symrob.calculus.ball.ends import bounds_on, settled_sign
from symrob.calculus.ball.expansion import End
from symrob.calculus.ball.expressions.evaluation import constant_value, signed_value, value_at
from symrob.calculus.ball.expressions.powers import evident_sign, log_of_size
from symrob.calculus.ball.expressions.primitives import Call
from symrob.calculus.ball.expressions.smooth import ONE, ZERO, Base, Smooth, Term, Waves, total
from symrob.calculus.ball.subdivision import MAX_BOXES, isolate, refine
from symrob.calculus.forms import Stretch
from symrob.calculus.proof import Unproved
from symrob.calculus.route import UnresolvedError

# Clearing denominators multiplies terms out, which pays only while they are few.
_MAX_CLEARED_TERMS = 12
_MAX_CLEARED_FACTORS = 6
_MAX_CLEARED_DEGREE = 4
_REMOTE = 2**24  # A sign that settles this many times further out points to cancelling terms,
_MAX_REMOTE_BOXES = MAX_BOXES // 40  # and subdivision then gives way to samples sooner.
_SCAN_RATIO = 1.28125  # short in binary, and seldom in step with a period


def stretches(f: Smooth, lower: Real, upper: Real) -> list[Stretch]:
    """(lower, upper) cut at the roots of f."""
    if f.is_constant:
        return [Stretch(lower, upper, sign(constant_value(f)))]
    if Waves.UNKNOWN in f.waves:
        least, most = bounds_on(f, lower, upper)
        return [Stretch(lower, upper, 1 if least > 0 else -1 if most < 0 else None)]
    if f.poly is not None and f.poly.degree() == 1:
        root, slope = -f.poly[0] / f.poly[1], sign(f.poly[1])
        if compare(lower, root) >= 0:
            return [Stretch(lower, upper, slope)]
        if compare(upper, root) <= 0:
            return [Stretch(lower, upper, -slope)]
        return [Stretch(lower, root, -slope), Stretch(root, upper, slope)]
    f = _without_denominators(f)
    inside = _sign_inside(f, lower, upper)
    if not inside:
        return [Stretch(lower, upper, 0)]
    finder = _RootFinder(lower, upper)
    roots = finder.roots(f)
    start, stop = finder.lower, finder.upper
    if not roots and start is lower and stop is upper:
        return [Stretch(lower, upper, inside)]
    edges = [start, *finder.inside(roots), stop]
    found = [Stretch(a, b, _sign_inside(f, a, b)) for a, b in pairwise(edges)]
    before = [] if start is lower else [Stretch(lower, start, None)]
    return before + found + ([] if stop is upper else [Stretch(stop, upper, None)])


def _sign_inside(f: Smooth, lower: Real, upper: Real) -> int:
    """The sign at some inner point. It is 0 only if f vanishes at every point that was tried."""
    x = between(lower, upper)
    for point in (x, between(lower, x), between(x, upper)):
        if excludes_zero(value := signed_value(f, point)):
            break
    return sign(value)


def _without_denominators(f: Smooth) -> Smooth:
    """f times the sums that it divides by, which lets more of its terms cancel exactly."""
    if not 1 < len(f.terms) <= _MAX_CLEARED_TERMS:
        return f
    depths: dict[Smooth, int] = {}
    for term in f.terms:
        for base, power in term.factors.items():
            if isinstance(base, Smooth) and len(base.terms) > 1 and isinstance(power, int):
                depths[base] = max(depths.get(base, 0), -power)
    # Only even powers keep the sign.
    even = {base: depth + depth % 2 for base, depth in depths.items() if depth}
    if not even or sum(even.values()) > _MAX_CLEARED_DEGREE:
        return f
    parts: list[Term] = []
    for poly, factors, exponent in f.terms:
        kept = {b: p for b, p in factors.items() if b not in even or not isinstance(p, int)}
        part = Term(poly, kept, exponent).form
        for base, depth in even.items():
            part *= base ** (depth + (0 if base in kept else factors.get(base, 0)))
        parts += part.terms
    return total(parts)


def _without_rootless_factors(f: Smooth) -> Smooth:
    """f with the same roots and tighter bounds: common factors and denominators are taken out."""
    bases = {base: None for term in f.terms for base in term.factors}
    least = {base: min(term.factors.get(base, 0) for term in f.terms) for base in bases}
    rootless = {base: -p for base, p in least.items() if p < 0 or not isinstance(p, int)}
    if not 0 < len(rootless) <= _MAX_CLEARED_FACTORS:
        return f
    return Term(ONE.poly, rootless, ZERO).form * f


class _RootFinder:
    """Finds roots in (lower, upper), drawing an end in if infinitely many crowd towards it."""

    def __init__(self, lower: Real, upper: Real) -> None:
        self.lower, self.upper = lower, upper

    def inside(self, points: list[Real]) -> list[Real]:
        return [x for x in points if compare(self.lower, x) < 0 < compare(self.upper, x)]

    def roots(self, f: Smooth) -> list[Real]:
        if f.is_constant:
            return []
        if len(f.terms) == 1:
            poly, factors, _ = f.terms[0]
            found = [self._of_polynomial(poly)]
            found += [self._of_base(b) for b, p in factors.items() if isinstance(p, int) and p > 0]
            return _merged(*found)
        if {evident_sign(term) for term in f.terms} in ({1}, {-1}):
            return []
        if len(f.terms) == 2 and (separators := self._separators(*f.terms)) is not None:
            return self._between_separators(f, separators)
        if len(f.terms) == 2 and not (f.terms[0].exponent - f.terms[1].exponent).is_constant:
            return self._by_logarithms(f)
        return self._by_subdivision(f)

    def _of_polynomial(self, poly: fmpq_poly) -> list[Real]:
        roots: list[Real] = []
        for factor, _ in poly.factor()[1] if poly.degree() > 0 else ():
            if factor.degree() == 1:
                roots.append(-factor[0] / factor[1])
            elif factor.degree() > 2:
                roots += [z.real for z, _ in factor.complex_roots() if z.imag.is_zero()]
            elif (discriminant := factor[1] ** 2 - 4 * factor[0] * factor[2]) > 0:
                # This form of the quadratic formula does not cancel.
                far = -(factor[1] + arb(discriminant).sqrt() * (sign(factor[1]) or 1)) / 2
                roots += [far / factor[2], factor[0] / far]
        return self.inside(roots)

    def _of_base(self, base: Base) -> list[Real]:
        if isinstance(base, Smooth):
            return self.roots(base)
        if not isinstance(base, Call) or base.is_constant or base.sign:
            return []
        simpler = base.function.with_same_roots(base.argument)
        return self._by_subdivision(base.form) if simpler is None else self.roots(simpler)

    def _separators(self, first: Term, second: Term) -> list[Real] | None:
        """Points between which first / second is monotone, if polynomials give them (Rolle)."""
        p, q = first.prefactor, second.prefactor
        wronskian = p.derivative * q - p * q.derivative
        wronskian += p * q * (first.exponent - second.exponent).derivative
        if not all(term.exponent.is_constant for term in wronskian.terms):
            return None
        bases = (base for term in (first, second, *wronskian.terms) for base in term.factors)
        if len(wronskian.terms) > 1 or not all(b.is_constant or b.poly is not None for b in bases):
            return None
        return _merged(self.roots(p), self.roots(q), self.roots(wronskian))

    def _between_separators(self, f: Smooth, separators: list[Real]) -> list[Real]:
        roots = []
        for left, right in pairwise([self.lower, *separators, self.upper]):
            if left is not self.lower and not sign(value_at(f, left)):
                roots.append(left)
            first, last = (settled_sign(f, end)[0] or 0 for end in End.both(f, left, right))
            if first * last < 0:
                roots.append(_crossing(f, left, right, last))
        return roots

    def _by_logarithms(self, f: Smooth) -> list[Real]:
        """Two terms of opposite sign cancel where their logarithms, which vary gently, agree."""
        first, second = (term.form for term in f.terms)
        cuts = _merged(self.roots(first), self.roots(second))
        roots = [x for x in cuts if not sign(value_at(f, x))]
        for left, right in pairwise([self.lower, *self.inside(cuts), self.upper]):
            inside = between(left, right)
            if sign(value_at(first, inside)) != sign(value_at(second, inside)):
                part = _RootFinder(left, right)
                roots += part.roots(log_of_size(first, inside) - log_of_size(second, inside))
                self.lower = self.lower if part.lower is left else part.lower
                self.upper = self.upper if part.upper is right else part.upper
        return _merged(roots)

    def _by_subdivision(self, f: Smooth) -> list[Real]:
        f = _without_rootless_factors(f)
        ends = End.both(f, self.lower, self.upper)
        (first, start), (last, stop) = settled = [settled_sign(f, end) for end in ends]
        remote = [
            x is not end.point and end.distance(x) > _REMOTE * end.first_start
            for (_, x), end in zip(settled, ends, strict=True)
        ]
        try:
            roots = isolate(f, start, stop, _MAX_REMOTE_BOXES if any(remote) else MAX_BOXES)
        except UnresolvedError:
            if not any(remote):
                raise
            # Terms that cancel ever more closely cannot be followed all the way out.
            (first, start), (last, stop) = (
                samples.settled_sign(f, end) if far else known
                for end, far, known in zip(ends, remote, settled, strict=True)
            )
            roots = isolate(f, start, stop)
        if first is None:
            self.lower, more = _scan(f, ends[0], start)
            roots = more + roots
        if last is None:
            self.upper, more = _scan(f, ends[1], stop)
            roots += more
        return _merged(roots)


def _crossing(f: Smooth, left: Real, right: Real, final_sign: int) -> Real:
    """The one root of a sum of two terms, from their logarithms, which are close to linear."""
    first, second = (term.form for term in f.terms)
    inside = between(left, right)
    gap = log_of_size(first, inside) - log_of_size(second, inside)
    if gap.poly is not None and gap.poly.degree() == 1:
        return -gap.poly[0] / gap.poly[1]
    return refine(gap, left, right, final_sign * sign(value_at(f.terms[0].prefactor, inside)))


def _scan(f: Smooth, end: End, x: Real) -> tuple[Real, list[Real]]:
    """Roots of an oscillating f out to a horizon, which recedes as the precision grows."""
    assume(Unproved.ENDLESS_OSCILLATION)
    roots: list[Real] = []
    y = end.distance(x).mid()
    for _ in range(ctx.prec):
        y = (y * _SCAN_RATIO).mid()
        further = end.position(y)
        roots += isolate(f, further, x) if end.inward > 0 else isolate(f, x, further)
        x = further
        if len(roots) > ctx.prec // 5:
            break
    return x, roots


def _merged(*groups: list[Real]) -> list[Real]:
    points = sorted((x for group in groups for x in group), key=cmp_to_key(compare))
    return [x for k, x in enumerate(points) if k == 0 or compare(points[k - 1], x)]
