"""Every point of a set of numbers at which a function is greatest."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cmp_to_key
from typing import NamedTuple

import sympy as sp

from symrob.calculus.functions.piecewise import Piecewise
from symrob.calculus.functions.subsets import Span
from symrob.calculus.number import Number
from symrob.calculus.route import NoClosedFormError, Route
from symrob.errors import InputError

# The most integers that are tried, or listed as tied, one by one.
MAX_LISTED = 2000

ValueAt = Callable[[Number], Number | None]  # None where the function is not defined


class Candidate(NamedTuple):
    """A point or a flat interval that has this value, or a point at which it is only a limit."""

    value: Number
    span: Span
    attained: bool = True

    @property
    def is_vague(self) -> bool:
        """Whether its value is only a bound over a whole interval."""
        return not self.attained and self.span.lower is not self.span.upper

    @property
    def is_endless(self) -> bool:
        """Whether its value is the limit at an infinite end."""
        return self.span.lower is self.span.upper and self.span.lower in (-math.inf, math.inf)


def point(x: Number) -> Span:
    return Span(x, x, False, False)


def candidates_at(value_at: ValueAt, places: Iterable[Number]) -> list[Candidate]:
    """One for each of the places where there is a value."""
    return [Candidate(value, point(x)) for x in places if (value := value_at(x)) is not None]


def real_candidates(f: Piecewise, within: Span, at_end: ValueAt) -> list[Candidate]:
    """Where f may be greatest on its domain `within`, at whose closed ends `at_end` replaces it."""
    return [*_inner_candidates(f), *candidates_at(at_end, _closed_ends(within))]


def whole_candidates(f: Piecewise, within: Span, at_end: ValueAt) -> list[Candidate]:
    """As `real_candidates`, among the integers."""
    route, found = f.route, list(_inner_candidates(f))
    if not route.can_solve:
        raise NoClosedFormError

    def value_at(x: Number) -> Number | None:
        side = min(route.compare(x, within.lower), route.compare(within.upper, x))
        return None if side < 0 else f(x) if side > 0 else at_end(x)

    def around(*places: float) -> set[int]:
        # One more on each side, in case a place is nearly whole.
        return {math.floor(x) + k for x in places if math.isfinite(x) for k in range(-1, 3)}

    nearby, unlisted = around(*map(route.to_float, _closed_ends(within))), []
    for candidate in found:
        lower, upper = map(route.to_float, candidate.span[:2])
        nearby |= around(lower, upper)
        if candidate.attained and upper - lower <= MAX_LISTED:
            nearby.update(range(math.ceil(lower), math.ceil(upper)))
        elif lower < upper or math.isinf(lower):
            unlisted.append(candidate._replace(attained=False))
    return unlisted + candidates_at(value_at, (route.atom(sp.Integer(k)) for k in sorted(nearby)))


def _closed_ends(span: Span) -> list[Number]:
    return [x for x, is_open in zip(span[:2], span[2:], strict=True) if not is_open]


def _inner_candidates(f: Piecewise) -> Iterator[Candidate]:
    """Where f may be greatest strictly inside its domain, and its limits at jumps and ends."""
    route, edges = f.route, f.edges
    for (lower, upper, _), direction, first, last in f.without_gaps().runs:
        if direction is None:
            yield Candidate(last, Span(lower, upper), attained=False)
        elif route.compare(lower, upper) == 0:
            continue
        elif direction == 0:
            yield Candidate(first, Span(lower, upper))
        else:
            value, x = (last, upper) if direction > 0 else (first, lower)
            is_turn = not route.is_infinite(x) and not any(x is edge for edge in edges)
            yield Candidate(value, point(x), attained=is_turn)
    inner = [x for x in edges if not any(x is end for end in f.domain)]
    yield from candidates_at(f, (x for x in inner if all(route.compare(x, y) for y in f.domain)))


def greatest(route: Route, candidates: list[Candidate]) -> list[Span]:
    """The maximal intervals and single points at which the greatest value is attained."""
    if not candidates:
        raise InputError("The expected utility is not defined for any action. Check among=.")
    least, positions = route.least([-candidate.value for candidate in candidates])
    tied = [candidates[k] for k in positions]
    # By cases, equal values may be written differently. That matters at the ends of the winners.
    ends = [
        x for c in tied if not c.attained or c.span.lower is not c.span.upper for x in c.span[:2]
    ]
    tied += [
        c
        for k, c in enumerate(candidates)
        if k not in positions
        and c.attained
        and any(c.span.lower is c.span.upper is x for x in ends)
        and route.compare(-c.value, least) == 0
    ]
    if not any(c.attained for c in tied):
        for limit in sorted(tied, key=lambda c: not c.is_endless):
            if not limit.is_vague:
                raise _no_best(route, limit.span.lower)
    if any(c.is_vague for c in tied):
        raise InputError(
            "Too many actions may be best to list: the expected utility oscillates without end, "
            f"or is the same for over {MAX_LISTED:,} integers. Bound the actions with among=."
        )
    return _joined(route, [c.span for c in tied if c.attained])


def _no_best(route: Route, limit: Number) -> InputError:
    if route.is_infinite(limit):
        return InputError(
            "No action is best: the expected utility keeps rising. Bound the actions with among=."
        )
    return InputError(
        f"No action is best: the expected utility rises towards {sp.sstr(route.sketch(limit))}, "
        "where it drops or the actions end. Close that end of among=, or define the utility there "
        "with <= or >=."
    )


def _joined(route: Route, spans: list[Span]) -> list[Span]:
    def order(first: Span, second: Span) -> int:
        return route.compare(first.lower, second.lower) or first.left_open - second.left_open

    found: list[Span] = []
    for span in sorted(spans, key=cmp_to_key(order)):
        last = found[-1] if found else None
        if (
            last is None
            or route.compare(last.upper, span.lower)
            or last.right_open & span.left_open
        ):
            found.append(span)
        elif span.lower is not span.upper:
            found[-1] = span._replace(lower=last.lower, left_open=last.left_open)
        else:
            found[-1] = last._replace(right_open=False)
    return found
