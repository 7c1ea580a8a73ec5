"""Which neighbourhood a class of utilities, a class of priors or both amount to."""

from symrob.decision.neighbourhoods.base import Neighbourhood
from symrob.decision.neighbourhoods.joint.neighbourhood import joint
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.neighbourhoods.utilities.base import UtilityClass
from symrob.decision.neighbourhoods.utilities.sup_norm import SupNorm
from symrob.errors import InputError


def neighbourhood_of(utility: UtilityClass | None, prior: PriorClass | None) -> Neighbourhood:
    for given, kind, example in (
        (utility, UtilityClass, "utility=SupNorm()"),
        (prior, PriorClass, "prior=TotalVariation()"),
    ):
        if given is not None and not isinstance(given, kind):
            raise InputError(
                f"{given!r} is not a neighbourhood of that input. Write, for instance, {example}."
            )
    if utility and prior:
        if not isinstance(utility, SupNorm):
            raise InputError(f"'{utility}' shares no scale with a class of priors. Use it alone.")
        return joint(utility, prior)
    if not (found := utility or prior):
        raise InputError(
            "Say what may be wrong: utility=SupNorm(), prior=TotalVariation(), or both."
        )
    return found
