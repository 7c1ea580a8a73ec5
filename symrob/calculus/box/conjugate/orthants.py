"""Normal unknowns under several linear conditions, as when one group is the best of three.

Each condition's form is standardised given those before it (Genz, 1992). The last is integrated
out, and each of the others is left as a positive unknown, under the name of one that went.
"""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symrob.calculus.box.conjugate.algebra import (
    Polynomial,
    collected,
    degree,
    polynomial,
    simplified,
    summed,
    symbols_in,
)
from symrob.calculus.box.conjugate.normal import Noises, free_block, in_noises
from symrob.calculus.box.conjugate.products import Product
from symrob.calculus.box.conjugate.regions import Region

_MAX_CONDITIONS = 3  # With a scale, more would leave too many unknowns for cubature.


def orthant(product: Product) -> list[Product] | None:
    """The product with one normal unknown fewer than it has conditions on them, or None."""
    region, block = product.region, free_block(product)
    cuts = [cut for cut in region.cuts if not symbols_in(cut).isdisjoint(block)]
    if not 1 < len(cuts) <= 2 * _MAX_CONDITIONS or any(map(product.powers_with, block)):
        return None
    lines = [polynomial(cut, block) if degree(cut, block) == 1 else None for cut in cuts]
    forms = _independent(region, [line for line in lines if line]) if all(lines) else []
    if not (1 < len(forms) <= _MAX_CONDITIONS and (found := in_noises(product, block))):
        return None
    noises, whole = found
    names = block[: len(forms) - 1]
    inside = _standardised(noises, [noises.written(form) for form in forms], names)
    left = replace(
        whole,
        region=whole.region.renaming(block, dict.fromkeys(names, (sp.S.Zero, sp.oo))),
        left=tuple(x for x in product.left if x in names or x in whole.left),
    )
    return [left.times(*inside)]


def _independent(region: Region, forms: list[Polynomial]) -> list[Polynomial]:
    """Without those that the others imply, or none unless their slopes are then independent."""
    keys = [(), *dict.fromkeys(key for form in forms for key in form if key)]
    matrix = sp.Matrix([[form.get(key, 0) for form in forms] for key in keys])
    slopes = matrix[1:, :]
    # At some values of a parameter, or on one side of a kink, the rank could be lower.
    if not all(c.is_Rational or symbols_in(c) == region.unknowns(c) for c in slopes):
        return []
    if not all(c.is_polynomial() and not c.atoms(sp.Function, sp.NumberSymbol) for c in slopes):
        return []
    if slopes.to_DM().to_field().rank() == len(forms):
        return forms
    for weights in matrix.to_DM().to_field().nullspace().to_Matrix().tolist():
        signs = list(map(region.sign, weights))
        for side in (1, -1) if None not in signs else ():
            if signs.count(side) == 1 and -side in signs:
                implied = signs.index(side)
                return _independent(region, forms[:implied] + forms[implied + 1 :])
    return []


def _standardised(
    noises: Noises, forms: list[Polynomial], names: Sequence[sp.Symbol]
) -> list[sp.Expr]:
    """Factors whose integral over the positive `names` is the chance that each form is positive."""

    def covariance(first: Polynomial, second: Polynomial) -> sp.Expr:
        shared = (key for key in first if key and key in second)
        return simplified(summed(first[k] * second[k] * noises.variance(k) for k in shared))

    def given(line: Polynomial, form: Polynomial, value: sp.Expr) -> Polynomial:
        """What is left of the line to vary, about its mean where the form has this value."""
        slope = covariance(line, form) / covariance(form, form)
        return collected(
            [*line.items(), *((k, -slope * c) for k, c in form.items()), ((), slope * value)]
        )

    factors = []
    for x in names:
        form, *later = forms
        spread = sp.sqrt(covariance(form, form))
        factors += [sp.exp(-((x - form.get((), 0) / spread) ** 2) / 2), 1 / sp.sqrt(2 * sp.pi)]
        forms = [given(line, form, spread * x) for line in later]
    return [*factors, noises.expected({(): sp.S.One}, forms[0], sp.S.Zero, sp.oo)]
