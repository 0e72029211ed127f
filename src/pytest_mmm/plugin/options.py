"""The command line."""

from __future__ import annotations

from argparse import Namespace

import pytest

REPORTS = {
    "json": "write the full report as JSON",
    "csv": "write a row for each finding",
    "markdown": "write a summary for a pull request",
    "html": "write one self-contained page with pictures",
}
PATHS = {
    "prior": "prior draws saved apart from the trace",
    "data": "a CSV or Parquet table of the model's inputs",
    "policy": "a TOML policy, in place of [tool.mmm] in pyproject.toml",
    "baseline": "the accepted model to compare with: a .json snapshot, or a trace",
}
FLAGS = {
    "gate": "add the built-in gate even beside marked tests, or with the policy's trace",
    "optional": "skip marked tests where no trace is given, for local runs",
    "update-baseline": "write the baseline from this fit, if it passes mcmc",
}
_DRY_RUNS = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "help",
    "markers",
)


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("mmm", "marketing-mix model gate")
    trace = "the fit to gate; may be repeated, and takes globs"
    group.addoption("--mmm-trace", action="append", default=[], metavar="PATH", help=trace)
    for name, text in (PATHS | REPORTS).items():
        group.addoption(f"--mmm-{name}", metavar="PATH", help=text)
    for name, text in FLAGS.items():
        group.addoption(f"--mmm-{name}", action="store_true", help=text)


def any_given(parsed: Namespace) -> bool:
    """--mmm-optional alone doesn't count: it sits in addopts, and asks for nothing."""
    names = ("trace", "gate", "update_baseline", *PATHS, *REPORTS)
    return any(getattr(parsed, f"mmm_{name}") not in (None, False, []) for name in names)


def is_dry_run(parsed: Namespace) -> bool:
    return any(getattr(parsed, name, False) for name in _DRY_RUNS)
