"""What every readable format says, before any of them escapes or styles it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_mmm.findings import WORST_FIRST, Finding, GateResult, Status, TraceResult, worst
from pytest_mmm.text import count, listing, number, percent

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Line breaks and control codes in a user's names are shown, not obeyed."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@dataclass(frozen=True)
class Table:
    """The first cell of each row is a user's name, and the last a status."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    omitted: int = 0


@dataclass(frozen=True)
class Item:
    """Findings that say the same thing, such as one cause shared by many channels."""

    status: Status
    title: str
    message: str
    remedy: str
    waiver: str | None


def headline(result: GateResult) -> str:
    tally = Counter(finding.status for finding in result.findings)
    words = {"fail": "failed", "warn": "warned", "pass": "passed"}
    parts = [f"{tally[s]:,} {words.get(s, s)}" for s in WORST_FIRST if tally[s]]
    return ", ".join(parts) or "nothing was checked"


def verdict(passed: bool) -> str:
    return "PASSED" if passed else "BLOCKED"


def description(trace: TraceResult) -> str:
    info = trace.info
    size = (
        f"{count(info.chains, 'chain')} × {count(info.draws, 'draw')}"
        if info.chains and info.draws
        else None
    )
    return ", ".join(part for part in (info.source, info.library, size) if part)


def remarks(trace: TraceResult) -> list[str]:
    """What a reader must know to trust the figures."""
    lines = [f"Assumed: {text}." for text in trace.info.assumptions]
    if trace.unchecked:
        lines.append(f"Not enforced in this run: {listing(trace.unchecked)}.")
    return lines + list(trace.reports.get("regression", {}).get("notes", ()))


def caveats(result: GateResult) -> list[str]:
    found = (report.get("caveat") for trace in result.traces for report in trace.reports.values())
    distinct = list(dict.fromkeys(filter(None, found)))
    # In a fleet, caveats differ only by the counts at their ends.
    return [
        c
        for c in distinct
        if not any(c != other and c[:80] == other[:80] for other in distinct[: distinct.index(c)])
    ]


