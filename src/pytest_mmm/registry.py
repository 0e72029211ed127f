"""The one plugin manager, and the groups that it knows."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pluggy

from pytest_mmm import hooks
from pytest_mmm.errors import PolicyError

if TYPE_CHECKING:
    from pytest_mmm.groups.base import Group

# pluggy asks the last registered first, so the most general come first.
GENERAL = ("io.memory", "io.netcdf", "io.zarr", "model.layout")


def _module(name: str) -> Any:
    return import_module(f"pytest_mmm.{name}")


@cache
def manager() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager(hooks.PROJECT)
    plugins.add_hookspecs(hooks)
    built_in = [f"{k}.{name}" for k in ("libraries", "groups") for name in _module(k).BUILT_IN]
    for name in (*GENERAL, *built_in):
        plugins.register(_module(name))
    plugins.load_setuptools_entrypoints(hooks.PROJECT)
    return plugins


def register(plugin: object) -> None:
    """Add a module's or an object's hooks, for use without pytest or an entry point."""
    if not manager().is_registered(plugin):
        manager().register(plugin, name=f"{id(plugin)}")


def unregister(plugin: object) -> None:
    manager().unregister(plugin)


def groups() -> dict[str, Group[Any, Any]]:
    """In the order of registration, each with the checks that other plugins add to it."""
    found: dict[str, Group[Any, Any]] = {}
    for group in (group for added in reversed(manager().hook.mmm_groups()) for group in added):
        group.require_distinct_from(found.values())
        found[group.name] = group
    for check in (check for added in reversed(manager().hook.mmm_checks()) for check in added):
        name = check.name.partition(".")[0]
        if name == check.name:
            raise PolicyError(f"A plugin's check is named {name!r}.", "Name it 'group.check'.")
        if name in found:
            found[name] = replace(found[name], checks=(*found[name].checks, check))
        else:
            found[name] = _module("groups.base").Group(name, (check,))
    return found
