"""A geo that never bought a channel says nothing of its effect, for or against."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from synthetic import DATES, FITS, SAMPLES, read

from pytest_mmm import Diagnostics, load_trace, run_gate
from pytest_mmm.groups.robustness.borderline import VERDICTS
from pytest_mmm.model.geos import never_bought

GEOS, WEEKS = ["north", "west", "south"], 50


def panel(south=(0, 3), spend=(1, 1, 0)):
    """A hand-written model and its table. By default the south's posterior is its prior."""
    rng, dims, labels = np.random.default_rng(0), (*SAMPLES, "geo"), {"geo": GEOS}
    draws = rng.normal([1, 1, south[0]], [0.1, 0.1, south[1]], (4, 400, 3))
    groups = {
        "posterior": xr.Dataset({"beta_tv": (dims, draws)}, labels),
        "prior": xr.Dataset({"beta_tv": (dims, rng.normal(0, 3, (1, 1000, 3)))}, labels),
    }
    columns = {"date": np.tile(DATES[:WEEKS], 3), "geo": np.repeat(GEOS, WEEKS)}
    return groups, pd.DataFrame(columns | {"tv": np.repeat(spend, WEEKS) * rng.random(3 * WEEKS)})


def policy(per_geo=True):
    model = {"channels": ["tv"], "n_controls": 0, "n_obs": 3 * WEEKS}
    return {"enforce": ["robustness"], "model": model, "robustness": {"per_geo": per_geo}}


def messages(result):
    return [f.message for f in result.findings if f.check in VERDICTS and f.subject == "tv"]


@pytest.mark.parametrize("per_geo", [True, False])
@pytest.mark.parametrize("south", [(0, 3), (0, 0), (np.nan, 0)])
def test_it_is_left_out_and_named(south, per_geo):
    groups, table = panel(south)
    result = run_gate(groups, policy(per_geo), data=table)
    assert result.passed
    assert [text.endswith("never ran there: south.") for text in messages(result)] == [True] * 3
    rows = Diagnostics(groups, policy(per_geo), data=table).robustness_report().channels
    expected = [("north", 48), ("west", 48)] if per_geo else [(None, 148)]
    assert [(row.geo, row.dof) for row in rows] == expected
    assert rows[0].estimate == pytest.approx(1, abs=0.01)


DOUBTS = {
    "no table": lambda table: None,
    "one week's spend": lambda table: table.assign(tv=table["tv"].where(table.index != 120, 1)),
    "a missing value": lambda table: table.assign(tv=table["tv"].where(table.index != 120)),
    "some weeks only": lambda table: table[table["date"] < DATES[20]],
    "other names": lambda table: table.assign(geo=table["geo"].replace("west", "east")),
    "paid for nothing": lambda table: table.assign(tv_spend=1.0),
    "never bought anywhere": lambda table: table.assign(tv=0.0),
}


@pytest.mark.parametrize("south", [(0, 3), (0, 0)])
@pytest.mark.parametrize("doubt", DOUBTS)
def test_it_blocks_unless_the_data_show_that_it_alone_bought_none(doubt, south):
    groups, table = panel(south)
    result = run_gate(groups, policy(), data=DOUBTS[doubt](table))
    assert not result.passed
    assert all("1 of 3 geos: south" in text for text in messages(result))


def test_geos_that_fail_different_checks_share_one_message():
    groups, table = panel((0.02, 0.1), spend=(1, 1, 1))
    groups["prior"]["beta_tv"][..., 0] = 1 + groups["prior"]["beta_tv"][..., 0] / 30
    (message,) = set(messages(run_gate(groups, policy(), data=table)))
    assert message.startswith("Blocked in 2 of 3 geos: north, south. Worst geo, south: The data b")
    assert "In north: The data add little" in message


def test_pymc_marketing():
    groups = read(FITS / "pm1_hierarchical.nc")
    groups["constant_data"]["channel_data"].loc[{"geo": "south", "channel": "tv"}] = 0
    groups["fit_data"]["tv"].loc[{"geo": "south"}] = 0
    rows = Diagnostics(xr.DataTree.from_dict(groups)).robustness_report(per_geo=True).channels
    assert [(row.channel, row.geo, row.geos_left_out) for row in rows] == [
        ("tv", "north", ("south",)),
        ("search", "north", ()),
        ("search", "south", ()),
    ]


def test_meridian_needs_both_media_and_spend_to_be_zero():
    with load_trace(FITS / "meridian_geo_mixed.binpb") as trace:
        data, where = trace.layout.panel.data, {"geo": "south", "channel": "tv"}
        data["exposure"].loc[where] = 0
        assert never_bought(trace.layout, "tv", ["north", "south"]) == ()
        data["spend"].loc[where] = 0
        assert never_bought(trace.layout, "tv", ["north", "south"]) == ("south",)


def test_mmm_framework_gives_geos_by_position():
    with load_trace(FITS / "mmm_framework_options" / "multiplicative_panel") as trace:
        layout, geo_of_row = trace.layout, trace.fit.group("constant_data")["geo_idx"].values
        by_geo = layout.posterior["beta_tv"].expand_dims(geo=["a", "b"], axis=-1)
        layout.posterior = layout.media.posterior = layout.posterior.assign(beta_tv=by_geo)
        inputs = layout.media.inputs()
        inputs.columns["tv"] = inputs.columns["tv"] * (geo_of_row == 0)
        layout.media.inputs = lambda: inputs
        assert never_bought(layout, "tv", ["a", "b"]) == ("b",)
