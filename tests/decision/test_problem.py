import math
import pickle

import pytest
import sympy as sp
from reference import c, close, laplace, problem, theta
from sympy import stats

import symrob as sr

BUMP = sp.exp(-((theta - c) ** 2))
NORMAL = sp.exp(-(theta**2) / 2)
TV = sr.TotalVariation()


def test_delta_and_psi():
    preferred = problem(BUMP, 5 * theta, 1 - theta, domain=(0, 1)).prefer(0.5, over=0.25)
    assert preferred.psi.subs(theta, 0) == sp.exp(-sp.Rational(1, 4)) - sp.exp(-sp.Rational(1, 16))
    assert preferred.delta.subs(theta, -sp.Rational(3, 8)) == 2 * sp.Rational(1, 8) * sp.Rational(
        7, 8
    )
    assert preferred.delta.subs(theta, 5) == 0


@pytest.mark.parametrize(
    "prior, state, domain",
    [
        (sp.Max(0, 1 - abs(theta - 1)), theta, sp.Interval(0, 2)),
        (stats.Gamma("G", 2, 1), theta, sp.Interval(0, sp.oo)),
        (
            sp.exp(-sp.Symbol("x", positive=True)),
            sp.Symbol("x", positive=True),
            sp.Interval(0, sp.oo),
        ),
        (sp.Heaviside(theta) * sp.sqrt(theta) * sp.exp(-theta), theta, sp.Interval(0, sp.oo)),
    ],
)
def test_the_default_domain(prior, state, domain):
    assert sr.Problem(prior=prior, state=state).domain == domain


def test_the_domain_bounds_the_atom():
    closed = problem(-((theta - c) ** 2), 1, domain=(0, 1))
    found = closed.prefer(0.5, over=1).threshold(prior=TV)
    assert list(found.prior.atoms) == [1]
    assert "on the edge of the domain" in str(found)
    # Ψ = 3/4 - θ, and the mass on (0, ε) moves to 1: 1/4 = ε - ε²/2.
    assert close(found.size.evalf(25), (1 - 1 / sp.sqrt(2)).evalf(30), 24)
    open_ended = closed.replace(domain=sp.Interval.open(0, 1))
    assert not open_ended.prefer(0.5, over=1).threshold(prior=TV).attained


def test_a_single_point_can_be_the_worst_state():
    utility = c * sp.Piecewise((-3, sp.Eq(theta, sp.sqrt(2))), (1, True))
    preferred = problem(utility, NORMAL).prefer(1, over=0)
    found = preferred.threshold(prior=TV)
    assert found.size.exact == sp.Rational(1, 4)
    assert abs(float(preferred.margin_under(prior=found.prior))) < 1e-25


def test_plain_symbols_are_real():
    x, action = sp.symbols("x d")
    plain = sr.Problem(sp.exp(-abs(x - action)), sp.exp(-abs(x)), state=x, action=action)
    assert plain.prefer(0, over=1).margin.exact == sp.S.Half - 1 / sp.E
    assert plain.prefer(0, over=1).delta.free_symbols == {x}


@pytest.mark.parametrize("prior", [sp.exp(-abs(theta)), 1 / (1 + theta**2)])
def test_a_tie_has_threshold_zero(prior):
    tie = problem(BUMP, prior).prefer(-1, over=1)
    assert tie.margin.evalf() == 0
    assert tie.threshold(prior=TV).size == 0
    assert float(tie.threshold(utility=sr.SupNorm(bounds=(0, 1))).size) == 0


def test_dominance_has_an_infinite_threshold():
    size = problem(c * NORMAL, NORMAL).prefer(1, over=0).threshold(prior=TV).size
    assert float(size) == math.inf
    assert size.exact == sp.oo


def test_per_action_threshold_is_half_the_advantage():
    preferred = problem(c * theta, NORMAL, sp.exp(theta)).prefer(2, over=1)
    found = preferred.threshold(utility=sr.SupNorm(per_action=True))
    assert found.size.exact == sp.S.Half
    assert preferred.margin_under(utility=found.utility).evalf() == 0


def test_shift_invariance_is_seen_through_an_expanded_square():
    expanded = problem(sp.expand(-((theta - c) ** 2)), NORMAL).prefer(0, over=1)
    assert expanded.threshold(utility=sr.SupNorm()).size.exact == 1 / (2 * sp.erf(sp.sqrt(2) / 4))


