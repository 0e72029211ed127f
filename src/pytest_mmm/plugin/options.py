"""The command line."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import pytest

from pytest_mmm.files import anchored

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
TEXTS = {
    "accept": ("REASON", "update the baseline, and record today's findings in it as known"),
    "since": ("REF", "report how the baseline and the policy differ from this git revision's"),
}
FLAGS = {
    "gate": "add the whole built-in gate even beside marked tests",
    "optional": "skip marked tests where no trace is given, for local runs",
    "update-baseline": "write the baseline from this fit, if nothing blocks",
    "partial": "let a run that leaves enforced checks out exit 0; its reports say INCOMPLETE",
    "off": "don't gate the policy's trace, and skip marked tests",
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
    for name, (metavar, text) in TEXTS.items():
        group.addoption(f"--mmm-{name}", metavar=metavar, help=text)
    for name, text in FLAGS.items():
        group.addoption(f"--mmm-{name}", action="store_true", help=text)


def _any_of(parsed: Namespace, *names: str) -> bool:
    return any(getattr(parsed, f"mmm_{name}") not in (None, False, []) for name in names)


def asks_for_a_gate(parsed: Namespace) -> bool:
    return _any_of(parsed, "trace", "gate", "baseline", "update_baseline", "accept")


def any_given(parsed: Namespace) -> bool:
    """--mmm-optional, --mmm-partial and --mmm-off don't count: they ask for nothing."""
    return asks_for_a_gate(parsed) or _any_of(parsed, *PATHS, *REPORTS, *TEXTS)


def is_off(parsed: Namespace) -> bool:
    """An --mmm-off in addopts must not switch off the CI job that names its trace."""
    return bool(parsed.mmm_off) and not asks_for_a_gate(parsed)


def paths(parsed: Namespace, names: dict[str, str], folder: Path) -> dict[str, str]:
    typed = {name: getattr(parsed, f"mmm_{name}") for name in names}
    return {name: anchored(value, folder) for name, value in typed.items() if value}


def reports(parsed: Namespace, folder: Path) -> dict[str, Path]:
    return {kind: Path(path) for kind, path in paths(parsed, REPORTS, folder).items()}


def is_dry_run(parsed: Namespace) -> bool:
    return any(getattr(parsed, name, False) for name in _DRY_RUNS)
