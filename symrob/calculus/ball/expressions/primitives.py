"""What the ball route has to know about a function of one argument.

A function is defined in one place, a subclass of `Primitive`. It must give `taylor` and
`continued`. Every other method has a default that is right, though it may be slower or prove less.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import acb, arb, arb_series
from numpy.typing import NDArray

from symrob.calculus.ball.expressions.smooth import Base, Power, Smooth, Waves, atom
from symrob.calculus.ball.germs import Germ, NoExpansionError

Doubles = NDArray[np.float64]


class Primitive(ABC):
    """A real analytic function. An `order` always means its derivative of that order."""

    waves = Waves.NONE
    written_out: Smooth | None = None  # what it stands for, if it is only a shorthand
    has_scale = True  # False if stretching the argument only adds a constant, as for log

    def __call__(self, argument: Smooth, order: int = 0) -> Smooth:
        return atom(Call(self, argument, order))

    # On balls

    @abstractmethod
    def taylor(self, x: arb, count: int, /) -> list[arb]:
        """Balls that hold its first `count` Taylor coefficients at every point of the ball x."""

    @abstractmethod
    def continued(self, z: acb) -> acb:
        """Its analytic continuation. It must be nan wherever z may touch a pole or a branch cut."""

    def coefficients(self, x: arb, count: int, order: int = 0) -> list[arb]:
        """As `taylor`, for a derivative."""
        found = self.taylor(x, count + order)
        return [found[k + order] * math.perm(k + order, order) for k in range(count)]

    def on_ball(self, x: arb, order: int = 0) -> arb:
        return self.coefficients(x, 1, order)[0]

    def on_series(self, argument: arb_series, order: int = 0) -> arb_series:
        start, *rest = argument.coeffs() or [arb(0)]
        outer = arb_series(self.coefficients(start, argument.prec, order), prec=argument.prec)
        return outer(arb_series([0, *rest], prec=argument.prec))

    def stable_call(self, argument: Smooth) -> tuple[Primitive, Smooth]:
        """A function and an argument that give the same value, with the least rounding error."""
        return self, argument

    # On doubles, for searches and plots

    def on_doubles(self, x: Doubles, /) -> Doubles:
        return self.point_by_point(x)

    def point_by_point(self, x: Doubles, order: int = 0) -> Doubles:
        return np.vectorize(lambda t: float(self.on_ball(arb(t), order)), otypes=[float])(x)

    # Derivatives and roots

    def derivative(self, argument: Smooth, order: int) -> Smooth:
        """The derivative after the `order`-th. If this is overridden, every order is 0."""
        return self(argument, order + 1)

    def sign(self, order: int) -> int:
        """The sign that it has everywhere, or 0 if it has none."""
        return 0

    def with_same_roots(self, argument: Smooth) -> Smooth | None:
        """Something simpler that vanishes exactly where it does."""
        return None

    # At an end

    def germ(self, z: Germ, order: int) -> Germ:
        """Its germ, from that of its argument."""
        if z.trend > 0:
            return self.germ_at_infinity(z, order)
        return z.apply(partial(self.coefficients, order=order))

    def germ_at_infinity(self, z: Germ, order: int) -> Germ:
        """For an argument that grows. Without it, such an end is sampled and not proved."""
        raise NoExpansionError

    def far_form(self, z: Smooth, order: int, expand: Callable[[Smooth], Germ]) -> Smooth | None:
        """The same function in terms of others, if those have a germ at this end."""
        return None


@dataclass(frozen=True)
class Call(Base):
    """The `order`-th derivative of a primitive function, at `argument`."""

    function: Primitive
    argument: Smooth
    order: int = 0

    @property
    def is_constant(self) -> bool:
        return self.argument.is_constant

    @property
    def waves(self) -> Waves:
        return self.function.waves | self.argument.waves

    @property
    def sign(self) -> int:
        return self.function.sign(self.order)

    @property
    def derivative(self) -> Smooth:
        return self.function.derivative(self.argument, self.order) * self.argument.derivative

    def ball(self) -> arb:
        function, argument = self.function.stable_call(self.argument)
        return function.on_ball(argument.ball(), self.order)

    def composed_power(self, inner: Smooth, power: Power) -> Smooth:
        return atom(Call(self.function, self.argument.compose(inner), self.order), power)


def off_negative_axis(z: acb) -> bool:
    """Whether z is clear of the branch cut of the logarithm."""
    return bool(z.real > 0 or z.imag > 0 or z.imag < 0)
