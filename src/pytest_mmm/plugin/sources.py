"""Which traces a test judges: its marker's, the option's, its fixture's or the policy's."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pytest

from pytest_mmm import registry
from pytest_mmm.engine import starting
from pytest_mmm.engine.policies import Home
from pytest_mmm.engine.traces import Target, is_paths
from pytest_mmm.errors import PolicyError, TraceError
from pytest_mmm.plugin import markers
from pytest_mmm.plugin.run import TASKS, Run
from pytest_mmm.policy.parsing import overridden
from pytest_mmm.policy.tables import Policy

CASE = "_mmm_case"
SOURCE = "mmm_source"
# The limit by which a group judges only some channels.
CHANNELS = "channels"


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


def parameter_marks(item: pytest.Item) -> list[pytest.Mark]:
    """The test's own marks that give `mmm_source` its parameters, and nothing else any."""
    return [m for m in item.own_markers if m.name == "parametrize" and m.args[:1] == (SOURCE,)]


def home_of(run: Run, node: pytest.Item) -> Home:
    if node.path not in run.homes:
        run.homes[node.path] = run.gate.policies.for_tests_in(node.path)
    return run.homes[node.path]


def _marked(run: Run, node: pytest.Item) -> list[Target]:
    given = [kwargs.get("trace") for kwargs in markers.groups_of(node).values()]
    traces, root, found = run.gate.traces, run.config.rootpath, []
    for source in (source for source in given if source is not None):
        home = home_of(run, node)
        if is_paths(source):
            found.append(traces.of(source, home, root, ""))
        else:
            found.append([traces.named(source, home, id(source), node.name)])
    if any(other != found[0] for other in found):
        raise PolicyError(
            "This test's markers name different traces.", "Give each trace a test of its own."
        )
    return found[0] if found else []


def declared(run: Run, home: Home) -> list[Target]:
    """The traces that a policy names. With --mmm-optional, they may be absent."""
    if home not in run.declared:
        is_optional = run.config.getoption("--mmm-optional")
        run.declared[home] = starting.declared(run.gate, home, is_optional=is_optional)
    return run.declared[home]


def known_targets(run: Run, node: pytest.Item) -> list[Target] | None:
    """None where only `mmm_source` can tell, once the test runs."""
    if (target := case_of(node).target) is not None:
        return [target]
    if found := _marked(run, node) or run.given:
        return found
    if source_fixture(node) or SOURCE in _parameters(node):
        return None
    return declared(run, home_of(run, node))


def awaited(run: Run, item: pytest.Item) -> Target:
    """Stands for what `mmm_source` will give, under a name that is the same in every process."""
    fixture, parameters = source_fixture(item), _parameters(item)
    module = PurePath(fixture.func.__module__.replace(".", "/")).name if fixture else "conftest"
    name = "fit" if module == "conftest" else module.removeprefix("test_")
    place, index = fixture.baseid if fixture else "", None
    if SOURCE in parameters:
        index = item.callspec.indices[SOURCE]  # type: ignore[attr-defined]
        is_readable = isinstance(parameters[SOURCE], str | int)
        name = f"{name}-{parameters[SOURCE] if is_readable else index}"
        # Two tests may each give the fixture parameters of their own.
        index = parameters[SOURCE] if is_readable else id(parameters[SOURCE])
    home = home_of(run, item)
    return run.gate.traces.named(None, home, (SOURCE, place, index, home), name, f"{place}/{name}")


def resolve(run: Run, item: pytest.Item) -> list[Target]:
    targets = known_targets(run, item)
    if targets is None:
        source = item._request.getfixturevalue(SOURCE)  # type: ignore[attr-defined]
        home, name = (expected := awaited(run, item)).home, expected.name
        if source is None:
            targets = declared(run, home)
        else:
            targets = run.gate.traces.of(source, home, run.config.rootpath, name)
        for target in (target for target in targets if target.home != home):
            # What that policy enforces would have had to be known when tests were collected.
            raise PolicyError(
                f"mmm_source gives {target.info.source}, which lies under another policy, "
                f"{target.home.label}.",
                "Name it in the marker's trace=, or choose a policy with --mmm-policy=PATH.",
            )
    if targets:
        return targets
    if run.config.getoption("--mmm-optional"):
        run.gate.ledger.excuse("Some marked tests have no trace")
        run.gate.ledger.released += [task.duty for task in item.stash.get(TASKS, [])]
        pytest.skip("no trace is given, and --mmm-optional allows that")
    raise TraceError(
        "No trace is given, so nothing can be checked.",
        "Pass --mmm-trace=PATH, set trace in [tool.mmm], or override the mmm_source fixture. "
        "--mmm-optional skips these tests in local runs.",
    )


def marked_policy(item: pytest.Item, policy: Policy) -> Policy:
    """The policy with all the test's markers on top. Each channel's test judges only it."""
    groups, channel = registry.groups(), case_of(item).channel
    for name, keywords in markers.groups_of(item).items():
        kind, where = groups[name].limits, f"{item.nodeid}, {groups[name].marker}"
        arguments = {key: value for key, value in keywords.items() if key != "trace"}
        if channel and CHANNELS in kind.__struct_fields__:
            arguments[CHANNELS] = [channel]
        policy = overridden(policy, kind, arguments, where, item.config.rootpath)
    return policy
