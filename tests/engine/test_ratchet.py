import json

import numpy as np
import pytest
import xarray as xr
from synthetic import MEDIA, blocked, found, linear_fit, media_fit

from pytest_mmm import PolicyError, render, run_gate

REASON = "Small channels"
LAX = {"regression": {"tolerance": 100, "max_widening": 100}}


@pytest.fixture
def gate(tmp_path):
    def run(fit, policy=None, **how):
        groups, table = fit if isinstance(fit, tuple) else (fit, None)
        policy = (MEDIA if table is not None else {}) | LAX | (policy or {})
        return run_gate(groups, policy, data=table, baseline=run.path, **how)

    run.path = tmp_path / "baseline.json"
    run.known = lambda: json.loads(run.path.read_text())["known"]
    return run


def weak(seed=0, search=(0.02, 0.1), **how):
    return media_fit(seed, {"tv": (2.0, 0.1), "search": search}, **how)


def with_t(t_value, weeks=60):
    """The same draws for every t, so that no Monte Carlo noise hides which side it is on."""
    groups, table = weak(search=(0, 0.1), weeks=slice(0, weeks))
    drawn = groups["posterior"]
    shift = t_value * drawn["beta_search"].std() - drawn["beta_search"].mean()
    drawn["beta_search"] = drawn["beta_search"] + shift
    drawn["media"].loc[{"channel": "search"}] += shift * xr.DataArray(
        table["search"].values, dims="date"
    )
    return groups, table


def statuses(result, group, subject):
    return {f.status for f in result.findings if (f.group, f.subject) == (group, subject)} - {
        "pass"
    }


def test_accepted_findings_are_known_and_fold_into_a_line(gate):
    assert not gate(weak(), update_baseline=True)
    assert gate(weak(), accept=REASON)
    result = gate(weak(1))
    assert result.passed
    assert statuses(result, "robustness", "search") == {"known"}
    assert found(result, "robustness.fragile", "search").acceptance == REASON
    for kind in ("text", "markdown", "html"):
        assert "Known: robustness" in render(result, kind)
    assert "RV is" not in render(result).partition("Known")[2]
    assert REASON in render(result, "csv")


def test_a_blocked_run_offers_acceptance_only_where_it_would_help():
    divergent = weak()[0]
    assert "accept=" in render(run_gate(divergent))
    divergent["sample_stats"]["diverging"][0, 0] = True
    assert "accept=" not in render(run_gate(divergent))


@pytest.mark.parametrize("reason", ["", "  ", True])
def test_a_reason_is_required(gate, reason):
    with pytest.raises(PolicyError, match="needs a reason"):
        gate(weak(), accept=reason)


def test_neither_the_sampler_nor_missing_evidence_can_be_accepted(gate):
    divergent, no_prior = linear_fit(), linear_fit()
    divergent["sample_stats"]["diverging"][0, 0] = True
    del no_prior["prior"]
    for groups in (divergent, no_prior):
        assert not gate(groups, accept=REASON)
        assert not gate.path.exists()


def test_evidence_that_goes_missing_is_neither_known_nor_cured(gate):
    gate(weak(), accept=REASON)
    groups, table = weak(1, search=(4, 0.1))
    del groups["prior"]
    result = gate((groups, table))
    assert ("robustness.data_evidence", "search") in blocked(result)
    assert not any("robustness[search]" in notice for notice in result.notices)


def test_a_new_finding_blocks_and_an_update_does_not_accept_it(gate):
    gate(weak(), accept=REASON)
    both = media_fit(1, {"tv": (0.02, 0.1), "search": (0.02, 0.1)})
    for how in ({}, {"update_baseline": True}):
        assert {subject for _, subject in blocked(gate(both, **how))} == {"tv"}
    assert gate(both, accept="TV too")
    reasons = {key: known["reason"] for key, known in gate.known().items()}
    assert (reasons["robustness[search]"], reasons["robustness[tv]"]) == (REASON, "TV too")


def test_a_known_channel_may_fail_another_check(gate):
    gate(weak(), accept=REASON)
    groups, table = weak(1)
    groups["prior"]["beta_search"] /= 30
    assert found(gate((groups, table)), "robustness.prior_dominated", "search").status == "known"


def test_a_known_channel_blocks_when_its_share_of_spend_has_doubled_even_by_steps(gate):
    def spending(share):
        groups, table = weak()
        factor = share / (1 - share) * table["tv"].sum() / table["search"].sum()
        return groups, table.assign(search=table["search"] * factor)

    gate(spending(0.1), accept=REASON)
    for share in (0.15, 0.199):
        assert gate(spending(share), update_baseline=True)
    finding = found(gate(spending(0.201)), "robustness.fragile", "search")
    assert finding.status == "fail"
    assert "from 0.100 to 0.201" in finding.message


@pytest.mark.parametrize(
    ("roi", "status"), [(3.9, "known"), (4.0, "known"), (4.1, "fail"), (0.5, "fail")]
)
def test_a_distance_that_doubles_beyond_noise_or_changes_sides(gate, roi, status):
    policy = {"channels": {"tv": {"roi_range": [1, 2]}}}
    assert gate(media_fit(0, {"tv": (3.0, 0.1)}), policy, accept=REASON)
    result = gate(media_fit(1, {"tv": (roi, 0.1)}), policy)
    assert found(result, "plausibility.roi", "tv").status == status


