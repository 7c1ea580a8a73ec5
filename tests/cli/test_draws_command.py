"""`symrob draws`, on simulated draws in files as Stan, R and spreadsheets save them."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from stan_files import write_chains

from symrob.cli import main
from symrob.inputs.draws.files import read_files

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"effect": RNG.normal(0.1, 0.05, 60), "total cost": RNG.normal(1500, 400, 60)})
FRAME = FRAME.round({"effect": 4, "total cost": 2}).set_axis(range(1, 61))
MODEL = "--alternatives 'new=k*effect - `total cost`' old=0 --set k=20000"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("psa.csv")

    def run(arguments, status=0):
        assert main(["draws", *shlex.split(arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_the_figures_are_those_of_the_draws(run):
    found = json.loads(run(f"psa.csv {MODEL} --tipping k 0 1e5 --inputs EFFECT --json"))
    gain = 20000 * FRAME.effect - FRAME["total cost"]
    regret = np.maximum(-gain, 0).mean()
    assert (found["draws"], found["choice"], found["rival"]) == (60, "new", "old")
    assert list(found["inputs"]) == ["effect"]
    for estimate, expected in (
        (found["advantage"], gain.mean()),
        (found["probability"], (gain > 0).mean()),
        (found["alternatives"]["old"]["probability_best"], (gain < 0).mean()),
        (found["expected_regret"], regret),
        (found["value_of_information"], regret),
        (found["thresholds"]["density_ratio"], 1 + gain.mean() / regret),
        (found["tipping_points"]["at"][0], FRAME["total cost"].mean() / FRAME.effect.mean()),
    ):
        assert estimate["value"] == pytest.approx(expected)
        assert estimate["interval"][0] < expected < estimate["interval"][1]


def test_stan_files_are_reweighted_and_scaled(run, tmp_path):
    paths, mu = write_chains(tmp_path)
    model = "--alternatives go=theta[1]-1.7 stop=0 --reweight exp(mu/9) --power-scaling"
    printed = run(f"{paths[0].name} {paths[1].name} {model}")
    assert "300 draws in 2 chains" in printed and "stop takes over if it is strengthened" in printed
    shown = float(printed.partition("advantage over stop: ")[2].split()[0])
    assert shown == pytest.approx(np.average(mu, weights=np.exp(mu / 9)) - 0.7, abs=0.01)


def money(x):
    return f"£{x:,.2f}"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("write.csv", lambda path: FRAME.to_csv(path, quoting=2)),
        ("write.csv2", lambda path: FRAME.to_csv(path, sep=";", decimal=",")),
        ("write.table", lambda path: FRAME.to_csv(path, sep="\t", index_label=False)),
        ("title.csv", lambda path: path.write_text("PSA, run 2\n\n" + FRAME.to_csv(index=False))),
        ("book.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=1)),
        (
            "formatted.csv",
            lambda path: FRAME.assign(
                effect=FRAME.effect.map("{:.2%}".format),
                **{"total cost": FRAME["total cost"].map(money)},
            ).to_csv(path),
        ),
    ],
)
def test_files_as_they_are_saved(tmp_path, name, save):
    save(tmp_path / name)
    found = read_files([tmp_path / name])
    assert list(found) == list(FRAME)
    assert found.to_numpy() == pytest.approx(FRAME.to_numpy())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("psa.csv --alternatives new=k*effect old=0", "--set k=VALUE"),
        (f"psa.csv {MODEL} K=3", "K, which no expression holds"),
        (f"psa.csv {MODEL} --prefer old", "new is better than old"),
        (f"psa.csv psa.csv {MODEL}", "given twice"),
        (f"psa.csv {MODEL} m=0 --reweight exp(m*effect) --tipping m -900 0", "cannot be trusted"),
        (f"gap.csv {MODEL}", "missing in row 8"),
        (f"mean.csv {MODEL}", "Row 62 is labelled 'Mean'"),
        ("numbered.csv", "'patient' numbers the rows"),
    ],
)
def test_refusals(run, arguments, cause):
    FRAME.assign(effect=FRAME.effect.drop(7)).to_csv("gap.csv", na_rep="NA")
    pd.concat([FRAME, FRAME.mean().to_frame("Mean").T]).to_csv("mean.csv")
    FRAME.to_csv("numbered.csv", index_label="patient")
    assert cause in run(arguments, status=2)
