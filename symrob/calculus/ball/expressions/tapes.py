"""Straight-line programs of one argument, in which a step that recurs is taken once."""

from collections.abc import Callable
from functools import lru_cache
from operator import add, mul, sub, truediv
from typing import TypeAlias

from flint import acb, arb, arb_series

Slot = int
Enclosure: TypeAlias = arb | acb | arb_series
Operation = Callable[..., Enclosure]

ARGUMENT: Slot = 0
_INFIX: dict[Operation, str] = {add: "+", sub: "-", mul: "*", truediv: "/", pow: "**"}
_compile = lru_cache(maxsize=512)(compile)  # Integrands that differ in constants share their code.


class Tape:
    """Each slot holds the argument, a constant, or the result of an operation on earlier slots."""

    def __init__(self) -> None:
        self._slots: list[Enclosure] = [None]
        self._steps: dict[tuple[Operation, Slot, Slot | None], Slot] = {}

    def constant(self, value: Enclosure) -> Slot:
        self._slots.append(value)
        return len(self._slots) - 1

    def apply(self, operation: Operation, first: Slot, second: Slot | None = None) -> Slot:
        step = operation, first, second
        if step not in self._steps:
            self._steps[step] = self.constant(None)
        return self._steps[step]

    def interpreted(self, result: Slot) -> Operation:
        """Quick to make, for a function that is called a few times."""
        steps, blank = [(slot, *step) for step, slot in self._steps.items()], self._slots

        def run(x: Enclosure) -> Enclosure:
            slots = blank.copy()
            slots[ARGUMENT] = x
            for slot, operation, i, j in steps:
                slots[slot] = operation(slots[i]) if j is None else operation(slots[i], slots[j])
            return slots[result]

        return run

    def compiled(self, result: Slot) -> Operation:
        """Quick to call: problems that are mostly quadrature take a sixth longer without it.

        The source holds slot numbers and operators, and nothing of a user's.
        """
        names = {f"v{slot}": value for slot, value in enumerate(self._slots) if value is not None}
        lines = [f"def run(v{ARGUMENT}):"]
        for (operation, i, j), slot in self._steps.items():
            if operation in _INFIX:
                lines.append(f" v{slot} = v{i} {_INFIX[operation]} v{j}")
            else:
                names[f"f{slot}"] = operation
                lines.append(f" v{slot} = f{slot}(v{i}{'' if j is None else f', v{j}'})")
        exec(_compile("\n".join([*lines, f" return v{result}"]), "<integrand>", "exec"), names)
        return names.pop("run")
