"""Quantities share their figures only where their draws prove that they must."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import chains

from pytest_mmm.numerics.convergence import Convergence

FIGURES = ("r_hat", "ess_bulk", "r_hat_chance", "ess_tail", "is_copied")


def together_and_alone(draws):
    shape = draws.shape[:2]
    together = Convergence(*shape, mcse=False, rows=4, doubted_from=1.01)(draws)[0]
    alone = [
        Convergence(*shape, mcse=False, rows=1, doubted_from=1.01)(one[..., None])[0]
        for one in draws.transpose(2, 0, 1)
    ]
    return together, np.concatenate(alone)


@given(seed=st.integers(0, 10_000), draws=st.sampled_from([100, 101]), dtype=st.sampled_from("fd"))
def test_multiples_get_the_figures_that_they_would_alone(seed, draws, dtype):
    rng = np.random.default_rng(seed)
    parameters = chains(rng, (4, draws, 1, 2), 0.5)
    parameters[..., 1] = parameters[..., 1].round(1)
    data = rng.normal(size=(20, 2)) * (rng.random((20, 2)) > 0.2)
    together, alone = together_and_alone((parameters * data).reshape(4, draws, -1).astype(dtype))
    for name in FIGURES:
        np.testing.assert_allclose(together[name], alone[name], rtol=1e-12, err_msg=name)


@pytest.fixture
def measured(monkeypatch):
    counts, real = [], Convergence._measure
    monkeypatch.setattr(
        Convergence, "_measure", lambda s, v, bounds: counts.append(len(v)) or real(s, v, bounds)
    )
    return counts


@pytest.mark.parametrize("length", [300, 301])
@pytest.mark.parametrize("spread", [1, 1.5, 3])
def test_distances_that_rounding_swaps_are_ranked_anew(measured, length, spread):
    rng = np.random.default_rng(0)
    parameter = (rng.normal(size=(4, length, 1)) * [[[1]], [[1]], [[1]], [[spread]]] + 3).round(2)
    together, alone = together_and_alone(parameter * rng.uniform(1, 2, 200))
    for name in FIGURES:
        np.testing.assert_allclose(together[name], alone[name], rtol=1e-12, err_msg=name)
    if spread == 3:
        assert len(set(alone["r_hat"])) > 10
        assert sum(measured) - len(alone) < 40


def test_multiples_are_measured_a_few_times(measured):
    rng = np.random.default_rng(0)
    Convergence(4, 200, mcse=False, rows=4)(rng.normal(size=(4, 200, 1)) * rng.normal(size=400))
    assert sum(measured) < 40


@pytest.mark.parametrize("change", ["a chain is shifted", "a tail is stretched", "a tie is made"])
def test_a_lookalike_is_measured_by_itself(change):
    draws = np.repeat(np.random.default_rng(0).normal(size=(4, 200, 1)), 20, axis=2)
    # The first draws and the range, which suggest a multiple, are kept.
    draws[0, 0], draws[0, 1] = -50, 50
    last = draws[:, :, -1]
    if change == "a chain is shifted":
        last[3] += 2
    elif change == "a tail is stretched":
        last[last > last[0, 2:64].max()] **= 1.5
        last[0, 1] = 50
    else:
        lower, upper = np.argsort(last[1:], axis=None)[:2]
        last[1:].flat[upper] = last[1:].flat[lower]
    together, alone = together_and_alone(draws)
    assert alone["r_hat"][-1] != alone["r_hat"][0] or alone["ess_bulk"][-1] != alone["ess_bulk"][0]
    for name in FIGURES:
        np.testing.assert_allclose(together[name], alone[name], rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("length", [1000, 1001])
def test_multiples_of_draws_that_were_once_single_precision_share_exact_figures(measured, length):
    rng = np.random.default_rng(0)
    parameter = rng.normal(size=(4, length, 1)) * [[[1]], [[1]], [[1]], [[3]]] + 100
    together, alone = together_and_alone(parameter.astype("f").astype(float) * rng.normal(size=100))
    assert len(set(alone["r_hat"])) > 10
    assert sum(measured) - len(alone) < 30
    for name in FIGURES:
        np.testing.assert_allclose(together[name], alone[name], rtol=1e-13, err_msg=name)


@pytest.mark.parametrize("power", [3, 1 / 3])
def test_the_same_ranks_with_other_distances_keep_their_own_rhat(power):
    parameter = np.random.default_rng(0).normal(size=(4, 200, 1)) * [[[1]], [[1]], [[1]], [[3]]]
    draws = np.repeat(parameter, 20, axis=2)
    # The first draws and the range, which suggest a multiple, are kept.
    draws[0, :64], draws[0, 64], draws[0, 65] = 0, -50, 50
    for column, top in ((10, 20), (19, 40)):
        bent = draws[:, :, column]
        is_bent = (bent > 0) & (bent < 50)
        bent[is_bent] = top * (bent[is_bent] / 50) ** power
    together, alone = together_and_alone(draws)
    assert len(set(alone["ess_bulk"])) == 1
    assert len(set(alone["r_hat"])) == 3
    np.testing.assert_allclose(together["r_hat"], alone["r_hat"], rtol=1e-12)


@pytest.mark.parametrize("step", [-1e-9, 1e-9])
@pytest.mark.parametrize("chain", [1, 2])
def test_a_tie_that_is_broken_either_way_is_seen(chain, step):
    draws = np.repeat(np.random.default_rng(0).normal(size=(4, 200, 1)), 20, axis=2)
    draws[1, 100] = draws[2, 100] = 2
    draws[chain, 100, -1] += step
    together, alone = together_and_alone(draws)
    assert alone["ess_bulk"][-1] != alone["ess_bulk"][0]
    np.testing.assert_allclose(together["ess_bulk"], alone["ess_bulk"], rtol=1e-12)
