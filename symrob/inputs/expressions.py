"""Taking in users' expressions: exact numbers, one symbol to a name, and nothing unknown."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from symrob.errors import InputError

MAX_NODES = 50_000
MAX_DEPTH = 100
MAX_NUMBER_BITS = 200_000

# The signs of left - right for which a relation holds.
RELATIONS = {
    "<": frozenset({-1}), "<=": frozenset({-1, 0}), "==": frozenset({0}),
    ">": frozenset({1}), ">=": frozenset({0, 1}), "!=": frozenset({-1, 1}),
}  # fmt: skip
_UNSUPPORTED = (sp.Integral, sp.Derivative, sp.Sum, sp.Product, sp.Limit, sp.Subs)


def as_expression(given: Any, role: str) -> sp.Expr:
    """`given` as a SymPy expression in which each float is the decimal that was typed."""
    expression = _sympified(given, role)
    if not isinstance(expression, sp.Expr) or expression.is_Matrix:
        raise InputError(f"The {role} must be a number or a SymPy expression, not {given!r}.")
    return _checked(expression, role)


def as_condition(given: Any, role: str) -> Boolean:
    if isinstance(given, list | tuple):
        return sp.And(*(as_condition(part, role) for part in given))
    condition = _sympified(given, role)
    if not isinstance(condition, Boolean) or condition.is_Symbol:
        raise InputError(f"{role} must be a condition such as (0 <= a) & (a < b), not {given!r}.")
    return _checked(condition, role)


def _sympified(given: Any, role: str) -> sp.Basic:
    if isinstance(given, str):
        raise InputError(f"The {role} is the text {given!r}. Write it as a SymPy expression.")
    if isinstance(given, Decimal):
        return sp.Rational(str(given))
    try:
        return sp.sympify(given, strict=True)
    except sp.SympifyError:
        raise InputError(
            f"The {role} must be a number or a SymPy expression, not a {type(given).__name__}. "
            "Build it from SymPy symbols and functions (sympy.exp, not math.exp)."
        ) from None


def _checked(expression: sp.Basic, role: str) -> Any:
    replacements: dict[sp.Basic, sp.Basic] = {}
    stack, count = [(expression, 0)], 0
    while stack:
        node, depth = stack.pop()
        count += 1
        if count > MAX_NODES or depth > MAX_DEPTH:
            raise InputError(
                f"The {role} is too large: the limits are {MAX_NODES:,} terms and {MAX_DEPTH} "
                "levels of nesting. Shorten it, for instance by using a sufficient statistic."
            )
        if isinstance(node, _UNSUPPORTED):
            replacements[node] = _evaluated(node, role)
            continue
        if node.is_Float:
            replacements[node] = _decimal(node, role)
        elif not node.args or isinstance(node, sp.Function):
            _check_node(node, role)
        stack += [(argument, depth + 1) for argument in node.args]
    return expression.xreplace(replacements) if replacements else expression


def _check_node(node: sp.Basic, role: str) -> None:
    if isinstance(node, AppliedUndef):
        raise InputError(
            f"The {role} holds the unknown function {node.func}. "
            "Write it out in terms of SymPy's own functions."
        )
    if isinstance(node, sp.DiracDelta):
        raise InputError(f"The {role} holds {node}. Give point masses with symrob.Mixture.")
    if node in (sp.nan, sp.zoo, sp.I):
        raise InputError(f"The {role} holds {node}, which is not a real number. Check its terms.")
    if node.is_Rational and max(abs(node.p), node.q).bit_length() > MAX_NUMBER_BITS:
        raise _too_long(role)


def _too_long(role: str) -> InputError:
    digits = int(MAX_NUMBER_BITS * math.log10(2))
    return InputError(
        f"The {role} holds a number of more than {digits:,} digits, which is the limit. "
        "Drop constant factors, or write them as exp(...)."
    )


def _evaluated(node: sp.Basic, role: str) -> sp.Expr:
    """Finite sums, finite products and derivatives are written out."""
    short = isinstance(node, sp.Sum | sp.Product) and all(
        (upper - lower).is_Integer and upper - lower < MAX_NODES for _, lower, upper in node.limits
    )
    if short or isinstance(node, sp.Derivative | sp.Subs):
        done = node.doit()
        if not isinstance(done, _UNSUPPORTED):
            return _checked(done, role)
    if isinstance(node, sp.Derivative):
        _checked(node.expr, role)
    raise InputError(
        f"The {role} holds an unevaluated {type(node).__name__}. Evaluate it first, with .doit()."
    )


def _decimal(number: sp.Float, role: str) -> sp.Rational:
    _, _, exponent, length = number._mpf_
    if abs(exponent + length) > MAX_NUMBER_BITS:
        raise _too_long(role)
    double = number._prec == 53 and abs(exponent + length) < 1000
    return sp.Rational(repr(float(number)) if double else str(number))


def symbols_of(expression: sp.Basic) -> set[sp.Symbol]:
    return set(expression.atoms(sp.Symbol))


def unify(
    expressions: Iterable[sp.Basic], known: Iterable[sp.Symbol] = ()
) -> dict[sp.Symbol, sp.Symbol]:
    """Replacements that leave one symbol for each name. The `known` symbols are kept.

    A plain symbol is the same as a real one of its name. Other clashes are refused, since SymPy
    may already have simplified an expression under an assumption that the other does not share.
    """
    chosen = {_name(symbol): symbol for symbol in known}
    replacements = {}
    found = set().union(*map(symbols_of, expressions))
    for symbol in sorted(found, key=lambda s: (s.name, -len(s.assumptions0))):
        if symbol.is_extended_real is False:
            raise InputError(f"The symbol {symbol} is declared not to be real. Make it real=True.")
        kept = chosen.setdefault(_name(symbol), symbol)
        if kept != symbol:
            if not (_is_plain(symbol) or (_is_plain(kept) and _is_plain(symbol, real=True))):
                raise InputError(
                    f"There are two different symbols named {symbol}: {sp.srepr(kept)} and "
                    f"{sp.srepr(symbol)}. Create it once, and use that one everywhere."
                )
            replacements[symbol] = kept
    return replacements


def _name(symbol: sp.Symbol) -> Any:
    return symbol if symbol.is_Dummy else symbol.name


def _is_plain(symbol: sp.Symbol, **assumptions: bool) -> bool:
    return bool(symbol == sp.Symbol(symbol.name, **assumptions))


def declared_range(symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The closed hull of the values that the symbol's assumptions allow."""
    return (
        sp.S.Zero if symbol.is_nonnegative else -sp.oo,
        sp.S.Zero if symbol.is_nonpositive else sp.oo,
    )


def as_interval(domain: Any) -> sp.Interval:
    flags = domain.args[2:] if isinstance(domain, sp.Interval) else ()
    ends = domain.args[:2] if isinstance(domain, sp.Interval) else domain
    if isinstance(ends, tuple | list) and len(ends) == 2:
        found = sp.Interval(*(as_expression(end, "end of the domain") for end in ends), *flags)
        if isinstance(found, sp.Interval):
            return found
    raise InputError(
        f"The domain {domain} is not an interval. Give it as (lower, upper), with lower < upper."
    )
