"""What the plots draw, against values worked by hand for the 2003 paper's problem."""

import numpy as np
import pytest
import sympy as sp

import symrob as sr

pytest.importorskip("matplotlib").use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

theta, c, b = sp.symbols("theta c b", real=True)
PROBLEM = sr.Problem(sp.exp(-abs(theta - c)), sp.exp(-abs(theta)) / 2, state=theta, action=c)
SUP_NORM = (1 - 2 / np.e) / (4 - 4 * np.exp(-0.5))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def pref():
    return PROBLEM.prefer(0, over=1)


def tent(x):
    return np.exp(-abs(x))


def labels(ax):
    return ax.get_xlabel(), ax.get_ylabel()


def drawn(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata().T


def test_delta(pref):
    ax = pref.plot_delta()
    t, values = ax.lines[-1].get_xydata().T
    assert labels(ax) == ("θ − c", "Δ")
    assert values == pytest.approx((tent(t) - tent(t + 1)) / 2, abs=1e-12)


def test_psi_reaches_its_kinks_and_marks_the_moved_set(pref):
    ax = pref.plot_psi(pref.threshold(prior=sr.TotalVariation()))
    x, values = ax.lines[-1].get_xydata().T
    assert labels(ax) == ("θ", "Ψ")
    assert values == pytest.approx(tent(x) - tent(x - 1), abs=1e-12)
    assert (values.min(), values.max()) == pytest.approx((1 / np.e - 1, 1 - 1 / np.e))
    (band,) = ax.patches
    ends = band.get_patch_transform().transform(band.get_path().vertices)[:, 0]
    assert (ends.min(), ends.max()) == pytest.approx((-0.1618, 0.0701), abs=5e-5)


def test_most_sensitive_utility(pref):
    ax = pref.threshold(utility=sr.SupNorm()).plot()
    x, stated = drawn(ax, "as stated")
    assert labels(ax) == ("θ", "utility of c = 0")
    assert stated == pytest.approx(tent(x))
    assert drawn(ax, "most sensitive")[1] == pytest.approx(tent(x) - SUP_NORM * np.sign(x + 0.5))


def test_most_sensitive_prior_has_a_gap_and_an_atom(pref):
    ax = pref.threshold(prior=sr.TotalVariation()).plot()
    x, density = drawn(ax, "most sensitive")
    inside, outside = (x > -0.161) & (x < 0.07), (x < -0.162) | (x > 0.071)
    assert labels(ax) == ("θ", "prior density")
    assert inside.any() and not density[inside].any()
    assert density[outside] == pytest.approx(tent(x[outside]) / 2)
    assert list(drawn(ax, "mass 0.109 at 1")[0]) == [1, 1]
    assert not ax.texts


def test_worst_margin_is_linear_in_the_sup_norm(pref):
    ax = pref.plot_worst_margin(utility=sr.SupNorm())
    sizes, shares = drawn(ax, "worst margin")
    assert labels(ax) == ("size (sup norm)", "worst margin / stated margin")
    assert shares == pytest.approx(1 - sizes / SUP_NORM, abs=1e-4)
    assert shares[-1] < 0
    assert drawn(ax, "threshold 0.1679").ravel() == pytest.approx([SUP_NORM, 0])


def test_threshold_against_a_parameter():
    size = PROBLEM.prefer(0, over=b, assuming=b > 0).threshold(utility=sr.SupNorm()).size
    x = np.array([0.5, 1, 4])
    ax = size.plot({b: x}, name="threshold")
    assert labels(ax) == ("b", "threshold")
    assert ax.lines[0].get_ydata() == pytest.approx(
        (1 - (1 + x) * np.exp(-x)) / (4 - 4 * np.exp(-x / 2))
    )


def test_bars_for_finitely_many_states():
    # The margin 0.7 - 0.3 loses 2 for each unit of mass moved, so 0.2 is moved.
    utility = {"go": {"sun": 1, "rain": -1}, "stay": 0}
    problem = sr.Problem(utility, {"sun": 0.7, "rain": 0.3}, state=theta)
    ax = problem.prefer("go").threshold(prior=sr.TotalVariation()).plot()
    assert labels(ax) == ("state", "prior probability")
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["sun", "rain"]
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([0.7, 0.3, 0.5, 0.5])


def test_the_density_ratios_witness_is_drawn_with_mass_one():
    narrow = PROBLEM.replace(domain=(-1, 2)).prefer(0, over=1)
    for curve in narrow.threshold(prior=sr.DensityRatio()).plot().lines:
        assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(1, abs=0.02)


def test_stated_atoms_are_drawn_and_named():
    spiked = PROBLEM.replace(prior=sr.Mixture([(0.25, 0), (0.75, sp.exp(-abs(theta)))]))
    found = spiked.prefer(0, over=1).worst_case(0.2, prior=sr.Contamination())
    labels = [text.get_text() for text in found.plot().get_legend().get_texts()]
    assert {"mass 0.2 at 0 (was 0.25)", "mass 0.2 at 1"} <= set(labels)
