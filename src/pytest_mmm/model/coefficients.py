"""Tells channels by the names of their coefficients, where nothing else names them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import xarray as xr

from pytest_mmm.conventions import conventions
from pytest_mmm.errors import MissingEvidence
from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.model import effects
from pytest_mmm.model.values import DECLARE
from pytest_mmm.text import listing

STEM = "beta"
PATTERN = f"{STEM}_{effects.PLACEHOLDER}"


def _parameters(posterior: xr.Dataset) -> xr.Dataset:
    """Without the sampler's own copies, which are named after the parameters."""
    suffixes = tuple(known.copy_suffix for known in conventions() if known.copy_suffix)
    held = set(map(str, posterior.data_vars))
    return posterior.drop_vars(
        name
        for name in held
        if name.endswith(suffixes)
        and any(name[: at.start()] in held for at in re.finditer("_", name))
    )


def names(posterior: xr.Dataset, effect: str | None) -> list[str]:
    """What follows the declared pattern, or else the scalars that follow the usual one."""
    posterior = _parameters(posterior)
    if effect is not None:
        return effects.channels_matching(posterior, effect) if effects.PLACEHOLDER in effect else []
    found = effects.channels_matching(posterior, PATTERN)
    return [name for name in found if not cell_dims(posterior.variables[f"{STEM}_{name}"])]


def guess_channels(
    posterior: xr.Dataset, effect: str | None, controls: Sequence[str] | None
) -> list[str]:
    """Refuses wherever the guess could leave some media unjudged."""
    if effect and effects.PLACEHOLDER not in effect:
        cause = f"The cells of {effect} have no names."
        raise MissingEvidence(cause, f"List them in order as channels {DECLARE}.")
    remedy = f"Declare effect, channels, n_obs and n_controls {DECLARE}."
    guessed = [name for name in names(posterior, effect) if name not in (controls or ())]
    variables = [str(name) for name in _parameters(posterior).data_vars]
    if not guessed:
        cause = f"No channel effect was found among {listing(variables, most=8)}."
        raise MissingEvidence(cause, remedy)
    placed = {f"{STEM}_{name}" for name in (*guessed, *(controls or ()))}
    rivals = [name for name in variables if name.lower().startswith(STEM) and name not in placed]
    if rivals and effect is None:
        scalars = listing([f"{STEM}_{name}" for name in guessed])
        raise MissingEvidence(
            f"The trace doesn't say which effects are the media's: {listing(rivals)} could hold "
            f"them as well as {scalars}.",
            f"Declare channels {DECLARE}, and effect if they share one variable.",
        )
    return guessed
