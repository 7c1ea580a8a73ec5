"""`Numerics` on the ball route, whose `arb` is a `Ball` as it stands."""

from dataclasses import dataclass

from flint import arb

from symrob.calculus.ball import balls, solving
from symrob.calculus.number import Number


@dataclass
class BallNumerics:
    bits: int

    assume = staticmethod(balls.assume)
    check_time = staticmethod(balls.check_time)
    power_of_two = staticmethod(balls.power_of_two)
    root_between = staticmethod(solving.root_between)
    root_near = staticmethod(solving.root_near)

    def ball(self, x: Number, radius: Number = 0) -> arb:
        return arb(x) if radius == 0 else x + balls.plus_or_minus(arb(radius))

    def is_ball(self, x: Number) -> bool:
        return isinstance(x, arb)

    def rational(self, x: Number) -> Number:
        return x.fmpq() if isinstance(x, arb) and x.is_exact() else x
