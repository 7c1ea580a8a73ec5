"""What the tests of balls share. Every true value comes from mpmath, at far more digits."""

import math
from contextlib import contextmanager

import mpmath as mp
import sympy as sp
from flint import acb, arb, ctx, fmpq

from symrob.calculus.ball.balls import working
from symrob.calculus.ball.route import BallRoute
from symrob.calculus.functions.piecewise import Piecewise

x = sp.Symbol("x", real=True)
oo = math.inf
TRUE_BITS = 400


@contextmanager
def precision(bits):
    """Gives the set of the unproved steps that are taken inside."""
    unproved = set()
    with working(bits, unproved, oo), mp.workprec(TRUE_BITS):
        yield unproved


def end(point):
    return point if point in (oo, -oo) else fmpq(*map(int, sp.Rational(point).as_numer_denom()))


def smooth(expression, lower=-oo, upper=oo):
    """The expression's one form between two ends."""
    route = BallRoute({}, ctx.prec)
    (cell,) = Piecewise.of(route, sp.S(expression), x, (end(lower), end(upper))).cells
    return cell.form


def in_mpmath(expression):
    return sp.lambdify(x, expression, "mpmath")


def as_mpf(point):
    return mp.mpf(int(point.p)) / int(point.q) if isinstance(point, fmpq) else mp.mpf(point.mid())


def holds(ball, truth):
    """Whether the ball is finite and holds the true value, a SymPy or an mpmath number."""
    with mp.workprec(TRUE_BITS), ctx.workprec(2 * TRUE_BITS):
        truth = mp.mpc(sp.N(truth, 125) if isinstance(truth, sp.Expr) else truth)
        slack = arb(0, arb(abs(truth)) * 2.0 ** (20 - TRUE_BITS))
        ball = acb(ball)
        known = acb(arb(truth.real) + slack, arb(truth.imag) + slack)
        return ball.is_finite() and ball.overlaps(known)


def is_tight(ball, bits):
    """Whether it has lost only a few of the bits, since a huge ball would hold anything."""
    return arb(ball).rel_accuracy_bits() >= bits - 24
