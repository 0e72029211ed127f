"""What every readable format says, before any of them escapes or styles it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_mmm.findings import WORST_FIRST, Finding, Status, worst
from pytest_mmm.results import GateResult, Move, TraceResult
from pytest_mmm.spelling import respelt
from pytest_mmm.text import count, listing, number, percent
from pytest_mmm.views import Columns

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Line breaks and control codes in a user's names are shown, not obeyed."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@dataclass(frozen=True)
class Table:
    """The first cell of each row is a user's name. A last column "verdict" holds statuses."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    omitted: int = 0

    @property
    def has_verdicts(self) -> bool:
        return self.header[-1] == "verdict"


@dataclass(frozen=True)
class Item:
    """Findings that say the same thing, such as one cause shared by many channels."""

    status: Status
    title: str
    message: str
    remedy: str
    waiver: str | None
    """Or the reason for which it is known."""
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
    return lines + [note for view in trace.views.values() for note in view.notes]


def known(trace: TraceResult) -> list[str]:
    """A line for each reason for which findings were accepted."""
    by_reason: dict[str, dict[str, dict[str, None]]] = {}
    for finding in trace.findings:
        if finding.status == "known":
            subjects = by_reason.setdefault(finding.acceptance or "", {}).setdefault(
                finding.group, {}
            )
            subjects[finding.subject or finding.check.partition(".")[2]] = None
    return [
        f"Known: {'; '.join(f'{g} [{listing(list(s), most=8)}]' for g, s in groups.items())}. "
        f"Reason: {reason}"
        for reason, groups in by_reason.items()
    ]


@dataclass(frozen=True)
class Accepted:
    """One file's part of what a change accepts."""

    file: str
    notes: Sequence[str]
    table: Table | None


def _moves(moves: Sequence[Move], most: int) -> Table | None:
    if not moves:
        return None
    measure = Counter(move.measure for move in moves).most_common(1)[0][0]
    rows = [
        [
            move.channel if move.measure == measure else f"{move.channel} ({move.measure})",
            number(move.old),
            number(move.new),
            percent(move.change, signed=True),
            number(move.change_in_sds, digits=2),
        ]
        for move in moves[:most]
    ]
    header = ["channel", f"old {measure}", f"new {measure}", "change", "in sds"]
    return Table("", header, rows, len(moves) - len(rows))


def accepts(result: GateResult, most: int) -> tuple[str, list[Accepted]]:
    """A heading, and what stands under it. Files that didn't change share a line."""
    if not result.accepts:
        return "", []
    since = result.accepts[0].since
    title = f"What this change accepts, since {since}" if since else "What the update accepts"
    found = [
        Accepted(one.file, one.notes, _moves(one.moves, most))
        for one in result.accepts
        if one.notes or one.moves
    ]
    if same := [one.file for one in result.accepts if not (one.notes or one.moves)]:
        found.append(Accepted(listing(same), ["Unchanged."], None))
    return title, found


def next_step(result: GateResult) -> str | None:
    if not result.can_be_accepted:
        return None
    return respelt(
        'To keep this model as it is, run once with --mmm-accept="your reason" and --mmm-baseline. '
        "Then only new or worse findings block."
    )


def caveats(result: GateResult) -> list[str]:
    views = (view for trace in result.traces for view in trace.views.values())
    return list(dict.fromkeys(view.caveat for view in views if view.caveat))


def items(findings: Iterable[Finding], statuses: Sequence[str]) -> list[Item]:
    same: dict[tuple[Status, str, str, str | None], list[Finding]] = {}
    for finding in sorted(findings, key=lambda f: WORST_FIRST.index(f.status)):
        if finding.status in statuses:
            same.setdefault(
                (
                    finding.status,
                    finding.message,
                    finding.remedy,
                    finding.waiver or finding.acceptance,
                ),
                [],
            ).append(finding)
    merged = []
    for (status, message, remedy, waiver), group in same.items():
        checks = listing(list(dict.fromkeys(f.check for f in group)), most=3)
        subjects = list(dict.fromkeys(f.subject for f in group if f.subject is not None))
        merged.append(
            Item(
                status,
                f"{checks} [{listing(subjects)}]" if subjects else checks,
                message,
                remedy,
                waiver,
                group[0].traceback,
            )
        )
    return merged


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


def _table(parts: Sequence[tuple[str, Columns]], findings: Sequence[Finding], most: int) -> Table:
    """Joins the columns that groups give under one title. Passing rows are the first to go."""
    cells: dict[str, dict[str, str]] = {}
    labels: dict[str, str] = {}
    for _, columns in parts:
        labels |= columns.labels
        for subject, own in columns.cells.items():
            cells.setdefault(subject, {}).update(own)
    groups, by_subject = {group for group, _ in parts}, defaultdict(list)
    for finding in findings:
        if finding.group in groups:
            by_subject[finding.subject].append(finding)
    headings = list(
        dict.fromkeys(h for _, part in parts for own in part.cells.values() for h in own)
    )
    rows = [
        [
            labels.get(subject, subject),
            *(own.get(h, "n/a") for h in headings),
            worst(by_subject[subject]),
        ]
        for subject, own in cells.items()
    ]
    if len(rows) > most:
        rows = sorted(rows, key=lambda row: WORST_FIRST.index(row[-1]))[:most]
    title = parts[0][1].title + "".join(columns.detail for _, columns in parts)
    header = ["channel", *headings, "verdict"]
    if not any(columns.has_verdicts for _, columns in parts):
        header, rows = header[:-1], [row[:-1] for row in rows]
    return Table(title, header, rows, len(cells) - len(rows))


def tables(trace: TraceResult, most: int) -> list[Table]:
    by_title: dict[str, list[tuple[str, Columns]]] = defaultdict(list)
    for group, view in trace.views.items():
        for columns in view.tables:
            if columns.cells:
                by_title[columns.title].append((group, columns))
    return [_table(parts, trace.findings, most) for parts in by_title.values()]


def blocked_first(result: GateResult) -> list[TraceResult]:
    return sorted(result.traces, key=lambda trace: (trace.passed, trace.verdict != "BLOCKED"))
