"""Taking in users' expressions: exact numbers, one symbol to a name, and nothing unknown."""

import math
import sys
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean, BooleanFunction

from symrob.errors import InputError
from symrob.inputs.functions import FUNCTIONS, REWRITES, Derived, Held

MAX_NODES = 50_000  # Each route walks the tree many times, in Python.
MAX_DEPTH = 100  # Those walks recurse, a few frames a level, and Python allows 1,000 frames.
MAX_NUMBER_BITS = 200_000  # about 60,000 digits. Exact arithmetic slows quadratically with more.
MAX_FLOAT_DIGITS = 4_000  # Python will not print an integer of more than 4,300

# The signs of left - right for which a relation holds.
RELATIONS = {
    "<": frozenset({-1}), "<=": frozenset({-1, 0}), "==": frozenset({0}),
    ">": frozenset({1}), ">=": frozenset({0, 1}), "!=": frozenset({-1, 1}),
}  # fmt: skip
_LEAVES = (
    sp.Symbol, sp.Rational, sp.NumberSymbol, type(sp.oo), type(-sp.oo), type(sp.true),
    type(sp.false), Derived, Held,
)  # fmt: skip
_STRUCTURE = (sp.Add, sp.Mul, sp.Pow, sp.Piecewise, ExprCondPair, sp.Rel, sp.And, sp.Or, sp.Tuple)
_WITH_LISTS = (sp.Piecewise, sp.hyper, sp.meijerg, sp.KroneckerDelta, sp.Tuple)
_UNEVALUATED = (sp.Integral, sp.Derivative, sp.Sum, sp.Product, sp.Limit, sp.Subs)
# By the bits in their significands, which SymPy keeps as a Float's precision.
_MACHINE_FLOATS: dict[int, type[np.floating]] = {11: np.float16, 24: np.float32, 53: np.float64}


def as_expression(given: object, role: str) -> sp.Expr:
    """`given` as a SymPy expression in which each float is the decimal that was typed."""
    expression = _sympified(given, role)
    if not isinstance(expression, sp.Expr) or expression.is_Matrix:
        raise InputError(f"The {role} must be a number or a SymPy expression, not {given!r}.")
    return _checked(expression, role)


def as_condition(given: object, role: str) -> Boolean:
    """A condition in exact numbers. A list of them means that all hold."""
    if isinstance(given, list | tuple):
        return sp.And(*(as_condition(part, role) for part in given))
    condition = _sympified(given, role)
    if not isinstance(condition, Boolean) or condition.is_Symbol:
        raise InputError(f"{role} must be a condition such as (0 <= a) & (a < b), not {given!r}.")
    return _checked(condition, role)


def as_relations(condition: Boolean) -> Boolean:
    """A condition that is written with other connectives, in terms of & and | alone."""
    plain = condition.replace(sp.Contains, _membership)
    plain = plain.to_nnf(False) if isinstance(plain, BooleanFunction) else plain
    if plain == condition:
        raise _unreadable(condition)
    return plain


def _membership(x: sp.Expr, where: sp.Set) -> Boolean:
    if not hasattr(where, "as_relational"):
        raise _unreadable(sp.Contains(x, where, evaluate=False))
    return where.as_relational(x)


def _unreadable(condition: Boolean) -> InputError:
    return InputError(f"Cannot read the condition {condition}. Write it with <, <=, Eq, & and |.")


def with_exact_numbers(given: sp.Basic, role: str) -> sp.Basic:
    """Any SymPy object, with each float as the decimal that was typed."""
    return given.xreplace({number: _decimal(number, role) for number in given.atoms(sp.Float)})


def is_random(given: object) -> bool:
    # Nobody holds a random variable without having imported sympy.stats, which is slow to load.
    stats = sys.modules.get("sympy.stats.rv")
    return stats is not None and isinstance(given, sp.Basic) and given.has(stats.RandomSymbol)


