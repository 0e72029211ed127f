"""A summary for a pull request's comment or a job's summary."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_mmm.findings import BLOCKING
from pytest_mmm.reporters import digest, overview, tables
from pytest_mmm.reporters.tables import Table
from pytest_mmm.results import GateResult, TraceResult, blocked_first
from pytest_mmm.text import count

# A GitHub comment holds 65,536 characters, and a job summary far more.
MAX_BYTES = 60_000
MAX_ITEMS = 15
MAX_ROWS = 30
# What stands above the folds.
TOP_ROWS, TOP_FITS, TOP_STEPS, TOP_WARNINGS = 10, 20, 4, 2
_END_OF_FOLD = "\n</details>"
ICONS = {
    "fail": "❌",
    "unavailable": "❌",
    "warn": "⚠️",
    "waived": "☑️",
    "known": "📌",
    "pass": "✅",
    "skipped": "⏭️",
}


def escape(text: str) -> str:
    """No markup, and no mention, reference, link or emoji that a code host would make."""
    # An underscore inside a word is never emphasis.
    text = re.sub(
        r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", digest.printable(text[:1500])
    )
    return _without_mentions(html.escape(text, quote=False))


def _without_mentions(text: str) -> str:
    # A word joiner is invisible, and breaks what the host would otherwise recognise.
    return re.sub(r"([@#!]|:(?=[\w/+-])|(?i:www)(?=\.))", r"\1&#8288;", text)


def _items(trace: TraceResult, title: str, statuses: tuple[str, ...]) -> Iterator[str]:
    found = digest.items(trace.findings, statuses)
    if not found:
        return
    yield f"\n**{title}**\n"
    shown = digest.first_of_each(found, MAX_ITEMS)
    for item in shown:
        yield (
            f"- {ICONS[item.status]} **{escape(item.title)}** ({item.status}): "
            f"{escape(item.message)}"
        )
        if item.reason:
            yield f"  - Reason: {escape(item.reason)}"
    if len(found) > len(shown):
        yield f"- … and {len(found) - len(shown):,} more, in the CSV and JSON reports"


def _table(table: Table) -> Iterator[str]:
    header = ["channel", *map(escape, table.headings)]
    sides = [":--", *(":--" if heading in table.worded else "--:" for heading in table.headings)]
    if table.has_verdicts:
        header.append("verdict")
        sides.append(":--")
    yield f"\n| {' | '.join(header)} |\n|{'|'.join(sides)}|"
    for row in table.rows:
        cells = [escape(cell[:200]) for cell in (row.label, *row.cells)]
        if row.verdict:
            cells.append(f"{ICONS[row.verdict]} {row.verdict}")
        yield f"| {' | '.join(cells)} |"
    if table.omitted:
        yield f"\n… and {count(table.omitted, 'more channel')}"
    yield from (f"\n<sub>{escape(note)}</sub>" for note in table.footnotes)


def _titled(table: Table) -> Iterator[str]:
    yield f"\n**{escape(table.title)}**"
    yield from _table(table)


def _bullets(texts: Iterable[str], icon: str = "") -> list[str]:
    lines = [f"- {icon}{escape(text)}" for text in texts]
    return ["", *lines] if lines else []


def _fold(title: str, lines: Iterable[str]) -> list[str]:
    """`title` is HTML, in which Markdown's escapes would show."""
    body = list(lines)
    return [f"\n<details><summary>{title}</summary>", *body, _END_OF_FOLD] if body else []


def _accepts(result: GateResult) -> Iterator[str]:
    title, found = tables.accepts(result, MAX_ROWS)
    if found:
        yield f"\n### {escape(title)}"
    for one in found:
        yield f"\n**{escape(one.file)}**"
        yield from _bullets(one.notes)
        # In a fleet, the notes say what is accepted, and each fit's figures are a click away.
        if one.table:
            rows = _table(one.table)
            yield from rows if len(result.traces) <= 1 else _fold("Old and new figures", rows)


