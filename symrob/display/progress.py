"""A progress bar that appears only once a run has turned out to be long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

DELAY_SECONDS = 2.0


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], Any]]:
    """Gives a function that takes the number of further units done."""
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", delay=DELAY_SECONDS, leave=False) as bar:
        yield bar.update
