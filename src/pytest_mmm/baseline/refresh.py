"""How far new and dropped periods move a sound model's estimates by themselves.

Two fits share all but a share s of their information. Their posterior means then differ by chance
with a standard deviation of √s posterior sds.
"""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.baseline.overlap import Overlap
from pytest_mmm.baseline.snapshot import Series
from pytest_mmm.numerics import Array

# As many sds of its noise as a figure may move, where it is the only one that is judged.
ALLOWED_SDS = 3.0
# However large the refresh, it explains a move of at most this many posterior sds...
_MOST_SDS = 2.5
# ...except for a channel whose information is nearly all new. At this share, all of it is.
_UNRELATED = 2.0
# A posterior's width changes with its mean: its logarithm by about this much for each sd moved.
_WIDTH_PER_SD = 0.3


def _share(old: Array, new: Array, shared: Overlap) -> float:
    """What only one of the fits holds, over what the new one does."""
    apart = float(np.delete(old, shared.old).sum() + np.delete(new, shared.new).sum())
    return min(apart / float(new.sum()), _UNRELATED) if apart and new.any() else 0.0


def refreshed_share(old: Series, new: Series, shared: Overlap, channel: str | None = None) -> float:
    """The share of the periods or, if that is larger, of the variation in the channel's spend."""
    if not shared.is_partial:
        return 0.0
    share = min(1.0, _share(np.ones(len(old.periods)), np.ones(len(new.periods)), shared))
    if channel is None or channel not in old.spend or channel not in new.spend:
        return share
    # Square roots, because a channel saturates: ten times the spend is not ten times the signal.
    then, now = (np.sqrt(np.abs(series.spend[channel])) for series in (old, new))
    return max(share, _share((then - then.mean()) ** 2, (now - now.mean()) ** 2, shared))


def explained_move(share: float, z: float = ALLOWED_SDS) -> float:
    """In the baseline's posterior sds."""
    return min(z * math.sqrt(share), _MOST_SDS * math.sqrt(max(1.0, share)))


def explained_widening(share: float, z: float = ALLOWED_SDS) -> float:
    """As the logarithm of the ratio of two posterior widths."""
    return _WIDTH_PER_SD * explained_move(share, z)
