import json

import numpy as np
import pytest
from linear_world import POLICY, World, confounded, wander, with_noise_fitted
from synthetic import REFERENCE, blocked, found

from pytest_mmm import Diagnostics, run_gate

SENSEMAKR = json.loads((REFERENCE / "benchmarks.json").read_text())


def gate(world, policy=None):
    groups, table = world.fit()
    return run_gate(
        groups, POLICY | {"enforce": ["mcmc", "refutation"]} | (policy or {}), data=table
    )


@pytest.mark.parametrize("geos", [1, 5])
def test_a_sound_model_passes(geos):
    result = gate(World.sound(geos=geos))
    assert {f.status for f in result.findings if f.group == "refutation"} == {"pass"}


@pytest.mark.parametrize("geos", [1, 5])
def test_a_missing_trend_makes_placebos_significant(geos):
    world, trend = World.sound(geos=geos), wander(np.random.default_rng(1), (geos, 104), 0.95)
    result = gate(with_noise_fitted(world.changed(sales=world.sales + 4 * trend)))
    assert ("refutation.placebo", None) in blocked(result)
    assert found(result, "refutation.future_spend", "tv").status == "pass"


@pytest.mark.parametrize("geos", [1, 5])
def test_spend_that_follows_sales(geos):
    world = World.sound(geos=geos)
    shock = np.random.default_rng(1).normal(size=world.sales.shape)
    before = world.media[0]
    world.spend[0] *= np.exp(0.4 * np.roll(shock, 1, axis=1))
    sales = world.sales + 8 * (world.media[0] - before) + 2 * shock
    result = gate(with_noise_fitted(world.changed(sales=sales)))
    assert {s for check, s in blocked(result) if check == "refutation.future_spend"} == {"tv"}


def test_placebos_in_a_panel_with_free_time_effects():
    world = World.sound(geos=6, weeks=40)
    world.spend[...] = world.spend[:, :1] ** 4 * world.spend**0.5
    world = world.changed(extra=tuple(np.tile(week, (6, 1)) for week in np.eye(40)[1:]))
    assert gate(world).traces[0].reports["refutation"].num_placebos >= 20


@pytest.mark.parametrize("geos", [1, 3])
def test_the_benchmark_equals_pysensemakr(geos):
    world = confounded(geos)
    groups, table = world.changed(noise=np.ones_like(world.noise)).fit()
    row = Diagnostics(groups, POLICY, data=table).refutation_summary().iloc[0]
    expected, per_unit = SENSEMAKR[str(geos)], world.roi(np.ones(2))[0]
    assert row["control"] == "price"
    assert row["confounder_r2_with_media"] == pytest.approx(expected["r2dz_x"], rel=1e-5)
    assert row["confounder_r2_with_target"] == pytest.approx(expected["r2yz_dx"], rel=1e-5)
    assert row["confounded_estimate"] == pytest.approx(
        expected["adjusted_estimate"] * per_unit, rel=1e-5
    )
    assert row["break_even_robustness_value"] == pytest.approx(
        expected["rv_to_break_even"], rel=1e-5
    )
    assert row["strength_to_break_even"] == pytest.approx(expected["k_to_break_even"], rel=1e-4)


def test_a_confounder_that_would_erase_an_effect():
    world = confounded()
    finding = found(gate(world), "refutation.benchmark", "tv")
    assert (finding.status, "as strong as price" in finding.message) == ("pass", True)
    assert "to reach break-even" in finding.message
    weaker = gate(world.changed(sales=world.sales - 6 * world.media[0]))
    assert "zero or past it" in found(weaker, "refutation.benchmark", "tv").message
    strict = gate(world, {"channels": {"tv": {"min_confounder_strength": finding.value}}})
    assert found(strict, "refutation.benchmark", "tv").status == "fail"


def test_inputs_that_do_not_match_the_rows_give_no_verdict():
    groups, table = World.sound(geos=3).fit()
    result = run_gate(groups, POLICY, data=table.replace({"geo": {"g0": "north"}}))
    finding = found(result, "refutation.placebo")
    assert (finding.status, "can't be matched" in finding.message) == ("skipped", True)
