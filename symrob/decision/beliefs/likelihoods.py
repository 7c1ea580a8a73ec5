"""The likelihood of many observations, reduced to sufficient statistics where it has them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sized
from decimal import Decimal

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symrob.decision.beliefs.priors.distributions import is_truncated
from symrob.errors import InputError, RowList
from symrob.inputs.columns import as_column, is_missing
from symrob.inputs.expressions import as_expression, unify
from symrob.inputs.rows import aligned

_MAX_OBSERVATIONS = 1_000_000  # Each distinct one is put into the density by SymPy.
# Past these counts, an exact sum or product over the data is too long to compute with. It is
# rounded to more digits than a result is likely to be asked for.
_MAX_EXACT_TERMS = 20
_MAX_EXACT_FACTORS = 49
_MAX_EXACT_POWER = 1999
_DIGITS = 120

Counts = Counter[tuple[sp.Expr, ...]]


def likelihood(density: object, observations: Mapping[sp.Symbol, object]) -> sp.Expr:
    """The product of a density over independent observations.

    Parameters
    ----------
    density : sympy.Expr
        The density or the probability of one observation, in the state and the observed symbols.
    observations : mapping
        {symbol: values}, with a list, an array or a Series of up to a million values for each
        symbol. Several symbols are read row by row, as for a response and a covariate.

    Returns
    -------
    sympy.Expr
        The likelihood, in terms of sufficient statistics where it has them. Long sums of
        irrational numbers, such as logarithms of the data, are rounded to 120 digits.

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> x, p = sp.symbols("x p")
    >>> sr.likelihood(p**x * (1 - p) ** (1 - x), {x: [1, 0, 1] * 400})
    p**800*(1 - p)**400
    """
    symbols = tuple(observations) if isinstance(observations, Mapping) else ()
    if not symbols or not all(isinstance(symbol, sp.Symbol) for symbol in symbols):
        raise InputError("Give the observations as {symbol: values}, such as {x: [0.3, 1.2]}.")
    term = as_expression(density, "density")
    term = term.xreplace(unify([term], symbols))
    if unused := [symbol for symbol in symbols if not term.has(symbol)]:
        raise InputError(f"The density does not depend on {unused[0]}. Check the symbol's name.")
    named = {f"observations of {symbol}": values for symbol, values in observations.items()}
    columns = [_column(values, name) for name, values in aligned(named).items()]
    if len({len(column) for column in columns}) > 1 or len(columns[0]) > _MAX_OBSERVATIONS:
        raise InputError(
            f"Each symbol needs the same number of observations, and at most {_MAX_OBSERVATIONS:,}."
        )
    rows: Counts = Counter()
    # Entries that differ as given, such as 0.1 and 1/10, may be one number.
    for row, count in Counter(zip(*columns, strict=True)).items():
        rows[tuple(map(_observed, row))] += count
    found = _Observations(symbols, rows).product(term) if rows else sp.S.One
    if found.has(sp.I, sp.nan, sp.zoo):  # The gate words the refusal.
        return as_expression(found, "likelihood of these observations")
    return found


def _column(values: object, name: str) -> list[object]:
    if isinstance(values, Mapping):
        raise InputError(f"The {name} are a dictionary. Give a list with each observation in it.")
    if not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        values = [np.asarray(values)[()]]
    if isinstance(values, Sized) and not len(values):
        return []
    column = as_column(values, name)
    if column.dtype.kind in "biuf":
        missing = np.isnan(column)
    else:
        missing = np.array([not isinstance(x, sp.Basic) and is_missing(x) for x in column])
        if column.dtype != object or not all(isinstance(x, Hashable) for x in column[~missing]):
            raise InputError(f"The {name} must be one column of numbers. Convert them.")
    if missing.any():
        rows = RowList(np.flatnonzero(missing).tolist())
        raise InputError(f"The {name} are missing in ", rows, ". Drop those rows.")
    # As a double, a narrower float would show digits that were never typed.
    return list(column) if column.dtype in (np.float16, np.float32) else column.tolist()


def _observed(value: object) -> sp.Expr:
    if isinstance(value, float | np.floating) and np.isfinite(value):
        return sp.Rational(*Decimal(str(value)).as_integer_ratio())
    if isinstance(value, bool | np.bool_):
        return sp.Integer(int(value))
    if (found := as_expression(value, "observation")).is_infinite:
        raise InputError("An observation is infinite. Mend it, or drop it.")
    return found


class _Observations:
    """The distinct rows of the data, each with its count."""

    def __init__(self, symbols: tuple[sp.Symbol, ...], rows: Counts) -> None:
        self._symbols, self._rows = symbols, rows

    def _each(self, expression: sp.Basic) -> list[tuple[sp.Basic, int]]:
        """Its value for each distinct observation, and how often that occurs."""
        return [
            (expression.xreplace(dict(zip(self._symbols, row, strict=True))), n)
            for row, n in self._rows.items()
        ]

    def _observed_only(self, expression: sp.Expr) -> bool:
        return bool(expression.free_symbols <= set(self._symbols))

    def product(self, expression: sp.Expr) -> sp.Expr:
        if not expression.has(*self._symbols):
            return expression ** self._rows.total()
        if self._observed_only(expression):
            return self._constant_product(expression)
        if expression.is_Mul:
            return sp.Mul(*map(self.product, expression.args))
        if is_truncated(expression):
            inside, support = expression.args[0]
            return sp.Piecewise((self.product(inside), self._all(support)), (0, True))
        base, power = expression.as_base_exp()
        if not base.has(*self._symbols):
            return base ** self._total(power)
        if self._observed_only(base) and all(value.is_positive for value, _ in self._each(base)):
            return sp.exp(self._total(power * sp.log(base)))
        return sp.Mul(*(value**n for value, n in self._each(expression)))

    def _constant_product(self, expression: sp.Expr) -> sp.Expr:
        values = self._each(expression)
        if len(values) <= _MAX_EXACT_FACTORS and self._rows.total() <= _MAX_EXACT_POWER:
            return sp.Mul(*(value**n for value, n in values))
        if not all(value.is_positive for value, _ in values):
            raise InputError(
                f"The factor {expression} is not positive for every observation. Check the data."
            )
        return sp.exp(_rounded_sum(n * sp.log(value.evalf(_DIGITS)) for value, n in values))

    def _total(self, exponent: sp.Expr) -> sp.Expr:
        """The sum over the observations. Terms g(x) h(θ) need only the sum of g."""
        terms = []
        expanded = sp.expand(exponent, power_exp=False, log=False, deep=not exponent.has(sp.Abs))
        for term in sp.Add.make_args(expanded):
            outer, inner = term.as_independent(*self._symbols, as_Add=False)
            values = [n * value for value, n in self._each(inner)]
            is_long = len(values) > _MAX_EXACT_TERMS and not all(v.is_Rational for v in values)
            if is_long and self._observed_only(inner):
                values = [_rounded_sum(values)]
            terms.append(outer * sp.Add(*values))
        return sp.Add(*terms)

    def _all(self, condition: Boolean) -> Boolean:
        """That it holds for every observation."""
        parts = []
        for part in sp.And.make_args(condition):
            if self._is_decided_by_extremes(part):
                parts += [part.xreplace({self._symbols[0]: f(self._rows)[0]}) for f in (min, max)]
            else:
                parts += [holds for holds, _ in self._each(part)]
        return sp.And(*parts)

    def _is_decided_by_extremes(self, condition: Boolean) -> bool:
        """Whether it is an inequality that is linear in one column of numbers."""
        if len(self._symbols) > 1 or not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
            return False
        gap = condition.lhs - condition.rhs
        is_linear = gap.is_polynomial(*self._symbols) and gap.diff(*self._symbols).is_number
        return bool(is_linear) and all(value.is_number for (value,) in self._rows)


def _rounded_sum(terms: Iterable[sp.Expr]) -> sp.Expr:
    return as_expression(sp.Add(*(term.evalf(_DIGITS) for term in terms)), "density")
