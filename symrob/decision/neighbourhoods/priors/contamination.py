"""The ε-contamination class, with any contaminations or with those of a given shape."""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symrob.calculus.functions.line_measure import LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import BoundedBelow, Function, Measure, State
from symrob.calculus.functions.running_mean import RunningMean
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.route import Route
from symrob.decision.beliefs.base import Change, Model, Part
from symrob.decision.beliefs.line import LineModel
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.display.printing import Line, Math, share
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression


class _Shape(NamedTuple):
    is_symmetric: bool
    is_unimodal: bool
    reason: str = ""


_FOLDED = (
    "Each function is therefore replaced by its average at a state above the centre and at that "
    "state's mirror image."
)
_SYMMETRIC = (
    "A symmetric contamination is a mixture of pairs of points that mirror each other in the "
    f"centre. {_FOLDED}"
)
_UNIMODAL = (
    "A unimodal contamination is a mixture of uniform distributions between the centre and a "
    "point z on either side. The mean under one turns where it equals the value at z."
)
_BOTH = (
    "A symmetric, unimodal contamination is a mixture of uniform distributions around the centre. "
    f"{_FOLDED} The mean of that from the centre to z turns where it equals the value at z."
)
SHAPES = {
    "any": _Shape(False, False),
    "symmetric": _Shape(True, False, _SYMMETRIC),
    "unimodal": _Shape(False, True, _UNIMODAL),
    "symmetric_unimodal": _Shape(True, True, _BOTH),
}


