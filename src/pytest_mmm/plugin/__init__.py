"""The entry point. Every pytest run imports it, so it loads the engine only when asked for."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from pytest_mmm import options
from pytest_mmm.plugin import markers, startup
from pytest_mmm.plugin.watcher import Watcher

if TYPE_CHECKING:
    from pytest_mmm.diagnostics import Diagnostics
    from pytest_mmm.model.trace import Trace
    from pytest_mmm.plugin.run import Run
    from pytest_mmm.policy.tables import Policy

WATCHER = pytest.StashKey[Watcher]()


def _run(config: pytest.Config) -> Run:
    return config.stash[WATCHER].start()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mmm", "marketing-mix model gate")
    options.add(group.addoption, "--mmm-", options.FLAGS)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    startup.reserve_last_cleanup(early_config)
    parsed = early_config.known_args_namespace
    reports = options.reports(parsed, early_config.invocation_params.dir)
    if reports and not (parsed.help or parsed.version):
        from pytest_mmm import outputs

        # A conftest that can't be imported ends the run here. A refusal is raised again later.
        with suppress(outputs.OutputError):
            outputs.clear(reports)


def pytest_configure(config: pytest.Config) -> None:
    markers.register_built_in(config)
    config.stash[WATCHER] = watcher = Watcher(config)
    config.pluginmanager.register(watcher, "mmm-watcher")
    config.pluginmanager.register(watcher.unseen, "mmm-unseen")


@pytest.fixture(scope="session")
def mmm_source() -> object:
    """Override this to hand over a path, an InferenceData, a DataTree or a fitted model."""
    return None


@pytest.fixture(scope="session")
def mmm_policy(request: pytest.FixtureRequest) -> Policy:
    """The policy in force."""
    return _run(request.config).gate.policies.main.policy


@pytest.fixture
def mmm_trace(request: pytest.FixtureRequest) -> Trace:
    """The loaded trace. It is loaded once, however many tests use it."""
    run = _run(request.config)
    from pytest_mmm.plugin.gating import trace_for_fixture

    return trace_for_fixture(run, request.node)


@pytest.fixture
def mmm_idata(mmm_trace: Trace) -> Any:
    """The trace as ArviZ's own object."""
    return mmm_trace.idata


@pytest.fixture
def mmm_diagnostics(mmm_trace: Trace) -> Diagnostics:
    """The trace's summaries and reports."""
    from pytest_mmm.diagnostics import Diagnostics

    return Diagnostics(mmm_trace)


@pytest.fixture
def mmm_channel(request: pytest.FixtureRequest) -> str:
    """A channel's name. The test runs once for each channel."""
    from pytest_mmm.plugin.gating import channel_for_fixture

    return channel_for_fixture(_run(request.config), request.node)
