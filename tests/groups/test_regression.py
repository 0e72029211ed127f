import json

import numpy as np
import pytest
import xarray as xr
from synthetic import (
    DATES,
    FITS,
    HEALTHY,
    MEDIA,
    blocked,
    found,
    linear_fit,
    media_fit,
    read,
    save,
    with_predictions,
)

from pytest_mmm import load_trace, run_gate


@pytest.fixture
def accept(tmp_path):
    """Accepts a fit, and gives the function that compares another with it."""

    def write(groups, table=None):
        path = tmp_path / "baseline.json"
        rules = {"enforce": ["mcmc"]} | (MEDIA if table is not None else {})
        assert (
            found(
                run_gate(groups, rules, data=table, baseline=path, update_baseline=True),
                "regression.baseline",
            ).status
            == "pass"
        )

        def compare(groups, table=None, **policy):
            return run_gate(
                groups, (MEDIA if table is not None else {}) | policy, data=table, baseline=path
            )

        compare.path = path
        return compare

    return write


def report(result):
    return result.traces[0].to_dict()["reports"]["regression"]


def roi(tv=(2.0, 0.1), **others):
    return {"tv": tv, "search": (4.0, 0.2)} | others


def test_a_reseed_passes_and_a_move_blocks(accept):
    compare = accept(*media_fit())
    assert compare(*media_fit(1))
    for mean in (2.3, 1.7):
        result = compare(*media_fit(1, roi((mean, 0.1))))
        assert blocked(result) == {("regression.effect", "tv")}
        assert found(result, "regression.effect", "tv").value == pytest.approx(
            mean / 2 - 1, abs=0.01
        )
    assert [row["measure"] for row in report(result)["channels"]] == ["ROI", "ROI"]


def test_the_tolerance_is_inclusive_and_may_be_set_by_channel(accept):
    compare, moved = accept(*media_fit()), media_fit(1, roi((2.1, 0.1)))
    change = found(compare(*moved), "regression.effect", "tv").value
    assert compare(*moved, channels={"tv": {"tolerance": change}})
    assert blocked(compare(*moved, channels={"tv": {"tolerance": change * 0.999}})) == {
        ("regression.effect", "tv")
    }


def test_a_move_within_the_noise_only_warns(accept):
    compare = accept(linear_fit(0, {"tv": (0.1, 1)}))
    finding = found(compare(linear_fit(1, {"tv": (0.16, 1)})), "regression.effect", "tv")
    assert (finding.status, abs(finding.value) > 0.1) == ("warn", True)
    assert (
        found(compare(linear_fit(1, {"tv": (0.3, 1)})), "regression.effect", "tv").status == "fail"
    )


@pytest.mark.parametrize(
    ("sd", "status"), [(0.05, "pass"), (0.14, "pass"), (0.158, "warn"), (0.19, "fail")]
)
def test_a_wider_interval(accept, sd, status):
    result = accept(*media_fit())(*media_fit(1, roi((2.0, sd))))
    assert found(result, "regression.uncertainty", "tv").status == status


def test_channels_match_by_name(accept):
    compare = accept(*media_fit())
    assert compare(*media_fit(1, dict(reversed(roi().items()))))
    renamed = compare(*media_fit(1, {"tv": (2.0, 0.1), "radio": (4.0, 0.2)}))
    assert blocked(renamed) == {("regression.channels", "radio"), ("regression.channels", "search")}


def test_worse_predictions(accept, groups):
    compare, worse = accept(with_predictions(groups)), with_predictions(groups, error=3)
    finding = found(compare(worse), "regression.predictive")
    assert finding.status == "fail"
    assert compare(worse, regression={"score_tolerance": finding.value})
    assert compare(with_predictions(groups, error=1))
    assert found(compare(groups), "regression.predictive").status == "skipped"


def test_a_channel_that_stops_passing_robustness(accept, groups):
    compare, dominated = accept(groups), linear_fit(1)
    dominated["prior"]["beta_tv"] = 2 + dominated["prior"]["beta_tv"] / 30
    assert blocked(compare(dominated, enforce=["mcmc"])) == {("regression.verdicts", "tv")}
    assert compare(
        dominated, waivers=[{"check": "robustness", "subject": "tv", "reason": "calibrated"}]
    )
    assert not blocked(accept(dominated)(dominated, enforce=["mcmc"]))


