"""Rounding errors on columns of doubles, and the rows where terms cancel computed again in balls.

Each step passes on its operands' errors and adds its own, as in Wilkinson's running error analysis.
A row has lost its digits if its rounding error is large beside its value, and also beside what
the rounding of the columns themselves does to it. So a difference that crosses 0 has lost none.
"""

from collections.abc import Callable
from functools import lru_cache, reduce
from textwrap import shorten

import numpy as np
import sympy as sp

from symrob.calculus.doubles import Doubles
from symrob.calculus.doubles.expressions import arrays
from symrob.calculus.doubles.expressions.arrays import compiled, compiled_in_logs, holds, selected
from symrob.calculus.doubles.expressions.precise_rows import Balls, precisely, steps_per_row
from symrob.calculus.doubles.expressions.special import TINY, Logs
from symrob.calculus.doubles.expressions.table import as_double
from symrob.calculus.doubles.expressions.walk import Arithmetic, Columns, arguments_of
from symrob.errors import InputError
from symrob.inputs.rows import Positions

WithError = tuple[Doubles, Doubles]
# Rows, and the serious ones, whose error shows beside a typical value or may change the sign.
_Suspects = tuple[Positions, Positions]

_ROUNDING = 2.0**-52  # of one step, relative to its result
_UNDERFLOW = 1e-305  # the error that this leaves
_MAGNIFIED = 1024  # an operand is moved by this many times its error, so that the effect shows
_TOLERANCE = 1e-9  # relative to a row's value
_NUDGE = 2.0**-30  # a relative change of a column, large enough to show through rounding errors
_HARMLESS = 2.0**-42  # a thousand roundings of a column
_PROBES, _CONFIRMATIONS = 1024, 16  # rows, in doubles and in balls: few enough to try every time
_FEW_STEPS, _MOST_STEPS = 500_000, 5_000_000  # a million steps in balls take about half a second
_TYPICAL = 0.9  # the quantile of the sizes, which neither outliers nor a flat tail decide
_JUMPS = (sp.sign, sp.Heaviside)


def with_error(expression: sp.Expr, columns: Columns) -> WithError:
    """The values in doubles, and an estimate of their rounding error."""
    with np.errstate(all="ignore"):
        found = _Errors(columns).of(expression)
    values, errors, *_ = np.broadcast_arrays(*found, *columns.values())
    return values, errors


class _Errors(Arithmetic[WithError]):
    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def symbol(self, node: sp.Symbol) -> WithError:
        values = self._columns.get(node, np.array(np.nan))
        return values, np.abs(values) * _ROUNDING

    def constant(self, node: sp.Expr) -> WithError:
        value = np.array(as_double(node))
        return value, np.abs(value) * _ROUNDING

    def sum(self, node: sp.Add) -> WithError:
        if (tail := arrays.tail_in(node)) is not None:
            return self.of(tail)
        terms, errors = zip(*map(self.of, node.args), strict=True)
        return _rounded(reduce(np.add, terms), reduce(np.add, errors))

    def branches(self, node: sp.Piecewise) -> WithError:
        conditions = [holds(pair.cond, self._columns) for pair in node.args]
        values, errors = zip(*(self.of(pair.expr) for pair in node.args), strict=True)
        return selected(conditions, values), selected(conditions, errors)

    def function(self, node: sp.Expr) -> WithError:
        operands = tuple(part for part in arguments_of(node) if not part.is_Number)
        if not operands or not all(isinstance(part, sp.Expr) for part in operands):
            return np.array(np.nan), np.array(np.nan)
        parts, errors = zip(*map(self.of, operands), strict=True)
        step = _last_step(node, operands)
        values, carried = step(*parts), np.zeros(())
        for k, error in enumerate(errors):
            nudged = step(*parts[:k], parts[k] + _MAGNIFIED * error, *parts[k + 1 :])
            carried = carried + np.abs(nudged - values) / _MAGNIFIED
        return _rounded(values, carried)

    product = power = function


def _rounded(values: Doubles, carried: Doubles) -> WithError:
    return values, carried + np.abs(values) * _ROUNDING + _UNDERFLOW


@lru_cache(maxsize=4096)
def _last_step(node: sp.Expr, operands: tuple[sp.Expr, ...]) -> Callable[..., Doubles]:
    """The node as a function of its operands."""
    slots = [sp.Dummy() for _ in operands]
    replacements = dict(zip(operands, slots, strict=True))
    return compiled(node.func(*(argument.xreplace(replacements) for argument in node.args)), slots)


def accurate(expression: sp.Expr, columns: Columns, tolerance: float = _TOLERANCE) -> Doubles:
    """Its values, which are nan where it is undefined."""
    values = compiled(expression, list(columns))(*columns.values())
    rows, balls = _recomputed(expression, columns, values, tolerance)
    return _replaced(values, rows, balls.astype(float))


def accurate_in_logs(expression: sp.Expr, columns: Columns, tolerance: float = _TOLERANCE) -> Logs:
    """Its signs, and the logarithms of its sizes."""
    signs, logs = compiled_in_logs(expression, list(columns))(*columns.values())
    rows, balls = _recomputed(expression, columns, logs, tolerance)
    better_signs, better_logs = _in_logs(balls)
    return _replaced(signs, rows, better_signs), _replaced(logs, rows, better_logs)


def may_lose_digits(expression: sp.Expr) -> bool:
    return bool(_fragile_parts(expression))


def _replaced(values: Doubles, rows: Positions, better: Doubles) -> Doubles:
    if len(rows):
        values = values.copy()
        values[rows] = better
    return values


def _in_logs(balls: Balls) -> Logs:
    logs = [-np.inf if x.is_zero() else float(abs(x).log()) for x in balls]
    return np.array([-1.0 if x < 0 else 1.0 for x in balls]), np.array(logs)


