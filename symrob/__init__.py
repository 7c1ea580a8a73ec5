"""symrob says how wrong your inputs can be before your conclusion changes."""

from symrob.calculus.values.region import Region
from symrob.calculus.values.value import Value
from symrob.decision.analyses.by_input import InputRanking
from symrob.decision.analyses.power_scaling import PowerScaling
from symrob.decision.beliefs.likelihoods import likelihood
from symrob.decision.beliefs.priors.distributions import Distribution, Mixture
from symrob.decision.neighbourhoods.joint.six_steps import six_steps
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.neighbourhoods.priors.contamination import Contamination
from symrob.decision.neighbourhoods.priors.density_ratio import DensityRatio
from symrob.decision.neighbourhoods.priors.kullback_leibler import KullbackLeibler
from symrob.decision.neighbourhoods.priors.total_variation import TotalVariation
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm
from symrob.decision.preference import Preference
from symrob.decision.problem import Problem
from symrob.decision.results import Threshold, WorstCase
from symrob.display.derivation import Derivation
from symrob.errors import DivergenceError, InputError, PrecisionError, SymrobError
from symrob.imprecise.estimators.estimation import m_estimate
from symrob.imprecise.estimators.fit import Fit
from symrob.imprecise.estimators.lir import lir
from symrob.imprecise.estimators.min_distance import min_distance
from symrob.imprecise.estimators.regression import regress
from symrob.imprecise.estimators.svr import svr
from symrob.imprecise.intervals import Intervals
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
    "InputRanking",
    "Intervals",
    "KullbackLeibler",
    "Mixture",
    "PowerScaling",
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
