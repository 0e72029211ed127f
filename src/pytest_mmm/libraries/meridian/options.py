"""What a ModelSpec says that the draws don't, in one form for every version."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.numerics import Array

# Meridian's default comes first.
DECAYS = ("geometric", "binomial")
SATURATIONS = ("hill", "none")
# The fields of ModelSpec that are read below, or that the draws already reflect.
_KNOWN = {
    *("hill_before_adstock", "max_lag", "adstock_decay_spec", "saturation_spec"),
    *("roi_calibration", "roi_calibration_period"),
    *("rf_roi_calibration", "rf_roi_calibration_period"),
    *("holdout", "holdout_id", "non_media_baseline_values"),
    *("population_scaled_controls", "control_population_scaling_id"),
    *("population_scaled_non_media_channels", "non_media_population_scaling_id"),
    *("prior", "media_effects_dist", "unique_sigma_for_each_geo"),
    *("knots", "enable_aks", "baseline_geo"),
    *("paid_media_prior_type", "media_prior_type", "rf_prior_type"),
    *("organic_media_prior_type", "organic_rf_prior_type", "non_media_treatments_prior_type"),
}


@dataclass(frozen=True)
class Span:
    """From `start` to before `end`, for the channels or geos named, or for all where none is."""

    names: tuple[str, ...]
    start: pd.Timestamp
    end: pd.Timestamp


def spanned(spans: Sequence[Span], name: str, periods: pd.Index[Any]) -> Array | None:
    """Whether each period is in one of the spans for `name`. None where it has none."""
    own = [span for span in spans if not span.names or name in span.names]
    inside = [(periods >= span.start) & (periods < span.end) for span in own]
    return np.asarray(np.any(inside, axis=0)) if own else None


@dataclass(frozen=True)
class Options:
    """Masks go by position, as Meridian's do. Mappings by kind are keyed by its suffix."""

    hill_before_adstock: bool
    max_lag: int | None
    decay: str | Mapping[str, str]
    saturation: str | Mapping[str, str]
    calibration: Mapping[str, Array | list[Span] | None]
    holdout: Array | list[Span] | None
    population_scaled: Mapping[str, Array | list[str] | None]
    baselines: Mapping[str, float | str] | Sequence[float | str] | None
    unsupported: list[str] = field(default_factory=list)
    version: str = ""
    truncates_reach: bool = False
    rounds_population: bool = False

    def in_words(self, channels: Sequence[str]) -> dict[str, str]:
        found = {
            "option max_lag": str(self.max_lag),
            "option hill_before_adstock": str(self.hill_before_adstock),
        }
        for channel in channels:
            found[f"adstock of {channel}"] = chosen_for(channel, self.decay, DECAYS)
            found[f"saturation of {channel}"] = chosen_for(channel, self.saturation, SATURATIONS)
        return found


def chosen_for(channel: str, option: str | Mapping[str, str], known: Sequence[str]) -> str:
    return option.get(channel, known[0]) if isinstance(option, Mapping) else option


def _is_set(spec: Any, option: dataclasses.Field[Any]) -> bool:
    made = option.default_factory
    default: Any = option.default if made is dataclasses.MISSING else made()
    return not np.array_equal(getattr(spec, option.name), default)


def live_options(model: Any) -> Options:
    spec, context = model.model_spec, getattr(model, "model_context", None)

    def mask(name: str) -> Array | None:
        # Where an option can be given by names and dates, the context has turned it into a mask.
        found = getattr(context, f"compiled_{name}", getattr(spec, name, None))
        return None if found is None else np.asarray(found, bool)

    fields = dataclasses.fields(spec) if dataclasses.is_dataclass(spec) else ()
    return Options(
        hill_before_adstock=spec.hill_before_adstock,
        max_lag=spec.max_lag,
        decay=getattr(spec, "adstock_decay_spec", {}),
        saturation=getattr(spec, "saturation_spec", {}),
        calibration={"m": mask("roi_calibration_period"), "rf": mask("rf_roi_calibration_period")},
        holdout=mask("holdout_id"),
        population_scaled={
            "c": mask("control_population_scaling_id"),
            "n": mask("non_media_population_scaling_id"),
        },
        baselines=getattr(spec, "non_media_baseline_values", None),
        unsupported=[f.name for f in fields if f.name not in _KNOWN and _is_set(spec, f)],
    )
