"""A distribution that is known through simulated draws, in doubles."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symrob.calculus.doubles.expressions.arrays import with_unit
from symrob.calculus.doubles.expressions.rounding import (
    accurate,
    accurate_in_logs,
    may_lose_digits,
)
from symrob.calculus.functions.protocols import Subset
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.splitting import number
from symrob.calculus.functions.tables import mask_of
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.sampling.chains import (
    Chains,
    Layout,
    Selector,
    active_subsample,
    concentration,
    effective_count,
)
from symrob.calculus.sampling.importance import distrust
from symrob.calculus.sampling.replicates import ROUNDING
from symrob.calculus.values.scope import Reach, Scope
from symrob.decision.beliefs.base import Belief, Columns, Domain, Fixed, WorstPrior
from symrob.decision.beliefs.finite import TableModel
from symrob.decision.beliefs.panels import Panel, Witness, histogram
from symrob.decision.expressions import Written
from symrob.display.printing import Line
from symrob.errors import InputError
from symrob.inputs.columns import Floats, as_weights
from symrob.inputs.draws.arrays import along_rows
from symrob.inputs.names import Names, name_parts
from symrob.inputs.parsing import in_columns
from symrob.inputs.rows import Rows, aligned, index_of

if TYPE_CHECKING:
    import pandas as pd

Evaluator = Callable[[sp.Expr, Mapping[sp.Symbol, Floats]], Floats | tuple[Floats, Floats]]

# With fewer effective draws, not even their error can be told. A short table need only keep a share
# of its rows, so that one which is written by hand is never refused.
_FEWEST_EFFECTIVE, _LEAST_SHARE = 20, 1 / 20
_KEPT_EVALUATIONS = 8  # each takes the memory of a column
_MOST_RHAT = 1.1  # the limit of Gelman et al. (2013). Below it, a difference widens the error.


@dataclass(frozen=True, eq=False)
class Draws(Belief):
    """`columns` maps each column's symbol to its values, and `labels` to its name as given.

    The problem was stated in the columns that are `used`. `index` is that of its pandas rows.
    `labels` also has the columns that are not numbers. `log_priors` maps a prior's name to its
    column. The rows' masses are `weights` times `factor`, which is 1 unless it holds parameters.
    """

    columns: Mapping[sp.Symbol, Floats]
    labels: dict[sp.Symbol, Hashable]
    used: tuple[sp.Symbol, ...]
    weights: Floats | None
    index: pd.Index | None = None
    may_concentrate: bool = False  # as a worst case does, or a half of the draws
    layout: Layout | None = None
    bookkeeping: frozenset[sp.Symbol] = frozenset()
    log_priors: Mapping[str, sp.Symbol] = field(default_factory=dict)
    factor: sp.Expr = sp.S.One
    is_reweighted: bool = False  # with importance weights that each model has yet to check

    reach = Reach(closed_forms=False, in_doubles=True, simulated=True)
    noun = "simulated probability"

    @property
    def state(self) -> None:
        return None

    def __len__(self) -> int:
        return len(self.columns[self.used[0]])

    @property
    def expressions(self) -> list[sp.Basic]:
        return [] if self.factor == 1 else [self.factor]

    @property
    def weights_and_rest(self) -> tuple[list[sp.Basic], list[sp.Basic]]:
        return self.expressions, []

    def xreplace(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> Draws:
        return replace(self, factor=self.factor.xreplace(mapping))

    @cached_property
    def inputs(self) -> tuple[sp.Symbol, ...]:
        """The columns that are quantities of the model, and not the sampler's records."""
        return tuple(symbol for symbol in self.variables if symbol not in self.bookkeeping)

    @cached_property
    def _names(self) -> Names:
        return Names({symbol.name: symbol for symbol in (*self.labels, *self.variables)})

    def named(self, name: str) -> list[sp.Symbol]:
        """The column that has this name, or else the elements of the vector that has it."""
        if (found := self._names.find(name)) is None:
            return [symbol for symbol in self.inputs if name_parts(symbol.name)[0] == name]
        if found in self.labels and found not in self.columns:
            raise InputError(
                f"{found} is not a column of finite numbers. Fill in any missing draws, and give "
                "each category a number, as pandas.factorize does."
            )
        return [found]

    def expression(self, given: object, role: str) -> sp.Expr:
        found = in_columns(given, role, self._names)
        if unfit := [s for s in found.free_symbols if s in self.labels and s not in self.columns]:
            raise InputError(
                f"The {role} uses {unfit[0]}, which is not a column of finite numbers here. Mend "
                "it, or leave it out."
            )
        return found

    def on(self, route: Route) -> DrawsModel:
        return route.once(DrawsModel, self)

    def domain(self, scope: Scope) -> range:
        return range(len(self))

    def describe_domain(self, domain: Domain) -> Line:
        return Line(f"{len(self):,} simulated draws")

    def panels(self, witness: Witness) -> list[Panel]:
        def posteriors(route: Route) -> list[Floats]:
            model, worst = self.on(route), witness.prior
            others = [worst * model.likelihood.values] if isinstance(worst, np.ndarray) else []
            return [model.weight.masses.values, *others]

        return [histogram(witness, posteriors)]

    def as_weights(self, weights: object) -> Floats:
        """One for each row, from an array, a Series or chains by draws."""
        weights = along_rows(weights, self.layout.lengths if self.layout else ())
        if self.index is not None and index_of(weights) is not None:
            weights = aligned({"the draws": self.index.to_series(), "the weights": weights})[
                "the weights"
            ]
        return as_weights(weights, len(self))

    def replacement(self, weights: object) -> Draws:
        return replace(
            self, weights=self.as_weights(weights), factor=sp.S.One, may_concentrate=True
        )

    @cached_property
    def support(self) -> NDArray[np.bool_] | None:
        """The rows that have weight, unless all do."""
        return None if self.weights is None or self.weights.all() else self.weights > 0

    @cached_property
    def chains(self) -> Chains[sp.Symbol]:
        return Chains(self.columns, self.used, self.index, self.layout)

    @cached_property
    def evaluations(self) -> dict[tuple[Evaluator, sp.Expr], Floats]:
        return {}

    def subsample(self, rows: Selector) -> Draws:
        weights = None if self.weights is None else self.weights[rows]
        columns = _Selection(self.columns, rows)
        return replace(
            self, columns=columns, weights=weights, index=None, layout=None, may_concentrate=True
        )

    def are_too_few(self, effective: float) -> bool:
        return effective < min(_FEWEST_EFFECTIVE, _LEAST_SHARE * len(self))

    def is_stuck(self, symbol: sp.Symbol) -> bool:
        chains = self.chains
        return self.are_too_few(chains.rough_effective(symbol)) or chains.rhat(symbol) > _MOST_RHAT

    def distrust(self, weights: Floats) -> str:
        """Why these importance weights cannot be trusted, or "" if they can."""
        if self.are_too_few(effective := effective_count(weights)):
            return (
                f"the {len(self):,} draws are worth only {effective:.2g} effective draws, too few "
                "even to estimate the weights' Pareto k"
            )
        return distrust(weights)

    def check_importance(self, weights: Floats) -> None:
        if reason := self.distrust(weights):
            raise InputError(
                f"The importance weights cannot be trusted: {reason}. The new prior is too far "
                "from the one behind the draws. Change it less, or fit the model again with it."
            )


