"""Which channels' figures can be relied on. A channel earns that: no news is never enough."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from pytest_mmm.findings import Finding
from pytest_mmm.reporters import digest
from pytest_mmm.reporters.overview import topic
from pytest_mmm.results import GateResult, TraceResult
from pytest_mmm.views import Doubt, View

Level = Literal["reliable", "in doubt", "not reliable", "not judged"]
LEVELS: tuple[Level, ...] = get_args(Level)

_SEE_DETAIL = "The modeller follows it up, from the detail below."
_UNWEIGHED = Doubt("The evidence for it was not weighed.", "A run in which it is.")
_PARTIAL = Doubt("Some of the main checks were left out or not enforced.", "A full run.")
_TROUBLED = Doubt("The run has a problem, named above.", "A run without it.")


class Tier(NamedTuple):
    """Channels at one level. `doubts` are theirs, besides those of the whole fit."""

    level: Level
    channels: Sequence[str]
    share: float | None
    doubts: Sequence[Doubt] = ()


class Reliance(NamedTuple):
    levels: dict[str, Level]
    totals: Sequence[Tier]
    """One for each of LEVELS."""
    tiers: Sequence[Tier]
    """Channels that share their level and their doubts."""
    of_whole_fit: Sequence[Doubt]


def _doubt(trace: TraceResult, finding: Finding) -> Doubt | None:
    given, about = trace.views.get(finding.group, View()).doubts, topic(trace, finding.group)
    doubt = given.get(finding.check)
    if doubt is None and finding.check in given and not finding.blocks:
        return None
    is_grave = finding.blocks or (doubt is not None and doubt.is_grave)
    if finding.status == "unavailable":
        return Doubt(f"A check on {about} could not be made.", _SEE_DETAIL, is_grave)
    # Without a figure, it may be a check that couldn't be made, and then its words would be false.
    if doubt is None or (finding.value is None and finding.threshold is None):
        return Doubt(f"A check on {about} did not pass.", _SEE_DETAIL, is_grave)
    cleared_by = None if is_grave or finding.case else doubt.cleared_by
    return Doubt(doubt.meaning, doubt.cure, is_grave, cleared_by)


def _doubts(trace: TraceResult, findings: Iterable[Finding]) -> Iterator[Doubt]:
    for finding in findings:
        view = trace.views.get(finding.group, View())
        # The group's word on the channel says it better.
        is_told = view.vouches.get(finding.subject or "") and finding.check not in view.doubts
        if not is_told and (doubt := _doubt(trace, finding)):
            yield doubt


def _gravest(doubts: Iterable[Doubt]) -> tuple[Doubt, ...]:
    """Each once. Beside a grave doubt, the others would only distract."""
    distinct = tuple(dict.fromkeys(doubts))
    return tuple(doubt for doubt in distinct if doubt.is_grave) or distinct


def _passes(trace: TraceResult) -> set[tuple[str | None, str | None]]:
    """Each check and subject whose every finding is a pass."""
    passed = {(f.check, f.subject) for f in trace.findings if f.status == "pass"}
    return set(passed - {(f.check, f.subject) for f in trace.findings if f.status != "pass"})


def _level(own: Sequence[Doubt], shared: Sequence[Doubt], is_judged: bool) -> Level:
    if any(doubt.is_grave for doubt in (*own, *shared)):
        return "not reliable"
    if not is_judged:
        return "not judged"
    return "in doubt" if own or shared else "reliable"


def of(trace: TraceResult, result: GateResult) -> Reliance:
    channels = dict.fromkeys(digest.channels(trace))
    # Known and waived findings count: accepting a weakness doesn't cure it.
    against: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in trace.findings:
        if finding.status not in ("pass", "skipped"):
            against[finding.subject if finding.subject in channels else None].append(finding)
    is_whole = trace.is_complete and not trace.unchecked
    of_run = [] if is_whole else [_PARTIAL]
    if result.faults:
        of_run.append(_TROUBLED)
    general, passes = _gravest([*of_run, *_doubts(trace, against[None])]), _passes(trace)
    # A doubt of which some channels are cleared is the others' own.
    partial = [d for d in general if any((d.cleared_by, c) in passes for c in channels)]
    shared = [doubt for doubt in general if doubt not in partial]
    levels: dict[str, Level] = {}
    alike: dict[tuple[Level, tuple[Doubt, ...]], list[str]] = defaultdict(list)
    for channel in channels:
        words = [view.vouches[channel] for view in trace.views.values() if channel in view.vouches]
        said = filter(None, words or [_UNWEIGHED])
        uncleared = (doubt for doubt in partial if (doubt.cleared_by, channel) not in passes)
        own = _gravest([*said, *_doubts(trace, against[channel]), *uncleared])
        levels[channel] = _level(own, shared, is_judged=is_whole and bool(words))
        alike[levels[channel], own].append(channel)

    def tier(level: Level, names: Sequence[str], doubts: Sequence[Doubt] = ()) -> Tier:
        return Tier(level, names, digest.share_of_spend(trace, names), doubts)

    totals = [tier(level, [c for c in channels if levels[c] == level]) for level in LEVELS]
    tiers = [tier(level, names, doubts) for (level, doubts), names in alike.items()]
    return Reliance(levels, totals, sorted(tiers, key=lambda t: LEVELS.index(t.level)), shared)