@dataclass(frozen=True, repr=False)
class Contamination(PriorClass):
    """Priors (1 - ε) π + ε Q, where Q is any distribution of the given `shape` about `centre`.

    The lower expectation is (1 - ε) N + ε m, and the threshold N / (N - m). Here m is the infimum
    of Ψ over points ("any"), of its mean over pairs of points ("symmetric"), or of its mean over
    intervals that start at the centre ("unimodal") or are centred on it ("symmetric_unimodal").
    Q has the weight ε exactly, so the class holds π itself only if π has that shape.

    Parameters
    ----------
    shape : {"any", "symmetric", "unimodal", "symmetric_unimodal"}, default "any"
    centre : number or expression, optional
        That of a shape. By default it is the prior's mode.

    Examples
    --------
    >>> import symrob as sr
    >>> oil = sr.Problem(
    ...     utility={"drill": {"dry": -70, "wet": 50, "soaking": 200}, "sell": 0},
    ...     prior={"dry": 0.5, "wet": 0.3, "soaking": 0.2},
    ... )
    >>> oil.prefer("drill").threshold(prior=sr.Contamination()).size.exact
    2/9
    """

    shape: str = "any"
    centre: sp.Expr | None = None

    adds_mass = True
    shares_scale_with_utility = True

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"Unknown shape {self.shape!r}. Choose one of: {', '.join(SHAPES)}.")
        if self.centre is not None:
            object.__setattr__(self, "centre", as_expression(self.centre, "centre"))

    @property
    def _shape(self) -> _Shape:
        return SHAPES[self.shape]

    @property
    def _is_free(self) -> bool:
        return not (self._shape.is_symmetric or self._shape.is_unimodal)

    @property
    def holds_stated_prior(self) -> bool:
        return self._is_free

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set() if self.centre is None else set(self.centre.free_symbols)

    def lines(self) -> list[Line]:
        shape = "" if self._is_free else self.shape.replace("_", " ") + " "
        about = () if self.centre is None else (" about ", Math(self.centre))
        return [Line(f"{shape}contamination", *about)]

    def describe(self, size: sp.Expr, noun: str) -> Line:
        kind = "" if self._is_free else self.shape.replace("_", ", ") + " "
        return Line("more than ", share(size), f" of the {noun} belongs to some other {kind}belief")

    def check_model(self, model: Model) -> None:
        super().check_model(model)
        if self._is_free:
            return
        if not isinstance(model, LineModel):
            raise InputError(
                f"The class '{self}' needs one continuous state. Use Contamination() here."
            )
        route, centre = model.route, self._centre(model.route, model.prior)
        if route.compare(model.domain[0], centre) > 0 or route.compare(centre, model.domain[1]) > 0:
            raise InputError(
                f"The centre {model.shown(centre)} lies outside the domain. Move it, or widen the "
                "domain."
            )

    def _centre(self, route: Route, prior: Measure) -> Number:
        if self.centre is not None:
            return route.once(number, self.centre)
        return route.once(_mode, prior)

    def added_means(self, f: Function, prior: Measure) -> BoundedBelow:
        return f if self._is_free else f.route.once(self._shaped_means, f, prior)

    def _shaped_means(self, route: Route, f: Function, prior: Measure) -> BoundedBelow:
        assert isinstance(f, Piecewise)
        centre = self._centre(route, prior)
        with route.step(self._shape.reason):
            if self._shape.is_symmetric:
                f = _folded(f, centre)
            return RunningMean(f, centre) if self._shape.is_unimodal else f

    def spread(self, place: State, mass: Number, prior: Measure) -> list[Part]:
        if self._is_free:
            return super().spread(place, mass, prior)
        centre = self._centre(prior.route, prior)
        if not (side := prior.route.compare(place, centre)):
            return [Part(mass, centre, centre)]
        if not self._shape.is_symmetric:
            return [Part(mass, *(centre, place)[::side])]
        mirror = 2 * centre - place
        if not self._shape.is_unimodal:
            return [Part(mass / 2, mirror, mirror), Part(mass / 2, place, place)]
        return [Part(mass, mirror, place)]

    def lower(self, f: Function, prior: Measure, size: Number) -> Number:
        lowest = self.added_means(f, prior).infimum.value
        if f.route.is_infinite(lowest):
            return lowest
        return (1 - size) * prior.integral(f) + size * lowest

    def holds_every_prior(self, route: Route, size: Number) -> bool:
        return self._is_free and route.compare(size, 1) == 0

    def threshold(self, f: Function, prior: Measure) -> Number:
        margin = prior.integral(f)
        with f.route.step(
            "With P the prior mean of Ψ, the worst margin (1 − ε)P + εm reaches 0 at P / (P − m)."
        ) as step:
            step.shows("P", margin)
            lowest = self.added_means(f, prior).infimum.value
            step.shows("epsilon", size := margin / (margin - lowest), "P / (P - m)")
        return size

    def worst(self, f: Function, prior: Measure, size: Number) -> Change:
        return Change([(f.against(f.route.atom(-sp.oo)), 1 - size)], size)


def _mode(route: Route, prior: Measure) -> Number:
    assert isinstance(prior, LineMeasure)
    if len(prior.atoms) == 1:
        return prior.atoms[0].location
    peaks = [] if prior.atoms else prior.density.peaks()
    if len(peaks) != 1 or any(
        run.direction == 0 and route.compare(run.first, prior.density.supremum.value) == 0
        for run in prior.density.runs
    ):
        raise InputError(
            "The prior has no single mode to centre the contaminations on. Give centre=."
        )
    with route.step("The contaminations are centred on the prior's mode.") as step:
        step.shows("centre", peaks[0])
    return peaks[0]


def _folded(f: Piecewise, centre: Number) -> Piecewise:
    """The average of f at a state above the centre and at its mirror image."""
    route, mirrored = f.route, f.shifted(2 * centre, -1)
    ends = f.domain[1], mirrored.domain[1]
    end = ends[route.least(ends)[1][0]]
    if not route.compare(end, centre):
        raise InputError(
            "The centre is on the edge of the domain, so nothing is symmetric about it. Move it "
            "inside."
        )
    return (f.on(centre, end) + mirrored.on(centre, end)).scaled(route.atom(sp.S.Half))
