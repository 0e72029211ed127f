"""Plain text that fits a screen, however many findings there are."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from pytest_mmm.findings import BLOCKING, Finding
from pytest_mmm.reporters import digest, overview, tables
from pytest_mmm.reporters.digest import Item
from pytest_mmm.reporters.tables import Table
from pytest_mmm.results import GateResult, TraceResult, blocked_first
from pytest_mmm.spelling import respelt
from pytest_mmm.text import count, listing

MAX_ITEMS = 6
MAX_ROWS = 10
# A table this short is shown whole. Of a longer one, only the worst rows are.
WHOLE_TABLE = 30
MAX_TRACES = 4
MAX_WARNINGS = 3
# Long names are shortened to keep a table within TABLE_WIDTH, but to no less than NAME_WIDTH.
TABLE_WIDTH, NAME_WIDTH = 100, 20
EVERYTHING = 1000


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
    found: Sequence[Item], width: int, indent: str, most: int, *, remedies: bool = False
) -> Iterator[str]:
    shown, said = digest.first_of_each(found, most), set()
    for item in shown:
        yield from _wrapped(f"{item.status.upper()} {item.title}: {item.message}", width, indent)
        yield from (inert(indent + line) for line in (item.traceback or "").splitlines())
        remedy = f"Next: {item.remedy}" if remedies and item.remedy else ""
        note = f"Reason: {item.reason}" if item.reason else remedy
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
    found = digest.items(blocking, BLOCKING)
    return "\n".join([first, *_items(found, width, "", MAX_ITEMS, remedies=True)])


def _shortened(name: str, most: int) -> str:
    end = most // 3
    return name if len(name) <= most else f"{name[: most - end - 3]}...{name[-end:]}"


def _table(table: Table, width: int) -> Iterator[str]:
    header = [*table.headings, "verdict" if table.has_verdicts else ""]
    rows = [header, *([*map(inert, row.cells), row.verdict or ""] for row in table.rows)]
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = [*(str.ljust if h in table.worded else str.rjust for h in table.headings), str.ljust]
    tails = [
        "".join(f"  {how(c, size)}" for c, size, how in zip(row, sizes, aligned, strict=True))
        for row in rows
    ]
    indent = "    "
    room = max(NAME_WIDTH, max(width, TABLE_WIDTH) - len(indent + tails[0]))
    names = ["channel", *(_shortened(inert(row.label), room) for row in table.rows)]
    longest = max(map(len, names))
    yield from _wrapped(table.title, width, "  ")
    for name, tail in zip(names, tails, strict=True):
        yield f"{indent}{name.ljust(longest)}{tail}".rstrip()
    if table.omitted:
        yield f"{indent}... and {count(table.omitted, 'more channel')}"
    yield from _lines(table.footnotes, width, indent)


def _lines(texts: Iterable[str], width: int, indent: str = "  ") -> Iterator[str]:
    for text in texts:
        yield from _wrapped(text, width, indent)


def _most_rows(trace: TraceResult, verbose: bool) -> int:
    if verbose:
        return EVERYTHING
    return WHOLE_TABLE if len(digest.channels(trace)) <= WHOLE_TABLE else MAX_ROWS


def _accepts(result: GateResult, width: int) -> Iterator[str]:
    title, found = tables.accepts(result, WHOLE_TABLE)
    yield from _wrapped(title, width)
    for one in found:
        yield from _wrapped(f"{one.file}:", width, "  ")
        yield from _lines(one.notes, width, "    ")
        if one.table:
            yield from _table(one.table, width)


def _standing(trace: TraceResult, result: GateResult, width: int, most: int) -> Iterator[str]:
    """What changed, and the channels. With no room for rows, only what was let through."""
    yield from _wrapped(f"{trace.name}: {trace.verdict} ({digest.description(trace)})", width)
    if len(result.traces) > 1 and not trace.passed:
        yield from _wrapped(overview.why_of(trace), width, "  ")
    if most:
        yield from _lines(digest.notes(trace, about_change=True), width)
        for table in filter(
            None, [*tables.of_changes(trace, most), tables.of_channels(trace, most)]
        ):
            yield from _table(table, width)
    yield from _lines([*digest.known(trace)[:MAX_ITEMS], digest.unjudged(trace, result)], width)
    yield from _items(digest.items(trace.findings, ["waived"]), width, "  ", MAX_ROWS)


def _steps(result: GateResult, width: int, verbose: bool) -> Iterator[str]:
    found = overview.steps(result)
    shown = found if verbose else list(overview.most_pressing(found, MAX_ITEMS, MAX_WARNINGS))
    for step in shown:
        yield from _wrapped(f"- {step.title}: {step.remedy}", width, "  ")
    if len(found) > len(shown):
        yield f"  ... and {len(found) - len(shown):,} more, in the HTML report or with -v."
    yield from _lines([digest.next_step(result) or ""], width)


def _detail(
    trace: TraceResult, result: GateResult, width: int, *, verbose: bool, failures: bool
) -> Iterator[str]:
    for statuses, most in ((BLOCKING if failures else (), MAX_ITEMS), (["warn"], MAX_WARNINGS)):
        found = digest.items(trace.findings, statuses)
        yield from _items(found, width, "  ", EVERYTHING if verbose else most)
    if verbose:
        yield from _items(digest.items(trace.findings, ["skipped"]), width, "  ", EVERYTHING)
        for table in tables.of_detail(trace, EVERYTHING):
            yield from _table(table, width)
    yield from _lines((f"{k}: {v}" for k, v in digest.figures(trace).items()), width)
    yield from _lines(digest.remarks(trace, result), width)
    if not verbose and tables.of_detail(trace, 1):
        yield "  Each channel's statistics are in the HTML report, or shown with -v."


def _blocked_by(trace: TraceResult, width: int) -> list[str]:
    checks = digest.by_check(finding for finding in trace.findings if finding.blocks)
    return _wrapped(checks and f"Blocked by: {checks}", width, "  ")


def _section(title: str, lines: Iterable[str]) -> list[str]:
    body = list(lines)
    return ["", inert(title), *body] if body else []


def summary(
    result: GateResult, width: int = 100, *, verbose: bool = False, failures: bool = False
) -> list[str]:
    """`failures` adds the blocking findings' messages, which pytest shows with their tests."""
    lines = _wrapped(f"{result.verdict}: {overview.why(result)}", width)
    lines += _lines((*result.problems, *result.notices), width, "")
    lines += _accepts(result, width)
    traces = blocked_first(result)
    in_full = len(traces) if verbose else MAX_TRACES
    for index, trace in enumerate(traces):
        most = _most_rows(trace, verbose) if index < in_full else 0
        lines += ["", *_standing(trace, result, width, most)]
    lines += _section("What to do next", _steps(result, width, verbose))
    for index, trace in enumerate(traces):
        if index < in_full:
            body = list(_detail(trace, result, width, verbose=verbose, failures=failures))
        else:
            statuses = [*BLOCKING, "warn"] if failures else ["warn"]
            body = list(_items(digest.items(trace.findings, statuses), width, "  ", 1))
        body += _blocked_by(trace, width)
        lines += _section("Detail" if len(traces) == 1 else f"Detail of {trace.name}", body)
    lines.append("")
    for text in (*digest.caveats(result, every=verbose), f"Policy: {result.policy}"):
        lines += _wrapped(text, width, hanging="")
    # A terminal is read from the bottom too.
    return [*lines, f"MMM gate {result.verdict}: {digest.headline(result)}"]


def render(result: GateResult, *, verbose: bool = False) -> str:
    return "\n".join(summary(result, verbose=verbose, failures=True)) + "\n"
