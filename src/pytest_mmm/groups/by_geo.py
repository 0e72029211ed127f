"""One finding for a channel whose geos are judged apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pytest_mmm.findings import WORST_FIRST, Finding
from pytest_mmm.text import listing


def geo_tally(blocked: Sequence[str], judged: int) -> str:
    return f"Blocked in {len(blocked)} of {judged} geos: {listing(blocked)}."


def worst_geo(findings: Mapping[str, Finding], merit: Callable[[float], float]) -> Finding:
    """By status, and then by the least `merit` of its value. It names all the geos that block."""
    order = sorted(
        findings,
        key=lambda geo: (WORST_FIRST.index(findings[geo].status), merit(findings[geo].value or 0)),
    )
    worst = findings[order[0]]
    message = f"Worst geo, {order[0]}: {worst.message}"
    if blocked := [geo for geo in order if findings[geo].blocks]:
        message = f"{geo_tally(blocked, len(findings))} {message}"
    return replace(worst, message=message)
