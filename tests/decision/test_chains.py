"""The shortest paths behind the joint threshold, against every path in turn."""

from itertools import product

import numpy as np
import pytest

from symrob.decision.neighbourhoods.joint.chains import (
    KEPT,
    ChainProblem,
    Chains,
    shortest_paths,
)

ROWS, SIZE = np.arange(-4.0, 4), 0.1


def utility(t):
    return np.exp(-np.abs(t))


def prior(t):
    return np.exp(-((t + 1) ** 2) / 2) * (1.5 + np.sin(3 * t))


def chain_problem(orientation):
    def delta(t):
        return orientation * (prior(t - 1) - prior(t))

    return ChainProblem(utility, delta, np.ones_like, prior, 1.0, orientation, (0, 1))


def by_enumeration(residue, level, orientation):
    """The least cost against the worst utility for π, and the edges that its path removes."""
    t = ROWS + residue
    low, high = np.maximum(utility(t) - SIZE, 0), np.minimum(utility(t) + SIZE, 1)
    v = np.where(list(product((False, True), repeat=len(t))), high, low)
    under_prior = orientation * v @ (prior(t - 1) - prior(t))
    excess = np.maximum(orientation * np.diff(v) - level, 0)
    costs = under_prior - under_prior.min() - excess @ prior(t[:-1])
    return costs.min(), np.append(excess[costs.argmin()] > 0, False)


@pytest.mark.parametrize("orientation", [1, -1])
@pytest.mark.parametrize("level", [0.05, 0.3, 0.45])
def test_viterbi_finds_the_cheapest_path(orientation, level):
    residues = np.linspace(0.03, 0.97, 12)
    chains = Chains(chain_problem(orientation), ROWS, residues, SIZE)
    costs, masses = chains.totals(np.array([level]))[:, 0]
    assert masses.any()
    for residue, cost, mass in zip(residues, costs, masses, strict=True):
        least, removed = by_enumeration(residue, level, orientation)
        assert cost == pytest.approx(least, abs=1e-12)
        assert mass == pytest.approx(prior(ROWS + residue)[removed].sum(), abs=1e-12)


def test_the_best_path_changes_at_each_switch():
    table = shortest_paths(chain_problem(1), ROWS, np.linspace(0.01, 0.99, 50), SIZE, 0.3, 40)
    assert len(table.cuts) > 2
    for marks, lower, upper in zip(table.marks.T, table.cuts, table.cuts[1:], strict=False):
        for residue in (max(lower + 1e-8, 0.01), min(upper - 1e-8, 0.99)):
            assert list(marks != KEPT) == list(by_enumeration(residue, 0.3, 1)[1])


def test_too_many_switches_are_not_followed():
    assert shortest_paths(chain_problem(1), ROWS, np.linspace(0.01, 0.99, 50), SIZE, 0.3, 0) is None
