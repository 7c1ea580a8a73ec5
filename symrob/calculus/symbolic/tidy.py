"""Short closed forms without `simplify`: like terms are gathered, and common factors cancelled."""

import math

import sympy as sp

from symrob.calculus.symbolic import polynomials
from symrob.calculus.symbolic.products import NOT_FINITE, multiplied_out

Groups = dict[sp.Expr, sp.Expr]  # transcendental factor: its coefficient

_MAX_FACTORED_LENGTH = 1500  # Factoring is slow past this, and cannot be interrupted.
_MAX_DISTRIBUTED_POWER = 4  # A higher power of a sum is shorter as it stands.
_MAX_SHIFT = 20  # beyond this a rising factorial is longer than the two Γ that it replaces


def tidy(expression: sp.Expr) -> sp.Expr:
    if not expression.args or expression.has(*NOT_FINITE):
        return expression
    if expression.free_symbols:
        expression = _with_common_gammas(expression)
    numerator, denominator = map(_groups, _quotient(expression))
    if numerator and denominator and (unit := _unit(denominator)) is not None:
        numerator, denominator = _divided(numerator, unit), _divided(denominator, unit)
    if not numerator or not denominator:
        return sp.S.Zero if denominator else sp.nan
    (above, top), (below, bottom) = _content(numerator), _content(denominator)
    if _looks_negative(bottom):
        below, bottom = -below, -bottom
    ratio = above / below
    if ratio.could_extract_minus_sign() and top.is_Add:
        ratio, top = -ratio, -top
    share, rest = ratio.as_coeff_Mul()
    found = rest * (share.p * top) / (share.q * bottom)
    if bottom.is_Add or not top.is_Add:
        return found
    spread = sp.Add(*(_shortest(c / (below * bottom)) * key for key, c in numerator.items()))
    return min(found, spread, key=_length)


def _unit(denominator: Groups) -> sp.Expr | None:
    """Its only transcendental factor, or its largest if they are all exponentials of numbers."""
    if len(denominator) == 1:
        return next(iter(denominator))
    factors = ([f.as_base_exp() for f in sp.Mul.make_args(key)] for key in denominator)
    exponents = [sp.Add(*(power for base, power in pairs if base is sp.E)) for pairs in factors]
    return sp.exp(max(exponents)) if all(e.is_number and e for e in exponents) else None


def _divided(groups: Groups, unit: sp.Expr) -> Groups:
    return _groups(sp.Add(*(coefficient * key / unit for key, coefficient in groups.items())))


def _with_common_gammas(expression: sp.Expr) -> sp.Expr:
    """Γ(z + n) in terms of the lowest Γ(z) that is there. A lower one could bring in a pole."""
    shifts: dict[tuple[sp.Expr, sp.Expr], list[tuple[sp.Expr, sp.Expr]]] = {}
    for call in expression.atoms(sp.gamma):
        shift, rest = multiplied_out(call.args[0]).as_coeff_Add(rational=True)
        shifts.setdefault((rest, shift % 1), []).append((shift, call))
    rewritten = {}
    for (rest, _), calls in shifts.items():
        least = min(shift for shift, _ in calls)
        for shift, call in calls:
            if shift - least <= _MAX_SHIFT:
                rewritten[call] = sp.gamma(rest + least) * sp.rf(rest + least, shift - least)
    return expression.xreplace(rewritten)


def _length(expression: sp.Expr) -> int:
    is_fraction = bool(expression.is_Rational and expression.q > 1)
    return 1 + is_fraction + sum(map(_length, expression.args))


def _looks_negative(expression: sp.Expr) -> bool:
    if expression.is_number:
        return bool(expression.evalf(5).is_negative)
    constant = expression.as_coeff_Add()[0]
    return bool(constant < 0 if constant else expression.could_extract_minus_sign())


