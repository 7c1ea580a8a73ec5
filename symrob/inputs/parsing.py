"""Reading mathematics from text. Python's parser gives the tree; nothing in it is ever run."""

import ast
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping

import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.errors import InputError
from symrob.inputs.expressions import MAX_NUMBER_BITS, as_expression
from symrob.inputs.functions import FUNCTIONS, REWRITES
from symrob.inputs.names import NAME, RAISED, Names, folded

MAX_CHARACTERS = 20_000  # far more than anyone types, and it bounds the time that reading takes

_MAX_ARGUMENT = 10_000  # Its factorial has 36,000 digits, which is within `MAX_NUMBER_BITS`.
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+−]?[0-9]+)?)"
    rf"|(?P<word>{NAME}|`[^`]+`)"
)
_POWER = re.compile(f"(.*?)(⁻?[{RAISED}]+)?")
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


def counted(part: sp.Basic) -> sp.Basic:
    """A condition as 1 where it holds and 0 elsewhere. Anything else stays as it is."""
    is_condition = isinstance(part, Boolean) and not part.is_Symbol
    return sp.Piecewise((1, part), (0, True)) if is_condition else part


def _expit(x: sp.Expr) -> sp.Expr:
    return 1 / (1 + sp.exp(-x))


def _ifelse(condition: sp.Expr, yes: sp.Expr, no: sp.Expr) -> sp.Expr:
    return sp.Piecewise((yes, sp.Ne(condition, 0)), (no, True))


def _pnorm(x: sp.Expr, mean: sp.Expr = sp.S.Zero, sd: sp.Expr = sp.S.One) -> sp.Expr:
    return sp.erfc((mean - x) / (sd * sp.sqrt(2))) / 2


def _dnorm(x: sp.Expr, mean: sp.Expr = sp.S.Zero, sd: sp.Expr = sp.S.One) -> sp.Expr:
    return sp.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * sp.sqrt(2 * sp.pi))


def _logit(p: sp.Expr) -> sp.Expr:
    return sp.log(p / (1 - p))


