"""What several groups ask of a layout, worked out once for each trace."""

from __future__ import annotations

from pytest_mmm.model.inputs import chosen
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Effect, Inputs


def posterior_effects(trace: Trace, per_geo: bool = False) -> dict[str, Effect]:
    """The layout keeps these itself."""
    return trace.layout.effects(trace.posterior, per_geo)


def prior_effects(trace: Trace, per_geo: bool = False) -> dict[str, Effect]:
    layout = trace.layout
    return trace.memo.get(("priors", per_geo), lambda: layout.effects(layout.prior, per_geo))


def inputs_of(trace: Trace) -> Inputs:
    """All of the model's channels and controls."""
    return trace.memo.get("inputs", lambda: chosen(trace.layout))
