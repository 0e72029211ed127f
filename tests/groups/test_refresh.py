"""A refresh is told from a change, and a change is named."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from synthetic import DATES, FITS, HEALTHY, MEDIA, blocked, found, linear_fit, media_fit, read

from pytest_mmm import load_trace, run_gate
from pytest_mmm.baseline import file as baseline_file

ONLY = {"enforce": ["mcmc"]}


@pytest.fixture
def compare(tmp_path):
    def run(old, new, policy=None):
        path, results = tmp_path / "baseline.json", []
        for fit, how in ((old, {"update_baseline": True}), (new, {})):
            groups, table = fit if isinstance(fit, tuple) else (fit, None)
            rules = ONLY | (MEDIA if table is not None else {}) | (policy or {})
            results.append(run_gate(groups, rules, data=table, baseline=path, **how))
        assert results[0].passed
        return results[1]

    return run


def report(result):
    return result.traces[0].reports["regression"]


def tv(mean, weeks, seed=1):
    return media_fit(seed, {"tv": (mean, 1.0)}, weeks)


@pytest.mark.parametrize(
    ("weeks", "sds", "status"),
    [
        (slice(0, 100), 0.4, "fail"),
        (slice(0, 101), 0.7, "fail"),
        (slice(0, 113), 0.7, "pass"),
        (slice(0, 113), 1.5, "fail"),
        (slice(13, 113), 1.5, "pass"),
        (slice(13, 113), 2.4, "fail"),
        (slice(0, 200), 2.4, "fail"),
    ],
)
def test_a_move_is_judged_by_the_size_of_the_refresh(compare, weeks, sds, status):
    result = compare(tv(3, slice(0, 100), seed=0), tv(3 + sds, weeks))
    assert found(result, "regression.effect", "tv").status == status
    assert report(result).channels[0].change_in_sds == pytest.approx(sds, abs=0.1)


def test_a_revision_is_no_refresh_and_is_named(compare):
    groups, table = tv(3.7, slice(0, 100))
    table.loc[97:, "tv"] *= 1.1
    finding = found(compare(tv(3, slice(0, 100), 0), (groups, table)), "regression.effect", "tv")
    assert finding.status == "fail"
    assert (
        f"3 periods ({DATES[97].date()} to {DATES[99].date()}): the spend of tv" in finding.message
    )


def flighted(on_air, weeks, seed):
    """Half of each week's effect carries over, and a fit knows of no spend before its window."""
    groups, table = media_fit(seed, weeks=weeks)
    table["tv"] *= np.isin(np.arange(200)[weeks], on_air)
    carried = xr.DataArray(table["tv"].ewm(alpha=0.5, adjust=False).mean().values, dims="date")
    groups["posterior"]["media"].loc[{"channel": "tv"}] = groups["posterior"]["beta_tv"] * carried
    return groups, table


@pytest.mark.parametrize(
    ("on_air", "status"),
    [([*range(13), 105], "pass"), ([*range(13), 15, 50], "pass"), (range(13), "skipped")],
)
def test_carry_over_from_before_a_rolling_window(compare, on_air, status):
    result = compare(flighted(on_air, slice(0, 100), 0), flighted(on_air, slice(13, 113), 1))
    assert found(result, "regression.effect", "tv").status == status
    assert result.passed


def test_a_channel_outside_the_shared_periods_is_still_compared(compare):
    old, (groups, table) = (
        flighted([*range(13), *range(100, 113)], slice(start, start + 100), start)
        for start in (0, 13)
    )
    groups["posterior"]["beta_tv"] *= 1.5
    assert ("regression.effect", "tv") in blocked(compare(old, (groups, table)))


def test_spend_that_is_revised_at_the_start_of_a_window_is_not_left_out(compare):
    groups, table = media_fit(1, weeks=slice(13, 113))
    table.loc[:10, "tv"] *= 10
    result = compare(media_fit(weeks=slice(0, 100)), (groups, table))
    assert ("regression.effect", "tv") in blocked(result)


def redated(dates, **channels):
    groups = linear_fit(1, {"tv": (2, 0.1)} | channels)
    return groups | {"observed_data": groups["observed_data"].assign_coords(date=dates[:60])}


@pytest.mark.parametrize(
    ("dates", "said"),
    [
        (DATES - pd.Timedelta(days=1), "dated Monday, and this fit's Sunday"),
        (pd.date_range(DATES[0], periods=60), "7 days apart, and this fit's 1"),
        (DATES[100:], "share no period"),
    ],
)
def test_other_periods_are_called_so_and_channels_are_still_compared(compare, dates, said):
    result = compare(linear_fit(), redated(dates, radio=(1, 0.1)))
    assert said in found(result, "regression.effect").message
    assert {("regression.channels", c) for c in ("radio", "search")} < blocked(result)


def edited(path, attribute, edit):
    groups = read(path)
    value = json.loads(groups["/"].attrs[attribute])
    edit(value)
    groups["/"].attrs[attribute] = json.dumps(value)
    return groups


