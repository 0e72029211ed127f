"""Meridian saves no contributions, so they are worked out from its parameters and inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.blocks import SAMPLE_DIMS
from pytest_mmm.errors import EvidenceError
from pytest_mmm.layouts.base import Piece
from pytest_mmm.layouts.labels import labels_of
from pytest_mmm.readers.meridian import ANY_CHANNEL
from pytest_mmm.workers import Progress, in_parallel

# The name under which a spec sets one choice for all channels of a kind.
_GROUPS = {"m": "media", "rf": "rf", "om": "organic_media", "orf": "organic_rf"}
_CHOICES = {"decay": ("geometric", "binomial"), "saturation": ("hill", "none")}
_DRAWS_AT_ONCE = 250
PARAMETERS = ("alpha_", "ec_", "slope_", "beta_g")


def _choice(spec: Mapping[str, Any], setting: str, suffix: str, channel: str) -> str:
    chosen, known = spec[setting], _CHOICES[setting]
    choice = (
        chosen.get(channel) or chosen.get(_GROUPS[suffix]) or chosen.get(ANY_CHANNEL) or known[0]
    )
    if choice not in known:
        raise EvidenceError(f"Meridian's {setting} {choice!r} is not known.", "Upgrade pytest-mmm.")
    return str(choice)


def _lagged(series: NDArray[Any], window: int, periods: int) -> NDArray[Any]:
    """(..., time) as (..., lag, period) for the last `periods`, with zeros before the data."""
    padded = np.pad(series, [(0, 0)] * (series.ndim - 1) + [(window - 1, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, periods, axis=-1)
    return windows[..., : -window - 1 : -1, :]


def _hill(x: NDArray[Any], half: NDArray[Any], slope: NDArray[Any]) -> NDArray[Any]:
    if (slope != 1).any():
        x, half = x**slope, half**slope
    return np.asarray(x / (x + half))


def incremental_outcome(
    posterior: xr.Dataset,
    data: xr.Dataset,
    spec: Mapping[str, Any],
    channels: Sequence[tuple[str, str, str]],
) -> Iterator[Piece]:
    """A piece for each (suffix, dimension, channel), in revenue where the KPI has a price."""
    modelled = data.sel(time=posterior["time"].values)
    periods, population = labels_of(modelled, "time"), data["population"].values[:, None]
    window = min(spec["max_lag"] + 1, data.sizes["time"])
    lags = np.arange(window)
    spread = (modelled["kpi"].values / population).std()
    price = modelled.get("revenue_per_kpi", xr.ones_like(modelled["kpi"])).values
    units = spread * population * price

    def prepare(suffix: str, dim: str, channel: str) -> dict[str, Any]:
        own = data.sel(channel=channel)
        parameters = {
            name: posterior[f"{name}{suffix}"]
            .sel({dim: channel})
            .transpose(*SAMPLE_DIMS, ...)
            .values
            for name in PARAMETERS
        }
        flat = [v.reshape(-1, v[0, 0].size).astype(float) for v in parameters.values()]
        return {
            "channel": channel,
            "parameters": flat,
            "exposure": own["exposure"].values / population,
            "frequency": own["frequency"].values if suffix.endswith("rf") else None,
            "binomial": _choice(spec, "decay", suffix, channel) == "binomial",
            "saturates": _choice(spec, "saturation", suffix, channel) == "hill",
        }

    def outcome(job: Mapping[str, Any], rows: slice, exposure: NDArray[Any]) -> NDArray[Any]:
        alpha, half, slope, beta = (values[rows] for values in job["parameters"])
        weights = (1 - lags / window) ** (1 / alpha - 1) if job["binomial"] else alpha**lags
        weights /= weights.sum(axis=1, keepdims=True)

        def saturated(x: NDArray[Any]) -> NDArray[Any]:
            return _hill(x, half, slope) if job["saturates"] else x

        def carried(x: NDArray[Any]) -> NDArray[Any]:
            lagged = _lagged(x, window, len(periods))
            return np.asarray(
                np.einsum("dl,lt->dt" if x.ndim == 1 else "dl,dlt->dt", weights, lagged)
            )

        total = np.zeros((len(alpha), len(periods)))
        for geo, media in enumerate(exposure):
            if job["frequency"] is not None:
                response = carried(media * saturated(job["frequency"][geo]))
            elif spec["hill_before_adstock"]:
                response = carried(saturated(media))
            else:
                response = saturated(carried(media))
            total += response * beta[:, [geo]] * units[geo]
        return total

    def piece(job: Mapping[str, Any]) -> Piece:
        exposure, draws = job["exposure"], len(job["parameters"][0])
        with np.errstate(all="ignore"):
            on_air = exposure[exposure != 0]
            exposure = exposure / (np.median(on_air) if on_air.size else 1)
            starts = range(0, draws, _DRAWS_AT_ONCE)
            parts = [outcome(job, slice(i, i + _DRAWS_AT_ONCE), exposure) for i in starts]
        shape = (*(posterior.sizes[dim] for dim in SAMPLE_DIMS), -1)
        return Piece(job["channel"], periods, np.concatenate(parts).reshape(shape))

    with Progress("contributions", len(channels)) as progress:
        for done in in_parallel(piece, (prepare(*channel) for channel in channels), ahead=0):
            progress.advance()
            yield done
