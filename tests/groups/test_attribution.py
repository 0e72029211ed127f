"""Media's share, the outcome without media, and the sign of each effect."""

import numpy as np
import pytest
from synthetic import (
    BY_PERIOD,
    FITS,
    HEALTHY,
    MEDIA,
    SAMPLES,
    blocked,
    found,
    judge,
    linear_fit,
    media_fit,
    with_predictions,
)

from pytest_mmm import load_trace, run_gate
from pytest_mmm.groups.plausibility import without_media
from pytest_mmm.groups.plausibility.over_time import without_media_over_time
from pytest_mmm.model.contributions import contributions

ENFORCED = MEDIA | {"enforce": ["plausibility"]}
SHARE, BASELINE, SIGN = (f"plausibility.{name}" for name in ("media_share", "baseline", "sign"))


def on_top_of(base, noise=0.0):
    """A fit whose outcome without media is `base`, in 30 weeks. Media bring about 12 a week."""
    groups, table = media_fit()
    media = groups["posterior"]["media"].mean(SAMPLES).sum("channel").values
    groups["observed_data"]["y"][:] = base + media
    groups = with_predictions(groups, error=0, spread=0.5)
    groups["observed_data"]["y"] += noise
    return groups, table


def dipping(weeks):
    return on_top_of(np.where(np.arange(30) < weeks, -1.0, 50.0))


def by_period(result):
    (finding,) = (f for f in result.findings if f.key == BY_PERIOD)
    return finding


@pytest.mark.parametrize(("share", "status"), [(0.79, "pass"), (0.81, "fail")])
def test_the_share_of_media(share, status):
    groups, _ = media_fit()
    media = groups["posterior"]["media"].mean(SAMPLES).sum("channel")
    groups["observed_data"]["y"][:] = media.values / share
    finding = judge(groups, SHARE, None, MEDIA)
    assert (finding.status, finding.value, finding.threshold) == (status, pytest.approx(share), 0.8)


def test_a_written_share_is_enforced_and_needs_its_evidence():
    groups, limit = on_top_of(1.0)[0], {"plausibility": {"max_media_share": 0.5}}
    assert found(run_gate(groups, MEDIA), SHARE).status == "warn"
    assert found(run_gate(groups, MEDIA | limit), SHARE).status == "fail"
    assert judge(linear_fit(), SHARE).status == "skipped"
    assert found(run_gate(linear_fit(), limit), SHARE).status == "unavailable"


@pytest.mark.parametrize(("weeks", "status"), [(3, "pass"), (4, "fail")])
def test_a_baseline_below_zero_in_over_a_tenth_of_the_periods(weeks, status):
    finding = by_period(run_gate(dipping(weeks)[0], ENFORCED))
    assert (finding.status, finding.value, finding.threshold) == (status, weeks / 30, 0.1)


def test_negative_periods_are_no_gross_fault():
    result = run_gate(dipping(10)[0], MEDIA)
    assert by_period(result).status == "warn"
    assert (BASELINE, None) not in blocked(result)


def test_noise_in_the_target_is_no_negative_baseline():
    groups, _ = on_top_of(1.0, noise=np.tile([2.0, -2.0], 15))
    assert by_period(run_gate(groups, ENFORCED)).value == 0
    del groups["posterior_predictive"]
    assert by_period(run_gate(groups, ENFORCED)).status == "skipped"


def test_a_target_with_negative_values_has_no_floor():
    groups, table = on_top_of(-15.0)
    result = run_gate(groups, ENFORCED, data=table)
    assert [found(result, check).status for check in (BASELINE, SHARE)] == ["skipped"] * 2
    assert not {check for check, _ in blocked(result) if check.startswith("plausibility")}
    written = MEDIA | {"plausibility": {"max_negative_baseline": 0.5}}
    assert found(run_gate(groups, written), BASELINE).status == "unavailable"


def test_one_week_of_refunds_leaves_the_floor_in_place():
    groups, table = on_top_of(-3.0)
    groups["observed_data"]["y"][5] = -1
    assert (BASELINE, None) in blocked(run_gate(groups, MEDIA, data=table))


def test_accepted_periods_block_again_when_they_double(tmp_path):
    def gate(weeks, **options):
        groups, table = dipping(weeks)
        return run_gate(groups, ENFORCED, data=table, baseline=tmp_path / "b.json", **options)

    gate(5, accept="The off season")
    assert [by_period(gate(weeks)).status for weeks in (6, 15)] == ["known", "fail"]


@pytest.mark.parametrize("path", [HEALTHY, FITS / "meridian_contribution.binpb"])
def test_the_model_without_media_agrees_with_the_totals(path):
    with load_trace(path) as trace:
        draws = without_media.by_period(trace)
        totals = trace.layout.media.outcome_without_media()
        if totals is None:
            media = sum(contributions(trace).totals.values())
            totals = trace.layout.observations.outcome().values.sum() - media
        assert draws.shape[1] > 1
        assert draws.sum().mean() == pytest.approx(totals.mean(), abs=totals.std() / 2)
        ((figure,),) = (section.figures for section in without_media_over_time(trace))
        assert figure.line == pytest.approx(draws.mean(axis=1).tolist())
        assert sum(figure.dots) == pytest.approx(trace.layout.observations.outcome().values.sum())


@pytest.mark.parametrize(("mean", "status"), [(0.2, "pass"), (-0.15, "pass"), (-0.25, "fail")])
def test_a_negative_effect(mean, status):
    groups = linear_fit(effects={"tv": (mean, 0.1)})
    finding = judge(groups, SIGN, "tv")
    assert (finding.status, finding.value) == (status, (groups["posterior"].beta_tv < 0).mean())


def test_a_negative_logarithm_is_no_negative_effect():
    groups, table = media_fit()
    posterior = groups["posterior"]
    posterior["b_tv"] = posterior["log_b_tv"] = posterior["beta_tv"] - 5
    model = {"effect": "b_{channel}", "channels": ["tv"]}
    assert judge(groups, SIGN, "tv", {"model": model}).status == "fail"
    assert judge(groups, SIGN, "tv", {"model": model | MEDIA["model"]}, data=table).status == "pass"
    logged = {"model": model | {"effect": "log_b_{channel}"}}
    assert judge(groups, SIGN, "tv", logged).status == "skipped"


def test_a_price_is_a_channel_only_if_declared():
    groups = linear_fit(effects={"tv": (2, 0.1), "price": (-1, 0.1)})
    assert judge(groups, SIGN, "price").status == "skipped"
    assert judge(groups, SIGN, "price", {"model": {"channels": ["tv", "price"]}}).status == "fail"


def test_an_accepted_negative_effect_can_get_worse(tmp_path):
    def gate(mean, **options):
        groups, policy = linear_fit(effects={"tv": (mean, 0.1)}), {"enforce": ["plausibility"]}
        media = groups["posterior"]["beta_tv"] * (groups["observed_data"]["y"] * 0 + 1)
        groups["posterior"]["media"] = media.expand_dims(channel=["tv"])
        table = media["date"].to_dataframe().reset_index(drop=True).assign(tv=1.0)
        return run_gate(groups, policy | MEDIA, data=table, baseline=tmp_path / "b.json", **options)

    gate(-0.5, accept="It cannibalises")
    assert [found(gate(mean), SIGN, "tv").status for mean in (-0.6, -1.2)] == ["known", "fail"]
