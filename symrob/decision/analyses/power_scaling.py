"""The powers of a prior at which a choice flips, by importance sampling on posterior draws.

Raising the prior π to the power α weights each draw by π^(α - 1) (Kallioinen et al., 2024).
"""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy as sp

from symrob.calculus.functions.samples import Samples
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.calculus.sampling.tilting import TiltedSum, tilted
from symrob.calculus.values.scope import Scope
from symrob.calculus.values.value import Value
from symrob.decision.beliefs.draws.belief import Draws, DrawsModel
from symrob.decision.beliefs.draws.marginal import MarginalDraws
from symrob.decision.comparison import Pair
from symrob.display.printing import Line, Tabular
from symrob.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# The first power tried gives the log weights this standard deviation, and each next one twice that.
_FIRST_SPREAD = 1 / 4
_DOUBLINGS = 12  # By then the weights rest on the draws that tie for the largest.
_HALVINGS = 5  # The limit of trust is itself an estimate, so 3% is close enough.
_FLAT = 1e-12  # A log prior that varies relatively less is constant but for rounding.


class Side(NamedTuple):
    """The powers from 1 to `limit` can be trusted. At `flip`, if any, `rival` takes over."""

    limit: float
    flip: Value | None = None
    rival: Hashable = None

    @property
    def power(self) -> float:
        return math.nan if self.flip is None else float(self.flip)

    @property
    def is_doubtful(self) -> bool:
        """Whether the flip's error is as large as its distance from 1."""
        found = None if self.flip is None else self.flip.replicates
        return found is not None and found.error >= abs(self.power - 1)

    @property
    def shown_limit(self) -> str:
        """To two digits of its distance from 1, and not beyond the limit."""
        if self.limit in (0, 1, math.inf):
            return f"{self.limit:g}"
        step = 10.0 ** (math.floor(math.log10(abs(self.limit - 1))) - 1)
        return f"{(math.ceil if self.limit < 1 else math.floor)(self.limit / step) * step:.12g}"

    def cell(self) -> Line:
        if self.flip is None:
            return Line("none")
        figure = self.flip.replicates.figure() if self.flip.replicates else f"{self.power:.3g}"
        return Line(figure, f" ({self.rival})")


class PowerScaling(Tabular):
    """For each log prior, the nearest powers on either side of 1 that flip a choice.

    A power below 1 weakens the prior, and one above 1 strengthens it. Get one from
    `Preference.power_scaling`.

    Attributes
    ----------
    sides : dict
        For each prior's name, the most sensitive first, the results below and above 1. Each has
        a `flip`, which is a `Value` or None, its `rival`, and the `limit` of the trusted powers.
    """

    def __init__(self, pairs: tuple[Pair, ...], scope: Scope) -> None:
        draws = pairs[0].problem.belief
        if not isinstance(draws, Draws):
            raise InputError(
                "Power scaling is for posterior draws. For a density, reweight the problem by "
                "prior**(alpha - 1), and ask for the tipping points in alpha."
            )
        if isinstance(draws, MarginalDraws):
            raise InputError("Power scaling needs the whole problem, and not one of its marginals.")
        if not draws.log_priors:
            raise InputError(
                "These draws came with no log prior. Add ArviZ's log_prior group (in PyMC, with "
                "compute_log_prior), or a column named lprior or lprior_NAME."
            )
        if scope.free:
            raise InputError(f"Power scaling needs numbers for the parameters {scope.names}.")
        self._chosen = pairs[0].chosen.label
        found = {name: _sides(pairs, scope, column) for name, column in draws.log_priors.items()}
        if all(side.limit == 1 for sides in found.values() for side in sides):
            raise InputError(
                "The importance weights cannot be trusted at any power but 1: their Pareto k is "
                "too high. Simulate more, or fit the model again with another prior."
            )
        self.sides = dict(sorted(found.items(), key=lambda item: _distance(item[1])))

    def to_frame(self) -> pd.DataFrame:
        """The powers `below` and `above` 1, or NaN, their rivals, and the trusted range."""
        import pandas as pd

        names = ["below", "above", "rival_below", "rival_above", "trusted_from", "trusted_to"]
        rows = [
            (a.power, b.power, a.rival, b.rival, a.limit, b.limit) for a, b in self.sides.values()
        ]
        frame = pd.DataFrame(rows, pd.Index(list(self.sides), name="prior"), names, dtype=object)
        return frame.astype({name: float for name in names if not name.startswith("rival")})

    def summary(self) -> str:
        """A sentence for each prior."""
        return "\n".join(self._sentence(name, *sides) for name, sides in self.sides.items())

    def _sentence(self, name: str, below: Side, above: Side) -> str:
        clauses = []
        for side, verb in ((below, "weakened"), (above, "strengthened")):
            if side.is_doubtful:
                clauses.append(
                    f"the draws are too few to tell whether {side.rival} takes over if it is "
                    f"{verb}, as it seems to at the power {side.flip}"
                )
            elif side.flip is not None:
                clauses.append(f"{side.rival} takes over if it is {verb} to the power {side.flip}")
            elif side.limit in (0, math.inf):
                clauses.append(f"{self._chosen} stays the better choice however far it is {verb}")
            elif side.limit == 1:
                clauses.append(f"the importance weights cannot be trusted once it is {verb}")
            else:
                clauses.append(
                    f"{self._chosen} stays the better choice if it is {verb} as far as the power "
                    f"{side.shown_limit}, beyond which the importance weights cannot be trusted"
                )
        return f"The prior {name}: {'; '.join(clauses)}."

    def table(self) -> tuple[list[Line], list[list[Line]]]:
        header = ["prior", "flip below 1", "flip above 1", "trusted powers"]
        return list(map(Line, header)), [
            [Line(name), a.cell(), b.cell(), Line(f"{a.shown_limit} to {b.shown_limit}")]
            for name, (a, b) in self.sides.items()
        ]

    def lines(self) -> list[Line]:
        return [
            Line(f"Powers at which a rival overtakes {self._chosen}, with 95% Monte Carlo errors."),
            Line("The draws say nothing of powers outside the trusted ones."),
        ]


