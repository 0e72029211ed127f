"""What Meridian calls its variables."""

from __future__ import annotations

import xarray as xr

# Our own names for the group that holds its inputs, and the attribute that holds its options.
INPUTS, SPEC = "marketing_data", "meridian_spec"
# The suffix of each kind of channel's variables, and its dimension.
KINDS = {
    "m": "media_channel",
    "rf": "rf_channel",
    "om": "organic_media_channel",
    "orf": "organic_rf_channel",
}
PAID = ("m", "rf")
WITH_REACH = ("rf", "orf")
# The same for controls and non-media treatments.
COVARIATES = {"c": "control_variable", "n": "non_media_channel"}
PRIOR_TYPES = ("roi", "mroi", "contribution")


def carrier_in(group: xr.Dataset, suffix: str) -> str | None:
    """The parameter that carries the prior. Meridian stores no other of these."""
    return next((name for kind in PRIOR_TYPES if (name := f"{kind}_{suffix}") in group), None)
