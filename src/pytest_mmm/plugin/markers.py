"""The markers, and their arguments as the class, the function and the parameter set them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pytest

from pytest_mmm.groups import BUILT_IN

GROUPS = pytest.StashKey[dict[str, str]]()
# On a test that the plugin adds, with the engine's rule for it as its argument.
ADDED = "mmm_built_in_gate"


def register(config: pytest.Config, by_group: Mapping[str, str | None]) -> None:
    known = config.stash.setdefault(GROUPS, {})
    for group, marker in by_group.items():
        if marker and marker not in known:
            known[marker] = group
            line = f"{marker}(trace=None, **limits): fail unless the fit passes the {group} checks."
            config.addinivalue_line("markers", line)


def register_built_in(config: pytest.Config) -> None:
    register(config, BUILT_IN)
    config.addinivalue_line("markers", f"{ADDED}: a test that pytest-mmm added.")


def name_of(config: pytest.Config, group: str) -> str | None:
    return next((marker for marker, own in config.stash[GROUPS].items() if own == group), None)


def groups_of(node: pytest.Item) -> dict[str, dict[str, Any]]:
    """Each marked group's arguments. The mark closest to the test wins, key by key."""
    known, groups = node.config.stash[GROUPS], dict[str, dict[str, Any]]()
    # A parameter's marks come last among a test's own, so later ones override.
    for mark in (m for level in node.listchain() for m in level.own_markers if m.name in known):
        if mark.args:
            raise pytest.UsageError(
                f"{node.nodeid}: {mark.name} takes keywords only, such as trace='fit.nc'."
            )
        groups.setdefault(known[mark.name], {}).update(mark.kwargs)
    return groups


def _looks_like_ours(name: str) -> bool:
    """Near misses such as `mcmc_ok` and `mm_plausible` end as one of our markers does."""
    endings = [marker.removeprefix("mmm_") for marker in BUILT_IN.values()]
    endings = [ending if "_" in ending else f"_{ending}" for ending in endings]
    return name.lower().startswith("mmm") or name.lower().endswith(tuple(endings))


def suspects(items: Iterable[pytest.Item], config: pytest.Config) -> dict[str, pytest.Item]:
    """Markers that nobody registered and that look like ours, each with a test that has it."""
    names = {mark.name: item for item in items for mark in item.iter_markers()}
    similar = {name: item for name, item in names.items() if _looks_like_ours(name)}
    lines = config.getini("markers") if similar else ()
    declared = {line.partition(":")[0].partition("(")[0].strip() for line in lines}
    return {name: item for name, item in similar.items() if name not in declared}


def refuse_misspelt(items: Iterable[pytest.Item], config: pytest.Config) -> None:
    """A misspelt marker would check nothing."""
    from pytest_mmm.text import suggest

    for name, item in sorted(suspects(items, config).items()):
        hint = suggest(name, config.stash[GROUPS])
        raise pytest.UsageError(
            f"{item.nodeid}: unknown marker {name!r}. {hint} If it is your own, register it under "
            "`markers`."
        )
