from functools import cache

import mpmath as mp
import pytest
import reference
import sympy as sp
from reference import CASES, NEIGHBOURHOODS, c, close, expected, listed, quantity, theta

import symrob as sr

preference = cache(reference.preference)
KEYS = ("margin", "advantage", *NEIGHBOURHOODS)


@pytest.mark.parametrize("name, key", listed(*KEYS))
def test_value_to_23_digits(name, key):
    assert close(quantity(preference(name), key).evalf(25), expected(name, key), 23)


@pytest.mark.parametrize("name, key", listed("moved_ends"))
def test_ends_of_the_moved_set(name, key):
    moved = preference(name).threshold(prior=sr.TotalVariation()).moved
    domain = reference.inputs(name)[-2:]
    inner = [
        end.evalf(25)
        for ends in moved.intervals
        for end in ends
        if all(end != edge for edge in domain)
    ]
    assert len(inner) == len(expected(name, key))
    assert all(close(*pair, 23) for pair in zip(inner, expected(name, key), strict=True))


@pytest.mark.parametrize(
    "name, key", [(name, key) for name, key in listed(*KEYS) if key in CASES[name]["closed"]]
)
def test_required_closed_forms_come_from_the_rules(name, key):
    value = quantity(preference(name), key)
    assert value.by_rule is not None
    assert value.exact == value.by_rule
    assert not value.exact.has(sp.Integral, sp.Float)
    assert close(value.exact.evalf(30), expected(name, key), 23)


@pytest.mark.parametrize("name, key", listed("utility", "utility_unit"))
def test_worst_utility_is_at_the_distance_and_levels_the_margin(name, key):
    preferred = preference(name)
    found = preferred.threshold(**NEIGHBOURHOODS[key])
    assert (
        abs(preferred.margin_under(utility=found.utility).evalf())
        < 1e-24 * preferred.margin.evalf()
    )
    change = (found.utility - preferred.problem.utility).subs(c, 0)
    step = abs(preferred.rival - preferred.chosen) / 7
    sizes = [abs(change.subs(theta, k * step).evalf(30)) for k in range(-12, 13)]
    assert close(max(sizes), found.size.evalf(30), 20)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"unbounded-psi", "not-attained"}))
def test_worst_prior_is_at_the_distance_and_levels_the_margin(name):
    preferred = preference(name)
    found = preferred.threshold(prior=sr.TotalVariation())
    assert found.attained is True
    assert abs(preferred.margin_under(prior=found.prior).evalf()) < 1e-21 * preferred.margin.evalf()
    (mass,) = found.prior.atoms.values()
    density = sp.lambdify(theta, reference.inputs(name)[1], "mpmath")
    with mp.workdps(30):
        ends = [[mp.mpf(a), mp.mpf(b)] for a, b in found.moved.intervals]
        taken = sum(mp.quad(density, [a, 0, b] if a < 0 < b else [a, b]) for a, b in ends)
        assert abs(taken - mp.mpf(found.size)) < 1e-14
        assert close(mass, found.size.evalf(30), 25)
        assert all(found.prior.density.subs(theta, (a + b) / 2) == 0 for a, b in ends)


@pytest.mark.parametrize("name", ["unbounded-psi", "not-attained"])
def test_an_infimum_that_is_a_limit_has_witnesses_above_the_threshold(name):
    preferred = preference(name)
    found = preferred.threshold(prior=sr.TotalVariation())
    assert found.attained is False
    assert found.prior is None
    size = found.size.evalf() + 1e-9
    witness = preferred.worst_case(size, prior=sr.TotalVariation()).prior
    assert preferred.margin_under(prior=witness) < 0
    assert close(sum(witness.atoms.values()), size, 14)


def test_a_thousand_digits_agree_with_the_closed_form():
    size = quantity(preference("normal-normal"), "utility")
    formula = sp.sqrt(6) * (1 - sp.exp(-sp.Rational(3, 4))) / (6 * sp.erf(sp.Rational(3, 4)))
    assert close(size.evalf(1000), formula.evalf(1010), 999)
