"""A fleet's traces are opened once each, and closed as soon as nothing more needs them."""

from dataclasses import replace

import pytest

from pytest_mmm import run_gate
from pytest_mmm.model import trace

NAMES = ("divergent", "fragile", "good")
ONE_AT_A_TIME = [f"{event} {name}" for name in NAMES for event in ("open", "close")]


@pytest.fixture
def events(monkeypatch):
    seen, open_fit = [], trace.open_fit

    def watched(source):
        fit, name = open_fit(source), trace.identify(source).name
        seen.append(f"open {name}")
        return replace(fit, close=lambda: (seen.append(f"close {name}"), fit.close()))

    monkeypatch.setattr(trace, "open_fit", watched)
    return seen


def test_a_fleet_is_held_one_trace_at_a_time(project, events):
    assert [one.passed for one in run_gate("*.nc").traces] == [False, False, True]
    assert events == ONE_AT_A_TIME
    project.run("--mmm-trace=*.nc")
    assert events == ONE_AT_A_TIME * 2


@pytest.mark.parametrize(
    "later",
    [
        "@pytest.mark.mmm_not_fragile\ndef test_b(): pass",
        "def test_b(mmm_diagnostics): mmm_diagnostics.trace.posterior['sigma'].values",
    ],
)
def test_a_trace_that_a_later_test_takes_is_not_opened_again(project, events, later):
    project.tests(f"@pytest.mark.mmm_mcmc_ok\ndef test_a(): pass\n{later}")
    project.run("--mmm-trace=*.nc")
    assert sorted(events) == sorted(ONE_AT_A_TIME)


def test_a_file_that_changes_after_it_was_closed_still_blocks(project):
    project.tests(
        "import pathlib\n@pytest.mark.mmm_mcmc_ok(trace=['good.nc', 'other.nc'])\n"
        "def test_a(): pass\ndef test_b(): pathlib.Path('good.nc').write_bytes(b'later')"
    )
    (project.path / "other.nc").write_bytes((project.path / "good.nc").read_bytes())
    assert "good.nc changed after the gate opened it" in project.run().text
    assert not project.report["passed"]
