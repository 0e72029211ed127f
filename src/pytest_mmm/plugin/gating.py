"""Runs a test's tasks before its body, and fails it without a traceback."""

from __future__ import annotations

import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import dropwhile, islice, takewhile
from typing import Any

import pytest

from pytest_mmm.engine import judging, verdict
from pytest_mmm.engine.gate import Task
from pytest_mmm.errors import GateFailure, MmmError, PolicyError
from pytest_mmm.model.trace import Trace
from pytest_mmm.plugin import collection, markers, sources, xdist
from pytest_mmm.plugin.items import GateItem
from pytest_mmm.plugin.run import POSITION, TASKS, Run
from pytest_mmm.reporters import formats, terminal
from pytest_mmm.results import Outcome, TraceInfo

OUTCOMES = pytest.StashKey[list[Outcome]]()
DEFERRED = pytest.StashKey[GateFailure]()


def text_width() -> int:
    return max(60, min(120, shutil.get_terminal_size().columns - 4))


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except MmmError as error:
        raise GateFailure(terminal.inert(str(error))) from None


def _later(item: pytest.Item) -> Iterator[Task]:
    """The tasks of the built-in tests that run next, with none of the user's between."""
    if isinstance(item, GateItem) and not item.config.getoption("maxfail"):
        following = islice(dropwhile(lambda other: other is not item, item.session.items), 1, None)
        for other in takewhile(_is_plain, following):
            yield from other.stash[TASKS]


def _is_plain(item: pytest.Item) -> bool:
    return isinstance(item, GateItem) and not any(map(item.get_closest_marker, ("skip", "skipif")))


def _outcomes(run: Run, item: pytest.Item) -> list[Outcome]:
    tasks = item.stash[TASKS]
    if not tasks or tasks[0].target.source is None:
        try:
            targets = sources.resolve(run, item)
        except MmmError as error:
            duties = {task.rule.group: task.duty for task in tasks}
            home = sources.home_of(run, item)
            return [
                replace(
                    judging.unreadable(TraceInfo("trace", "none"), group, error),
                    duty=duty,
                    policy=home.id,
                )
                for group, duty in (duties or dict.fromkeys(markers.groups_of(item), "")).items()
            ]
        tasks = [replace(task, target=target) for target in targets for task in tasks]
    return [outcome for task in tasks for outcome in run.gate.judge(task, _later(item))]


def _skip_if_idle(run: Run, outcomes: list[Outcome]) -> None:
    """A built-in test with nothing to judge, or with nothing new to say, is skipped."""
    if (outcome := outcomes[0]).is_unreadable:
        if outcome.trace.name in run.announced:
            pytest.skip("the trace can't be read")
        run.announced.add(outcome.trace.name)
    if all(finding.status == "skipped" for one in outcomes for finding in one.findings):
        pytest.skip(terminal.inert(f"{outcome.findings[0].message} {outcome.findings[0].remedy}"))


def _gate(run: Run, item: pytest.Item) -> None:
    item.stash[OUTCOMES] = outcomes = _outcomes(run, item)
    for outcome in outcomes:
        _, view = verdict.shown(outcome.group, [outcome])
        item.user_properties += formats.junit_properties(outcome, view)
    if isinstance(item, GateItem):
        _skip_if_idle(run, outcomes)
    blocked = [outcome for outcome in outcomes if outcome.blocks]
    texts = dict.fromkeys(terminal.failure(o.findings, o.trace.name, text_width()) for o in blocked)
    if texts:
        raise GateFailure("\n".join(texts)) from None


def trace_for_fixture(run: Run, item: pytest.Item) -> Trace:
    with _as_failure():
        target, *others = sources.resolve(run, item)
        if others:
            raise PolicyError(
                "This test can't be repeated for several traces.",
                "Give it one, or make it a plain function.",
            )
        run.gate.loader.keep(target)
        return run.gate.loader.load(target).lent(sources.marked_policy(item, target.home.policy))


def channel_for_fixture(run: Run, item: pytest.Item) -> str:
    channel, trace = sources.case_of(item).channel, trace_for_fixture(run, item)
    if channel is not None:
        return channel
    with _as_failure():
        cause = (
            f"The channels of {trace.label}, {', '.join(trace.channels)}, aren't known when tests "
            "are collected."
        )
        raise PolicyError(cause, "Declare channels in [tool.mmm.model].")


class Gating:
    def __init__(self, run: Run) -> None:
        self._run = run

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        except GateFailure as failure:
            # Raised in the call instead, so that the test is FAILED and not ERROR.
            item.stash[DEFERRED] = failure

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        assigned = {task.rule.group for task in item.stash.get(TASKS, [])}
        if not assigned.issuperset(markers.groups_of(item)):
            with _as_failure():
                collection.assign(self._run, item)  # A fixture has just marked it.
        if TASKS in item.stash:
            _gate(self._run, item)
        if DEFERRED in item.stash:
            raise item.stash[DEFERRED]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        if (raised := call.excinfo) is None or not isinstance(raised.value, GateFailure):
            report = yield
        else:
            # pytest would parse every frame's file, for a traceback that is never shown.
            frames, raised.traceback = raised.traceback, raised.traceback[:0]
            report = yield
            raised.traceback = frames
            report.longrepr = raised.getrepr(style="value")
            if report.longrepr.reprcrash is not None:
                report.longrepr.reprcrash.message = str(raised.value).partition("\n")[0]
        if call.when == "call" and OUTCOMES in item.stash:
            position, outcomes = item.stash.get(POSITION, 0), item.stash[OUTCOMES]
            self._run.outcomes[position, item.nodeid] = outcomes
            # For the process that concludes, where this is a worker or a fork.
            report.mmm_position, report.mmm_outcomes = position, xdist.packed(outcomes)
        return report
