"""What a formula may ask once it has given up on a closed form. `Route.numerics` gives it."""

from typing import Protocol

from symrob.calculus.proof import Unproved


class Numerics(Protocol):
    """Approximate numbers, at one working precision."""

    bits: int

    def assume(self, step: Unproved) -> None:
        """Record that the result now rests on a step that is not proved."""
