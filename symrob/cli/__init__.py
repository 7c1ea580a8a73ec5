"""The command line: a thin shell around the library."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from typing import Any

import symrob as sr
from symrob.cli import draws, fit, threshold


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # With no short options declared, argparse cannot mistake -Heaviside(...) for -h.
        super().__init__(allow_abbrev=False, add_help=False, **options)
        self.add_argument("--help", action="help", help="show this help message and exit")
        # A value such as -oo or -(theta-c)**2 is mathematics, not an option.
        self._negative_number_matcher = re.compile(r"-[^-]")


def main(argv: Sequence[str] | None = None) -> int:
    """Run `symrob threshold`, `symrob draws` or `symrob fit`.

    Parameters
    ----------
    argv : sequence of str, optional
        The words after `symrob`. By default, those of the running program.

    Returns
    -------
    int
        The exit status: 0, or 2 after a refusal, or 130 after an interrupt.
    """
    parser = _Parser(prog="symrob", description=sr.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (threshold, draws, fit):
        command.declare(commands.add_parser).set_defaults(run=command.run)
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
