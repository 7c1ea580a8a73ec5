"""Definite integrals as a textbook means them: an oscillating one need not converge absolutely."""

from collections import defaultdict
from typing import NamedTuple, Self

import sympy as sp
from flint import acb, arb, ctx
from sympy.simplify.fu import TR8

from symrob.calculus.ball.balls import assume, plus_or_minus
from symrob.calculus.ball.expressions.evaluation import series
from symrob.calculus.forms import Cell
from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.splitting import number
from symrob.calculus.number import Number
from symrob.calculus.proof import Unproved
from symrob.calculus.route import NoClosedFormError, NotIntegrableError, Route, UnresolvedError
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.inputs.expressions import as_expression, unify

_OSCILLATING = (
    sp.sin, sp.cos, sp.sinc, sp.Si, sp.Ci, sp.fresnels, sp.fresnelc, sp.besselj, sp.bessely,
    sp.airyai, sp.airybi, sp.airyaiprime, sp.airybiprime, sp.hyper, sp.meijerg,
)  # fmt: skip
_BY_PARTS = 70  # integrations by parts in an oscillating tail, each of which gains a few bits


class DefiniteIntegral(NamedTuple):
    integrand: sp.Expr
    variable: sp.Symbol
    lower: sp.Expr
    upper: sp.Expr

    @classmethod
    def of(cls, given: sp.Integral, role: str) -> Self:
        if [len(limit) for limit in given.limits] != [3]:
            raise InputError(f"Each integral in the {role} must be definite and in one variable.")
        (variable, *ends), x = given.limits[0], sp.Dummy(given.variables[0].name, real=True)
        integrand = as_expression(given.function, role)
        integrand = integrand.xreplace(unify([integrand], [variable])).xreplace({variable: x})
        return cls(integrand, x, *(as_expression(end, role) for end in ends))

    @property
    def parameters(self) -> set[sp.Symbol]:
        return sp.Tuple(*self).free_symbols - {self.variable}

    @property
    def may_oscillate(self) -> bool:
        return any(call.has(self.variable) for call in self.integrand.atoms(*_OSCILLATING))


class Diverges(DivergenceError):
    """`limit` is oo or -oo if the integral is known to tend to that."""

    def __init__(self, limit: sp.Expr | None = None) -> None:
        super().__init__("The integral diverges. Check the integrand.")
        self.limit = limit


def integrate(route: Route, integral: DefiniteIntegral) -> Number:
    integrand, x, *limits = integral
    ends = [number(route, end) for end in limits]
    direction = route.compare(ends[1], ends[0])
    if not direction:
        return route.atom(sp.S.Zero)
    f = Piecewise.of(route, integrand, x, (ends[direction < 0], ends[direction > 0]))
    if f.has_gaps:
        raise InputError(
            f"The integrand {integrand} is not real on the whole range. Narrow the limits."
        )
    waves = _waves(integrand, x) if any(map(route.is_infinite, ends)) else None
    # Quadrature follows waves only as far as an exponential damps them.
    if waves is None or any(call.has(x) for call in integrand.atoms(sp.exp)):
        try:
            return direction * f.integral()
        except NotIntegrableError as error:
            if waves is None or not route.is_infinite(error.point):
                raise _divergence(f, integral, direction) from None
    route.require_digits("the integrand oscillates without end")
    try:
        return direction * _with_waves(f, waves, x)
    except NotIntegrableError as error:
        if route.is_infinite(error.point):
            raise Diverges from None
        raise _divergence(f, integral, direction) from None


def _divergence(f: Piecewise, integral: DefiniteIntegral, direction: int) -> SymrobError:
    """Why a function that is not absolutely integrable has no integral, or that this is open."""
    route = f.route
    try:
        route.require_digits()
    except NoClosedFormError:  # For a closed form it is enough to know that it diverges.
        if integral.may_oscillate:
            raise
        return Diverges()
    signs = set()
    for cell in f.cells:
        for lower, upper, sign in route.forms.stretches(cell.form, cell.lower, cell.upper):
            try:
                route.forms.check_convergence(Cell(lower, upper, cell.form))
            except NotIntegrableError:
                signs.add(sign)
    if not (steady := [sign for sign in signs if sign is not None]):
        return PrecisionError(
            "The integral does not converge absolutely, and whether its oscillations cancel could "
            "not be told."
        )
    return Diverges(direction * steady[0] * sp.oo if len(signs) == 1 else None)


