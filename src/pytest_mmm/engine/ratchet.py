"""Known findings: those that a baseline accepted don't block, until they get worse."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_mmm.baseline import overlap
from pytest_mmm.baseline.file import DIGITS
from pytest_mmm.baseline.refresh import ALLOWED_SDS, explained_move, refreshed_share
from pytest_mmm.baseline.series import series_of
from pytest_mmm.errors import MmmError, quietly
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context
from pytest_mmm.groups.standing import Standing
from pytest_mmm.results import Known, Outcome, by_trace
from pytest_mmm.spelling import respelt
from pytest_mmm.text import listing, number

# The Monte Carlo error of the difference of two fits, in sds, at the default limit of ESS.
_MONTE_CARLO_SDS = math.sqrt(2 / 400)
# A baseline's rounding must neither make a finding worse nor hide that it has just doubled.
_ROUNDING = 10.0 ** (1 - DIGITS)


def _check_of(key: str) -> str:
    """Or the group, where the key stands for several of its checks."""
    return key.partition("[")[0].partition("/")[0].partition("#")[0]


def _group_of(key: str) -> str:
    return _check_of(key).partition(".")[0]


def _leaves_open(unjudged: Finding, key: str) -> bool:
    if unjudged.status == "skipped" and unjudged.case:
        return key == unjudged.key
    owners = [unjudged.check, *([unjudged.group] if unjudged.blocks else [])]
    return _check_of(key) in owners and (unjudged.subject is None or f"[{unjudged.subject}]" in key)


class Ratchet:
    """Of one run of one group. `kept` is what the next baseline is to know."""

    def __init__(self, context: Context[Any, Any]) -> None:
        self._context, self._standing = context, context.group.standing
        self._reason = context.baseline.accept if context.baseline else None
        self._known: Mapping[str, Known] = {}
        self._found: set[str] = set()
        self._unjudged: list[Finding] = []
        self.kept: dict[str, Known] = {}
        if self._standing and context.baseline and context.baseline.path:
            with suppress(MmmError):  # The comparison itself says what is wrong with it.
                self._known = context.accepted.known

    def _noise(self, now: Standing, subject: str | None) -> float:
        if not now.sd:
            return 0.0
        share = 0.0
        with suppress(MmmError):
            old, new = self._context.accepted.by_period, series_of(self._context.trace)
            share = refreshed_share(old, new, overlap.find(old, new), subject)
        monte_carlo = ALLOWED_SDS * _MONTE_CARLO_SDS if now.is_sampled else 0.0
        return now.sd * math.hypot(monte_carlo, explained_move(share))

    def _worsening(self, finding: Finding, then: Known, now: Standing) -> str | None:
        if (then.status, finding.status) == ("warn", "fail"):
            return "It was only a warning when it was accepted."
        if then.distance is None or then.status != finding.status:
            return None
        old = number(then.value)
        if now.distance is None:
            return f"It was accepted at {old}, and that figure is now unknown or infinite."
        if now.distance * then.distance < 0:
            return f"It was accepted at {old}, on the other side of a limit."
        before, after = abs(then.distance), abs(now.distance)
        if after * (1 + _ROUNDING) <= 2 * before:
            return None
        if after * (1 + _ROUNDING) <= 2 * before + self._noise(now, finding.subject):
            return None
        return now.wording.format(old=old, new=number(now.value))

    def _apply(self, raw: Finding, finding: Finding) -> Finding:
        assert self._standing is not None
        now = self._standing(self._context, raw)
        self._found.add(now.key)
        if finding.status == "waived":
            return finding
        then = self._known.get(now.key)
        worse = None if then is None else self._worsening(raw, then, now)
        if then is not None and worse is None:
            # It keeps its first figure, so that it can't get worse by small steps.
            has_gained_a_figure = then.limit is None and then.distance is None
            if has_gained_a_figure and then.status == raw.status:
                then = replace(then, value=now.value, limit=now.limit, distance=now.distance)
        elif self._reason:
            status: Any = raw.status
            then = Known(self._reason, status, now.value, now.limit, now.distance)
        elif worse:
            return replace(finding, message=f"{finding.message} {worse}")
        else:
            return self._excused(finding)
        self.kept[now.key] = then
        return replace(finding, status="known", acceptance=then.reason)

    def _excused(self, finding: Finding) -> Finding:
        if finding.status != "fail":
            return finding
        return self._context.group.excuse(self._context, finding) or finding

    def apply(self, raw: Finding, finding: Finding) -> Finding:
        """`raw` is as its check gave it, and `finding` as the waivers left it."""
        if raw.status in ("unavailable", "skipped"):
            self._unjudged.append(raw)
        if not (self._standing and self._context.baseline and raw.status in ("fail", "warn")):
            return finding
        try:
            with quietly():
                return self._apply(raw, finding)
        except Exception:  # A plugin's standing can raise anything. Then nothing is let through.
            self._unjudged.append(replace(raw, status="unavailable"))
            return finding

    @property
    def cured(self) -> tuple[str, ...]:
        """Nothing is called cured by a run that couldn't judge it."""
        return tuple(
            key
            for key in self._known
            if _group_of(key) == self._context.group.name
            and key not in self._found
            and not any(_leaves_open(finding, key) for finding in self._unjudged)
        )


def cured(outcomes: Sequence[Outcome]) -> list[str]:
    """Of one trace: those that no run of their group finds any more."""
    return [
        key
        for key in dict.fromkeys(key for outcome in outcomes for key in outcome.cured)
        if all(key in other.cured for other in outcomes if other.group == _group_of(key))
    ]


def to_keep(old: Mapping[str, Known], outcomes: Sequence[Outcome]) -> dict[str, Known]:
    """For one trace's next baseline. The findings of groups that didn't run stay as they were."""
    gone = cured(outcomes)
    kept = {key: known for key, known in old.items() if key not in gone}
    for outcome in outcomes:
        kept |= outcome.known
    return dict(sorted(kept.items()))


def announcements(outcomes: Iterable[Outcome], *, is_updating: bool) -> list[str]:
    forget = respelt(" --mmm-update-baseline forgets that, so that a relapse blocks.")
    remedy = "" if is_updating else forget
    return [
        f"Cured in {name}: the baseline knows {listing(keys)}, which this run doesn't find.{remedy}"
        for name, own in by_trace(outcomes).items()
        if (keys := cured(own))
    ]
