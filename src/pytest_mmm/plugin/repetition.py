"""Repeats a test for each trace and each channel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pytest

from pytest_mmm.engine.traces import Target
from pytest_mmm.errors import MmmError
from pytest_mmm.plugin import markers, sources
from pytest_mmm.plugin.run import Run
from pytest_mmm.plugin.sources import CASE, CHANNELS, SOURCE, Case
from pytest_mmm.plugin.watcher import PER_TRACE


def _channels(run: Run, node: pytest.Item, target: Target | None) -> Sequence[str | None]:
    """A test with no channel still runs, once, and fails with the reason."""
    for keywords in markers.groups_of(node).values():
        if chosen := keywords.get(CHANNELS):
            return [chosen] if isinstance(chosen, str) else list(chosen)
    home = sources.home_of(run, node) if target is None else target.home
    if declared := home.policy.model.channels:
        return list(declared)
    try:
        return [None] if target is None else run.gate.loader.load(target).channels
    except MmmError:
        return [None]


def _repeat(metafunc: pytest.Metafunc, name: str, values: Sequence[object], **options: Any) -> None:
    if name not in metafunc.fixturenames:
        metafunc.fixturenames.append(name)
    metafunc.parametrize(name, values, **options)


def parametrize(run: Run, metafunc: pytest.Metafunc) -> None:
    node = metafunc.definition
    known, fixture = sources.known_targets(run, node), sources.source_fixture(node)
    if known is None and fixture and fixture.params and SOURCE not in metafunc.fixturenames:
        # pytest repeats a test only for fixtures that it asks for by name.
        _repeat(
            metafunc, SOURCE, fixture.params, indirect=True, ids=fixture.ids, scope=fixture.scope
        )
    if not PER_TRACE.isdisjoint(metafunc.fixturenames):
        for wanted in known or ():
            run.gate.loader.keep(wanted)
    by_hand = any("mmm_channel" in str(mark.args[:1]) for mark in node.iter_markers("parametrize"))
    by_channel = "mmm_channel" in metafunc.fixturenames and not by_hand
    several, cases, ids = len(known or ()) > 1, [], []
    each: Sequence[Target | None] = known if known else (None,)
    for target in each:
        for channel in _channels(run, node, target) if by_channel else [None]:
            cases.append(Case(target if several else None, channel))
            parts = [target.name] if several and target else []
            if by_channel:
                parts.append(str(channel or "no-channel"))
            ids.append("-".join(parts))
    if several or by_channel:
        _repeat(metafunc, CASE, cases, ids=ids)