_FUNCTIONS: dict[str, Callable[..., sp.Basic]] = {
    **{f.__name__: f for f in sorted({*FUNCTIONS, *REWRITES, sp.Piecewise}, key=str)},
    **{f.__name__: _joining(f) for f in (sp.And, sp.Or, sp.Not)},
    **{f.__name__: f for f in (sp.sqrt, sp.cbrt, sp.Rational)},
    "Eq": sp.Eq, "Ne": sp.Ne,
    "abs": sp.Abs, "max": sp.Max, "min": sp.Min, "ln": sp.log, "arctan": sp.atan,
    "rf": sp.rf, "ff": sp.ff, "expit": _expit, "logit": _logit,
    "plogis": _expit, "qlogis": _logit, "pmax": sp.Max, "pmin": sp.Min,  # as R calls them
    "ifelse": _ifelse, "pnorm": _pnorm, "dnorm": _dnorm, "inv_logit": _expit,
}  # fmt: skip
_CONNECTIVES = {"And", "Or", "Not"}
# SymPy would take one more argument for an option.
_MOST_ARGUMENTS = {"sqrt": 1, "cbrt": 1, "Rational": 2, "expit": 1, "logit": 1}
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
    text: str, symbols: Mapping[str, sp.Symbol] | Names, others_are_parameters: bool = False
) -> sp.Basic:
    """The expression that the text spells, in the given symbols. Decimals are exact.

    The symbols' names come before any other meaning, so that a column may be called π or x². A name
    may have indices, as theta[1] and theta.1 do, or stand in backticks. In arithmetic a condition
    counts as 0 or 1.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"An expression may have at most {MAX_CHARACTERS:,} characters. Shorten it."
        )
    names = symbols if isinstance(symbols, Names) else Names(symbols)
    try:
        return _Reader(text, names, others_are_parameters).whole()
    except InputError:
        raise
    except SyntaxError:
        _check_backticks(text, names)
        if re.search(r"\s(and|or|&&|\|\|)\s", text):
            raise InputError(
                f"In {text!r}, join conditions with & or |, as in (x > 1) & (y > 2)."
            ) from None
        raise InputError(
            f"Cannot read {text!r} as mathematics. Check its brackets, and write products with *, "
            "as in 2*theta."
        ) from None
    except RecursionError, MemoryError:
        raise InputError("The expression is nested too deeply. Shorten it.") from None
    except (TypeError, ValueError, AttributeError, ArithmeticError, IndexError) as error:
        raise InputError(f"{text!r} is not a valid formula: {error}") from None


def in_columns(given: object, role: str, names: Names) -> sp.Expr:
    """Text, an expression or a condition, in the symbols of these columns and in parameters."""
    if isinstance(given, str):
        given = names.symbols.get(given) or parse(given, names, others_are_parameters=True)
    expression = as_expression(counted(given), role)
    named = (symbol for symbol in expression.free_symbols if not symbol.is_Dummy)
    return expression.xreplace({symbol: names.find(symbol.name) or symbol for symbol in named})


def _check_backticks(text: str, names: Names, part: str = "") -> None:
    """Refuses text that failed because it holds, bare, a name with a space or a hyphen in it."""
    if bare := [name for name in names.unquoted_in(text) if part in name]:
        name = max(bare, key=len)
        raise InputError(f"In {text!r}, put the name {name!r} in backticks: `{name}`.") from None


class _Reader:
    def __init__(self, text: str, names: Names, others_are_parameters: bool) -> None:
        self._text, self._names, self._others_are_parameters = text, names, others_are_parameters
        self._tokens: dict[str, str] = {}

    def whole(self) -> sp.Basic:
        # Python sees only stand-ins for names and numbers: it would refuse lambda, take µ for μ
        # and round 0.1.
        source = _TOKEN.sub(self._stand_in, self._text.replace("∞", " oo ")).translate(_TYPOGRAPHY)
        if "#" in source or not source.isascii():
            raise SyntaxError
        return self.read(ast.parse(source.strip(), mode="eval").body)

    def _stand_in(self, token: re.Match[str]) -> str:
        word, power = token[0], ""
        if token["word"] and not self._names.find(word) and (parts := _POWER.fullmatch(word)):
            word, raised = parts.groups("")
            power = raised and "**" + unicodedata.normalize("NFKC", raised)
        if not word:
            return power + " "
        self._tokens[key := f"t{len(self._tokens)}"] = word
        return f" {key} {power} "

    def read(self, node: ast.expr, is_base: bool = False) -> sp.Basic:
        match node:
            case ast.Constant(value=int(raised)):
                return sp.Integer(raised)
            case ast.Name(id=key):
                token = self._tokens[key]
                return (
                    _number(token) if re.match(r"\.?[0-9]", token) else self._name(token, is_base)
                )
            case ast.BinOp(op=ast.Pow()):
                return _power(counted(self.read(node.left, is_base=True)), self._term(node.right))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                read = self.read if isinstance(node.op, ast.BitAnd | ast.BitOr) else self._term
                return _OPERATORS[type(node.op)](read(node.left), read(node.right))
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                read = self.read if isinstance(node.op, ast.Invert) else self._term
                return _OPERATORS[type(node.op)](read(node.operand))
            case ast.Compare() if all(type(op) in _OPERATORS for op in node.ops):
                sides = [self._term(side) for side in (node.left, *node.comparators)]
                links = [_OPERATORS[type(op)](*sides[k : k + 2]) for k, op in enumerate(node.ops)]
                return sp.And(*links)
            case ast.Tuple():
                return tuple(map(self.read, node.elts))
            case ast.Call(func=ast.Name(id=key), keywords=[]):
                return self._call(self._tokens[key], list(map(self._argument, node.args)))
        raise SyntaxError

    def _term(self, node: ast.expr) -> sp.Basic:
        return counted(self.read(node))

    def _argument(self, node: ast.expr) -> sp.Basic | tuple[object, ...]:
        """It may be a list, as in hyper([1], [2], x)."""
        if isinstance(node, ast.List):
            return tuple(map(self._argument, node.elts))
        return self.read(node)

    def _name(self, name: str, is_base: bool) -> sp.Basic:
        spelled = _SPELLED.get(folded(name), name)
        if found := self._names.find(name) or self._names.find(spelled):
            return found
        if spelled in _CONSTANTS:
            # Among columns it is far likelier an effect, as in k*e - c.
            if self._others_are_parameters and _CONSTANTS[spelled] is sp.E and not is_base:
                raise InputError(
                    f"There is no column {name!r}. There are: {self._names.listed()}. For Euler's "
                    "number, write exp(1)."
                )
            return _CONSTANTS[spelled]
        _check_backticks(self._text, self._names, name)
        if not self._others_are_parameters:
            known = self._names.listed() or "none"
            raise InputError(f"Unknown name {name!r}. The symbols here are: {known}.")
        self._names.check_parameter(name)
        return sp.Symbol(spelled, real=True)

    def _call(self, name: str, arguments: list[sp.Basic]) -> sp.Basic:
        if name in self._names.symbols or name in _CONSTANTS or name[0].isdigit():
            raise InputError(f"{name}(...) is not a function. Write a product as {name}*(...).")
        if name not in _FUNCTIONS:
            _check_backticks(self._text, self._names, name)
            known = ", ".join(_FUNCTIONS)
            raise InputError(f"Unknown function {name!r}. The known ones are: {known}.")
        if len(arguments) > _MOST_ARGUMENTS.get(name, len(arguments)):
            raise TypeError(f"{name} has too many arguments. Write decimals with a point.")
        if name in _EXPONENTIAL and any(map(_is_huge, arguments[-1:])):
            raise InputError(f"{name}(...) makes too large a number. Write it with exp and log.")
        if _FUNCTIONS[name] in _COSTLY and any(map(_is_huge, arguments)):
            return _FUNCTIONS[name](*arguments, evaluate=False)
        return _FUNCTIONS[name](*(arguments if name in _CONNECTIVES else map(counted, arguments)))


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
