import functools
import gzip
import http.server
import json
import pickle
import sys
import threading
from types import SimpleNamespace

import fsspec
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
from synthetic import HEALTHY, SAMPLES, linear_fit, read, save

from pytest_mmm import Diagnostics, TraceError, load_trace, run_gate
from pytest_mmm.io import hdf5, netcdf
from pytest_mmm.io.locations import Location, distinct_names, locate
from pytest_mmm.io.memory import to_arviz

ZARR_3 = not zarr.__version__.startswith("2.")
pytestmark = pytest.mark.filterwarnings("ignore::Warning:zarr")


def to_zarr(groups, path, **options):
    xr.DataTree.from_dict(groups).to_zarr(path, **options)
    return path


@pytest.fixture
def groups():
    return linear_fit(effects={"search": (1, 0.1), "tv": (2, 0.1)})


@pytest.fixture
def path(groups, tmp_path):
    return save(groups, tmp_path / "fit.nc")


def same(source, groups):
    return (
        run_gate(source).traces[0].to_dict()["reports"]
        == run_gate(groups).traces[0].to_dict()["reports"]
        != {}
    )


def test_netcdf_is_read_and_never_changed(path, groups):
    before = path.read_bytes()
    assert same(path, groups)
    assert same(str(path), groups)
    assert path.read_bytes() == before
    save(groups, path)  # It was closed, too.


def test_gzip_is_told_by_content(path, groups):
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert same(path, groups)


@pytest.mark.parametrize("version", [2, 3] if ZARR_3 else [2])
def test_zarr(groups, tmp_path, version):
    assert same(
        to_zarr(groups, tmp_path / "fit.zarr", **({"zarr_format": version} if ZARR_3 else {})),
        groups,
    )


def test_a_zarr_store_that_holds_a_pickle_is_refused(groups, tmp_path):
    store = to_zarr(groups, tmp_path / "fit.zarr", **({"zarr_format": 2} if ZARR_3 else {}))
    array = store / "posterior" / "sigma" / ".zarray"
    array.write_text(json.dumps(json.loads(array.read_text()) | {"filters": [{"id": "pickle"}]}))
    with pytest.raises(TraceError, match="sigma as a pickle"):
        load_trace(store)


def test_labels_kept_in_the_root_reach_the_groups(groups, tmp_path):
    groups["posterior"]["m"] = ((*SAMPLES, "k"), np.ones((4, 400, 1)))
    path = save({"/": xr.Dataset(coords={"k": ["a"]})} | groups, tmp_path / "fit.nc")
    with Diagnostics(path) as diagnostics:
        assert diagnostics.mcmc_report().fixed_parameters == ("m[a]",)


def test_groups_that_no_check_needs_stay_unopened(groups, tmp_path, monkeypatch):
    path = save(groups | {"warmup_posterior": groups["posterior"]}, tmp_path / "fit.nc")
    opened, real = [], hdf5.attributes
    monkeypatch.setattr(hdf5, "attributes", lambda owner: opened.append(owner.name) or real(owner))
    assert run_gate(path)
    assert opened.count("/posterior") == 1
    assert "/warmup_posterior" not in opened


class Model:
    """Shaped like PyMC-Marketing's."""

    def __init__(self, idata):
        self.idata, self.scalers = idata, xr.Dataset()

    @property
    def posterior(self):
        if self.idata is None:
            raise RuntimeError("not fitted")
        return self.idata["posterior"]


def test_an_object_that_only_holds_groups(groups):
    assert same(SimpleNamespace(**groups), groups)


def test_objects_in_memory():
    groups = read(HEALTHY)
    tree = xr.DataTree.from_dict(groups)
    own = to_arviz({k: v for k, v in groups.items() if k != "/"}, groups["/"].attrs)
    for source in (groups, tree, own, Model(groups)):
        assert same(source, HEALTHY)


@pytest.mark.parametrize("source", [Model(None), SimpleNamespace(_trace=None), xr.DataTree(), {}])
def test_an_unfitted_model_is_told_to_fit(source):
    with pytest.raises(TraceError, match="Fit the model first"):
        Diagnostics(source)


