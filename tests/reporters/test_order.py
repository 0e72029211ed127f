"""What a reader meets first, and that nothing is said twice."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from synthetic import MEDIA, chains, found, linear_fit, media_fit, save

from pytest_mmm import render, run_gate
from pytest_mmm.outputs import is_ours
from pytest_mmm.reporters import html, overview, terminal
from pytest_mmm.views import Histograms, Section, View

LONG = "Paid social, prospecting and retargeting, all markets"
ROI = {"tv": (2, 0.1), "search": (4, 0.2)} | dict.fromkeys(("radio", "print", LONG), (0.01, 0.1))
REMEDY = "To learn more, vary its spend"


@pytest.fixture(scope="module")
def result():
    groups, table = media_fit(0, ROI)
    return run_gate(groups, MEDIA, data=table, baseline=groups)


def fleet_of(result, size):
    (trace,) = result.traces
    fits = (replace(trace, info=replace(trace.info, name=f"<fit {i}>")) for i in range(size))
    return replace(result, traces=tuple(fits))


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_one_order_and_each_remedy_once(result, format):
    text = " ".join(render(result, format).split())
    marks = ("3 of 5 channels", "Against the baseline", "backed by", "What to do next", "RV is")
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)
    assert text.count(REMEDY) == 1


def test_the_reason_gives_the_share_of_spend(result):
    spend = media_fit(0, ROI)[1][list(ROI)].sum()
    share = spend[["radio", "print", LONG]].sum() / spend.sum()
    reason = f"3 of 5 channels ({share:.0%} of spend) fail on strength of evidence."
    assert overview.why(result) == reason
    assert overview.why(fleet_of(result, 2)) == "2 of 2 fits are blocked: <fit 0>, <fit 1>."
    assert overview.why(run_gate(linear_fit())) == "Every check that ran passed."


def test_the_channel_table_fits_and_has_the_largest_spend_first(result):
    lines = render(result).splitlines()
    assert max(map(len, lines)) <= 100
    rows = lines[lines.index("  Channels") + 2 :][: len(ROI)]
    spend = media_fit(0, ROI)[1][list(ROI)].sum().sort_values(ascending=False)
    assert [row.split()[0] for row in rows] == [name.split()[0] for name in spend.index]


def test_a_check_is_named_once_among_what_blocks(result):
    assert render(result).partition("Blocked by")[2].count("robustness.fragile") == 1


def test_the_tables_of_statistics_wait_for_verbose(project):
    save(linear_fit(), project.path / "fit.nc")
    assert "contraction" not in project.run("--mmm-trace=fit.nc").text
    assert "contraction" in project.run("--mmm-trace=fit.nc", "-vv").text


def test_evidence_that_went_unjudged_is_named_although_its_group_passed():
    result = run_gate(media_fit()[0], MEDIA)
    assert any(f.group == "plausibility" and f.status == "pass" for f in result.findings)
    for format in ("text", "markdown", "html"):
        line = " ".join(render(result, format).split()).partition("Skipped, for want")[2]
        assert "plausibility.roi" in line.partition(". ")[0]
    assert "design.copies" not in " ".join(terminal.summary(result))


def test_markdown_folds_the_detail(result):
    for shown in (result, fleet_of(result, 20), fleet_of(result, 200)):
        text = render(shown, "markdown")
        assert len(text.partition("<details")[0].splitlines()) <= 40
        assert text.count("<details>") == text.count("</details>") > 0
        assert "<fit" not in text


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_this_and_earlier_reports_are_known_as_ours(result, format, tmp_path):
    earlier = {
        "markdown": "## ✅ MMM gate passed\n\nFindings: 3 passed.",
        "html": "\n<!DOCTYPE html>\n<html><head><title>MMM gate passed</title>",
    }
    for text in (render(result, format), earlier[format]):
        (tmp_path / "report").write_text(text, "utf-8")
        assert is_ours(tmp_path / "report", format)


def test_too_many_pictures_leave_the_most_important(result, monkeypatch):
    def section(title, size, is_key=False):
        return Section(title, "", (Histograms(title, "", {}),) * size, is_key)

    monkeypatch.setattr(html.plots, "draw", lambda _: "<svg/>")
    view = View(sections=(section("many", 100), section("few", 2), section("key", 1, True)))
    one = replace(result, traces=(replace(result.traces[0], views={"own": view}),))
    for shown, counts in ((one, [1, 2, 37]), (fleet_of(one, 20), [20, 0, 20])):
        page = render(shown, "html")
        assert [page.count(f"<figcaption>{title}") for title in ("key", "few", "many")] == counts


def test_multiples_of_one_coefficient_are_one_offender():
    groups, rng = linear_fit(), np.random.default_rng(0)
    slow, slower = (
        xr.DataArray(chains(rng, (4, 400), rho), dims=("chain", "draw")) for rho in (0.9, 0.99)
    )
    groups["posterior"]["holiday"] = slower * xr.DataArray([1, 0.3, 2, 5, 7], dims="year")
    groups["posterior"]["trend"] = slow
    message = found(run_gate(groups), "mcmc.ess").message
    assert (message.count("holiday"), message.count("trend")) == (1, 1)
    assert "6 of 9 quantities" in message


def test_a_correlation_is_not_given_to_fifteen_digits():
    groups, table = media_fit()
    table["search"] = table["tv"] + np.random.default_rng(0).normal(0, 1e-7, len(table))
    message = found(run_gate(groups, MEDIA, data=table), "design.vif", "tv").message
    assert "closest to search (absolute correlation over 0.999)" in message
