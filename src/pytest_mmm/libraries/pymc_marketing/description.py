"""A PyMC-Marketing model's options and priors in words, free of how a version spells them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pytest_mmm.io.tiles import cell_dims
from pytest_mmm.libraries.pymc_marketing.settings import KIND_KEYS, kind_of

if TYPE_CHECKING:
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

_OPTIONS = (
    "adstock_first",
    "yearly_seasonality",
    "time_varying_intercept",
    "time_varying_media",
    "mu_effects",
    "scaling",
    "cost_per_unit",
)


def _words(value: Any) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        return f"{value:.4g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_words, value))}]"
    if not isinstance(value, Mapping):
        return str(value)
    stated = {**value, **value.get("kwargs", {})}
    arguments = [
        f"{key}={_words(stated[key])}"
        for key in sorted(stated.keys() - {"kwargs", *KIND_KEYS})
        if stated[key] not in (None, [])
    ]
    return f"{kind_of(value).removeprefix('unnamed')}({', '.join(arguments)})"


def _without_dims(spec: Any) -> Any:
    """Only some versions state those that the model gives a variable."""
    return {k: v for k, v in spec.items() if k != "dims"} if isinstance(spec, Mapping) else spec


def stated_priors(layout: PyMCMarketing) -> dict[str, str]:
    stated = dict(layout.settings.get("model_config", {}))
    stated.pop("likelihood", None)
    for among in layout.channel_sets:
        own = among.adstock.priors | among.saturation.priors
        stated |= {name: spec for name, spec in own.items() if spec is not None}
    found = {name: _words(_without_dims(spec)) for name, spec in stated.items()}
    for name in found.keys() & layout.posterior.data_vars:
        if dims := sorted(map(str, cell_dims(layout.posterior[name]))):
            found[name] += f" by {' and '.join(dims)}"
    return found


def settings(layout: PyMCMarketing) -> dict[str, str]:
    saved, adstock = layout.settings, layout.own.adstock
    found = {f"option {name}": _words(saved.get(name, None)) for name in _OPTIONS if name in saved}
    found["link"] = saved.text("link", "identity")
    if saved.likelihood:
        found["likelihood"] = _words(_without_dims(saved.likelihood))
    for part in (adstock, layout.own.saturation):
        if part.saved:
            found[part.role] = kind_of(part.saved)
    options = ("l_max", "normalize", "mode")
    return found | {
        f"adstock's {k}": _words(adstock.saved[k]) for k in options if k in adstock.saved
    }