def _sympified(given: object, role: str) -> sp.Basic:
    if isinstance(given, str):
        raise InputError(f"The {role} is the text {given!r}. Write it as a SymPy expression.")
    if given is np.ma.masked:  # SymPy would read it as 0.
        raise InputError(f"The {role} is a masked entry. Fill it in.")
    if isinstance(given, Decimal):
        return _exact(given, role) if given.is_finite() else sp.sympify(float(given))
    try:
        return sp.sympify(given, strict=True)
    except sp.SympifyError:
        raise InputError(
            f"The {role} must be a number or a SymPy expression, not a {type(given).__name__}. "
            "Build it from SymPy symbols and functions (sympy.exp, not math.exp)."
        ) from None


def _checked(expression: sp.Basic, role: str) -> sp.Basic:
    """`_admitted`, once it is known to be small enough for that."""
    stack, count = [(expression, 0)], 0
    while stack:
        node, depth = stack.pop()
        count += 1
        if count > MAX_NODES or depth > MAX_DEPTH:
            raise InputError(
                f"The {role} is too large: the limits are {MAX_NODES:,} terms and {MAX_DEPTH} "
                "levels of nesting. Shorten it, for instance by using a sufficient statistic."
            )
        stack += [(argument, depth + 1) for argument in node.args]
    return _admitted(expression, role)


def _admitted(node: sp.Basic, role: str) -> sp.Basic:
    """The node in exact numbers and in terms of the allow-list. Anything else is refused."""
    if node.is_Float:
        return _decimal(node, role)
    if node.is_Rational and max(abs(node.p), node.q).bit_length() > MAX_NUMBER_BITS:
        raise _too_long(role)
    if isinstance(node, _LEAVES):
        return node
    if isinstance(node, _UNEVALUATED):
        return _evaluated(node, role)
    if isinstance(node, sp.re | sp.im | sp.conjugate):
        return _real_part(node, role)
    if isinstance(node, ExprCondPair) and node.cond.is_Symbol:
        raise _unreadable(node.cond)
    if isinstance(node, BooleanFunction) and any(part.is_Symbol for part in node.args):
        raise _unreadable(node)
    if isinstance(node, BooleanFunction | sp.Contains) and not isinstance(node, sp.And | sp.Or):
        return _admitted(as_relations(node), role)
    if not (isinstance(node, _STRUCTURE) or node.func in FUNCTIONS or node.func in REWRITES):
        raise _refusal(node, role)
    if not isinstance(node, _WITH_LISTS) and any(isinstance(a, sp.Tuple) for a in node.args):
        raise InputError(f"The {role} holds {node}, with a list where a number belongs. Mend it.")
    arguments = tuple(_admitted(argument, role) for argument in node.args)
    try:
        if arguments != node.args:
            # With new arguments, SymPy may turn it into something else.
            return _admitted(node.func(*arguments), role)
        simpler = REWRITES[node.func](*arguments) if node.func in REWRITES else None
    except InputError:
        raise
    except (TypeError, ValueError, ZeroDivisionError, NotImplementedError) as error:
        raise InputError(f"The {role} holds {node}, which SymPy cannot evaluate: {error}") from None
    if simpler is not None:
        return _admitted(simpler, role)
    if node.func in REWRITES and node.func not in FUNCTIONS:
        raise _refusal(node, role)
    return node


def _real_part(node: sp.Expr, role: str) -> sp.Expr:
    """SymPy writes re, im and conjugate of symbols that were not declared to be real."""
    argument = _admitted(node.args[0], role)
    # A denominator that may vanish keeps SymPy from calling a quotient real.
    parts = argument.xreplace(_made_real(argument)).as_numer_denom()
    if not all(part.is_extended_real for part in parts):
        raise InputError(
            f"The {role} holds {node}, and {argument} may not be real. symrob has no complex "
            "numbers: write it in real functions, with Piecewise if need be."
        )
    return sp.S.Zero if isinstance(node, sp.im) else argument


def _made_real(expression: sp.Basic) -> dict[sp.Symbol, sp.Dummy]:
    return {s: sp.Dummy(real=True) for s in symbols_of(expression) if not s.is_real}