def test_a_verdict_that_flips_on_noise_only_warns(accept, groups):
    result = accept(groups)(linear_fit(1), enforce=["mcmc"], robustness={"min_rv": 0.99})
    assert found(result, "regression.verdicts", "tv").status == "warn"


@pytest.mark.parametrize("weeks", [slice(0, 43), slice(13, 43), slice(5, 20)])
def test_a_refresh_is_compared_on_the_shared_periods(accept, weeks):
    old = media_fit()
    old[0]["posterior"]["media"].loc[{"date": DATES[: weeks.start]}] *= 4
    compare, (groups, table) = accept(*old), media_fit(1, weeks=weeks)
    groups["posterior"]["media"] *= xr.where(groups["posterior"]["date"] > DATES[29], 5, 1)
    result = compare(groups, table)
    assert result.passed
    assert report(result)["shared_periods"] == min(weeks.stop, 30) - weeks.start
    assert report(result)["data_changed"]
    groups["posterior"]["media"] *= 1.2
    assert ("regression.effect", "tv") in blocked(compare(groups, table))


def test_no_shared_period_is_unavailable(accept):
    compare = accept(*media_fit())
    finding = found(compare(*media_fit(1, weeks=slice(30, 60))), "regression.effect")
    assert (finding.status, "share no period" in finding.message) == ("unavailable", True)


def test_numbered_periods_must_hold_the_same_data(accept):
    def numbered(weeks):
        groups = linear_fit(n_obs=80)
        return groups | {
            "observed_data": groups["observed_data"].isel(date=weeks).assign_coords(date=range(60))
        }

    compare = accept(numbered(slice(0, 60)))
    assert compare(numbered(slice(0, 60)))
    assert "numbered" in found(compare(numbered(slice(13, 73))), "regression.effect").message


@pytest.mark.parametrize(
    ("factor", "change", "named"),
    [
        ({"spend": 2}, -0.5, "All spend is 2.00 times"),
        ({"sales": 1.2}, 0.2, "The target is 1.20 times"),
        ({"sales": 1e-3}, -0.999, "The target is 0.00100 times"),
    ],
)
@pytest.mark.parametrize("weeks", [slice(0, 30), slice(5, 40)])
def test_a_common_factor_moves_roi_and_is_named(accept, factor, change, named, weeks):
    finding = found(
        accept(*media_fit())(*media_fit(1, weeks=weeks, **factor)), "regression.effect", "tv"
    )
    assert (finding.status, named in finding.message) == ("fail", True)
    assert finding.value == pytest.approx(change, abs=0.01)


def test_another_currency_for_both_leaves_roi_alone(accept):
    result = accept(*media_fit())(*media_fit(1, sales=0.9, spend=0.9))
    assert result.passed
    assert [report(result)[key] for key in ("spend_factor", "target_factor")] == pytest.approx(
        [0.9, 0.9]
    )


def test_a_factor_is_named_only_where_it_holds_throughout(accept):
    groups, table = media_fit(1, spend=2)
    table.loc[3, "tv"] *= 1.01
    assert report(accept(*media_fit())(groups, table))["spend_factor"] is None


def evidence(result):
    return {f.key: f for f in result.findings if f.check == "regression.evidence" and f.blocks}


def test_a_gap_in_spend_is_neither_compared_nor_accepted(accept, tmp_path):
    compare, groups = accept(read(HEALTHY)), read(HEALTHY)
    data = groups["constant_data"]
    data["channel_spend"] = data["channel_data"] * xr.DataArray([3, 1, 1], dims="channel")
    data["channel_spend"][5, 0] = np.nan
    assert (
        "NaN or infinite in 2024-02-05"
        in evidence(compare(groups))["regression.evidence[tv]"].message
    )
    assert evidence(run_gate(groups, baseline=groups))
    assert not run_gate(groups, baseline=tmp_path / "new.json", update_baseline=True)
    assert not (tmp_path / "new.json").exists()


def test_roi_that_the_baseline_had_may_not_vanish(accept):
    compare = accept(*media_fit())
    without_spend = run_gate(media_fit(1)[0], MEDIA, baseline=compare.path)
    assert "data=" in evidence(without_spend)["regression.evidence[tv]"].remedy
    assert set(evidence(compare(media_fit(1)[0]))) == {f"regression.evidence[{c}]" for c in roi()}


