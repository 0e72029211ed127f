"""Marginal ROI and the best budget, against the example model worked out by hand."""

import json
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import minimize
from synthetic import FITS, HEALTHY, MEDIA, blocked, found, media_fit, read

from pytest_mmm import Diagnostics, MissingEvidence, PolicyError, load_trace, render, run_gate
from pytest_mmm.model import response_curves as curves

WEAK = HEALTHY.parent / "weak"


def brought(groups, factors=1.0):
    """By channel and draw."""
    drawn, data = groups["posterior"].astype(float), groups["constant_data"]
    media, decay = data["channel_data"] * factors / data["channel_scale"], drawn["adstock_alpha"]
    stock = sum(decay**k * media.shift(date=k, fill_value=0) for k in range(4))
    curve = np.tanh(drawn["saturation_lam"] * stock / sum(decay**k for k in range(4)) / 2)
    return (drawn["saturation_beta"] * curve).sum("date") * data["target_scale"]


@pytest.fixture(scope="module")
def weak():
    return read(WEAK / "accepted.nc")


def test_marginal_roi_share_and_break_even(weak):
    spend = weak["constant_data"]["channel_data"].sum("date")
    margin = (brought(weak, 1.01) - brought(weak)) / (0.01 * spend)
    table = Diagnostics(weak, {"channels": {"tv": {"break_even": 1.85}}}).roi_summary()
    samples = ["chain", "draw"]
    assert table["marginal_roi"].tolist() == pytest.approx(margin.mean(samples), rel=1e-5)
    assert table["marginal_roi_high"].tolist() == pytest.approx(
        margin.quantile(0.95, samples), rel=1e-4
    )
    assert table["spend_share"].tolist() == pytest.approx(spend / spend.sum())
    pays = brought(weak) / spend > xr.where(spend["channel"] == "tv", 1.85, 1)
    assert table["break_even_probability"].tolist() == pytest.approx(pays.mean(samples), abs=1e-3)


def test_the_marginal_roi_of_a_window(weak):
    data = weak["constant_data"]["channel_data"]
    inside = data["date"].dt.year == 2025
    margin = (brought(weak, 1 + 0.01 * inside) - brought(weak)) / (
        0.01 * (data * inside).sum("date")
    )
    table = Diagnostics(weak).roi_summary(start="2025-01-01")
    assert table["marginal_roi"].tolist() == pytest.approx(margin.mean(["chain", "draw"]), rel=1e-5)


@pytest.mark.parametrize("values", [curves.VALUES_IN_A_PASS, 0])
def test_a_curve_from_few_draws_has_the_mean_of_all(weak, monkeypatch, values):
    monkeypatch.setattr(curves, "VALUES_IN_A_PASS", values)
    trace = load_trace(weak)
    for factor in (0.3, 0.7, 1.3):
        exact = brought(weak, factor).mean(["chain", "draw"])
        ours = [curves.response_curve(trace, c).draws_at(factor).mean() for c in trace.channels]
        assert ours == pytest.approx(exact, rel=5e-3)


def test_the_best_budget_is_that_of_the_model_itself(weak):
    thin = weak | {"posterior": weak["posterior"].thin(draw=30)}
    spend = weak["constant_data"]["channel_data"].sum("date").values
    bounds = [(0.9, 1.1), *[(0.7, 1.3)] * 3, (0, 3)]

    def loss(factors):
        return (
            -brought(thin, xr.DataArray(factors, dims="channel")).sum().item() / 200 / spend.sum()
        )

    total = {"type": "eq", "fun": lambda factors: factors @ spend / spend.sum() - 1}
    best = minimize(loss, np.ones(5), bounds=bounds, constraints=total, tol=1e-10).x
    plan = Diagnostics(thin).budget_summary({"tv": bounds[0], "podcast": bounds[-1]})
    assert (plan["best_spend"] / spend).tolist() == pytest.approx(best, abs=2e-3)
    assert plan["best_contribution"].sum() == pytest.approx(-loss(best) * spend.sum(), rel=1e-4)


def test_under_a_log_link_the_channels_are_optimised_together():
    with load_trace(FITS / "pm1_log_link.nc") as trace:
        model, plan = trace.layout.response, Diagnostics(trace).budget_summary((0.2, 3))
        spend, blocks = plan["spend"].to_numpy(), list(model.grid.blocks())

        def outcome(factors):
            total = 0
            for block in blocks:
                pairs = zip(model.channels, factors, strict=True)
                media = sum(model.media_term(c, block, np.array(f)) for c, f in pairs)
                total += model.to_target(model.other_terms(block) + media, block).sum()
            return total

        today, total = outcome(np.ones(len(spend))), spend / spend.sum()
        best = minimize(
            lambda factors: -100 * outcome(factors) / today,
            np.ones(len(spend)),
            bounds=[(0.2, 3)] * len(spend),
            constraints={"type": "eq", "fun": lambda factors: factors @ total - 1},
            tol=1e-12,
        )
    assert (plan["best_spend"] / spend).tolist() == pytest.approx(best.x, abs=2e-3)


