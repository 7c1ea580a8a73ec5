"""An integral over a box: by the rules as far as they reach, and then in doubles.

Up to three joined unknowns go to cubature, and more to quasi-random points.
"""

import math
from contextlib import suppress
from functools import partial

import numpy as np
import sympy as sp
from flint import arb

from symrob.calculus.box.conjugate.reduction import Term
from symrob.calculus.box.cubature.landmarks import guides, is_peaked
from symrob.calculus.box.cubature.nested import Level
from symrob.calculus.box.cubature.points import remote_origins
from symrob.calculus.box.cubature.surveys import NOTHING
from symrob.calculus.box.iterated import iterated_integral, reduced
from symrob.calculus.box.shapes import is_indicator, may_vanish
from symrob.calculus.box.sobol import Points
from symrob.calculus.box.space import IN_DOUBLES, MAX_NESTED, Box
from symrob.calculus.functions.splitting import point_value
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NotIntegrableError, Route
from symrob.errors import InputError, PrecisionError

# By the number of unknowns. In three, each further digit costs too much time.
_TOLERANCES = {1: 1e-13, 2: 1e-11, 3: 1e-10}
_FEW_JOINING = 3  # factors in both unknowns. With so few, a cut may yet bring a rule within reach.
_FINEST = 2e-13  # a tolerance for an integral whose parts cancel
_ENOUGH = 5  # times the tolerance: a relative error that needs no second try
_LOST = 1e-3  # an error this large means that the integrand was not followed
_NEGLIGIBLE = 1e-8  # and with one this large, it cannot be said to vanish
_VANISHING = -1e9  # Below this logarithm, rounding alone makes errors that large.
_BLURRED_BITS = 50  # a constant with fewer is not the same as its centre, even in doubles
_NOT_FOLLOWED = (
    "An integral over several unknowns could not be followed. It may diverge, or oscillate, or "
    "lose its digits in doubles. Narrow the domain, or simulate from the posterior and use "
    "Problem.from_draws."
)


def box_integral(route: Route, expression: sp.Expr, box: Box, is_rough: bool = False) -> Number:
    """If it `is_rough`, all that is wanted is whether it converges."""
    if expression == 0:
        return route.atom(sp.S.Zero)
    if _is_beyond_rules(expression, box) or _is_cut_in_vain(route, expression, box):
        return _unreduced(box, expression, is_rough)
    if (total := iterated_integral(route, expression, box)) is not None:
        return total
    route.require_digits(IN_DOUBLES)
    reduction, count = reduced(route, expression, box), len(box.variables)
    terms = (*reduction.terms, *reduction.must_converge)
    if count > 2 and all(len(group) < count for term in terms for group in _groups(term)):
        try:
            for term in reduction.must_converge:
                _term(box, term, is_rough=True)
            return sum((_term(box, term, is_rough) for term in reduction.terms), arb(0))
        except NotIntegrableError:
            if _whole_converges(route, expression, box):
                raise PrecisionError(_NOT_FOLLOWED) from None
            if len(terms) == 1 or count > MAX_NESTED:  # Two infinities may cancel.
                raise
    return _unreduced(box, expression, is_rough)


def _whole_converges(route: Route, expression: sp.Expr, box: Box) -> bool:
    """Whether the rules integrate it without its conditions, so that no part of it diverges."""
    whole = sp.Mul(*(f for f in sp.Mul.make_args(expression) if not is_indicator(f)))
    with suppress(NotIntegrableError):
        return iterated_integral(route, whole, box) is not None
    return False


def _is_beyond_rules(expression: sp.Expr, box: Box) -> bool:
    """Whether a route's number sets a level of a peaked function, or tilts by one.

    A search for that number would have the rules fail slowly at each of its steps.
    """
    if expression.free_symbols.isdisjoint(box.constants):
        return False
    sides = [c.lhs for c in expression.atoms(sp.Rel) if c.has(*box.constants)]
    tilts = [e.exp for e in expression.atoms(sp.exp) if e.has(*box.constants)]
    terms = (term for part in (*sides, *tilts) for term in sp.Add.make_args(part))
    return any(len(box.held_by(term)) > 1 and is_peaked(term) for term in terms)


def _is_cut_in_vain(route: Route, expression: sp.Expr, box: Box) -> bool:
    """Whether it is part of a function of two unknowns with which the rules can do nothing."""
    factors = sp.Mul.make_args(expression)
    uncut = [f for f in factors if not is_indicator(f)]
    if len(box.variables) != 2 or len(uncut) == len(factors):
        return False
    whole = sp.Mul(*uncut, evaluate=False)
    is_long = sum(len(box.held_by(f)) > 1 for f in uncut) > _FEW_JOINING
    with suppress(NotIntegrableError):
        return is_long and reduced(route, whole, box).terms[0].expression == whole
    return False


def _unreduced(box: Box, expression: sp.Expr, is_rough: bool) -> Number:
    box.route.require_digits(IN_DOUBLES)
    parts = sp.sift(sp.Mul.make_args(expression), lambda f: bool(box.held_by(f)), binary=True)
    rest, factor = (sp.Mul(*part, evaluate=False) for part in parts)
    return _constant(box, factor) * _joined(box, rest, is_rough)


def _constant(box: Box, expression: sp.Expr) -> Number:
    if expression.is_infinite:
        return box.route.atom(expression)
    if (value := point_value(box.route, expression, box.constants)) is None:
        raise InputError(f"{expression} is not a real number. Check the values of the parameters.")
    return value


