"""Priors that are more than a density."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symrob.display.printing import Displayed, Line, Math, joined, rounded
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, is_random


@dataclass(frozen=True, repr=False)
class Distribution(Displayed):
    """A density plus point masses, {location: mass}: the form of the most sensitive priors."""

    density: sp.Expr = sp.S.Zero
    atoms: Mapping[Any, sp.Expr] = field(default_factory=dict)

    def lines(self) -> list[Line]:
        parts = [] if self.density == 0 else [Line("density ", Math(rounded(self.density)))]
        parts += [
            Line("mass ", Math(rounded(m)), " at ", Math(rounded(x))) for x, m in self.atoms.items()
        ]
        return [joined(parts, ", and ")]


class Mixture(Displayed):
    """A prior that is a weighted sum of parts: [(weight, part), ...].

    A part is a density, which is normalised by itself, or a `sympy.stats` variable. An expression
    that is free of the state is a point mass at that value. The weights must sum to 1.
    """

    def __init__(self, parts: Iterable[tuple[Any, Any]]) -> None:
        try:
            pairs = [(weight, part) for weight, part in parts]
        except (TypeError, ValueError):
            raise InputError("A Mixture takes a list of (weight, part) pairs.") from None
        self.parts = tuple(
            (
                as_expression(w, "weight"),
                part if is_random(part) else as_expression(part, "part of a mixture"),
            )
            for w, part in pairs
        )
        check_probabilities([weight for weight, _ in self.parts], "weights of a mixture")

    def lines(self) -> list[Line]:
        return [Line("weight ", Math(weight), " on ", Math(part)) for weight, part in self.parts]


def check_probabilities(weights: list[sp.Expr], role: str) -> None:
    if negative := [weight for weight in weights if weight.is_negative]:
        raise InputError(f"The {role} include {negative[0]}. None of them may be negative.")
    total = sp.expand(sp.Add(*weights))
    # Thirds typed as floats are meant to sum to 1, and are normalised later.
    if total.is_number and abs(total - 1) > 1e-9:
        raise InputError(f"The {role} sum to {float(total):.10g}. Make them sum to 1.")
