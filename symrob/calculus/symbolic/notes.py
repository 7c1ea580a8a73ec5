"""What an symbolic route writes down as it goes. It is turned into a derivation only on demand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from symrob.calculus.route import Notes


@dataclass
class Note(Notes):
    """One step: its sentence, and (kind, ...) for each thing that happened during it."""

    reason: str
    entries: list[tuple[Any, ...]] = field(default_factory=list)

    def shows(self, name: str, value: Any, formula: str = "") -> None:
        self.entries.append(("shows", name, value, formula))


class Notebook:
    def __init__(self) -> None:
        self.notes: list[Note] = []
        self._open: list[Note] = []
        self._seen: set[Any] = set()

    @contextmanager
    def step(self, reason: str) -> Iterator[Note]:
        """Steps are listed as they end, so each comes after those that it needed."""
        self._open.append(note := Note(reason))
        try:
            yield note
        finally:
            self._open.pop()
            if reason and (note.entries or not self._muted):
                self.notes.append(note)

    @property
    def _muted(self) -> bool:
        return bool(self._open and not self._open[-1].reason)

    def record(self, *entry: Any) -> None:
        if entry[:2] in self._seen or self._muted:
            return
        self._seen.add(entry[:2])
        if not self._open and not (self.notes and self.notes[-1].reason == ""):
            self.notes.append(Note(""))
        (self._open or self.notes)[-1].entries.append(entry)
