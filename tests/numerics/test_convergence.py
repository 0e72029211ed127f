import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st
from synthetic import REFERENCE, chains

from pytest_mmm import Diagnostics, workers
from pytest_mmm.io import tiling
from pytest_mmm.numerics import convergence
from pytest_mmm.numerics.convergence import Convergence

TABLE = pd.read_csv(REFERENCE / "convergence.csv").set_index(["tool", "case"])
with np.load(REFERENCE / "draws.npz") as saved:
    DRAWS = dict(saved)
DEGENERATE = {"constant_zero", "constant_0p1", "one_inf", "all_stuck_different"}
# ArviZ's MCSE loses precision on these, or takes small values for constants.
ODD_SCALES = ("float32", "tiny", "huge", "constant_plus")


def measure(draws):
    return Convergence(*draws.shape, mcse=True)(draws[..., None])[0][0]


def ends_on_a_knife_edge(draws):
    """A tail's autocorrelations can sum to exactly zero, and rounding then decides its ESS."""
    for level in np.quantile(draws, (0.05, 0.95)):
        events = (draws <= level).reshape(2 * len(draws), -1)
        length, centred = events.shape[1], events - events.mean(axis=1, keepdims=True)
        products = np.mean([np.correlate(c, c, "full")[length - 1 :] for c in centred], 0) / length
        lost = products[0] / (length - 1) - events.mean(axis=1).var(ddof=1)
        pairs = (products - lost)[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
        if products[0] and (abs(pairs[1:]) < 1e-14).any():
            return True
    return False


@pytest.mark.parametrize("case", sorted(DRAWS.keys() - DEGENERATE))
def test_matches_the_reference(case):
    ours, expected = measure(DRAWS[case]), TABLE.loc["arviz-0.23.4", case]
    columns = {"r_hat": "rhat", "ess_bulk": "ess_bulk", "ess_tail": "ess_tail_05_95"}
    if not case.startswith(ODD_SCALES):
        columns["mcse_mean"] = "mcse_mean"
    for name, theirs in columns.items():
        np.testing.assert_allclose(ours[name], expected[theirs], rtol=1e-8, err_msg=name)


def test_degenerate_draws_get_no_healthy_numbers():
    assert measure(DRAWS["constant_0p1"])["is_fixed"]
    assert not measure(DRAWS["one_inf"])["is_finite"]
    assert np.isnan(measure(DRAWS["one_inf"])["r_hat"])
    assert measure(DRAWS["all_stuck_different"])["r_hat"] > 1e6


def test_mcse_scales_with_the_draws():
    draws = DRAWS["ar_0p5"]
    assert measure(draws * 1e-20)["mcse_mean"] * 1e20 == pytest.approx(measure(draws)["mcse_mean"])


@given(
    seed=st.integers(0, 10_000),
    n_chains=st.integers(2, 6),
    half=st.sampled_from([2, 3, 5, 9, 30, 60, 250]),
    rho=st.sampled_from([-0.8, 0, 0.5, 0.9, 0.995]),
    block=st.integers(1, 5000),
    tile=st.integers(1, 20_000),
    threads=st.integers(1, 4),
)
def test_equals_arviz_whatever_the_blocks_and_threads(
    seed, n_chains, half, rho, block, tile, threads
):
    values = chains(np.random.default_rng(seed), (n_chains, 2 * half, 3, 3), rho)
    values[:, :, 1] = np.exp(3 * values[:, :, 1])
    values[:, :, 2] = np.round(values[:, :, 2] * 1024) / 1024
    values[:, :, 0, 1] = 7.0
    assume(not any(map(ends_on_a_knife_edge, values.reshape(n_chains, -1, 9).transpose(2, 0, 1))))
    data = xr.Dataset(
        {
            "x": (("chain", "draw", "a", "b"), values),
            "y": (("chain", "draw"), values[:, :, 0, 0] ** 2),
        }
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convergence, "BLOCK_VALUES", block)
        patch.setattr(tiling, "TILE_VALUES", tile)
        patch.setattr(tiling, "JOB_VALUES", 1 + tile // 3)
        patch.setattr(workers, "thread_count", lambda: threads)
        ours = Diagnostics(data).mcmc_summary()
    with warnings.catch_warnings(action="ignore"):
        theirs = {
            "r_hat": az.rhat(data),
            "ess_bulk": az.ess(data, method="bulk"),
            "ess_tail": az.ess(data, method="tail", prob=(0.05, 0.95)),
            "mcse_mean": az.mcse(data, method="mean"),
        }
        if not az.__version__.startswith(("0.19", "0.20")):  # These use an older formula.
            theirs["mcse_sd"] = az.mcse(data, method="sd")
    assert ours["is_fixed"].tolist() == [False, True] + [False] * 8
    for name, table in theirs.items():
        expected = np.append(table["x"].values, table["y"].values)
        np.testing.assert_allclose(
            np.delete(ours[name], 1), np.delete(expected, 1), rtol=1e-8, err_msg=name
        )


@pytest.mark.parametrize("length", [101, 1000, 3001])
def test_tail_ess_holds_for_tails_of_any_length(length):
    smooth = chains(np.random.default_rng(length), (4, length), 0.7)
    repeated = smooth[:, np.arange(length) // 25 * 25]
    cases = [smooth, repeated, smooth.round(), *(smooth.clip(*cut) for cut in [(1, 9), (-9, 0)])]
    draws = np.stack([*cases, (smooth > np.quantile(smooth, 0.99)) * 1.0], axis=-1)
    ours = Convergence(4, length, mcse=False)(draws)[0]["ess_tail"]
    for case, found in enumerate(ours):
        own = draws[:, :, case]
        events = [1.0 * (own <= level) for level in np.quantile(own, (0.05, 0.95))]
        sizes = [az.ess(xr.Dataset({"x": (("chain", "draw"), e)}), method="mean") for e in events]
        assert found == pytest.approx(min(size["x"].item() for size in sizes), rel=1e-8), case


def test_a_tail_whose_edge_overflows_is_still_measured():
    signs = np.where(np.arange(4000) < 200, -1.0, 1.0).reshape(4, 1000)
    assert measure(signs * np.finfo(float).max)["ess_tail"] == measure(signs)["ess_tail"] < 100


def test_only_true_copies_count_as_copied():
    rng = np.random.default_rng(0)
    draws = np.stack([rng.normal(size=(4, 500)), *(rng.random((300, 4, 500)) < 0.002)], axis=-1)
    assert not Convergence(4, 500, mcse=False)(draws)[0]["is_copied"].any()
    draws[3, :, 0] = draws[1, :, 0]
    assert Convergence(4, 500, mcse=False)(draws)[0]["is_copied"].nonzero()[0].tolist() == [0]
