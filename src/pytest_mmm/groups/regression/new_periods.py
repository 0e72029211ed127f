"""Splits each ROI's move into what the periods that were added did, and what remains."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.errors import EvidenceError
from pytest_mmm.groups.regression.moves import ChannelChange
from pytest_mmm.model import refits
from pytest_mmm.model.answers import ROI, answers
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.rows import rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.estimates import share_of


def _shares_due_to_them(trace: Trace, accepted: Snapshot) -> dict[str, float]:
    """Of each channel's ROI as it is now."""
    rows, old = rows_of(trace), set(accepted.by_period.periods)
    block = refits.rows_in(rows, np.array([label_text(p) not in old for p in rows.periods]))
    if not 0 < len(block) < rows.is_seen.sum():
        return {}
    priced = {channel: own for channel, own in answers(trace).items() if own.measure == ROI}
    followed = list(priced.values())
    moves = refits.without(rows, block, refits.covariances(rows, followed)).moves(rows, followed)
    return {
        channel: share_of(-float(move), own.mean)
        for (channel, own), move, error in zip(
            priced.items(), moves.move, moves.monte_carlo, strict=True
        )
        if error <= refits.MAX_MONTE_CARLO_SDS * own.sd
    }


def split(
    trace: Trace, accepted: Snapshot, rows: tuple[ChannelChange, ...]
) -> tuple[ChannelChange, ...]:
    """A row stays as it is where the approximation can't be trusted."""
    shares: dict[str, float] = {}
    with suppress(EvidenceError):
        if any(row.refreshed_share for row in rows):
            shares = _shares_due_to_them(trace, accepted)

    def with_parts(row: ChannelChange) -> ChannelChange:
        due = share_of(shares[row.channel] * abs(row.new), row.old)
        return replace(row, change_from_new_periods=due, change_remaining=row.change - due)

    return tuple(with_parts(r) if r.channel in shares and r.measure == ROI else r for r in rows)