def test_rivals_that_nearly_coincide():
    h = sp.Rational(1, 10**12)
    size = laplace().prefer(0, over=h).threshold(utility=sr.SupNorm()).size
    assert close(
        size.evalf(20), ((1 - sp.exp(-h) * (h + 1)) / (4 - 4 * sp.exp(-h / 2))).evalf(30), 19
    )


def test_a_million_trials():
    likelihood = theta**600_000 * (1 - theta) ** 400_000
    preferred = problem(-((theta - c) ** 2), 1, likelihood, domain=(0, 1)).prefer(0.6, over=0.599)
    mean = sp.Rational(600_001, 1_000_002)
    right = (mean - sp.Rational(599, 1000)) ** 2 - (mean - sp.Rational(3, 5)) ** 2
    assert close(preferred.advantage.evalf(20), right.evalf(30), 19)
    assert preferred.threshold(utility=sr.SupNorm()).size > right / 2


def test_problems_are_immutable_and_pickle():
    original = laplace()
    with pytest.raises(AttributeError, match="replace"):
        original.likelihood = 2
    found = original.replace(likelihood=2).prefer(0, over=1).threshold(prior=TV)
    found.moved.intervals[0][0].evalf()
    assert pickle.loads(pickle.dumps(found)).size == found.size
    assert original.likelihood == 1


def deep(levels):
    nested = theta
    for _ in range(levels):
        nested = sp.sin(nested, evaluate=False)
    return nested


REFUSALS = {
    r"prior is negative for theta in \(-oo, 0\)": lambda: problem(BUMP, theta * NORMAL),
    r"likelihood is negative for theta in \(3.69.*, 3.70": lambda: problem(
        BUMP, NORMAL, 1 - 2 * sp.exp(-(10**8) * (theta - 3.7) ** 2)
    ),
    "not a real number": lambda: problem(BUMP, sp.sqrt(theta) * NORMAL),
    "diverges at -oo": lambda: problem(BUMP, 1),
    "diverges at 0": lambda: problem(BUMP, 1 / theta, domain=(0, 1)),
    "difference in utility diverges": lambda: problem(
        -((theta - c) ** 2), 1 / (1 + theta**2)
    ).prefer(0, over=1),
    "evidence is zero": lambda: problem(BUMP, stats.Uniform("U", 0, 1), sp.Heaviside(theta - 2)),
    "prior is 0": lambda: problem(BUMP, 0),
    "above its bound 1/2": lambda: (
        laplace().prefer(0, over=1).threshold(utility=sr.SupNorm(bounds=(0, 0.5)))
    ),
    "0 is better than 1.*0.367879.*0.5": lambda: laplace().prefer(1, over=0),
    "unknown function f": lambda: problem(sp.Function("f")(theta), NORMAL),
    "too large": lambda: problem(deep(150), NORMAL),
    "per_action=True": lambda: (
        problem(c * theta, NORMAL).prefer(1, over=0).threshold(utility=sr.SupNorm())
    ),
    "two different symbols": lambda: problem(BUMP, sp.exp(-sp.Symbol("theta", positive=True))),
    "is the text": lambda: problem("exp(theta)", NORMAL),
    "not a function": lambda: problem(lambda x: x, NORMAL),
    "not an interval": lambda: problem(BUMP, 1, domain=(1, 0)),
    "over=": lambda: laplace().prefer(0),
    "Say what may be wrong": lambda: laplace().prefer(0, over=1).threshold(),
    "prior=TotalVariation": lambda: laplace().prefer(0, over=1).threshold(prior=sr.TotalVariation),
    "out of range": lambda: laplace().prefer(0, over=1).worst_case(1.5, prior=TV),
    "No parameters satisfy": lambda: laplace().prefer(
        0, over=(b := sp.Symbol("b")), assuming=(b > 1) & (b < 0)
    ),
    "improper": lambda: problem(BUMP, 1, NORMAL).prefer(0, over=1).threshold(prior=TV),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_is_refused_with_its_cause(cause):
    with pytest.raises(sr.SymrobError, match=cause) as refusal:
        REFUSALS[cause]()
    assert isinstance(refusal.value, ValueError)