def _distance(sides: tuple[Side, Side]) -> float:
    powers = (side.power for side in sides if side.flip is not None)
    return min((abs(math.log(power)) for power in powers if power > 0), default=math.inf)


def _arrays(pair: Pair, column: sp.Symbol, route: Route) -> tuple[np.ndarray, ...]:
    """The log prior, the posterior's masses and the gain, in each draw."""
    model, gain = pair.on(route).model, pair.on(route).gain
    assert isinstance(model, DrawsModel) and isinstance(gain, Samples)
    logs = model.function(model.draws.expression(column, "power scaling"), "log prior")
    return logs.values, model.weight.masses.values, gain.values


def _sides(pairs: tuple[Pair, ...], scope: Scope, column: sp.Symbol) -> tuple[Side, Side]:
    draws = pairs[0].problem.belief
    assert isinstance(draws, Draws)
    arrays = [scope.evaluate(partial(_arrays, pair, column)) for pair in pairs]
    logs, masses, _ = arrays[0]
    if (spread := float(logs[masses > 0].std())) <= _FLAT * np.abs(logs).max():
        return Side(0.0), Side(math.inf)
    margins = [TiltedSum(logs, masses * gain) for *_, gain in arrays]

    def is_trusted(power: float) -> bool:
        return not draws.distrust(tilted(logs, masses, power - 1))

    def side(direction: int) -> Side:
        limit = _limit(is_trusted, direction * _FIRST_SPREAD / spread)
        while True:
            ends = [margin.first_zero(0, limit - 1) for margin in margins]
            flips = [(abs(end), k) for k, end in enumerate(ends) if end is not None]
            if not flips:
                return Side(limit)
            distance, k = min(flips)
            if is_trusted(power := 1 + direction * distance):
                formula = partial(_flip, pairs[k], column, power, direction / spread)
                return Side(limit, Value(formula, scope), pairs[k].rival.label)
            limit = _narrowed(is_trusted, 1, power)  # The diagnostic need not be monotone.

    return side(-1), side(1)


def _limit(is_trusted: Callable[[float], bool], step: float) -> float:
    """The farthest power in the direction of the step that is reached through trusted ones."""
    good = 1.0
    for k in range(_DOUBLINGS):
        if not is_trusted(power := max(1 + step * 2**k, 0.0)):
            return _narrowed(is_trusted, good, power)
        if not (good := power):
            break
    return good


def _narrowed(is_trusted: Callable[[float], bool], good: float, bad: float) -> float:
    for _ in range(_HALVINGS):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if is_trusted(middle) else (good, middle)
    return good


def _flip(pair: Pair, column: sp.Symbol, near: float, outward: float, route: Route) -> Number:
    """On half of the draws it lies to one side or the other of where it does on all."""
    logs, masses, gain = _arrays(pair, column, route)
    margin, start = TiltedSum(logs, masses * gain), near - 1
    if margin.is_negative(start):
        margin, outward = TiltedSum(logs, -masses * gain), -outward
    found = margin.first_zero(start, start + outward * _FIRST_SPREAD * 2**_DOUBLINGS)
    if found is None:
        raise InputError("No power flips the choice on these draws.")
    return route.numerics().ball(1 + found)
