"""What a confounder as strong as an observed control would do to each channel."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.model.answers import Answer, answers
from pytest_mmm.model.regressors import inputs_by_row, transformed_media
from pytest_mmm.model.rows import Rows, rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import DECLARE
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.confounding import Benchmark, regress, unexplained_lengths
from pytest_mmm.workers import with_progress


class Confounding(NamedTuple):
    """By the control that would do most. `benchmark` is in the units of the channel's answer."""

    control: str
    benchmark: Benchmark


def _whitened(rows: Rows, columns: list[Array]) -> Array:
    """(row, column), for the rows that were seen, with each geo's intercept taken out."""
    precisions, values = rows.root_weights**2, np.array(columns)
    totals = np.bincount(rows.geo, precisions).clip(np.finfo(float).tiny)
    means = np.array([np.bincount(rows.geo, own * precisions) / totals for own in values])
    centred = values - means[:, rows.geo]
    varies = abs(centred).max(axis=1) > 1e-12 * abs(values).max(axis=1)
    return np.asarray((centred * varies[:, None] * rows.root_weights)[:, rows.is_seen].T)


def _worth(answer: Answer, step: int) -> float:
    """The answer that a coefficient of 1 on the transformed media stands for."""
    return abs(float(answer.draws[:, ::step].mean()))


def _confounding(trace: Trace) -> dict[str, Confounding | None]:
    rows, followed = rows_of(trace), answers(trace)
    controls = {n: own for n, own in inputs_by_row(trace).items() if n not in trace.channels}
    if not controls:
        remedy = f"If it has some, name them as controls {DECLARE}, and pass --mmm-data."
        raise MissingEvidence("The model has no control to compare a confounder with.", remedy)
    media = {c: transformed_media(trace, c) for c in with_progress("benchmarks", followed)}
    terms = [term for term, _ in media.values()]
    columns = _whitened(rows, [*terms, *controls.values(), rows.mean - sum(terms)])
    # The model's other terms, such as its trend, are one more column if they outweigh the noise.
    if unexplained_lengths(columns)[-1] < 1:
        columns = columns[:, :-1]
    residuals = rows.response.scores / np.where(rows.is_seen, rows.root_weights, 1)
    outcome = _whitened(rows, [rows.mean + residuals])[:, 0]
    fit = regress(outcome, columns, absorbed=len(np.unique(rows.geo[rows.is_seen])))
    places = {name: len(media) + i for i, name in enumerate(controls)}
    usable = {name: at for name, at in places.items() if math.isfinite(fit.std_errors[at])}
    found: dict[str, Confounding | None] = dict.fromkeys(media)
    for at, (channel, (_, step)) in enumerate(media.items()):
        if usable and math.isfinite(fit.std_errors[at]):
            each = {name: Benchmark.of(fit, at, other) for name, other in usable.items()}
            control = max(each, key=lambda name: each[name].bias())
            error = each[control].std_error * _worth(followed[channel], step)
            found[channel] = Confounding(control, each[control]._replace(std_error=error))
    return found


def confounding(trace: Trace) -> dict[str, Confounding | None]:
    """None for a channel that least squares can't tell from the other inputs."""
    return trace.memo.get("confounding", lambda: _confounding(trace))