def test_predictions_that_the_baseline_had_may_not_vanish(accept, groups):
    assert set(evidence(accept(with_predictions(groups))(groups))) == {
        "regression.evidence/predictions"
    }
    assert accept(groups)(with_predictions(groups))


@pytest.mark.parametrize(
    ("weeks", "holds"), [(slice(15, 45), True), (slice(16, 46), False), (slice(0, 14), False)]
)
def test_half_of_the_baselines_periods_must_be_shared(accept, weeks, holds):
    result = accept(*media_fit())(*media_fit(1, weeks=weeks))
    assert set(evidence(result)) == (set() if holds else {"regression.evidence/periods"})


def test_without_roi_a_change_in_the_data_still_blocks(accept, groups):
    compare = accept(groups, None)
    larger = linear_fit(1) | {"observed_data": groups["observed_data"] * 1.2}
    assert "regression.evidence[tv]/target" in evidence(compare(larger))
    table = media_fit(weeks=slice(0, 60))[1]
    run_gate(groups, data=table, baseline=compare.path, update_baseline=True)
    dearer = run_gate(linear_fit(1), data=table.assign(tv=table.tv * 2), baseline=compare.path)
    assert blocked(dearer) == {("regression.evidence", "tv")}


def test_one_channels_spend_is_no_change_of_units(accept):
    groups, table = media_fit(1)
    assert blocked(accept(*media_fit())(groups, table.assign(tv=table.tv * 1.3))) == {
        ("regression.effect", "tv")
    }


@pytest.mark.parametrize("dropped", [[], ["channel_contribution"]])
def test_the_librarys_scaling_and_new_weeks_are_no_regression(accept, dropped):
    def fit():
        groups = read(HEALTHY)
        return groups | {"posterior": groups["posterior"].drop_vars(dropped)}

    shorter = {
        name: data.isel(date=slice(60), missing_dims="ignore") for name, data in fit().items()
    }
    compare, groups = accept(shorter), fit()
    groups["constant_data"]["target_scale"] *= 2
    groups["constant_data"]["channel_scale"] *= 4
    groups["constant_data"]["channel_data"][60:] *= 3
    groups["posterior_predictive"] /= 2
    groups["observed_data"] /= 2
    for name in ("posterior", "prior"):
        groups[name]["saturation_beta"] /= 2
        groups[name]["saturation_lam"] *= 4
    if not dropped:
        groups["posterior"]["channel_contribution"] /= 2
    rows = report(compare(groups))["channels"]
    assert [row["change"] for row in rows] == pytest.approx([0, 0, 0], abs=1e-4)
    assert rows[0]["measure"].startswith("effect" if dropped else "ROI")


def test_only_a_fit_that_passes_mcmc_is_written_or_compared(accept, groups):
    compare, divergent = accept(groups), linear_fit(1)
    divergent["sample_stats"]["diverging"][0, 0] = True
    before, lax = compare.path.read_bytes(), {"enforce": ["robustness"]}
    assert not run_gate(divergent, lax, baseline=compare.path, update_baseline=True)
    assert found(compare(divergent, **lax), "regression.effect").status == "unavailable"
    assert found(run_gate(groups, baseline=divergent), "regression.effect").status == "unavailable"
    assert compare.path.read_bytes() == before


def test_an_accepted_trace_stands_in_and_is_never_overwritten(groups, tmp_path):
    path = save(groups, tmp_path / "accepted.nc")
    before = path.read_bytes()
    assert run_gate(linear_fit(1), baseline=path)
    with load_trace(path) as accepted:
        assert not run_gate(linear_fit(1, roi()), baseline=accepted)
    assert not run_gate(groups, baseline=path, update_baseline=True)
    assert path.read_bytes() == before


def test_the_file_is_small_stable_and_free_of_paths(accept, tmp_path):
    channels = {f"channel {i}": (1 + i / 7, 0.1) for i in range(20)}
    groups, table = media_fit(0, channels, slice(0, 156), sales=12345.678, spend=9876.543)
    first = accept(with_predictions(groups), table).path.read_bytes()
    groups["posterior"] = groups["posterior"].isel(channel=slice(None, None, -1))
    with load_trace(save(with_predictions(groups), tmp_path / "other name.nc")) as moved:
        assert accept(moved, table).path.read_bytes() == first
    assert len(first) < 200_000
    assert tmp_path.name.encode() not in first


