"""From a command line, pytest's or our own, to a gate. What is wrong is refused at once."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from pytest_mmm import options, outputs
from pytest_mmm.engine.baselines import require_snapshot
from pytest_mmm.engine.gate import Gate
from pytest_mmm.engine.policies import Home, Policies
from pytest_mmm.engine.traces import Target
from pytest_mmm.errors import PolicyError
from pytest_mmm.io.locations import locate_one
from pytest_mmm.spelling import respelt
from pytest_mmm.text import listing


def open_gate(
    parsed: Namespace, here: Path, pointed: Sequence[Path], shared_folder: Path | None = None
) -> tuple[Gate, list[Target]]:
    """The gate, and the traces that the command line names."""
    reports, paths = options.reports(parsed, here), options.paths(parsed, options.PATHS, here)
    for name in (*options.PATHS, *options.REPORTS, *options.TEXTS):
        if getattr(parsed, f"mmm_{name}") == "":
            cause = respelt(f"--mmm-{name} is empty.")
            raise PolicyError(cause, "Is a variable in the command unset?")
    outputs.require_distinct([*reports.values(), *map(Path, filter(None, [paths.get("baseline")]))])
    policies = Policies(paths.pop("policy", None), pointed, paths)
    gate = Gate(
        policies,
        update_baseline=parsed.mmm_update_baseline,
        accept=parsed.mmm_accept,
        since=parsed.mmm_since,
        pictures="html" in reports,
        shared_folder=shared_folder,
    )
    given = gate.traces.of(parsed.mmm_trace, policies.main, here, "") if parsed.mmm_trace else []
    for target in given:
        target.require_exists()
        if baseline := gate.baselines.to_update(target.home):
            require_snapshot(baseline)
    for name in paths.keys() & {"prior", "data"}:
        locate_one(paths[name]).require_exists()
    return gate, given


def declared(gate: Gate, home: Home, *, is_optional: bool) -> list[Target]:
    """The traces that a policy names. Where they are optional, those absent are excused."""
    named = gate.traces.declared(home)
    if absent := [target for target in named if is_optional and not target.exists]:
        gate.ledger.excuse(f"{listing([target.info.source for target in absent])} is absent")
    return [target for target in named if target not in absent]
