"""Random generators from what users give as `rng`."""

import numpy as np

from symrob.errors import InputError


def as_generator(rng: int | np.random.Generator | None) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng={rng!r} is no seed. Give a whole number from 0 up, or a generator."
        ) from None
