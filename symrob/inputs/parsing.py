"""Reading mathematics from text. Python's parser gives the tree; nothing in it is ever run."""

import ast
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.errors import InputError
from symrob.inputs.expressions import MAX_NUMBER_BITS
from symrob.inputs.functions import FUNCTIONS, REWRITES

MAX_CHARACTERS = 20_000  # far more than anyone types, and it bounds the time that reading takes

_MAX_ARGUMENT = 10_000  # Its factorial has 36,000 digits, which is within `MAX_NUMBER_BITS`.
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+−]?[0-9]+)?)"
    # Accents may come as characters of their own, as in the hat on an estimate.
    r"|(?P<word>(?:[^\W0-9]|⁻)[\w\u0300-\u036f⁻]*)"
)
_POWER = re.compile(f"(.*?)(⁻?[{_RAISED}]+)?")
_TYPOGRAPHY = str.maketrans(
    {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "\u00a0": " ", "\n": " ",
     "\r": " "}
)  # fmt: skip
_SPELLED = {"θ": "theta", "π": "pi"}
_CONSTANTS = {"pi": sp.pi, "E": sp.E, "e": sp.E, "oo": sp.oo, "inf": sp.oo}
_CONSTANTS |= {"True": sp.true, "False": sp.false}


def _joining(connective: Callable[..., Boolean]) -> Callable[..., Boolean]:
    """SymPy would take the 1 and the y of x > 1 & y > 2 for truth values."""

    def joined(*parts: sp.Basic) -> Boolean:
        if not all(isinstance(part, Boolean) and not part.is_Symbol for part in parts):
            raise TypeError("put each condition in brackets, as in (x > 1) & (y > 2).")
        return connective(*parts)

    return joined


_FUNCTIONS: dict[str, Callable[..., sp.Basic]] = {
    **{f.__name__: f for f in sorted({*FUNCTIONS, *REWRITES, sp.Piecewise}, key=str)},
    **{f.__name__: _joining(f) for f in (sp.And, sp.Or, sp.Not)},
    **{f.__name__: f for f in (sp.sqrt, sp.cbrt, sp.Rational)},
    "Eq": sp.Eq, "Ne": sp.Ne,
    "abs": sp.Abs, "max": sp.Max, "min": sp.Min, "ln": sp.log, "arctan": sp.atan,
    "rf": sp.rf, "ff": sp.ff,
}  # fmt: skip
# SymPy would take one more argument for an option.
_MOST_ARGUMENTS = {"sqrt": 1, "cbrt": 1, "Rational": 2}
# SymPy writes these out in full for whole numbers, at a cost that grows with the number.
_COSTLY = {
    sp.gamma, sp.loggamma, sp.digamma, sp.polygamma, sp.harmonic, sp.beta, sp.factorial,
    sp.binomial, sp.RisingFactorial, sp.FallingFactorial, sp.lowergamma, sp.uppergamma, sp.zeta,
    sp.polylog, sp.expint, sp.trigamma,
}  # fmt: skip
# These grow as a power of their last argument, and are written out even if left unevaluated.
_EXPONENTIAL = {"catalan", "exp2", "SingularityFunction"}
_OPERATORS: dict[type, Callable[..., sp.Basic]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: _joining(sp.Not),
    ast.BitAnd: _joining(sp.And), ast.BitOr: _joining(sp.Or),
    ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.Eq: sp.Eq, ast.NotEq: sp.Ne,
}  # fmt: skip


