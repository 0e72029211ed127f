"""What pytest would find in the user's folders, so that the command is never silently greener."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from pytest_mmm import hooks, options, registry
from pytest_mmm.files import shorten
from pytest_mmm.policy import toml
from pytest_mmm.text import listing

# pytest's defaults for norecursedirs and python_files.
_PASSED_OVER = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
_TEST_FILES = ("test_*.py", "*_test.py", "conftest.py")
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")
_OR_ALONE = "--gate judges by the policy and these options alone."


def _is_searched(folder: Path) -> bool:
    is_environment = any(os.path.lexists(folder / sign) for sign in _ENVIRONMENT_SIGNS)
    return not (is_environment or any(fnmatch(folder.name, name) for name in _PASSED_OVER))


def _files_under(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if _is_searched(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names))


def packages(here: Path) -> list[Path]:
    """The folders, from `here` down, whose own policy names a trace."""
    folders = (path.parent for path in _files_under(here) if path.name == toml.PYPROJECT)
    return [folder for folder in folders if toml.names_a_trace(folder)]


def _content(path: Path) -> bytes:
    return path.read_bytes() if os.access(path, os.R_OK) and path.is_file() else b""


def _nodes(path: Path) -> list[ast.AST]:
    """Parsed, and never run."""
    try:
        return list(ast.walk(ast.parse(code))) if b"mmm_" in (code := _content(path)) else []
    except (SyntaxError, ValueError):
        return []


def _test_files(here: Path, homes: Iterable[Path]) -> list[Path]:
    """A scheduled job may start in a home folder, so only a policy's is searched all through."""
    trees = (*homes, *here.glob("test*/"))
    found = {*here.glob("*.py"), *(path for top in trees for path in _files_under(top))}
    return sorted(path for path in found if any(fnmatch(path.name, name) for name in _TEST_FILES))


def _in_addopts(here: Path, given: Collection[str]) -> Iterator[str]:
    for folder in (here, *here.parents):
        files = [folder / name for name in options.PYTEST_FILES if os.path.lexists(folder / name)]
        for path in files:
            text = re.sub(r"(?m)^\s*#.*", "", _content(path).decode(errors="replace"))
            setting = re.search(r"(?m)^\s*addopts\b.*(\n([ \t\"'-].*)?)*", text)
            named = re.findall(r"--mmm-(\w+)", setting[0]) if setting else []
            if lacking := [f"--{n}" for n in options.PATHS if n in named and n not in given]:
                yield (
                    f"{shorten(path)} gives pytest options that this command lacks. Pass "
                    f"{listing(lacking)} too, or set that in [tool.mmm]. {_OR_ALONE}"
                )
        if files:
            return


def left_to_pytest(
    here: Path, homes: Iterable[Path], given: Collection[str], loaded: Collection[Path]
) -> Iterator[str]:
    """What pytest would add to the gate, beyond the options `given` and the plugins `loaded`."""
    markers, marked = {group.marker for group in registry.groups().values()}, []
    for path in _test_files(here, homes):
        nodes = _nodes(path)
        if any(isinstance(node, ast.Attribute) and node.attr in markers for node in nodes):
            marked.append(shorten(path))
        names = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.alias)}
        is_plugin = path.name == "conftest.py" and not names.isdisjoint(hooks.HOOK_NAMES)
        if is_plugin and path.resolve() not in loaded:
            yield (
                f"{shorten(path)} extends the gate, and only pytest loads it unasked. Pass "
                f"--plugin={shorten(path)}. {_OR_ALONE}"
            )
    if marked:
        yield (
            f"The marked tests in {listing(marked)} didn't run. Run pytest, or move what they "
            f"enforce to [tool.mmm]. {_OR_ALONE}"
        )
    yield from _in_addopts(here, given)
