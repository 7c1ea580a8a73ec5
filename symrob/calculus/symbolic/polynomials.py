"""SymPy's polynomial algebra, kept away from powers that it would read as a huge degree.

To SymPy exp(0.2744) is exp(1/1250) to the power 343, and factoring that does not end. Here such a
power is a symbol of its own while the algebra runs.
"""

from collections.abc import Callable

import sympy as sp

_MAX_DEGREE = 12  # Lower powers, such as exp(2) beside exp(1), are worth factoring.


def _shielded(operation: Callable[..., sp.Expr]) -> Callable[..., sp.Expr]:
    def run(*expressions: sp.Expr) -> sp.Expr:
        symbols = {
            power: sp.Dummy(positive=power.is_positive)
            for power in sp.ordered(sp.Tuple(*expressions).atoms(sp.exp, sp.Pow))
            if _has_high_degree(*power.as_base_exp())
        }
        found = sp.sympify(operation(*(e.xreplace(symbols) for e in expressions)))
        return found.xreplace({symbol: power for power, symbol in symbols.items()})

    return run


def _has_high_degree(base: sp.Expr, exponent: sp.Expr) -> bool:
    if exponent.is_Integer and base is not sp.E:
        return False
    terms = sp.Add.make_args(exponent.expand())
    return any(abs(term.as_coeff_Mul(rational=True)[0].p) > _MAX_DEGREE for term in terms)


factor = _shielded(sp.factor)
cancel = _shielded(sp.cancel)
apart = _shielded(sp.apart)
gcd = _shielded(lambda *polynomials: sp.gcd_list(polynomials))
factor_list = _shielded(lambda polynomial, x: sp.Tuple(*sp.factor_list(polynomial, x)[1]))
