"""An integrand that the rules have left, in a form that keeps its digits in doubles."""

from functools import lru_cache

import sympy as sp

from symrob.inputs.functions import GroupSum


@lru_cache(maxsize=256)
def stable(integrand: sp.Expr, scales: frozenset[sp.Symbol]) -> sp.Expr:
    """With the poles cancelled that its exponents have where one of the `scales` is 0.

    Given one group's effect θ, a hierarchy has -θ²/τ² + (θ/τ² + b)² / (1/τ² + c) in its exponent.
    """
    factors = sp.Mul.make_args(integrand)
    terms = [term for f in factors if isinstance(f, sp.exp) for term in _terms(f.exp)]
    poles = {p for p in sp.Tuple(*terms).atoms(sp.Pow) if p.base in scales and p.exp.is_negative}
    singular = [term for term in terms if term.has(*poles)] if poles else []
    if not any(p.exp.is_negative and p.base.has(*poles) for p in sp.Tuple(*singular).atoms(sp.Pow)):
        return integrand
    parts: dict[sp.Expr, sp.Dummy] = {}

    def outline(node: sp.Expr) -> sp.Expr:
        """With a symbol for each part that has no pole."""
        if node in poles or node.is_Atom:
            return node
        if node.has(*poles) and isinstance(node, sp.Add | GroupSum):
            regular = sp.Add(*(term for term in node.args if not term.has(*poles)))
            return outline(regular) + sp.Add(*(outline(t) for t in node.args if t.has(*poles)))
        if node.has(*poles) and (node.is_Mul or (node.is_Pow and node.exp.is_Integer)):
            return node.func(*map(outline, node.args))
        if node.is_polynomial():  # These are what cancels.
            return node
        return parts.setdefault(node, sp.Dummy(real=True))

    above, below = sp.fraction(sp.cancel(sp.Add(*map(outline, singular))))
    unit = max(map(abs, below.as_coefficients_dict().values()))  # so that neither overflows
    joined = ((above / unit) / (below / unit)).xreplace({x: part for part, x in parts.items()})
    regular = sp.Add(*(term for term in terms if term not in singular))
    rest = (f for f in factors if not isinstance(f, sp.exp))
    return sp.Mul(*rest, *(sp.exp(exponent, evaluate=False) for exponent in (joined, regular)))


def _terms(total: sp.Expr) -> list[sp.Expr]:
    factor, rest = total.as_coeff_Mul()
    if not isinstance(rest, sp.Add | GroupSum):
        return [total]
    return [term for part in rest.args for term in _terms(factor * part)]
