"""A summary for a pull request's comment or a job's summary."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_mmm.findings import BLOCKING
from pytest_mmm.reporters import digest
from pytest_mmm.results import GateResult, TraceResult
from pytest_mmm.text import count

# A GitHub comment holds 65,536 characters, and a job summary far more.
MAX_BYTES = 60_000
MAX_ITEMS = 15
MAX_ROWS = 30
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
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # A word joiner is invisible, and breaks what the host would otherwise recognise.
    return re.sub(r"([@#!]|:(?=[\w/+-])|(?i:www)(?=\.))", r"\1&#8288;", text)


def _items(trace: TraceResult, title: str, statuses: tuple[str, ...]) -> Iterator[str]:
    found = digest.items(trace.findings, statuses)
    if not found:
        return
    yield f"\n**{title}**\n"
    shown, said = digest.first_of_each(found, MAX_ITEMS), set()
    for item in shown:
        yield (
            f"- {ICONS[item.status]} **{escape(item.title)}** ({item.status}): "
            f"{escape(item.message)}"
        )
        if item.waiver:
            yield f"  - Reason: {escape(item.waiver)}"
        elif item.remedy and item.remedy not in said:
            said.add(item.remedy)
            yield f"  - Next: {escape(item.remedy)}"
    if len(found) > len(shown):
        yield f"- … and {len(found) - len(shown):,} more, in the CSV and JSON reports"


def _table(table: digest.Table) -> Iterator[str]:
    yield f"\n| {' | '.join(map(escape, table.header))} |"
    yield f"|:--|{'--:|' * (len(table.header) - 2)}{':--' if table.has_verdicts else '--:'}|"
    for row in table.rows:
        cells = [escape(cell[:200]) for cell in row]
        if table.has_verdicts:
            cells[-1] = f"{ICONS[row[-1]]} {row[-1]}"
        yield f"| {' | '.join(cells)} |"
    if table.omitted:
        yield f"\n… and {count(table.omitted, 'more channel')}"


def _accepts(result: GateResult) -> Iterator[str]:
    title, found = digest.accepts(result, MAX_ROWS)
    if found:
        yield f"\n### {escape(title)}"
    for one in found:
        yield f"\n**{escape(one.file)}**\n"
        yield from (f"- {escape(note)}" for note in one.notes)
        if one.table:
            yield from _table(one.table)


def _trace(trace: TraceResult, result: GateResult) -> Iterator[str]:
    short = " (incomplete)" if trace.verdict == "INCOMPLETE" else ""
    yield f"\n### {ICONS['pass' if trace.passed else 'fail']} {escape(trace.name)}{short}\n"
    yield f"Fit: {escape(digest.description(trace))}"
    yield from _items(trace, "What blocks", BLOCKING)
    yield from _items(trace, "Waived", ("waived",))
    for line in digest.known(trace)[:MAX_ITEMS]:
        yield f"\n{ICONS['known']} {escape(line)}"
    for table in digest.tables(trace, MAX_ROWS):
        yield f"\n**{escape(table.title)}**"
        yield from _table(table)
    yield from _items(trace, "Warnings", ("warn",))
    yield ""
    yield from (
        f"- {escape(label)}: {escape(line)}" for label, line in digest.figures(trace).items()
    )
    yield from (f"- {escape(line)}" for line in digest.remarks(trace, result))


def render(result: GateResult) -> str:
    icon, verdict = (
        ICONS["pass" if result.passed else "fail"],
        result.verdict.lower(),
    )
    blocked = sum(trace.verdict == "BLOCKED" for trace in result.traces)
    fleet = (
        f" {blocked:,} of {len(result.traces):,} fits are blocked."
        if len(result.traces) > 1
        else ""
    )
    lines = [
        f"## {icon} MMM gate {verdict}\n",
        f"Findings: {digest.headline(result)}.{fleet} Policy: {escape(result.policy)}.\n",
    ]
    lines += [f"- ❌ {escape(text)}" for text in result.problems[:MAX_ITEMS]]
    lines += [f"- ⚠️ {escape(text)}" for text in result.notices[:MAX_ITEMS]]
    lines += _accepts(result)
    for trace in digest.blocked_first(result):
        lines += _trace(trace, result)
    if step := digest.next_step(result):
        lines.append(f"\n{escape(step)}")
    ending = (
        f"\n\n<sub>{escape(' '.join(digest.caveats(result)))}</sub>\n"
        if digest.caveats(result)
        else "\n"
    )
    body, room = "\n".join(lines).encode(), MAX_BYTES - len(ending.encode())
    if len(body) > room:
        body = (
            body[:room].rpartition(b"\n")[0]
            + b"\n\n**Cut to fit.** The HTML, CSV and JSON reports are whole."
        )
    return body.decode() + ending