def _waves(integrand: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr] | None:
    """The amplitude of each sine and cosine, and of 1, if the integrand is a sum of such."""
    integrand = integrand.replace(sp.sinc, lambda z: sp.sin(z) / z)
    slots = {call: sp.Dummy() for call in integrand.atoms(sp.sin, sp.cos) if call.has(x)}
    hidden = integrand.xreplace(slots)
    if not slots or not hidden.is_polynomial(*slots.values()):
        return None
    amplitudes: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for powers, amplitude in sp.Poly(hidden, *slots.values(), domain="EX").terms():
        product = sp.Mul(*map(sp.Pow, slots, powers))
        for term in sp.Add.make_args(sp.expand_mul(TR8(product))):
            factor, wave = term.as_independent(x, as_Add=False)
            amplitudes[wave] += factor * amplitude
    are_plain = all(wave == 1 or isinstance(wave, sp.sin | sp.cos) for wave in amplitudes)
    nested = any(call.args[0].has(*slots) for call in slots)
    return amplitudes if are_plain and not nested else None


def _with_waves(f: Piecewise, waves: dict[sp.Expr, sp.Expr], x: sp.Symbol) -> Number:
    """By quadrature as far as f has edges, and wave by wave beyond."""
    route, core = f.route, list(f.domain)
    start = route.atom(sp.Integer(1 + int(max((abs(float(e)) for e in f.edges), default=0))))
    total = route.atom(sp.S.Zero)
    for end, side in ((0, -1), (-1, 1)):
        if route.is_infinite(core[end]):
            core[end] = side * start
            if f.cells[end].form != route.forms.zero:
                mirrored = [sp.Tuple(*pair).xreplace({x: side * x}) for pair in waves.items()]
                total += _tail(route, mirrored, x, start)
    return total + f.between(*core)


def _tail(route: Route, waves: list[sp.Tuple], x: sp.Symbol, start: Number) -> Number:
    def beyond(expression: sp.Expr) -> Piecewise:
        return Piecewise.of(route, expression, x, (start, route.atom(sp.oo)))

    total, steady = route.atom(sp.S.Zero), sp.S.Zero
    for signed, amplitude in waves:
        sign, wave = signed.as_coeff_Mul()
        phase = beyond(wave.args[0] if wave.args else sp.S.Zero).runs[-1]
        if not route.is_infinite(phase.last):
            steady += amplitude * signed
            continue
        frequency = beyond(wave.args[0].diff(x))
        ratio = beyond(sign * amplitude / wave.args[0].diff(x)).runs[-1]
        if ratio.direction is None:
            raise UnresolvedError("the amplitude of an oscillation oscillates too")
        # By Dirichlet's test it converges if this ratio falls to 0, and otherwise it cannot.
        if route.sign(ratio.last):
            raise Diverges
        far = arb(2 * max(float(run.cell.lower) for run in (phase, ratio)))
        while not abs(arb(frequency(far))) * far > 64 * 2 ** (ctx.prec / _BY_PARTS):
            if (far := 2 * far) > 1e60:
                raise UnresolvedError("an oscillation is too slow to be summed")
        rest = _by_parts(ratio.cell, frequency.cells[-1], far)
        rest *= acb(0, route.forms.value(phase.cell.form, far)).exp()
        total += beyond(amplitude * signed).between(start, far)
        total += rest.real if isinstance(wave, sp.cos) else rest.imag
    return total + beyond(steady).integral()


def _by_parts(ratio: Cell, frequency: Cell, far: arb) -> acb:
    """∫ g exp(iφ) from `far` on is exp(iφ) Σ i^(k+1) r_k, with r_0 = g/φ' and r_k = r_(k-1)'/φ'."""
    assume(Unproved.ASYMPTOTIC_SERIES)
    term, rate = (series(cell.form, far, _BY_PARTS + 2) for cell in (ratio, frequency))
    total = acb(0)
    for k in range(_BY_PARTS):
        total += acb(0, 1) ** (k + 1) * term[0]
        term = term.derivative() / rate
    error = plus_or_minus(4 * term[0])
    return total + acb(error, error)
