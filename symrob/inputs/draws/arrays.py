"""Arrays of chains by draws, plain or as xarray and ArviZ hold them, as columns."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from symrob.errors import InputError
from symrob.inputs.rows import has_rows

Table = dict[Hashable, object]

CHAIN, ITERATION, LOG_PRIOR = ".chain", ".iteration", "log_prior"
_PREDICTED = ("predictions", "posterior_predictive")


def is_labelled(source: object) -> bool:
    """Whether it is one of ArviZ's or xarray's objects. Neither library is imported to tell."""
    return any(kind.__module__.startswith(("xarray.", "arviz.")) for kind in type(source).__mro__)


def labelled_columns(source: Any, mentioned: Collection[str]) -> Table:
    """The posterior and each log prior. Predictions are many, so only the `mentioned` are taken."""
    if hasattr(source, "variable"):
        source = source.to_dataset(name="x" if source.name is None else source.name)
    groups = {name: source[name] for name in getattr(source, "children", None) or ()}
    if not hasattr(source, "data_vars"):  # ArviZ before 1.0
        groups = {name: source[name] for name in source.groups()}
    if groups and "posterior" not in groups:
        raise InputError(
            f"There is no posterior group. Pass one of the groups itself: {', '.join(groups)}."
        )
    posterior = groups.get("posterior", source)
    rows = _simulated_dimensions(list(posterior.dims))
    variables = dict(posterior.data_vars)

    def beside(variable: Any) -> Any:
        """Another group may have been thinned differently. What it lacks is missing."""
        return variable.reindex({dim: posterior[dim].values for dim in rows})

    for group in filter(groups.__contains__, _PREDICTED):
        named = (name for name in groups[group].data_vars if name in mentioned)
        variables |= {name: beside(groups[group][name]) for name in named if name not in variables}
    for name, density in groups[LOG_PRIOR].data_vars.items() if LOG_PRIOR in groups else ():
        elements = [dim for dim in density.dims if dim not in rows]
        variables[f"{LOG_PRIOR}[{name}]"] = beside(density.sum(elements, skipna=False))
    for name, label in (("chain", CHAIN), ("draw", ITERATION)):
        if name in posterior.coords or name in rows:
            variables[label] = posterior[name]
    sizes, columns = {dim: posterior.sizes[dim] for dim in rows}, Table()
    for name, variable in variables.items():
        others = [dim for dim in variable.dims if dim not in rows]
        whole = variable.variable.set_dims(sizes | {dim: variable.sizes[dim] for dim in others})
        coordinates = [variable[dim].to_index().astype(str).tolist() for dim in others]
        columns |= _elements(name, whole.values, len(rows), coordinates)
    return columns


def _simulated_dimensions(dims: list[Hashable]) -> list[Hashable]:
    for names in (("chain", "draw"), ("sample",), ("__sample__",)):
        if found := [name for name in names if name in dims]:
            return list(found)
    if len(dims) != 1:
        raise InputError(
            f"The dimensions are: {', '.join(map(str, dims)) or 'none'}. Rename those of the "
            "simulation to chain and draw."
        )
    return dims


def array_columns(arrays: Mapping[Hashable, Any]) -> Table:
    """Each array is chains by draws, or else draws alone, by any further dimensions."""
    wide = {name: np.asanyarray(x) for name, x in arrays.items() if _has_axes(x)}
    if not wide:
        return dict(arrays)
    for name in wide:
        if {"chain", "draw"} <= set(getattr(arrays[name], "dims", ())):
            wide[name] = arrays[name].transpose("chain", "draw", ...).values
    flat = {len(x) for name, x in arrays.items() if name not in wide and has_rows(x)}
    (chains, draws), *others = {x.shape[:2] for x in wide.values()}
    has_chains = not others and (flat == {chains * draws} if flat else chains <= draws)
    if not has_chains and len(flat | {len(x) for x in wide.values()}) > 1:
        shapes = ", ".join(f"{name} {np.shape(x)}" for name, x in arrays.items() if np.ndim(x))
        raise InputError(
            f"The arrays' shapes do not agree: {shapes}. Let each begin with chains by draws, or "
            "each with the draws."
        )
    columns: Table = {}
    for name, given in arrays.items():
        columns |= _elements(name, wide[name], 1 + has_chains) if name in wide else {name: given}
    if has_chains:
        chain, iteration = np.divmod(np.arange(chains * draws), draws)
        columns |= {CHAIN: chain, ITERATION: iteration}
    return columns


def _has_axes(given: Any) -> bool:
    """Whether it is an array, or a list of equally long lists, of two dimensions or more."""
    if isinstance(given, list | tuple):
        return bool(given) and all(has_rows(x) and len(x) == len(given[0]) for x in given)
    return getattr(given, "ndim", 0) > 1 and not hasattr(given, "columns")


def _elements(
    name: Hashable, array: np.ndarray, axes: int, coordinates: Sequence[Sequence[str]] = ()
) -> Table:
    """A column for each element. The first `axes` count the rows."""
    if not array.size:
        return {}
    table = array.reshape(np.prod(array.shape[:axes]), -1)
    if array.ndim == axes:
        return {name: table[:, 0]}
    places = product(*(coordinates or (map(str, range(n)) for n in array.shape[axes:])))
    columns: Table = {f"{name}[{', '.join(at)}]": x for at, x in zip(places, table.T, strict=True)}
    if len(columns) < table.shape[1]:
        raise InputError(f"Two elements of {name} have the same coordinates. Rename one.")
    return columns


def along_rows(values: Any, lengths: Sequence[int]) -> object:
    """Chains by draws as one column, if the chains have these lengths."""
    if {"chain", "draw"} == set(getattr(values, "dims", ())):
        values = values.transpose("chain", "draw").values
    if _has_axes(values) and list(map(len, values)) == list(lengths) and np.ndim(values) == 2:
        return np.asanyarray(values).ravel()
    return values
