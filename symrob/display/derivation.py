"""Derivations: numbered steps, each a sentence and some equations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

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

    sides: tuple[sp.Basic, ...]

    def _joined(self, write: Callable[[sp.Basic], str], equal: str, close: str) -> str:
        first, *rest = self.sides
        links = ((close if side.is_Float else equal) + write(side) for side in rest)
        return write(first) + "".join(links)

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

    A result's `derivation()` makes one. It displays as text in a terminal, and as typeset
    mathematics in Jupyter.

    Parameters
    ----------
    steps : list of Step
        Each has a sentence, its `reason`, and some `equations`.
    meanings : mapping, optional
        A value for each symbol and function that the steps name, and for each free parameter a
        value at which they hold, so that every equation can be checked.
    """

    steps: list[Step]
    meanings: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)

    def lines(self) -> list[Line]:
        lines = []
        for number, step in enumerate(self.steps, 1):
            lines.append(Line(f"{number}. ", step.reason))
            lines += [Line(f"     {equation}") for equation in step.equations]
        return lines

    def markdown(self, title: str = "", fenced: bool = True) -> str:
        """The steps as Markdown.

        Parameters
        ----------
        title : str, optional
            A heading, which is shown as plain text.
        fenced : bool, default=True
            Whether formulas are math blocks, as Git hosts want them, or in $$, as Jupyter does.

        Returns
        -------
        str
        """
        start, stop = ("```math", "```") if fenced else ("$$", "$$")
        blocks = [f"## {markdown_text(title)}"] if title else []
        for number, step in enumerate(self.steps, 1):
            blocks.append(f"**{number}.** {step.reason.markdown()}")
            blocks += [f"{start}\n{equation.latex()}\n{stop}" for equation in step.equations]
        return "\n\n".join(blocks) + "\n"

    def latex(self, title: str = "", document: bool = True) -> str:
        """The steps as LaTeX.

        Parameters
        ----------
        title : str, optional
            A heading, which is shown as plain text.
        document : bool, default=True
            Whether to give a whole document, or only a list that needs the package amsmath.

        Returns
        -------
        str
        """
        display = r"\[\fitted{%s}\]" if document else r"\[%s\]"
        lines = [rf"\section*{{{latex_text(title)}}}"] if title else []
        lines.append(r"\begin{enumerate}")
        for step in self.steps:
            lines.append(rf"\item{{}} {step.reason.latex()}")
            lines += [display % equation.latex() for equation in step.equations]
        body = "\n".join(lines) + "\n\\end{enumerate}\n"
        return _PREAMBLE + body + "\\end{document}\n" if document else body

    def _repr_markdown_(self) -> str:
        return self.markdown(fenced=False)


def equation(*sides: sp.Basic | int) -> Equation:
    """An equation without repeated sides."""
    return Equation(tuple(dict.fromkeys(map(sp.sympify, sides))))
