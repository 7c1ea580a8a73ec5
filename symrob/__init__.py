"""symrob says how wrong your inputs can be before your conclusion changes."""

from symrob.calculus.region import Region
from symrob.calculus.value import Value
from symrob.decision.beliefs.distributions import Distribution, Mixture
from symrob.decision.beliefs.likelihoods import likelihood
from symrob.decision.classes.base import PriorClass
from symrob.decision.classes.contamination import Contamination
from symrob.decision.classes.density_ratio import DensityRatio
from symrob.decision.classes.kullback_leibler import KullbackLeibler
from symrob.decision.classes.total_variation import TotalVariation
from symrob.decision.joint.heuristic import six_steps
from symrob.decision.preference import Preference
from symrob.decision.problem import Problem
from symrob.decision.results import Threshold, WorstCase
from symrob.decision.utilities import SupNorm
from symrob.display.derivation import Derivation
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.imprecise.estimation import m_estimate
from symrob.imprecise.fit import Fit
from symrob.imprecise.intervals import Intervals
from symrob.imprecise.lir import lir
from symrob.imprecise.min_distance import min_distance
from symrob.imprecise.regression import regress
from symrob.imprecise.svr import svr
from symrob.verify import verify
from symrob.verify.verdicts import Verdict

__all__ = [
    "Contamination",
    "DensityRatio",
    "Derivation",
    "Distribution",
    "DivergenceError",
    "Fit",
    "InputError",
    "Intervals",
    "KullbackLeibler",
    "Mixture",
    "PrecisionError",
    "Preference",
    "PriorClass",
    "Problem",
    "Region",
    "SupNorm",
    "SymrobError",
    "Threshold",
    "TotalVariation",
    "Value",
    "Verdict",
    "WorstCase",
    "likelihood",
    "lir",
    "m_estimate",
    "min_distance",
    "regress",
    "six_steps",
    "svr",
    "verify",
]