@pytest.mark.parametrize(
    ("bounds", "said"),
    [
        ({"tvv": (0.5, 2)}, "Did you mean 'tv'"),
        ((1.3, 0.7), "two multiples"),
        ((-1, 2), "two multiples"),
        (0.3, "two multiples"),
        ((0.5, float("inf")), "two multiples"),
        ((1.1, 1.3), "stay the same"),
    ],
)
def test_bad_bounds(weak, bounds, said):
    with pytest.raises(PolicyError, match=said):
        Diagnostics(weak).budget_summary(bounds)


def test_without_a_response_model_the_rest_works():
    groups, table = media_fit()
    result = run_gate(groups, MEDIA, data=table, baseline=media_fit(1)[0])
    assert found(result, "regression.budget").status == "skipped"
    assert "Marginal ROI is skipped. The trace doesn't say" in " ".join(render(result).split())
    diagnostics = Diagnostics(groups, MEDIA, data=table)
    assert diagnostics.roi_summary()["break_even_probability"].tolist() == [1, 1]
    with pytest.raises(MissingEvidence):
        diagnostics.budget_summary()


def saturated(groups, channel):
    """That channel becomes far more saturated and the others less, and no ROI changes."""
    edited = groups | {"posterior": groups["posterior"].copy()}
    drawn = edited["posterior"]
    drawn["saturation_lam"] = drawn["saturation_lam"] * xr.where(
        drawn["channel"] == channel, 4, 0.2
    )
    drawn["saturation_beta"] = drawn["saturation_beta"] * brought(groups) / brought(edited)
    return edited | {
        "posterior": drawn.drop_vars("total_media_contribution_original_scale", errors="ignore")
    }


@pytest.fixture
def baseline(weak, tmp_path):
    path = tmp_path / "baseline.json"
    assert run_gate(saturated(weak, "tv"), {"enforce": ["mcmc"]}, baseline=path, accept="Weak")
    return path


def test_the_same_roi_with_other_advice_blocks_in_money(weak, baseline):
    new, policy = saturated(weak, "search"), {"enforce": ["mcmc"]}
    result = run_gate(new, policy, baseline=baseline)
    assert blocked(result) == {("regression.budget", None)}
    finding = found(result, "regression.budget")
    assert "and raises search by 30%; this one's raises tv" in finding.message
    plans = (Diagnostics(fit).budget_summary() for fit in (saturated(weak, "tv"), new))
    old, best = (xr.DataArray((p["best_spend"] / p["spend"]).values, dims="channel") for p in plans)
    regret = float((brought(new, best) - brought(new, old)).sum() / brought(new).sum())
    assert finding.value == pytest.approx(regret, rel=1e-2)
    assert run_gate(new, policy | {"regression": {"max_regret": finding.value}}, baseline=baseline)


def test_a_refresh_keeps_its_advice():
    result = run_gate(WEAK / "refresh.nc", baseline=FITS / "baseline_schema_2.json")
    assert found(result, "regression.budget").status == "pass"


def test_a_baseline_and_the_curves_pictures_import_no_scipy():
    """That would take longer than the checks."""
    fit, accepted = str(WEAK / "refresh.nc"), str(FITS / "baseline_schema_2.json")
    code = (
        "import sys; from pytest_mmm import render, run_gate;"
        f"page = render(run_gate({fit!r}, baseline={accepted!r}, pictures=True), 'html');"
        "print('best budget' in page, 'Response curves' in page, 'scipy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "True True False\n"


def test_curves_that_the_baseline_had_may_not_vanish(weak, baseline):
    groups = saturated(weak, "tv")
    groups["posterior"] = groups["posterior"].drop_vars("adstock_alpha")
    finding = found(run_gate(groups, baseline=baseline), "regression.budget")
    assert (finding.status, "has response curves" in finding.message) == ("unavailable", True)


def test_a_damaged_curve_blocks(weak, baseline):
    content = json.loads(baseline.read_text())
    content["curves"]["tv"]["returns"].pop()
    baseline.write_text(json.dumps(content))
    assert "is damaged" in found(run_gate(weak, baseline=baseline), "regression.budget").message


def test_against_schema_1_it_says_how_to_get_it():
    path = FITS / "baseline_schema_1.json"
    finding = found(run_gate(HEALTHY, baseline=path), "regression.budget")
    assert (finding.status, "update_baseline=True" in finding.remedy) == ("skipped", True)
    assert not run_gate(HEALTHY, {"regression": {"max_regret": 0.02}}, baseline=path)


def test_findings_come_in_the_order_of_their_spend():
    groups, table = media_fit(0, dict.fromkeys(["a", "b", "c"], (0.02, 0.1)))
    result = run_gate(groups, MEDIA, data=table.assign(b=table["b"] * 9, c=table["c"] * 3))
    subjects = [finding.subject for finding in result.findings]
    assert list(dict.fromkeys(subjects)) == [None, "b", "c", "a"]
    text = render(result)
    assert text.index("[b]") < text.index("[c]") < text.index("[a]")
