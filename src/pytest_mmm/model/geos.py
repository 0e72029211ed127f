"""The geos in which a channel never ran."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from pytest_mmm.errors import EvidenceError, MmmError
from pytest_mmm.model import tabular
from pytest_mmm.model.layout import Layout


def _ran_by_geo(layout: Layout, channel: str) -> dict[str, bool]:
    """By the trace's own inputs, or else by a table that has every observation."""
    with suppress(EvidenceError):
        return layout.media.ran_by_geo(channel)
    if layout.table is None:
        return {}
    given = tabular.inputs(layout.table, [channel])
    is_whole = layout.n_obs is not None and len(given.columns[channel]) >= layout.n_obs
    return given.any_by_geo(channel) if is_whole else {}


def _paid_by_geo(layout: Layout, channel: str) -> dict[str, bool]:
    column = f"{channel}_spend"
    if layout.table is None or not layout.table.find(column):
        return {}
    return tabular.inputs(layout.table, [column]).any_by_geo(column)


def never_bought(layout: Layout, channel: str, geos: Collection[str]) -> tuple[str, ...]:
    """Those of `geos` whose every period shows zero media and spend. Empty, if all do."""
    try:
        ran, paid = _ran_by_geo(layout, channel), _paid_by_geo(layout, channel)
    except MmmError:  # The groups that need the inputs say what is wrong with them.
        return ()
    if ran.keys() != set(geos) or not any(ran.values()):
        return ()
    return tuple(geo for geo in geos if not ran[geo] and not paid.get(geo))
