"""Adds up each channel's contribution, in one pass over the draws."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pytest_mmm.io.tiles import is_chunked
from pytest_mmm.io.tiling import Tile
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Piece, Summed
from pytest_mmm.numerics import Array

_KEY = "contributions"


@dataclass(frozen=True)
class Contributions:
    """`totals` holds (chain, draw) sums by channel; `means` is period by channel."""

    totals: dict[str, Array]
    means: pd.DataFrame


def _arrays(trace: Trace, parts: Iterable[Piece | Summed]) -> Arrays:
    totals: dict[str, Array] = {}
    means: dict[str, list[pd.Series[float]]] = {}
    with np.errstate(all="ignore"):
        for own in (part.summed() if isinstance(part, Piece) else part for part in parts):
            totals[own.channel] = totals.get(own.channel, 0) + own.totals
            means.setdefault(own.channel, []).append(pd.Series(own.means, own.periods))
    if not totals:
        raise trace.layout.media.no_contributions()
    table = pd.DataFrame({c: pd.concat(own).groupby(level=0).sum() for c, own in means.items()})
    periods = table.index.to_numpy()
    return {
        "channels": np.array(list(totals)),
        "totals": np.stack(list(totals.values())),
        "periods": periods.astype(str) if periods.dtype == object else periods,
        "means": table.to_numpy(),
    }


def _source(trace: Trace) -> Iterable[Piece | Summed] | Exception:
    return trace.memo.attempt("source of contributions", trace.layout.media.contributions)


def contributions(trace: Trace) -> Contributions:
    def add_up() -> Arrays:
        if isinstance(source := _source(trace), Exception):
            raise source
        return _arrays(trace, source.summed() if isinstance(source, StoredContribution) else source)

    def labelled() -> Contributions:
        found = trace.memo.arrays(_KEY, add_up)
        names = found["channels"].tolist()
        totals = dict(zip(names, found["totals"], strict=True))
        return Contributions(totals, pd.DataFrame(found["means"], found["periods"], names))

    return trace.memo.get("labelled contributions", labelled)


def share_the_read(trace: Trace) -> None:
    """Adds contributions up as R-hat reads them, so that no chunk is inflated twice.

    An error of ours doesn't stop that read. It is kept, and `contributions` raises it.
    """
    stored = _source(trace)
    if not isinstance(stored, StoredContribution) or not is_chunked(stored.variable):
        return

    def add_up_along(tiles: Iterator[Tile]) -> Iterator[Tile]:
        sums = stored.no_sums()
        for tile in tiles:
            yield tile
            if _KEY not in trace.memo:
                try:
                    stored.add(tile.index, tile.values, sums)
                except Exception as error:
                    trace.memo.keep(_KEY, error)
        added_up = partial(_arrays, trace, stored.labelled(sums))
        trace.memo.attempt(_KEY, partial(trace.memo.share, _KEY, added_up))

    trace.co_readers[stored.variable.name] = add_up_along
