"""Tells the gate what each marked test will do, and adds tests for whatever else is enforced."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from pytest_mmm import options
from pytest_mmm.engine.enforcement import Rule, is_binding
from pytest_mmm.engine.ledger import Ledger
from pytest_mmm.engine.traces import Target
from pytest_mmm.errors import PolicyError
from pytest_mmm.files import shorten
from pytest_mmm.groups import ENFORCED_BY_DEFAULT
from pytest_mmm.plugin import markers, selection, sources
from pytest_mmm.plugin.items import HOME, GateItem
from pytest_mmm.plugin.run import POSITION, TASKS, Run, usage_errors
from pytest_mmm.plugin.unseen import Unseen
from pytest_mmm.reporters.digest import printable
from pytest_mmm.text import listing


def assign(run: Run, item: pytest.Item) -> list[Target]:
    """Gives a marked test its tasks, whether or not it will run, and returns their traces."""
    known = sources.known_targets(run, item)
    targets = [sources.awaited(run, item)] if known is None else known
    rules = [Rule(group) for group in markers.groups_of(item)]
    rules += [mark.args[0] for mark in item.iter_markers(markers.ADDED)]
    # A marker's arguments are vetted even where there is no trace to use them on.
    homes = [target.home for target in targets] or [sources.home_of(run, item)]
    policies = [sources.marked_policy(item, home.policy) for home in homes]
    item.stash[TASKS] = [
        run.gate.assign(target, rule, item.nodeid, policy)
        for target, policy in zip(targets, policies, strict=False)
        for rule in rules
    ]
    return targets


def _always_gated(run: Run, unseen: Unseen) -> list[Target]:
    """The traces of --mmm-trace or, without it, of the policies."""
    if run.given:
        return run.given
    policies = run.gate.policies
    homes = dict.fromkeys((policies.main, *map(policies.for_tests_in, unseen.packages())))
    return [target for home in homes for target in sources.declared(run, home)]


def _marked_elsewhere(run: Run, marked: Sequence[pytest.Item], unseen: Unseen) -> set[str]:
    """Leaving a file out of the run doesn't let the other markers choose among default groups."""
    named = {group for item in marked for group in markers.groups_of(item)}
    missing = set(ENFORCED_BY_DEFAULT) - named
    if missing in (set(), set(ENFORCED_BY_DEFAULT)):
        return set()
    found = {
        p: g for p, groups in unseen.left_out_beside(marked).items() if (g := missing & {*groups})
    }
    for place, groups in found.items():
        notice = f"{listing(sorted(groups))} is enforced, because {shorten(place)} marks it."
        run.gate.ledger.notices.append(notice)
    return set().union(*found.values())


def _further_rules(
    run: Run, target: Target, covered: set[str], is_given: bool, elsewhere: set[str]
) -> list[Rule]:
    """The whole gate where no test is marked; beside marked ones, what else could block."""
    gate, home = run.gate, target.home
    if not covered or run.config.getoption("--mmm-gate"):
        return gate.rules(home)
    marked = covered | elsewhere if is_given else covered
    rules = gate.rules(home, marked, with_defaults=is_given)
    return [rule for rule in rules if rule.group not in covered and is_binding(rule, home.policy)]


def _gate_item(run: Run, session: pytest.Session, target: Target, rule: Rule) -> pytest.Item:
    name = f"{rule.group}[{printable(target.name)}]"
    node = {"name": name, "nodeid": f"{HOME}::{name}", "path": run.config.rootpath / HOME}
    item = GateItem.from_parent(session, **node)
    item.stash[TASKS] = [run.gate.assign(target, rule, item.nodeid)]
    if marker := markers.name_of(run.config, rule.group):
        item.add_marker(marker)
    return item


