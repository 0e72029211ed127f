"""What pytest passes over without making a test of it. A gate in there must still count."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pytest_mmm.plugin import markers, selection
from pytest_mmm.policy import toml

_CACHE_KEY = "mmm/has_marked_tests"


class Unseen:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._keeps_children = config, selection.picks_node_ids(config)
        self._children: dict[pytest.Collector, list[pytest.Item | pytest.Collector]] = {}
        self._modules: set[Path] = set()
        self._skipped: list[Path] = []
        self._projects: list[Path] = []

    def pytest_collect_file(self, file_path: Path) -> None:
        if file_path.name == toml.PYPROJECT:
            self._projects.append(file_path.parent)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped:
            self._skipped.append(collector.path)
        if isinstance(collector, pytest.Module | pytest.Class):
            self._modules.add(collector.path)
            if self._keeps_children:
                self._children[collector] = list(report.result)
        return report

    def show_last_failed_everything(self, is_gating: bool) -> None:
        """--lf doesn't even collect what passed last time. This makes it deselect that instead."""
        config = self._config
        if config.getoption("lf", False) and (is_gating or config.cache.get(_CACHE_KEY, False)):
            config.pluginmanager.unregister(name="lfplugin-collwrapper")

    def remember_marked_tests(self) -> None:
        cache = getattr(self._config, "cache", None)
        if cache is not None and not cache.get(_CACHE_KEY, False):
            cache.set(_CACHE_KEY, True)

    def packages(self) -> list[Path]:
        """The folders, in or above those collected, whose own policy names a trace."""
        starts = selection.test_paths(self._config)
        below = (f for f in self._projects if any(f.is_relative_to(start) for start in starts))
        folders = dict.fromkeys((*map(toml.nearest, starts), *below))
        return [folder for folder in folders if folder and toml.names_a_trace(folder)]

    def _tests_in(self, node: pytest.Item | pytest.Collector) -> Iterator[pytest.Item]:
        if isinstance(node, pytest.Item):
            yield node
            return
        for child in self._children[node] if node in self._children else node.collect():
            yield from self._tests_in(child)

    def unpicked_tests(self, picked: Iterable[pytest.Item]) -> list[pytest.Item]:
        """The other tests in the files from which node ids pick some."""
        modules = [node for node in self._children if isinstance(node, pytest.Module)]
        taken = {item.nodeid for item in picked}
        return [
            test for node in modules for test in self._tests_in(node) if test.nodeid not in taken
        ]

    def _groups_marked_in(self, place: Path) -> list[str]:
        """Going by the text, since the file was not imported."""
        patterns = self._config.getini("python_files")
        inside = (p for p in place.rglob("*.py") if any(fnmatch(p.name, glob) for glob in patterns))
        files = [path for path in (inside if place.is_dir() else [place]) if path.is_file()]
        code = re.sub(rb"(?m)^[ \t]*#.*", b"", b"\n".join(path.read_bytes() for path in files))
        used = set(re.findall(rb"mark\.(\w+)", code))
        known = self._config.stash[markers.GROUPS]
        return [group for marker, group in known.items() if marker.encode() in used]

    def skipped_whole(self) -> dict[Path, list[str]]:
        """Files and folders that skipped themselves on import, with the groups that they mark."""
        return {place: found for place in self._skipped if (found := self._groups_marked_in(place))}

    def left_out_beside(self, marked: Iterable[pytest.Item]) -> dict[Path, list[str]]:
        """The same for what --ignore names, and for uncollected files beside these tests."""
        config = self._config
        folders, patterns = {item.path.parent for item in marked}, config.getini("python_files")
        places = {path for folder in folders for glob in patterns for path in folder.glob(glob)}
        places |= {config.invocation_params.dir / path for path in config.getoption("ignore") or ()}
        unread = sorted(places - self._modules)
        return {place: found for place in unread if (found := self._groups_marked_in(place))}
