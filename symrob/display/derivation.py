"""Derivations: numbered steps, each a sentence and some equations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy as sp

from symrob.display.printing import Displayed, Line, latex, latex_text, markdown_text, plain

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,amssymb,graphicx}
\newsavebox{\formula}
\newcommand{\fitted}[1]{\sbox{\formula}{$\displaystyle #1$}%
  \ifdim\wd\formula>\linewidth\resizebox{\linewidth}{!}{\usebox{\formula}}\else\usebox{\formula}\fi}
\begin{document}
"""


class Equation(NamedTuple):
    """Expressions that are equal, from left to right. A last one with Floats is approximate."""

    sides: tuple[Any, ...]

    def _joined(self, write: Any, equal: str, close: str) -> str:
        first, *rest = self.sides
        return write(first) + "".join(
            (close if side.is_Float else equal) + write(side) for side in rest
        )

    def __str__(self) -> str:
        return self._joined(plain, " = ", " ≈ ")

    def latex(self) -> str:
        return self._joined(latex, " = ", r" \approx ")


class Step(NamedTuple):
    reason: Line
    equations: tuple[Equation, ...] = ()


@dataclass(frozen=True, repr=False)
class Derivation(Displayed):
    """The steps that a computation took.

    `meanings` gives a value to each symbol and function that the steps name, and to each free
    parameter a value at which they hold, so that every equation can be checked.
    """

    steps: list[Step]
    meanings: Mapping[Any, Any] = field(default_factory=dict)

    def lines(self) -> list[Line]:
        return [
            line
            for number, step in enumerate(self.steps, 1)
            for line in (
                Line(f"{number}. ", step.reason),
                *(Line(f"     {e}") for e in step.equations),
            )
        ]

    def markdown(self, title: str = "", fenced: bool = True) -> str:
        """Git hosts want formulas `fenced` as math blocks, and Jupyter wants them in $$."""
        start, stop = ("```math", "```") if fenced else ("$$", "$$")
        blocks = [f"## {markdown_text(title)}"] if title else []
        for number, step in enumerate(self.steps, 1):
            blocks.append(f"**{number}.** {step.reason.markdown()}")
            blocks += [f"{start}\n{equation.latex()}\n{stop}" for equation in step.equations]
        return "\n\n".join(blocks) + "\n"

    def latex(self, title: str = "", document: bool = True) -> str:
        """A whole document, or with `document=False` a list that needs only amsmath."""
        display = r"\[\fitted{%s}\]" if document else r"\[%s\]"
        items = [
            "\n".join(
                [
                    rf"\item{{}} {step.reason.latex()}",
                    *(display % e.latex() for e in step.equations),
                ]
            )
            for step in self.steps
        ]
        heading = [rf"\section*{{{latex_text(title)}}}"] if title else []
        body = "\n".join([*heading, r"\begin{enumerate}", *items, r"\end{enumerate}"]) + "\n"
        return _PREAMBLE + body + "\\end{document}\n" if document else body

    def _repr_markdown_(self) -> str:
        return self.markdown(fenced=False)


def equation(*sides: Any) -> Equation:
    """An equation without repeated sides."""
    return Equation(tuple(dict.fromkeys(map(sp.sympify, sides))))
