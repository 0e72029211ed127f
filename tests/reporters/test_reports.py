import base64
import csv
import io
import json
import re
from html.parser import HTMLParser
from importlib.resources import files
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from synthetic import FAILING, FITS, HEALTHY, MEDIA, linear_fit, media_fit, save, with_predictions

from pytest_mmm import MmmError, render, run_gate
from pytest_mmm.engine.schema import generate
from pytest_mmm.outputs import Output, write_together
from pytest_mmm.text import number

NAMES = [
    "<b>TV</b>",
    "a|b",
    "=SUM(A1)",
    "[x](http://y)",
    "$a_b$ `c` *d*",
    "::error::x",
    "@all #1",
    "<script>",
    "_a_b_ __c__",
    "##[error]",
]
SCHEMA = json.loads(files("pytest_mmm").joinpath("report.schema.json").read_text())


@pytest.fixture(scope="module")
def awkward():
    roi = dict.fromkeys(NAMES, (0.01, 0.1))
    groups, table = media_fit(0, roi | {"line\nbreak": (2, 0.1)})
    policy = MEDIA | {
        "waivers": [{"check": "robustness", "subject": "a|b", "reason": "<i>geo</i> test"}]
    }
    return run_gate(with_predictions(groups), policy, data=table, baseline=groups, pictures=True)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.replace("\u2060", ""))


def test_names_stay_text_in_html_and_its_pictures(awkward):
    page = Page(render(awkward, "html"))
    assert not page.tags & {"b", "i", "script", "link"}
    assert set(NAMES) <= set(page.texts)
    assert "Reason: <i>geo</i> test" in page.texts
    pictures = [
        ElementTree.fromstring(base64.b64decode(link.removeprefix("data:image/svg+xml;base64,")))
        for link in page.links
    ]
    assert set(NAMES) <= {text for picture in pictures for text in picture.itertext()}


def test_names_stay_text_in_markdown(awkward):
    text = render(awkward, "markdown")
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))
    assert not page.tags & {"b", "i", "script", "a", "code", "em"}
    assert set(NAMES) <= set(page.texts)
    assert "Reason: <i>geo</i> test" in page.texts
    assert "@all" not in text


def test_names_stay_text_in_csv(awkward):
    rows = list(csv.DictReader(io.StringIO(render(awkward, "csv"))))
    assert len(rows) == len(awkward.findings)
    assert not any(row["subject"].startswith(("=", "@")) for row in rows)
    assert set(NAMES) <= {row["subject"].removeprefix("'") for row in rows}
    assert {row["phase"] for row in rows if row["check"].startswith("design")} == {
        "raw_input_screening"
    }
    assert "<i>geo</i> test" in {row["waiver"] for row in rows}


def test_names_are_no_commands_in_a_ci_log(awkward):
    text = render(awkward)
    assert not re.search(r"^\s*::|##\[|^break", text, re.MULTILINE)
    assert "Reason: <i>geo</i> test" in text


@pytest.mark.parametrize("format", ["text", "json", "csv", "markdown", "html"])
def test_every_format_shows_the_caveat(awkward, format):
    assert "doesn't prove causation" in " ".join(
        render(awkward, format).replace("&#39;", "'").split()
    )


def test_json_follows_the_schema(awkward):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert generate() == SCHEMA, "run: python -m pytest_mmm.engine.schema"
    others = (HEALTHY, FAILING, FITS / "meridian_geo_mixed.binpb", FITS / "stan" / "fixed")
    for result in (awkward, *map(run_gate, others)):
        jsonschema.validate(json.loads(render(result, "json"), parse_constant=pytest.fail), SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(awkward.to_dict() | {"traces": [{"name": "fit"}]}, SCHEMA)


def test_html_has_every_kind_of_picture_and_the_verdict_first():
    html = render(run_gate(HEALTHY, baseline=HEALTHY, pictures=True), "html")
    page = Page(html)
    for caption in (
        "Before and after: ROI",
        "Robustness values against their limit",
        "Prior against posterior",
        "Sampler",
        "Fitted against observed",
    ):
        assert caption in page.texts
    assert len(page.links) == 20
    assert html.index("<h1>MMM gate passed") < html.index("<img")
    assert len(html) < 3_000_000


def test_many_findings_stay_within_the_limits():
    result = run_gate(
        linear_fit(effects={f"{'é' * 300}{i}": (0.01, 0.1) for i in range(150)}, draws=60)
    )
    fleet = type(result)(result.traces * 40, "defaults")
    assert len(render(fleet, "markdown").encode()) < 65_536
    assert "Cut to fit" in render(fleet, "markdown")
    assert len(render(result).splitlines()) < 130


def test_junit_carries_the_figures(project):
    save(linear_fit(effects={"<b>&": (2, 0.1)}), project.path / "odd.nc")
    project.run("--mmm-trace=odd.nc", "--junitxml=junit.xml")
    found = {
        p.get("name"): p.get("value")
        for p in ElementTree.parse(project.path / "junit.xml").iter("property")
    }
    reports = project.report["traces"][0]["reports"]
    assert float(found["mmm.mcmc.max_rhat"]) == reports["mcmc"]["max_rhat"]
    assert (
        float(found["mmm.robustness.robustness_value[<b>&]"])
        == reports["robustness"]["channels"][0]["robustness_value"]
    )


def test_reports_are_written_for_an_unreadable_trace(project):
    (project.path / "empty.nc").touch()
    project.run(
        "--mmm-trace=empty.nc",
        "--mmm-html=out/r.html",
        "--mmm-markdown=out/r.md",
        "--mmm-csv=out/r.csv",
    )
    jsonschema.validate(project.report, SCHEMA)
    assert [
        "empty.nc is empty" in path.read_text("utf-8") for path in (project.path / "out").iterdir()
    ] == [True] * 3


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "file").write_text(old := render(run_gate(linear_fit()), "json"))
    monkeypatch.setattr("pathlib.Path.replace", full)
    with pytest.raises(MmmError, match="No space left"):
        write_together([Output(tmp_path / "file", "json", "new")])
    assert [path.read_text() for path in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize(
    ("value", "limit", "shown"),
    [
        (1.010004, 1.01, "1.010004"),
        (399.996, 400, "399.996"),
        (0.0999, 0.1, "0.0999"),
        (1234.4, None, "1,234"),
        (99.97, None, "100"),
    ],
)
def test_rounding_keeps_the_breach_visible(value, limit, shown):
    assert number(value, limit) == shown
