"""One page that works offline: the verdict first, then the pictures behind it."""

from __future__ import annotations

import base64
from importlib.resources import files

import jinja2
from markupsafe import Markup

from pytest_mmm.findings import BLOCKING
from pytest_mmm.reporters import digest, plots
from pytest_mmm.results import GateResult, TraceResult
from pytest_mmm.views import Figure, Section

# These bound the page's size and the time to draw it, however many fits and channels there are.
MAX_PICTURES = 40
MAX_ROWS = 2000


def _uri(figure: Figure) -> Markup:
    # As an image, the SVG can neither run a script nor disturb the page's styles.
    encoded = base64.b64encode(plots.draw(figure).encode()).decode()
    return Markup(f"data:image/svg+xml;base64,{encoded}")


def _sections(trace: TraceResult) -> list[Section]:
    """Groups run from the sampler to the answers, and a reader wants the answers first."""
    views = reversed(trace.views.values())
    return [section for view in views for section in view.sections if section.figures]


def render(result: GateResult) -> str:
    traces, room = [], MAX_PICTURES
    most = max(10, MAX_ROWS // max(1, len(result.traces)))
    for trace in digest.blocked_first(result):
        sections = _sections(trace)
        needed = sum(len(section.figures) for section in sections)
        room -= needed
        groups = {
            "What blocks": BLOCKING,
            "Waived": ["waived"],
            "Warnings": ["warn"],
            "Known": ["known"],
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
    return template.render(
        result=result,
        accepts=digest.accepts(result, most // 4),
        traces=traces,
        digest=digest,
        uri=_uri,
    )
