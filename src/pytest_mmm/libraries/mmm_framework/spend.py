"""What each channel cost, where the model's input may be impressions or clicks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.table import InputTable
from pytest_mmm.libraries.mmm_framework.facts import ChannelConfig
from pytest_mmm.libraries.mmm_framework.reader import RAW_MEDIA, RAW_SPEND
from pytest_mmm.numerics import Array
from pytest_mmm.text import number

if TYPE_CHECKING:
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework

# A table may be rounded, but a column in other units is off by far more.
SAME_TOTAL = 0.01


def raw_input(layout: MmmFramework, channel: str) -> Array | None:
    """By row, where the fit has it in its own units."""
    media = layout.fit.group(RAW_MEDIA).get("media")
    if media is None and layout.facts.extended:
        media = layout.fit.group("constant_data").get("X_media")
    if media is None or channel not in media["channel"]:
        return None
    return np.asarray(media.sel(channel=channel).values, float)


def _input_total(layout: MmmFramework, channel: str) -> float | None:
    """A folder has the input's shape, and its peak after the longest fixed adstock."""
    if (raw := raw_input(layout, channel)) is not None:
        return float(raw.sum())
    data, decays = layout.fit.group("constant_data"), layout.facts.adstock_alphas
    peak = (layout.facts.media_max or {}).get(channel)
    if not (peak and decays):
        return None
    shape = data.get("X_media_raw", data.get("X_media_low") if decays[0] == 0 else None)
    if shape is None or layout.row_places is None or layout.row_numbers is None:
        return None
    index = [layout.row_numbers, layout.row_places]
    rows = pd.Series(shape.sel(channel=channel).values, index).unstack(fill_value=0).to_numpy()
    carried = rows.astype(float)
    for period in range(1, len(rows)):
        carried[period] += max(decays) * carried[period - 1]
    return float(rows.sum() * peak / carried.max())


def _unpriced(channel: str, cause: str) -> EvidenceError:
    remedy = f"Pass a table with --mmm-data that has what it cost in a column {channel}_spend."
    return EvidenceError(f"The spend of {channel} is not known: {cause}.", remedy)


def _pricing(layout: MmmFramework, channel: str) -> ChannelConfig:
    if layout.facts.media is None:
        raise _unpriced(channel, "without configs.json, its input may be impressions or clicks")
    return next((p for p in layout.facts.media if p.name == channel), ChannelConfig(channel))


def _unit_price(pricing: ChannelConfig) -> float:
    if pricing.measurement_unit == "spend":
        return 1.0
    if pricing.spend_column is not None:
        cause = f"its spend_column, {pricing.spend_column!r}, is not among the data"
        raise _unpriced(pricing.name, cause)
    if pricing.cpm is not None:
        return pricing.cpm / 1000
    if pricing.cpc is not None:
        return pricing.cpc
    cause = f"its measurement_unit is {pricing.measurement_unit}, with no cpm, cpc or spend_column"
    raise _unpriced(pricing.name, cause)


def _from_table(layout: MmmFramework, table: InputTable, channel: str) -> Array:
    if column := table.find(f"{channel}_spend"):
        return table.numbers(column)
    pricing = _pricing(layout, channel)
    if pricing.spend_column and table.find(pricing.spend_column):
        return table.numbers(pricing.spend_column)
    price, values = _unit_price(pricing), table.numbers(channel)
    # A column that holds spend already must not be priced again.
    fitted = None if pricing.measurement_unit == "spend" else _input_total(layout, channel)
    if fitted is not None and not np.isclose(values.sum(), fitted, SAME_TOTAL):
        raise _unpriced(
            channel,
            f"its column in {table.label} adds up to {number(float(values.sum()))}, and the "
            f"{pricing.measurement_unit} that the model was fitted to, to {number(fitted)}",
        )
    return values * price


def by_period(layout: MmmFramework, channel: str) -> pd.Series[float]:
    if layout.table:
        rows = pd.Series(_from_table(layout, layout.table, channel), layout.table.dates())
    elif channel in (given := layout.fit.group(RAW_SPEND)):
        rows = pd.Series(given[channel].values, layout.row_numbers)
    elif (raw := raw_input(layout, channel)) is not None:
        rows = pd.Series(raw * _unit_price(_pricing(layout, channel)), layout.row_numbers)
    else:
        raise MissingEvidence("The trace holds no spend.", "Pass it with --mmm-data.")
    return rows.groupby(level=0).sum().mask(rows.isna().groupby(level=0).any())