def _refusal(node: sp.Basic, role: str) -> InputError:
    if is_random(node):
        held = f"the random variable {node}. A random variable serves only as a prior"
        held += ": give it as prior=, and write the state's symbol here."
    elif isinstance(node, AppliedUndef):
        held = f"the unknown function {node.func}. Write it out in terms of SymPy's own functions."
    elif isinstance(node, sp.DiracDelta):
        held = f"{node}. Give a point mass as a part of its own in a symrob.Mixture."
    elif node in (sp.nan, sp.zoo, sp.I):
        held = f"{node}, which is not a real number. Check its terms."
    elif isinstance(node, Boolean):
        return _unreadable(node)
    else:
        held = f"{node}, and symrob cannot evaluate {type(node).__name__}. Write it with plain "
        held += "symbols and other functions or, for finitely many states, as a table."
    return InputError(f"The {role} holds {held}")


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
    if isinstance(node, sp.Derivative):
        # Its variables are real, whatever they were declared to be.
        real = _made_real(node)
        node = node.func(_checked(node.expr, role), *node.variable_count)
        done = node.xreplace(real).doit().xreplace({dummy: s for s, dummy in real.items()})
    else:
        done = node.doit() if short or isinstance(node, sp.Subs) else node
    if done.has(*_UNEVALUATED):
        remedy = "Evaluate it first, with .doit()."
        raise InputError(f"The {role} holds an unevaluated {type(node).__name__}. {remedy}")
    return _checked(done, role)


def _decimal(number: sp.Float, role: str) -> sp.Rational:
    """The shortest decimal that gives a machine's float, and the digits that any other shows."""
    _, _, exponent, length = number._mpf_
    if abs(exponent + length) > MAX_NUMBER_BITS:
        raise _too_long(role)
    if number._prec > MAX_FLOAT_DIGITS * math.log2(10):
        raise InputError(
            f"The {role} holds a Float of more than {MAX_FLOAT_DIGITS:,} digits, which is the "
            "limit. Round it with .evalf(), or write the exact number that it stands for."
        )
    kind = _MACHINE_FLOATS.get(number._prec)
    if kind and np.finfo(kind).minexp < exponent + length <= np.finfo(kind).maxexp:
        return _exact(Decimal(str(kind(float(number)))), role)
    return _exact(Decimal(str(number)), role)


def _exact(number: Decimal, role: str) -> sp.Rational:
    if (abs(number.adjusted()) + len(number.as_tuple().digits)) * math.log2(10) > MAX_NUMBER_BITS:
        raise _too_long(role)
    return sp.Rational(*number.as_integer_ratio())


def symbols_of(expression: sp.Basic) -> set[sp.Symbol]:
    found = expression.atoms(sp.Symbol, Derived)
    bound = {s for node in found if isinstance(node, Derived) for s in node.bound_symbols}
    return {node for node in found if node.is_Symbol} - bound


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


def _name(symbol: sp.Symbol) -> sp.Dummy | str:
    return symbol if symbol.is_Dummy else symbol.name


def _is_plain(symbol: sp.Symbol, **assumptions: bool) -> bool:
    return bool(symbol == sp.Symbol(symbol.name, **assumptions))


def declared_range(symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The closed hull of the values that the symbol's assumptions allow."""
    lower = sp.S.Zero if symbol.is_nonnegative else -sp.oo
    return lower, sp.S.Zero if symbol.is_nonpositive else sp.oo


def as_interval(domain: object) -> sp.Interval:
    """A SymPy interval or a pair of ends, as an interval with exact ends."""
    flags = domain.args[2:] if isinstance(domain, sp.Interval) else ()
    ends = domain.args[:2] if isinstance(domain, sp.Interval) else domain
    if isinstance(ends, tuple | list) and len(ends) == 2:
        found = sp.Interval(*(as_expression(end, "end of the domain") for end in ends), *flags)
        if isinstance(found, sp.Interval):
            return found
    raise InputError(
        f"The domain {domain} is not an interval. Give it as (lower, upper), with lower < upper."
    )
