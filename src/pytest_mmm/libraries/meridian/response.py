"""Meridian saves no contributions, so they are worked out from its parameters and inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import EvidenceError
from pytest_mmm.io.tiles import SAMPLE_DIMS
from pytest_mmm.libraries.meridian.reader import ANY_CHANNEL
from pytest_mmm.model.labels import labels_of
from pytest_mmm.model.values import Piece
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


@dataclass(frozen=True)
class _Channel:
    """`exposure` and `frequency` are (geo, time). `draws` are PARAMETERS, a row for each draw."""

    name: str
    exposure: NDArray[Any]
    frequency: NDArray[Any] | None
    draws: list[NDArray[Any]]
    binomial: bool
    saturates: bool
    hill_first: bool

    def outcome(self, rows: slice, window: int, units: NDArray[Any]) -> NDArray[Any]:
        """(draw, period), summed over geos. `units` turn each geo's response into the outcome."""
        alpha, half, slope, beta = (values[rows] for values in self.draws)
        lags, periods = np.arange(window), units.shape[1]
        weights = (1 - lags / window) ** (1 / alpha - 1) if self.binomial else alpha**lags
        weights /= weights.sum(axis=1, keepdims=True)

        def saturated(x: NDArray[Any]) -> NDArray[Any]:
            return _hill(x, half, slope) if self.saturates else x

        def carried(x: NDArray[Any]) -> NDArray[Any]:
            form = "dl,lt->dt" if x.ndim == 1 else "dl,dlt->dt"
            return np.asarray(np.einsum(form, weights, _lagged(x, window, periods)))

        total = np.zeros((len(alpha), periods))
        for geo, media in enumerate(self.exposure):
            if self.frequency is not None:
                response = carried(media * saturated(self.frequency[geo]))
            else:
                response = (
                    carried(saturated(media)) if self.hill_first else saturated(carried(media))
                )
            total += response * beta[:, [geo]] * units[geo]
        return total


def _channel(
    posterior: xr.Dataset,
    data: xr.Dataset,
    spec: Mapping[str, Any],
    suffix: str,
    dim: str,
    name: str,
) -> _Channel:
    own = data.sel(channel=name)
    # Meridian scales media by each geo's population, and then by the median while on air.
    exposure = (own["exposure"] / data["population"]).values
    on_air = exposure[exposure != 0]
    variables = (posterior[f"{parameter}{suffix}"].sel({dim: name}) for parameter in PARAMETERS)
    draws = [variable.transpose(*SAMPLE_DIMS, ...).values.astype(float) for variable in variables]
    return _Channel(
        name,
        exposure / (np.median(on_air) if on_air.size else 1),
        own["frequency"].values if suffix.endswith("rf") else None,
        [values.reshape(-1, values[0, 0].size) for values in draws],
        binomial=_choice(spec, "decay", suffix, name) == "binomial",
        saturates=_choice(spec, "saturation", suffix, name) == "hill",
        hill_first=spec["hill_before_adstock"],
    )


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
    price = modelled.get("revenue_per_kpi", xr.ones_like(modelled["kpi"])).values
    units = (modelled["kpi"].values / population).std() * population * price
    chains, draws = (posterior.sizes[dim] for dim in SAMPLE_DIMS)
    batches = [slice(i, i + _DRAWS_AT_ONCE) for i in range(0, chains * draws, _DRAWS_AT_ONCE)]

    def piece(channel: _Channel) -> Piece:
        with np.errstate(all="ignore"):
            parts = [channel.outcome(rows, window, units) for rows in batches]
        return Piece(channel.name, periods, np.concatenate(parts).reshape(chains, draws, -1))

    prepared = (_channel(posterior, data, spec, *channel) for channel in channels)
    with Progress("contributions", len(channels)) as progress:
        for done in in_parallel(piece, prepared, ahead=0):
            progress.advance()
            yield done
