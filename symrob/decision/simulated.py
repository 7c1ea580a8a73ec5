"""Thresholds over simulated draws: their Monte Carlo error, and what moves at the threshold."""

from collections.abc import Hashable
from functools import cached_property, partial

import sympy as sp

from symrob.calculus.number import Number
from symrob.calculus.route import Formula, Route
from symrob.calculus.sampling.replicates import Replicates
from symrob.calculus.values.monte_carlo import Seed, for_interval, replicated_together
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.draws.belief import Draws, DrawsModel
from symrob.decision.beliefs.draws.marginal import MarginalDraws
from symrob.decision.results import Sensitivity, Threshold
from symrob.display.printing import Line, Tabular
from symrob.errors import InputError


class _Unreversed(Value):
    """Infinite over these draws, which says nothing about states that were not drawn."""

    def __init__(self, formula: Formula[Number], scope: Scope, draws: int) -> None:
        super().__init__(formula, scope)
        self.draws = draws

    def lines(self) -> list[Line]:
        return [Line(f"no reversal among {self.draws:,} draws")]


def close_call(chosen: Line, advantage: Replicates) -> str:
    """A sentence to put first, if other draws might have made another choice."""
    if advantage.error <= advantage.value:
        return ""
    return (
        f"These draws do not establish that {chosen} is the better choice: its advantage is "
        f"{advantage.figure()}. Simulate more before relying on what follows. "
    )


def _means(sensitivity: Sensitivity, route: Route) -> list[float]:
    worst = sensitivity.on(route)
    model = worst.comparison.model
    assert isinstance(model, DrawsModel)
    if route.is_infinite(worst.size):
        raise InputError("There is no reversal among these draws. Simulate more.")
    return model.means(model.masses.values, model.changed(worst.prior()))


class Shifts(Tabular, dict[Hashable, tuple[float, float]]):
    """A dictionary of each column's mean before and after a change. `means` lists them in turn."""

    def __init__(self, labels: list[Hashable], means: Formula[list[float]], scope: Scope) -> None:
        found = scope.evaluate(means)
        super().__init__(zip(labels, zip(found[::2], found[1::2], strict=True), strict=True))
        self._labels, self._means, self._scope = labels, means, scope

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        figures = [mean.figure() for mean in replicated_together(self._means, self._scope)]
        rows = zip(map(Line, map(str, self._labels)), figures[::2], figures[1::2], strict=True)
        return [Line("column"), Line("before"), Line("after")], list(map(list, rows))

    def lines(self) -> list[Line]:
        return [Line("Means, with their 95% Monte Carlo errors.")]


class SimulatedThreshold(Threshold):
    """A threshold for the simulated distribution, with the draws as its only states."""

    @property
    def _draws(self) -> Draws:
        assert isinstance(self._problem.belief, Draws)
        return self._problem.belief

    @cached_property
    def size(self) -> Value:
        found = super().size
        if self.scope.free or found != sp.oo:
            return found
        return _Unreversed(found.formula, self.scope, len(self._draws))

    @property
    def digits(self) -> float:
        """The number of digits of `size` that its Monte Carlo error supports."""
        return self.size.replicates.digits if self.size.replicates else self.size.digits

    def interval(self, level: float = 0.95, rng: Seed = None) -> tuple[float, float]:
        """A confidence interval for the Monte Carlo error, within the range of the sizes.

        It allows for autocorrelation along the rows.

        Parameters
        ----------
        level : float, default 0.95
            The confidence.
        rng : seed or Generator, optional
            For the choice of subsamples.
        """
        if self.size == sp.oo:
            raise InputError(
                f"There is no reversal among {len(self._draws):,} draws, so there is no interval. "
                "Simulate more."
            )
        found = for_interval(self.size.formula, self.scope, level, rng)
        least, most = map(float, self.neighbourhood.sizes)
        # A size that starts at 1 is a factor, and so is its error.
        lower, upper = found.interval_in_logs(level) if least == 1 else found.interval(level)
        return max(lower, least), min(upper, most)

    def summary(self) -> str:
        if not self.size.replicates:
            return super().summary()
        advantage = Value(self._pair.advantage, self.scope).replicates
        doubt = close_call(self._pair.chosen.name, advantage) if advantage else ""
        return f"{doubt}{super().summary()} The threshold is {self.size}."

    @cached_property
    def shifts(self) -> Shifts:
        """Each column's mean, before and after the most sensitive change."""
        if self.prior is None:
            raise InputError(
                f"There is no reversal among {len(self._draws):,} draws, so nothing shifts."
            )
        labels = [self._draws.labels[symbol] for symbol in self._draws.inputs]
        return Shifts(labels, partial(_means, self._sensitivity), self.scope)

    def _never(self, chosen: Line, rivals: Line) -> Line:
        where, how = "in every one", ""
        if isinstance(self._draws, MarginalDraws):
            where = f"at every drawn value of {', '.join(map(str, self._draws.kept))}"
            how = " on average"
        return Line(
            f"There is no reversal among {len(self._draws):,} draws: {where}, ", chosen,
            f" is{how} at least as good as ", rivals,
            ". States that were not drawn may reverse it.",
        )  # fmt: skip
