"""The command line: a thin shell around the library."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from typing import Any

import symrob as sr
from symrob.cli import fit, threshold


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        # A value such as -oo or -(theta-c)**2 is mathematics, not an option.
        self._negative_number_matcher = re.compile(r"-[^-]")

    def add_argument(self, *names: str, **options: Any) -> Any:
        # With no short options declared, argparse cannot mistake -Heaviside(...) for -h.
        return super().add_argument(*(name for name in names if name != "-h"), **options)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="symrob", description=sr.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (threshold, fit):
        command.declare(commands).set_defaults(run=command.run)
    words = sys.argv[1:] if argv is None else argv
    options = parser.parse_args(["--help" if word == "-h" else word for word in words])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # In one write, so that a reader such as `head` cannot close the pipe halfway.
        sys.stdout.write(options.run(options) + "\n")
    except sr.SymrobError as error:
        print(f"symrob: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
