"""What layouts hand to the groups of checks."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

DECLARE = "in [tool.mmm.model]"


@dataclass(frozen=True)
class Effect:
    """One channel's effect as (chain, draw), and each geo's, of which it is the mean."""

    name: str
    draws: NDArray[Any]
    geos: dict[str, NDArray[Any]] = field(default_factory=dict)

    def without(self, geos: Collection[str]) -> Effect:
        """The effect with these geos left out."""
        kept = {geo: draws for geo, draws in self.geos.items() if geo not in geos}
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
