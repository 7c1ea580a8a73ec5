"""Finding a symbol by the name that a user typed, and telling a slip from a new parameter."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

import sympy as sp

from symrob.errors import InputError

RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# Accents may come as characters of their own, as in the hat on an estimate.
WORD = r"(?:[^\W0-9]|⁻)[\w\u0300-\u036f⁻]*"
NAME = rf"\.?{WORD}(?:\.\w+)*\.?(?:\[[^\[\]]*\])?"  # also theta.1, .chain and r[A,Intercept]

_BETWEEN_INDICES = re.compile(r"""[\s'"]*[.,\[\]][\s'"]*""")
_MOST_LISTED = 20  # names, which fill two lines of a message
_SHORTEST_SLIP = 4  # letters. Shorter names, such as k and b2, are all one letter from another.


def folded(name: str) -> str:
    """One spelling for letters that look the same, such as the micro sign and mu."""
    if name.isascii():
        return name
    return "".join(
        letter if letter in RAISED else unicodedata.normalize("NFKC", letter)
        for letter in unicodedata.normalize("NFC", name)
    )


def name_parts(name: str) -> tuple[str, ...]:
    """The stem and the indices. Stan's b.1.2, R's b.1.2. and b[1, 2] have the same."""
    stem, *indices = _BETWEEN_INDICES.split(folded(name).strip())
    return stem, *filter(None, indices)


class Names:
    """Symbols by their names. An exact spelling comes first."""

    def __init__(self, symbols: Mapping[str, sp.Symbol]) -> None:
        self.symbols = symbols

    @cached_property
    def _alike(self) -> dict[tuple[str, ...], list[sp.Symbol]]:
        alike: dict[tuple[str, ...], list[sp.Symbol]] = {}
        for name, symbol in self.symbols.items():
            alike.setdefault(name_parts(name), []).append(symbol)
        return alike

    def find(self, name: str) -> sp.Symbol | None:
        if name in self.symbols:
            return self.symbols[name]
        if len(found := self._alike.get(name_parts(name.strip("`")), [])) > 1:
            raise InputError(f"{name} could be {found[0]} or {found[1]}. Rename one of them.")
        return found[0] if found else None

    def listed(self, stem: str | None = None) -> str:
        """The first few, or the first few elements of one variable."""
        chosen = (name for name in self.symbols if stem in (None, name_parts(name)[0]))
        shown = list(islice(chosen, _MOST_LISTED + 1))
        return ", ".join(shown[:_MOST_LISTED]) + ", …" * (len(shown) > _MOST_LISTED)

    def unquoted_in(self, text: str) -> list[str]:
        """The names that the text holds without the backticks which they need."""
        bare = re.sub("`[^`]*`", " ", text)
        held = (name for name in self.symbols if name in bare and re.search(r"[^\W\d]", name))
        return [
            name
            for name in held
            if not re.fullmatch(NAME, name) and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", bare)
        ]

    def check_parameter(self, typed: str) -> None:
        """Refuses a name that is no column's, where a column is plainly meant."""
        name = typed.strip("`")
        fault = f"There is no column {name!r}."
        if elements := self.listed(stem := name_parts(name)[0]):
            raise InputError(f"{fault} Of {stem} there are: {elements}.")
        if near := [known for known in self.symbols if _is_slip(name, known)]:
            raise InputError(
                f"{fault} Is {near[0]!r} meant? If it is a parameter, give it a name that is less "
                "like a column's."
            )
        if not re.fullmatch(WORD, typed):
            raise InputError(f"{fault} There are: {self.listed()}.")


def _is_slip(typed: str, known: str) -> bool:
    """Whether they differ only in case and punctuation, or else by one letter or one swap."""
    a, b = sorted((re.sub(r"[\W_]", "", name.casefold()) for name in (typed, known)), key=len)
    if a == b:
        return len(a) > 1  # n and N are often two things.
    if len(b) < _SHORTEST_SLIP or len(b) > len(a) + 1 or a[0] != b[0]:  # So are eta and beta,
        return False
    if typed.startswith(known) and typed[len(known)] in "_0123456789":  # and theta and theta0.
        return False
    k = next((k for k, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a))
    a, b = a[k:], b[k:]
    return a == b[1:] if len(a) < len(b) else a[1:] == b[1:] or a == b[1::-1] + b[2:]
