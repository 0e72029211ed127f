"""The groups' columns, joined into the tables that every readable format shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from pytest_mmm.findings import WORST_FIRST, Finding, Status, worst
from pytest_mmm.reporters import digest
from pytest_mmm.results import GateResult, Move, TraceResult
from pytest_mmm.text import listing, number, percent
from pytest_mmm.views import CHANNELS, IN_SDS, Columns


class Row(NamedTuple):
    channel: str
    label: str
    cells: Sequence[str]
    verdict: Status | None = None


class Table(NamedTuple):
    """`headings` are those of the cells, which stand between a row's label and its verdict."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    omitted: int = 0
    worded: frozenset[str] = frozenset()
    """The headings of the cells that hold words."""
    terms: Mapping[str, str] = MappingProxyType({})
    footnotes: Sequence[str] = ()

    @property
    def has_verdicts(self) -> bool:
        return self.rows[0].verdict is not None


def _headings(parts: Iterable[Columns]) -> list[str]:
    return list(dict.fromkeys(h for part in parts for own in part.cells.values() for h in own))


def _joined(
    trace: TraceResult, parts: Sequence[Columns], findings: Iterable[Finding], most: int
) -> Table:
    """The largest spend comes first. Where there are too many rows, passing ones go first."""
    parts = sorted(parts, key=lambda part: part.is_words)
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for part in parts:
        for channel, own in part.cells.items():
            cells[channel] |= own
    by_subject = defaultdict(list)
    for finding in findings:
        by_subject[finding.subject].append(finding)
    labels = {channel: label for part in parts for channel, label in part.labels.items()}
    headings, shares = _headings(parts), digest.spend_shares(trace)
    is_judged = any(part.has_verdicts for part in parts)
    rows = [
        Row(
            channel,
            labels.get(channel, channel),
            [cells[channel].get(heading, "n/a") for heading in headings],
            worst(by_subject[channel]) if is_judged else None,
        )
        for channel in sorted(cells, key=lambda name: -shares.get(name, 0))
    ]
    worst_first = sorted(rows, key=lambda row: WORST_FIRST.index(row.verdict or "pass"))
    kept = {row.channel for row in worst_first[:most]}
    return Table(
        parts[0].title + "".join(part.detail for part in parts),
        headings,
        [row for row in rows if row.channel in kept],
        len(rows) - len(kept),
        frozenset(_headings(part for part in parts if part.is_words)),
        {h: meaning for part in parts for h, meaning in part.terms.items() if h in headings},
        [part.footnote for part in parts if part.footnote],
    )


def _tables(trace: TraceResult, most: int, *, about_change: bool) -> list[Table]:
    """All but the channel table. A row's verdict is that of the groups which fill the table."""
    by_title: dict[str, list[tuple[str, Columns]]] = defaultdict(list)
    for group, view in trace.views.items():
        for part in view.tables:
            if part.cells and part.title != CHANNELS and view.is_about_change == about_change:
                by_title[part.title].append((group, part))
    found = []
    for given in by_title.values():
        groups = {group for group, _ in given}
        findings = (finding for finding in trace.findings if finding.group in groups)
        found.append(_joined(trace, [part for _, part in given], findings, most))
    return found


def of_channels(trace: TraceResult, most: int) -> Table | None:
    """A row's verdict is the worst that any group gave the channel."""
    given = (part for view in trace.views.values() for part in view.tables)
    parts = [part for part in given if part.cells and part.title == CHANNELS]
    return _joined(trace, parts, trace.findings, most) if parts else None


def of_changes(trace: TraceResult, most: int) -> list[Table]:
    return _tables(trace, most, about_change=True)


def of_detail(trace: TraceResult, most: int) -> list[Table]:
    return _tables(trace, most, about_change=False)


class Accepted(NamedTuple):
    """One file's part of what a change accepts."""

    file: str
    notes: Sequence[str]
    table: Table | None


def _moves(moves: Sequence[Move], most: int) -> Table | None:
    if not moves:
        return None
    measure = Counter(move.measure for move in moves).most_common(1)[0][0]
    rows = [
        Row(
            move.channel,
            move.channel if move.measure == measure else f"{move.channel} ({move.measure})",
            [
                number(move.old),
                number(move.new),
                percent(move.change, signed=True),
                number(move.change_in_sds, digits=2),
            ],
        )
        for move in moves[:most]
    ]
    headings = [f"old {measure}", f"new {measure}", "change", "in sds"]
    return Table("", headings, rows, len(moves) - len(rows), terms={"in sds": IN_SDS})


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
