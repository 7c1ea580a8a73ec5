"""Functions on a line, sampled in doubles: for plots, and to learn where a search should start."""

from collections.abc import Callable, Sequence

import numpy as np
from flint import arb

from symrob.calculus.ball.balls import deadline
from symrob.calculus.ball.route import BallRoute
from symrob.calculus.ball.solving import root_near
from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.pieces import gauss_rule, landmarks_of, vectorised
from symrob.calculus.functions.integers.doubles import on_grid
from symrob.calculus.functions.integers.measure import IntegerMeasure
from symrob.calculus.functions.line_measure import LineMeasure
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.protocols import Function, Measure
from symrob.calculus.functions.samples import Samples
from symrob.calculus.functions.tables import PointMasses
from symrob.calculus.number import Number
from symrob.calculus.route import Route, UnresolvedError

_BITS = 52  # those of a double
_PLOTTED = 1000  # points, about one for each pixel
_PLOT_MARGIN = 0.15  # of the range that must be seen
_WIDEST_POWER = 100  # of ten, beyond which a plot's values are given a unit
_NEARBY = 1 / 64  # of its distance from the origin: how far off the grid's root may be
_FIRST_STRIDE = 2.0**-36  # likewise: about the grid's usual error
_NEGLIGIBLE = 1e-290  # a mass that any product would turn into 0
_TYPICAL_VALUES = 30  # of a function, which settle its unit


def root_from_grid(
    rising: Callable[[Number], Number],
    origin: Number,
    search: Callable[..., Number | None],
    measure: Measure,
    *functions: Function,
) -> Number | None:
    """The root of `rising`, if it is next to what search(measure, *functions) finds in doubles.

    Its distance from `origin` sets the scale.
    """
    if not (
        isinstance(measure, LineMeasure | IntegerMeasure) and isinstance(measure.route, BallRoute)
    ):
        return None
    rough = BallRoute({}, _BITS)
    try:
        with np.errstate(all="ignore"):
            # The functions remember their turning points, so those are found on their own route.
            sampled = _on_grid(rough, measure, functions)
            start = rough.run(lambda _: search(*sampled), deadline()).value
    except UnresolvedError, ArithmeticError:
        return None
    if not (isinstance(start, arb) and start.is_finite()):
        return None
    start, size = start.mid(), abs(start - origin).mid()
    limits = start - size * _NEARBY, start + size * _NEARBY
    return root_near(rising, start, size * _FIRST_STRIDE, limits) if size > 0 else None


def _on_grid(
    route: Route, measure: LineMeasure | IntegerMeasure, functions: tuple[Function, ...]
) -> list[Measure | Function]:
    if isinstance(measure, IntegerMeasure):
        return on_grid(route, measure, functions)
    nodes, weights = gauss_rule(landmarks_of(measure.density, *functions))
    masses = vectorised(measure.density.cells, measure.divisor)(nodes) * weights
    nodes, masses = nodes[masses > _NEGLIGIBLE], masses[masses > _NEGLIGIBLE]
    masses = np.r_[masses, [float(mass / measure.divisor) for _, mass in measure.atoms]]

    def sampled(f: Function) -> Samples:
        assert isinstance(f, Piecewise)
        # A typical value is the unit, since a likelihood may be far too small for a double.
        values = [f.value(arb(x)) for x in nodes[:: 1 + len(nodes) // _TYPICAL_VALUES]]
        values += [run.first for run in f.runs if not isinstance(run.first, float)]
        values += [f(x) for x, _ in measure.atoms]
        unit = max(abs(arb(x or 0)).mid() for x in (0, *values)) or arb(1)
        at_atoms = [float(arb(f(x)) / unit) for x, _ in measure.atoms]
        return Samples(route, np.r_[vectorised(f.cells, unit)(nodes), at_atoms], unit)

    return [PointMasses(Samples(route, masses)), *map(sampled, functions)]


def plot_points(marks: Sequence[float], *functions: Piecewise) -> Doubles:
    """Points of the functions' domain that cover the marks, and crowd in on each kink."""
    core = np.array([x for x in marks if np.isfinite(x)])
    margin = _PLOT_MARGIN * (np.ptp(core) or 1)
    least, most = map(float, functions[0].domain)
    lower, upper = np.clip([core.min() - margin, core.max() + margin], least, most)
    steps = (upper - lower) * np.geomspace(1e-9, 1 / _PLOTTED, 12)
    near = np.add.outer(landmarks_of(*functions), np.r_[-steps, steps])
    points = np.union1d(np.linspace(lower, upper, _PLOTTED + 1), near)
    return points[(points > lower) & (points < upper)]


def plot_values(f: Piecewise, divisor: Number, points: Doubles) -> tuple[Doubles, int]:
    """f / divisor as doubles times a power of ten, which is 0 if doubles need none."""
    typical = points[:: 1 + len(points) // _TYPICAL_VALUES]
    size = max(abs(arb(f.value(arb(x)) or 0) / divisor).mid() for x in typical)
    power = int(float(size.log_base(10))) if size > 0 else 0
    power *= abs(power) > _WIDEST_POWER
    return vectorised(f.cells, divisor * arb(10) ** power)(points), power
