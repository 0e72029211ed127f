"""What PyMC-Marketing calls its variables."""

from __future__ import annotations

from collections.abc import Sequence

import xarray as xr

# The library has renamed these over its versions. The newest name comes first.
CONTRIBUTION = ("channel_contribution", "channel_contributions")
MULTIPLIER = ("media_temporal_latent_multiplier", "media_latent_process")


def first_of(group: xr.Dataset, names: Sequence[str]) -> xr.DataArray | None:
    return next((group[name] for name in names if name in group.data_vars), None)
