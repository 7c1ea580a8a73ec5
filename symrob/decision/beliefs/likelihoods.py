"""The likelihood of many observations, reduced to sufficient statistics where it has them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sized
from decimal import Decimal
from typing import Any

import numpy as np
import sympy as sp

from symrob.errors import InputError, RowList
from symrob.inputs.columns import as_column, is_missing
from symrob.inputs.expressions import as_expression, unify
from symrob.inputs.rows import aligned

MAX_OBSERVATIONS = 1_000_000

_DIGITS = 120  # of sums over many irrational terms, such as logarithms of the data

_UNREAL = (sp.I, sp.nan, sp.zoo)

Rows = Counter[tuple[sp.Expr, ...]]


def likelihood(density: Any, observations: Mapping[sp.Symbol, Any]) -> sp.Expr:
    """The product of `density` over independent observations, given as {symbol: values}.

    Several symbols are read row by row, as for a response and a covariate.

    >>> import sympy as sp, symrob as sr
    >>> x, p = sp.symbols("x p")
    >>> sr.likelihood(p**x * (1 - p) ** (1 - x), {x: [1, 0, 1] * 400})
    p**800*(1 - p)**400
    """
    if (
        not isinstance(observations, Mapping)
        or not observations
        or not all(isinstance(s, sp.Symbol) for s in observations)
    ):
        raise InputError("Give the observations as {symbol: values}, such as {x: [0.3, 1.2]}.")
    density = as_expression(density, "density")
    density = density.xreplace(unify([density], observations))
    if unused := [symbol for symbol in observations if not density.has(symbol)]:
        raise InputError(f"The density does not depend on {unused[0]}. Check the symbol's name.")
    named = {f"observations of {symbol}": values for symbol, values in observations.items()}
    columns = [_column(values, name) for name, values in aligned(named).items()]
    if len({len(column) for column in columns}) > 1 or len(columns[0]) > MAX_OBSERVATIONS:
        raise InputError(
            f"Each symbol needs the same number of observations, and at most {MAX_OBSERVATIONS:,}."
        )
    rows: Rows = Counter()
    # Entries that differ as given, such as 0.1 and 1/10, may be one number.
    for row, count in Counter(zip(*columns, strict=True)).items():
        rows[tuple(map(_observed, row))] += count
    found = _Data(tuple(observations), rows).product(density) if rows else sp.S.One
    return (
        as_expression(found, "likelihood of these observations") if found.has(*_UNREAL) else found
    )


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
    found = as_expression(
        int(value) if isinstance(value, bool | np.bool_) else value, "observation"
    )
    if found.is_infinite:
        raise InputError("An observation is infinite. Mend it, or drop it.")
    return found


class _Data:
    def __init__(self, symbols: tuple[sp.Symbol, ...], rows: Rows) -> None:
        self._symbols, self._rows = symbols, rows

    def _each(self, expression: sp.Basic) -> list[tuple[Any, int]]:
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
        if isinstance(expression, sp.Piecewise) and [pair.expr for pair in expression.args[1:]] == [
            0
        ]:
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
        if len(values) < 50 and self._rows.total() < 2000:
            return sp.Mul(*(value**n for value, n in values))
        if not all(value.is_positive for value, _ in values):
            raise InputError(
                f"The factor {expression} is not positive for every observation. Check the data."
            )
        return sp.exp(_short(sp.Add(*(n * sp.log(value.evalf(_DIGITS)) for value, n in values))))

    def _total(self, exponent: sp.Expr) -> sp.Expr:
        """The sum over the observations. Terms g(x) h(θ) need only the sum of g."""
        terms = []
        for term in sp.Add.make_args(
            sp.expand(exponent, power_exp=False, log=False, deep=not exponent.has(sp.Abs))
        ):
            outer, inner = term.as_independent(*self._symbols, as_Add=False)
            values = [n * value for value, n in self._each(inner)]
            if (
                self._observed_only(inner)
                and len(values) > 20
                and not all(v.is_Rational for v in values)
            ):
                values = [_short(sp.Add(*(value.evalf(_DIGITS) for value in values)))]
            terms.append(outer * sp.Add(*values))
        return sp.Add(*terms)

    def _all(self, condition: Any) -> Any:
        """That it holds for every observation. If it is linear in one, the extremes decide."""
        parts = []
        for part in sp.And.make_args(condition):
            ordered = (
                isinstance(part, sp.Rel)
                and part.rel_op not in ("==", "!=")
                and len(self._symbols) == 1
            )
            if (
                ordered
                and (part.lhs - part.rhs).is_polynomial(*self._symbols)
                and (part.lhs - part.rhs).diff(*self._symbols).is_number
                and all(row[0].is_number for row in self._rows)
            ):
                parts += [
                    part.xreplace({self._symbols[0]: pick(self._rows)[0]}) for pick in (min, max)
                ]
            else:
                parts += [holds for holds, _ in self._each(part)]
        return sp.And(*parts)


def _short(number: sp.Expr) -> sp.Expr:
    return as_expression(number, "density")
