import numpy as np
import pytest
from synthetic import DATES, MEDIA, found, judge, media_fit

from pytest_mmm import Diagnostics, run_gate


def test_roi_is_contribution_over_spend():
    groups, table = media_fit()
    tv, draws = (
        Diagnostics(groups, MEDIA, data=table[::-1]).roi_summary().iloc[0],
        groups["posterior"]["beta_tv"].values,
    )
    assert tv["spend"] == pytest.approx(table["tv"].sum())
    assert tv["contribution"] == pytest.approx(draws.mean() * table["tv"].sum())
    assert tv[["roi", "roi_low", "roi_high"]].tolist() == pytest.approx(
        [draws.mean(), *np.quantile(draws, [0.05, 0.95])]
    )


def test_roi_blocks_only_outside_its_range():
    groups, table = media_fit()
    roi = Diagnostics(groups, MEDIA, data=table).roi_report().channels[0].roi
    ranges = {
        (roi, 9): "pass",
        (0, roi): "pass",
        (np.nextafter(roi, 9), 9): "fail",
        (0, np.nextafter(roi, 0)): "fail",
    }
    for bounds, status in ranges.items():
        policy = MEDIA | {"channels": {"tv": {"roi_range": bounds}}}
        assert judge(groups, "plausibility.roi", "tv", policy, data=table).status == status


def test_no_spend_is_no_pass():
    groups, table = media_fit()
    assert (
        judge(groups, "plausibility.roi", "tv", MEDIA, data=table.assign(tv=0.0)).status
        == "unavailable"
    )
    assert "2025-01-06" in judge(groups, "plausibility.roi", None, MEDIA, data=table[1:]).message
    assert judge(groups, "plausibility.roi", None, MEDIA).status == "unavailable"
    assert found(run_gate(groups, MEDIA), "plausibility.roi").status == "skipped"


@pytest.mark.parametrize(
    ("share", "status"), [(0.19, "pass"), (0.2, "warn"), (0.8, "warn"), (0.81, "fail")]
)
def test_a_negative_baseline(share, status):
    groups, table = media_fit()
    media = groups["posterior"]["media"].sum(["date", "channel"])
    groups["observed_data"]["y"][:] = np.quantile(media, 1 - share) / len(table)
    finding = judge(groups, "plausibility.baseline", None, MEDIA)
    assert (finding.status, finding.value) == (status, pytest.approx(share))


def lift(groups, table, **test):
    policy = MEDIA | {"experiments": [{"channel": "tv", "std_error": 0.1} | test]}
    return judge(groups, "plausibility.experiment", test.get("channel", "tv"), policy, data=table)


@pytest.mark.parametrize(
    ("roi", "error", "status"),
    [(2.25, 0.1, "pass"), (2.32, 0.1, "fail"), (1.68, 0.1, "fail"), (2.5, 0.3, "pass")],
)
def test_a_lift_test_allows_for_both_uncertainties(roi, error, status):
    assert lift(*media_fit(), roi=roi, std_error=error).status == status


def test_a_lift_test_covers_only_its_dates():
    groups, table = media_fit()
    groups["posterior"]["media"].loc[{"date": DATES[10:13]}] *= 3
    window = {"start": DATES[10].date(), "end": DATES[12].date()}
    assert "is 6.0" in lift(groups, table, roi=6, **window).message.replace("is 5.99", "is 6.0")
    assert lift(groups, table, roi=6).status == "fail"


def test_a_lift_test_that_cannot_be_compared_is_unavailable():
    groups, table = media_fit()
    assert lift(groups, table, roi=2, channel="tvv").remedy == "Did you mean 'tv'?"
    assert lift(groups, table, roi=2, start="2030-01-01").status == "unavailable"
    assert lift(groups, None, roi=2).status == "unavailable"
    assert judge(groups, "plausibility.experiment", None, MEDIA, data=table).status == "skipped"


@pytest.mark.parametrize(("bounds", "breached"), [((3, 9), 3), ((0, 1), 1)])
def test_the_threshold_is_the_bound_that_was_breached(bounds, breached):
    groups, table = media_fit()
    policy = MEDIA | {"plausibility": {"roi_range": bounds}}
    assert judge(groups, "plausibility.roi", "tv", policy, data=table).threshold == breached


def test_more_lift_tests_loosen_none():
    groups, table = media_fit()
    agreeing = [{"channel": "search", "roi": 4, "std_error": 1}] * 9
    policy = MEDIA | {"experiments": [{"channel": "tv", "roi": 2.32, "std_error": 0.1}, *agreeing]}
    among = judge(groups, "plausibility.experiment", "tv", policy, data=table)
    assert among.status == "fail"
    assert among == lift(groups, table, roi=2.32)


@pytest.mark.parametrize("roi", [2.1, 2.5, 4, 20])
def test_a_lift_test_s_value_is_its_distance_in_standard_deviations(roi):
    finding = lift(*media_fit(), roi=roi)
    assert finding.value == pytest.approx((roi - 2) / np.hypot(0.1, 0.1), rel=0.06)
    assert finding.threshold == pytest.approx(1.96, abs=0.001)
