"""Which input's prior matters most: the threshold of each input's marginal problem, ranked."""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

import sympy as sp

from symrob.calculus.sampling.replicates import Replicates
from symrob.calculus.values.monte_carlo import replicated_together
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.draws.belief import Draws
from symrob.decision.beliefs.marginals import Inputs, named_inputs
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.statement import Statement
from symrob.display import plots
from symrob.display.printing import Line, Math, Tabular
from symrob.display.progress import progress
from symrob.errors import InputError, SymrobError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_DIGITS = 4  # are enough to rank by
_HALVES, _SECONDS = 24, 3.0  # for the errors of each row, and the most for those of a huge table
_MOST_NAMED = 5  # inputs in one sentence
_MOST_DRAWN = 25  # bars that fit a page


class _Threshold(Protocol):
    @property
    def size(self) -> Value: ...

    @property
    def rival(self) -> Hashable: ...


class _Preference(Protocol):
    @property
    def expected_regret(self) -> Value: ...

    def threshold(self, *, prior: PriorClass) -> _Threshold: ...


class _Row(NamedTuple):
    """Only doubles are kept, since each marginal of a million draws takes much memory."""

    name: str
    inputs: tuple[sp.Symbol, ...]
    threshold: float = math.nan
    rival: Hashable = None
    regret: float = math.nan
    refusal: str = ""

    @property
    def rank(self) -> tuple[bool, float, float]:
        return (True, 0, 0) if self.refusal else (False, self.threshold, -self.regret)