class _Selection(Mapping[sp.Symbol, Floats]):
    """Some rows of each column. A frame may have thousands, so each is cut when it is read."""

    def __init__(self, columns: Mapping[sp.Symbol, Floats], rows: Selector) -> None:
        self._columns, self._rows = columns, rows
        self._cut: dict[sp.Symbol, Floats] = {}

    def __getitem__(self, symbol: sp.Symbol) -> Floats:
        if symbol not in self._cut:
            self._cut[symbol] = self._columns[symbol][self._rows]
        return self._cut[symbol]

    def __iter__(self) -> Iterator[sp.Symbol]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class DrawsModel(TableModel):
    def __init__(self, route: Route, draws: Draws) -> None:
        super().__init__(route, draws)
        route.require_digits("the draws are summed and sorted in doubles")
        subsample = active_subsample()
        self.draws = self._all_draws = draws
        self._readings = None
        self._rows: Selector | slice = slice(None)
        if subsample and subsample.kept is None:
            self._readings = subsample.columns_read
        elif subsample and subsample.kept is not None:
            self._rows = draws.chains.rows(subsample.kept)
            self.draws = draws.subsample(self._rows)
            if self._is_weighted:
                self.check()

    @property
    def _is_weighted(self) -> bool:
        draws = self.draws
        return draws.weights is not None or draws.factor != 1 or self.belief.likelihood != 1

    @property
    def count(self) -> int:
        return len(self.draws)

    @cached_property
    def effective(self) -> float:
        return effective_count(self.weight.masses.values) if self._is_weighted else len(self.draws)

    @property
    def concentration(self) -> float:
        return concentration(self.weight.masses.values) if self._is_weighted else 0.0

    def check(self) -> None:
        super().check()
        if self.draws.may_concentrate:
            return
        if self.draws.is_reweighted:
            self._check_importance()
        if self.draws.are_too_few(self.effective):
            raise InputError(
                f"Too few draws carry the weight: the {len(self.draws):,} are worth only "
                f"{self.effective:.2g} effective draws. Simulate more, or simulate from the "
                "posterior itself and leave out likelihood= and weights=, or give Problem the "
                "prior as a density."
            )

    def _check_importance(self) -> None:
        """With a likelihood, the draws have to stand for both the prior and the posterior."""
        self.draws.check_importance(self.masses.values)
        if self.belief.likelihood != 1:
            self.draws.check_importance(self.weight.masses.values)

    def _read(self, symbols: Iterable[sp.Symbol]) -> None:
        """Refuses a column that is stuck, and records the others for the Monte Carlo error."""
        draws = self._all_draws
        for symbol in symbols:
            if draws.columns[symbol].strides == (0,):  # It was given as one number.
                continue
            if (rhat := draws.chains.rhat(symbol)) > _MOST_RHAT:
                raise InputError(
                    f"The chains of {symbol} have not mixed: its R-hat is {rhat:.3g}, which is "
                    f"above {_MOST_RHAT}. Run the chains for longer, drop their warm-up, and "
                    "check that they agree."
                )
            if draws.is_stuck(symbol):
                effective = draws.chains.rough_effective(symbol)
                raise InputError(
                    f"As a Markov chain in the order of its rows, {symbol} has not mixed: its "
                    f"{len(draws):,} draws are worth only about {effective:.0f} effective draws. "
                    "Run the chains for longer, drop their warm-up, and check that they agree. If "
                    "the draws are independent and were only sorted or grouped, shuffle the rows."
                )
            if self._readings is not None:
                self._readings[draws.chains.mixing(symbol)] = self

    @cached_property
    def masses(self) -> Samples:
        weights = self.draws.weights
        stated = Samples(
            self.route, np.broadcast_to(1.0, len(self.draws)) if weights is None else weights
        )
        if self.draws.factor == 1:
            return stated
        factor = self.in_logs(self.draws.factor, "factor")
        return Samples(self.route, stated.values * factor.values, factor.unit)

    @cached_property
    def likelihood(self) -> Samples:  # type: ignore[override]
        return self.in_logs(self.belief.likelihood, "likelihood")

    def in_logs(self, given: Written, role: str) -> Samples:
        """A function that is evaluated in logarithms, since it may be far beyond doubles."""
        expression, symbols = self._in_columns(given, role)
        if symbols:
            values, unit = with_unit(*self._evaluated(accurate_in_logs, expression, symbols))
        elif expression.is_positive and expression.is_finite:
            values, unit = np.broadcast_to(1.0, len(self.draws)), number(self.route, expression)
        else:
            return self.function(expression, role)
        return self._samples(values, unit, expression, symbols, role)

    def function(self, given: Written, role: str, fixed: Fixed | None = None) -> Samples:
        expression, symbols = self._in_columns(given, role, fixed)
        values = np.broadcast_to(self._evaluated(accurate, expression, symbols), len(self.draws))
        return self._samples(values, 1, expression, symbols, role)

    def _in_columns(
        self, given: Written, role: str, fixed: Fixed | None = None
    ) -> tuple[sp.Expr, list[sp.Symbol]]:
        """The expression with all but the columns at their values, and the columns in it."""
        if isinstance(given, dict):
            raise InputError(
                f"The {role} is a table. With draws, give an expression in the columns."
            )
        values = {s: self.route.express(x) for s, x in (fixed or {}).items()}
        expression = self.route.substituted(given).xreplace(values)
        mentioned = expression.free_symbols
        return expression, [symbol for symbol in self.draws.columns if symbol in mentioned]

    def _samples(
        self, values: Floats, unit: Number, expression: sp.Expr, symbols: list[sp.Symbol], role: str
    ) -> Samples:
        if not (expression in symbols or (finite := np.isfinite(values)).all()):
            rows = Rows(self.draws.index, np.ones_like(finite)).listed(~finite)
            raise InputError(
                f"The {role} is NaN or infinite in ",
                rows,
                ". Define it there, or drop those draws.",
            )
        self._read(symbols)
        return Samples(self.route, values, unit, self.draws.support)

    def _evaluated(
        self, evaluate: Evaluator, expression: sp.Expr, symbols: list[sp.Symbol]
    ) -> Floats:
        """Higher precision is slow, so what may have needed it is kept for the halves."""
        kept, key = self._all_draws.evaluations, (evaluate, expression)
        if key in kept:
            return kept[key][..., self._rows]
        values = np.asarray(evaluate(expression, {s: self.draws.columns[s] for s in symbols}))
        if self.draws is self._all_draws and may_lose_digits(expression):
            if len(kept) >= _KEPT_EVALUATIONS:
                del kept[next(iter(kept))]
            kept[key] = values
        return values

    def shown(self, *places: int) -> str:
        return "row " + ", ".join(map(str, places))

    def posterior_in_doubles(self) -> tuple[Columns, Floats]:
        self._read(self.draws.used)
        return dict(self.draws.columns), self.weight.masses.values

    def means(self, *priors: Floats) -> list[float]:
        """Each input's posterior mean under each of these weights in turn."""
        if self._readings is not None:
            self._read(s for s in self.draws.inputs if not self.draws.is_stuck(s))
        posteriors = [weights * self.likelihood.values for weights in priors]
        return [_mean(self.draws.columns[s], w) for s in self.draws.inputs for w in posteriors]

    def sources(self, subsets: list[Subset]) -> NDArray[np.intp]:  # type: ignore[override]
        return np.flatnonzero(np.any(list(map(mask_of, subsets)), axis=0))

    def changed(self, worst: WorstPrior) -> Floats:
        masses = self.changed_masses(worst)
        assert isinstance(masses, Samples)
        weights = np.maximum(masses.values * float(masses.unit), 0)
        for mass, index, _ in worst.parts:
            weights[index] += float(mass)
        return weights


def _mean(column: Floats, weights: Floats) -> float:
    """At a threshold the gain has the mean 0, which rounding must not hide."""
    total = column @ weights
    return float(total / weights.sum()) if abs(total) > ROUNDING * (abs(column) @ weights) else 0.0
