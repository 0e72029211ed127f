import datetime
import math

import numpy as np
import pytest
from synthetic import blocked, found, linear_fit

from pytest_mmm import Diagnostics, PolicyError, load_policy, run_gate

TODAY = datetime.date.today()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mcmc": {"rhat_treshold": 1.1}}, "'mcmc.rhat_treshold'. Did you mean 'rhat_threshold'"),
        ({"robustnes": {}}, "Did you mean 'robustness'"),
        ({"ess_threshold": 800}, "belongs in the table 'mcmc'"),
        ({"channels": {"tv": {"tolerence": 1}}}, "Did you mean 'tolerance'"),
        ({"waivers": [{"check": "mcmc", "reason": "r", "expiry": 1}]}, "Did you mean 'expires'"),
        ({"waivers": [{"check": "mcmc"}]}, "reason"),
        ({"waivers": [{"check": "mcmc", "reason": " "}]}, "needs a reason"),
        ({"waivers": [{"check": "mcmc.rhats", "reason": "r"}]}, "Did you mean 'mcmc.rhat'"),
        ({"enforce": ["mcmcc"]}, "Did you mean 'mcmc'"),
        ({"enforce": []}, "enforce"),
        ({"mcmc": {"rhat_threshold": 0.5}}, "rhat_threshold"),
        ({"mcmc": {"ess_threshold": math.nan}}, "ess_threshold"),
        ({"mcmc": {"rhat_threshold": math.inf}}, "rhat_threshold"),
        ({"mcmc": {"max_divergences": True}}, "max_divergences"),
        ({"mcmc": {"var_names": []}}, "var_names"),
        ({"robustness": {"min_rv": 10}}, "min_rv"),
        ({"robustness": {"q": object()}}, "not a valid setting"),
        ({"plausibility": {"roi_range": [1, 1]}}, "low below high"),
        ({"model": {"channels": ["tv", "tv"]}}, "twice"),
        ({"experiments": [{"channel": "tv", "roi": 1, "std_error": 0}]}, "std_error"),
    ],
)
def test_a_wrong_policy_is_refused(groups, values, message):
    with pytest.raises(PolicyError, match=message):
        run_gate(groups, values)


def test_keywords_are_validated_like_the_policy(groups):
    assert Diagnostics(groups).mcmc_summary(ess_threshold=np.float64(1e6))["low_ess_bulk"].all()
    with pytest.raises(PolicyError, match="rhat_threshold"):
        Diagnostics(groups).mcmc_summary(rhat_threshold=0.5)


@pytest.mark.parametrize(
    "text", ["[tool.mmm]\ntrace = 'fit.nc'", "trace = ['fit.nc']", "\ufefftrace = 'fit.nc'\r\n"]
)
def test_paths_are_relative_to_the_file(tmp_path, text):
    (tmp_path / "policy.toml").write_bytes(text.encode())
    assert load_policy(tmp_path / "policy.toml").trace == (str(tmp_path / "fit.nc"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.other]", "no .tool.mmm. table"),
        ("[tool.pytest-mmm]", "Rename it"),
        ("[mmm.mcmc]", "Rename it"),
        ("", "no .tool.mmm. table"),
        ("a = ", "not valid TOML"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_without_a_policy_is_refused(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(PolicyError, match=message):
        load_policy(tmp_path / "pyproject.toml")


def test_limits_for_an_unknown_channel_block(groups):
    result = run_gate(groups, {"channels": {"serch": {"min_rv": 0.9}}})
    assert (result.passed, "Did you mean 'search'" in result.problems[0]) == (False, True)


def waived(groups=None, **keys):
    groups = groups or linear_fit(effects={"tv": (2, 0.1), "search": (0.02, 0.1)})
    return run_gate(
        groups,
        {"waivers": [{"check": "robustness", "subject": "search", "reason": "geo test"} | keys]},
    )


@pytest.mark.parametrize("keys", [{}, {"expires": TODAY}, {"trace": "fit"}, {"subject": None}])
def test_a_waiver_keeps_the_finding_and_adds_its_reason(keys):
    result = waived(**keys)
    finding = found(result, "robustness.fragile", "search")
    assert (result.passed, finding.status, finding.waiver, result.notices) == (
        True,
        "waived",
        "geo test",
        (),
    )
    assert found(result, "robustness.fragile", "tv").status == "pass"


def test_a_waiver_of_one_check_leaves_the_others():
    assert blocked(waived(check="robustness.fragile")) == {("robustness.data_evidence", "search")}


def test_an_expired_waiver_says_so():
    result = waived(expires=TODAY - datetime.timedelta(1))
    assert not result
    assert "expired" in found(result, "robustness.fragile", "search").message
    assert "expired" in result.notices[0]


@pytest.mark.parametrize("keys", [{"subject": "tv"}, {"trace": "other"}, {"check": "mcmc"}])
def test_a_waiver_that_matches_nothing_is_reported(keys):
    result = waived(**keys)
    assert (result.passed, "matches nothing" in result.notices[0]) == (False, True)


def test_missing_evidence_is_waived_only_when_the_waiver_says_so(groups):
    groups["prior"] = groups["prior"].drop_vars("beta_search")
    assert "covers" in found(waived(groups), "robustness.prior_dominated", "search").remedy
    assert not waived(groups)
    assert waived(groups, covers=["fail", "unavailable"])
