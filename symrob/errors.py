"""The refusals that symrob can give, and the rows and options that they name."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, Self

_MOST_ROWS_SHOWN = 5  # enough to see a pattern, and few enough for one line


@dataclass(frozen=True, eq=False)
class RowList:
    """Rows that a refusal names, by their labels or by their positions from 0.

    A `wording` stands in for the list, where a message has no room for it.
    """

    labels: Collection[Hashable]
    wording: str = ""

    def __str__(self) -> str:
        if self.wording:
            return self.wording
        count, shown = len(self.labels), ", ".join(map(str, islice(self.labels, _MOST_ROWS_SHOWN)))
        if count == 1:
            return f"row {shown}"
        return f"{count:,} rows: {shown}{', …' if count > _MOST_ROWS_SHOWN else ''}"


class Option(NamedTuple):
    """A keyword argument that a refusal names. `form` shows how Python takes its value."""

    keyword: str
    value: str | tuple[float, float] | None = None
    form: str = "{}"

    @property
    def literal(self) -> str:
        """The value as it is typed, or "" if no particular one is meant."""
        if isinstance(self.value, tuple):
            return "({:g}, {:g})".format(*self.value)
        return "" if self.value is None else repr(self.value)

    def __str__(self) -> str:
        return f"{self.keyword}={self.form.format(self.literal)}"


type MessagePart = str | RowList | Option
type Message = tuple[MessagePart, ...]


class SymrobError(Exception):
    """Base of every refusal. The message names the cause and the way out."""


class InputError(SymrobError, ValueError):
    """The input is not a well-posed problem, or is past a stated limit.

    Parameters
    ----------
    *parts : str, RowList or Option
        The message. Rows and options stay data, so that a program can act on them, and the
        command line can word them as a file's rows and as flags.

    Attributes
    ----------
    rows : list
        The rows that the message names, in full: it shows only the first few.
    options : list of str
        The keyword arguments that the message offers as a way out.

    Examples
    --------
    >>> import symrob as sr
    >>> try:
    ...     sr.Intervals.parse(["1-2", "Refused", "3", "Refused"])
    ... except sr.InputError as error:
    ...     error.rows, error.options
    ([1, 3], ['unknown', 'drop', 'meanings'])
    """

    def __init__(self, *parts: MessagePart) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts

    @property
    def rows(self) -> list[Hashable]:
        lists = (part for part in self.parts if isinstance(part, RowList))
        return list(dict.fromkeys(label for part in lists for label in part.labels))

    @property
    def options(self) -> list[str]:
        return list(dict.fromkeys(part.keyword for part in self.parts if isinstance(part, Option)))

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message, with its options spelled for another interface than Python."""
        return "".join(spell(p) if isinstance(p, Option) else str(p) for p in self.parts)

    def relabelled(self, labels: Sequence[Hashable]) -> Self:
        """The same refusal, with a label for each row that it names by position."""
        by_position: dict[Hashable, Hashable] = dict(enumerate(labels))
        parts = (
            replace(p, labels=[by_position[k] for k in p.labels]) if isinstance(p, RowList) else p
            for p in self.parts
        )
        return type(self)(*parts)


class DivergenceError(InputError):
    """An integral that the answer needs is not finite."""


class PrecisionError(SymrobError, ArithmeticError):
    """The digits asked for were out of reach.

    Parameters
    ----------
    message : str
        The cause and the way out.
    digits : int, default=0
        How many digits were reached. It is kept as an attribute.
    """

    def __init__(self, message: str, digits: int = 0) -> None:
        super().__init__(message)
        self.digits = digits
