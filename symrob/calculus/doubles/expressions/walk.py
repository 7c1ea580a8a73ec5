"""The walk over an expression that every evaluator on arrays shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import chain

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.calculus.doubles import Doubles, Flags
from symrob.inputs.expressions import as_relations

Columns = Mapping[sp.Symbol, Doubles]


class Arithmetic[T](ABC):
    """What each kind of node comes to. A method evaluates those arguments that it needs."""

    def of(self, node: sp.Expr) -> T:
        if node.is_Symbol:
            return self.symbol(node)
        if node.is_number:
            return self.constant(node)
        if node.is_Add:
            return self.sum(node)
        if node.is_Mul:
            return self.product(node)
        if node.is_Pow:
            return self.power(node)
        return self.branches(node) if node.is_Piecewise else self.function(node)

    @abstractmethod
    def symbol(self, node: sp.Symbol) -> T: ...
    @abstractmethod
    def constant(self, node: sp.Expr) -> T: ...
    @abstractmethod
    def sum(self, node: sp.Add) -> T: ...
    @abstractmethod
    def product(self, node: sp.Mul) -> T: ...
    @abstractmethod
    def power(self, node: sp.Pow) -> T: ...
    @abstractmethod
    def branches(self, node: sp.Piecewise) -> T: ...
    @abstractmethod
    def function(self, node: sp.Expr) -> T: ...


def truth[Truth: (Flags, Doubles)](condition: Boolean, compare: Callable[[sp.Rel], Truth]) -> Truth:
    """From that of its comparisons, which may be 1/2 for unknown, as in Kleene's logic."""
    if isinstance(condition, sp.Rel):
        return compare(condition)
    if isinstance(condition, sp.And | sp.Or):
        join = np.minimum if isinstance(condition, sp.And) else np.maximum
        return reduce(join, (truth(part, compare) for part in condition.args))
    if condition in (sp.true, sp.false):
        return np.full((), bool(condition))
    return truth(as_relations(condition), compare)


def arguments_of(node: sp.Basic) -> list[sp.Expr]:
    """With the lists of a hypergeometric function run together."""
    parts = (arguments_of(part) if isinstance(part, sp.Tuple) else [part] for part in node.args)
    return list(chain.from_iterable(parts))
