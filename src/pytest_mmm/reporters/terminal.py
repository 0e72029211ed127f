"""Plain text that fits a screen, however many findings there are."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from pytest_mmm.findings import BLOCKING, Finding
from pytest_mmm.reporters import digest
from pytest_mmm.reporters.digest import Item, Table
from pytest_mmm.results import GateResult, TraceResult
from pytest_mmm.spelling import respelt
from pytest_mmm.text import count, listing

MAX_ITEMS = 6
MAX_ROWS = 10
# A table this short is shown whole. Of a longer one, only the worst rows are.
WHOLE_TABLE = 30
MAX_TRACES = 4
NAME_WIDTH = 32


def inert(line: str) -> str:
    """CI runners obey lines that begin with `::`, and `##[` or `##vso[` anywhere."""
    line = re.sub(r"^(\s*):(?=:)", r"\1\\:", digest.printable(line))
    return re.sub(r"#(?=#(vso)?\[)", r"#\\", line)


def _wrapped(text: str, width: int, indent: str = "", hanging: str = "  ") -> list[str]:
    lines = textwrap.wrap(
        digest.printable(text[:2000]),
        width,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return [inert(line) for line in lines]


def _items(
    found: Sequence[Item], width: int, indent: str = "", most: int = MAX_ITEMS
) -> Iterator[str]:
    shown, said = digest.first_of_each(found, most), set()
    for item in shown:
        yield from _wrapped(f"{item.status.upper()} {item.title}: {item.message}", width, indent)
        yield from (inert(indent + line) for line in (item.traceback or "").splitlines())
        note = f"Reason: {item.waiver}" if item.waiver else item.remedy and f"Next: {item.remedy}"
        if note and note not in said:
            said.add(note)
            yield from _wrapped(note, width, indent + "  ", "      ")
    if len(found) > len(shown):
        yield respelt(
            f"{indent}... and {len(found) - len(shown):,} more. --mmm-csv=findings.csv lists them "
            "all."
        )


def failure(findings: Sequence[Finding], trace: str, width: int) -> str:
    """The text of a blocked test. Its first line is the short summary's."""
    blocking = [finding for finding in findings if finding.blocks]
    checks = listing(list(dict.fromkeys(finding.check for finding in blocking)), most=3)
    first = inert(f"{trace} is blocked by {checks}")
    return "\n".join([first, *_items(digest.items(blocking, BLOCKING), width)])


def _table(table: Table, width: int) -> Iterator[str]:
    def name(text: str) -> str:
        text = inert(text)
        return text if len(text) <= NAME_WIDTH else f"{text[: NAME_WIDTH - 13]}...{text[-10:]}"

    rows = [table.header, *([name(row[0]), *row[1:]] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from _wrapped(table.title, width, "  ")
    for first, *others in rows:
        cells = [cell.rjust(size) for cell, size in zip(others, widths[1:], strict=True)]
        if table.has_verdicts:
            cells[-1] = others[-1]
        yield "  ".join(["  ", first.ljust(widths[0]), *cells])
    if table.omitted:
        yield f"    ... and {count(table.omitted, 'more channel')}"


def _trace(trace: TraceResult, result: GateResult, width: int, brief: bool) -> Iterator[str]:
    yield from _wrapped(f"{trace.name}: {trace.verdict} ({digest.description(trace)})", width)
    if not brief:
        for line in (
            *digest.remarks(trace, result),
            *(f"{k}: {v}" for k, v in digest.figures(trace).items()),
        ):
            yield from _wrapped(line, width, "  ")
        too_long = any(table.omitted for table in digest.tables(trace, WHOLE_TABLE))
        for table in digest.tables(trace, MAX_ROWS if too_long else WHOLE_TABLE):
            yield from _table(table, width)
    for line in digest.known(trace)[:MAX_ITEMS]:
        yield from _wrapped(line, width, "  ")
    yield from _items(digest.items(trace.findings, ["waived"]), width, "  ", MAX_ROWS)
    yield from _items(
        digest.items(trace.findings, ["warn"]), width, "  ", 1 if brief else MAX_ITEMS // 2
    )
    ran = {finding.group for finding in trace.findings if finding.status != "skipped"}
    groups = {f.group for f in trace.findings if f.message not in result.notices} - ran
    if groups and not brief:
        yield f"  Skipped, for want of their inputs: {listing(sorted(groups))}"
    if blocking := digest.items(trace.findings, BLOCKING):
        yield from _wrapped(
            f"Blocked by: {listing([item.title for item in blocking])}", width, "  "
        )


def _accepts(result: GateResult, width: int) -> Iterator[str]:
    title, found = digest.accepts(result, WHOLE_TABLE)
    yield from _wrapped(title, width)
    for one in found:
        yield from _wrapped(f"{one.file}:", width, "  ")
        for note in one.notes:
            yield from _wrapped(note, width, "    ")
        if one.table:
            yield from _table(one.table, width)


def summary(result: GateResult, width: int = 100) -> list[str]:
    lines = [*_accepts(result, width), *_wrapped(f"Policy: {result.policy}", width)]
    for index, trace in enumerate(digest.blocked_first(result)):
        lines += _trace(trace, result, width, brief=index >= MAX_TRACES)
    for text in (
        *digest.caveats(result),
        *result.notices,
        *result.problems,
        digest.next_step(result),
    ):
        lines += _wrapped(text or "", width, hanging="")
    return [*lines, f"MMM gate {result.verdict}: {digest.headline(result)}"]


def render(result: GateResult) -> str:
    failures = [failure(t.findings, t.name, 100) for t in result.traces if t.verdict == "BLOCKED"]
    return "\n".join([*failures, *summary(result)]) + "\n"
