import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.outliers_influence import variance_inflation_factor
from synthetic import found, judge, linear_fit

from pytest_mmm import Diagnostics, run_gate

DIAGNOSTICS = Diagnostics(linear_fit())


def inputs(seed=0, rows=100):
    values = np.random.default_rng(seed).normal(5, 1, (rows, 3))
    return pd.DataFrame(values, columns=["tv", "search", "price"])


@given(st.integers(0, 1000), st.floats(0.05, 3), st.sampled_from([1, 1e6]))
def test_vif_matches_statsmodels(seed, noise, unit):
    table = inputs(seed)
    table["search"] = table["tv"] + noise * table["search"]
    with_intercept = table.assign(one=1.0).to_numpy()
    expected = [variance_inflation_factor(with_intercept, i) for i in range(3)]
    np.testing.assert_allclose(
        DIAGNOSTICS.design_summary(table * [unit, 1, 1])["vif"], expected, rtol=1e-8
    )


def test_summary_and_report_follow_their_definitions():
    table = inputs().assign(promo=[1.0] * 20 + [0.0] * 80)
    promo = DIAGNOSTICS.design_summary(table).set_index("variable").loc["promo"]
    assert (promo["mean"], promo["n_unique"], promo["dominant_share"]) == (0.2, 2, 0.8)
    assert promo["std"] == pytest.approx(table["promo"].std())
    assert promo["max_abs_corr"] == pytest.approx(table.corr()["promo"].drop("promo").abs().max())
    report = DIAGNOSTICS.design_report(table)
    assert report.condition_number == pytest.approx(
        np.linalg.cond((table - table.mean()) / table.std())
    )
    assert report.matrix_rank == 4


def test_only_the_dependent_inputs_are_infinitely_inflated(groups):
    table = inputs().assign(total=lambda t: t.tv + t.search)
    assert [math.isinf(v) for v in DIAGNOSTICS.design_summary(table)["vif"]] == [
        True,
        True,
        False,
        True,
    ]
    finding = judge(groups, "design.rank", data=table)
    assert (finding.status, finding.value, finding.threshold) == ("fail", 3, 4)
    assert judge(groups, "design.rank", data=inputs()).status == "pass"


def test_vif_blocks_only_above_its_limit(groups):
    value = DIAGNOSTICS.design_summary(inputs())["vif"][0]
    for limit, status in ((value, "pass"), (np.nextafter(value, 0), "fail")):
        assert (
            judge(
                groups, "design.vif", "tv", {"design": {"vif_threshold": limit}}, data=inputs()
            ).status
            == status
        )


@pytest.mark.parametrize(("events", "status"), [(0, "fail"), (1, "fail"), (2, "pass")])
def test_constant_and_near_constant_inputs(groups, events, status):
    table = inputs().assign(promo=0.1 + (np.arange(100) < events))
    assert judge(groups, "design.constant", "promo", data=table).status == status
    assert DIAGNOSTICS.design_report(table).constant_variables == (
        ("promo",) if events == 0 else ()
    )


def test_geo_size_is_not_taken_for_collinearity():
    table = pd.concat([(inputs(size) * size).assign(geo=f"g{size}") for size in (1, 5, 40)])
    within, pooled = (DIAGNOSTICS.design_report(table, pooled=choice) for choice in (False, True))
    assert (within.screening, pooled.screening) == ("within geo", "pooled")
    assert within.max_vif < 1.2 < 10 < pooled.max_vif


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (inputs().drop(columns="price"), "price"),
        (inputs().assign(price="high"), "price"),
        (inputs().assign(tv=np.nan), "tv"),
    ],
)
def test_a_bad_column_is_named(table, named):
    with pytest.raises(ValueError, match=named):
        DIAGNOSTICS.design_summary(table, variables=["tv", "price"])


def test_the_target_is_not_screened():
    table = inputs().assign(Sales=lambda t: t.tv * 2)
    assert list(DIAGNOSTICS.design_summary(table)["variable"]) == ["tv", "search", "price"]


def test_unenforced_it_warns_or_skips_and_enforced_it_blocks(groups):
    collinear = inputs().assign(search=lambda t: t.tv)
    for data, advisory, enforced in ((collinear, "warn", "fail"), (None, "skipped", "unavailable")):
        result = run_gate(groups, data=data)
        assert (result.passed, found(result, "design.rank").status) == (True, advisory)
        assert judge(groups, "design.rank", data=data).status == enforced


def test_an_unreadable_table_blocks_even_unenforced_and_hides_no_verdict(groups, tmp_path):
    (tmp_path / "data.csv").write_text("version https://git-lfs.github.com/spec/v1\n")
    result = run_gate(groups, data=tmp_path / "data.csv")
    assert (result.passed, found(result, "design.rank").remedy) == (False, "Run: git lfs pull")
    assert found(result, "robustness.fragile", "tv").status == "pass"


def test_a_total_in_any_language_is_no_observation(tmp_path):
    (tmp_path / "data.csv").write_text(
        "date,tv\n2025-01-06,1\n2025-01-13,2\n2025-01-20,4\nGesamt,7\n"
    )
    with pytest.raises(ValueError, match="row 5, column 'date': 'Gesamt' is not a date"):
        DIAGNOSTICS.design_summary(tmp_path / "data.csv")


def with_event(groups, mean, prior_sd):
    """A fit with a one-week event among 208, whose coefficient has a posterior sd of 1."""
    rng, labels = np.random.default_rng(0), {"control": ["price", "launch"]}
    for group, centre, sd in (("posterior", mean, 1), ("prior", 0, prior_sd)):
        shape = (*groups[group]["sigma"].shape, 2)
        draws = rng.normal([9, centre], sd, shape)
        groups[group]["gamma"] = xr.DataArray(draws, labels, ("chain", "draw", "control"))
    return inputs(rows=208).assign(launch=np.arange(208) == 50)


CONTROLS = {"model": {"controls": ["price", "launch"]}}


@pytest.mark.parametrize(
    ("mean", "prior_sd", "status"),
    [(6, 10, "pass"), (-6, 10, "pass"), (2, 10, "fail"), (6, 1, "fail")],
)
def test_a_rare_event_passes_where_the_data_measure_it(groups, mean, prior_sd, status):
    table = with_event(groups, mean, prior_sd)
    finding = judge(groups, "design.constant", "launch", CONTROLS, data=table)
    assert finding.status == status
    assert "fills 207 of 208 rows, or 99.5%" in finding.message
    assert ("keep it in the model" in finding.remedy) == (status == "fail")


def test_a_written_limit_holds_for_a_measured_event_too(groups):
    table, policy = with_event(groups, 6, 10), {"design": {"near_constant_threshold": 0.99}}
    assert judge(groups, "design.constant", "launch", CONTROLS | policy, data=table).blocks


def test_a_channel_that_ran_once_is_no_measured_event(groups):
    table = inputs(rows=208).assign(tv=np.arange(208) == 50)
    assert judge(groups, "design.constant", "tv", data=table).blocks


def test_no_remedy_says_to_drop_an_input(groups):
    table = inputs().assign(search=lambda t: t.tv, flat=1.0, promo=np.arange(100) == 3)
    against = [f for f in run_gate(groups, data=table).findings if f.status == "warn"]
    assert {f.check for f in against} == {"design.constant", "design.vif", "design.rank"}
    assert not [f for f in against if "drop" in f.remedy.lower()]
