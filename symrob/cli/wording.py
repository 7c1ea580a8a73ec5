"""What the commands that read files share: refusals that name flags, and numbers in JSON."""

import json
import math

from symrob.errors import Option

_FLAGS = {"meanings": "--meaning", "weight_kind": "--weight-kind"}  # The rest are --keyword.


def as_flag(option: Option) -> str:
    return f"{_FLAGS.get(option.keyword, '--' + option.keyword)} {option.literal}".strip()


def as_json(report: dict[str, object]) -> str:
    return json.dumps(_finite(report), indent=2)


def _finite(value: object) -> object:
    """JSON has no infinity, so it is written as text. NaN is null."""
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_finite, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
