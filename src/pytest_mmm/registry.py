"""The one plugin manager."""

from __future__ import annotations

from functools import cache
from importlib import import_module

import pluggy

from pytest_mmm import hooks

# pluggy asks the last registered first, so the most general come first here.
GENERAL = ("io.memory", "io.netcdf", "io.zarr", "model.layout")
GROUPS = ("mcmc", "robustness", "design", "predictive", "plausibility", "regression")


@cache
def manager() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager(hooks.PROJECT)
    plugins.add_hookspecs(hooks)
    libraries = (f"libraries.{name}" for name in import_module("pytest_mmm.libraries").BUILT_IN)
    for name in (*GENERAL, *libraries, *(f"groups.{name}.checks" for name in GROUPS)):
        plugins.register(import_module(f"pytest_mmm.{name}"))
    plugins.load_setuptools_entrypoints(hooks.PROJECT)
    return plugins


def register(plugin: object) -> None:
    """Add a module's or an object's hooks, for use without pytest or an entry point."""
    if not manager().is_registered(plugin):
        manager().register(plugin, name=f"{id(plugin)}")


def unregister(plugin: object) -> None:
    manager().unregister(plugin)
