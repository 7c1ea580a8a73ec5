"""What a belief is told about a witness, so that it can say what to plot."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import sympy as sp

from symrob.calculus.functions.protocols import Function
from symrob.calculus.functions.samples import Samples
from symrob.calculus.route import Formula
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.priors.distributions import Distribution
from symrob.decision.expressions import Written
from symrob.display import plots
from symrob.inputs.columns import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Panel = Callable[["Axes | None"], "Axes"]
Prior = Distribution | Floats  # For draws it is their weights.


class Witness(NamedTuple):
    """The most sensitive inputs. What the neighbourhood does not perturb is None."""

    scope: Scope
    psi: Formula[Function]
    gain: Formula[Function]  # of the choice over its rival
    gain_name: str
    prior: Prior | None
    moved: Callable[[], list[tuple[float, float]]]  # on a line, where the prior loses mass
    utilities: tuple[Written, Written] | None  # the choice's, as stated and at its worst
    utility_name: str


def histogram(witness: Witness, weights: Formula[list[Floats]]) -> Panel:
    """The gain at many points, under the stated weights and under any others."""
    gain, masses = witness.scope.evaluate(lambda route: (witness.gain(route), weights(route)))
    assert isinstance(gain, Samples)
    values = witness.scope.evaluate(lambda _: gain.values * float(gain.unit))
    return partial(plots.histograms, values=values, weights=masses, x_label=witness.gain_name)


def axis_name(symbol: sp.Symbol) -> str:
    """θ for theta, unless that takes more than one line."""
    text = sp.pretty(symbol, use_unicode=True)
    return str(symbol) if "\n" in text else text