def _standing(trace: TraceResult, result: GateResult, most: int) -> Iterator[str]:
    notes = digest.notes(trace, about_change=True)
    changes = tables.of_changes(trace, most)
    if notes or changes:
        yield "\n**What changed**"
        yield from _bullets(notes)
    for table in filter(None, [*changes, tables.of_channels(trace, most)]):
        yield from _titled(table)
    for line in digest.known(trace)[:MAX_ITEMS]:
        yield f"\n{ICONS['known']} {escape(line)}"
    yield from _items(trace, "Waived", ("waived",))
    if line := digest.unjudged(trace, result):
        yield f"\n{ICONS['skipped']} {escape(line)}"


def _detail(trace: TraceResult, result: GateResult) -> Iterator[str]:
    yield f"\nFit: {escape(digest.description(trace))}"
    yield from _items(trace, "What blocks", BLOCKING)
    yield from _items(trace, "Warnings", ("warn",))
    for table in tables.of_detail(trace, MAX_ROWS):
        yield from _titled(table)
    figures = (f"{label}: {line}" for label, line in digest.figures(trace).items())
    yield from _bullets([*figures, *digest.remarks(trace, result)])


def _icon(trace: TraceResult | GateResult) -> str:
    return ICONS["pass" if trace.passed else "fail"]


def _fleet(traces: Sequence[TraceResult]) -> Iterator[str]:
    yield "\n| fit | verdict | why |\n|:--|:--|:--|"
    for trace in traces[:TOP_FITS]:
        verdict = f"{_icon(trace)} {trace.verdict.lower()}"
        yield f"| {escape(trace.name[:200])} | {verdict} | {escape(overview.why_of(trace))} |"
    if len(traces) > TOP_FITS:
        yield f"\n… and {count(len(traces) - TOP_FITS, 'more fit')}"


def _step(step: overview.Step) -> str:
    words = f"{step.cause} {step.remedy}".strip()
    return f"- {ICONS[step.status]} **{escape(step.title)}**: {escape(words)}"


def _steps(result: GateResult) -> Iterator[str]:
    found, accepting = overview.steps(result), digest.next_step(result)
    shown = list(overview.most_pressing(found, TOP_STEPS, TOP_WARNINGS))
    if found or accepting:
        yield "\n**What to do next**\n"
    yield from map(_step, shown)
    if accepting:
        yield f"- {escape(accepting)}"
    if others := [step for step in found if step not in shown][:MAX_ROWS]:
        yield from _fold(count(len(others), "more step"), ["", *map(_step, others)])


def _folds(result: GateResult) -> Iterator[str]:
    for trace in blocked_first(result):
        if len(result.traces) == 1:
            is_cut = len(digest.channels(trace)) > TOP_ROWS
            longer = [*tables.of_changes(trace, MAX_ROWS), tables.of_channels(trace, MAX_ROWS)]
            rows = (line for table in filter(None, longer) if is_cut for line in _titled(table))
            lines = [*rows, *_detail(trace, result)]
            yield from _fold(f"Detail: {digest.headline(result)}", lines)
        else:
            name = _without_mentions(html.escape(digest.printable(trace.name[:200]), quote=False))
            lines = [*_standing(trace, result, MAX_ROWS), *_detail(trace, result)]
            yield from _fold(f"{_icon(trace)} {name}", lines)


def _cut_to_fit(text: str, room: int) -> str:
    if len(text.encode()) <= room:
        return text
    text = text.encode()[:room].rpartition(b"\n")[0].decode()
    if text.count("<details>") > text.count("</details>"):
        text += f"\n{_END_OF_FOLD}"
    return f"{text}\n\n**Cut to fit.** The HTML, CSV and JSON reports are whole."


def render(result: GateResult) -> str:
    lines = [
        f"## {_icon(result)} MMM gate {result.verdict.lower()}\n",
        f"Why: {escape(overview.why(result))}",
        *_bullets(result.problems[:MAX_ITEMS], f"{ICONS['fail']} "),
        *_bullets(result.notices[:MAX_ITEMS], f"{ICONS['warn']} "),
        *_accepts(result),
    ]
    if len(result.traces) == 1:
        lines += _standing(result.traces[0], result, TOP_ROWS)
    elif result.traces:
        lines += _fleet(blocked_first(result))
    lines += [*_steps(result), *_folds(result)]
    small_print = " ".join([f"Policy: {result.policy}.", *digest.caveats(result)])
    ending = f"\n\n<sub>{escape(small_print)}</sub>\n"
    return _cut_to_fit("\n".join(lines), MAX_BYTES - len(ending.encode())) + ending
