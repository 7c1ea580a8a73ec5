"""`python -m symrob` is the `symrob` command."""

from symrob.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