def parse(
    text: str, symbols: Mapping[str, sp.Symbol], others_are_parameters: bool = False
) -> sp.Basic:
    """The expression that the text spells, in the given symbols. Decimals are exact.

    The symbols' names come before any other meaning, so that a column may be called π or x².
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"An expression may have at most {MAX_CHARACTERS:,} characters. Shorten it."
        )
    try:
        return _Reader(symbols, others_are_parameters).whole(text)
    except InputError:
        raise
    except SyntaxError:
        raise InputError(
            f"Cannot read {text!r} as mathematics. Check its brackets, and write products with *, "
            "as in 2*theta."
        ) from None
    except RecursionError, MemoryError:
        raise InputError("The expression is nested too deeply. Shorten it.") from None
    except (TypeError, ValueError, AttributeError, ArithmeticError, IndexError) as error:
        raise InputError(f"{text!r} is not a valid formula: {error}") from None


def _folded(name: str) -> str:
    """One spelling for letters that look the same, such as the micro sign and mu."""
    return "".join(
        letter if letter in _RAISED else unicodedata.normalize("NFKC", letter)
        for letter in unicodedata.normalize("NFC", name)
    )


class _Reader:
    def __init__(self, symbols: Mapping[str, sp.Symbol], others_are_parameters: bool) -> None:
        self._symbols, self._others_are_parameters = symbols, others_are_parameters
        self._tokens: dict[str, str] = {}
        self._alike: dict[str, list[sp.Symbol]] = {}
        for name, symbol in symbols.items():
            self._alike.setdefault(_folded(name), []).append(symbol)

    def whole(self, text: str) -> sp.Basic:
        # Python sees only stand-ins for names and numbers: it would refuse lambda, take µ for μ
        # and round 0.1.
        source = _TOKEN.sub(self._stand_in, text.replace("∞", " oo ")).translate(_TYPOGRAPHY)
        if "#" in source or not source.isascii():
            raise SyntaxError
        return self.read(ast.parse(source.strip(), mode="eval").body)

    def _stand_in(self, token: re.Match[str]) -> str:
        word, power = token[0], ""
        if token["word"] and not self._matching(word) and (parts := _POWER.fullmatch(word)):
            word, raised = parts.groups("")
            power = raised and "**" + unicodedata.normalize("NFKC", raised)
        if not word:
            return power + " "
        self._tokens[key := f"t{len(self._tokens)}"] = word
        return f" {key} {power} "

    def _matching(self, name: str) -> list[sp.Symbol]:
        if name in self._symbols:
            return [self._symbols[name]]
        return self._alike.get(_folded(name), [])

    def read(self, node: ast.expr) -> sp.Basic:
        match node:
            case ast.Constant(value=int(raised)):
                return sp.Integer(raised)
            case ast.Name(id=key):
                token = self._tokens[key]
                return _number(token) if token[0] in "0123456789." else self._name(token)
            case ast.BinOp(op=ast.Pow()):
                return _power(self.read(node.left), self.read(node.right))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](self.read(node.left), self.read(node.right))
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](self.read(node.operand))
            case ast.Compare():
                sides = [self.read(side) for side in (node.left, *node.comparators)]
                links = [_OPERATORS[type(op)](*sides[k : k + 2]) for k, op in enumerate(node.ops)]
                return sp.And(*links)
            case ast.Tuple():
                return tuple(map(self.read, node.elts))
            case ast.Call(func=ast.Name(id=key), keywords=[]):
                return self._call(self._tokens[key], list(map(self._argument, node.args)))
        raise SyntaxError

    def _argument(self, node: ast.expr) -> sp.Basic | tuple[object, ...]:
        """It may be a list, as in hyper([1], [2], x)."""
        if isinstance(node, ast.List):
            return tuple(map(self._argument, node.elts))
        return self.read(node)

    def _name(self, name: str) -> sp.Basic:
        spelled = _SPELLED.get(_folded(name), name)
        if len(found := self._matching(name) or self._matching(spelled)) > 1:
            raise InputError(f"{name} could be {found[0]} or {found[1]}. Rename one of them.")
        if found or spelled in _CONSTANTS:
            return found[0] if found else _CONSTANTS[spelled]
        if not self._others_are_parameters:
            known = ", ".join(self._symbols) or "none"
            raise InputError(f"Unknown name {name!r}. The symbols here are: {known}.")
        return sp.Symbol(spelled, real=True)

    def _call(self, name: str, arguments: list[sp.Basic]) -> sp.Basic:
        if name in self._symbols or name in _CONSTANTS or name[0].isdigit():
            raise InputError(f"{name}(...) is not a function. Write a product as {name}*(...).")
        if name not in _FUNCTIONS:
            known = ", ".join(_FUNCTIONS)
            raise InputError(f"Unknown function {name!r}. The known ones are: {known}.")
        if len(arguments) > _MOST_ARGUMENTS.get(name, len(arguments)):
            raise TypeError(f"{name} has too many arguments. Write decimals with a point.")
        if name in _EXPONENTIAL and any(map(_is_huge, arguments[-1:])):
            raise InputError(f"{name}(...) makes too large a number. Write it with exp and log.")
        if _FUNCTIONS[name] in _COSTLY and any(map(_is_huge, arguments)):
            return _FUNCTIONS[name](*arguments, evaluate=False)
        return _FUNCTIONS[name](*arguments)


def _is_huge(argument: sp.Basic) -> bool:
    return bool(argument.is_Number and abs(argument) > _MAX_ARGUMENT)


def _number(typed: str) -> sp.Rational:
    if re.fullmatch("0[0-9]+", typed):
        raise ValueError(f"{typed} starts with 0. Write thousands without commas.")
    digits, _, exponent = typed.replace("_", "").replace("−", "-").lower().partition("e")
    return sp.Rational(digits) * _power(sp.Integer(10), sp.Integer(exponent or 0))


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    # SymPy would work out 9**9**9 digit by digit.
    factors = base.as_coeff_Mul()[0], *(f.base for f in sp.Mul.make_args(base) if f.is_Pow)
    size = sum((abs(n.p) * n.q).bit_length() - 1 for n in factors if n.is_Rational and n)
    if exponent.is_Rational and size * abs(exponent) > MAX_NUMBER_BITS:
        raise InputError(
            f"The power {exponent} makes too large a number. Write it as exp(... * log(...))."
        )
    return base**exponent
