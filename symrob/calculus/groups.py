"""Telling a sum over the groups of a hierarchy, which no route should put over one denominator."""

from functools import lru_cache

import sympy as sp

MAX_DENOMINATORS = 3  # Over more than these, a numerator loses digits and is hard to bound.


@lru_cache(maxsize=2**14)
def is_group_sum(node: sp.Basic) -> bool:
    if not node.is_Add or len(node.args) <= MAX_DENOMINATORS:
        return False
    factors = (factor for term in node.args for factor in sp.Mul.make_args(term))
    powers = (f for f in factors if f.is_Pow and f.exp.is_Rational and f.exp.p < 0)
    return len({f.base for f in powers if f.base.is_Add}) > MAX_DENOMINATORS
