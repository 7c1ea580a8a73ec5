"""Results share their routes, but the status of each is its own, in any order of asking."""

from functools import cached_property, partial
from itertools import permutations

import pytest
import sympy as sp

import symrob as sr
from symrob.calculus.functions.splitting import number
from symrob.calculus.proof import Unproved
from symrob.calculus.values.scope import Scope


def root(route, of=2):
    """A square root for which no closed form is sought."""
    route.require_digits()
    return number(route, sp.sqrt(of))


def guessed(route):
    route.numerics().assume(Unproved.SAMPLED_SIGNS)
    return root(route, 3)


class Lazy:
    """Its step is taken once, by whichever formula comes first."""

    def __init__(self, route):
        self.route = route

    @cached_property
    def value(self):
        return guessed(self.route)


def tied_at_first(route):
    """The two numbers are told apart only from the second precision on."""
    route.compare(root(route) + number(route, sp.Rational(1, 10**30)), root(route, 2))
    return root(route, 5)


FORMULAS = {
    "alone": (root, "proved"),
    "tied at first": (tied_at_first, "proved"),
    "lazy": (lambda route: route.once(Lazy).value, "estimated"),
    "lazy, doubled": (lambda route: 2 * route.once(Lazy).value, "estimated"),
    "kept": (lambda route: route.kept("key", partial(guessed, route)), "estimated"),
}


def test_the_order_of_asking_does_not_matter():
    for order in permutations(FORMULAS):
        scope = Scope()
        values = {name: sr.Value(FORMULAS[name][0], scope) for name in order}
        for value in values.values():
            float(value)
        for name, value in values.items():
            assert value.status == FORMULAS[name][1], (name, order)
            assert (value.enclosure() is None) == (value.status == "estimated"), (name, order)


def test_what_is_kept_for_another_precision_keeps_its_unproved_steps():
    scope, (formula, _) = Scope(), FORMULAS["kept"]
    scope.check(formula)
    assert not scope.is_proved(formula)
    assert sr.Value(formula, scope).status == "estimated"


def test_a_formula_of_any_kind_has_its_own_status():
    scope = Scope()
    scope.evaluate(lambda route: route.once(Lazy).value)
    assert scope.is_proved(lambda route: [root(route)])
    assert not scope.is_proved(lambda route: [route.once(Lazy).value])


def test_a_fraction_stays_exact_after_an_estimate():
    def third(route):
        route.require_digits()
        return route.atom(sp.Rational(1, 3))

    scope = Scope()
    float(sr.Value(guessed, scope))
    assert sr.Value(third, scope).by_rule == sp.Rational(1, 3)


def test_a_short_enclosure_after_an_estimate_costs_no_digits():
    scope = Scope()
    float(sr.Value(guessed, scope))
    value = sr.Value(lambda route: root(route) / 3, scope)
    assert value.enclosure(2) is not None
    assert str(value.evalf(15)) == "0.471404520791032"


@pytest.mark.parametrize("order", [("plain", "tied"), ("tied", "plain")])
def test_a_tie_in_one_alternative_does_not_touch_another(order):
    x = sp.Symbol("x", real=True)
    zero = sp.atan(2) + sp.atan(sp.S.Half) - sp.pi / 2
    utilities = {"plain": sp.atan(x + 1), "tied": sp.atan(x + 1) + sp.sign(zero, evaluate=False)}
    problem = sr.Problem(utilities, sp.exp(-(x**4)), state=x, domain=(0, 1))
    statuses = {name: problem.expected_utility(name).status for name in order}
    assert statuses == {"plain": "proved", "tied": "estimated"}
