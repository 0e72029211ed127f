"""Work that is shared, thinned or split up gives what it would give whole."""

import io

import numpy as np
import pytest
from linear_world import POLICY, World
from synthetic import FITS, HEALTHY, read

from pytest_mmm import Diagnostics, load_trace, run_gate, workers
from pytest_mmm.groups.predictive.scoring import scored
from pytest_mmm.groups.refutation.shifts import placebos
from pytest_mmm.model import expected
from pytest_mmm.model.rows import rows_of


def trace_of(world):
    groups, table = world.fit()
    return load_trace(groups, POLICY, data=table)


def test_refits_reuse_the_predictions_expected_outcome(monkeypatch):
    trace = trace_of(World.sound(geos=3))
    scored(trace)
    monkeypatch.setattr(trace.layout.predictor, "linear", pytest.fail)
    mean = trace.posterior["mu"].mean(("chain", "draw")).values.ravel()
    assert rows_of(trace).mean == pytest.approx(mean)


@pytest.mark.parametrize("scores_first", [True, False])
def test_thinning_keeps_the_same_draws_whoever_asks_first(monkeypatch, scores_first):
    monkeypatch.setattr(expected, "MAX_VALUES", 110_000)
    monkeypatch.setattr("pytest_mmm.model.grid.BLOCK_VALUES", 104 * 31)
    trace, alone = (trace_of(World.sound(geos=3)) for _ in range(2))
    if scores_first:
        scored(trace)
    mean, spread = expected.expected_of(trace).hand_over()
    kept = trace.posterior["mu"].values[:, ::3].reshape(-1, mean.size).T
    assert scored(trace).mean.tolist() == scored(alone).mean.tolist()
    assert spread.size <= expected.MAX_VALUES
    np.testing.assert_allclose(mean[:, None] + spread, kept, atol=1e-5)


def test_a_geo_too_large_to_share_memory_is_scored_alike(monkeypatch):
    together = scored(trace_of(World.sound(geos=3)))
    monkeypatch.setattr("pytest_mmm.groups.predictive.scoring._MAX_VALUES_AT_ONCE", 0)
    assert scored(trace_of(World.sound(geos=3))).crps.tolist() == together.crps.tolist()


def test_placebos_in_batches(monkeypatch):
    whole = placebos(trace_of(World.sound(geos=3)))
    monkeypatch.setattr("pytest_mmm.groups.refutation.shifts._VALUES_IN_A_BATCH", 104 * 3 * 7)
    for channel, t_values in placebos(trace_of(World.sound(geos=3))).items():
        assert t_values == pytest.approx(whole[channel], abs=1e-4)


@pytest.mark.parametrize("fit", [HEALTHY, FITS / "pm1_log_link.nc"])
def test_leaving_out_gives_the_same_roi_from_parameters_alone(fit):
    groups = read(fit)
    bare = groups | {"posterior": groups["posterior"].drop_vars("channel_contribution")}
    stored, rebuilt = (Diagnostics(own).leave_out().channels for own in (groups, bare))
    assert len(stored) > 1
    for column in ("roi", "roi_sd", "roi_without"):
        np.testing.assert_allclose(rebuilt[column], stored[column], rtol=1e-3)


def test_long_loops_show_their_progress(monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(workers, "QUIET_SECONDS", 0)
    monkeypatch.setenv("CI", "")
    run_gate(HEALTHY)
    for label in ("robustness", "returns", "expected outcome", "leaving periods out", "placebos"):
        assert f" {label}: " in stream.getvalue()
