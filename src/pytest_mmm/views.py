"""How a group asks to be shown: lines, tables and figures that every reporter understands."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

Numbers = list[float]

# These keep a figure legible and small, however large the fit.
MAX_PLOTTED_ROWS = 20
MAX_POINTS = 400

# The title of the table that every report opens with. Other tables belong to the detail.
CHANNELS = "Channels"
IN_SDS = "The change, as a multiple of the old figure's uncertainty (standard deviation)."


class Plot(Struct, frozen=True, tag=True):
    caption: str


class Intervals(Plot, frozen=True):
    """For each name, one or two series of (low, middle, high), by their labels. NaN has no dot."""

    axis: str
    names: list[str]
    series: dict[str, list[Numbers]]
    marks: dict[str, Numbers] = {}
    """Under a label, a value to mark for each name."""


class Curve(Plot, frozen=True):
    """A line in its band over `x`, and one labelled point on it."""

    axes: tuple[str, str]
    x: Numbers
    line: Numbers
    band: tuple[Numbers, Numbers]
    point_label: str
    point: tuple[float, float]


class Bars(Plot, frozen=True):
    """Shares from 0 to 1, each with its limit and a dot. A NaN has no dot."""

    axis: str
    names: list[str]
    values: Numbers
    alarming: list[bool]
    limits: Numbers
    dot_label: str
    dots: Numbers


class Contours(Plot, frozen=True):
    """Shares over a square grid of shares, with labelled points on its diagonal."""

    axes: tuple[str, str]
    grid: Numbers
    heights: list[Numbers]
    levels: Numbers
    alarming_level: float
    points: dict[str, float]


class Histograms(Plot, frozen=True):
    """One or two series of (heights, edges), by their labels. The last is in front."""

    axis: str
    series: dict[str, tuple[Numbers, Numbers]]


class Lines(Plot, frozen=True):
    """Lines with a value at every `step`, and marks at (x, y)."""

    axis: str
    step: int
    lines: list[Numbers]
    mark_label: str
    marks: tuple[Numbers, Numbers]


class Band(Plot, frozen=True):
    """A line in its band, and dots, over periods. `labels` are those of the three."""

    periods: list[str]
    labels: tuple[str, str, str]
    line: Numbers
    band: tuple[Numbers, Numbers]
    dots: Numbers


Figure = Intervals | Curve | Bars | Contours | Histograms | Lines | Band


@dataclass(frozen=True)
class Section:
    """Figures under a title, with a sentence on how to read them."""

    title: str
    guide: str
    figures: tuple[Figure, ...]
    is_key: bool = False
    """Key sections come first, and are the last to be left out."""


@dataclass(frozen=True)
class Columns:
    """Cells by channel and heading. Groups that give the same `title` share one table."""

    title: str
    cells: dict[str, dict[str, str]]
    detail: str = ""
    """Follows the title."""
    labels: dict[str, str] = field(default_factory=dict)
    """What to show in place of a channel's name."""
    has_verdicts: bool = True
    """False for figures that no check judges."""
    is_words: bool = False
    """Words follow a table's figures, and are aligned to the left."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What each heading means, in plain words."""
    footnote: str = ""


@dataclass(frozen=True)
class Doubt:
    """What a finding means for someone who is no statistician, and what would settle it."""

    meaning: str
    cure: str = ""
    is_grave: bool = False
    """No figure that it concerns can be relied on, even where the finding doesn't block."""
    cleared_by: str | None = None
    """A check whose pass shows that a channel is untouched by such a finding on something else.

    It clears no finding that blocks, is grave or has a `case`.
    """


@dataclass(frozen=True)
class View:
    """A group's part of the readable reports. Any of it may be left out."""

    lines: dict[str, str] = field(default_factory=dict)
    """Its main figures, each line under a label."""
    notes: tuple[str, ...] = ()
    caveat: str | None = None
    """What a pass doesn't say. It is shown once, however many traces there are."""
    tables: tuple[Columns, ...] = ()
    sections: tuple[Section, ...] = ()
    properties: dict[str, object] = field(default_factory=dict)
    """For JUnit."""
    phase: str = ""
    topic: str = ""
    """What the group judges. It completes "The fit fails on"."""
    is_about_change: bool = False
    """Its notes and tables stand under "What changed"."""
    spend_shares: dict[str, float] = field(default_factory=dict)
    vouches: dict[str, Doubt | None] = field(default_factory=dict)
    """For each channel whose evidence it weighed: None if that holds, or else why it doesn't."""
    doubts: Mapping[str, Doubt | None] = field(default_factory=dict)
    """By check. None marks a check whose findings don't bear on any channel's figures."""


def figures_of(record: object, *names: str, subject: str | None = None) -> dict[str, object]:
    """Some of a report's fields as a view's `properties`."""
    suffix = "" if subject is None else f"[{subject}]"
    return {f"{name}{suffix}": getattr(record, name) for name in names}
