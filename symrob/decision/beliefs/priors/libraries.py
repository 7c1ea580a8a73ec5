"""Distributions from SciPy and PreliZ, made exact and checked against their own densities.

Neither library is imported: whoever holds one of their objects has done that.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symrob.calculus.functions.splitting import point_value
from symrob.calculus.route import Route
from symrob.calculus.values.scope import Scope
from symrob.decision.beliefs.priors.laws import FAMILIES, Law, X, histogram, mixed
from symrob.decision.beliefs.priors.random_variables import unrounded
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression

Table = dict[sp.Expr, sp.Expr]

_LEVELS = np.array([0.02, 0.13, 0.31, 0.54, 0.76, 0.93, 0.99])  # more than any law has parameters
_TOLERANCE = 1e-5  # Doubles lose this much at a count of a billion, and a wrong law is far off.
_WAY_OUT = (
    "Write it as a SymPy density, or as a symrob.Mixture if it has point masses, or draw from it "
    "and use Problem.from_draws."
)


def _classes(given: object) -> list[str]:
    """The names of its classes that SciPy or PreliZ defines."""
    kinds = type(given).__mro__
    return [k.__name__ for k in kinds if k.__module__.startswith(("scipy.stats.", "preliz."))]


def is_from_library(given: object) -> bool:
    return bool(_classes(given))


def law_of(given: Any) -> Law | Table:
    """The distribution of one unknown. It is a table if its values are simply listed."""
    classes = _classes(given)
    if "rv_sample" in classes:
        return _table(given.xk, given.pk)
    if "rv_frozen" in classes and "rv_sample" in _classes(given.dist):
        shift = _exact(given.kwds.get("loc", given.args[0] if given.args else 0))
        return {x + shift: p for x, p in _table(given.dist.xk, given.dist.pk).items()}
    if type(given).__module__.startswith("preliz."):
        if not given.is_frozen:
            raise InputError(f"The prior {classes[0]} has no parameters yet. Give them values.")
        if classes[0] == "Categorical":
            return _table(range(len(given.p)), given.p)
        # PreliZ takes many seconds to compile the quantiles of a count.
        law = _from_preliz(given)
        return _checked(law, given, None if law.is_discrete else given.ppf, given.logpdf)
    if "rv_histogram" in classes:
        return law_of(given.freeze())
    if "rv_generic" in classes:
        raise InputError(
            f"The prior scipy.stats.{given.name} is a whole family. Call it with its parameters."
        )
    if "rv_frozen" in classes:
        read, given = partial(_from_frozen, given), _in_doubles(given)
        quantile = given.ppf
    elif "_ProbabilityDistribution" in classes:
        read, quantile = partial(_from_variable, given), given.icdf
    else:
        raise InputError(
            f"The prior {classes[0]} is not a distribution of one unknown that symrob knows. "
            + _WAY_OUT
        )
    if np.isnan(ends := given.support()).any():
        raise InputError("SciPy does not allow the parameters of this prior. Check them.")
    law = read()
    if not law.is_discrete:
        return _checked(law, given, quantile, given.logpdf, ends)
    # SciPy finds the quantiles of counts with a power tail by adding up all the terms.
    return _checked(law, given, None if _has_power_tail(law) else quantile, given.logpmf, ends)


def _in_doubles(frozen: Any) -> Any:
    """SciPy takes any object as a parameter, and fails only when it computes."""

    def double(parameter: Any) -> object:
        if isinstance(parameter, int | float | np.number):
            return parameter
        if symbols := _exact(parameter).free_symbols:
            raise InputError(
                f"SciPy cannot hold the symbol {min(symbols, key=str)}. For a prior with free "
                "parameters, use sympy.stats or write its density."
            )
        return float(_exact(parameter))

    named = {name: double(parameter) for name, parameter in frozen.kwds.items()}
    return frozen.dist.freeze(*map(double, frozen.args), **named)


def _exact(number: Any) -> sp.Expr:
    if np.size(number) != 1:
        raise InputError(
            "The prior has an array of parameters, so it is several distributions. Give a tuple "
            "with one for each unknown."
        )
    # A rate of 3 has to be written as scale=1/3.
    number = np.ravel(number)[0]
    is_double = isinstance(number, float)
    return as_expression(unrounded(number) if is_double else number, "prior's parameter")


def _table(states: Sequence[object], masses: Sequence[object]) -> Table:
    return dict(zip(map(_exact, states), map(_exact, masses), strict=True))


def _family(name: str, *shapes: sp.Expr) -> Law:
    if name not in FAMILIES:
        raise InputError(f"symrob has no exact density for the family {name}. {_WAY_OUT}")
    return FAMILIES[name](*shapes)


def _from_frozen(given: Any) -> Law:
    family = given.dist
    shapes, location, scale = family._parse_args(*given.args, **given.kwds)
    if type(family).__name__ == "rv_histogram":
        edges, heights = (list(map(_exact, x)) for x in (family._hbins, family._hpdf[1:-1]))
        return histogram(edges, heights).placed(_exact(location), _exact(scale))
    name = family.name if type(family).__module__.startswith("scipy.") else type(family).__name__
    return _family(name, *map(_exact, shapes)).placed(_exact(location), _exact(scale))


def _from_variable(given: Any) -> Law:
    """For `scipy.stats.Normal(...)` and its like, which show their parts only privately."""
    match name := type(given).__name__:
        case "Normal" | "StandardNormal":
            return _family("norm").placed(_exact(given.mu), _exact(given.sigma))
        case "Uniform":
            return _between(_family("uniform"), _exact(given.a), _exact(given.b))
        case "Logistic":
            return _family("logistic")
        case "Binomial":
            return _family("binom", _exact(given.n), _exact(given.p))
        case "Mixture":
            parts = list(map(_from_variable, given.components))
            return mixed(list(map(_exact, given.weights)), parts)
        case "ShiftedScaledDistribution":
            return _from_variable(given._dist).placed(_exact(given.loc), _exact(given.scale))
        case "TruncatedDistribution":
            return _from_variable(given._dist).truncated(_exact(given.lb), _exact(given.ub))
        case "FoldedDistribution":
            return _from_variable(given._dist).folded()
        case "MonotonicTransformedDistribution" if given._g is np.exp:
            return _from_variable(given._dist).mapped(sp.exp, sp.log(X))
        case "MonotonicTransformedDistribution" if given._g is np.log:
            return _from_variable(given._dist).mapped(sp.log, sp.exp(X))
        case "CustomDistribution" if made := re.search(r"`scipy\.stats\.(\w+)`", given.__doc__):
            shapes = given._parameterization.parameters if given._parameterization else ()
            return _family(made[1], *(_exact(getattr(given, shape)) for shape in shapes))
    return _family(name)


def _between(law: Law, lower: sp.Expr, upper: sp.Expr) -> Law:
    return law.placed(lower, upper - lower)


def _scaled(law: Law, scale: sp.Expr) -> Law:
    return law.placed(sp.S.Zero, scale)


def _zero_inflated(psi: sp.Expr, law: Law) -> Law:
    return mixed([1 - psi, psi], [_family("randint", sp.S.Zero, sp.S.One), law])


def _negative_binomial(mu: sp.Expr, alpha: sp.Expr) -> Law:
    return _family("nbinom", alpha, alpha / (alpha + mu))


def _logistic_of(law: Law) -> Law:
    formula = law.formula.xreplace({X: sp.log(X) - sp.log(1 - X)}) / (X * (1 - X))
    return Law(formula, sp.S.Zero, sp.S.One)


def _normal(mu: sp.Expr, sigma: sp.Expr) -> Law:
    return _family("norm").placed(mu, sigma)


# The arguments are named as the distribution's attributes are.
_PRELIZ: dict[str, Callable[..., Law]] = {
    "AsymmetricLaplace": lambda kappa, mu, b: _family("laplace_asymmetric", kappa).placed(mu, b),
    "Bernoulli": lambda p: _family("bernoulli", p),
    "Beta": lambda alpha, beta: _family("beta", alpha, beta),
    "BetaBinomial": lambda n, alpha, beta: _family("betabinom", n, alpha, beta),
    "BetaPrime": lambda alpha, beta: _family("betaprime", alpha, beta),
    "BetaScaled": lambda alpha, beta, lower, upper: _between(
        _family("beta", alpha, beta), lower, upper
    ),
    "Binomial": lambda n, p: _family("binom", n, p),
    "Cauchy": lambda alpha, beta: _family("cauchy").placed(alpha, beta),
    "ChiSquared": lambda nu: _family("chi2", nu),
    "DiscreteUniform": lambda lower, upper: _family("randint", lower, upper + 1),
    "ExGaussian": lambda mu, sigma, nu: _family("exponnorm", nu / sigma).placed(mu, sigma),
    "Exponential": lambda lam: _scaled(_family("expon"), 1 / lam),
    "Frechet": lambda alpha, sigma: _scaled(_family("invweibull", alpha), sigma),
    "Gamma": lambda alpha, beta: _scaled(_family("gamma", alpha), 1 / beta),
    "Geometric": lambda p: _family("geom", p),
    "Gumbel": lambda mu, beta: _family("gumbel_r").placed(mu, beta),
    "HalfCauchy": lambda beta: _scaled(_family("halfcauchy"), beta),
    "HalfNormal": lambda sigma: _scaled(_family("halfnorm"), sigma),
    "HalfStudentT": lambda nu, sigma: _scaled(_family("t", nu).folded(), sigma),
    "HyperGeometric": lambda N, k, n: _family("hypergeom", N, k, n),
    "InverseGamma": lambda alpha, beta: _scaled(_family("invgamma", alpha), beta),
    "Kumaraswamy": lambda a, b: Law(
        a * b * X ** (a - 1) * (1 - X**a) ** (b - 1), sp.S.Zero, sp.S.One
    ),
    "Laplace": lambda mu, b: _family("laplace").placed(mu, b),
    "Logistic": lambda mu, s: _family("logistic").placed(mu, s),
    "LogitNormal": lambda mu, sigma: _logistic_of(_normal(mu, sigma)),
    "LogLogistic": lambda alpha, beta: _scaled(_family("fisk", beta), alpha),
    "LogNormal": lambda mu, sigma: _normal(mu, sigma).mapped(sp.exp, sp.log(X)),
    "Moyal": lambda mu, sigma: _family("moyal").placed(mu, sigma),
    "NegativeBinomial": _negative_binomial,
    "Normal": _normal,
    "Pareto": lambda alpha, m: _scaled(_family("pareto", alpha), m),
    "Poisson": lambda mu: _family("poisson", mu),
    "Rice": lambda nu, sigma: _scaled(_family("rice", nu / sigma), sigma),
    "SkewNormal": lambda mu, sigma, alpha: _family("skewnorm", alpha).placed(mu, sigma),
    "SkewStudentT": lambda mu, sigma, a, b: _family("jf_skew_t", a, b).placed(mu, sigma),
    "StudentT": lambda nu, mu, sigma: _family("t", nu).placed(mu, sigma),
    "Triangular": lambda lower, c, upper: _between(
        _family("triang", (c - lower) / (upper - lower)), lower, upper
    ),
    "TruncatedNormal": lambda mu, sigma, lower, upper: _normal(mu, sigma).truncated(lower, upper),
    "Uniform": lambda lower, upper: _between(_family("uniform"), lower, upper),
    "Wald": lambda mu, lam: _scaled(_family("invgauss", mu / lam), lam),
    "Weibull": lambda alpha, beta: _scaled(_family("weibull_min", alpha), beta),
    "ZeroInflatedBinomial": lambda psi, n, p: _zero_inflated(psi, _family("binom", n, p)),
    "ZeroInflatedNegativeBinomial": lambda psi, mu, alpha: _zero_inflated(
        psi, _negative_binomial(mu, alpha)
    ),
    "ZeroInflatedPoisson": lambda psi, mu: _zero_inflated(psi, _family("poisson", mu)),
}


def _from_preliz(given: Any) -> Law:
    match name := type(given).__name__:
        case "Truncated":
            return _from_preliz(given.dist).truncated(_exact(given.lower), _exact(given.upper))
        case "Mixture":
            return mixed(list(map(_exact, given.weights)), list(map(_from_preliz, given.dist)))
    if (build := _PRELIZ.get(name)) is None:
        return _family(name)
    names = build.__code__.co_varnames[: build.__code__.co_argcount]
    return build(*(_exact(getattr(given, parameter)) for parameter in names))


def _checked(
    law: Law,
    given: object,
    quantile: Callable[[np.ndarray], np.ndarray] | None,
    log_density: Callable[[np.ndarray], np.ndarray],
    ends: Sequence[float] | None = None,
) -> Law:
    """The law, if it has the object's own support, and its density at several quantiles.

    With no `quantile`, some of the first counts are tried.
    """
    lower, upper = float(law.lower), float(law.upper)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        counts = np.minimum(lower + np.arange(len(_LEVELS)) ** 2, upper)
        points = np.unique(np.clip(quantile(_LEVELS), lower, upper) if quantile else counts)
        if not law.is_discrete:
            # Next to an end, rounding the point would change the density.
            gaps = np.minimum(points - lower, upper - points)
            points = points[np.abs(gaps) > 1e-9 * np.abs(points)]
        expected = np.asarray(log_density(points), float)
    points, expected = points[expected != -np.inf], expected[expected != -np.inf]
    ratios = _ratios(law.density, [{X: x} for x in points], expected)
    spread = np.ptp(points) if len(points) else 0
    has_support = ends is None or np.allclose((lower, upper), ends, 1e-9, 1e-9 * spread)
    if not (has_support and _agree(ratios, law.is_normalised)):
        raise _unconfirmed(given)
    return law


def _has_power_tail(law: Law) -> bool:
    exponents = (node.exp for node in law.formula.atoms(sp.Pow, sp.exp))
    return law.upper == sp.oo and not any(exponent.has(X) for exponent in exponents)


def _ratios(
    density: sp.Expr, points: list[dict[sp.Symbol, float]], expected: np.ndarray
) -> list[float]:
    """The logarithm of the exact density less the `expected` one, at each point."""

    def found(route: Route) -> list[float]:
        places = ({s: route.atom(sp.Rational(x)) for s, x in point.items()} for point in points)
        values = (point_value(route, density, place) for place in places)
        return [np.nan if value is None else float(route.log(value)) for value in values]

    with np.errstate(all="ignore"):
        return list(np.array(Scope().evaluate(found, 30)) - expected)


def _agree(ratios: list[float], is_normalised: bool) -> bool:
    return bool(ratios and np.ptp([*ratios, *[0] * is_normalised]) <= _TOLERANCE)


def _unconfirmed(given: object) -> InputError:
    return InputError(
        f"The exact density that symrob has for this {type(given).__name__} could not be "
        f"confirmed by the object's own. {_WAY_OUT}"
    )


def joint_kernel(given: Any, state: Sequence[sp.Symbol]) -> sp.Expr:
    """The density of a multivariate normal, up to a constant."""
    if (name := type(given).__name__) not in ("multivariate_normal_frozen", "MvNormal"):
        raise InputError(
            f"With several unknowns, the prior cannot be a {name}. Give a multivariate normal, a "
            "joint density, or a tuple with one prior for each."
        )
    mean = np.ravel(given.mu if name == "MvNormal" else given.mean)
    if len(mean) != len(state):
        raise InputError(f"The prior has {len(mean)} dimensions. Give as many symbols in state=.")
    covariance = sp.Matrix([list(map(_exact, row)) for row in given.cov])
    if covariance.det() <= 0:
        raise InputError("The prior's covariance is singular. Leave an unknown out.")
    gaps = sp.Matrix(state) - sp.Matrix(list(map(_exact, mean)))
    kernel = sp.exp(-sp.expand((gaps.T * covariance.inv() * gaps)[0]) / 2)
    points = np.random.default_rng(0).multivariate_normal(mean, given.cov, len(_LEVELS))
    places = [dict(zip(state, point, strict=True)) for point in points.tolist()]
    if not _agree(_ratios(kernel, places, given.logpdf(points)), is_normalised=False):
        raise _unconfirmed(given)
    return kernel
