"""Reading mathematics from text. Python's parser gives the tree; nothing in it is ever run."""

import ast
import io
import keyword
import operator
import tokenize
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import sympy as sp

from symrob.errors import InputError
from symrob.inputs.expressions import MAX_NUMBER_BITS

MAX_CHARACTERS = 20_000

_MAX_ARGUMENT = 10_000
_PREFIX = "_name_"
_TYPOGRAPHY = str.maketrans(
    {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "θ": "theta", "π": "pi",
     "∞": "oo", "²": "**2", "³": "**3", "\u00a0": " ", "\n": " ", "\r": " "}
)  # fmt: skip
_CONSTANTS = {
    "pi": sp.pi,
    "E": sp.E,
    "e": sp.E,
    "oo": sp.oo,
    "inf": sp.oo,
    "True": sp.true,
    "False": sp.false,
}
_NAMES = """
    Abs Max Min sign Heaviside Piecewise floor ceiling exp log sqrt cbrt
    sin cos tan cot sec csc sinc asin acos atan sinh cosh tanh sech asinh acosh atanh
    erf erfc erfi erfinv Ei Si Ci expint LambertW zeta polylog elliptic_k elliptic_e airyai airybi
    besseli besselj besselk bessely And Or Not Eq Ne Rational
"""
_GROWING = "gamma loggamma digamma beta factorial binomial lowergamma uppergamma"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sp, name) for name in (_NAMES + _GROWING).split()},
    **{"abs": sp.Abs, "max": sp.Max, "min": sp.Min, "ln": sp.log, "arctan": sp.atan},
}
# SymPy writes these out in full for whole numbers, at a cost that grows with the number.
_COSTLY = {*_GROWING.split(), "zeta", "polylog", "expint"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: sp.Not,
    ast.BitAnd: sp.And, ast.BitOr: sp.Or,
    ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.Eq: sp.Eq, ast.NotEq: sp.Ne,
}  # fmt: skip


def parse(text: str, symbols: Mapping[str, sp.Symbol], others_are_parameters: bool = False) -> Any:
    """The expression that the text spells, in the given symbols. Decimals are exact."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"An expression may have at most {MAX_CHARACTERS:,} characters. Shorten it."
        )
    try:
        source = _with_plain_names(text.translate(_TYPOGRAPHY).strip())
        return _Reader(source, symbols, others_are_parameters).read(
            ast.parse(source, mode="eval").body
        )
    except InputError:
        raise
    except (SyntaxError, tokenize.TokenError):
        raise InputError(
            f"Cannot read {text!r} as mathematics. Check its brackets, and write products with *, "
            "as in 2*theta."
        ) from None
    except (RecursionError, MemoryError):
        raise InputError("The expression is nested too deeply. Shorten it.") from None
    except (TypeError, ValueError, AttributeError, ArithmeticError, IndexError) as error:
        raise InputError(f"{text!r} is not a valid formula: {error}") from None


def _with_plain_names(text: str) -> str:
    """Names that Python keeps for itself, such as lambda, are ordinary names in mathematics."""
    words = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            raise SyntaxError
        words.append(_PREFIX * keyword.iskeyword(token.string) + token.string)
    return " ".join(words).strip()


class _Reader:
    def __init__(self, source: str, symbols: Mapping[str, sp.Symbol], open_ended: bool) -> None:
        self._open_ended = open_ended
        self._source = source.encode()
        self._names = {**_CONSTANTS, **symbols}
        self._symbols = ", ".join(symbols) or "none"

    def read(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float()):
                return self._number(node)
            case ast.Name(id=name):
                return self._name(name.removeprefix(_PREFIX))
            case ast.BinOp(op=ast.Pow()):
                return _power(self.read(node.left), self.read(node.right))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](self.read(node.left), self.read(node.right))
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](self.read(node.operand))
            case ast.Compare():
                sides = [self.read(side) for side in (node.left, *node.comparators)]
                links = [_OPERATORS[type(op)](*sides[k : k + 2]) for k, op in enumerate(node.ops)]
                return reduce(sp.And, links)
            case ast.Tuple():
                return tuple(map(self.read, node.elts))
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(name.removeprefix(_PREFIX), [self.read(a) for a in node.args])
        raise SyntaxError

    def _number(self, node: ast.Constant) -> sp.Rational:
        if isinstance(node.value, int):
            return sp.Integer(node.value)
        typed = (
            self._source[node.col_offset : node.end_col_offset].decode().replace("_", "").lower()
        )
        digits, _, exponent = typed.partition("e")
        return sp.Rational(digits) * _power(sp.Integer(10), sp.Integer(exponent or 0))

    def _name(self, name: str) -> sp.Basic:
        if name not in self._names and self._open_ended:
            return sp.Symbol(name, real=True)
        if name not in self._names:
            raise InputError(f"Unknown name {name!r}. The symbols here are: {self._symbols}.")
        return self._names[name]

    def _call(self, name: str, arguments: list[Any]) -> Any:
        if name in self._names:
            raise InputError(f"{name}(...) is not a function. Write a product as {name}*(...).")
        if name not in _FUNCTIONS:
            raise InputError(
                f"Unknown function {name!r}. The known ones are: {', '.join(_FUNCTIONS)}."
            )
        if name in _COSTLY and any(a.is_Number and abs(a) > _MAX_ARGUMENT for a in arguments):
            return _FUNCTIONS[name](*arguments, evaluate=False)
        return _FUNCTIONS[name](*arguments)


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    # SymPy would work out 9**9**9 digit by digit.
    size = sum(
        (abs(n.p) * n.q).bit_length() - 1
        for n in (base.as_coeff_Mul()[0], *(f.base for f in sp.Mul.make_args(base) if f.is_Pow))
        if n.is_Rational and n
    )
    if exponent.is_Rational and size * abs(exponent) > MAX_NUMBER_BITS:
        raise InputError(
            f"The power {exponent} makes too large a number. Write it as exp(... * log(...))."
        )
    return base**exponent
