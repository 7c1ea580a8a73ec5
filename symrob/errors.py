"""The refusals that symrob can give."""


class SymrobError(Exception):
    """Base of every refusal. The message names the cause and the way out."""


class InputError(SymrobError, ValueError):
    """The input is not a well-posed problem, or is past a stated limit."""


class DivergenceError(InputError):
    """An integral that the answer needs is not finite."""


class PrecisionError(SymrobError, ArithmeticError):
    """The digits asked for were out of reach. `digits` is how many were reached."""

    def __init__(self, message: str, digits: int = 0) -> None:
        super().__init__(message)
        self.digits = digits
