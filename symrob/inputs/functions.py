"""The functions that a model may hold, and those that are rewritten in terms of them."""

from collections.abc import Callable, Sequence

import sympy as sp
from sympy.codegen import cfunctions, numpy_nodes
from sympy.printing.printer import Printer

# Every route can evaluate each of these, with any number of arguments that `REWRITES` leaves.
FUNCTIONS: frozenset[type[sp.Basic]] = frozenset({
    sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.frac, sp.Mod,
    sp.exp, sp.log, sp.LambertW,
    sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.sinc, sp.asin, sp.acos, sp.atan, sp.acot,
    sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch, sp.asinh, sp.acosh, sp.atanh,
    sp.gamma, sp.loggamma, sp.polygamma, sp.harmonic, sp.lowergamma, sp.uppergamma,
    sp.factorial, sp.binomial, sp.RisingFactorial, sp.FallingFactorial,
    sp.beta, sp.betainc, sp.betainc_regularized,
    sp.erf, sp.erfc, sp.erfi, sp.erfinv, sp.erfcinv, sp.fresnels, sp.fresnelc,
    sp.Ei, sp.expint, sp.Si, sp.Ci, sp.Shi, sp.Chi,
    sp.besseli, sp.besselj, sp.besselk, sp.bessely,
    sp.airyai, sp.airybi, sp.airyaiprime, sp.airybiprime,
    sp.elliptic_k, sp.elliptic_e, sp.elliptic_f, sp.elliptic_pi,
    sp.zeta, sp.polylog, sp.lerchphi, sp.hyper, sp.meijerg,
})  # fmt: skip


class Derived(sp.Function):
    """A function that symrob itself has built from admitted expressions. The gate lets it by."""

    bound_symbols: Sequence[sp.Symbol] = ()


class Held(sp.UnevaluatedExpr):
    """A positive number that SymPy must not multiply out, as it would in gamma(100000)."""

    is_commutative = is_positive = True

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return self.args[0]._eval_evalf(prec)


class GroupSum(Derived):
    """The sum of its arguments, one for each group of a hierarchy, such as Σ 1/(τ² + s²).

    SymPy takes seconds to look for the sign of such a sum, and over one denominator it loses its
    digits. So it is kept whole.
    """

    @classmethod
    def eval(cls, *terms: sp.Expr) -> sp.Expr | None:
        return sp.Add(*terms) if all(term.is_Number for term in terms) else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return sp.Add(*self.args)._eval_evalf(prec)

    def _printed(self, printer: Printer) -> str:
        return f"({printer._print(sp.Add(*self.args, evaluate=False))})"

    _sympystr = _latex = _pythoncode = _numpycode = _mpmathcode = _printed


def _angle(x: sp.Expr) -> sp.Expr:
    return sp.pi * sp.Heaviside(-x, 0)


def _atan2(y: sp.Expr, x: sp.Expr) -> sp.Expr:
    # Dividing by y leaves no jump where x changes sign.
    return sp.Piecewise(
        (sp.pi / 2 - sp.atan(x / y), y > 0),
        (-sp.pi / 2 - sp.atan(x / y), y < 0),
        (_angle(x) + y, True),  # y is 0 here, or else undefined
    )


def _kronecker_delta(i: sp.Expr, j: sp.Expr, within: sp.Tuple | None = None) -> sp.Expr:
    inside = sp.true if within is None else (within[0] <= i) & (i <= within[1])
    return sp.Piecewise((1, sp.Eq(i, j) & inside), (0, True))


def _harmonic(n: sp.Expr, order: sp.Expr | None = None) -> sp.Expr | None:
    if order is None:
        return None
    tail = sp.zeta(order, n + 1)
    return sp.Piecewise((sp.harmonic(n), sp.Eq(order, 1)), (sp.zeta(order) - tail, True))


def _macaulay(x: sp.Expr, start: sp.Expr, power: sp.Expr) -> sp.Expr | None:
    if not power.is_nonnegative:
        return None
    return sp.Piecewise(((x - start) ** power, x >= start), (0, True))


# The same function of real arguments in simpler terms, or None where the rule does not apply.
REWRITES: dict[type[sp.Basic], Callable[..., sp.Basic | None]] = {
    sp.UnevaluatedExpr: lambda x: x,
    sp.log: lambda x, base=None: None if base is None else sp.log(x) / sp.log(base),
    sp.beta: lambda x, y=None: sp.beta(x, x) if y is None else None,
    sp.harmonic: _harmonic,
    sp.atan2: _atan2,
    sp.arg: _angle,
    sp.KroneckerDelta: _kronecker_delta,
    sp.SingularityFunction: _macaulay,
    sp.Rem: lambda x, y: sp.sign(x) * sp.Mod(abs(x), abs(y)),
    sp.asec: lambda x: sp.acos(1 / x),
    sp.acsc: lambda x: sp.asin(1 / x),
    sp.acoth: lambda x: sp.atanh(1 / x),
    sp.asech: lambda x: sp.acosh(1 / x),
    sp.acsch: lambda x: sp.asinh(1 / x),
    sp.erf2: lambda x, y: sp.erf(y) - sp.erf(x),
    sp.digamma: lambda x: sp.polygamma(0, x),
    sp.trigamma: lambda x: sp.polygamma(1, x),
    sp.catalan: lambda n: sp.binomial(2 * n, n) / (n + 1),
    sp.li: lambda x: sp.Ei(sp.log(x)),
    sp.Li: lambda x: sp.Ei(sp.log(x)) - sp.Ei(sp.log(2)),
    cfunctions.expm1: lambda x: sp.exp(x) - 1,
    cfunctions.log1p: lambda x: sp.log(1 + x),
    cfunctions.exp2: lambda x: 2**x,
    cfunctions.log2: lambda x: sp.log(x, 2),
    cfunctions.log10: lambda x: sp.log(x, 10),
    cfunctions.hypot: lambda x, y: sp.sqrt(x**2 + y**2),
    numpy_nodes.logaddexp: lambda x, y: sp.log(sp.exp(x) + sp.exp(y)),
}

# Every route writes these in terms of floor and Piecewise, or drops them.
KINKS: dict[type[sp.Basic], Callable[..., sp.Expr]] = {
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.UnevaluatedExpr: lambda x: x,
    Held: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
    sp.ceiling: lambda x: -sp.floor(-x, evaluate=False),
    sp.frac: lambda x: x - sp.floor(x, evaluate=False),
    sp.Mod: lambda x, period: x - period * sp.floor(x / period, evaluate=False),
    sp.sinc: lambda x: sp.Piecewise((1, sp.Eq(x, 0)), (sp.sin(x) / x, True)),
    sp.KroneckerDelta: lambda x, y: sp.Piecewise((1, sp.Eq(x, y)), (0, True)),
}
