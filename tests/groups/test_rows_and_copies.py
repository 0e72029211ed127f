import numpy as np
import pandas as pd
import pytest
import xarray as xr
from synthetic import DATES, judge, linear_fit

from pytest_mmm.numerics.copies import sets_of_copies

ROWS, COPIES = "design.rows", "design.copies"


@pytest.mark.parametrize(("n_obs", "status"), [(19, "fail"), (20, "pass")])
def test_four_rows_for_each_channel_and_control(n_obs, status):
    finding = judge(linear_fit(n_obs=n_obs), ROWS, None, {"model": {"n_controls": 3}})
    assert (finding.status, finding.value, finding.threshold) == (status, n_obs / 5, 4)


def test_a_longer_table_and_fewer_variables_hide_nothing():
    table = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(60, 2)), columns=["tv", "search"])
    policy = {"design": {"variables": ["tv"]}}
    assert judge(linear_fit(n_obs=7), ROWS, None, policy, data=table).value == 3.5


def markets(geos, noise=30):
    """As (geo, week). They share a season and national media, and have noise of their own."""
    rng = np.random.default_rng(0)
    shared = 5000 + 1000 * np.sin(np.arange(60) / 8) + rng.gamma(2, 300, 60)
    return shared + rng.normal(0, noise, (geos, 60))


def panel(targets):
    labels = {"geo": list("abcdef")[: len(targets)], "date": DATES[:60]}
    return linear_fit() | {"observed_data": xr.Dataset({"y": (("geo", "date"), targets)}, labels)}


def test_geos_that_share_media_are_no_copies():
    assert judge(panel(markets(6)), COPIES).status == "pass"


def test_rescaled_and_rounded_copies():
    targets = markets(6)
    targets[2], targets[5] = np.round(0.3 * targets[0]), 7 * targets[0] + 100
    finding = judge(panel(targets), COPIES)
    assert (finding.status, finding.value, finding.threshold) == ("fail", 2, 0)
    assert "alike: a, c, f." in finding.message


def test_sparse_geos_may_coincide():
    targets = markets(6)
    targets[:2], targets[2:4] = 0, np.arange(60) == 7
    assert judge(panel(targets), COPIES).status == "pass"
    assert judge(panel(targets[:4]), COPIES).status == "skipped"


def test_a_flat_target_takes_its_geos_from_the_table():
    sales = np.outer([1, 2], markets(1)).ravel()
    table = pd.DataFrame({"date": np.tile(DATES[:60], 2), "geo": np.repeat(["n", "s"], 60)})
    groups = linear_fit() | {"observed_data": xr.Dataset({"y": ("row", sales)})}
    assert judge(groups, COPIES).status == "skipped"
    assert judge(groups, COPIES, data=table.assign(sales=sales)).value == 1


def test_one_pair_among_thousands():
    targets = markets(3000)
    targets[2500] = targets[17] / 3
    assert sets_of_copies(targets) == [[17, 2500]]
