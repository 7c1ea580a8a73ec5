"""`symrob draws`: a choice among simulated alternatives, and how wrong the simulation may be."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path

import sympy as sp

import symrob as sr
from symrob.calculus.sampling.replicates import LEVEL
from symrob.cli.simulation import Simulation, number
from symrob.cli.wording import as_flag, as_json
from symrob.decision.analyses.tipping import TippingPoints
from symrob.decision.beliefs.draws.belief import Draws
from symrob.decision.simulated import SimulatedThreshold
from symrob.display.printing import Line, Tabular
from symrob.errors import InputError
from symrob.inputs.files.table import name_key

# For each threshold, its key in JSON, its title, and the neighbourhood of the utility or the prior.
_CLASSES = (
    ("total_variation", "total variation", None, sr.TotalVariation()),
    ("contamination", "contamination", None, sr.Contamination()),
    ("density_ratio", "density ratio", None, sr.DensityRatio()),
    ("kullback_leibler", "Kullback–Leibler", None, sr.KullbackLeibler()),
    ("utility", "utility of each action", sr.SupNorm(per_action=True), None),
)


def declare(add_parser: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add_parser(
        "draws",
        help="the best choice in a table of simulated draws, and how robust it is",
        description="EXPR is in the columns' names and in parameters, as in 'k*effect - cost'. "
        "Write a name that holds a space or a hyphen in backticks.",
    )
    one = parser.add_argument
    several = partial(one, nargs="+", action="extend", default=[])
    files = "CSV, .xlsx, .xls or .ods; several files are several chains"
    one("files", nargs="+", type=Path, metavar="FILE", help=files)
    several("--alternatives", metavar="COLUMN|NAME=EXPR", help="utilities; default: each column")
    several("--set", metavar="NAME=VALUE", help="the parameters' values")
    one("--weights", metavar="COLUMN")
    one("--likelihood", metavar="EXPR", help="for draws from a prior")
    one("--reweight", metavar="EXPR", help="the new prior over the one behind the draws")
    one("--prefer", metavar="NAME", help="default: the best alternative")
    several("--over", metavar="NAME", help="default: all the others")
    one("--inputs", nargs="*", metavar="COLUMN", help="rank these inputs, or else all")
    one("--tipping", nargs=3, metavar=("NAME", "LO", "HI"), help="where a parameter flips it")
    one("--power-scaling", action="store_true", help="the powers of each log prior that flip it")
    one("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    one("--sheet", metavar="NAME", help="default: the first")
    one("--encoding", default="utf-8-sig")
    one("--json", action="store_true")
    return parser


def run(options: Namespace) -> str:
    try:
        report = _Report(Simulation(options), options)
        return as_json(report.data()) if options.json else report.text()
    except InputError as error:
        raise InputError(error.worded(as_flag)) from None


class _Table(Tabular):
    def __init__(self, header: list[str], rows: list[list[str]]) -> None:
        self._header, self._rows = header, rows

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        return list(map(Line, self._header)), [list(map(Line, row)) for row in self._rows]


class _Report:
    def __init__(self, simulation: Simulation, options: Namespace) -> None:
        self._problem = problem = simulation.problem()
        assert isinstance(problem.belief, Draws)
        self._count = len(problem.belief)
        self._chains = len(problem.belief.layout.lengths) if problem.belief.layout else 1
        over = [self._alternative(name) for name in options.over]
        if options.prefer is None:
            chosen = problem.best([name for name in problem.names if name not in over] or None)[0]
        else:
            chosen = self._alternative(options.prefer)
        self._preference = preference = problem.prefer(chosen, over or None)
        self._compared = [name for name in problem.names if name in (chosen, *preference.rivals)]
        self._thresholds = {
            key: (title, preference.threshold(utility, prior))
            for key, title, utility, prior in _CLASSES
        }
        self._ranking = self._flips = None
        if options.inputs is not None:
            inputs = list(map(simulation.input, options.inputs))
            self._ranking = preference.by_input(inputs=inputs or None)
        if options.tipping:
            self._flips = _flips(simulation, preference, *options.tipping)
        self._scaling = preference.power_scaling() if options.power_scaling else None

    def _alternative(self, typed: str) -> Hashable:
        names = self._problem.names
        alike = [name for name in names if name_key(name) == name_key(typed)]
        return self._problem.alternative(alike[0] if len(alike) == 1 else typed).label

    def _alternatives(self) -> dict[Hashable, dict[str, sr.Value]]:
        return {
            name: {
                "expected_utility": self._problem.expected_utility(name),
                "probability_best": self._problem.probability_best(name, self._compared),
            }
            for name in self._compared
        }

    def _figures(self) -> dict[str, tuple[str, sr.Value]]:
        preference, evpi = (
            self._preference,
            self._problem.value_of_information(None, self._compared),
        )
        return {
            "advantage": (f"advantage over {preference.rival}", preference.advantage),
            "probability": ("probability that it is better", preference.probability),
            "expected_regret": ("expected regret", preference.expected_regret),
            "value_of_information": ("value of perfect information", evpi),
        }

    def text(self) -> str:
        chains = f" in {self._chains} chains" * (self._chains > 1)
        alternatives = [
            [str(name), *map(_figure, values.values())]
            for name, values in self._alternatives().items()
        ]
        thresholds = [
            [title, _figure(found.size), "" if found.size == sp.oo else str(found.rival)]
            for title, found in self._thresholds.values()
        ]
        figures = (f"{title}: {_figure(value)}" for title, value in self._figures().values())
        parts: list[object] = [
            f"{self._count:,} draws{chains}. Each ± is a {LEVEL:.0%} Monte Carlo error.",
            _Table(["alternative", "expected utility", "probability best"], alternatives),
            "\n".join([f"choice: {self._preference.chosen}", *figures]),
            _Table(["what may be wrong", "threshold", "rival"], thresholds),
            self._thresholds["density_ratio"][1].summary(),
        ]
        if self._ranking is not None:
            parts.append(f"{self._ranking}\n{self._ranking.summary()}")
        if self._flips is not None:
            name, flips = self._flips
            listed = ", ".join(map(_figure, flips)) or "none"
            caveat = " (a very narrow reversal may have been missed)" * (not flips.complete)
            parts.append(f"tipping points in {name}: {listed}{caveat}")
        if self._scaling is not None:
            parts.append(self._scaling.summary())
        return "\n\n".join(map(str, parts))

    def data(self) -> dict[str, object]:
        report: dict[str, object] = {
            "draws": self._count,
            "chains": self._chains,
            "level": LEVEL,
            "alternatives": {
                name: {key: _estimate(value) for key, value in values.items()}
                for name, values in self._alternatives().items()
            },
            "choice": self._preference.chosen,
            "rival": self._preference.rival,
            **{key: _estimate(value) for key, (_, value) in self._figures().items()},
            "thresholds": {key: _threshold(found) for key, (_, found) in self._thresholds.items()},
        }
        if self._ranking is not None:
            report["inputs"] = self._ranking.to_frame().to_dict("index")
            report["refused_inputs"] = self._ranking.refusals
            report["unresolved_inputs"] = self._ranking.unresolved
        if self._flips is not None:
            name, flips = self._flips
            points = list(map(_estimate, flips))
            report["tipping_points"] = {"parameter": name, "at": points, "complete": flips.complete}
        if self._scaling is not None:
            report["power_scaling"] = {
                name: {
                    key: {"flip": None if side.flip is None else _estimate(side.flip)}
                    | {"rival": side.rival, "trusted_to": side.limit}
                    for key, side in zip(("below", "above"), sides, strict=True)
                }
                for name, sides in self._scaling.sides.items()
            }
        return report


def _flips(
    simulation: Simulation, preference: sr.Preference, name: str, *within: str
) -> tuple[str, TippingPoints]:
    """The library passes over values that it refuses, so the ends of the range are tried first."""
    if (symbol := sp.Symbol(name, real=True)) not in simulation.values:
        raise InputError(f"--tipping names {name!r}, which is not a parameter from --set.")
    problem, ends = simulation.problem(symbol), [number(x, "--tipping") for x in within]
    for text, end in zip(within, ends, strict=True):
        try:
            problem.scope.bind({symbol: end} if end.is_finite else {})
        except InputError as error:
            raise InputError(f"Narrow --tipping. At {name} = {text}: ", *error.parts) from None
    return name, problem.prefer(preference.chosen, preference.rivals).tipping_points(name, ends)


def _figure(value: sr.Value) -> str:
    """Without the words that the first line has said, where it has an ordinary error."""
    found = value.replicates
    return str(found.figure() if found and (found.is_certain or 0 < found.error < sp.oo) else value)


def _estimate(value: sr.Value) -> dict[str, object]:
    found = value.replicates
    return {"value": float(value), "interval": found and found.interval(LEVEL)}


def _threshold(found: sr.Threshold) -> dict[str, object]:
    assert isinstance(found, SimulatedThreshold)
    if found.size == sp.oo:
        return {"value": float(found.size), "interval": None, "rival": None}
    return {"value": float(found.size), "interval": found.interval(LEVEL, 0), "rival": found.rival}
