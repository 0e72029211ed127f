"""Runs the groups for a marked test or a built-in item, and fails it without a traceback."""

from __future__ import annotations

import shutil
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_mmm.engine import gate
from pytest_mmm.errors import GateFailure, MmmError, PolicyError
from pytest_mmm.findings import Outcome, TraceInfo
from pytest_mmm.model.trace import Trace
from pytest_mmm.plugin import markers, targets
from pytest_mmm.plugin.sources import Target
from pytest_mmm.policy.tables import Policy
from pytest_mmm.reporters import formats, terminal

if TYPE_CHECKING:
    from pytest_mmm.plugin.run import Run

OUTCOMES = pytest.StashKey[list[Outcome]]()
POSITION = pytest.StashKey[int]()
DEFERRED = pytest.StashKey[GateFailure]()
HOME = "mmm-gate"


def text_width() -> int:
    return max(60, min(120, shutil.get_terminal_size().columns - 4))


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except MmmError as error:
        raise GateFailure(terminal.inert(str(error))) from None


def _outcome(run: Run, target: Target, group: str, policy: Policy, enforced: bool) -> Outcome:
    try:
        trace = run.sources.load(target)
    except MmmError as error:
        return gate.unreadable(target.info, group, error)
    baseline = run.baseline(target.name) if group == "regression" else None
    return gate.run_group(
        trace, group, policy, enforced=enforced, baseline=baseline, pictures="html" in run.reports
    )


def _conclude(item: pytest.Item, outcomes: list[Outcome]) -> None:
    item.stash[OUTCOMES] = outcomes
    item.user_properties += [
        pair for outcome in outcomes for pair in formats.junit_properties(outcome)
    ]
    blocked = [
        outcome for outcome in outcomes if any(finding.blocks for finding in outcome.findings)
    ]
    texts = dict.fromkeys(terminal.failure(o.findings, o.trace.name, text_width()) for o in blocked)
    if texts:
        raise GateFailure("\n".join(texts)) from None


def gate_marked(run: Run, item: pytest.Item, groups: Mapping[str, object]) -> None:
    try:
        found = targets.resolve(run, item)
    except MmmError as error:
        _conclude(
            item, [gate.unreadable(TraceInfo("trace", "none"), group, error) for group in groups]
        )
        return
    policies = {group: targets.marked_policy(run, item, group) for group in groups}
    _conclude(
        item,
        [
            _outcome(run, t, group, policy, True)
            for t in found
            for group, policy in policies.items()
        ],
    )


def trace_for_fixture(run: Run, item: pytest.Item) -> Trace:
    with _as_failure():
        target, *others = targets.resolve(run, item)
        if others:
            raise PolicyError(
                "This test can't be repeated for several traces.",
                "Give it one, or make it a plain function.",
            )
        return run.sources.load(target)


def channel_for_fixture(run: Run, item: pytest.Item) -> str:
    channel, trace = targets.case_of(item).channel, trace_for_fixture(run, item)
    if channel is not None:
        return channel
    with _as_failure():
        cause = (
            f"The channels of {trace.label}, {', '.join(trace.channels)}, aren't known when tests "
            "are collected."
        )
        raise PolicyError(cause, "Declare channels in [tool.mmm.model].")


class GateItem(pytest.Item):
    """One group of the built-in gate, on one trace."""

    def __init__(
        self, *, run: Run, target: Target, group: str, enforced: bool, **node: Any
    ) -> None:
        super().__init__(**node)
        self._run, self._target, self._group, self._enforced = run, target, group, enforced

    def runtest(self) -> None:
        outcome = _outcome(self._run, self._target, self._group, self._run.policy, self._enforced)
        if outcome.findings[0].check == gate.UNREADABLE:
            if self._target.name in self._run.announced:
                pytest.skip("the trace can't be read")
            self._run.announced.add(self._target.name)
        _conclude(self, [outcome])
        if all(finding.status == "skipped" for finding in outcome.findings):
            pytest.skip(
                terminal.inert(f"{outcome.findings[0].message} {outcome.findings[0].remedy}")
            )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class RefusalItem(pytest.Item):
    """Carries a usage error out of an xdist worker, which would crash on raising it."""

    def __init__(self, *, message: str, **node: Any) -> None:
        super().__init__(**node)
        self._message = message

    def runtest(self) -> None:
        pytest.fail(self._message, pytrace=False)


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
        if not isinstance(item, GateItem) and (groups := markers.groups_of(item)):
            gate_marked(self._run, item, groups)
        if DEFERRED in item.stash:
            raise item.stash[DEFERRED]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo is not None and isinstance(call.excinfo.value, GateFailure):
            report.longrepr = call.excinfo.getrepr(style="value")
            if report.longrepr.reprcrash is not None:
                report.longrepr.reprcrash.message = str(call.excinfo.value).partition("\n")[0]
        if call.when == "call" and OUTCOMES in item.stash:
            report.mmm_outcomes = [outcome.to_dict() for outcome in item.stash[OUTCOMES]]
            report.mmm_position = item.stash.get(POSITION, 0)
        return report