def _at(columns: Columns, rows: Positions) -> Columns:
    return {symbol: column[rows] for symbol, column in columns.items()}


def _recomputed(
    expression: sp.Expr, columns: Columns, values: Doubles, tolerance: float
) -> tuple[Positions, Balls]:
    """The rows that lost their digits, and their values."""
    if not (may_lose_digits(expression) and _loses_digits(expression, columns, values, tolerance)):
        return np.empty(0, dtype=int), np.empty(0, dtype=object)
    suspects, serious = _suspects(expression, columns, tolerance)
    steps = steps_per_row(expression)
    rows = suspects if len(suspects) * steps <= _FEW_STEPS else serious
    most, chosen = _MOST_STEPS // steps, _at(columns, rows)
    if len(rows) > most and len(np.unique(np.column_stack(list(chosen.values())), axis=0)) > most:
        terms = shorten(str(expression), 80, placeholder=" ...")
        raise InputError(
            f"The terms of {terms} cancel, so that doubles lose its digits at "
            f"{len(rows):,} points. At most {most:,} are computed in higher "
            "precision. Use fewer draws, give its values as a column, or write it without the "
            "subtraction: leave powers unexpanded, and write lowergamma(n, x) as "
            "x**n*exp(-x)*hyper([1], [n + 1], x)/n."
        )
    balls = precisely(expression, chosen)
    known = np.array([x.is_finite() for x in balls], dtype=bool)
    return rows[known], balls[known]


@lru_cache(maxsize=1024)
def _fragile_parts(expression: sp.Expr) -> tuple[sp.Expr, ...]:
    """The factors that may lose digits, and likewise those of whatever decides a jump."""
    deciding = [step.args[0] for step in expression.atoms(*_JUMPS)]
    deciding += [relation.lhs - relation.rhs for relation in expression.atoms(sp.Rel)]
    factors = (factor for part in (expression, *deciding) for factor in _factors(part))
    return tuple({factor: None for factor in factors if _may_cancel(factor)})


def _factors(node: sp.Expr) -> list[sp.Expr]:
    """Each is judged alone, as a likelihood's product may be out of the range of doubles."""
    if node.is_Mul:
        return [part for factor in node.args for part in _factors(factor)]
    return _factors(node.base) if node.is_Pow and node.exp.is_number else [node]


def _may_cancel(node: sp.Expr) -> bool:
    """In a sum of products of distinct columns, each rounding is as good as one of a column."""
    if isinstance(node, sp.exp):
        return _may_cancel(node.exp)
    if isinstance(node, sp.Max | sp.Min | sp.Abs):
        return any(map(_may_cancel, node.args))
    if not (node.free_symbols and node.has(sp.Add, sp.log, sp.acos, sp.acosh, sp.atanh)):
        return False
    leaves = [f for term in sp.Add.make_args(node) for f in _factors(term) if f.free_symbols]
    return not all(leaf.is_Symbol for leaf in leaves) or len(set(leaves)) < len(leaves)


def _loses_digits(expression: sp.Expr, columns: Columns, values: Doubles, tolerance: float) -> bool:
    """An error estimate overlooks errors that offset each other, so some suspects are tried."""
    # Rows from all over, and those where a column or the value is extreme or undefined.
    extremes = [find(x) for x in (values, *columns.values()) for find in (np.argmin, np.argmax)]
    spaced = np.arange(0, len(values), len(values) // _PROBES + 1)
    columns = _at(columns, np.union1d(spaced, extremes))
    rows, _ = _suspects(expression, columns, tolerance)
    if not len(rows):
        return False
    signs, logs = compiled_in_logs(expression, list(columns))(*_at(columns, rows).values())
    places = np.linspace(0, len(rows) - 1, _CONFIRMATIONS).astype(int)
    chosen = np.unique(np.argsort(logs)[places])
    better_signs, better_logs = _in_logs(precisely(expression, _at(columns, rows[chosen])))
    same_sizes = np.isclose(logs[chosen], better_logs, rtol=_HARMLESS, atol=tolerance)
    same_signs = (signs[chosen] == better_signs) | (better_logs == -np.inf)
    return not ((same_sizes & same_signs) | np.isnan(better_logs)).all()


def _suspects(expression: sp.Expr, columns: Columns, tolerance: float) -> _Suspects:
    found = [_unstable(part, columns, tolerance) for part in _fragile_parts(expression)]
    rows, serious = zip(*found, strict=True)
    return reduce(np.union1d, rows), reduce(np.union1d, serious)


def _unstable(part: sp.Expr, columns: Columns, tolerance: float) -> _Suspects:
    """The rows where the formula, and not the data, is to blame for a large error."""
    is_exponential = isinstance(part, sp.exp)
    part = part.exp if is_exponential else part
    values, errors = with_error(part, columns)
    # An exponent's absolute error is the relative error of its power.
    sizes = np.ones_like(values) if is_exponential else np.abs(values)
    # A tiny error is that of an exact 0, or is mended in logarithms.
    rows = np.flatnonzero(~(errors < tolerance * sizes + TINY))
    if not len(rows):
        return rows, rows
    suspected, evaluate = _at(columns, rows), compiled(part, list(columns))
    with np.errstate(all="ignore"):
        nudged = ({**suspected, symbol: x * (1 + _NUDGE)} for symbol, x in suspected.items())
        sensitivity = sum(np.abs(evaluate(*at.values()) - values[rows]) for at in nudged) / _NUDGE
    rows = rows[~(errors[rows] < _HARMLESS * sensitivity)]
    typical = np.quantile(np.nan_to_num(sizes), _TYPICAL)
    return rows, rows[~(errors[rows] < np.minimum(tolerance * typical, sizes[rows]))]
