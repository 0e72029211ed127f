"""The model's inputs and its transformed media, a value for each of its rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.effects import channel_dim, channel_positions
from pytest_mmm.model.labels import is_dated
from pytest_mmm.model.rows import Rows, rows_of
from pytest_mmm.model.shared import inputs_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Inputs
from pytest_mmm.model.windows import model_of
from pytest_mmm.numerics import Array

# A curve's mean shape is settled by this many draws, or by as many as make this many values.
_DRAWS, _VALUES = 48, 50_000


def _place(name: object) -> str:
    """Whatever the order of its dimensions."""
    return "/".join(sorted(str(name).split("/")))


def _positions(rows: Rows, inputs: Inputs) -> Array:
    """Of each of the model's rows among the inputs', or -1."""
    size, periods = len(next(iter(inputs.columns.values()))), rows.periods[rows.period]
    are_dated = inputs.periods is not None and is_dated(inputs.periods) and is_dated(periods)
    own: list[Any] = [periods]
    given: list[Any] = [inputs.periods]
    if len(rows.grid.geos) > 1 and inputs.geos is not None:
        codes, names = pd.factorize(inputs.geos)
        given.append(np.array([_place(name) for name in names])[codes])
        own.append(np.repeat([_place(name) for name in rows.grid.geos], len(rows.grid.periods)))
        if not are_dated:
            given[0], own[0] = pd.Series(codes).groupby(codes).cumcount().to_numpy(), rows.period
    elif rows.geo.any() or not are_dated:
        # Nothing names the rows, so they must come in the same order.
        is_alike = size == len(periods) and (not are_dated or periods.equals(inputs.periods))
        return np.arange(size) if is_alike and not rows.grid.places else np.full(len(periods), -1)
    index = pd.MultiIndex.from_arrays(given)
    wanted = pd.MultiIndex.from_arrays(own)
    return np.asarray(index.get_indexer(wanted)) if index.is_unique else np.full(len(periods), -1)


def _inputs(trace: Trace) -> dict[str, Array]:
    rows, inputs = rows_of(trace), inputs_of(trace)
    positions = _positions(rows, inputs) if inputs.columns else np.full(len(rows.period), -1)
    if (positions[rows.is_seen] < 0).any():
        raise MissingEvidence(
            "The inputs can't be matched with the model's observations.",
            "Give one row for each observation, with its date and geo as the fit labels them.",
        )
    found = {
        name: np.where(positions < 0, 0.0, own[positions]) for name, own in inputs.columns.items()
    }
    if gaps := [name for name, own in found.items() if not np.isfinite(own[rows.is_seen]).all()]:
        raise EvidenceError(f"The input {gaps[0]} is NaN or infinite in places.", "Fill it in.")
    return {name: np.nan_to_num(own) for name, own in found.items()}


def inputs_by_row(trace: Trace) -> dict[str, Array]:
    return trace.memo.get("inputs by row", lambda: _inputs(trace))


def _from_the_model(trace: Trace, rows: Rows, channel: str, step: int) -> Array:
    model, total = model_of(trace, channel), np.zeros((len(rows.grid.geos), len(rows.grid.periods)))
    if model is not rows.model:
        raise MissingEvidence("The declared expected outcome is not the response model's.")
    model.require_channel(channel)
    for block in rows.grid.blocks(step=step):
        term = np.broadcast_to(model.media_term(channel, block), rows.grid.shape(block))
        total[block.geos] += term.sum(axis=0)
    return total.ravel() / (rows.grid.chains * len(range(0, rows.grid.draws, step)))


def _from_contributions(trace: Trace, rows: Rows, channel: str, step: int) -> tuple[Array, int]:
    layout, means = trace.layout, contributions(trace).means
    if channel not in means or rows.link.is_log:
        raise MissingEvidence(f"The transformed media of {channel} can't be worked out.")
    if not rows.geo.any() and len(means) == len(rows.periods):
        own = means[channel]
        in_order = (
            own.reindex(rows.periods) if is_dated(own.index) and is_dated(rows.periods) else own
        )
        return in_order.to_numpy(float)[rows.period] / rows.link.slope, 1
    if layout.declared.contribution is None:
        raise MissingEvidence(f"The transformed media of {channel} can't be worked out by geo.")
    variable = layout.variable(layout.declared.contribution, "contribution")
    dim = channel_dim(variable, trace.channels)
    place = {
        dim: channel_positions(variable, dim, trace.channels)[channel],
        "draw": slice(0, None, step),
    }
    return rows.of(variable.isel(place, drop=True).mean(["chain", "draw"])) / rows.link.slope, step


def transformed_media(trace: Trace, channel: str) -> tuple[Array, int]:
    """Its mean term in the linear predictor, and the step between the draws that were averaged."""
    rows = rows_of(trace)
    step = rows.grid.step_for(_VALUES, _DRAWS)
    try:
        return _from_the_model(trace, rows, channel, step), step
    except MissingEvidence:
        return _from_contributions(trace, rows, channel, step)