def _groups(term: Term) -> dict[frozenset[sp.Symbol], sp.Expr]:
    """Its unknowns in groups that no factor joins, each with its factors."""
    groups = {frozenset([x]): sp.S.One for x in term.ranges}
    for factor in sp.Mul.make_args(term.expression):
        held = factor.free_symbols
        if met := [group for group in groups if group & held]:
            product = sp.Mul(factor, *(groups.pop(group) for group in met))
            groups[frozenset().union(*met)] = product
    return groups


def _term(box: Box, term: Term, is_rough: bool) -> Number:
    value = _constant(box, term.expression.as_independent(*term.ranges, as_Add=False)[0])
    for group, product in _groups(term).items() if value != 0 else ():
        variables = [x for x in term.ranges if x in group]
        face = box.face(variables)
        face.ends = [
            (_constant(box, a), _constant(box, b))
            for x, (a, b) in term.ranges.items()
            if x in group
        ]
        if len(variables) > MAX_NESTED:
            face.guides = tuple(guides(product, face.forms)[:1])
        value = value * _joined(face, product, is_rough)
    return value


def _joined(box: Box, expression: sp.Expr, is_rough: bool) -> Number:
    route = box.route
    if len(box.variables) > MAX_NESTED:
        return route.once(Points, box).integral(expression)
    route.numerics().assume(Unproved.CUBATURE)
    constants = expression.free_symbols & box.constants.keys()
    integral = partial(_Cubature(box, bool(constants)).integral, is_rough=is_rough)
    value = integral(box.in_doubles(expression))
    for symbol in () if is_rough else constants:
        if arb(box.constants[symbol]).rel_accuracy_bits() < _BLURRED_BITS:
            moved = integral(box.in_doubles(expression, symbol))
            value += arb(0, abs(moved.mid() - value.mid()).upper())
    return value


class _Cubature:
    """Integrals of expressions that hold no symbols but the unknowns, as balls."""

    def __init__(self, box: Box, is_trial: bool) -> None:
        # In a search for a root, the parts of an integral are meant to cancel.
        self._may_retry, self._forms = len(box.spans) == 2 and not is_trial, box.forms
        self._route, self._limits, self._tolerance = (
            box.route,
            box.spans,
            _TOLERANCES[len(box.spans)],
        )

    def integral(self, expression: sp.Expr, is_rough: bool) -> arb:
        if is_rough:  # In two unknowns the full integral costs hardly more, and is wanted next.
            return self._sums(expression, self._tolerance if self._may_retry else None)[0]
        if (part := self._signed_part(expression)) is not None and self._is_sharp(part):
            return part
        value, size = self._sums(expression, self._tolerance)
        if 0 < size < arb(_VANISHING).exp():
            return value
        most = _NEGLIGIBLE if value.contains(0) else _LOST
        if not value.rad() <= most * size or (size == 0 and not may_vanish(expression)):
            raise PrecisionError(_NOT_FOLLOWED)
        has_cancelled = not self._is_sharp(value) and value.rad() < _ENOUGH * self._tolerance * size
        return self._sums(expression, _FINEST)[0] if has_cancelled and self._may_retry else value

    def _is_sharp(self, value: arb) -> bool:
        return bool(value.rad() <= _ENOUGH * self._tolerance * abs(value.mid()))

    def _signed_part(self, expression: sp.Expr) -> arb | None:
        """Gains and losses are (∫f ± ∫|f|) / 2, so one pass gives both and their sum."""
        factors, forms = sp.Mul.make_args(expression), self._forms
        steps = [f for f in factors if is_indicator(f) and isinstance(f, sp.Piecewise)]
        signed = [f for f in factors if forms.sign(f) <= 0]
        if len(steps) != 1 or len(signed) != 1 or [p.expr for p in steps[0].args] != [1, 0]:
            return None
        condition = steps[0].args[0].cond
        if not (isinstance(condition, sp.Gt | sp.Lt) and condition.args == (signed[0], 0)):
            return None
        whole = sp.Mul(*(f for f in factors if f is not steps[0]), evaluate=False)
        if not self._level(whole).is_split:
            return None
        try:
            value, size = self._sums(whole, self._tolerance)
        except NotIntegrableError, InputError:  # The fault may lie in the other part.
            return None
        return (value + size if isinstance(condition, sp.Gt) else value - size) / 2

    def _level(self, expression: sp.Expr) -> Level:
        key = Level, expression, *self._limits.items()
        return self._route.kept(key, lambda: Level.of(expression, self._limits))

    def _sums(self, expression: sp.Expr, tolerance: float | None) -> tuple[arb, arb]:
        """Its integral, and that of its size."""
        key = _Cubature, expression, tolerance, *self._limits.items()
        value, error, log = self._route.kept(key, partial(self._total, expression, tolerance))
        if log == math.inf:
            raise NotIntegrableError(math.nan)
        size = arb(log).exp().mid() if log > -math.inf else arb(0)
        return arb(value, error) * size, arb(1, error) * size

    def _total(self, expression: sp.Expr, tolerance: float | None) -> tuple[float, ...]:
        level = self._level(expression)
        if origins := remote_origins(level):
            level = level.measured_from(origins)
        value, error, log = (x[0] for x in level.total(NOTHING, tolerance))
        return float(value), float(np.nan_to_num(error, nan=1.0)), float(log)
