"""`symrob threshold`: Δ, Ψ, their signs and the thresholds of one preference."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

import symrob as sr
from symrob.decision.preference import Signs
from symrob.display.printing import is_short, plain
from symrob.inputs.parsing import parse

_THETA, _ACTION = sp.symbols("theta c", real=True)


def declare(add_parser: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add_parser(
        "threshold",
        help="how wrong the utility or the prior can be before a preference flips",
        description="Expressions are in theta, the state, and c, the action.",
    )
    add = parser.add_argument
    add("--utility", required=True, metavar="EXPR", help="such as 'exp(-abs(theta - c))'")
    add("--prior", required=True, metavar="EXPR", help="a density, up to a constant")
    add("--likelihood", default="1", metavar="EXPR", help="default: 1")
    add("--domain", nargs=2, metavar=("LO", "HI"), help="default: the prior's support")
    add("--prefer", required=True, metavar="A", help="the better action")
    add("--over", required=True, metavar="B", help="its rival")
    add("--digits", type=int, default=10, metavar="N", help="default: 10")
    add("--json", action="store_true", help="print JSON, with numbers as text")
    return parser


def run(options: Namespace) -> str:
    utility = parse(options.utility, {"theta": _THETA, "c": _ACTION})
    prior = parse(options.prior, {"theta": _THETA})
    likelihood = parse(options.likelihood, {"theta": _THETA})
    domain = options.domain and [parse(end, {}) for end in options.domain]
    problem = sr.Problem(utility, prior, likelihood, state=_THETA, action=_ACTION, domain=domain)
    preference = problem.prefer(parse(options.prefer, {}), over=parse(options.over, {}))
    report = _report(preference, options.digits)
    if options.json:
        return json.dumps({key: item.data for key, item in report.items()}, indent=2)
    return "\n".join(item.text for item in report.values() if item.text)


class _Item(NamedTuple):
    """One thing that is reported, as JSON gives it and as text does."""

    data: object
    text: str


def _report(preference: sr.Preference, digits: int) -> dict[str, _Item]:
    def formula(opening: str, expression: sp.Basic) -> _Item:
        return _Item(written := plain(expression), opening + written)

    def region(where: sr.Region) -> _Item:
        try:
            pairs = [[plain(end.compact(digits)) for end in ends] for ends in where.intervals]
        except sr.SymrobError as error:
            return _Item(str(error), f"a set that cannot be listed. {error}")
        return _Item(pairs, ", ".join(f"{{{a}}}" if a == b else f"({a}, {b})" for a, b in pairs))

    def signs(chart: Signs) -> _Item:
        parts = {"positive": chart.positive, "negative": chart.negative, "zero": chart.zero}
        found = {sign: region(where) for sign, where in parts.items()}
        lines = [f"  {sign} on {item.text}" for sign, item in found.items() if item.text]
        return _Item({sign: item.data for sign, item in found.items()}, "\n".join(lines))

    def number(title: str, value: sr.Value) -> tuple[dict[str, object], str]:
        closed = value.by_rule
        exact = None if closed is None or not is_short(closed) else plain(closed)
        decimal, status = str(value.evalf(digits)), value.status
        equal = f" = {exact}" if exact and not exact.lstrip("-").isalnum() else ""
        data: dict[str, object] = {"value": decimal, "exact": exact, "status": status}
        return data, f"{title}: {decimal}{equal} ({status})"

    def threshold(
        of: str, utility: sr.SupNorm | None = None, prior: sr.PriorClass | None = None
    ) -> _Item:
        try:
            found = preference.threshold(utility=utility, prior=prior)
            data, text = number(f"threshold, {of}", found.size)
            data |= {"attained": found.attained, "summary": found.summary()}
        except sr.SymrobError as error:
            return _Item({"value": None, "reason": str(error)}, f"threshold, {of}: none\n  {error}")
        if prior is not None and isinstance(found.moved, sr.Region):
            moved, atom = region(found.moved), found.destination(digits)
            data |= {"moved": moved.data, "atom": atom}
            if moved.text:
                return _Item(data, f"{text}\n  mass moves from {moved.text} {atom}")
        return _Item(data, f"{text}\n  {data['summary']}" if found.attained is False else text)

    return {
        "domain": formula("domain: ", preference.problem.domain),
        "delta": formula("Δ(theta) = ", preference.delta),
        "delta_signs": signs(preference.delta_signs),
        "psi": formula("Ψ(theta) = ", preference.psi),
        "psi_signs": signs(preference.psi_signs),
        "margin": _Item(*number("margin N", preference.margin)),
        "advantage": _Item(*number("advantage T", preference.advantage)),
        "utility": threshold("utility (sup norm)", sr.SupNorm()),
        "utility_unit": threshold("utility within [0, 1]", sr.SupNorm(bounds=(0, 1))),
        "utility_per_action": threshold("utility of each action", sr.SupNorm(per_action=True)),
        "prior": threshold("prior (total variation)", prior=sr.TotalVariation()),
    }
