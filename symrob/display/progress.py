"""A progress bar that appears only once a run has turned out to be long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_SECONDS = 2.0  # A bar that is gone sooner than this would only flicker.


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Gives a function that takes the number of further units done."""
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", delay=DELAY_SECONDS, leave=False) as bar:
        yield bar.update
