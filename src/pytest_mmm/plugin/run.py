"""One session's state, and its end: the guards, the summary and the reports."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import pytest

from pytest_mmm import hooks, registry
from pytest_mmm.engine import gate
from pytest_mmm.errors import MmmError, PolicyError
from pytest_mmm.files import write_atomically
from pytest_mmm.findings import GateResult, Outcome
from pytest_mmm.groups.base import Baseline
from pytest_mmm.groups.regression.checks import is_snapshot_file
from pytest_mmm.io.locations import locate_one, shorten
from pytest_mmm.plugin import gating, options
from pytest_mmm.plugin.sharing import shared_folder
from pytest_mmm.plugin.sources import Sources, Target, baseline_for, locate_all, require_exists
from pytest_mmm.policy.tables import Policy
from pytest_mmm.reporters import formats, terminal
from pytest_mmm.text import count, listing
from pytest_mmm.workers import progress_stream

_SELECTIONS = ("keyword", "markexpr", "lf", "deselect", "stepwise")
_COLOURS = {
    "MMM gate PASSED": "green",
    "MMM gate BLOCKED": "red",
    "WARN": "yellow",
    "Blocked by": "red",
}


class Run:
    def __init__(
        self,
        config: pytest.Config,
        policy: Policy,
        policy_path: Path | None,
        reports: dict[str, Path],
    ) -> None:
        self.config, self.policy, self.reports = config, policy, reports
        self.policy_label = shorten(policy_path) if policy_path else "defaults"
        self.sources = Sources(policy, shared_folder(config))
        self.given = self._existing(config.getoption("--mmm-trace"), config.invocation_params.dir)
        self.demanded = {*(policy.enforce or ()), *["regression"] * (policy.baseline is not None)}
        self.updating = bool(config.getoption("--mmm-update-baseline"))
        self.several = len(self.given) > 1
        self.announced: set[str] = set()
        self._outcomes: dict[tuple[int, str], list[Outcome]] = {}
        self._result: GateResult | None = None
        self._require_inputs()
        config.add_cleanup(self.sources.close)
        config.pluginmanager.register(self, "mmm-run")
        config.pluginmanager.register(gating.Gating(self), "mmm-gating")
        self._open_progress()

    def _existing(self, patterns: Sequence[str], folder: Path) -> list[Target]:
        locations = locate_all(patterns, folder)
        for location in locations:
            require_exists(location)
        return self.sources.located(locations)

    def _require_inputs(self) -> None:
        for name in ("prior", "data"):
            if self.config.getoption(f"--mmm-{name}"):
                require_exists(locate_one(getattr(self.policy, name)))
        if self.updating and not self.policy.baseline:
            raise PolicyError(
                "--mmm-update-baseline needs a path to write to.",
                "Add --mmm-baseline=baseline.json.",
            )
        if self.updating and not is_snapshot_file(
            baseline_for(str(self.policy.baseline), "fit", False)
        ):
            cause = (
                "--mmm-update-baseline writes only .json files, and won't overwrite "
                f"{self.policy.baseline}."
            )
            raise PolicyError(cause, "Give --mmm-baseline a .json path, or a folder.")

    def _open_progress(self) -> None:
        capture = self.config.pluginmanager.get_plugin("capturemanager")
        if capture is None or hasattr(self.config, "workerinput"):
            return
        # A descriptor of our own still reaches the terminal while pytest captures output.
        with capture.global_and_fixture_disabled():
            if not os.isatty(1):
                return
            stream = os.fdopen(os.dup(1), "w")
        token = progress_stream.set(stream)
        self.config.add_cleanup(stream.close)
        self.config.add_cleanup(partial(progress_stream.reset, token))

    @cached_property
    def declared(self) -> list[Target]:
        """The policy's traces."""
        return self._existing(self.policy.trace or (), self.config.rootpath)

    def baseline(self, trace_name: str) -> Baseline | None:
        if self.policy.baseline is None:
            return None
        return Baseline(baseline_for(self.policy.baseline, trace_name, self.several), self.updating)

    def pytest_plugin_registered(self, plugin: object) -> None:
        """Hooks of ours in a conftest. pytest replays this for those already loaded."""
        if any(
            hasattr(plugin.__dict__.get(name), f"{hooks.PROJECT}_impl")
            for name in hooks.HOOK_NAMES
            if hasattr(plugin, "__dict__")
        ):
            registry.register(plugin)
            self.config.add_cleanup(partial(registry.unregister, plugin))

    def pytest_report_header(self) -> str:
        traces = (
            listing([target.info.source for target in self.given]) or "from the tests or the policy"
        )
        return terminal.inert(f"mmm: policy {self.policy_label}; trace {traces}")

    def record(self, report: Any) -> None:
        found = msgspec.convert(report.mmm_outcomes, list[Outcome])
        self._outcomes[report.mmm_position, report.nodeid] = found

    def _problems(self, outcomes: Sequence[Outcome], session: pytest.Session) -> list[str]:
        asked = self.given or self.updating or self.config.getoption("--mmm-gate")
        asked = asked or (
            self.config.getoption("--mmm-baseline") and not self.config.getoption("--mmm-optional")
        )
        if session.exitstatus not in (
            pytest.ExitCode.OK,
            pytest.ExitCode.TESTS_FAILED,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            return ["pytest stopped before every test had run. Its output says why."]
        if not any(outcome.enforced for outcome in outcomes):
            cause = (
                "Nothing was checked: no gated test ran, because each was skipped or deselected "
                "or there is none."
            )
            return [f"{cause} Remove the skip, -k or -m that leaves them out."] if asked else []
        if self.updating and not any(outcome.group == "regression" for outcome in outcomes):
            return ["No baseline was written, because no regression test ran."]
        return []

    def _left_out(self, outcomes: Sequence[Outcome]) -> list[str]:
        """Traces that were given, and groups that were demanded, but never judged."""
        ran: dict[str, set[str]] = {target.name: set() for target in self.given}
        for outcome in outcomes:
            groups = self.demanded if outcome.findings[0].check == gate.UNREADABLE else set()
            ran.setdefault(outcome.trace.name, set()).update(
                groups, [outcome.group] * outcome.enforced
            )
        gaps = [
            f"{listing(sorted(self.demanded - groups))} on {name}" if groups else name
            for name, groups in ran.items()
            if not groups or self.demanded - groups
        ]
        return [f"Not checked, because the tests didn't run: {listing(gaps)}."] if gaps else []

    def _conclude(self, session: pytest.Session) -> GateResult:
        outcomes = [outcome for key in sorted(self._outcomes) for outcome in self._outcomes[key]]
        problems = self._problems(outcomes, session)
        narrowed = any(self.config.getoption(name, None) for name in _SELECTIONS)
        left_out = [] if problems else self._left_out(outcomes)
        problems, notices = (problems, left_out) if narrowed else (problems + left_out, [])
        result = gate.assemble(outcomes, self.policy, self.policy_label, problems, notices)
        if result.problems and session.exitstatus in (
            pytest.ExitCode.OK,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif result.passed and session.testsfailed:
            failed = f"The checks held, but {count(session.testsfailed, 'test')} failed."
            return gate.assemble(outcomes, self.policy, self.policy_label, [failed], notices)
        return result

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self.config, "workerinput") or options.is_dry_run(self.config.option):
            return
        self._result = result = self._conclude(session)
        for name, path in self.reports.items():
            try:
                write_atomically(path, formats.render(result, name))
            except MmmError as error:
                self._result = replace(self._result, problems=(*self._result.problems, str(error)))
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        result = self._result
        if result is None or not (result.traces or result.problems):
            return
        terminalreporter.section("pytest-mmm")
        for line in terminal.summary(result, gating.text_width()):
            colours = [
                colour for start, colour in _COLOURS.items() if line.lstrip().startswith(start)
            ]
            terminalreporter.write_line(line, **dict.fromkeys(colours, True))
        if written := [shorten(path) for path in self.reports.values() if path.is_file()]:
            terminalreporter.write_line(f"Reports: {listing(written)}")
