"""The session's end: the verdict, the exit status, the summary and the reports."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pytest

from pytest_mmm import options, outputs
from pytest_mmm.engine.ledger import Ledger
from pytest_mmm.plugin import selection, xdist
from pytest_mmm.plugin.gating import text_width
from pytest_mmm.plugin.items import HOME
from pytest_mmm.plugin.run import Run
from pytest_mmm.reporters import formats, terminal
from pytest_mmm.results import GateResult, Outcome
from pytest_mmm.text import count, listing

_QUIET_EXITS = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_COLOURS = {
    "MMM gate PASSED": "green",
    "MMM gate BLOCKED": "red",
    "MMM gate INCOMPLETE": "yellow",
    "BLOCKED: ": "red",
    "INCOMPLETE": "yellow",
    "WARN": "yellow",
    "Blocked by": "red",
}


def take_report(run: Run, report: Any) -> None:
    key = (report.mmm_position, report.nodeid)
    # With --dist=each a test runs on every worker, and a pass on one must not hide a failure.
    if key not in run.outcomes or report.failed:
        run.outcomes[key] = [xdist.unpacked_outcome(fields) for fields in report.mmm_outcomes]


def take_ledger(run: Run, fields: object) -> None:
    run.gate.ledger.join(msgspec.convert(fields, Ledger))


class Ending:
    def __init__(self, run: Run) -> None:
        self._run, self._config = run, run.config
        self._result: GateResult | None = None
        self._was_interrupted = False

    def pytest_report_header(self) -> str:
        main = self._run.gate.policies.main
        homes = dict.fromkeys(target.home.label for target in self._run.given) or [main.label]
        sources = listing([target.info.source for target in self._run.given])
        return terminal.inert(
            f"mmm: policy {listing(list(homes))}; trace {sources or 'from the tests or the policy'}"
        )

    def _note_gaps(self, session: pytest.Session, outcomes: Sequence[Outcome]) -> None:
        ledger, parsed = self._run.gate.ledger, self._config.option
        if options.is_off(parsed):
            ledger.excused[:] = [selection.SWITCHED_OFF]
        elif session.exitstatus not in (*_QUIET_EXITS, pytest.ExitCode.TESTS_FAILED):
            ledger.gaps.append("pytest stopped before every test had run. Its output says why.")
        elif options.any_given(parsed) and not (outcomes or ledger.duties or ledger.excused):
            if parsed.mmm_optional:
                ledger.excuse("There is no trace")
            else:
                cause = "Nothing was checked, because there is no trace."
                ledger.gaps.append(f"{cause} {selection.NAME_A_TRACE}")

    def _faults(self, session: pytest.Session, outcomes: Sequence[Outcome]) -> list[str]:
        if outcomes and session.testsfailed and not any(outcome.blocks for outcome in outcomes):
            return [f"The checks held, but {count(session.testsfailed, 'test')} failed."]
        return []

    def _is_tolerated(self, result: GateResult) -> bool:
        return self._run.gate.tolerates(result, is_partial=self._config.option.mmm_partial)

    def _tell_junit(self, result: GateResult) -> None:
        """A dashboard sees only tests, so a verdict that no test carries becomes one."""
        text = terminal.inert(" ".join((f"MMM gate {result.verdict}.", *result.problems)))
        place, is_tolerated = (HOME, 0, "verdict"), self._is_tolerated(result)
        outcome: Any = "skipped" if is_tolerated else "failed"
        detail = (HOME, 0, text) if is_tolerated else text
        nodeid = f"{HOME}::verdict"
        for plugin in self._config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                log = getattr(plugin, "pytest_runtest_logreport")  # noqa: B009
                log(pytest.TestReport(nodeid, place, {}, outcome, detail, "call"))
                log(pytest.TestReport(nodeid, place, {}, "passed", None, "teardown"))

    def _conclude(self, session: pytest.Session) -> None:
        run = self._run
        outcomes = [outcome for key in sorted(run.outcomes) for outcome in run.outcomes[key]]
        self._note_gaps(session, outcomes)
        faults = self._faults(session, outcomes)
        self._result = result = run.gate.conclude(outcomes, faults, run.reports, formats.render)
        if not result.passed and (result.traces or result.problems) and not session.testsfailed:
            self._tell_junit(result)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """Concludes before JUnit is written, and sets the status after other plugins have."""
        if xdist.is_worker(self._config):
            ledger = xdist.packed(self._run.gate.closed_ledger())
            getattr(self._config, "workeroutput")[xdist.LEDGER] = ledger  # noqa: B009
        elif not selection.is_dry_run(self._config.option):
            try:
                self._conclude(session)
            except KeyboardInterrupt:
                self._result, self._was_interrupted = None, True
                with suppress(outputs.OutputError):
                    outputs.clear(self._run.reports)
        yield
        result = self._result
        is_red = result is not None and not (result.passed or self._is_tolerated(result))
        if self._was_interrupted:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif is_red and session.exitstatus in _QUIET_EXITS:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        result = self._result
        if self._was_interrupted:
            terminalreporter.write_line("pytest-mmm was interrupted: no verdict, and no report.")
        if result is None:
            return
        if not result.traces and self._is_tolerated(result):
            for line in result.gaps:
                terminalreporter.write_line(terminal.inert(line))
            return
        terminalreporter.section("pytest-mmm")
        verbose = self._config.getoption("verbose", 0) > 0
        for line in terminal.summary(result, text_width(), verbose=verbose):
            colours = (c for start, c in _COLOURS.items() if line.lstrip().startswith(start))
            terminalreporter.write_line(line, **dict.fromkeys(colours, True))
        if written := outputs.announcement(self._run.reports):
            terminalreporter.write_line(written)
