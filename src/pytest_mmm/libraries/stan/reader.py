"""CmdStan's and RStan's output: one CSV for each chain."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import TraceError
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit, Stored, first_bytes, reading, require_size
from pytest_mmm.io.locations import Location
from pytest_mmm.io.opening import open_fit
from pytest_mmm.libraries.stan.chains import KIND, RUN_AGAIN, Chain, read_header, require_one_run

STATISTICS = {
    "divergent__": "diverging",
    "energy__": "energy",
    "treedepth__": "tree_depth",
    "accept_stat__": "acceptance_rate",
}
_INDEXED = re.compile(r"(.*?)((?:\.\d+)*)")


def _variables(chain: Chain) -> dict[str, NDArray[Any]]:
    """Each variable's column numbers, in the variable's shape."""
    cells: dict[str, dict[tuple[int, ...], int]] = {}
    for number, column in enumerate(chain.columns):
        name, indices = _INDEXED.fullmatch(column).groups()  # type: ignore[union-attr]
        cells.setdefault(name, {})[tuple(int(i) - 1 for i in indices.split(".")[1:])] = number
    variables = {}
    for name, numbers in cells.items():
        shape = tuple(i + 1 for i in max(numbers))
        if math.prod(shape) != len(numbers) or set(np.ndindex(shape)) != numbers.keys():
            raise chain.refuse(f"lacks some of the columns of {name}")
        variables[name] = np.array([numbers[index] for index in sorted(numbers)]).reshape(shape)
    return variables


def _read_run(chains: Sequence[Chain], label: str) -> Fit:
    from pytest_mmm.libraries.stan.draws import Draws  # Other fits are spared its imports.

    first = chains[0]
    require_one_run(chains, label)
    variables = _variables(first)
    require_size(label, {name: (first.draws, *v.shape) for name, v in variables.items()})
    draws = Draws(chains, np.concatenate([columns.ravel() for columns in variables.values()]))
    samples = {"chain": np.arange(len(chains)), "draw": np.arange(first.draws)}
    posterior, statistics, start = {}, {}, 0
    labels: dict[str, NDArray[Any]] = {}
    for name, columns in variables.items():
        places = np.arange(start, start + columns.size).reshape(columns.shape)
        start += columns.size
        dims = {f"{name}_dim_{axis}": np.arange(1, n + 1) for axis, n in enumerate(columns.shape)}
        variable = xr.Variable((*samples, *dims), draws.columns(places))
        if name.endswith("__"):
            statistics[STATISTICS.get(name, name.rstrip("_"))] = variable
        else:
            posterior[name] = variable
            labels |= dims
    if "tree_depth" in statistics and "max_depth" in first.settings:
        limit = int(first.settings["max_depth"])
        statistics["reached_max_treedepth"] = statistics["tree_depth"] >= limit
    version = ".".join(first.settings.get(f"stan_version_{p}", "0") for p in ("major", "minor"))
    attrs = {"inference_library": first.interface, "inference_library_version": version}
    groups = {
        "posterior": xr.Dataset(posterior, samples | labels, attrs),
        "sample_stats": xr.Dataset(statistics, samples),
    }
    return Fit(groups, close=draws.close, files=tuple(chain.path for chain in chains))


def _is_stan(path: Path) -> bool:
    return path.is_file() and re.search(rb"# ?stan_version_major", first_bytes(path)) is not None


@hookimpl
def mmm_read(source: object) -> Fit | None:
    if not isinstance(source, Stored):
        # CmdStanPy 1.x keeps its files in `runset`.
        files = getattr(getattr(source, "runset", source), "csv_files", None)
        return open_fit(Location(tuple(map(str, files)))) if files else None
    in_folder = source.path.is_dir()
    paths = sorted(source.path.glob("*.[cC][sS][vV]")) if in_folder else source.paths
    found = [path for path in paths if _is_stan(path)]
    if not found:
        return None

    def label(path: Path) -> str:
        return f"{path.name} in {source.label}" if in_folder or len(paths) > 1 else source.label

    # A data file may lie beside the chains, but a chain that was lost must not go unnoticed.
    chain_names = {re.sub(r"\d", "", path.name) for path in found}
    for path in paths:
        if path not in found and re.sub(r"\d", "", path.name) in chain_names:
            raise TraceError(f"{label(path)} is empty or not Stan output.", RUN_AGAIN)
    with reading(source.label, KIND):
        return _read_run([read_header(path, label(path)) for path in found], source.label)
