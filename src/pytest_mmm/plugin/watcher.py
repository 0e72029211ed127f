"""Watches every pytest run, cheaply, and starts the engine at the first sign that it is wanted."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from pytest_mmm import hooks, options
from pytest_mmm.errors import MmmError
from pytest_mmm.plugin import markers, selection, startup, xdist
from pytest_mmm.plugin.unseen import Unseen
from pytest_mmm.policy import toml

if TYPE_CHECKING:
    from pytest_mmm.plugin.run import Run

PER_TRACE = {"mmm_trace", "mmm_channel"}


class Watcher:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._is_off = config, options.is_off(config.option)
        self.unseen = Unseen(config)
        self._run: Run | None = None
        self._why_idle: str | None = None
        self._has_test_files = False

    def start(self) -> Run:
        """The run, which is started if need be."""
        if self._run is None:
            with startup.importing_engine(self._config):
                from pytest_mmm.plugin.activation import activate

                self._run = activate(self._config)
        return self._run

    def pytest_plugin_registered(self, plugin: object) -> None:
        """Hooks of ours in a conftest. pytest replays this for those already loaded."""
        members = getattr(plugin, "__dict__", {})
        ours = [name for name in hooks.HOOK_NAMES if hasattr(members.get(name), hooks.MARK)]
        if not ours:
            return
        with startup.importing_engine(self._config):
            from pytest_mmm import registry

            if not registry.manager().is_registered(plugin):
                registry.register(plugin)
                self._config.add_cleanup(partial(registry.unregister, plugin))
        # Whatever is wrong with a group is raised again, cleanly, when the engine starts.
        with suppress(MmmError):
            markers.register(self._config, {n: g.marker for n, g in registry.groups().items()})

    def _policy_names_a_trace(self) -> bool:
        try:
            folders = map(toml.nearest, selection.pointed(self._config))
            return any(toml.names_a_trace(folder) for folder in folders)
        except MmmError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        is_wanted = options.any_given(self._config.option)
        if self._is_off:
            self._why_idle = selection.SWITCHED_OFF
        elif not is_wanted and self._policy_names_a_trace():
            is_wanted = not selection.picks_files(self._config)
            self._why_idle = selection.LEFT_NO_GATE
        self.unseen.show_last_failed_everything(is_wanted)
        if is_wanted:
            startup.start_ahead(self._config)
            self.start()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self._has_test_files |= isinstance(collector, pytest.File)

    def pytest_sessionfinish(self) -> None:
        if self._run is not None and not self._has_test_files:
            startup.end_quickly(self._config)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        # An error here would be a traceback. A later hook raises the same one cleanly.
        with suppress(pytest.UsageError, MmmError):
            is_marked = bool(markers.groups_of(metafunc.definition))
            if is_marked and self._is_off:
                return
            if is_marked or not PER_TRACE.isdisjoint(metafunc.fixturenames):
                run = self.start()
                from pytest_mmm.plugin.repetition import parametrize

                parametrize(run, metafunc)

    def _sees_a_gate(self, items: Sequence[pytest.Item]) -> bool:
        if self._run is not None or markers.suspects(items, self._config):
            return True
        if selection.picks_files(self._config):
            return any(map(markers.groups_of, items))
        try:
            is_hidden = self.unseen.packages() or self.unseen.skipped_whole()
        except MmmError as error:
            raise pytest.UsageError(str(error)) from None
        return bool(is_hidden) or any(map(markers.groups_of, items))

    def _complete(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if not self._is_off and self._sees_a_gate(items):
            run = self.start()  # It knows the markers of the groups that packages add.
            markers.refuse_misspelt(items, self._config)
            from pytest_mmm.plugin.collection import complete

            complete(run, session, items, self.unseen)

    def _settle(self, items: Sequence[pytest.Item]) -> None:
        if self._is_off:
            for item in filter(markers.groups_of, items):
                item.add_marker(pytest.mark.skip(reason="--mmm-off is given"))
        elif self._run is not None or any(map(markers.groups_of, items)):
            run = self.start()
            from pytest_mmm.plugin.collection import settle

            settle(run, items)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None]:
        # Before the other plugins, so that -k, -m and --lf see the items that we add.
        try:
            self._complete(session, items)
        except pytest.UsageError as error:
            if not xdist.is_worker(self._config):
                raise
            from pytest_mmm.plugin.items import refusal

            yield
            items[:] = [refusal(session, str(error))]
        else:
            yield
            self._settle(items)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # One of the test's fixtures may have marked it.
        if self._run is None and not self._is_off and markers.groups_of(item):
            self.start()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Under xdist the controller collects nothing, and learns of gated tests only here.
        if hasattr(report, "mmm_outcomes") and not xdist.is_worker(self._config):
            run = self.start()
            from pytest_mmm.plugin.ending import take_report

            take_report(run, report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        xdist.offer_folder(node)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if ledger := getattr(node, "workeroutput", {}).get(xdist.LEDGER):
            run = self.start()
            from pytest_mmm.plugin.ending import take_ledger

            take_ledger(run, ledger)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None and self._why_idle and not selection.is_dry_run(self._config.option):
            terminalreporter.write_line(self._why_idle)
