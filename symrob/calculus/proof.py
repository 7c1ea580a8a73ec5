"""Every kind of step that can keep a result from being proved."""

from enum import Enum, auto


class Unproved(Enum):
    """A result that rests on one of these is "estimated": its digits are those of two runs."""

    # Two numbers that agree to the working precision were taken to be equal.
    TIE = auto()
    # An irrational exponent was replaced by a rational one within the working precision.
    ROUNDED_EXPONENT = auto()
    # A function was evaluated by mpmath, which gives no error bound.
    MPMATH = auto()
    # What a function does next to an end was read from samples.
    SAMPLED_END = auto()
    # Where terms cancel almost exactly, signs were read from samples.
    SAMPLED_SIGNS = auto()
    # A function that oscillates for ever was followed only so far.
    ENDLESS_OSCILLATION = auto()
    # An oscillating tail was summed as an asymptotic series.
    ASYMPTOTIC_SERIES = auto()
    # Candidates were found, or ruled out, by a search in doubles.
    SEARCH_IN_DOUBLES = auto()
    # The result is a sum over draws in doubles.
    DOUBLES = auto()
    # An integral over several unknowns was summed in doubles, and its error was estimated.
    CUBATURE = auto()
    # A function was replaced by series through its values.
    FITTED = auto()
    # The result is a sum over quasi-random points.
    QUASI_RANDOM = auto()
