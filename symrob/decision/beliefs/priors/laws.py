"""Named distributions in exact form, with SciPy's names and parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sympy as sp
from sympy import exp, log, oo, pi, sqrt

from symrob.errors import InputError

X = sp.Symbol("x", real=True)  # A law has no parameters, so no other symbol can meet this one.
MAX_TABLE = 200  # states; so few are summed in exact arithmetic

_MAX_BINS = 200  # Each is a piece of every integral.
_LARGE = 1000  # SymPy would write out a factorial or a power beyond this, however long that took.


@dataclass(frozen=True)
class Law:
    """A density in X from `lower` to `upper`, or the probabilities of the integers there."""

    formula: sp.Expr
    lower: sp.Expr = -oo
    upper: sp.Expr = oo
    is_discrete: bool = False
    is_normalised: bool = True

    def _on_support(self, formula: sp.Expr) -> sp.Expr:
        return sp.Piecewise((formula, sp.Le(self.lower, X) & sp.Le(X, self.upper)), (0, True))

    @property
    def density(self) -> sp.Expr:
        """On the whole line."""
        return self._on_support(self.formula)

    def at(self, state: sp.Symbol) -> sp.Expr:
        """The density in the state, up to a constant."""
        if self.is_discrete:
            # With its constant, the probabilities of large counts can be written down.
            return self.density.xreplace({X: state})
        return self._on_support(self.formula.as_independent(X, as_Add=False)[1]).xreplace(
            {X: state}
        )

    @property
    def table(self) -> dict[int, sp.Expr] | None:
        """{state: probability}, if it has few states, whose probabilities are fractions."""
        if not self.is_discrete or self.upper - self.lower > MAX_TABLE:
            return None
        states = range(self.lower, self.upper + 1)
        masses = {k: self.formula.xreplace({X: sp.Integer(k)}).doit() for k in states}
        if not all(mass.is_Rational for mass in masses.values()):
            return None
        total = 1 if self.is_normalised else sp.Add(*masses.values())
        return {k: mass / total for k, mass in masses.items()}

    def placed(self, location: sp.Expr, scale: sp.Expr = sp.S.One) -> Law:
        """That of location + scale X."""
        if self.is_discrete and not location.is_integer:
            raise InputError(
                "The prior is a count that is shifted off the whole numbers. Let the state be the "
                "count itself, and put the shift in the utility and the likelihood."
            )
        size, gap = abs(scale), sp.sign(scale) * (X - location)
        powers = {
            node: node.xreplace({X: gap}) * power(size, -node.exp)
            for node in self.formula.atoms(sp.Pow)
            if node.base in (X, abs(X)) and node.exp.is_Rational
        }
        lower, upper = sorted(location + scale * end for end in (self.lower, self.upper))
        formula = self.formula.xreplace({**powers, X: gap / size}) / size
        return replace(self, formula=formula, lower=lower, upper=upper)

    def mapped(self, rising: Callable[[sp.Expr], sp.Expr], inverse: sp.Expr) -> Law:
        """That of an increasing function of X."""
        lower, upper = (rising(end) for end in (self.lower, self.upper))
        formula = self.formula.xreplace({X: inverse}) * inverse.diff(X)
        return replace(self, formula=formula, lower=lower.subs(sp.zoo, -oo), upper=upper)

    def folded(self) -> Law:
        """That of |X|."""
        formula = self.density + self.placed(sp.S.Zero, sp.S.NegativeOne).density
        lower, upper = max(self.lower, -self.upper, sp.S.Zero), max(self.upper, -self.lower)
        return replace(self, formula=formula, lower=lower, upper=upper)

    def truncated(self, lower: sp.Expr, upper: sp.Expr) -> Law:
        if self.is_discrete:
            lower, upper = sp.ceiling(lower), sp.floor(upper)
        lower, upper = max(lower, self.lower), min(upper, self.upper)
        if (lower, upper) == (self.lower, self.upper):
            return self
        return replace(self, lower=lower, upper=upper, is_normalised=False)


def mixed(weights: Sequence[sp.Expr], parts: Sequence[Law]) -> Law:
    if not all(part.is_normalised for part in parts):
        raise InputError(
            "A part of this mixture is truncated. Give the parts to symrob.Mixture, which "
            "normalises each."
        )
    formula = sp.Add(*(w * part.density for w, part in zip(weights, parts, strict=True)))
    lower, upper = min(part.lower for part in parts), max(part.upper for part in parts)
    return Law(formula / sum(weights), lower, upper, parts[0].is_discrete)


def histogram(edges: Sequence[sp.Expr], heights: Sequence[sp.Expr]) -> Law:
    if len(heights) > _MAX_BINS:
        raise InputError(
            f"The prior is a histogram of more than {_MAX_BINS} bins. Use fewer, or give its data "
            "to Problem.from_draws."
        )
    steps = zip(heights, [*(sp.Lt(X, edge) for edge in edges[1:-1]), True], strict=True)
    return Law(sp.Piecewise(*steps), edges[0], edges[-1], is_normalised=False)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """A power of a positive number. SymPy never finishes with 189**1.2345678901."""
    if base.is_Rational and exponent.is_Rational and max(abs(exponent), exponent.q / 10) > _LARGE:
        return exp(exponent * sp.asinh((base - 1 / base) / 2))
    return base**exponent


def _unless_large(function: type[sp.Function]) -> Callable[..., sp.Expr]:
    return lambda *numbers: function(*numbers, evaluate=bool(max(numbers) <= _LARGE))


_gamma, _choose, _rising = map(_unless_large, (sp.gamma, sp.binomial, sp.RisingFactorial))


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return _gamma(a) * _gamma(b) / _gamma(a + b)


def _positive(formula: sp.Expr, upper: sp.Expr = oo) -> Law:
    return Law(formula, sp.S.Zero, sp.sympify(upper))


def _counts(formula: sp.Expr, lower: sp.Expr = 0, upper: sp.Expr = oo) -> Law:
    return Law(formula, sp.sympify(lower), sp.sympify(upper), is_discrete=True)


def _normal(z: sp.Expr = X) -> sp.Expr:
    return exp(-(z**2) / 2) / sqrt(2 * pi)


def _student(df: sp.Expr) -> Law:
    if df == oo:
        return Law(_normal())
    return Law((1 + X**2 / df) ** (-(df + 1) / 2) / (sqrt(df) * _beta(df / 2, sp.S.Half)))


def _gamma_law(a: sp.Expr) -> Law:
    return _positive(X ** (a - 1) * exp(-X) / _gamma(a))


def _beta_prime(a: sp.Expr, b: sp.Expr) -> Law:
    return _positive(X ** (a - 1) * (1 + X) ** (-a - b) / _beta(a, b))


def _powered_gamma(a: sp.Expr, c: sp.Expr) -> Law:
    return _positive(abs(c) * X ** (a * c - 1) * exp(-(X**c)) / _gamma(a))


def _trapezoid(c: sp.Expr, d: sp.Expr) -> Law:
    sides = [(X / c, sp.Lt(X, c))] if c > 0 else []
    sides += [((1 - X) / (1 - d), sp.Gt(X, d))] if d < 1 else []
    return _positive(2 * sp.Piecewise(*sides, (1, True)) / (1 + d - c), 1)


def _pareto_tail(c: sp.Expr) -> Law:
    return _positive((1 + c * X) ** (-1 - 1 / c) if c else exp(-X), -1 / c if c < 0 else oo)


def _extreme_value(c: sp.Expr) -> Law:
    if not c:
        return Law(exp(-X - exp(-X)))
    formula = exp(-((1 - c * X) ** (1 / c))) * (1 - c * X) ** (1 / c - 1)
    return Law(formula, upper=1 / c) if c > 0 else Law(formula, lower=1 / c)


def _skew_student(a: sp.Expr, b: sp.Expr) -> Law:
    lean = exp((a - b) * sp.asinh(X / sqrt(a + b)))
    total = power(sp.Integer(2), a + b - 1) * _beta(a, b) * sqrt(a + b)
    return Law(lean * (1 + X**2 / (a + b)) ** (-(a + b + 1) / 2) / total)


def _binomial(n: sp.Expr, p: sp.Expr) -> Law:
    return _counts(sp.binomial(n, X) * p**X * (1 - p) ** (n - X), 0, n)


def _hypergeometric(total: sp.Expr, marked: sp.Expr, drawn: sp.Expr) -> Law:
    ways = sp.binomial(marked, X) * sp.binomial(total - marked, drawn - X)
    return _counts(ways / _choose(total, drawn), max(0, drawn + marked - total), min(marked, drawn))


# Each takes SciPy's shape parameters, and gives the law with loc 0 and scale 1.
FAMILIES: dict[str, Callable[..., Law]] = {
    "norm": lambda: Law(_normal()),
    "t": _student,
    "cauchy": lambda: Law(1 / (pi * (1 + X**2))),
    "laplace": lambda: Law(exp(-abs(X)) / 2),
    "laplace_asymmetric": lambda k: Law(
        sp.Piecewise((exp(-k * X), X >= 0), (exp(X / k), True)) / (k + 1 / k)
    ),
    "logistic": lambda: Law(exp(-X) / (1 + exp(-X)) ** 2),
    "gumbel_r": lambda: _extreme_value(sp.S.Zero),
    "gumbel_l": lambda: Law(exp(X - exp(X))),
    "genextreme": _extreme_value,
    "gennorm": lambda b: Law(b * exp(-(abs(X) ** b)) / (2 * _gamma(1 / b))),
    "skewnorm": lambda a: Law(_normal() * sp.erfc(-a * X / sqrt(2))),
    "jf_skew_t": _skew_student,
    "exponnorm": lambda k: Law(
        exp(1 / (2 * k**2) - X / k) * sp.erfc((1 / k - X) / sqrt(2)) / (2 * k)
    ),
    "moyal": lambda: Law(exp(-(X + exp(-X)) / 2) / sqrt(2 * pi)),
    "truncnorm": lambda a, b: Law(_normal()).truncated(a, b),
    "halfnorm": lambda: _positive(2 * _normal()),
    "foldnorm": lambda c: _positive(_normal(X - c) + _normal(X + c)),
    "halfcauchy": lambda: _positive(2 / (pi * (1 + X**2))),
    "halflogistic": lambda: _positive(2 * exp(-X) / (1 + exp(-X)) ** 2),
    "expon": lambda: _positive(exp(-X)),
    "truncexpon": lambda b: _positive(exp(-X) / (1 - exp(-b)), b),
    "gamma": _gamma_law,
    "erlang": _gamma_law,
    "gengamma": _powered_gamma,
    "invgamma": lambda a: _powered_gamma(a, sp.S.NegativeOne),
    "chi2": lambda df: _gamma_law(df / 2).placed(sp.S.Zero, sp.Integer(2)),
    "chi": lambda df: _positive(
        X ** (df - 1) * exp(-(X**2) / 2) / (power(sp.Integer(2), df / 2 - 1) * _gamma(df / 2))
    ),
    "rayleigh": lambda: _positive(X * exp(-(X**2) / 2)),
    "maxwell": lambda: _positive(2 * X**2 * _normal()),
    "rice": lambda b: _positive(X * exp(-(X**2 + b**2) / 2) * sp.besseli(0, b * X)),
    "weibull_min": lambda c: _powered_gamma(sp.S.One, c),
    "invweibull": lambda c: _powered_gamma(sp.S.One, -c),
    "lognorm": lambda s: _positive(_normal(log(X) / s) / (s * X)),
    "invgauss": lambda mu: _positive(
        exp(-((X - mu) ** 2) / (2 * X * mu**2)) / (X * sqrt(2 * pi) * sqrt(X))
    ),
    "wald": lambda: FAMILIES["invgauss"](sp.S.One),
    "gompertz": lambda c: _positive(c * exp(X - c * (exp(X) - 1))),
    "fisk": lambda c: _positive(c * X ** (c - 1) / (1 + X**c) ** 2),
    "betaprime": _beta_prime,
    "f": lambda m, n: _beta_prime(m / 2, n / 2).placed(sp.S.Zero, n / m),
    "pareto": lambda b: Law(b * X ** (-b - 1), sp.S.One),
    "lomax": lambda c: _positive(c * (1 + X) ** (-c - 1)),
    "genpareto": _pareto_tail,
    "uniform": lambda: _positive(sp.S.One, 1),
    "loguniform": lambda a, b: Law(1 / (X * log(b / a)), a, b),
    "reciprocal": lambda a, b: FAMILIES["loguniform"](a, b),
    "beta": lambda a, b: _positive(X ** (a - 1) * (1 - X) ** (b - 1) / _beta(a, b), 1),
    "arcsine": lambda: FAMILIES["beta"](sp.S.Half, sp.S.Half),
    "powerlaw": lambda a: _positive(a * X ** (a - 1), 1),
    "triang": lambda c: _trapezoid(c, c),
    "trapezoid": _trapezoid,
    "vonmises_line": lambda k: Law(exp(k * sp.cos(X)) / (2 * pi * sp.besseli(0, k)), -pi, pi),
    "bernoulli": lambda p: _binomial(sp.S.One, p),
    "binom": _binomial,
    "betabinom": lambda n, a, b: _counts(
        sp.binomial(n, X) * sp.rf(a, X) * sp.rf(b, n - X) / _rising(a + b, n), 0, n
    ),
    "hypergeom": _hypergeometric,
    "randint": lambda low, high: _counts(1 / (high - low), low, high - 1),
    "poisson": lambda mu: _counts(mu**X * exp(-mu) / sp.factorial(X)),
    "geom": lambda p: _counts(p * (1 - p) ** (X - 1), 1),
    "planck": lambda rate: _counts((1 - exp(-rate)) * exp(-rate * X)),
    "nbinom": lambda n, p: _counts(
        sp.gamma(X + n) / sp.factorial(X) * (1 - p) ** X * power(p, n) / _gamma(n)
    ),
    "betanbinom": lambda n, a, b: _counts(
        sp.gamma(X + n) * sp.gamma(X + b) / (sp.factorial(X) * sp.gamma(X + n + a + b))
        * _gamma(a + n) / (_gamma(n) * _beta(a, b))
    ),
    "logser": lambda p: _counts(-(p**X) / (X * log(1 - p)), 1),
    "zipf": lambda a: FAMILIES["zipfian"](a, oo),
    "zipfian": lambda a, n: Law(X**-a, sp.S.One, n, is_discrete=True, is_normalised=False),
    "yulesimon": lambda a: _counts(a * _gamma(a + 1) * sp.gamma(X) / sp.gamma(X + a + 1), 1),
    "dlaplace": lambda a: _counts(sp.tanh(a / 2) * exp(-a * abs(X)), -oo),
}  # fmt: skip