def test_a_small_distance_may_double_within_what_a_refresh_explains(gate):
    policy = {"channels": {"tv": {"roi_range": [1, 2]}}}
    gate(media_fit(0, {"tv": (2.02, 0.2)}), policy, accept=REASON)
    assert not gate(media_fit(1, {"tv": (2.2, 0.2)}), policy)
    assert gate(media_fit(1, {"tv": (2.2, 0.2)}, slice(0, 36)), policy)


@pytest.mark.parametrize(("result", "status"), [(2.45, "known"), (3.5, "fail")])
def test_a_p_value_near_zero_can_still_get_worse(gate, result, status):
    def tested(roi):
        return {"experiments": [{"channel": "tv", "roi": roi, "std_error": 0.1}]}

    assert gate(media_fit(), tested(2.4), accept=REASON)
    assert (
        found(gate(media_fit(1), tested(result)), "plausibility.experiment", "tv").status == status
    )


def test_an_accepted_warning_blocks_when_it_becomes_a_failure(gate):
    def with_media_at(share):
        groups, table = media_fit()
        total = groups["posterior"]["media"].sum(["date", "channel"]).quantile(1 - share).item()
        groups["observed_data"] *= total / groups["observed_data"]["y"].sum().item()
        return groups, table

    gate(with_media_at(0.5), accept=REASON)
    assert found(gate(with_media_at(0.6)), "plausibility.baseline").status == "known"
    assert found(gate(with_media_at(0.85)), "plausibility.baseline").status == "fail"


def test_an_exact_dependence_is_worse_than_any_finite_one(gate):
    def collinear(noise):
        groups, table = media_fit()
        jitter = np.random.default_rng(0).normal(0, noise, len(table))
        return groups, table.assign(search=table["tv"] + jitter)

    policy = {"enforce": ["design"]}
    assert gate(collinear(0.1), policy, accept=REASON)
    assert gate(collinear(0.09), policy)
    for noise in (0.05, 0):
        assert ("design.vif", "tv") in blocked(gate(collinear(noise), policy))


def test_a_cure_is_announced_and_an_update_forgets_it(gate):
    gate(weak(), accept=REASON)
    (notice,) = gate(media_fit(1)).notices
    assert "Cured" in notice
    assert "robustness[search]" in notice
    assert gate(media_fit(1), update_baseline=True)
    assert gate.known() == {}
    assert ("robustness.fragile", "search") in blocked(gate(weak()))


def test_a_waived_finding_is_not_recorded(gate):
    waivers = {"waivers": [{"check": "robustness", "reason": "for now"}]}
    assert gate(weak(), waivers, accept=REASON)
    assert not gate(weak())


def test_a_channel_that_crosses_by_a_refresh_warns_and_cannot_slide_further(gate):
    assert gate(with_t(2.2), update_baseline=True)
    assert not gate(with_t(1.5))
    crossed = with_t(1.5, weeks=68)
    assert statuses(gate(crossed), "robustness", "search") == {"warn"}
    assert gate(crossed, update_baseline=True)
    assert gate(crossed)
    assert gate(with_t(1.1, weeks=76), update_baseline=True)
    assert not gate(with_t(0.6, weeks=84))


def test_a_fall_from_far_above_the_limit_is_no_chance(gate):
    gate(with_t(6), update_baseline=True)
    assert statuses(gate(with_t(1.8, weeks=68)), "robustness", "search") == {"fail"}


def test_a_stricter_limit_is_no_chance(gate):
    gate(with_t(6), update_baseline=True)
    result = gate(with_t(6, weeks=68), {"robustness": {"min_rv": 0.9}})
    assert statuses(result, "robustness", "search") == {"fail"}


def test_an_update_never_replaces_a_newer_schema(gate):
    gate(weak(), accept=REASON)
    newer = gate.path.read_text().replace('"schema": 2', '"schema": 3')
    gate.path.write_text(newer)
    assert not gate(weak(), accept=REASON)
    assert gate.path.read_text() == newer


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_through_pytest_with_a_fleet(project, workers):
    fleet = ["--mmm-trace=good.nc", "--mmm-trace=fragile.nc", "--mmm-baseline=accepted", *workers]
    apart = bool(workers)
    assert project.run(*fleet, f"--mmm-accept={REASON}", apart=apart).ret == 0
    known = {p.stem: json.loads(p.read_text())["known"] for p in project.path.glob("accepted/*")}
    assert {name: list(keys) for name, keys in known.items()} == {
        "good": [],
        "fragile": ["robustness[search]"],
    }
    assert project.run(*fleet, apart=apart).ret == 0


def test_findings_of_a_group_that_did_not_run_stay_known(project):
    fit = ["--mmm-trace=fragile.nc", "--mmm-baseline=baseline.json"]
    project.run(*fit, f"--mmm-accept={REASON}")
    project.marked("mmm_mcmc_ok")
    assert project.run(*fit, "--mmm-update-baseline").ret == 0
    assert project.run(*fit, "--mmm-gate").ret == 0
