"""The options of the pytest plugin and of `mmm-gate`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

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
PYTEST_FILES = (
    "pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def add(add_option: Callable[..., object], prefix: str, flags: Mapping[str, str]) -> None:
    """Whatever the `prefix`, the option NAME is parsed to the attribute `mmm_NAME`."""

    def option(name: str, text: str, **how: object) -> None:
        add_option(prefix + name, dest=f"mmm_{name.replace('-', '_')}", help=text, **how)

    trace = "the fit to gate; may be repeated, and takes globs"
    option("trace", trace, action="append", default=[], metavar="PATH")
    for name, text in (PATHS | REPORTS).items():
        option(name, text, metavar="PATH")
    for name, (metavar, text) in TEXTS.items():
        option(name, text, metavar=metavar)
    for name, text in flags.items():
        option(name, text, action="store_true")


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
