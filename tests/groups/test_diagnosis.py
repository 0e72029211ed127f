"""Each channel's one diagnosis, what is said of it, and the noise of its figures."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from synthetic import MEDIA, SAMPLES, chains, media_fit

from pytest_mmm import Diagnostics, prior_inflation_warning, run_gate
from pytest_mmm.groups.robustness import explanation
from pytest_mmm.reporters import tables
from pytest_mmm.reporters.digest import items, remarks

NORMAL, HALF_NORMAL, TIGHT = stats.norm(), stats.halfnorm(), stats.norm(1, 0.1)
NO_DATA = (0, 1e9)


def fit(prior, data, sign=1, seed=0, prior_draws=1000, memory=0.0):
    """The exact posterior of one channel, whose likelihood is Normal(*data)."""
    rng, grid = np.random.default_rng(seed), np.linspace(*prior.ppf([1e-9, 1 - 1e-9]), 20_000)
    weights = prior.pdf(grid) * stats.norm.pdf(grid, *data)
    shares = stats.norm.cdf(chains(rng, (4, 500), memory))
    draws = {
        "posterior": np.interp(shares, weights.cumsum() / weights.sum(), grid),
        "prior": prior.rvs((1, prior_draws), random_state=rng),
    }
    return {k: xr.Dataset({"beta_tv": (SAMPLES, sign * v)}) for k, v in draws.items()}


def policy(n_obs=102, **limits):
    model = {"channels": ["tv"], "n_controls": 0, "n_obs": n_obs}
    return {"enforce": ["robustness"], "model": model, "robustness": limits}


def row(groups, **settings):
    return Diagnostics(groups, policy(**settings)).robustness_report().channels[0]


def said(result):
    """What the failures say, which must be one thing."""
    (item,) = items((f for f in result.findings if f.group == "robustness"), ["fail"])
    return f"{item.message} {item.remedy}"


# case: (prior, likelihood, settings, diagnosis, words)
CASES = {
    "many rows": (HALF_NORMAL, (0.4, 0.1), {"n_obs": 8000}, "weak", "a mild confounder could"),
    "a high limit": (NORMAL, (0.4, 0.1), {"min_rv": 0.6}, "weak", "confounder under the limit"),
    "a small q": (NORMAL, (0.4, 0.1), {"q": 0.1}, "weak", "cut it by 10%"),
    "dead": (HALF_NORMAL, (0, 0.1), {}, "bounded", "Quote the bound"),
    "dead, either sign": (NORMAL, (0.05, 0.1), {}, "bounded", "is between"),
    "dead, log-normal": (stats.lognorm(0.9), (0, 0.4), {}, "bounded", "Quote the bound"),
    "a strict level": (NORMAL, (0.3, 0.1), {"evidence_level": 1e-5}, "bounded", "limit 1e-05"),
    "other sign": (stats.norm(0.25, 0.1), (-0.8, 0.2), {}, "bounded", "The sign is the prior's"),
    "kept from zero": (stats.norm(1, 0.1), (0, 0.1), {}, "bounded", "prior shapes that bound"),
    "held down": (HALF_NORMAL, (12, 3), {}, "held_by_prior", "up against a prior"),
    "held up": (stats.norm(3, 0.1), (1, 0.5), {}, "held_by_prior", "down against a prior"),
    "shrunk": (stats.norm(0, 0.1), (0.5, 0.1), {"n_obs": 1600}, "held_by_prior", "show an effect"),
    "at the prior's end": (stats.uniform(), (9, 0.6), {"min_rv": 0.99}, "held_by_prior", "up"),
    "high contraction": (NORMAL, (1, 0.2), {"min_contraction": 0.99}, "held_by_prior", "by less"),
    "no data": (TIGHT, NO_DATA, {}, "uninformed", "restates"),
    "no data, long tail": (stats.lognorm(1), NO_DATA, {}, "uninformed", "restates"),
    "no limit": (TIGHT, NO_DATA, {"min_contraction": -9}, "uninformed", "restates"),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("case", CASES)
def test_a_known_truth_gets_its_diagnosis_and_one_message(case, sign):
    prior, data, settings, diagnosis, words = CASES[case]
    groups = fit(prior, data, sign)
    text = said(run_gate(groups, policy(**settings)))
    assert row(groups, **settings).evidence == diagnosis
    assert words in text or (sign < 0 and words.startswith(("up", "down")))
    assert "drop" not in text
    assert ("restates" in text) == (diagnosis == "uninformed")


def test_data_that_agree_with_a_tight_prior_are_not_said_to_pull_or_to_be_silent():
    groups = fit(TIGHT, (1, 0.23), prior_draws=20_000)
    assert row(groups, min_contraction=0.3).evidence == "uninformed"
    assert "The data agree with the prior" in said(run_gate(groups, policy(min_contraction=0.3)))


@pytest.mark.parametrize("seed", range(8))
def test_chance_contraction_under_a_long_tail_is_no_bound(seed):
    rng, prior = np.random.default_rng(seed), stats.halfcauchy()
    groups = {
        name: xr.Dataset({"beta_tv": (SAMPLES, prior.rvs(shape, random_state=rng))})
        for name, shape in (("posterior", (4, 100)), ("prior", (1, 4000)))
    }
    assert row(groups).evidence == "uninformed"


@pytest.mark.parametrize("estimate", np.linspace(0, 0.4, 9))
def test_supported_means_that_all_three_pass(estimate):
    groups = fit(NORMAL, (estimate, 0.1))
    assert (row(groups).evidence == "supported") == run_gate(groups, policy()).passed


@pytest.mark.parametrize("prior_draws", [0, 19])
def test_there_is_no_diagnosis_without_the_prior(prior_draws):
    groups = fit(NORMAL, (0.05, 0.1), prior_draws=prior_draws)
    report = Diagnostics(groups, policy()).robustness_report()
    assert (report.channels[0].evidence, report.num_unchecked) == (None, 1)
    assert "not known" in said(run_gate(groups, policy()))


def test_only_the_figures_in_breach_are_stated():
    text = said(run_gate(fit(HALF_NORMAL, (0, 0.1)), policy(n_obs=1000)))
    assert ("RV is" in text, "Contraction" in text, "data's t" in text) == (True, False, True)


@pytest.mark.parametrize(("sign", "side", "share"), [(1, "under", 0.95), (-1, "over", 0.05)])
def test_without_roi_the_bound_is_on_the_effect(sign, side, share):
    groups = fit(HALF_NORMAL, (0, 0.1), sign)
    bound = np.quantile(groups["posterior"]["beta_tv"], share)
    assert f"its beta_tv is {side} {bound:#.3g}," in said(run_gate(groups, policy()))


def test_the_bound_is_on_roi_and_only_it_asks_for_roi(monkeypatch):
    groups, table = media_fit(roi={"tv": (2.0, 0.1), "search": (0.1, 0.2)})
    table["search"] /= 10
    asked, roi_draws = [], explanation.roi_draws
    monkeypatch.setattr(explanation, "roi_draws", lambda t, c: asked.append(c) or roi_draws(t, c))
    low, high = np.quantile(10 * groups["posterior"]["beta_search"], [0.05, 0.95])
    assert f"ROI is between {low:#.3g} and {high:#.3g}" in said(run_gate(groups, MEDIA, data=table))
    assert asked == ["search"]


def test_the_diagnosis_is_in_the_table_and_the_properties():
    (trace,) = run_gate(fit(HALF_NORMAL, (0, 0.1)), policy()).traces
    table, *_ = tables.of_detail(trace, 10)
    assert table.rows[0].cells[table.headings.index("evidence")] == "bounded"
    assert tables.of_channels(trace, 10).rows[0].cells == ["only a bound"]
    assert "don't quote the estimate" in tables.of_channels(trace, 10).footnotes[0]
    assert trace.views["robustness"].properties["evidence[tv]"] == "bounded"


def test_the_inflation_warning_does_not_rule_out_the_data():
    assert "may owe more to the prior" in prior_inflation_warning(-0.9, 0.2)


@pytest.mark.parametrize("memory", [0, 0.7])
@pytest.mark.parametrize("prior", [NORMAL, HALF_NORMAL, stats.gamma(2.25, scale=0.5)])
def test_the_errors_match_the_spread_over_seeds(prior, memory):
    rows = [row(fit(prior, (0.6, 0.2), seed=seed, memory=memory)) for seed in range(40)]
    for figure in ("t_value", "prior_contraction", "data_t_value"):
        spread = np.std([getattr(one, figure) for one in rows], ddof=1)
        error = np.median([getattr(one, f"{figure}_mcse") for one in rows])
        assert error == pytest.approx(spread, rel=0.35), figure


def test_a_figure_that_is_lacking_has_no_error():
    groups = fit(TIGHT, NO_DATA)
    assert row(groups).data_t_value_mcse is None
    assert row({"posterior": groups["posterior"]}).prior_contraction_mcse is None
    assert row({"posterior": groups["posterior"] * 0}).t_value_mcse is None


@pytest.mark.parametrize(("factor", "status"), [(0.999, "pass"), (1.001, "fail")])
@pytest.mark.parametrize(
    ("check", "key", "field"),
    [
        ("fragile", "min_rv", "robustness_value"),
        ("prior_dominated", "min_contraction", "prior_contraction"),
        ("data_evidence", "min_rv", "data_robustness_value"),
    ],
)
def test_a_verdict_within_noise_says_so_and_stands(check, key, field, factor, status):
    groups = fit(NORMAL, (1.5, 0.4))
    assert not any("Carlo noise" in f.message for f in run_gate(groups, policy()).findings)
    result = run_gate(groups, policy(**{key: getattr(row(groups), field) * factor}))
    (finding,) = (f for f in result.findings if f.check == f"robustness.{check}")
    assert (finding.status, "within Monte Carlo noise" in finding.message) == (status, True)
    notes = remarks(result.traces[0], result)
    assert any("Passed within" in note for note in notes) == result.passed
