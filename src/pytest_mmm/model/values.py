"""What layouts hand to the groups of checks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

DECLARE = "in [tool.mmm.model]"


class ByGeo(Mapping[str, NDArray[Any]]):
    """Draws that are read when asked for, since all geos' together can outgrow memory."""

    def __init__(self, geos: Iterable[str], read: Callable[[str], NDArray[Any]]) -> None:
        self._geos, self._read = dict.fromkeys(geos), read

    def __getitem__(self, geo: str) -> NDArray[Any]:
        if geo not in self._geos:
            raise KeyError(geo)
        return self._read(geo)

    def __contains__(self, geo: object) -> bool:
        return geo in self._geos

    def __iter__(self) -> Iterator[str]:
        return iter(self._geos)

    def __len__(self) -> int:
        return len(self._geos)


@dataclass(frozen=True)
class Effect:
    """One channel's effect as (chain, draw), and each geo's, of which it is the mean."""

    name: str
    draws: NDArray[Any]
    geos: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def without(self, geos: Collection[str]) -> Effect:
        """The effect with these geos left out."""
        kept = ByGeo((geo for geo in self.geos if geo not in geos), self.geos.__getitem__)
        if len(kept) in (0, len(self.geos)):
            return self
        with np.errstate(all="ignore"):
            return Effect(self.name, np.mean(list(kept.values()), axis=0), kept)


@dataclass(frozen=True)
class Comparable:
    """Effects free of the model's own scaling, and each geo's spend that they were taken at."""

    effects: dict[str, Effect]
    in_target_units: bool = False
    at_spend: dict[str, list[float]] = field(default_factory=dict)
    by_geo: dict[str, Effect] | None = None
    """Where the geos of `effects` are not the ones to compare."""


@dataclass(frozen=True)
class Piece:
    """Part of one channel's contribution in target units, as (chain, draw, period)."""

    channel: str
    periods: pd.Index[Any]
    draws: NDArray[Any]

    def summed(self) -> Summed:
        totals = np.einsum("cdt->cd", self.draws)
        means = np.einsum("cdt->t", self.draws) / totals.size
        return Summed(self.channel, self.periods, totals, means)


@dataclass(frozen=True)
class Summed:
    """A contribution that was added up as it was made: by (chain, draw), and each period's mean."""

    channel: str
    periods: pd.Index[Any]
    totals: NDArray[Any]
    means: NDArray[Any]


@dataclass(frozen=True)
class LiftTest:
    """What an experiment found for `measure`, and the model's (chain, draw) values of the same."""

    channel: str
    measure: str
    """As the subject of a sentence: "The lift from raising spend from 100 to 150"."""
    found: float
    std_error: float
    draws: NDArray[Any]
    case: str | None = None


@dataclass(frozen=True)
class Inputs:
    """The model's channels and controls, a row for each observation."""

    columns: dict[str, NDArray[Any]]
    geos: NDArray[Any] | None = None
    periods: pd.Index[Any] | None = None

    def any_by_geo(self, name: str) -> dict[str, bool]:
        """Whether that column is ever anything but zero. A missing value may have been."""
        if self.geos is None or name not in self.columns:
            return {}
        found = pd.Series(self.columns[name] != 0).groupby(self.geos).any()
        return {str(geo): bool(ever) for geo, ever in found.items()}


@dataclass(frozen=True)
class Scaling:
    """target = stored × scale + offset, or its exponential."""

    scale: xr.DataArray = field(default_factory=lambda: xr.DataArray(1.0))
    offset: float = 0.0
    log: bool = False

    @property
    def is_identity(self) -> bool:
        return bool((self.scale == 1).all()) and not self.offset and not self.log

    def to_target(self, stored: Any, scale: Any = None) -> Any:
        linear = stored * (self.scale if scale is None else scale) + self.offset
        return np.exp(linear) if self.log else linear

    def to_model(self, target: Any, scale: Any = None) -> Any:
        linear = np.log(target) if self.log else target
        return (linear - self.offset) / (self.scale if scale is None else scale)
