"""`symrob threshold`: Δ, Ψ, their signs and the thresholds of one preference."""

import argparse
import json
from typing import Any

import sympy as sp

import symrob as sr
from symrob.display.printing import is_short, plain
from symrob.inputs.parsing import parse

_THETA, _ACTION = sp.symbols("theta c", real=True)


def declare(commands: Any) -> Any:
    threshold = commands.add_parser(
        "threshold",
        help="how wrong the utility or the prior can be before a preference flips",
        description="Expressions are in theta, the state, and c, the action.",
    )
    threshold.add_argument(
        "--utility", required=True, metavar="EXPR", help="such as 'exp(-abs(theta - c))'"
    )
    threshold.add_argument(
        "--prior", required=True, metavar="EXPR", help="a density, up to a constant"
    )
    threshold.add_argument("--likelihood", default="1", metavar="EXPR", help="default: 1")
    threshold.add_argument(
        "--domain", nargs=2, metavar=("LO", "HI"), help="default: the prior's support"
    )
    threshold.add_argument("--prefer", required=True, metavar="A", help="the better action")
    threshold.add_argument("--over", required=True, metavar="B", help="its rival")
    threshold.add_argument("--digits", type=int, default=10, metavar="N", help="default: 10")
    threshold.add_argument("--json", action="store_true", help="print JSON, with numbers as text")
    return threshold


def run(options: argparse.Namespace) -> str:
    problem = sr.Problem(
        parse(options.utility, {"theta": _THETA, "c": _ACTION}),
        parse(options.prior, {"theta": _THETA}),
        parse(options.likelihood, {"theta": _THETA}),
        state=_THETA,
        action=_ACTION,
        domain=options.domain and [parse(end, {}) for end in options.domain],
    )
    preference = problem.prefer(parse(options.prefer, {}), over=parse(options.over, {}))
    report = _report(preference, options.digits)
    return json.dumps(report, indent=2) if options.json else _as_text(report)


def _report(preference: sr.Preference, digits: int) -> dict[str, Any]:
    def number(value: sr.Value) -> dict[str, Any]:
        closed = value.by_rule
        exact = None if closed is None or not is_short(closed) else plain(closed)
        return {"value": str(value.evalf(digits)), "exact": exact, "status": value.status}

    def region(where: sr.Region) -> Any:
        try:
            return [[plain(end.compact(digits)) for end in ends] for ends in where.intervals]
        except sr.SymrobError as error:
            return str(error)

    def signs(chart: Any) -> dict[str, Any]:
        return {name: region(getattr(chart, name)) for name in ("positive", "negative", "zero")}

    def threshold(**neighbourhood: Any) -> dict[str, Any]:
        try:
            found = preference.threshold(**neighbourhood)
            entry = number(found.size) | {"attained": found.attained, "summary": found.summary()}
        except sr.SymrobError as error:
            return {"value": None, "reason": str(error)}
        if "prior" in neighbourhood:
            entry |= {"moved": region(found.moved), "atom": found.destination(digits)}
        return entry

    return {
        "domain": plain(preference.problem.domain),
        "delta": plain(preference.delta),
        "delta_signs": signs(preference.delta_signs),
        "psi": plain(preference.psi),
        "psi_signs": signs(preference.psi_signs),
        "margin": number(preference.margin),
        "advantage": number(preference.advantage),
        "utility": threshold(utility=sr.SupNorm()),
        "utility_unit": threshold(utility=sr.SupNorm(bounds=(0, 1))),
        "utility_per_action": threshold(utility=sr.SupNorm(per_action=True)),
        "prior": threshold(prior=sr.TotalVariation()),
    }


_TITLES = {
    "margin": "margin N",
    "advantage": "advantage T",
    "utility": "threshold, utility (sup norm)",
    "utility_unit": "threshold, utility within [0, 1]",
    "utility_per_action": "threshold, utility of each action",
    "prior": "threshold, prior (total variation)",
}


def _as_text(report: dict[str, Any]) -> str:
    lines = [f"domain: {report['domain']}"]
    for key, letter in (("delta", "Δ"), ("psi", "Ψ")):
        lines.append(f"{letter}(theta) = {report[key]}")
        lines += [
            f"  {name} on {_intervals(found)}"
            for name, found in report[f"{key}_signs"].items()
            if found
        ]
    for key, title in _TITLES.items():
        entry = report[key]
        if entry["value"] is None:
            lines += [f"{title}: none", f"  {entry['reason']}"]
            continue
        closed = (
            f" = {entry['exact']}"
            if entry["exact"] and not entry["exact"].lstrip("-").isalnum()
            else ""
        )
        lines.append(f"{title}: {entry['value']}{closed} ({entry['status']})")
        if entry.get("moved"):
            lines.append(f"  mass moves from {_intervals(entry['moved'])} {entry['atom']}")
        elif entry.get("attained") is False:
            lines.append(f"  {entry['summary']}")
    return "\n".join(lines)


def _intervals(found: Any) -> str:
    if isinstance(found, str):
        return f"a set that cannot be listed. {found}"
    return ", ".join(f"{{{a}}}" if a == b else f"({a}, {b})" for a, b in found)
