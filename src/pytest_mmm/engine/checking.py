"""Runs one check, ours or a user's. However it breaks, it doesn't pass."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from pytest_mmm.engine.enforcement import Demand
from pytest_mmm.errors import MissingEvidence, MmmError, TraceError, describe, quietly
from pytest_mmm.files import shorten
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context
from pytest_mmm.spelling import respelt
from pytest_mmm.text import listing

MAX_FRAMES = 12
_PACKAGE = Path(__file__).parent.parent


class _Malformed(Exception):
    """A check gave something other than findings."""


def is_built_in(function: object) -> bool:
    module = getattr(getattr(function, "func", function), "__module__", None)
    return str(module).startswith("pytest_mmm.")


def _plain(given: object) -> Finding:
    """Rebuilt from built-in values, which is all that reports and other processes take."""
    if not isinstance(given, Finding):
        raise _Malformed(f"It gave a {type(given).__name__}, not a Finding.")
    subject = None if given.subject is None else str(given.subject)
    fields = replace(given, subject=subject).to_dict()
    fields |= {name: int(v) for name in ("value", "threshold") if type(v := fields[name]) is bool}
    try:
        return msgspec.convert(fields, Finding)
    except msgspec.ValidationError as fault:
        raise _Malformed(f"Its Finding is not valid: {str(fault).replace('$.', '')}.") from None


def _findings(check: Check, context: Context[Any, Any]) -> Iterator[Finding]:
    context.require_prerequisites(context.trace)
    given: object = check.run(context)
    if not isinstance(given, Iterable):
        raise _Malformed(f"It returned a {type(given).__name__}, and yielded no Finding.")
    findings = map(_plain, given)
    if is_built_in(check.run):
        return (replace(f, remedy=respelt(f.remedy, keep=f.subject)) for f in findings)
    return findings


def _crash(check: Check, context: Context[Any, Any], error: Exception) -> Finding:
    frames = traceback.extract_tb(error.__traceback__)
    outside = [i for i, frame in enumerate(frames) if _PACKAGE not in Path(frame.filename).parents]
    if is_built_in(check.run) or not outside:
        cause = (
            f"The check could not read its evidence in {context.trace.label} ({describe(error)})."
        )
        remedy = "Save the fit again. If that doesn't help, report this as a bug."
        return Finding("unavailable", cause, remedy)
    own = frames[outside[0] :]
    place = f"{shorten(Path(own[0].filename))}, line {own[0].lineno}"
    shown = own if len(own) <= MAX_FRAMES else [*own[: MAX_FRAMES // 2], *own[-MAX_FRAMES // 2 :]]
    return Finding(
        "unavailable",
        f"The check raised {describe(error)}",
        f"Correct the check, at {place}.",
        traceback="".join(traceback.format_list(shown)).rstrip(),
    )


def _insisted_on(finding: Finding, limits: Iterable[str]) -> Finding:
    """A limit that can't be judged must not look as if it held."""
    if not (keys := list(dict.fromkeys(limits))):
        return finding
    why = f"This blocks because {listing(keys)} is set: remove that if it can't apply to this fit."
    return replace(finding, status="unavailable", remedy=f"{finding.remedy} {why}".strip())


def _stopped_by(
    error: Exception, check: Check, context: Context[Any, Any], demand: Demand
) -> Finding:
    if isinstance(error, MissingEvidence):
        if (demand.whole and not check.optional) or demand.subjects:
            return Finding("unavailable", error.cause, error.remedy)
        return _insisted_on(Finding("skipped", error.cause, error.remedy), demand.written)
    if isinstance(error, MmmError):
        return Finding("unavailable", error.cause, error.remedy)
    if isinstance(error, _Malformed):
        remedy = "Correct the check: it must yield a Finding for each verdict, passes included."
        return Finding("unavailable", f"The check gave no verdict. {error}".strip(), remedy)
    return _crash(check, context, error)


def run(check: Check, context: Context[Any, Any], demand: Demand) -> list[tuple[Finding, bool]]:
    """Each finding with its key, and whether it may block."""
    found: list[tuple[Finding, bool]] = []
    try:
        with quietly() if is_built_in(check.run) else nullcontext():
            for finding in _findings(check, context):
                if finding.status == "skipped" and finding.subject is not None:
                    finding = _insisted_on(finding, demand.channels.get(finding.subject, ()))
                found.append((finding, demand.covers(finding)))
        if not (found or check.passes_silently):
            raise _Malformed
    except Exception as error:
        # A file that can't be read is no matter of opinion, whichever group came upon it.
        is_damage = isinstance(error, TraceError) and not check.warns_only
        found.append((_stopped_by(error, check, context, demand), demand.is_asked_for or is_damage))
    seen: Counter[str] = Counter()
    return [(_keyed(finding, check.name, seen), may_block) for finding, may_block in found]


def _keyed(finding: Finding, check: str, seen: Counter[str]) -> Finding:
    subject = "" if finding.subject is None else f"[{finding.subject}]"
    key = f"{check}{subject}/{finding.case}" if finding.case else f"{check}{subject}"
    seen[key] += 1
    return replace(finding, check=check, key=key if seen[key] == 1 else f"{key}#{seen[key]}")
