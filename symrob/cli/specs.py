"""A COLUMN on the command line: NAME, LOWER:UPPER or VALUE<FLAG."""

import re
from typing import NamedTuple, Self


class ColumnSpec(NamedTuple):
    """`text` is as it was typed. The others are names in the file's header."""

    text: str
    first: str
    upper: str | None = None
    flag: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.fullmatch("([^:<]*)(?::(.*)|<(.*))", text, re.DOTALL)
        return cls(text, *parts.groups()) if parts else cls(text, text)

    @property
    def names(self) -> list[str]:
        return [name for name in (self.first, self.upper, self.flag) if name is not None]