class InputRanking(Tabular):
    """For each input, how wrong its prior may be while that of the others, given it, is right.

    Get one from `Preference.by_input`. An input for which the class is refused comes last, with
    NaN as its threshold and the reason in `refusals`.
    """

    def __init__(
        self,
        problem: Statement,
        chosen: Line,
        marginal: Callable[[Inputs], _Preference],
        prior: PriorClass,
        inputs: Inputs | Iterable[Inputs] | None,
    ) -> None:
        self._belief, self._chosen, self._marginal = problem.belief, chosen, marginal
        self._prior, self._is_simulated = prior, problem.scope.reach.simulated
        self._kept: dict[str, _Preference] = {}
        groups, rows = self._groups(inputs), []
        with progress(len(groups), "inputs") as advance:
            for group in groups:
                rows.append(self._row(group))
                advance(1)
        self._rows = sorted(rows, key=lambda row: row.rank)

    def _groups(self, inputs: Inputs | Iterable[Inputs] | None) -> list[tuple[sp.Symbol, ...]]:
        belief = self._belief
        if inputs is None:
            inputs = belief.inputs if isinstance(belief, Draws) else belief.variables
        listed = (
            inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
        )
        if not (groups := list(dict.fromkeys(named_inputs(belief, each) for each in listed))):
            raise InputError("There is no input to rank. Name the unknowns, or use threshold.")
        return groups

    def _row(self, inputs: tuple[sp.Symbol, ...]) -> _Row:
        row = _Row(", ".join(map(str, inputs)), inputs)
        try:
            preference = self._marginal(inputs)
            if not self._is_simulated:
                self._kept[row.name] = preference
            row = row._replace(regret=float(preference.expected_regret))
            found = preference.threshold(prior=self._prior)
            size = float(found.size)
            return row._replace(threshold=size, rival=found.rival if size < math.inf else None)
        except SymrobError as error:
            return row._replace(refusal=str(error))

    @property
    def refusals(self) -> dict[str, str]:
        """For each input that has no threshold, the reason."""
        return {row.name: row.refusal for row in self._rows if row.refusal}

    def to_frame(self) -> pd.DataFrame:
        """A row for each input, the most sensitive first.

        `threshold` is infinite, and `rival` missing, where no change of that prior reverses the
        choice. `expected_regret` is the input's EVPPI, among the choice and its rivals.
        """
        import pandas as pd

        index = pd.Index([row.name for row in self._rows], name="input")
        columns = {
            "threshold": [row.threshold for row in self._rows],
            "rival": pd.Series([row.rival for row in self._rows], index, dtype=object),
            "expected_regret": [row.regret for row in self._rows],
        }
        return pd.DataFrame(columns, index)

    def _values(self, row: _Row) -> tuple[Value | None, Value | None]:
        """The threshold and the expected regret, where they are finite."""
        if math.isnan(row.regret):
            return None, None
        preference = self._kept.get(row.name) or self._marginal(row.inputs)
        is_finite = math.isfinite(row.threshold)
        size = preference.threshold(prior=self._prior).size if is_finite else None
        return size, preference.expected_regret

    def _figures(self, row: _Row) -> list[Line]:
        values = [value for value in self._values(row) if value is not None]
        if values and self._is_simulated:
            formulas = [value.formula for value in values]
            found = replicated_together(
                lambda route: [formula(route) for formula in formulas],
                values[0].scope,
                budget=(_HALVES, _SECONDS / len(self._rows)),
            )
            figures = list(map(_figure, found))
        else:
            figures = [Line(Math(value.brief(_DIGITS))) for value in values]
        missing = [Line("refused") if row.refusal else Line(Math(sp.oo)), Line("")]
        return missing[: 2 - len(figures)] + figures

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        return list(map(Line, ["input", "threshold", "rival", "expected regret"])), self._cells

    @cached_property
    def _cells(self) -> list[list[Line]]:
        return [
            [Line(row.name), size, Line("" if row.rival is None else str(row.rival)), regret]
            for row in self._rows
            for size, regret in [self._figures(row)]
        ]

    def lines(self) -> list[Line]:
        errors = " Errors are Monte Carlo, 95%." * self._is_simulated
        title = Line("Thresholds (", *self._prior.lines(), f") for one input at a time.{errors}")
        return [title, *(Line(f"{name}: {reason}") for name, reason in self.refusals.items())]

    def summary(self) -> str:
        """Which input matters most and how wrong it may be, in words for a report."""
        first, sentences = self._rows[0], []
        if (size := self._values(first)[0]) is not None:
            sentences.append(
                f"{first.name} matters most{self._among(first, size)}. {self._how(first, size)}"
            )
        if safe := [row.name for row in self._rows if row.threshold == math.inf]:
            shown = "As far as these draws show, no" if self._is_simulated else "No"
            sentences.append(f"{shown} such change for {_either(safe)} alone reverses the choice.")
        if refused := list(self.refusals):
            sentences.append(f"There is no threshold for {_either(refused)}: see refusals.")
        return " ".join(sentences)

    def _among(self, first: _Row, size: Value) -> str:
        reach = first.threshold + (size.replicates.error if size.replicates else 0)
        if close := [row.name for row in self._rows[1:] if row.threshold <= reach < math.inf]:
            return f", though not measurably more than {_either(close)}"
        return " of those that have a threshold" * bool(self.refusals)

    def _how(self, row: _Row, size: Value) -> str:
        if row.threshold == self._prior.sizes[0]:
            return f"The slightest change for it can make {row.rival} better than {self._chosen}."
        cause = self._prior.describe(size.brief(_DIGITS), self._belief.noun)
        error = f" The threshold is {size}." * self._is_simulated
        return (
            f"If only its distribution is wrong, {self._chosen} stays the better choice unless "
            f"{cause}; then {row.rival} can take over.{error}"
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """A bar for each input, as long as the choice holds. The shortest comes first.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default a new figure.
        """
        rows = self._rows[:_MOST_DRAWN]
        hidden = f"; the first {len(rows)} of {len(self._rows)} inputs" * (rows != self._rows)
        return plots.ranked_bars(
            ax,
            [row.name for row in rows],
            [row.threshold for row in rows],
            [f"{row.rival} takes over" for row in rows],
            float(self._prior.sizes[0]),
            f"threshold ({self._prior}){hidden}",
        )


def _figure(found: Replicates) -> Line:
    """A positive number is known only to within a factor if its error is the greater."""
    is_rough = 0 < found.value < found.error
    return Line("roughly ", Math(found.brief(1))) if is_rough else found.figure()


def _either(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    *first, last = [*names[:_MOST_NAMED], f"any of {more} others"] if more > 1 else names
    return f"{', '.join(first)} or {last}" if first else last
