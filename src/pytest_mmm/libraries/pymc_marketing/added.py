"""The effects that `mu_effects` adds to the linear predictor, and the media among them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from pytest_mmm.libraries.pymc_marketing.channels import ChannelSet
from pytest_mmm.libraries.pymc_marketing.data import TrainingData
from pytest_mmm.libraries.pymc_marketing.settings import Settings, kind_of
from pytest_mmm.libraries.pymc_marketing.transformations import Adstock, Saturation
from pytest_mmm.model.labels import names_of

# An effect's term is stored under its prefix and one of these, by its class and the version.
SUFFIXES = ("_effect_contribution", "_total_effect", "_contribution", "_effect")
WITHOUT_MEDIA = ("ControlMuEffect", "FourierEffect", "LinearTrendEffect", "EventAdditiveEffect")


@dataclass
class AddedEffects:
    channel_sets: list[ChannelSet] = field(default_factory=list)
    others: dict[str, str] = field(default_factory=dict)
    """The class of each effect that is not made of channels, by the variable that holds it."""
    other_media: list[str] = field(default_factory=list)
    """Those of `others` that have an adstock or a saturation."""

    @property
    def unknown(self) -> list[str]:
        """Those of `others` of which the save doesn't say whether they are media."""
        custom = (name for name, kind in self.others.items() if kind not in WITHOUT_MEDIA)
        return [name for name in custom if name not in self.other_media]


def _variable(effect: Mapping[str, Any], posterior: xr.Dataset) -> str:
    fourier = effect.get("fourier", {})
    prefix = effect.get("prefix") or fourier.get("data", fourier).get("prefix")
    names = [f"{prefix or effect.get('name') or kind_of(effect)}{suffix}" for suffix in SUFFIXES]
    return next((name for name in names if name in posterior), names[0])


def _channel_set(
    effect: Mapping[str, Any],
    settings: Settings,
    posterior: xr.Dataset,
    data: TrainingData,
    taken: Sequence[str],
) -> ChannelSet | None:
    """None unless it is the library's own MediaMuEffect, and all that it needs is known."""
    is_built_in = str(effect.get("__type__")).startswith("pymc_marketing.")
    if not is_built_in or kind_of(effect) != "MediaMuEffect":
        return None
    saved, dim = effect["media_transformation"], effect.get("channel_dim", "channel")
    adstock = Adstock(saved["adstock"], settings.release)
    saturation, media = Saturation(saved["saturation"]), data.extra(effect["data_vars"][0])
    if media is None or not adstock.curve or not saturation.curve:
        return None
    if not {"date", dim} <= set(media.dims) <= {"date", dim, *settings.dims}:
        return None
    labels = names_of(media, dim)
    prefix = f"{effect['prefix']}_" if set(labels) & set(taken) else ""
    return ChannelSet(
        posterior,
        dim,
        {label: prefix + label for label in labels},
        adstock,
        saturation,
        saved["adstock_first"],
        lambda: media,
        stored_sum=_variable(effect, posterior),
    )


def find_added(
    settings: Settings, posterior: xr.Dataset, data: TrainingData, channels: Sequence[str]
) -> AddedEffects:
    added, taken = AddedEffects(), list(channels)
    for effect in settings.get("mu_effects", []):
        if found := _channel_set(effect, settings, posterior, data, taken):
            added.channel_sets.append(found)
            taken += found.channels
            continue
        name, text = _variable(effect, posterior), json.dumps(effect).lower()
        added.others[name] = kind_of(effect)
        has_curves = any(word in text for word in ("adstock", "saturation", "media_transformation"))
        if has_curves and kind_of(effect) not in WITHOUT_MEDIA:
            added.other_media.append(name)
    return added
