"""The command line."""

from __future__ import annotations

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


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("mmm", "marketing-mix model gate")
    trace = "the fit to gate; may be repeated, and takes globs"
    group.addoption("--mmm-trace", action="append", default=[], metavar="PATH", help=trace)
    for name, text in (PATHS | REPORTS).items():
        group.addoption(f"--mmm-{name}", metavar="PATH", help=text)
    for name, text in FLAGS.items():
        group.addoption(f"--mmm-{name}", action="store_true", help=text)


def any_given(config: pytest.Config) -> bool:
    """--mmm-optional alone doesn't count: it sits in addopts, and asks for nothing."""
    names = ("trace", "gate", "update-baseline", *PATHS, *REPORTS)
    return any(config.getoption(f"--mmm-{name}") not in (None, False, []) for name in names)
