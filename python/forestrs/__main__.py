"""Runs the command line, as `python -m forestrs`."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
