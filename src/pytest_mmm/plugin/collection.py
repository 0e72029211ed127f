"""Repeats tests for each trace and channel, and adds the built-in gate's items."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from pytest_mmm.engine import gate
from pytest_mmm.errors import MmmError, PolicyError
from pytest_mmm.plugin import markers, targets
from pytest_mmm.plugin.activation import usage_errors
from pytest_mmm.plugin.gating import HOME, POSITION, GateItem
from pytest_mmm.plugin.sources import Target
from pytest_mmm.plugin.targets import CASE, SOURCE, Case
from pytest_mmm.reporters.digest import printable

if TYPE_CHECKING:
    from pytest_mmm.plugin.run import Run


def _known(run: Run, node: pytest.Item) -> list[Target] | None:
    try:
        return targets.known_targets(run, node)
    except MmmError:
        return []  # The test fails with this error when it runs.


def _channels(run: Run, node: pytest.Item, target: Target | None) -> Sequence[str | None]:
    """A test with no channel still runs, once, and fails with the reason."""
    chosen = markers.groups_of(node).get("robustness", {}).get("channels")
    if declared := ([chosen] if isinstance(chosen, str) else chosen) or run.policy.model.channels:
        return list(declared)
    try:
        return [None] if target is None else run.sources.load(target).channels
    except MmmError:
        return [None]


def _repeat(metafunc: pytest.Metafunc, name: str, values: Sequence[object], **options: Any) -> None:
    if name not in metafunc.fixturenames:
        metafunc.fixturenames.append(name)
    metafunc.parametrize(name, values, **options)


def parametrize(run: Run, metafunc: pytest.Metafunc) -> None:
    node = metafunc.definition
    known, fixture = _known(run, node), targets.source_fixture(node)
    if known is None and fixture and fixture.params and SOURCE not in metafunc.fixturenames:
        # pytest repeats a test only for fixtures that it asks for by name.
        _repeat(
            metafunc, SOURCE, fixture.params, indirect=True, ids=fixture.ids, scope=fixture.scope
        )
    by_hand = any("mmm_channel" in str(mark.args[:1]) for mark in node.iter_markers("parametrize"))
    by_channel, several = (
        "mmm_channel" in metafunc.fixturenames and not by_hand,
        len(known or ()) > 1,
    )
    cases, ids = [], []
    each: Sequence[Target | None] = known if known else (None,)
    for target in each:
        for channel in _channels(run, node, target) if by_channel else [None]:
            cases.append(Case(target if several else None, channel))
            parts = [target.name] if several and target else []
            ids.append("-".join([*parts, *[str(channel or "no-channel")] * by_channel]))
    if several or by_channel:
        _repeat(metafunc, CASE, cases, ids=ids)


def _asked_for(run: Run, has_marked: bool, has_fixture: bool) -> list[Target]:
    """The traces that the command line wants gated."""
    option = run.config.getoption
    implied = (option("--mmm-baseline") or run.updating) and not (
        has_marked or option("--mmm-optional")
    )
    if run.given or not (option("--mmm-gate") or implied):
        return run.given
    if not (run.declared or has_fixture or has_marked):
        raise PolicyError(
            "There is no trace to gate.", "Pass --mmm-trace=PATH, or set trace in [tool.mmm]."
        )
    return [] if has_fixture else run.declared


def _groups(run: Run, covered: set[str] | None) -> dict[str, bool]:
    """The whole gate where no test is marked; beside marked ones, only what was demanded."""
    plan = gate.plan(run.policy, run.policy.baseline is not None)
    if covered is None or run.config.getoption("--mmm-gate"):
        return plan
    return {group: True for group in plan if group in run.demanded and group not in covered}


def _gate_items(
    run: Run, session: pytest.Session, target: Target, groups: dict[str, bool]
) -> Iterator[pytest.Item]:
    for group, enforced in groups.items():
        name = f"{group}[{printable(target.name)}]"
        node = {"name": name, "nodeid": f"{HOME}::{name}", "path": run.config.rootpath / HOME}
        item = GateItem.from_parent(
            session, run=run, target=target, group=group, enforced=enforced, **node
        )
        if marker := markers.name_of(group):
            item.add_marker(marker)
        yield item


def _fixture_items(run: Run, beside: pytest.Item, groups: dict[str, bool]) -> Iterator[pytest.Item]:
    """Tests next to a marked one, because only there can its `mmm_source` be seen."""
    parent: Any = (
        beside.parent if type(beside.parent) is pytest.Class else beside.getparent(pytest.Module)
    )
    for group in (group for group, enforced in groups.items() if enforced):

        def test(*_: object) -> None: ...

        name = f"test_mmm_gate_{group}"
        test.__dict__.update(
            __test__=True, pytestmark=[getattr(pytest.mark, markers.ADDED)(group).mark]
        )
        setattr(parent.obj, name, test)
        yield from parent.ihook.pytest_pycollect_makeitem(collector=parent, name=name, obj=test)


def complete(run: Run, session: pytest.Session, items: list[pytest.Item]) -> None:
    covered: dict[Target, set[str]] = {}
    by_fixture: dict[object, tuple[pytest.Item, set[str]]] = {}
    fixture_names = set()
    with usage_errors():
        gate.require_known_names(run.policy)
        marked = {item: groups for item in items if (groups := markers.groups_of(item))}
        for item, groups in marked.items():
            for group in groups:
                targets.marked_policy(run, item, group)
            if (known := _known(run, item)) is None:
                by_fixture.setdefault(targets.source_fixture(item), (item, set()))[1].update(groups)
                fixture_names.add(targets.fixture_name(item))
            for target in known or ():
                covered.setdefault(target, set()).update(groups)
        wanted = dict.fromkeys((*_asked_for(run, bool(marked), bool(by_fixture)), *covered))
    run.several = len(wanted) + len(fixture_names) > 1

    added = [i for t in wanted for i in _gate_items(run, session, t, _groups(run, covered.get(t)))]
    added += [
        i for item, own in by_fixture.values() for i in _fixture_items(run, item, _groups(run, own))
    ]
    if added:
        session.ihook.pytest_collectreport(
            report=pytest.CollectReport(HOME, "passed", None, list(added))
        )
    for item in added:
        session.ihook.pytest_itemcollected(item=item)
    items += added
    for position, item in enumerate(items):
        item.stash[POSITION] = position
