"""What every readable format says, before any of them escapes or styles it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from pytest_mmm import registry
from pytest_mmm.findings import WORST_FIRST, Finding, Status
from pytest_mmm.results import GateResult, TraceResult
from pytest_mmm.spelling import respelt
from pytest_mmm.text import count, listing
from pytest_mmm.views import CHANNELS

Key = TypeVar("Key", bound=Hashable)

# With more groups than this, the line of known findings names the subjects of the first alone.
MAX_KNOWN_GROUPS = 2

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Line breaks and control codes in a user's names are shown, not obeyed."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class Item(NamedTuple):
    """Findings that say the same thing, such as one cause shared by many channels."""

    status: Status
    title: str
    message: str
    remedy: str
    reason: str | None
    """For which it is waived or known."""
    traceback: str | None


def headline(result: GateResult) -> str:
    tally = Counter(finding.status for finding in result.findings)
    words = {"fail": "failed", "warn": "warned", "pass": "passed"}
    parts = [f"{tally[s]:,} {words.get(s, s)}" for s in WORST_FIRST if tally[s]]
    return ", ".join(parts) or "nothing was checked"


def description(trace: TraceResult) -> str:
    info = trace.info
    size = (
        f"{count(info.chains, 'chain')} × {count(info.draws, 'draw')}"
        if info.chains and info.draws
        else None
    )
    return ", ".join(part for part in (info.source, info.library, size) if part)


def remarks(trace: TraceResult, result: GateResult) -> list[str]:
    """What a reader must know to trust the figures."""
    lines = [] if trace.policy == result.policy else [f"Policy: {trace.policy}"]
    lines += [f"Assumed: {text}." for text in trace.info.assumptions]
    if trace.unchecked and trace.is_complete:
        lines.append(f"Not enforced in this run: {listing(trace.unchecked)}.")
    return lines + notes(trace, about_change=False)


def notes(trace: TraceResult, *, about_change: bool) -> list[str]:
    views = (view for view in trace.views.values() if view.is_about_change == about_change)
    return [note for view in views for note in view.notes]


def _known_line(trace: TraceResult, findings: Sequence[Finding]) -> str:
    groups = [group for group in trace.views if any(f.group == group for f in findings)]
    named, others = (groups, []) if len(groups) <= MAX_KNOWN_GROUPS else (groups[:1], groups[1:])
    parts = []
    for group in named:
        own = (f.subject or f.check.partition(".")[2] for f in findings if f.group == group)
        parts.append(f"{group} [{listing(list(dict.fromkeys(own)), most=8)}]")
    if others:
        total = sum(finding.group in others for finding in findings)
        parts.append(f"{total:,} more findings in {listing(others, most=8)}")
    return f"Known: {'; '.join(parts)}. Reason: {findings[0].acceptance}"


def known(trace: TraceResult) -> list[str]:
    """A line for each reason for which findings were accepted."""
    accepted = (finding for finding in trace.findings if finding.status == "known")
    return [_known_line(trace, same) for same in gathered(accepted, lambda f: f.acceptance)]


def next_step(result: GateResult) -> str | None:
    if not result.can_be_accepted:
        return None
    return respelt(
        'To keep this model as it is, run once with --mmm-accept="your reason" and --mmm-baseline. '
        "Then only new or worse findings block."
    )


def caveats(result: GateResult, *, every: bool = True) -> list[str]:
    """Without `every`, only those of the groups that vouch for channels, if any does."""
    views = [view for trace in result.traces for view in trace.views.values()]
    if not every:
        views = [view for view in views if view.vouches] or views
    return list(dict.fromkeys(view.caveat for view in views if view.caveat))


def title(findings: Sequence[Finding]) -> str:
    """Checks and subjects. A group's name stands for several of its checks on those subjects."""
    checks = list(dict.fromkeys(f.check for f in findings))
    subjects = list(dict.fromkeys(f.subject for f in findings if f.subject is not None))
    if not subjects:
        return listing(checks, most=3)
    names = checks if len(checks) == 1 else list(dict.fromkeys(f.group for f in findings))
    return f"{listing(names, most=3)} [{listing(subjects)}]"


def gathered(findings: Iterable[Finding], key: Callable[[Finding], Key]) -> list[list[Finding]]:
    """Those with the same key together, the worst status first."""
    same: dict[Key, list[Finding]] = {}
    for finding in sorted(findings, key=lambda f: WORST_FIRST.index(f.status)):
        same.setdefault(key(finding), []).append(finding)
    return list(same.values())


def by_check(findings: Iterable[Finding]) -> str:
    """Each check once, with its subjects."""
    return listing([title(same) for same in gathered(findings, lambda f: f.check)], most=8)


def items(findings: Iterable[Finding], statuses: Sequence[str]) -> list[Item]:
    chosen = (finding for finding in findings if finding.status in statuses)
    merged = []
    for same in gathered(chosen, lambda f: (f.status, f.message, f.remedy, _reason(f))):
        one = same[0]
        merged.append(
            Item(one.status, title(same), one.message, one.remedy, _reason(one), one.traceback)
        )
    return merged


def _reason(finding: Finding) -> str | None:
    return finding.waiver or finding.acceptance


def unjudged(trace: TraceResult, result: GateResult) -> str:
    """Names the groups that were skipped whole, and skipped checks that aren't optional."""
    checks = (check for group in registry.groups().values() for check in group.checks)
    optional = {check.name for check in checks if check.optional}
    ran = [finding for finding in trace.findings if finding.status != "skipped"]
    groups_run, checks_run = {f.group for f in ran}, {f.check for f in ran}
    names = dict.fromkeys(
        f.check if f.group in groups_run else f.group
        for f in trace.findings
        if f.check not in checks_run
        and f.message not in result.notices
        and not (f.group in groups_run and f.check in optional)
    )
    return f"Skipped, for want of their inputs: {listing(list(names), most=12)}." if names else ""


def first_of_each(found: Sequence[Item], most: int) -> list[Item]:
    """At most `most`, shared among checks so that a common breach can't hide a rare one."""
    seen: Counter[str] = Counter()
    turns = []
    for index, item in enumerate(found):
        check = item.title.partition(" [")[0]
        seen[check] += 1
        turns.append((seen[check], index))
    return [found[index] for index in sorted(index for _, index in sorted(turns)[:most])]


def figures(trace: TraceResult) -> dict[str, str]:
    return {label: line for view in trace.views.values() for label, line in view.lines.items()}


def spend_shares(trace: TraceResult) -> dict[str, float]:
    return {c: share for view in trace.views.values() for c, share in view.spend_shares.items()}


def channels(trace: TraceResult) -> list[str]:
    """Those of the channel table, the largest spend first."""
    parts = (part for view in trace.views.values() for part in view.tables)
    names = dict.fromkeys(name for part in parts if part.title == CHANNELS for name in part.cells)
    shares = spend_shares(trace)
    return sorted(names, key=lambda name: -shares.get(name, 0))


def share_of_spend(trace: TraceResult, names: Iterable[str]) -> float | None:
    shares = spend_shares(trace)
    return sum(shares.get(name, 0) for name in names) if shares else None
