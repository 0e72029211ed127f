"""The HTML report calls a channel reliable only where the evidence was there and it held."""

from dataclasses import replace

import pytest
from synthetic import MEDIA, linear_fit, media_fit

from pytest_mmm import Doubt, Finding, View, registry, render, run_gate
from pytest_mmm.reporters import reliance

ROI = {"tv": (2, 0.1), "search": (4, 0.2), "radio": (0.01, 0.1)}


def gate(policy=None, **options):
    groups, table = media_fit(0, ROI)
    return run_gate(groups, MEDIA | (policy or {}), data=table, **options)


@pytest.fixture(scope="module")
def result():
    return gate()


def levels(result, *more, **changes):
    (trace,) = result.traces
    return reliance.of(replace(trace, findings=trace.findings + more, **changes), result).levels


def finding(check, status, subject=None, value=1.0):
    return Finding(status, "Something.", subject=subject, value=value, check=check)


def test_the_first_screen_gives_the_channels_and_their_share_of_spend(result):
    assert levels(result) == {"tv": "reliable", "search": "reliable", "radio": "not reliable"}
    spend = media_fit(0, ROI)[1][list(ROI)].sum()
    share = (spend["tv"] + spend["search"]) / spend.sum()
    screen = render(result, "html").partition("<body>")[2].partition("What to do next")[0]
    assert f"You can rely on 2 of 3 channels, with {share:.0%} of spend" in screen
    assert "To settle it: An experiment" in screen
    assert [word for word in ("RV", "contraction", "R-hat", "posterior") if word in screen] == []


def test_accepting_or_waiving_a_weak_channel_does_not_make_it_reliable(tmp_path):
    waiver = {"check": "robustness", "subject": "radio", "reason": "Small"}
    for passed in (gate({"waivers": [waiver]}), gate(baseline=tmp_path / "b.json", accept="Small")):
        assert passed.passed
        assert levels(passed)["radio"] == "not reliable"


@pytest.mark.parametrize(
    ("check", "status", "subject", "tv", "search"),
    [
        ("mcmc.rhat", "fail", None, "not reliable", "not reliable"),
        ("mcmc.rhat", "waived", None, "not reliable", "not reliable"),
        ("mcmc.rhat", "warn", None, "not reliable", "not reliable"),
        ("mcmc.tree_depth", "warn", None, "reliable", "reliable"),
        ("plausibility.roi", "warn", "tv", "in doubt", "reliable"),
        ("plausibility.roi", "known", "tv", "in doubt", "reliable"),
        ("plausibility.roi", "fail", "tv", "not reliable", "reliable"),
        ("plausibility.experiment", "warn", "tv", "not reliable", "reliable"),
        ("robustness.prior_conflict", "warn", "tv", "in doubt", "reliable"),
        ("robustness.fragile", "waived", "tv", "in doubt", "reliable"),
        ("robustness.omitted", "unavailable", "display", "not reliable", "not reliable"),
        ("design.vif", "warn", "price", "reliable", "reliable"),
        ("design.rank", "warn", None, "reliable", "reliable"),
        ("design.vif", "warn", "tv", "in doubt", "reliable"),
        ("design.vif", "fail", "price", "not reliable", "not reliable"),
        ("design.rows", "warn", None, "in doubt", "in doubt"),
        ("house.rule", "warn", "search", "reliable", "in doubt"),
    ],
)
def test_any_groups_finding_counts(result, check, status, subject, tv, search):
    found = levels(result, finding(check, status, subject))
    assert (found["tv"], found["search"]) == (tv, search)


@pytest.mark.parametrize(
    ("changes", "own", "tv"),
    [
        ({}, ["pass"], "reliable"),
        ({"subject": None}, ["pass"], "reliable"),
        ({"status": "known"}, ["pass"], "reliable"),
        ({}, [], "in doubt"),
        ({}, ["skipped"], "in doubt"),
        ({}, ["pass", "skipped"], "in doubt"),
        ({"subject": "tv"}, ["pass"], "in doubt"),
        ({"case": "special"}, ["pass"], "in doubt"),
        ({"value": None}, ["pass"], "in doubt"),
        ({"status": "fail"}, ["pass"], "not reliable"),
    ],
)
def test_only_its_own_pass_clears_a_channel_of_a_doubt_about_another_input(
    result, changes, own, tv
):
    view = View(doubts={"house.inputs": Doubt("Some inputs overlap.", cleared_by="house.apart")})
    views = result.traces[0].views | {"house": view}
    on_control = replace(finding("house.inputs", "warn", "price"), **changes)
    apart = [finding("house.apart", status, "tv") for status in own]
    found = levels(result, on_control, *apart, views=views)
    assert found["tv"] == tv
    assert (found["search"] == "reliable") == (on_control.subject == "tv")


def test_what_was_not_judged_is_not_reliable(result):
    assert levels(result, is_complete=False)["tv"] == "not judged"
    assert levels(result, unchecked=("mcmc",))["tv"] == "not judged"
    assert levels(gate({"robustness": {"channels": ["search"]}}))["tv"] == "not judged"
    assert levels(replace(result, faults=("A limit names no channel.",)))["tv"] == "in doubt"
    without_prior = {name: data for name, data in linear_fit().items() if name != "prior"}
    assert set(levels(run_gate(without_prior)).values()) == {"not reliable"}


def test_a_check_that_gave_no_figure_is_not_said_to_have_found_its_fault(result):
    (trace,) = result.traces
    unmade = finding("plausibility.roi", "warn", "tv", value=None)
    tiers = reliance.of(replace(trace, findings=(unmade,)), result).tiers
    ((doubt,),) = (tier.doubts for tier in tiers if tier.channels == ["tv"])
    assert doubt.meaning == "A check on business sense did not pass."


def test_plain_words_belong_to_real_checks(result):
    for name, view in result.traces[0].views.items():
        assert set(view.doubts) <= {check.name for check in registry.groups()[name].checks}
