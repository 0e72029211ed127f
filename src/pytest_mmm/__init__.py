"""A pytest gate for the saved fits of Bayesian marketing-mix models."""

# Every pytest run on the machine imports this module, so its names load on first use.
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_mmm.api import *  # noqa: F403
    from pytest_mmm.api import __all__ as __all__


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))


def __getattr__(name: str) -> Any:
    # The import system asks for submodules here before it looks for their files.
    from importlib.util import find_spec

    if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        source = "hooks" if name == "hookimpl" else "api"
        with import_module(f"{__name__}.collector").paused():
            return getattr(import_module(f"{__name__}.{source}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