def test_remote_files_folders_and_globs(path, groups, tmp_path):
    memory = fsspec.filesystem("memory")
    memory.put(str(path), "/models/fit.nc")
    memory.put(str(to_zarr(groups, tmp_path / "fit.zarr")), "/models/fit.zarr", recursive=True)
    for url in ("memory://models/fit.nc", "memory://models/fit.zarr", "memory://models/*.nc"):
        assert same(url, groups)
    with pytest.raises(TraceError, match=r"memory://models/lost\.nc can't be fetched"):
        load_trace("memory://models/lost.nc")


def test_a_loopback_web_server(path, groups):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=path.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert same(f"http://127.0.0.1:{server.server_port}/fit.nc", groups)
            with pytest.raises(TraceError, match="folder on a web server"):
                load_trace(f"http://127.0.0.1:{server.server_port}/fit.zarr")
        finally:
            server.shutdown()


def test_a_url_keeps_its_secrets_out_of_reports():
    assert (
        Location(("https://user:secret@localhost/fit.nc?signature=secret",)).label
        == "https://localhost/fit.nc"
    )


@pytest.mark.parametrize(("module", "extra"), [("zarr", "zarr"), ("fsspec", "remote")])
def test_a_missing_package_names_its_extra(groups, tmp_path, monkeypatch, module, extra):
    source = to_zarr(groups, tmp_path / "fit.zarr") if module == "zarr" else "memory://fit.nc"
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(TraceError, match=rf"pytest-mmm\[{extra}\]"):
        load_trace(source)


BAD = {
    "is empty": lambda good: b"",
    "damaged or incomplete NetCDF": lambda good: good[: len(good) // 2],
    "damaged or incomplete gzip": lambda good: gzip.compress(good)[:2000],
    "gzipped twice": lambda good: gzip.compress(gzip.compress(good)),
    "git lfs pull": lambda good: b"version https://git-lfs.github.com/spec/v1\n",
    "is a pickle": lambda good: pickle.dumps({}),
    "which runs code": lambda good: gzip.compress(pickle.dumps({})),
    "not of a known kind": lambda good: b"date,sales\n",
    "zip archive": lambda good: b"PK\x03\x04",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_named_with_its_cause(path, message):
    path.write_bytes(BAD[message](path.read_bytes()))
    with pytest.raises(TraceError, match=message) as refusal:
        load_trace(path)
    assert "fit.nc" in refusal.value.cause
    assert refusal.value.remedy


def test_a_damaged_chunk_blocks(groups, tmp_path):
    path = save(groups, tmp_path / "fit.nc", zlib=True)
    with h5py.File(path) as file:
        offset = file["posterior/sigma"].id.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 50)
        file.write(bytes(50))
    (finding, *_) = (f for f in run_gate(path).findings if f.blocks)
    assert "sigma in fit.nc can't be read" in finding.message


@pytest.mark.parametrize("shape", [(10**12,), (4, 10**6, 10**6)])
def test_a_file_that_declares_too_much_is_refused(path, shape):
    with h5py.File(path, "a") as file:
        file["posterior"].create_dataset("huge", shape, float, chunks=True)
    with pytest.raises(TraceError, match="the limits are"):
        load_trace(path)


def test_a_gzip_file_that_inflates_too_far_is_refused(path, monkeypatch):
    monkeypatch.setattr(netcdf, "MAX_INFLATED_GB", 0)
    path.write_bytes(gzip.compress(bytes(3_000_000)))
    with pytest.raises(TraceError, match="inflates past the limit"):
        load_trace(path)


def test_globs_and_names(tmp_path):
    for name in (
        "uk/fit.nc",
        "us/fit.nc",
        "us/fit.zarr",
        "odd [1]/other.nc.gz",
        "run/m_1.csv",
        "run/m_2.csv",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    everything = locate(str(tmp_path / "*" / "*"))
    assert list(distinct_names(everything).values()) == [
        "other",
        "run",
        "uk/fit",
        "us/fit.nc",
        "fit.zarr",
    ]
    assert distinct_names(everything[::-1]) == distinct_names(everything)
    assert locate(str(tmp_path / "odd [1]" / "*.gz")) == everything[:1]
    with pytest.raises(TraceError, match="matches nothing"):
        locate(str(tmp_path / "*.binpb"))
