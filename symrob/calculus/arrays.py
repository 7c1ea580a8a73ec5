"""SymPy expressions on arrays of doubles, without the overflow and underflow of plain lambdify."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symrob.errors import InputError

Array = Any


def compiled(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> Callable[..., Array]:
    """A function that broadcasts one array for each symbol. It is nan where undefined."""
    return _compiled(expression, tuple(symbols))


@lru_cache(maxsize=256)
def _compiled(expression: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., Array]:
    if expression in symbols:
        return lambda *arrays: np.broadcast_arrays(*arrays)[list(symbols).index(expression)]
    # Integers too large for NumPy would turn the arrays into objects.
    large = {
        n: sp.Float(n, 17) for n in expression.atoms(sp.Rational) if max(abs(n.p), n.q) > 2**53
    }
    modules = (
        ["scipy", "numpy"]
        if expression.atoms(sp.Function) - expression.atoms(*_IN_NUMPY)
        else "numpy"
    )
    function = sp.lambdify(
        symbols, expression.xreplace(large), modules, dummify=True, docstring_limit=0
    )

    def evaluate(*arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(function(*arrays))
            except NameError as error:
                raise InputError(
                    f"NumPy and SciPy lack a function in {expression}: {error}. Rewrite it."
                ) from None
        if np.iscomplexobj(values):
            values = np.where(values.imag == 0, values.real, np.nan)
        return np.broadcast_to(values.astype(float, copy=False), np.broadcast(*arrays, 0).shape)

    return evaluate


_IN_NUMPY = (sp.exp, sp.log, sp.Abs, sp.Piecewise, sp.Heaviside, sp.sign, sp.sin, sp.cos, sp.tanh)


def compiled_in_logs(
    expression: sp.Expr, symbols: Sequence[sp.Symbol]
) -> Callable[..., tuple[Array, Array]]:
    """As `compiled`, but giving the sign and the logarithm of the size: 1e-600 is no trouble."""
    constant, varying = expression.as_independent(*symbols, as_Add=False)
    exponents, factors = [], []
    for factor in sp.Mul.make_args(varying):
        base, power = factor.as_base_exp()
        if base.is_number and base.is_positive:
            exponents.append(power * sp.log(base))
        else:
            factors.append((compiled(base, symbols), compiled(power, symbols), not power.is_even))
    exponent = compiled(sp.Add(*exponents), symbols)
    size = float(sp.log(abs(constant)).evalf()) if constant != 0 else -np.inf

    def evaluate(*arrays: Array) -> tuple[Array, Array]:
        signs: Array = float(sp.sign(constant))
        logs = exponent(*arrays) + size
        with np.errstate(all="ignore"):
            for base, power, keeps_sign in factors:
                values, powers = base(*arrays), power(*arrays)
                logs = logs + np.where(powers == 0, 0, powers * np.log(np.abs(values)))
                if keeps_sign and (values < 0).any():
                    signs = signs * np.where(values < 0, (-1.0) ** powers, 1)
        return np.broadcast_to(signs, logs.shape), logs

    return evaluate


def rescaled(signs: Array, logs: Array) -> tuple[Array, float]:
    """(values, log of their unit), with the largest finite value at 1."""
    finite = logs[np.isfinite(logs)]
    top = float(finite.max()) if len(finite) else 0.0
    with np.errstate(all="ignore"):
        return signs * np.exp(logs - top), top


def with_error(expression: sp.Expr, columns: dict[sp.Symbol, Array]) -> tuple[Array, Array]:
    """The values in doubles, and a running estimate of their rounding error."""
    shape = next(iter(columns.values())).shape
    if not expression.args or expression.is_number:
        values = columns[expression] if expression in columns else np.full(shape, float(expression))
        return values, np.abs(values) * _ROUNDING
    if isinstance(expression, sp.Piecewise):
        holds = [
            compiled(sp.Piecewise((1, pair.cond), (0, True)), list(columns))(*columns.values()) == 1
            for pair in expression.args
        ]
        branches = [with_error(pair.expr, columns) for pair in expression.args]
        return tuple(np.select(holds, parts, np.nan) for parts in zip(*branches, strict=True))
    parts, errors = zip(
        *(with_error(argument, columns) for argument in expression.args), strict=True
    )
    slots = [argument if argument.is_Number else sp.Dummy() for argument in expression.args]
    varying = [k for k, slot in enumerate(slots) if slot.is_Dummy]
    apply = compiled(expression.func(*slots), [slots[k] for k in varying])
    with np.errstate(all="ignore"):
        values = apply(*(parts[k] for k in varying))
        nudged = (
            apply(*(parts[k] + 1024 * errors[k] * (k == j) for k in varying)) for j in varying
        )
        # The floor stands for digits that are lost to underflow.
        return values, sum(np.abs(other - values) for other in nudged) / 1024 + np.abs(
            values
        ) * _ROUNDING + 1e-305


_ROUNDING = 2.0**-52
