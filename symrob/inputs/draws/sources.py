"""One table of draws, whatever they came as."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from symrob.inputs.columns import frame_columns, is_frame
from symrob.inputs.draws.arrays import (
    Table,
    array_columns,
    is_labelled,
    labelled_columns,
)
from symrob.inputs.draws.files import read_files
from symrob.inputs.draws.records import stacked


def draws_table(source: Any, mentioned: Collection[str]) -> Table:
    """The columns, unchecked. `mentioned` has the words in the user's expressions."""
    if is_labelled(source) and not (hasattr(source, "variable") and source.name is None):
        return labelled_columns(source, mentioned)
    if isinstance(source, Mapping):
        return array_columns(source)
    if hasattr(type(source), "draws_pd"):  # CmdStanPy's fit
        source = source.draws_pd()
    parts = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(part, str | os.PathLike) for part in parts):
        source = read_files(list(map(Path, parts)), mentioned)
    elif parts is source and all(map(is_frame, parts)):
        return stacked({f"table {k}": frame_columns(x, "draws") for k, x in enumerate(parts)})
    return frame_columns(source, "draws")