DAMAGE = {
    "does not exist": None,
    "is damaged: JSON is malformed": lambda text: "<<<<<<< HEAD\n" + text,
    "is damaged: Input data was truncated": lambda text: text[:200],
    "newer": lambda text: text.replace('"schema": 2', '"schema": 3'),
    "no schema": lambda text: "{}",
    "passed_robustness": lambda text: text.replace('"passed_robustness": true,', ""),
    "negative": lambda text: text.replace('"mean_mcse": ', '"mean_mcse": -'),
    "each period": lambda text: text.replace('"2025-01-06",', ""),
    "no channels": lambda text: json.dumps(json.loads(text) | {"channels": {}}),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_missing_or_damaged_baseline_blocks(accept, groups, message):
    compare = accept(groups)
    if DAMAGE[message]:
        compare.path.write_text(DAMAGE[message](compare.path.read_text()))
    else:
        compare.path.unlink()
    finding = found(compare(groups), "regression.effect")
    assert (finding.status, message in finding.message) == ("unavailable", True)
    assert "update_baseline=True" in finding.remedy or message == "newer"


def test_the_frozen_schema_1_file_opens_whole():
    result = run_gate(HEALTHY, baseline=FITS / "baseline_schema_1.json")
    others = {f.check for f in result.findings if f.group == "regression" and f.status != "pass"}
    assert (result.passed, others) == (True, {"regression.budget"})
    assert [row["change"] for row in report(result)["channels"]] == pytest.approx([0] * 3, abs=1e-5)
    assert report(result)["notes"] == []


def test_other_library_versions_are_named(accept, groups):
    compare = accept(groups)
    groups["posterior"].attrs.update(inference_library="numpyro", inference_library_version="9.1")
    assert report(compare(groups))["notes"] == [
        "The library versions differ: none then, and numpyro 9.1 now."
    ]
    assert report(compare(groups))["libraries_changed"]


def test_contributions_are_compared_without_spend_and_only_over_the_same_geos():
    def measured(groups):
        (row, _) = report(run_gate(groups, MEDIA, baseline=media_fit()[0]))["channels"]
        return row["measure"], round(row["change"], 2)

    assert measured(media_fit(1, sales=2)[0]) == ("contribution", pytest.approx(1, abs=0.02))
    groups = media_fit(1)[0]
    groups["observed_data"] = groups["observed_data"].expand_dims(geo=["north"])
    assert measured(groups) == ("effect", 0)


def test_an_effect_that_is_no_amount_keeps_its_units():
    groups = read(FITS / "pm1_custom.nc")
    rules = {"mcmc": {"rhat_threshold": 2, "ess_threshold": 1, "max_divergences": 99}}
    groups["posterior"] = groups["posterior"].drop_vars("channel_contribution")
    restated = groups | {"constant_data": groups["constant_data"] * 10}
    result = run_gate(restated, rules | {"model": {"effect": "saturation_top"}}, baseline=groups)
    assert [row["change"] for row in report(result)["channels"]] == [0, 0]


def test_a_fixed_effect_that_starts_to_vary_has_widened(accept):
    fixed, varying = (linear_fit(1, {"tv": (2, 0.1), "search": (1, sd)}) for sd in (0, 0.1))
    del fixed["prior"]
    compare = accept(fixed)
    assert found(compare(fixed), "regression.uncertainty", "search").status == "pass"
    assert found(compare(varying), "regression.uncertainty", "search").status == "fail"


def test_the_widening_limit_is_inclusive(accept):
    compare, wider = accept(*media_fit()), media_fit(1, roi((2.0, 0.2)))
    widening = found(compare(*wider), "regression.uncertainty", "tv").value
    result = compare(*wider, regression={"max_widening": widening})
    assert found(result, "regression.uncertainty", "tv").status == "pass"


@pytest.mark.parametrize(
    "damage", [lambda p: p.where(p.draw != 3), lambda p: p.isel(date=slice(1, None))]
)
def test_predictions_that_cannot_be_scored_are_not_skipped(accept, groups, damage):
    compare, broken = accept(with_predictions(groups)), with_predictions(groups)
    broken["posterior_predictive"] = damage(broken["posterior_predictive"])
    assert blocked(compare(broken)) == {
        ("regression.predictive", None),
        ("regression.evidence", None),
    }
