"""What a notebook shows, and what an editor completes."""

import inspect
import re

import pandas as pd
import pytest
from synthetic import FAILING, linear_fit

import pytest_mmm
from pytest_mmm import Diagnostics, LeaveOut, WithControl, registry, run_gate
from pytest_mmm.diagnostics.base import POLICY

NAME = "<img src=x>"


def test_a_result_is_short_and_names_what_blocks():
    result = run_gate(FAILING)
    (trace,) = result.traces
    first = next(finding for finding in result.findings if finding.blocks)
    for shown in (result, trace):
        assert f"failing: BLOCKED by {first.check}" in repr(shown)
        assert f"<td>{first.check}</td>" in shown._repr_html_().partition("<details")[0]
    assert max(len(repr(shown)) for shown in (result, trace, *trace.reports.values())) < 1000


def test_views_are_escaped_and_bring_no_style():
    fit = linear_fit(2, {NAME: (0.02, 0.1), "tv": (2, 0.1)})
    result, rows = run_gate(fit), pd.DataFrame({"channel": [NAME] * 500, "roi": 1.25})
    what_ifs = LeaveOut(rows, rows, 0.1, 1), WithControl(1.0, 0.1, rows, 0.1)
    for shown in (result, *result.traces, Diagnostics(fit).robustness_report(), *what_ifs):
        html = shown._repr_html_()
        assert "&lt;img src=x&gt;" in html
        assert not re.search("<img|<script|<style|style=", html)
    assert "<td>1.250</td>" in html
    assert "450 more" in html
    assert "channels=<500 rows>" in repr(what_ifs[1])


def test_diagnostics_show_their_methods():
    with Diagnostics(FAILING) as diagnostics:
        assert repr(diagnostics).endswith("failing.nc>")
        assert "<td>roi_summary()</td>" in diagnostics._repr_html_()


@pytest.mark.parametrize("name", [n for n in dir(Diagnostics) if not n.startswith("_")])
def test_a_methods_keywords_are_its_groups_limits(name):
    method, groups = getattr(Diagnostics, name), registry.groups()
    parameters = inspect.signature(method).parameters
    group = groups.get(name.partition("_")[0].replace("roi", "plausibility"))
    limits = set(group.limits.__struct_fields__ if group else ())
    from_policy = {key for key, parameter in parameters.items() if parameter.default is POLICY}
    assert from_policy == limits - {"holdout", "variables"}
    assert limits <= parameters.keys()
    assert method.__doc__


def test_a_keyword_that_is_left_out_keeps_the_policys_value(groups):
    diagnostics = Diagnostics(groups, {"robustness": {"q": 0.5, "channels": ["tv"]}})
    kept, changed = diagnostics.robustness_report(), diagnostics.robustness_report(channels=None)
    assert (kept.q, len(kept.channels), changed.q) == (0.5, 1, 0.5)
    assert len(changed.channels) > 1
    assert diagnostics.robustness_report(q=1).q == 1


def test_public_names_are_listed_and_documented():
    assert set(pytest_mmm.__all__) <= set(dir(pytest_mmm))
    for name in pytest_mmm.__all__:
        if inspect.isclass(found := getattr(pytest_mmm, name)) or inspect.isfunction(found):
            # A dataclass with no docstring is given its signature for one.
            assert not (found.__doc__ or f"{name}(").startswith(f"{name}("), name
