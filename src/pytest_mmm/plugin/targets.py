"""Which traces a test judges: its marker's, the option's, its fixture's or the policy's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import pytest

from pytest_mmm.errors import PolicyError, TraceError
from pytest_mmm.plugin import markers
from pytest_mmm.plugin.sources import Target, locate_all
from pytest_mmm.policy.parsing import anchored, overridden
from pytest_mmm.policy.tables import Policy

if TYPE_CHECKING:
    from pytest_mmm.plugin.run import Run

CASE = "_mmm_case"
SOURCE = "mmm_source"


@dataclass(frozen=True)
class Case:
    """One run of a test that is repeated for several traces or channels."""

    target: Target | None = None
    channel: str | None = None


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def case_of(item: pytest.Item) -> Case:
    case: Case = _parameters(item).get(CASE, Case())
    return case


def source_fixture(node: pytest.Item) -> pytest.FixtureDef[Any] | None:
    """The user's override of `mmm_source` that this test sees."""
    place: Any = node if pytest.version_tuple >= (8, 1) else node.nodeid
    found = node.session._fixturemanager.getfixturedefs(SOURCE, place) or ()
    return found[-1] if len(found) > 1 else None


def _targets(run: Run, source: object, name: str) -> list[Target]:
    many: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not many:
        raise PolicyError("The list of traces is empty.", "Name at least one.")
    if all(isinstance(one, str | os.PathLike) for one in many):
        return run.sources.located(locate_all(many, run.config.rootpath))
    return [Target(source, name)]


def _marked(run: Run, node: pytest.Item) -> list[Target]:
    given = [
        kwargs["trace"]
        for kwargs in markers.groups_of(node).values()
        if kwargs.get("trace") is not None
    ]
    found = [_targets(run, source, node.name) for source in given]
    if any(other != found[0] for other in found):
        raise PolicyError(
            "This test's markers name different traces.", "Give each trace a test of its own."
        )
    return found[0] if found else []


def _declared(run: Run) -> list[Target]:
    """With --mmm-optional, a trace that the policy names may be absent."""
    try:
        return run.declared
    except TraceError:
        if run.config.getoption("--mmm-optional"):
            return []
        raise


def known_targets(run: Run, node: pytest.Item) -> list[Target] | None:
    """None where only `mmm_source` can tell, once the test runs."""
    if (target := case_of(node).target) is not None:
        return [target]
    if found := _marked(run, node) or run.given:
        return found
    return None if source_fixture(node) or SOURCE in _parameters(node) else _declared(run)


def fixture_name(item: pytest.Item) -> str:
    """A name for the object that `mmm_source` gives, the same in every process."""
    fixture = source_fixture(item)
    home = PurePath(fixture.func.__module__.replace(".", "/")).name if fixture else "conftest"
    name = "fit" if home == "conftest" else home.removeprefix("test_")
    if SOURCE not in _parameters(item):
        return name
    value = _parameters(item)[SOURCE]
    return f"{name}-{value if isinstance(value, str | int) else item.callspec.indices[SOURCE]}"  # type: ignore[attr-defined]


def resolve(run: Run, item: pytest.Item) -> list[Target]:
    targets = known_targets(run, item)
    if targets is None:
        source = item._request.getfixturevalue(SOURCE)  # type: ignore[attr-defined]
        targets = _declared(run) if source is None else _targets(run, source, fixture_name(item))
    if targets:
        return targets
    if run.config.getoption("--mmm-optional"):
        pytest.skip("no trace is given, and --mmm-optional allows that")
    raise TraceError(
        "No trace is given, so nothing can be checked.",
        "Pass --mmm-trace=PATH, set trace in [tool.mmm], or override the mmm_source fixture. "
        "--mmm-optional skips these tests in local runs.",
    )


def marked_policy(run: Run, item: pytest.Item, group: str) -> Policy:
    """The policy with the marker's arguments on top. Each channel's test judges only it."""
    arguments = {
        key: value for key, value in markers.groups_of(item)[group].items() if key != "trace"
    }
    if isinstance(holdout := arguments.get("holdout"), str | os.PathLike):
        arguments["holdout"] = anchored(os.fspath(holdout), run.config.rootpath)
    if group == "robustness" and (channel := case_of(item).channel):
        arguments["channels"] = [channel]
    return overridden(run.policy, group, arguments, f"{item.nodeid}, {markers.name_of(group)}")