def _fixture_items(
    run: Run, beside: pytest.Item, target: Target, rule: Rule
) -> Iterator[pytest.Item]:
    """A test next to a marked one, because only there can its `mmm_source` be seen."""
    in_class = type(beside.parent) is pytest.Class
    parent: Any = beside.parent if in_class else beside.getparent(pytest.Module)

    def test(*_: object) -> None: ...

    name, mark = f"test_mmm_gate_{rule.group}", getattr(pytest.mark, markers.ADDED).with_args(rule)
    marks = [mark.mark, *sources.parameter_marks(beside)]
    test.__dict__.update(__test__=True, pytestmark=marks)
    setattr(parent.obj, name, test)
    for item in parent.ihook.pytest_pycollect_makeitem(collector=parent, name=name, obj=test):
        # A fixture with parameters repeats the test, and each of its fits has its own rules.
        if sources.known_targets(run, item) is None and sources.awaited(run, item) == target:
            assign(run, item)
            yield item


def _note_skipped_files(run: Run, unseen: Unseen) -> None:
    for place, groups in unseen.skipped_whole().items():
        what = f"{shorten(place)} was skipped whole, and with it the tests of {listing(groups)}"
        if run.config.getoption("--mmm-optional"):
            run.gate.ledger.excuse(what)
        else:
            run.gate.ledger.gaps.append(
                f"{what}. Run where it isn't skipped, or pass --mmm-partial."
            )


def _added(
    run: Run, session: pytest.Session, items: Sequence[pytest.Item], unseen: Unseen
) -> Iterator[pytest.Item]:
    marked = [item for item in (*items, *unseen.unpicked_tests(items)) if markers.groups_of(item)]
    covered: dict[Target, set[str]] = {}
    beside: dict[Target, pytest.Item] = {}
    for item in marked:
        for target in assign(run, item):
            covered.setdefault(target, set()).update(markers.groups_of(item))
            beside.setdefault(target, item)
    if marked:
        unseen.remember_marked_tests()
    given, parsed = _always_gated(run, unseen), run.config.option
    if not (given or marked or parsed.mmm_optional) and options.asks_for_a_gate(parsed):
        raise PolicyError("There is no trace to gate.", selection.NAME_A_TRACE)
    _note_skipped_files(run, unseen)
    elsewhere = _marked_elsewhere(run, marked, unseen) if given else set()
    for target in dict.fromkeys((*given, *covered)):
        rules = _further_rules(run, target, covered.get(target, set()), target in given, elsewhere)
        for rule in rules:
            if target.source is not None:
                yield _gate_item(run, session, target, rule)
            elif is_binding(rule, target.home.policy):
                yield from _fixture_items(run, beside[target], target, rule)


def complete(run: Run, session: pytest.Session, items: list[pytest.Item], unseen: Unseen) -> None:
    """Before anything is deselected."""
    config = run.config
    is_casual = not options.any_given(config.option) and selection.picks_files(config)
    if is_casual and not any(markers.groups_of(item) for item in items):
        return
    with usage_errors():
        added = list(_added(run, session, items, unseen))
    if added:
        report = pytest.CollectReport(HOME, "passed", None, list(added))
        session.ihook.pytest_collectreport(report=report)
    for item in added:
        session.ihook.pytest_itemcollected(item=item)
    items += added
    for position, item in enumerate(items):
        item.stash[POSITION] = position


def settle(run: Run, items: Sequence[pytest.Item]) -> None:
    """After the selection is final."""
    config = run.config
    with usage_errors():
        for item in items:
            if TASKS not in item.stash and markers.groups_of(item):
                assign(run, item)  # Another plugin marked it, after we had looked.
    is_picked = selection.picks_files(config) or selection.picks_keywords(config)
    if (
        is_picked
        and not options.any_given(config.option)
        and not any(TASKS in i.stash for i in items)
    ):
        had_a_gate = run.gate.ledger.duties or run.gate.policies.main.policy.trace
        run.gate.ledger = Ledger(excused=[selection.LEFT_NO_GATE] if had_a_gate else [])
