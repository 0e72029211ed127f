"""Inputs that a .binpb holds only as whole numbers, where they are too small for that."""

from __future__ import annotations

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.libraries.meridian.advice import IN_MEMORY
from pytest_mmm.libraries.meridian.names import WITH_REACH
from pytest_mmm.libraries.meridian.panel import Panel
from pytest_mmm.libraries.meridian.terms import Channel

# From here up, a lost fraction is under 1% of the number.
_LARGE_ENOUGH = 100


def of_reach(panel: Panel, channel: Channel) -> EvidenceError | None:
    if not panel.options.truncates_reach or channel.suffix not in WITH_REACH:
        return None
    on_air = channel.exposure[channel.exposure != 0]
    typical = float(np.median(on_air)) if on_air.size else 0
    if typical >= _LARGE_ENOUGH:
        return None
    return EvidenceError(
        f"A .binpb cuts reach down to whole numbers, and that of {channel.name} is typically "
        f"only {typical:g}, so the model that was fitted can't be rebuilt with confidence.",
        f"Give reach in people and fit again, or {IN_MEMORY}.",
    )


def of_population(panel: Panel) -> EvidenceError | None:
    smallest = float(panel.population.min())
    is_national = len(panel.population) == 1
    if not panel.options.rounds_population or is_national or smallest >= _LARGE_ENOUGH:
        return None
    return EvidenceError(
        f"This .binpb rounds populations to whole numbers, and the smallest is only {smallest:g}, "
        "so the model that was fitted can't be rebuilt with confidence.",
        f"Give populations in people and fit again, or {IN_MEMORY}.",
    )
