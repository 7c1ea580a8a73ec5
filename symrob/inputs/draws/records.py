"""The columns in which a sampler keeps its own records: chains, counters and log densities."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symrob.errors import InputError
from symrob.inputs.columns import as_column
from symrob.inputs.draws.arrays import CHAIN, ITERATION, LOG_PRIOR, Table
from symrob.inputs.rows import Mask, Positions, has_rows

if TYPE_CHECKING:
    import pandas as pd

LOG_WEIGHT = ".log_weight"  # as R's posterior package stores weights

_ELEMENT = r"([.\[].*)?"
_LOG_PRIOR = re.compile(rf"{LOG_PRIOR}\[(?P<name>\D.*)\]|(lprior|log_?prior)([_.\[].*)?")
# Stan reserves names that end in two underscores. The last forms are R's row names, as they are
# saved, and as pandas, readr and polars then call them.
_RESERVED = re.compile(
    rf".+__|\.(chain|iteration|draw|log_weight)|log_lik(elihood)?{_ELEMENT}"
    r"||Unnamed: \d+|\.\.\.\d+|\.row(names)?"
)
_CHAINS, _ITERATIONS = (CHAIN, "chain__"), (ITERATION, "iter__", ".draw", "draw__")
# These are ordinary words, so their values have to bear them out. A match may end in a draw.
_COUNTER = re.compile(
    r"(psa.?)?(draw|iter(ation)?|sim(ulation)?|sample|run|trial|rep(licat(e|ion))?|row|index|id)"
    r".?(no\.?|nr\.?|num(ber)?|id|#)?|no\.?|nr\.?|#|i",
    re.IGNORECASE,
)
_FEWEST_COUNTED = 20  # rows. Fewer may have been written by hand, and count up by chance.


class Records(NamedTuple):
    """The `names` of all such columns, each log prior's column, and each row's place in a chain."""

    names: set[Hashable]
    log_priors: dict[str, Hashable]
    chain: Positions | None
    iteration: Positions | None


def find_records(columns: Mapping[Hashable, object], index: pd.Index | None = None) -> Records:
    """`index` is that of the pandas rows, whose levels may be called chain and draw."""
    log_priors = {
        match["name"] or match[0]: name
        for name in columns
        if (match := _LOG_PRIOR.fullmatch(str(name)))
    }
    names = {name for name in columns if _RESERVED.fullmatch(str(name))} | {*log_priors.values()}
    known = dict(columns)
    if index is not None:
        known = {n: index.get_level_values(k) for k, n in enumerate(index.names)} | known

    def codes(name: Hashable) -> Positions | None:
        return _codes(known[name]) if has_rows(known.get(name)) else None

    chain, iteration = (
        next((found for found in map(codes, reserved) if found is not None), None)
        for reserved in (_CHAINS, _ITERATIONS)
    )
    for name in known:
        is_named = str(name).casefold() in ("chain", "chain_id")
        if is_named and _numbers_chains(found := codes(name)) and _are_labels(known[name]):
            names.add(name)
            chain = found if chain is None else chain
    for name in filter(lambda name: _COUNTER.fullmatch(str(name)), known):
        if (found := codes(name)) is not None and _counts(known[name], found, chain):
            names.add(name)
            iteration = found if iteration is None else iteration
    if chain is None and "stepsize__" in columns and (found := codes("stepsize__")) is not None:
        chain = found if _numbers_chains(found) else None  # Each has a step size of its own.
    return Records(names & columns.keys(), log_priors, chain, iteration)


def _codes(values: object) -> Positions | None:
    """Each entry's rank among the distinct ones, or None if they have no order."""
    with suppress(TypeError, InputError):
        if (column := as_column(values, "records")).dtype.kind != "f" or np.isfinite(column).all():
            return np.unique(column, return_inverse=True)[1]
    return None


def _numbers_chains(codes: Positions | None) -> bool:
    return codes is not None and bool(np.bincount(codes).min() >= _FEWEST_COUNTED)


def _are_labels(values: object) -> bool:
    """Whether they are words, or whole numbers as small as those of chains are."""
    column = as_column(values, "records")
    if column.dtype.kind not in "iuf":
        return True
    labels = np.unique(column)
    return bool(np.isin(labels, range(2 * len(labels) + 2)).all())  # Some may have been dropped.


def _counts(values: object, codes: Positions, chain: Positions | None) -> bool:
    """Whether they are whole numbers, mostly in even steps, of which no chain has one twice."""
    column = as_column(values, "records")
    if len(column) < _FEWEST_COUNTED or column.dtype.kind not in "iuf" or (column % 1).any():
        return False
    steps = np.diff(np.unique(column))
    if len(steps) < 2 or (steps == steps.min()).mean() <= 1 / 2:
        return False
    if chain is not None and len(chain) == len(codes):
        codes = chain * len(codes) + codes
    return len(np.unique(codes)) == len(codes)


def after_warm_up(step_sizes: object) -> Mask | None:
    """The rows in which Stan's step size had stopped adapting, if there are others."""
    if not has_rows(step_sizes) or (codes := _codes(step_sizes)) is None:
        return None
    counts = np.bincount(codes)
    settled = counts[codes] >= max(_FEWEST_COUNTED, counts.max() / 10)
    return settled if settled.any() and not settled.all() else None


def stacked(tables: Mapping[str, Table]) -> Table:
    """One after another, with chains of their own."""
    (first, columns), *_ = tables.items()
    chains, start = [], 0
    for name, table in tables.items():
        if odd := [
            column for column in columns | table if (column in table) != (column in columns)
        ]:
            raise InputError(
                f"Only one of {first} and {name} has the column {odd[0]!r}. Give chains of the "
                "same model."
            )
        if not table or not all(map(has_rows, table.values())):
            raise InputError(f"Each column of {name} must have a number for each draw.")
        own = find_records(table).chain
        rows = len(as_column(next(iter(table.values())), "draws"))
        chains.append(start + (np.zeros(rows, int) if own is None else own))
        start = int(chains[-1].max()) + 1
    joined: Table = {
        name: np.concatenate([as_column(table[name], "draws") for table in tables.values()])
        for name in columns
    }
    return joined | {CHAIN: np.concatenate(chains)}