@pytest.mark.parametrize(
    ("attribute", "edit", "said"),
    [
        (
            "saturation",
            lambda saved: saved["priors"]["beta"]["kwargs"].update(sigma=4),
            "The prior of saturation_beta changed from HalfNormal(sigma=2) by channel to "
            "HalfNormal(sigma=4) by channel.",
        ),
        (
            "adstock",
            lambda saved: saved.update(l_max=6),
            "The adstock's l_max changed from 4 to 6.",
        ),
    ],
)
def test_a_stated_setting_is_named(compare, attribute, edit, said):
    assert report(compare(HEALTHY, edited(HEALTHY, attribute, edit))).notes == (said,)


def test_a_revised_control_is_named(compare):
    groups = read(HEALTHY)
    groups["constant_data"]["control_data"].loc[{"control": "promo"}][:2] = 0.5
    assert report(compare(HEALTHY, groups)).causes == (
        "Values differ in 2 periods (2024-01-01 to 2024-01-08): promo.",
    )


def test_a_prior_is_named_by_its_draws_and_a_lost_variable_by_its_name(compare):
    groups = linear_fit(1)
    groups["prior"]["beta_tv"] *= 2
    groups["posterior"] = groups["posterior"].drop_vars("sigma")
    assert report(compare(linear_fit(), groups)).causes == (
        "Variables in the posterior dropped: sigma.",
        "The prior of beta_tv changed, by its draws.",
    )


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_reseed_has_no_cause(compare, seed):
    assert report(compare(linear_fit(), linear_fit(seed))).causes == ()


def geo_fit(seed, north=2.0, south=2.0):
    groups, rng = linear_fit(seed, {"tv": (2, 0.1)}), np.random.default_rng(seed)
    draws = rng.normal([north, south], 0.1, (4, 400, 2))
    groups["posterior"]["beta_tv"] = xr.DataArray(
        draws, {"geo": ["north", "south"]}, ("chain", "draw", "geo")
    )
    return groups


TV = {"model": {"channels": ["tv"]}}
PER_GEO = TV | {"regression": {"per_geo": True}}


def test_geos_that_move_apart_block_only_with_per_geo(compare):
    old, apart = geo_fit(0), geo_fit(1, 2.5, 1.5)
    assert compare(old, apart, TV)
    assert compare(old, geo_fit(1), PER_GEO)
    (finding,) = (f for f in compare(old, apart, PER_GEO).findings if f.blocks)
    assert finding.key == "regression.effect[tv]/geos"
    assert "Blocked in 2 of 2 geos" in finding.message
    assert compare(*(linear_fit(seed, {"tv": (2, 0.1)}) for seed in (0, 1)), PER_GEO)


def test_per_geo_blocks_where_the_baseline_has_no_geos(compare):
    findings = compare(linear_fit(0, {"tv": (2, 0.07)}), geo_fit(1), PER_GEO).findings
    assert "regression.effect[tv]/geos" in {f.key for f in findings if f.status == "unavailable"}


def test_meridians_geos_are_compared_at_the_baselines_exposure():
    with load_trace(FITS / "meridian_geo_coefficient.binpb") as trace:
        drawn, data = trace.posterior.isel(media_channel=0), trace.layout.panel.data
        channel, geos = trace.channels[0], sorted(data["geo"].values)
        at_spend = xr.DataArray(1000.0 * np.arange(1, len(geos) + 1), {"geo": geos})
        effects = trace.layout.media.comparable_effects({channel: at_spend.values.tolist()})
        per_head = data["exposure"].sel(channel=channel) / data["population"]
        media = at_spend / data["population"] / per_head.where(per_head > 0).median()
        hill = 1 / (1 + (drawn["ec_m"] / media) ** drawn["slope_m"])
        scale = (trace.layout.panel.modelled["kpi"] / data["population"]).std() * data["population"]
        expected = drawn["beta_gm"] * hill * scale
    for geo in geos:
        assert effects.by_geo[channel].geos[geo] == pytest.approx(expected.sel(geo=geo), rel=1e-4)


def flat(value):
    if isinstance(value, dict | list):
        return [
            leaf
            for item in (value.values() if isinstance(value, dict) else value)
            for leaf in flat(item)
        ]
    return [value]


def test_the_migration_from_schema_1_loses_nothing():
    path = FITS / "baseline_schema_1.json"
    old, new = (
        json.loads(path.read_text()),
        json.loads(baseline_file.dumps(baseline_file.read(path))),
    )
    assert set(flat(old)) <= set(flat(new))
    for name, channel in old["channels"].items():
        assert channel["roi"].items() < new["channels"][name]["roi"].items()
        assert new["by_period"]["spend"][name] == channel["spend_by_period"]
        assert new["by_period"]["contribution"][name] == channel["contribution_by_period"]


def test_the_frozen_schema_2_file_opens_whole():
    path = FITS / "baseline_schema_2.json"
    assert baseline_file.dumps(baseline_file.read(path)) == path.read_text("utf-8")
    result = run_gate(HEALTHY.parent / "weak" / "accepted.nc", baseline=path)
    assert result.passed
    assert report(result).notes == ()
    keys = list(json.loads(path.read_text("utf-8")))
    assert (
        keys.index("model") < keys.index("known") < keys.index("channels") < keys.index("by_period")
    )
