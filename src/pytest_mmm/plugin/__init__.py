"""The entry point. Every pytest run imports it, so it loads the engine only when asked for."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from pytest_mmm.plugin import markers, options, startup

if TYPE_CHECKING:
    from pytest_mmm.groups.diagnostics import Diagnostics
    from pytest_mmm.model.trace import Trace
    from pytest_mmm.plugin.run import Run
    from pytest_mmm.policy.tables import Policy

RUN = pytest.StashKey["Run"]()
PER_TRACE = {"mmm_trace", "mmm_channel"}


def _run(config: pytest.Config) -> Run:
    if RUN not in config.stash:
        with startup.importing_engine():
            from pytest_mmm.plugin.activation import activate

            config.stash[RUN] = activate(config)
    return config.stash[RUN]


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add(parser)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    startup.skip_assertion_rewriting(early_config)
    if options.any_given(early_config.known_args_namespace):
        from pytest_mmm.errors import MmmError
        from pytest_mmm.plugin.activation import prepare

        # A conftest that can't be imported ends the run here. Errors are raised again later.
        with suppress(MmmError):
            prepare(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    markers.register(config)
    config.pluginmanager.register(_Activator(config), "mmm-activator")


class _Activator:
    """Starts the engine at the first sign that this run uses it."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if options.any_given(self._config.option):
            _run(self._config)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Under xdist the controller collects nothing, and learns of gated tests only here.
        if hasattr(report, "mmm_outcomes"):
            _run(self._config).record(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        from pytest_mmm.plugin.sharing import offer_folder

        offer_folder(node)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    # An error here would be a traceback. The next hook raises the same one cleanly.
    with suppress(pytest.UsageError):
        if not PER_TRACE.isdisjoint(metafunc.fixturenames) or markers.groups_of(
            metafunc.definition
        ):
            from pytest_mmm.plugin.collection import parametrize

            parametrize(_run(metafunc.config), metafunc)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None]:
    # Before the other plugins, so that -k, -m and --lf see the items that we add.
    try:
        if markers.any_in(items, config) or RUN in config.stash:
            from pytest_mmm.plugin.collection import complete

            complete(_run(config), session, items)
    except pytest.UsageError as error:
        if not hasattr(config, "workerinput"):
            raise
        from pytest_mmm.plugin.gating import HOME, RefusalItem

        yield
        items[:] = [
            RefusalItem.from_parent(
                session, name="usage", nodeid=f"{HOME}::usage", message=str(error)
            )
        ]
        return None
    return (yield)


@pytest.fixture(scope="session")
def mmm_source() -> object:
    """Override this to hand over a path, an InferenceData, a DataTree or a fitted model."""
    return None


@pytest.fixture(scope="session")
def mmm_policy(request: pytest.FixtureRequest) -> Policy:
    """The policy in force."""
    return _run(request.config).policy


@pytest.fixture
def mmm_trace(request: pytest.FixtureRequest) -> Trace:
    """The loaded trace. It is loaded once, however many tests use it."""
    from pytest_mmm.plugin.gating import trace_for_fixture

    return trace_for_fixture(_run(request.config), request.node)


@pytest.fixture
def mmm_idata(mmm_trace: Trace) -> Any:
    """The trace as ArviZ's own object."""
    return mmm_trace.idata


@pytest.fixture
def mmm_diagnostics(mmm_trace: Trace) -> Diagnostics:
    """The trace's summaries and reports."""
    from pytest_mmm.groups.diagnostics import Diagnostics

    return Diagnostics(mmm_trace)


@pytest.fixture
def mmm_channel(request: pytest.FixtureRequest) -> str:
    """A channel's name. The test runs once for each channel."""
    from pytest_mmm.plugin.gating import channel_for_fixture

    return channel_for_fixture(_run(request.config), request.node)