def items(findings: Iterable[Finding], statuses: Sequence[str]) -> list[Item]:
    same: dict[tuple[Status, str, str, str | None], list[Finding]] = {}
    for finding in sorted(findings, key=lambda f: WORST_FIRST.index(f.status)):
        if finding.status in statuses:
            same.setdefault(
                (finding.status, finding.message, finding.remedy, finding.waiver), []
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


def sampler_line(trace: TraceResult) -> str | None:
    if not (report := trace.reports.get("mcmc")):
        return None
    limits = {f.check: f.threshold for f in trace.findings}
    ess = (number(report[f"min_ess_{kind}"], limits.get("mcmc.ess")) for kind in ("bulk", "tail"))
    return (
        f"{count(report['num_parameters'], 'quantity', 'quantities')} ({report['num_fixed']:,} "
        "fixed), divergences "
        f"{number(report['divergence_count'])}, max R-hat "
        f"{number(report['max_rhat'], limits.get('mcmc.rhat'), 4)}, "
        "min ESS {} bulk and {} tail".format(*ess)
    )


def predictive_line(trace: TraceResult) -> str | None:
    report = trace.reports.get("predictive", {})
    parts = [
        f"{label}R² {number(scores['r2'])}, CRPS {number(scores['crps'])}, 90% coverage "
        f"{percent(scores['coverage']['0.9'])}"
        for label, scores in (("", report), ("holdout ", report.get("holdout", {})))
        if "r2" in scores
    ]
    return "; ".join(parts) or None


def design_line(trace: TraceResult) -> str | None:
    if not (report := trace.reports.get("design")):
        return None
    highest = "infinite" if report["max_vif"] is None else number(report["max_vif"])
    return f"{len(report['variables'])} screened ({report['screening']}), max VIF {highest}"


def figures(trace: TraceResult) -> dict[str, str]:
    lines = {
        "Sampler": sampler_line(trace),
        "Inputs": design_line(trace),
        "Predictions": predictive_line(trace),
    }
    return {label: line for label, line in lines.items() if line}


def statuses_by_subject(trace: TraceResult, groups: Sequence[str]) -> dict[str | None, Status]:
    by_subject: dict[str | None, list[Finding]] = {}
    for finding in trace.findings:
        if finding.group in groups:
            by_subject.setdefault(finding.subject, []).append(finding)
    return {subject: worst(found) for subject, found in by_subject.items()}


def _table(title: str, header: Sequence[str], rows: list[list[str]], most: int) -> Table | None:
    """Where rows must go, the passing ones go first."""
    kept = (
        rows
        if len(rows) <= most
        else sorted(rows, key=lambda row: WORST_FIRST.index(row[-1]))[:most]
    )
    return Table(title, header, kept, len(rows) - len(kept)) if rows else None


def _interval(row: dict[str, Any]) -> str:
    return (
        "n/a"
        if row.get("roi") is None
        else f"{number(row['roi'])} ({number(row['roi_low'])} to {number(row['roi_high'])})"
    )


def channel_table(trace: TraceResult, most: int) -> Table | None:
    robust = trace.reports.get("robustness", {}).get("channels", [])
    returns = {
        row["channel"]: row for row in trace.reports.get("plausibility", {}).get("channels", [])
    }
    has_roi = any(row["roi"] is not None for row in returns.values())
    statuses, rows = statuses_by_subject(trace, ("robustness", "plausibility")), []
    weakest = {r["channel"]: r for r in sorted(robust, key=lambda r: -(r["robustness_value"] or 0))}
    for name in dict.fromkeys([*(row["channel"] for row in robust), *(returns if has_roi else ())]):
        row = weakest.get(name, {})
        cells = [
            number(row.get("estimate")),
            number(row.get("t_value")),
            number(row.get("robustness_value"), row.get("fragile_threshold")),
            number(row.get("prior_contraction"), row.get("prior_dominated_threshold")),
            number(row.get("data_t_value")),
        ]
        label = f"{name} ({row['geo']})" if row.get("geo") else name
        rows.append(
            [
                label,
                *cells * bool(robust),
                *[_interval(returns.get(name, {}))] * has_roi,
                statuses.get(name, "skipped"),
            ]
        )
    judged = listing(list(dict.fromkeys(row["effect"] for row in robust if row["effect"])))
    header = [
        "channel",
        *["effect", "t", "RV", "contraction", "data t"] * bool(robust),
        *["ROI (90%)"] * has_roi,
        "verdict",
    ]
    return _table(f"Channels (effect: {judged})" if judged else "Channels", header, rows, most)


def change_table(trace: TraceResult, most: int) -> Table | None:
    report, statuses = (
        trace.reports.get("regression", {}),
        statuses_by_subject(trace, ("regression",)),
    )
    changes = report.get("channels", [])
    measures = list(dict.fromkeys(row["measure"] for row in changes if row["measure"]))
    rows = [
        [
            f"{row['channel']} ({row['measure']})"
            if row["measure"] not in (None, *measures[:1])
            else row["channel"],
            *(number(row[side], digits=4) for side in ("old", "new")),
            percent(row["change"], signed=True),
            f"±{percent(row['noise'])}",
            percent(row["widening"], signed=True),
            statuses[row["channel"]],
        ]
        for row in changes
    ]
    for kind in ("added", "removed"):
        rows += [
            [name, "", "", kind, "", "", statuses[name]]
            for name in report.get(f"{kind}_channels", ())
        ]
    title = f"Against the baseline: {measures[0]}" if measures else "Against the baseline"
    return _table(
        title, ["channel", "old", "new", "change", "MC noise", "width", "verdict"], rows, most
    )


def tables(trace: TraceResult, most: int) -> list[Table]:
    return [table for table in (channel_table(trace, most), change_table(trace, most)) if table]


def blocked_first(result: GateResult) -> list[TraceResult]:
    return sorted(result.traces, key=lambda trace: trace.passed)
