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
from symrob.decision.simulated import close_call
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
_NEGLIGIBLE = 0.01  # of the advantage: a regret whose density-ratio threshold is above 100
_MOST_NAMED = 5  # inputs in one sentence
_MOST_DRAWN = 25  # bars that fit a page


class _Threshold(Protocol):
    @property
    def size(self) -> Value: ...

    @property
    def rival(self) -> Hashable: ...


class _Preference(Protocol):
    @property
    def advantage(self) -> Value: ...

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
    def note(self) -> str:
        if self.refusal:
            return "refused"
        return "no reversal" if self.threshold == math.inf else f"{self.rival} takes over"

    @property
    def rank(self) -> tuple[bool, float, float]:
        return (True, 0, 0) if self.refusal else (False, self.threshold, -self.regret)


class _Errors(NamedTuple):
    advantage: Replicates
    regret: Replicates
    size: Replicates | None = None

    @property
    def most(self) -> float:
        """The largest expected regret that the draws allow."""
        return (self.regret.value + self.regret.error) * float(self.regret.unit)

    @property
    def may_matter(self) -> bool:
        return self.most > _NEGLIGIBLE * self.advantage.value * float(self.advantage.unit)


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
        choice, or none is seen to: see `unresolved`. `expected_regret` is the input's EVPPI, among
        the choice and its rivals.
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

    @cached_property
    def _errors(self) -> dict[str, _Errors]:
        """Found once, so that the table, the words and the plot agree."""
        rows = [row for row in self._rows if self._is_simulated and not math.isnan(row.regret)]
        return {row.name: self._replicated(row) for row in rows}

    def _replicated(self, row: _Row) -> _Errors:
        preference = self._marginal(row.inputs)
        values = [preference.advantage, preference.expected_regret]
        if math.isfinite(row.threshold):
            values.append(preference.threshold(prior=self._prior).size)
        found = replicated_together(
            lambda route: [value.formula(route) for value in values],
            values[0].scope,
            budget=(_HALVES, _SECONDS / len(self._rows)),
        )
        return _Errors(*found)

    @property
    def unresolved(self) -> list[str]:
        """The inputs for which the draws show no reversal, but are too few to rule one out."""
        errors = self._errors
        return [
            row.name
            for row in self._rows
            if row.threshold == math.inf and row.name in errors and errors[row.name].may_matter
        ]

    def _figures(self, row: _Row) -> list[Line]:
        if found := self._errors.get(row.name):
            figures = [_figure(each) for each in (found.size, found.regret) if each]
        else:
            values = (value for value in self._values(row) if value is not None)
            figures = [Line(Math(value.brief(_DIGITS))) for value in values]
        endless = Line("unresolved") if found and found.may_matter else Line(Math(sp.oo))
        missing = [Line("refused") if row.refusal else endless, Line("")]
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
        doubt = [Line("Unresolved: no reversal shows, but more draws might show one.")]
        return [
            title,
            *doubt * bool(self.unresolved),
            *(Line(f"{name}: {reason}") for name, reason in self.refusals.items()),
        ]

    def summary(self) -> str:
        """Which input matters most and how wrong it may be, in words for a report."""
        first, sentences, unresolved = self._rows[0], [], self.unresolved
        errors = self._errors.get(first.name)
        if (size := self._values(first)[0]) is not None:
            found = errors.size if errors else None
            how = self._how(first, found.brief(_DIGITS) if found else size.brief(_DIGITS), found)
            sentences.append(f"{first.name} matters most{self._among(first, found)}. {how}")
        if unresolved:
            sentences.append(
                f"The draws are too few to tell whether a change for {_either(unresolved)} alone "
                "can reverse the choice."
            )
        endless = (row.name for row in self._rows if row.threshold == math.inf)
        if safe := [name for name in endless if name not in unresolved]:
            shown = "As far as these draws show, no" if self._is_simulated else "No"
            sentences.append(f"{shown} such change for {_either(safe)} alone reverses the choice.")
        if refused := list(self.refusals):
            sentences.append(f"There is no threshold for {_either(refused)}: see refusals.")
        doubt = close_call(self._chosen, errors.advantage) if errors else ""
        return doubt + " ".join(sentences)

    def _among(self, first: _Row, size: Replicates | None) -> str:
        reach = first.threshold + (size.error if size else 0)
        close = [row.name for row in self._rows[1:] if row.threshold <= reach < math.inf]
        close += [name for name in self.unresolved if self._errors[name].most >= first.regret]
        if close:
            return f", though not measurably more than {_either(close)}"
        return " of those that have a threshold" * bool(self.refusals)

    def _how(self, row: _Row, size: sp.Expr, found: Replicates | None) -> str:
        if row.threshold == self._prior.sizes[0]:
            return f"The slightest change for it can make {row.rival} better than {self._chosen}."
        cause = self._prior.describe(size, self._belief.noun)
        error = f" The threshold is {_figure(found)} (Monte Carlo, 95%)." if found else ""
        if found and found.error > found.value:
            error = " The draws fix this threshold only roughly."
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
        rows, unresolved = self._rows[:_MOST_DRAWN], self.unresolved
        hidden = f"; the first {len(rows)} of {len(self._rows)} inputs" * (rows != self._rows)
        return plots.ranked_bars(
            ax,
            [row.name for row in rows],
            [math.nan if row.name in unresolved else row.threshold for row in rows],
            ["unresolved" if row.name in unresolved else row.note for row in rows],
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
