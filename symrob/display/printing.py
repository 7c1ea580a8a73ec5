"""One description of an object, printed as plain text, Markdown or LaTeX."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple, Protocol

import sympy as sp
from mpmath import libmp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from symrob.time_limit import showing

_SAFE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?")
_FARTHEST_PLACE = 6  # More zeros than these are harder to count than an exponent is to read.
_LONGEST_NUMBER = 10**12  # A longer numerator or denominator says less than the digits do.
_MOST_BITS = 14_000  # Python refuses to write out an integer of more than 4,300 digits.
_LAST_GLYPH = "\u017e"  # pdflatex's default fonts end with the accented Latin letters.
_GUARD_DIGITS = 20  # so that rounding twice gives what rounding once would
_PERCENT_DIGITS = 3  # as in 10.9%, which is all that a sentence needs
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    **{c: "\\" + c for c in "&%$#_{}"},
    "Δ": r"$\Delta$", "Ψ": r"$\Psi$", "θ": r"$\theta$", "ε": r"$\varepsilon$", "λ": r"$\lambda$",
    "π": r"$\pi$", "≈": r"$\approx$", "×": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$",
    "∞": r"$\infty$", "−": "$-$", "→": r"$\to$", "–": "--", "…": r"\dots{}",
    "∪": r"$\cup$", "±": r"$\pm$",
}  # fmt: skip


# SymPy's printers also take Python's numbers, a name, and a tuple of any of these.
type Formula = "sp.Basic | Decimal | float | str | tuple[Formula, ...]"


class BinaryFloat(Protocol):
    """A number that mpmath can read: its sign, significand, exponent and length in bits."""

    @property
    def _mpf_(self) -> tuple[int, int, int, int]: ...


class Math(NamedTuple):
    """A formula inside a line of text."""

    expression: Formula


class Line:
    """Words and formulas. Words stay words in every format, whatever characters they hold."""

    def __init__(self, *parts: str | Math | Line) -> None:
        self.parts: list[str | Math] = [
            piece for part in parts for piece in (part.parts if isinstance(part, Line) else [part])
        ]

    def _render(self, words: Callable[[str], str], formula: Callable[[Formula], str]) -> str:
        pieces = (words(p) if isinstance(p, str) else formula(p.expression) for p in self.parts)
        return "".join(pieces)

    def __str__(self) -> str:
        return self._render(str, plain)

    def markdown(self) -> str:
        return self._render(markdown_text, _inline)

    def latex(self) -> str:
        return self._render(latex_text, _inline)


def _inline(expression: Formula) -> str:
    return f"${latex(expression)}$"


class Displayed(ABC):
    """Gives an object its terminal and Jupyter displays from one list of lines."""

    @abstractmethod
    def lines(self) -> list[Line]: ...

    def __repr__(self) -> str:
        with showing():
            return "\n".join(map(str, self.lines()))

    def _repr_markdown_(self) -> str:
        with showing():
            return "  \n".join(line.markdown() for line in self.lines())


def joined(lines: Iterable[Line], separator: str) -> Line:
    return Line(*[part for line in lines for part in (separator, line)][1:])


def is_short(expression: sp.Expr, characters: int = 160) -> bool:
    """Whether a reader would rather see the expression than its digits."""
    longest = max((max(abs(n.p), n.q) for n in expression.atoms(sp.Rational)), default=0)
    return longest < _LONGEST_NUMBER and len(plain(expression)) <= characters


def markdown_text(text: str) -> str:
    # Numeric entities are the only escape that both Markdown and MathJax leave alone.
    return re.sub(r"[\\`*_\[\]<>&$|~#\n]", lambda found: f"&#{ord(found.group())};", text)


def latex_text(text: str) -> str:
    # pdflatex stops at a character that it has no glyph for, so those are given by number.
    return "".join(_LATEX_ESCAPES.get(c, c if c <= _LAST_GLYPH else _code_point(c)) for c in text)


def _code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def to_digits(number: BinaryFloat, digits: int) -> sp.Float:
    """A Float that prints as the number's correctly rounded decimal."""
    bits = libmp.dps_to_prec(digits)
    nearest, decimal = libmp.mpf_pos(number._mpf_, bits, "n"), libmp.to_str(number._mpf_, digits)
    if libmp.to_str(nearest, digits) != decimal:  # rounding to binary crossed a decimal midpoint
        nearest = libmp.from_str(decimal, bits, "n")
    return sp.Float._new(nearest, bits, zero=False)


def _without_padding(text: str, number: sp.Float) -> str:
    """mpmath writes 48 to two digits as 48.0, which claims a third."""
    whole = re.match(r"-?(\d+)\.0(?!\d)", text)
    padded = whole and len(whole[1]) >= libmp.prec_to_dps(number._prec)
    return text.replace(".0", "", 1) if padded else text


def _positional(number: Decimal) -> str | None:
    """With all of its zeros, unless too many of them only mark the place."""
    if max(int(number.as_tuple().exponent), -number.adjusted()) > _FARTHEST_PLACE:
        return None if number else "0"
    return f"{number or abs(number):f}"


