"""`python -m pytest_mmm` is `mmm-gate`."""

from pytest_mmm.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
