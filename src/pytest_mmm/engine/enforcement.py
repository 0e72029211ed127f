"""What is enforced: which groups run, and which of their findings may block."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from pytest_mmm import registry
from pytest_mmm.errors import PolicyError
from pytest_mmm.findings import Finding
from pytest_mmm.groups import ENFORCED_BY_DEFAULT
from pytest_mmm.groups.base import Check, Group
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import suggest


class Rule(NamedTuple):
    """A group that is enforced `whole`, or else only where a limit or a gross fault says so."""

    group: str
    whole: bool = True
    gross_faults: bool = False


class Demand(NamedTuple):
    """How one check is enforced."""

    whole: bool
    gross_faults: bool
    limits: tuple[str, ...]
    """Those that the user wrote for every subject."""
    channels: dict[str, tuple[str, ...]]
    """Those written for one channel."""
    subjects: tuple[str, ...]
    mild_cases: tuple[str, ...] = ()

    @property
    def is_asked_for(self) -> bool:
        """Whether a check that can't run at all blocks."""
        return bool(self.whole or self.limits or self.channels or self.subjects)

    @property
    def written(self) -> list[str]:
        """Every limit that the user wrote for it."""
        return [key for keys in (self.limits, *self.channels.values()) for key in keys]

    def covers(self, finding: Finding) -> bool:
        if self.whole or self.limits:
            return True
        if finding.subject is not None:
            return finding.subject in self.channels or finding.subject in self.subjects
        is_mild = finding.status != "fail" or finding.case in self.mild_cases
        return self.gross_faults and not is_mild


def demand(
    check: Check,
    group: Group[Any, Any],
    rule: Rule,
    policy: Policy,
    channels: Collection[str] | None,
) -> Demand:
    """`channels` are the trace's, if they are known. A fleet's policy may name others too."""
    if check.warns_only:
        return Demand(False, False, (), {}, ())
    written = policy.limits.get(group.limits, {})
    by_channel = [key for key in check.reads if key in group.limits.BY_CHANNEL]
    own = {
        name: keys
        for name, limits in policy.channels.items()
        if (channels is None or name in channels)
        and (keys := tuple(key for key in by_channel if key in limits))
    }
    return Demand(
        rule.whole,
        rule.gross_faults and check.finds_gross_faults,
        tuple(key for key in check.reads if written.get(key) is not None),
        own,
        tuple(check.subjects(policy)),
        check.mild_cases,
    )


def is_binding(rule: Rule, policy: Policy) -> bool:
    """Whether anything in the group could block, so that a pass must have run it."""
    group = registry.groups()[rule.group]
    demands = [demand(check, group, rule, policy, None) for check in group.checks]
    return rule.whole or any(found.is_asked_for or found.gross_faults for found in demands)


def rules(
    policy: Policy, has_baseline: bool, marked: Collection[str] = (), *, with_defaults: bool = True
) -> list[Rule]:
    """A rule for each group that can run. `marked` are the groups that markers name."""
    named = {*(policy.enforce or ()), *marked}
    keeps_defaults = with_defaults and named.isdisjoint(ENFORCED_BY_DEFAULT)
    if keeps_defaults:
        named.update(ENFORCED_BY_DEFAULT)
    return [
        Rule(name, whole=name in named or group.record is not None, gross_faults=keeps_defaults)
        for name, group in registry.groups().items()
        if group.record is None or has_baseline or name in named
    ]


def idle_limits(policy: Policy, running: Collection[str]) -> list[str]:
    """The limits that the user wrote for groups that can't run without a baseline."""
    idle = [group for name, group in registry.groups().items() if name not in running]
    demands = [demand(c, g, Rule(g.name, False), policy, None) for g in idle for c in g.checks]
    return list(dict.fromkeys(key for one in demands for key in one.written))


def require_known_names(policy: Policy) -> None:
    """A conftest may add checks after the policy is read, so parsing can't vouch for these."""
    groups = registry.groups()
    for name in policy.enforce or ():
        if name not in groups:
            raise PolicyError(f"enforce lists an unknown group, {name!r}.", suggest(name, groups))
    names = [*groups, *(check.name for group in groups.values() for check in group.checks)]
    for waiver in policy.waivers:
        if waiver.check not in names:
            raise PolicyError(
                f"A waiver names an unknown check, {waiver.check!r}.", suggest(waiver.check, names)
            )
