"""What mmm-framework knows about a fit beside its draws, from a folder, a model or the trace."""

from __future__ import annotations

from typing import Any

import msgspec

from pytest_mmm.io.base import Fit
from pytest_mmm.model.labels import names_of

FACTS = "mmm_framework"
CONTRIBUTION = "channel_contributions"
ROWS = "obs"


class ChannelConfig(msgspec.Struct, frozen=True):
    """What a channel's input measures, what one of those costs, and how it is transformed."""

    name: str
    measurement_unit: str = "spend"
    spend_column: str | None = None
    cpm: float | None = None
    cpc: float | None = None
    adstock: dict[str, Any] | None = None
    saturation: dict[str, Any] | None = None
    transform_order: str | None = None
    time_varying: bool = False


class Facts(msgspec.Struct, frozen=True):
    """None where the source doesn't say."""

    channel_names: list[str] | None = None
    control_names: list[str] | None = None
    n_obs: int | None = None
    n_controls: int | None = None
    y_mean: float | None = None
    y_std: float | None = None
    media_max: dict[str, float] | None = None
    adstock_alphas: list[float] | None = None
    multiplicative: bool = False
    extended: bool = False
    subclass: str | None = None
    """A user's own, which may have any terms and any likelihood."""
    likelihood: dict[str, Any] | None = None
    media: list[ChannelConfig] | None = None
    reach_channels: tuple[str, ...] = ()


def _dumped(config: Any) -> dict[str, Any]:
    return dict(config.model_dump(mode="json")) if hasattr(config, "model_dump") else {}


def of_folder(saved: dict[str, Any]) -> dict[str, Any]:
    """From its JSON files. Plain values, so that they can stay among a trace's attributes."""
    config, extended = saved.get("model_config") or {}, saved.get("model_flavor") == "extended"
    kind = saved.get("model_class_qualname")
    found: dict[str, Any] = saved | {
        "multiplicative": config.get("specification") == "multiplicative",
        "extended": extended,
        "subclass": None if str(kind).startswith("mmm_framework.mmm_extensions.") else kind,
        "likelihood": config.get("likelihood"),
        "reach_channels": [each["channel"] for each in config.get("reach_frequency") or ()],
        # An extended model's media are always spend.
        "media": [] if extended else (saved.get("mff_config") or {}).get("media_channels"),
    }
    return dict(msgspec.to_builtins(msgspec.convert(found, Facts)))


def of_model(model: Any) -> dict[str, Any]:
    """As the model would save them."""
    saved: dict[str, Any] = {}
    for kind, keys in (
        (list, ("channel_names", "control_names")),
        (int, ("n_obs", "n_controls")),
        (float, ("y_mean", "y_std")),
    ):
        saved |= {k: kind(v) for k in keys if (v := getattr(model, k, None)) is not None}
    saved["model_config"] = _dumped(getattr(model, "model_config", None))
    if getattr(model, "_multiplicative", False):
        saved["model_config"]["specification"] = "multiplicative"
    saved["mff_config"] = _dumped(getattr(model, "mff_config", None)) or {"media_channels": []}
    if getattr(model, "COMPONENT_DETERMINISTIC_SCALE", None) == "original":
        saved["model_flavor"] = "extended"
    if (own := type(model)).__name__ != "BayesianMMM":
        saved["model_class_qualname"] = f"{own.__module__}.{own.__qualname__}"
    return of_folder(saved)


def _of_trace(fit: Fit) -> Facts | None:
    """What the names of its variables show, where they are this library's."""
    posterior = fit.group("posterior")
    if CONTRIBUTION not in posterior or not {ROWS, "channel"} <= set(posterior[CONTRIBUTION].dims):
        return None
    data, channels = fit.group("constant_data"), names_of(posterior, "channel")
    controls = names_of(data, "control") if "control" in data.dims else []
    if {"time_idx", "geo_idx", "product_idx"} <= data.keys():
        multiplicative = any(f"log_lift_{channel}" in posterior for channel in channels)
        return Facts(channels, controls, multiplicative=multiplicative)
    noises = {"sigma_y", "Y_obs_chol_cov"} & posterior.keys()
    if "X_media" in data and noises and all(f"lambda_{c}" in posterior for c in channels):
        return Facts(channels, controls, extended=True, media=[])
    return None


def of_fit(fit: Fit) -> Facts | None:
    """None for another library's fit."""
    shown = _of_trace(fit)
    if FACTS not in fit.attrs:
        return shown
    stated = msgspec.convert(fit.attrs[FACTS], Facts)
    # Without configs.json, only the trace says that a model is multiplicative.
    is_multiplicative = stated.multiplicative or (shown is not None and shown.multiplicative)
    return msgspec.structs.replace(stated, multiplicative=is_multiplicative)