class _Plain(StrPrinter):
    def _print_Float(self, number: sp.Float) -> str:
        return _without_padding(super()._print_Float(number), number)

    def _print_Decimal(self, number: Decimal) -> str:
        return _positional(number) or f"{number:e}"

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return str(symbol.name)

    def _print_Interval(self, interval: sp.Interval) -> str:
        left, right = "[("[bool(interval.left_open)], "])"[bool(interval.right_open)]
        return f"{left}{self._print(interval.start)}, {self._print(interval.end)}{right}"

    def _print_Union(self, union: sp.Union) -> str:
        return " ∪ ".join(map(self._print, _in_order(union)))

    def _print_EmptySet(self, _: sp.Set) -> str:
        return "∅"

    def _print_Equality(self, equation: sp.Eq) -> str:
        return f"{self._print(equation.lhs)} = {self._print(equation.rhs)}"


class _Latex(LatexPrinter):
    def _print_Float(self, number: sp.Float) -> str:
        return _without_padding(super()._print_Float(number), number)

    def _print_Decimal(self, number: Decimal) -> str:
        digits, _, power = f"{number:e}".partition("e")
        return _positional(number) or rf"{digits} \cdot 10^{{{int(power)}}}"

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol.name in _MATH_NAMES:
            return _MATH_NAMES[symbol.name]
        if _SAFE_NAME.fullmatch(symbol.name):
            return str(super()._print_Symbol(symbol, style))
        # MathJax and LaTeX agree on \mathrm and on these escapes, but not on those inside \text.
        escaped = (_MATH_ESCAPES.get(c, c if c.isascii() else _code_point(c)) for c in symbol.name)
        return rf"\mathrm{{{''.join(escaped)}}}"

    _print_Dummy = _print_Symbol

    def _print_Union(self, union: sp.Union) -> str:
        return r" \cup ".join(map(self._print, _in_order(union)))


_MATH_NAMES = {
    "epsilon": r"\varepsilon", "epsilon_0": r"\varepsilon_0", "lower": r"\text{lower end}",
    "upper": r"\text{upper end}", "θ": r"\theta ", "μ": r"\mu ", "σ": r"\sigma ", "λ": r"\lambda ",
}  # fmt: skip
_MATH_ESCAPES = {
    "\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", " ": r"\ ", "<": r"{<}", ">": r"{>}",
    "`": "'", "\n": r"\ ", **{c: "\\" + c for c in "&%$#_{}"}, **_MATH_NAMES,
}  # fmt: skip


def _in_order(union: sp.Union) -> list[sp.Set]:
    return list(union.args) if union.free_symbols else sorted(union.args, key=lambda part: part.inf)


def plain(expression: Formula) -> str:
    return str(_Plain({"full_prec": False}).doprint(_printable(expression)))


def latex(expression: Formula) -> str:
    printer = _Latex({"full_prec": False, "inv_trig_style": "full"})
    return str(printer.doprint(_printable(expression)))


def _printable(expression: Formula) -> Formula:
    if not isinstance(expression, sp.Basic):
        return expression
    fractions = expression.atoms(sp.Rational)
    huge = (n for n in fractions if max(abs(n.p), n.q).bit_length() > _MOST_BITS)
    return expression.xreplace({n: n.evalf(15) for n in huge})


def rounded(expression: sp.Basic, digits: int = 6) -> sp.Basic:
    """The expression with its long numbers cut down to a few digits."""
    if not isinstance(expression, sp.Basic):
        return expression
    long = [n for n in expression.atoms(sp.Float, sp.Rational) if n.is_Float or n.q > 10**digits]
    short = {n: to_digits(sp.Float(n, digits + _GUARD_DIGITS), digits) for n in long}
    with sp.evaluate(not expression.has(sp.Max, sp.Min)):
        return expression.xreplace(short)


def share(size: sp.Expr) -> Line:
    """A probability as a percentage, unless it is a formula."""
    if not size.is_Number:
        return Line("a share ", Math(size))
    known = len(str(size).partition("e")[0].replace(".", "").lstrip("0"))
    digits = _PERCENT_DIGITS if size.is_Rational else min(known, _PERCENT_DIGITS)
    percent = float(f"{100 * float(size):.{digits}g}")  # Read back, so that 1e+01 shows as 10.
    return Line(f"{percent:g}%")


class Tabular(Displayed):
    """An object that shows as a table, with any `lines` below it."""

    @abstractmethod
    def table(self) -> tuple[list[Line], list[list[Line]]]:
        """The header and the rows."""

    def lines(self) -> list[Line]:
        return []

    def __repr__(self) -> str:
        header, rows = self.table()
        cells = [[str(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        aligned = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([*aligned, *map(str, self.lines())])

    def _repr_markdown_(self) -> str:
        header, rows = self.table()
        written = [f"| {' | '.join(map(Line.markdown, row))} |" for row in (header, *rows)]
        written.insert(1, "|" + "---|" * len(header))
        return "\n".join([*written, "", super()._repr_markdown_()]).rstrip()
