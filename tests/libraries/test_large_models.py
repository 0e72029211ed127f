"""What keeps a large model's memory bounded gives the same answers as holding it whole."""

import errno
import io
import json
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from synthetic import DATES, FITS, HEALTHY, SAMPLES, read

from pytest_mmm import Diagnostics, TraceError, load_trace
from pytest_mmm.libraries.meridian import netcdf3, wire
from pytest_mmm.model import curves, derived, shelf, stored
from pytest_mmm.model.labels import labels_of

MERIDIAN = FITS / "meridian_geo_mixed.binpb"
DRAWS = xr.DataArray(
    np.random.default_rng(0).random((2, 7, 3, 4)),
    {"geo": ["north", "süd", "east"], "channel": list("abcd")},
    (*SAMPLES, "geo", "channel"),
    "beta",
)
SELECTIONS = st.tuples(*(st.integers(0, size - 1) | st.slices(size) for size in DRAWS.shape))


def make_everything_large(patch):
    patch.setattr(shelf, "HELD_VALUES", 0)
    patch.setattr(shelf, "_READ_VALUES", 1)
    patch.setattr(derived, "BLOCK_VALUES", 50)
    patch.setattr(curves, "_CURVES_AT_ONCE", 50)
    patch.setattr(wire, "HELD_BYTES", 0)
    patch.setattr(netcdf3, "_READ_VALUES", 30)


def without_prior(path):
    return {name: group for name, group in read(path).items() if name != "prior"}


@pytest.mark.parametrize(
    "source",
    [
        lambda: FITS / "pm1_hierarchical.nc",
        lambda: without_prior(FITS / "pm0_geo.nc"),
        lambda: FITS / "pm1_log_link.nc",
        lambda: MERIDIAN,
    ],
    ids=["hierarchical", "rebuilt prior", "log link", "meridian"],
)
def test_summaries_are_the_same_from_scratch_files(source, monkeypatch):
    def summaries():
        with Diagnostics(source()) as found:
            return found.roi_summary(), found.robustness_summary(per_geo=True)

    held = summaries()
    make_everything_large(monkeypatch)
    for table, expected in zip(summaries(), held, strict=True):
        pd.testing.assert_frame_equal(table, expected, rtol=1e-9)


def test_a_full_temporary_folder_is_named(monkeypatch):
    def refuse():
        raise OSError(errno.ENOSPC, "No space left on device")

    make_everything_large(monkeypatch)
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(TraceError, match=r"No space left.*TMPDIR"):
        shelf.put_away(DRAWS)


def as_netcdf(data, folder, **options):
    data.to_netcdf(path := folder / "group.nc", engine="scipy", **options)
    file = wire.File(path, "group.nc")
    return wire.Part(file, 0, file.size)


@given(SELECTIONS)
def test_any_part_of_an_array_that_is_not_held_has_its_values(tmp_path_factory, key):
    weights = DRAWS.isel(chain=0, draw=0, geo=0, drop=True)[::-1]
    with pytest.MonkeyPatch.context() as patch:
        make_everything_large(patch)
        in_file = netcdf3.open_dataset(as_netcdf(DRAWS, tmp_path_factory.mktemp("nc")), "")["beta"]
        product = derived.derived("product", np.multiply, DRAWS, weights)
        # xarray's own lazy arrays mistake an empty slice that runs backwards.
        part = dict(zip(DRAWS.dims, key, strict=True)) if DRAWS[key].size else {}
        for lazy, whole in (
            (in_file, DRAWS),
            (shelf.put_away(DRAWS), DRAWS),
            (product, DRAWS * weights),
        ):
            found = lazy.isel(part).compute().transpose(*whole.isel(part).dims)
            np.testing.assert_array_equal(found, whole.isel(part))


@pytest.mark.parametrize(
    "options", [{}, {"format": "NETCDF3_CLASSIC"}, {"unlimited_dims": ["chain"]}]
)
def test_classic_netcdf_is_read_as_scipy_reads_it(options, tmp_path):
    data = xr.Dataset(
        {"beta": DRAWS, "single": DRAWS.astype("f4"), "flag": DRAWS > 0.5, "steps": np.int16(3)},
        {"time": DATES[:3]},
        {"version": "0.19.0", "numbers": [1.5, 2.5], "count": 3},
    )
    source = as_netcdf(data, tmp_path, **options)
    theirs = xr.load_dataset(io.BytesIO(source.read()), engine="scipy")
    ours = netcdf3.open_dataset(source, "group.nc")
    xr.testing.assert_identical(ours, theirs)
    assert ours.dtypes == theirs.dtypes


def test_draws_that_are_cut_short_are_refused_before_any_is_read(tmp_path, monkeypatch):
    make_everything_large(monkeypatch)
    source = as_netcdf(DRAWS.drop_vars(DRAWS.coords), tmp_path)
    with pytest.raises(ValueError, match="ends early"):
        netcdf3.open_dataset(source.part(0, source.length - 8), "group.nc")


def test_a_large_meridian_file_is_closed_with_its_trace(monkeypatch):
    make_everything_large(monkeypatch)
    with load_trace(MERIDIAN) as trace:
        beta = trace.posterior["beta_gm"]
    with pytest.raises(TraceError, match="has been closed"):
        beta.load()


@given(st.permutations([*SAMPLES, "date", "geo", "channel"]), st.sampled_from(["geo", "date"]))
def test_stored_contributions_add_up_in_any_order_and_keep_a_nan_to_its_channel(order, scaled_by):
    variable = DRAWS * xr.DataArray(np.arange(1.0, 6), {"date": DATES[:5]})
    variable[0, 0, 0, 1, 0] = np.nan
    scale = variable.isel(chain=1, draw=0, channel=0, drop=True)
    scale = scale.isel({"date" if scaled_by == "geo" else "geo": 0}, drop=True)[::-1]
    whole = variable * scale.reindex_like(variable)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "BLOCK_VALUES", 150)
        source = stored.StoredContribution(variable.transpose(*order), "abcd", labels_of, scale)
        found = [*source.summed(), *(piece.summed() for piece in source)]
    assert [own.channel for own in found] == [*"abcd"] * 2
    for own in found:
        expected = whole.sel(channel=own.channel).sum("geo", skipna=False)
        np.testing.assert_allclose(own.totals, expected.sum("date", skipna=False))
        np.testing.assert_allclose(own.means, expected.mean(SAMPLES, skipna=False))


@pytest.mark.parametrize(("path", "own"), [(HEALTHY, "pymc_marketing"), (MERIDIAN, "meridian")])
def test_a_fit_imports_no_other_librarys_layout(path, own):
    script = (
        "import json, sys, pytest_mmm; pytest_mmm.load_trace(sys.argv[1]).close(); "
        "print(json.dumps(list(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    modules = json.loads(done.stdout)
    layouts = [name for name in modules if ".libraries." in name and name.endswith(".layout")]
    assert layouts == [f"pytest_mmm.libraries.{own}.layout"]
    assert "scipy.io" not in modules
