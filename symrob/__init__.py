"""symrob says how wrong your inputs can be before your conclusion changes."""

from symrob.calculus.region import Region
from symrob.calculus.value import Value
from symrob.decision.distributions import Distribution, Mixture
from symrob.decision.joint.heuristic import six_steps
from symrob.decision.preference import Preference
from symrob.decision.priors import TotalVariation
from symrob.decision.problem import Problem
from symrob.decision.results import Threshold, WorstCase
from symrob.decision.utilities import SupNorm
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError

__all__ = [
    "Distribution",
    "DivergenceError",
    "InputError",
    "Mixture",
    "PrecisionError",
    "Preference",
    "Problem",
    "Region",
    "SupNorm",
    "SymrobError",
    "Threshold",
    "TotalVariation",
    "Value",
    "WorstCase",
    "six_steps",
]
