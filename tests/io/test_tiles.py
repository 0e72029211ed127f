import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from synthetic import SAMPLES, save

from pytest_mmm import Diagnostics, load_trace, workers
from pytest_mmm.io import hdf5, tiling
from pytest_mmm.io.lazy import lazy_array
from pytest_mmm.io.tiles import tiles


@given(st.tuples(*(st.integers(1, n) for n in (2, 30, 7, 5))), st.integers(1, 3000))
def test_every_chunk_is_read_once_and_tiles_stay_small(chunk, budget):
    values = np.random.default_rng(0).normal(size=(2, 30, 7, 5))
    reads = np.zeros(-(-np.array(values.shape) // chunk), int)

    def read(key):
        spans = [cut.indices(size) for cut, size in zip(key, values.shape, strict=True)]
        reads[
            tuple(slice(a // n, -(-b // n)) for (a, b, _), n in zip(spans, chunk, strict=True))
        ] += 1
        return values[key]

    dims = (*SAMPLES, "a", "b")
    variable = xr.DataArray(xr.Variable(dims, lazy_array(values.shape, values.dtype, read)))
    variable.encoding["preferred_chunks"] = dict(zip(dims, chunk, strict=True))
    rebuilt = np.full_like(values, np.nan)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiling, "TILE_VALUES", budget)
        for tile in tiles(variable):
            rebuilt[:, :, tile.index["a"], tile.index["b"]] = tile.values
            assert tile.values.size <= max(tiling.OVERSIZE * budget, 60, np.prod(chunk))
    np.testing.assert_array_equal(rebuilt, values)
    assert (reads == 1).all()


@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
@pytest.mark.parametrize("extra", [{"shuffle": False}, {"shuffle": True}, {"fletcher32": True}])
@pytest.mark.parametrize("threads", [1, 2])
def test_gzip_chunks_read_as_stored(tmp_path, monkeypatch, dtype, extra, threads):
    monkeypatch.setattr(workers, "thread_count", lambda: threads)
    monkeypatch.setattr(hdf5, "_LARGE", 1)
    values = np.random.default_rng(0).normal(size=(3, 50, 7)).astype(dtype)
    groups = {"posterior": xr.Dataset({"x": ((*SAMPLES, "a"), values)})}
    with load_trace(
        save(groups, tmp_path / "fit.nc", zlib=True, chunksizes=(2, 16, 3), **extra)
    ) as trace:
        for key in (np.s_[:], np.s_[:, 16:40, 3:], np.s_[1, 5:9], np.s_[:, ::2]):
            np.testing.assert_array_equal(trace.posterior["x"][key], values[key])


def test_memory_does_not_grow_with_the_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "TILE_VALUES", 100_000)
    monkeypatch.setattr(tiling, "JOB_VALUES", 50_000)
    monkeypatch.setattr(workers, "thread_count", lambda: 1)

    def peak(cells):
        values = np.random.default_rng(0).normal(size=(4, 500, cells))
        path = save(
            {"posterior": xr.Dataset({"x": ((*SAMPLES, "a"), values)})}, tmp_path / f"{cells}.nc"
        )
        tracemalloc.start()
        with Diagnostics(path) as diagnostics:
            assert diagnostics.mcmc_report().num_parameters == cells
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(3000) < 1.5 * peak(300)
