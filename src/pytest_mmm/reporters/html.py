"""One page that works offline: first for whoever owns the budget, then for the modeller."""

from __future__ import annotations

import base64
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files

import jinja2
from markupsafe import Markup

from pytest_mmm import text
from pytest_mmm.findings import BLOCKING
from pytest_mmm.reporters import digest, overview, plots, reliance, tables
from pytest_mmm.results import GateResult, TraceResult, blocked_first
from pytest_mmm.views import Figure, Section

# These bound the page's size and the time to draw it, however many fits and channels there are.
MAX_PICTURES = 40
MAX_ROWS, MIN_ROWS = 500, 3
_LISTS = {
    "What blocks": BLOCKING,
    "Waived": ("waived",),
    "Warnings": ("warn",),
    "Known": ("known",),
    "Passed and skipped": ("pass", "skipped"),
}


def _uri(figure: Figure) -> Markup:
    # As an image, the SVG can neither run a script nor disturb the page's styles.
    encoded = base64.b64encode(plots.draw(figure).encode()).decode()
    return Markup(f"data:image/svg+xml;base64,{encoded}")


def _sections(trace: TraceResult) -> list[Section]:
    """Groups run from the sampler to the answers, and a reader wants the answers first."""
    views = reversed(trace.views.values())
    found = (section for view in views for section in view.sections if section.figures)
    return sorted(found, key=lambda section: not section.is_key)


def _within(sections: Sequence[Section], room: int) -> list[Section]:
    """Every section gets its first picture before any gets its second."""
    turns = sorted((turn, i) for i, s in enumerate(sections) for turn in range(len(s.figures)))
    kept = Counter(index for _, index in turns[:room])
    return [replace(s, figures=s.figures[: kept[i]]) for i, s in enumerate(sections) if kept[i]]


def _size(sections: Sequence[Section]) -> int:
    return sum(len(section.figures) for section in sections)


def _fits(result: GateResult, most: int) -> Iterator[dict[str, object]]:
    room, traces = MAX_PICTURES, blocked_first(result)
    for index, trace in enumerate(traces):
        sections = _sections(trace)
        shown = _within(sections, math.ceil(room / (len(traces) - index)))
        room -= _size(shown)
        found = {title: digest.items(trace.findings, kinds) for title, kinds in _LISTS.items()}
        yield {
            "trace": trace,
            "reliance": reliance.of(trace, result),
            "changes": tables.of_changes(trace, most),
            "channels": tables.of_channels(trace, most),
            "tables": tables.of_detail(trace, most),
            "lists": {
                title: (digest.first_of_each(items, most), len(items))
                for title, items in found.items()
            },
            "sections": shown,
            "pictures_left_out": _size(sections) - _size(shown),
        }


def render(result: GateResult) -> str:
    most = max(MIN_ROWS, MAX_ROWS // max(1, len(result.traces)))
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda name: files(__package__).joinpath(name).read_text("utf-8")
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: digest.printable(value[:5000]) if type(value) is str else value,
    )
    environment.globals |= {"digest": digest, "overview": overview, "text": text, "uri": _uri}
    return environment.get_template("report.html").render(
        result=result,
        accepts=tables.accepts(result, most),
        fits=list(_fits(result, most)),
        steps=overview.steps(result)[:MAX_ROWS],
    )
