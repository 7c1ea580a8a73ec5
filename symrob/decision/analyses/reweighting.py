"""Another prior by a factor on the stated one, and the powers of a prior that flip a choice."""

from symrob.calculus.values.scope import Scope
from symrob.decision.comparison import Pair
from symrob.decision.statement import Statement
from symrob.errors import InputError


def reweighted[P: Statement](problem: P, factor: object) -> P:
    raise InputError("This prior cannot be reweighted.")


class PowerScaling:
    def __init__(self, pairs: tuple[Pair, ...], scope: Scope) -> None:
        raise InputError("These draws came with no log prior.")
