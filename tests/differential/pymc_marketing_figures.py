"""Our side of the comparison with PyMC-Marketing. It doesn't need the library."""

import numpy as np
import xarray as xr

from pytest_mmm import load_trace
from pytest_mmm.model import rebuilt
from pytest_mmm.model.contributions import contributions

WINDOW = slice(5, 9)
# What the library works out for each date from parameters and inputs that the save holds.
DETERMINISTICS = ("mu", "y_original_scale", "mu_original_scale", "yearly_seasonality_contribution")
DETERMINISTICS += tuple(
    f"{term}_contribution{ending}"
    for term in ("channel", "baseline_channel", "control", "fourier")
    for ending in ("", "s", "_original_scale")
)


def without_deterministics(path):
    groups = xr.open_groups(path, engine="h5netcdf")
    loaded = {name: data.load() for name, data in groups.items()}
    for data in groups.values():
        data.close()
    return loaded | {"/posterior": loaded["/posterior"].drop_vars(DETERMINISTICS, errors="ignore")}


def brought(model, channel, plan=None):
    return rebuilt.totals(model, channel, lambda *at: [model.media_term(*at, plan)])[0]


def our_figures(source):
    """For each draw of the only chain: ROI, window ROI and the expected outcome by date."""
    with load_trace(source) as trace:
        model, spend = trace.layout.response, trace.layout.media.spend()
        (block,) = model.grid.blocks()
        figures = {"expected": model.expected(block).sum(axis=1)}
        totals = contributions(trace).totals
        plan = np.ones(len(model.media_periods))
        plan[WINDOW] = 0
        for channel in model.channels:
            lost = brought(model, channel) - brought(model, channel, plan)
            figures[f"roi {channel}"] = totals[channel][0] / spend[channel].sum()
            figures[f"window roi {channel}"] = lost[0] / spend[channel].iloc[WINDOW].sum()
        return figures