def _quotient(expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Numerator and denominator. Numbers and exponentials stay in the numerator."""
    base, power = expression.as_base_exp()
    if power.is_Integer and power != 1 and (base.is_Add or base.free_symbols):
        top, bottom = _quotient(base)[:: int(sp.sign(power))]
        return top ** abs(power), bottom ** abs(power)
    if not (expression.is_Add or expression.is_Mul):
        return expression, sp.S.One
    tops, bottoms = zip(*map(_quotient, expression.args), strict=True)
    if expression.is_Mul:
        return sp.Mul(*tops), sp.Mul(*bottoms)
    powers: dict[sp.Expr, sp.Expr] = {}
    for bottom in bottoms:
        for base, power in bottom.as_powers_dict().items():
            if power.is_Integer and not base.is_Number and base is not sp.E:
                powers[base] = max(powers.get(base, 0), power)
    common = sp.Mul(*(base**power for base, power in powers.items()))
    return sp.Add(*(t * (common / b) for t, b in zip(tops, bottoms, strict=True))), common


def _groups(expression: sp.Expr) -> Groups:
    groups: Groups = {}
    for term in sp.Add.make_args(_distributed(expression)):
        exponent, functions, rest = sp.S.Zero, [], []
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if base is sp.E:
                exponent += power
            elif base.is_Function and not isinstance(base, sp.Piecewise):
                arguments = tuple(_shortest(a) if isinstance(a, sp.Expr) else a for a in base.args)
                call = base if arguments == base.args else base.func(*arguments)
                functions.append(call**power)
            elif power.is_Integer:
                rest.append(factor)
            else:
                functions.append(_shortest(base) ** power)
        number, key = sp.Mul(*functions, sp.exp(_shortest(exponent))).as_coeff_Mul()
        groups[key] = groups.get(key, sp.S.Zero) + sp.Mul(number, *rest)
    expanded = {key: multiplied_out(coefficient) for key, coefficient in groups.items()}
    return {key: coefficient for key, coefficient in expanded.items() if coefficient != 0}


def _distributed(expression: sp.Expr) -> sp.Expr:
    """Products of sums multiplied out, leaving the arguments of functions alone."""
    if expression.is_Add:
        return sp.Add(*map(_distributed, expression.args))
    base, power = expression.as_base_exp()
    is_low_power = power.is_Integer and 1 < power <= _MAX_DISTRIBUTED_POWER
    if is_low_power and base.is_Add and base.has(sp.Function, sp.E):
        factors = [base] * int(power)
    elif expression.is_Mul:
        factors = list(expression.args)
    else:
        return expression
    found = sp.S.One
    for factor in factors:
        parts = sp.Add.make_args(_distributed(factor))
        found = sp.Add(*(term * part for term in sp.Add.make_args(found) for part in parts))
    return found


def _shortest(expression: sp.Expr) -> sp.Expr:
    if not expression.args:
        return expression
    if expression.is_number or expression.has(sp.Function):
        return min(multiplied_out(expression), expression, key=_length)
    if _length(expression) > _MAX_FACTORED_LENGTH:
        return expression
    return min(polynomials.factor(expression), multiplied_out(expression), key=_length)


def _content(groups: Groups) -> tuple[sp.Expr, sp.Expr]:
    """(the factor that all terms share, the sum that is left)."""
    if len(groups) == 1:
        ((key, coefficient),) = groups.items()
        if coefficient.is_number and coefficient.is_Add:
            scale, rest = coefficient.primitive()
            return scale * key, rest
        factored = polynomials.factor(coefficient) if coefficient.is_Add else coefficient
        return key * factored, sp.S.One
    split = {key: coefficient.primitive() for key, coefficient in groups.items()}
    numbers, parts = zip(*split.values(), strict=True)
    scale = sp.Rational(math.gcd(*(c.p for c in numbers)), math.lcm(*(c.q for c in numbers)))
    divisor = sp.S.One if any(p.is_Number for p in parts) else polynomials.gcd(*parts)
    shared = sp.Mul(*set.intersection(*(set(sp.Mul.make_args(key)) for key in groups)))
    terms = [
        c / scale * (key / shared) * _signed(p if divisor == 1 else polynomials.cancel(p / divisor))
        for key, (c, p) in split.items()
    ]
    return scale * shared * polynomials.factor(divisor), sp.Add(*terms)


def _signed(polynomial: sp.Expr) -> sp.Expr:
    """As -(a + 1) and not (-a - 1), once it stands in a product."""
    found = _shortest(polynomial)
    if found.is_Add and all(term.could_extract_minus_sign() for term in found.args):
        return sp.Mul(-1, -found, evaluate=False)
    return found
