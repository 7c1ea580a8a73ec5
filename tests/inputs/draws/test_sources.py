"""Draws as samplers give them, and the names in them. All are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from stan_files import write_chains

import symrob as sr

draws = sr.Problem.from_draws
RNG = np.random.default_rng(0)
MU, THETA, B = (RNG.normal(1, 1, (4, 120, *shape)) for shape in ((), (3,), (2, 2)))
SCHOOLS = ["Choate", "St. Paul's", "Mt Hermon"]


def mean(source, text, **named):
    return float(draws(source, {"a": text}, **named).expected_utility("a"))


def inputs(problem):
    return list(map(str, problem.belief.inputs))


@pytest.fixture(scope="module")
def tree():
    groups = {
        "posterior": {"mu": MU, "theta": THETA, "b": B},
        "log_prior": {"mu": -(MU**2) / 2, "theta": -(THETA**2) / 8},
        "posterior_predictive": {"y": THETA + 5},
        "sample_stats": {"diverging": MU > 9},
    }
    arviz = pytest.importorskip("arviz_base")
    return arviz.from_dict(groups, coords={"school": SCHOOLS}, dims={"theta": ["school"]})


def test_elements_are_named_by_their_coordinates(tree):
    expected = (THETA[..., 1] - B[..., 0, 1] * MU).mean()
    dataset = tree["posterior"].to_dataset()
    stacked = dataset.stack(sample=("chain", "draw"))
    for source in (
        tree,
        tree["posterior"],
        dataset,
        dataset.transpose("draw", ..., "chain"),
        stacked,
    ):
        assert mean(source, "theta[St. Paul's] - b[0,1]*mu") == pytest.approx(expected)
        assert draws(source).belief.layout.lengths == (120,) * 4
    assert draws(tree).names[:3] == ["mu", "theta[Choate]", "theta[St. Paul's]"]
    assert len(draws(tree).names) == len(inputs(draws(tree))) == 8
    assert mean(tree, "y[2]") == pytest.approx(THETA[..., 2].mean() + 5)
    assert mean(tree, "mu", weights=abs(dataset.mu).T) == pytest.approx(
        np.average(MU, None, abs(MU))
    )


def test_the_log_prior_group_is_summed_over_elements(tree):
    assert mean(tree, "log_prior[theta]") == pytest.approx(-(THETA**2).sum(axis=2).mean() / 8)
    scaling = draws(tree, {"go": "mu - 0.6", "stop": 0}).prefer("go").power_scaling()
    assert list(scaling.to_frame().index) == ["mu", "theta"]


def test_arrays_of_chains_by_draws_or_of_draws_alone():
    expected = (THETA[..., 2] + MU).mean()
    flat = {"mu": MU.ravel(), "theta": THETA.reshape(-1, 3)}
    for source in ({"mu": MU, "theta": THETA}, {"mu": MU.tolist(), "theta": THETA}, flat):
        assert mean(source, "theta[2] + mu") == pytest.approx(expected)
    with pytest.raises(sr.InputError, match="shapes do not agree"):
        draws({"mu": MU, "theta": THETA[:3]})


@pytest.mark.parametrize("marker", [True, False])
def test_cmdstan_files_lose_their_warm_up(tmp_path, marker):
    paths, mu = write_chains(tmp_path, marker=marker)
    frames = [pd.read_csv(path, comment="#") for path in paths]
    for source in (paths, frames, pd.concat(frames)):
        problem = draws(source)
        assert problem.names == inputs(problem) == ["mu", "theta.1", "theta.2"]
        assert problem.belief.layout.lengths == (150, 150)
        assert mean(source, "theta[2] - theta.1") == pytest.approx(mu.mean() - 1)
    assert mean(str(paths[0]), "mu") == pytest.approx(mu[:150].mean())


@pytest.mark.parametrize(
    "records", [".chain .iteration .draw", "chain__ iter__ draw__", "chain draw Unnamed:_0"]
)
def test_records_restore_the_order_of_the_chains(records):
    chains = lfilter([1], [1, -0.8], MU - 1).ravel()
    places = *np.divmod(np.arange(480), 120), np.arange(480)
    names = [name.replace(":_", ": ") for name in records.split()]
    frame = pd.DataFrame(dict(zip(names, places, strict=True)) | {"r[A,Intercept]": chains})
    frame["lprior"] = frame["lp__"] = frame["log_lik[1]"] = -(chains**2)
    shuffled = frame.sample(frac=1, random_state=0, ignore_index=True)
    assert draws(shuffled).names == ["r[A,Intercept]"]
    first, second = (
        draws(f, {"a": "r[A, Intercept]"}).expected_utility("a") for f in (frame, shuffled)
    )
    assert second.interval(rng=0) == pytest.approx(first.interval(rng=0))


def test_a_long_table_is_refused():
    with pytest.raises(sr.InputError, match="same chain and iteration"):
        draws({".draw": np.repeat(np.arange(480), 3), "theta": THETA.ravel()})


def test_ordinary_words_are_records_only_if_their_values_are():
    bets = {"home": MU[0], "draw": np.where(MU[1] > 1, 3, -1), "chain": 50 * (MU[2] > 1)}
    assert draws(bets | {"sim": np.arange(1, 121)}).names == list(bets)


def test_log_weights_are_weights():
    assert mean({"x": [1, 2], ".log_weight": np.log([1, 3]) - 900}, "x") == pytest.approx(1.75)


@pytest.mark.parametrize("stray", [lambda z: z + 3, lambda z: z / 50], ids=["shifted", "stuck"])
def test_one_stray_chain_is_refused(stray):
    chains = np.random.default_rng(1).normal(size=(4, 500))
    chains[2] = stray(chains[2])
    with pytest.raises(sr.InputError, match="R-hat"):
        mean({"mu": chains}, "mu")


def test_the_error_follows_the_spread_of_the_chains():
    rng = np.random.default_rng(2)
    chains = rng.normal(size=(8, 1000)) + rng.normal(0, 0.12, (8, 1))
    found = draws({"mu": chains}).expected_utility("mu").replicates.standard_error
    assert found == pytest.approx(chains.mean(axis=1).std(ddof=1) / 8**0.5, rel=0.3)


TABLE = {"theta.1": [1.0, -2], "net gain": [4.0, 8], "cost": [1.0, 3], "self-help": [5.0, 7]}
TABLE |= {"site": ["x", "y"], "b.A.Intercept.": [2.0, 4]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("theta[1] + theta.1²", 2),
        ("`net gain`/2 - `self-help`", -3),
        ("b[A,Intercept]", 3),
        ("theta.1 > 0", 0.5),
        ("10*(cost > 2) - (cost == 1) + max(cost < 0, 0.25)", 4.75),
        ("(cost > 0) & ~(theta[1] > 0)", 0.5),
        ("expit(1000*theta.1) + logit(cost/4) + expit(cost)", 0.5 + expit([1, 3]).mean()),
    ],
)
def test_text(text, expected):
    assert mean(TABLE, text) == pytest.approx(expected)
    ends = draws(TABLE, {"a": "cost"}).posterior_range(text, sr.DensityRatio(), 1)
    assert list(map(float, ends)) == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cost + theta[2]", "Of theta there are: theta.1"),
        ("cost + theta", "Of theta there are"),
        ("theta.1 - cots", "Is 'cost' meant"),
        ("theta.1 - Cost", "Is 'cost' meant"),
        ("cost + net_gain", "Is 'net gain' meant"),
        ("cost + `profit`", "no column 'profit'"),
        ("cost + net gain", "in backticks"),
        ("cost - self-help", "in backticks"),
        ("k*e - cost", "no column 'e'"),
        ("cost + site", "numbers"),
    ],
)
def test_a_column_that_is_not_there_is_no_parameter(text, cause):
    with pytest.raises(sr.InputError, match=cause):
        draws(TABLE, {"a": text})
    with pytest.raises(sr.InputError, match=cause):
        draws(TABLE, {"a": "cost"}).posterior_range(text, sr.DensityRatio(), 1)


def test_other_names_are_parameters():
    problem = draws({"beta": [1, 2], "K": [1, 2]}, {"a": "k*K + beta0*beta + eta + beta_y"})
    assert problem.scope.names == "beta0, beta_y, eta, k"
