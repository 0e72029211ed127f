"""One page that works offline: the verdict first, then the pictures behind it."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from pytest_mmm.findings import BLOCKING, GateResult, TraceResult
from pytest_mmm.reporters import digest, plots
from pytest_mmm.text import number

# These bound the page's size and the time to draw it, however many fits and channels there are.
MAX_PICTURES = 40
MAX_PLOTTED_ROWS = 20
MAX_ROWS = 2000


@dataclass(frozen=True)
class Picture:
    caption: str
    draw: Callable[[], str]

    @property
    def uri(self) -> Markup:
        # As an image, the SVG can neither run a script nor disturb the page's styles.
        return Markup(
            "data:image/svg+xml;base64," + base64.b64encode(self.draw().encode()).decode()
        )


@dataclass(frozen=True)
class Section:
    title: str
    guide: str
    pictures: list[Picture]


def _returns(trace: TraceResult) -> Iterator[Picture]:
    changes = [
        row for row in trace.reports.get("regression", {}).get("channels", ()) if row["measure"]
    ]
    changes.sort(key=lambda row: -abs(row["change"] or 0))
    for measure in dict.fromkeys(row["measure"] for row in changes):
        rows = [row for row in changes if row["measure"] == measure][:MAX_PLOTTED_ROWS]
        series = {"baseline": "old", "this fit": "new"}
        yield Picture(
            f"Before and after: {measure}", partial(plots.intervals, rows, series, measure)
        )
    rows = [
        row
        for row in trace.reports.get("plausibility", {}).get("channels", ())
        if row["roi"] is not None
    ]
    if rows and not changes:
        yield Picture(
            "ROI", partial(plots.intervals, rows[:MAX_PLOTTED_ROWS], {"this fit": "roi"}, "ROI")
        )


def _robustness(trace: TraceResult) -> Iterator[Picture]:
    rows = [
        r for r in trace.reports.get("robustness", {}).get("channels", ()) if r["robustness_value"]
    ]
    rows.sort(key=lambda row: row["robustness_value"])
    statuses = digest.statuses_by_subject(trace, ["robustness"])
    passed = {channel for channel, status in statuses.items() if status == "pass"}
    if rows:
        yield Picture(
            "Robustness values against their limit",
            partial(plots.robustness_values, rows[:MAX_PLOTTED_ROWS], passed),
        )
        caption = (
            f"Share of the effect left after confounding, for {rows[0]['channel']}, the weakest"
        )
        yield Picture(caption, partial(plots.sensitivity_contour, rows[0]))


def _sections(trace: TraceResult) -> list[Section]:
    data = trace.pictures
    priors = [
        Picture(p["channel"], partial(plots.prior_and_posterior, p))
        for p in data.get("priors", ())
        if p["posterior"]
    ]
    chains = [
        Picture(
            f"{p['label']}: R-hat {number(p['r_hat'], digits=4)}, ESS {number(p['ess'])}",
            partial(plots.chains, p),
        )
        for p in data.get("chains", ())
    ]
    fitted = [
        Picture(
            p["series"] or "The target",
            partial(plots.fitted, p),
        )
        for p in data.get("fitted", ())
    ]
    sections = [
        Section("Returns", "Posterior means, with 90% intervals.", list(_returns(trace))),
        Section(
            "Robustness",
            "How much of the unexplained variance in both spend and target a hidden confounder "
            "would "
            "need to erase the effect. Red bars are channels that did not pass.",
            list(_robustness(trace)),
        ),
        Section(
            "Prior against posterior",
            "The data should leave the posterior much narrower than the prior. Each is scaled to "
            "its peak, and the weakest come first.",
            priors,
        ),
        Section(
            "Sampler",
            "The quantities that mixed worst, a line for each chain. The lines should overlap as "
            "one even band.",
            chains,
        ),
        Section(
            "Fitted against observed",
            "About nine points in ten should lie inside the band. The worst-fitted geos come "
            "first.",
            fitted,
        ),
    ]
    return [section for section in sections if section.pictures]


def render(result: GateResult) -> str:
    traces, room = [], MAX_PICTURES
    most = max(10, MAX_ROWS // max(1, len(result.traces)))
    for trace in digest.blocked_first(result):
        sections = _sections(trace)
        needed = sum(len(section.pictures) for section in sections)
        room -= needed
        groups = {
            "What blocks": BLOCKING,
            "Waived": ["waived"],
            "Warnings": ["warn"],
            "Passed and skipped": ["pass", "skipped"],
        }
        found = {
            title: digest.items(trace.findings, statuses) for title, statuses in groups.items()
        }
        traces.append(
            {
                "result": trace,
                "lists": {
                    title: (digest.first_of_each(items, most // 4), len(items))
                    for title, items in found.items()
                },
                "tables": digest.tables(trace, most // 4),
                "sections": sections if room >= 0 else [],
                "pictures_left_out": needed and room < 0,
            }
        )
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: digest.printable(value[:5000]) if type(value) is str else value,
    )
    template = environment.from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    return template.render(result=result, traces=traces, digest=digest)
