"""The one engine behind every front end."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from pytest_mmm import head_start, registry
from pytest_mmm.baseline import file as baseline_file
from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.engine import enforcement, judging, ratchet, verdict
from pytest_mmm.engine.baselines import Baselines
from pytest_mmm.engine.enforcement import Rule
from pytest_mmm.engine.ledger import Duty, Ledger
from pytest_mmm.engine.loading import Loader
from pytest_mmm.engine.policies import Home, Policies
from pytest_mmm.engine.revision import Revision
from pytest_mmm.engine.traces import Target, Traces
from pytest_mmm.errors import MmmError, PolicyError, describe, quietly
from pytest_mmm.model.trace import Trace
from pytest_mmm.outputs import BASELINE, Output, OutputError, write_together
from pytest_mmm.policy.tables import Policy
from pytest_mmm.results import Acceptance, GateResult, Outcome, by_trace
from pytest_mmm.text import listing
from pytest_mmm.workers import within_our_share

Render = Callable[[GateResult, str], str]


@dataclass(frozen=True)
class Task:
    """One group to run on one trace. `duty` is what doing so strikes off the ledger."""

    target: Target
    rule: Rule
    policy: Policy
    duty: str


class Gate:
    """Decides what is enforced, knows what ran, and gives the verdict.

    A front end finds its `traces`, asks for the `rules`, and must `assign` every task before it
    has any judged. It may then `judge` them in any order or process, or leave some out, and
    `conclude` still tells the truth.
    """

    def __init__(
        self,
        policies: Policies,
        *,
        prior: object = None,
        data: object = None,
        baseline: object = None,
        update_baseline: bool = False,
        accept: str | None = None,
        since: str | None = None,
        pictures: bool = False,
        shared_folder: Path | None = None,
    ) -> None:
        if accept is not None and not (isinstance(accept, str) and accept.strip()):
            remedy = 'Give one, as in --mmm-accept="Small channels; geo tests are planned".'
            raise PolicyError("Accepting findings needs a reason.", remedy)
        self.policies, self.ledger = policies, Ledger()
        self.is_updating = update_baseline or accept is not None
        start = policies.start if policies.start.is_dir() else policies.start.parent
        self._revision = None if since is None else Revision(since, start)
        self.traces, self.loader = Traces(policies), Loader(prior, data, shared_folder)
        self.baselines = Baselines(baseline, self.is_updating, accept and accept.strip())
        self._pictures = pictures
        self._assigned: dict[Target, set[str]] = {}
        self._judged: dict[Target, None] = {}
        self._judged_early: dict[str, list[Outcome]] = {}

    def rules(
        self, home: Home, marked: Collection[str] = (), *, with_defaults: bool = True
    ) -> list[Rule]:
        """How each group is enforced under a policy, beside markers that name `marked`."""
        enforcement.require_known_names(home.policy)
        has_baseline = (
            bool(self.baselines.to_update(home)) or self.baselines.given(home) is not None
        )
        found = enforcement.rules(home.policy, has_baseline, marked, with_defaults=with_defaults)
        if idle := enforcement.idle_limits(home.policy, [rule.group for rule in found]):
            notice = f"There is no baseline, so the policy's {listing(idle)} had nothing to judge."
            self.ledger.join(Ledger(notices=[notice]))
        return found

    def assign(self, target: Target, rule: Rule, runner: str, policy: Policy | None = None) -> Task:
        """Where the task could block, the run can't pass until it, or an equal one, has run."""
        policy = policy or target.home.policy
        kind = registry.groups()[rule.group].limits
        limits = [policy.of(kind, channel) for channel in (None, *policy.channels)]
        duty = repr((target.name, rule.group, rule.whole, limits))
        if enforcement.is_binding(rule, policy):
            entry = Duty(target.info, rule.group, target.home.id, runner)
            self.ledger.duties.setdefault(duty, entry)
        self._assigned.setdefault(target, set()).add(rule.group)
        self.baselines.add(target)
        self.loader.expect_task(target)
        return Task(target, rule, policy, duty)

    def _prepared(self, task: Task, target: Target) -> Trace:
        trace, groups = self.loader.load(target).lent(task.policy), registry.groups()
        with quietly():
            for name in (*self._assigned.get(target, ()), task.rule.group):
                groups[name].read_ahead(trace)
        return trace

    def _outcome(self, task: Task, target: Target) -> Outcome:
        trace = self._prepared(task, target)
        self._judged[target] = None
        return judging.run_group(
            trace,
            task.rule,
            self.baselines.of(target),
            trace_names=(target.name, target.own_name, task.target.name, task.target.own_name),
            pictures=self._pictures,
        )

    def judge(self, task: Task, later: Iterable[Task] = ()) -> list[Outcome]:
        """One outcome, or one for each fold of a cross-validation.

        The `later` tasks are sure to be asked for. Some may be judged first, to keep a core busy.
        """
        if task.rule.group == head_start.GROUP:
            for other in later:
                if other.target != task.target or not self._can_wait(task):
                    break
                self._judged_early[other.duty] = self._judge(other)
        return self._judged_early.pop(task.duty, None) or self._judge(task)

    def _can_wait(self, task: Task) -> bool:
        """While another process does its work, unless other groups count on its read."""
        with suppress(MmmError):
            return head_start.is_at_work() and not self._prepared(task, task.target).co_readers
        return False

    def _judge(self, task: Task) -> list[Outcome]:
        try:
            parts = self.loader.parts(task.target)
        except MmmError as error:
            self._judged[task.target] = None
            outcomes = [judging.unreadable(task.target.info, task.rule.group, error)]
        else:
            with within_our_share():
                outcomes = [self._outcome(task, target) for target in parts]
        self.loader.finish_task(task.target)
        return [replace(one, duty=task.duty, policy=task.target.home.id) for one in outcomes]

    def closed_ledger(self) -> Ledger:
        """The ledger, with the files that this process read and the baselines that it claims."""
        paths, fleets = self.baselines.claimed(dict.fromkeys((*self._assigned, *self._judged)))
        self.ledger.join(Ledger(stamps=self.loader.stamps, baselines=paths, fleets=fleets))
        return self.ledger

    def conclude(
        self,
        outcomes: Sequence[Outcome],
        faults: Sequence[str] = (),
        reports: Mapping[str, Path] | None = None,
        render: Render | None = None,
    ) -> GateResult:
        """The verdict, with its reports written and, if it is a pass, its baselines.

        A file that can't be written is one more fault, and the others are made again to say so.
        """
        ledger, unwritten = self.closed_ledger(), dict(reports or {})
        faults = [*faults, *ledger.faults()]
        while True:
            result, outputs = self._result(outcomes, faults)
            try:
                documents = [_document(result, *report, render) for report in unwritten.items()]
                write_together([*documents, *outputs])
            except OutputError as error:
                faults.append(str(error))
                unwritten = {kind: path for kind, path in unwritten.items() if path != error.path}
            else:
                return result

    def tolerates(self, result: GateResult, *, is_partial: bool) -> bool:
        """Whether the user let this run exit 0, although it didn't pass."""
        is_allowed = is_partial or set(result.gaps) <= set(self.ledger.excused)
        return result.verdict == "INCOMPLETE" and is_allowed and not self.is_updating

    def _accepts(
        self, outcomes: Sequence[Outcome], written: Mapping[Path, Snapshot]
    ) -> tuple[Acceptance, ...]:
        if self._revision is None and not written:
            return ()
        from pytest_mmm.engine import review  # Few runs need it.

        if self._revision is None:
            return tuple(review.of_updates(written))
        governed = {(self.policies.by_id(one.policy), one.trace.source): None for one in outcomes}
        homes = [
            (home, self.policies.search_start(home, source))
            for home, source in governed or [(self.policies.main, "")]
        ]
        return tuple(review.since(self._revision, self.ledger, list(dict.fromkeys(homes)), written))

    def _result(
        self, outcomes: Sequence[Outcome], faults: Sequence[str]
    ) -> tuple[GateResult, list[Output]]:
        result = verdict.assemble(outcomes, self.ledger, self.policies, faults)
        passed = result.passed
        told = [verdict.with_fate(outcome, passed) for outcome in outcomes]
        fates = dict.fromkeys(outcome.findings[0].message for outcome in told if outcome.draft)
        if fates:
            result = verdict.assemble(told, self.ledger, self.policies, faults)
        written = _snapshots(outcomes) if passed else []
        cures = ratchet.announcements(outcomes, is_updating=bool(written))
        result = replace(
            result,
            notices=(*result.notices, *cures, *fates),
            accepts=self._accepts(outcomes, dict(written)),
        )
        return result, [Output(path, BASELINE, baseline_file.dumps(own)) for path, own in written]

    def close(self) -> None:
        self.loader.close()


def _snapshots(outcomes: Sequence[Outcome]) -> list[tuple[Path, Snapshot]]:
    """The drafted baselines, each with what every group made known on its trace."""
    found = []
    for own in by_trace(outcomes).values():
        # Several tests may draft a trace's baseline. Two traces may not draft the same file.
        if not (draft := next((one.draft for one in reversed(own) if one.draft), None)):
            continue
        taken = baseline_file.loads(draft.text, draft.path)
        known = ratchet.to_keep(taken.known, own)
        # Through the file's rounding, so that it equals an earlier baseline of the same fit.
        text = baseline_file.dumps(structs.replace(taken, known=known))
        found.append((Path(draft.path), baseline_file.loads(text, draft.path)))
    return found


def _document(result: GateResult, kind: str, path: Path, render: Render | None) -> Output:
    assert render is not None
    try:
        return Output(path, kind, render(result, kind))
    except Exception as error:  # A plugin's view, or the plotting library, can raise anything.
        cause = f"The {kind} report could not be made ({describe(error)})."
        raise OutputError(cause, "Run without it, and report this as a bug.", path) from None
