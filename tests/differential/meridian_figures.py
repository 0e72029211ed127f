"""Our figures for a Meridian fit, in the form in which its Analyzer gives them."""

import numpy as np

from pytest_mmm import EvidenceError, load_trace
from pytest_mmm.model import rebuilt, returns

# The periods of the window ROI, counted from the last.
WINDOW = slice(-8, -4)


def ours(source):
    """By name, a function for each figure. It raises where the figure is unavailable."""
    trace = load_trace(source)
    layout = trace.layout
    model, everything = layout.response, layout.response.grid.probes()[0]

    def brought(channel, plan=None):
        return rebuilt.totals(model, channel, lambda *at: [model.media_term(*at, plan)])[0]

    def window_roi(channel):
        plan = np.ones(len(model.media_periods))
        plan[WINDOW] = 0
        lost = brought(channel) - brought(channel, plan)
        return lost / layout.media.spend()[channel].iloc[WINDOW].sum()

    def roi(channel):
        model.require_channel(channel)
        return returns.roi_draws(trace, channel)

    def held_out():
        found = layout.observations.held_out()
        return np.zeros(model.grid.cells.shape) if found is None else found.values

    figures = {
        "expected outcome": lambda: model.expected(everything) * model.unit_value(everything),
        "baseline": layout.media.outcome_without_media,
        "sigma": lambda: np.broadcast_to(
            model.noise(everything).scale[..., 0], model.grid.shape(everything)[:2]
        ),
        "held out": held_out,
    }
    for name in model.channels:
        figures[f"contribution of {name}"] = lambda c=name: brought(c)
        if name not in layout.media.unpaid_channels():
            figures[f"ROI of {name}"] = lambda c=name: roi(c)
            figures[f"window ROI of {name}"] = lambda c=name: window_roi(c)
    for name, effect in layout.media.stated_roi().items():
        figures[f"stated ROI of {name}"] = lambda e=effect: e.draws
    return figures


def gaps(source, theirs):
    """By name, the largest difference over the figure's size, or why it is unavailable."""
    found, figures = {}, ours(source)
    for name in figures.keys() | theirs.keys():
        wanted = np.ravel(theirs[name.removeprefix("stated ")]).astype(float)
        try:
            gap = abs(np.ravel(figures[name]()) - wanted).max()
            found[name] = float(gap / (abs(wanted).max() or 1))
        except EvidenceError as error:
            found[name] = error
    return found
