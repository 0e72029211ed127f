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
_MOST_SDS = 2.2
# ...except for a channel whose information is nearly all new. At this share, all of it is.
_UNRELATED = 2.0
# A posterior's width changes with its mean: its logarithm by about this much for each sd moved.
_WIDTH_PER_SD = 0.3
# Most of the carry-over that a fit misses falls in this part of its first quarter.
_WORST_OF_THE_RUN_IN = 0.3


def _share(old: Array, new: Array, shared: Overlap) -> float:
    """What only one of the fits holds, over what the new one does."""
    apart = float(np.delete(old, shared.old).sum() + np.delete(new, shared.new).sum())
    return min(apart / float(new.sum()), _UNRELATED) if apart and new.any() else 0.0


def _misfit_at_the_start(series: Series, run_in: int) -> float:
    """In ordinary periods' worth. A fit sees no carry-over into its first periods, and so may miss
    them by far. Each then weighs as its squared error does.
    """
    if not series.crps or not np.any(series.crps):
        return run_in / 2
    first = np.array(series.crps[: math.ceil(run_in * _WORST_OF_THE_RUN_IN)])
    return float(np.maximum((first / np.mean(series.crps)) ** 2 - 1, 0).sum())


def refreshed_share(old: Series, new: Series, shared: Overlap, channel: str | None = None) -> float:
    """The share of the periods or, if that is larger, of the variation in the channel's spend."""
    if not shared.is_partial:
        return 0.0
    misfit = sum(_misfit_at_the_start(series, shared.run_in) for series in (old, new))
    moved_start = misfit / len(new.periods)
    periods = _share(np.ones(len(old.periods)), np.ones(len(new.periods)), shared)
    share = min(1.0, periods + moved_start)
    if channel is None or channel not in old.spend or channel not in new.spend:
        return share
    # Square roots, because a channel saturates: ten times the spend is not ten times the signal.
    then, now = (np.sqrt(np.abs(series.spend[channel])) for series in (old, new))
    own = _share((then - then.mean()) ** 2, (now - now.mean()) ** 2, shared)
    return max(share, own, min(1.0, own + moved_start))


def explained_move(share: float, z: float = ALLOWED_SDS) -> float:
    """In the baseline's posterior sds."""
    return min(z * math.sqrt(share), _MOST_SDS * math.sqrt(max(1.0, share)))


def explained_widening(share: float, z: float = ALLOWED_SDS) -> float:
    """As the logarithm of the ratio of two posterior widths."""
    return _WIDTH_PER_SD * explained_move(share, z)
