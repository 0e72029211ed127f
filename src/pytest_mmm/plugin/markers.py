"""The markers, and their arguments as the class, the function and the parameter set them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pytest

# marker: (group, what it asks)
MARKERS = {
    "mmm_mcmc_ok": ("mcmc", "the sampler explored the posterior"),
    "mmm_not_fragile": ("robustness", "each channel's effect is robust and comes from the data"),
    "mmm_design_ok": ("design", "the inputs vary, and vary apart"),
    "mmm_predictive_ok": ("predictive", "the predictions match what was observed"),
    "mmm_plausible": ("plausibility", "ROI and the baseline make business sense"),
    "mmm_no_regression": ("regression", "the answers match the accepted model's"),
}
# On a test that the plugin adds, with the group's name as its argument.
ADDED = "mmm_built_in_gate"
# Near misses such as `mcmc_ok` and `mm_plausible` end as a marker does.
_ENDINGS = ("mcmc_ok", "not_fragile", "design_ok", "predictive_ok", "_plausible", "no_regression")


def register(config: pytest.Config) -> None:
    for name, (group, asks) in MARKERS.items():
        config.addinivalue_line(
            "markers", f"{name}(trace=None, **limits): fail unless {asks} ({group})."
        )
    config.addinivalue_line("markers", f"{ADDED}: a test that pytest-mmm added.")


def name_of(group: str) -> str | None:
    return next((name for name, (own, _) in MARKERS.items() if own == group), None)


def groups_of(node: pytest.Item) -> dict[str, dict[str, Any]]:
    """Each marked group's arguments. The mark closest to the test wins, key by key."""
    levels = [[m for m in level.own_markers if m.name in MARKERS] for level in node.listchain()]
    groups: dict[str, dict[str, Any]] = {mark.args[0]: {} for mark in node.iter_markers(ADDED)}
    # A parameter's marks come last among a test's own, so later ones override.
    for mark in (mark for level in levels for mark in level):
        if mark.args:
            raise pytest.UsageError(
                f"{node.nodeid}: {mark.name} takes keywords only, such as trace='fit.nc'."
            )
        groups.setdefault(MARKERS[mark.name][0], {}).update(mark.kwargs)
    return groups


def any_in(items: Sequence[pytest.Item], config: pytest.Config) -> bool:
    """Whether any item is marked. A misspelt marker would check nothing, so it is refused."""
    names = {mark.name: item for item in items for mark in item.iter_markers()}
    for name in sorted(names.keys() - MARKERS.keys()):
        if name.lower().startswith("mmm") or name.lower().endswith(_ENDINGS):
            declared = {
                line.partition(":")[0].partition("(")[0].strip()
                for line in config.getini("markers")
            }
            if name not in declared:
                from pytest_mmm.text import suggest

                hint = f"{suggest(name, MARKERS)} If it is your own, register it under `markers`."
                raise pytest.UsageError(f"{names[name].nodeid}: unknown marker {name!r}. {hint}")
    return not names.keys().isdisjoint(MARKERS)
