"""What differs between two snapshots, and so may have moved the answers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_mmm.baseline.overlap import Overlap, Values
from pytest_mmm.baseline.snapshot import Description, Series, Snapshot
from pytest_mmm.text import count, listing, number

_MOST_NAMES = 8
_MOST_CHARACTERS = 240


class Change(NamedTuple):
    """A sentence. `in_full` is the same with its old and new values, where there are any."""

    brief: str
    in_full: str = ""

    def __str__(self) -> str:
        return self.in_full or self.brief


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."


def _membership(what: str, old: Collection[str], new: Collection[str]) -> Iterator[Change]:
    for fate, names in (("dropped", set(old) - set(new)), ("added", set(new) - set(old))):
        if names:
            yield Change(f"{what} {fate}: {listing(sorted(names), most=_MOST_NAMES)}.")


def _of_the_model(old: Description, new: Description) -> Iterator[Change]:
    for key in sorted(old.settings.keys() & new.settings.keys()):
        then, now = old.settings[key], new.settings[key]
        if then != now:
            brief = f"The {key} changed"
            yield Change(f"{brief}.", f"{brief} from {_cut(then)} to {_cut(now)}.")
    if old.controls is not None and new.controls is not None:
        yield from _membership("Controls", old.controls, new.controls)
    yield from _membership("Calibration with lift tests", old.lift_tests, new.lift_tests)
    if others := [
        c for c, tests in new.lift_tests.items() if old.lift_tests.get(c, tests) != tests
    ]:
        yield Change(f"The lift tests of {listing(others, most=_MOST_NAMES)} changed.")
    yield from _membership("Settings in the save", old.settings, new.settings)
    if old.variables and new.variables:
        yield from _membership("Variables in the posterior", old.variables, new.variables)


def _of_prior_draws(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    def differs(cell: str) -> bool:
        pairs = zip(old.prior_quantiles[cell], new.prior_quantiles[cell], strict=False)
        # A constant's range has no width, and a baseline keeps only some of its digits.
        gaps = [(max(then[0], now[0]), min(then[1], now[1])) for then, now in pairs]
        return any(start > end and not np.isclose(start, end) for start, end in gaps)

    if cells := [c for c in new.prior_quantiles if c in old.prior_quantiles and differs(c)]:
        yield Change(f"The prior of {listing(cells, most=_MOST_NAMES)} changed, by its draws.")


def _span(periods: Sequence[str]) -> str:
    ends = periods[0] if len(periods) == 1 else f"{periods[0]} to {periods[-1]}"
    return f"{count(len(periods), 'period')} ({ends})"


def _of_periods(old: Series, new: Series, shared: Overlap) -> Iterator[Change]:
    if shared.fault:
        yield Change(shared.fault.cause)
    elif shared.is_partial:
        for fate, series, kept in (("Dropped", old, shared.old), ("Added", new, shared.new)):
            if periods := np.delete(series.periods, kept).tolist():
                yield Change(f"{fate} {_span(periods)}.")


def factors(old: Series, new: Series, shared: Overlap) -> tuple[float | None, float | None]:
    """Those common to all spend, and to the whole target."""
    spends = [(old.spend.get(name), values) for name, values in new.spend.items()]
    return shared.common_factor(*spends), shared.common_factor((old.target, new.target))


def _of_values(old: Series, new: Series, shared: Overlap) -> Iterator[Change]:
    spend_factor, target_factor = factors(old, new, shared)
    for what, factor in (("All spend", spend_factor), ("The target", target_factor)):
        if factor is not None:
            yield Change(
                f"{what} is {number(factor, 1)} times the baseline's in every shared period."
            )
    series: dict[str, tuple[Values, Values]] = {}
    if target_factor is None:
        series["the target"] = (old.target, new.target)
    if spend_factor is None:
        series |= {f"the spend of {c}": (old.spend.get(c), now) for c, now in new.spend.items()}
    series |= {name: (old.inputs.get(name), now) for name, now in new.inputs.items()}
    revised = {name: at for name, pair in series.items() if (at := shared.revised(*pair)).size}
    if revised:
        positions = shared.new[np.unique(np.concatenate(list(revised.values())))]
        periods, names = [new.periods[i] for i in positions], list(revised)
        yield Change(f"Values differ in {_span(periods)}: {listing(names, most=_MOST_NAMES)}.")


def _versions(snapshot: Snapshot) -> str:
    named = [f"{name} {version}".strip() for name, version in snapshot.libraries.items()]
    return listing(named) or "none"


def data_differ(old: Snapshot, new: Snapshot) -> bool:
    """As far as is known: a file that holds no data has no fingerprint."""
    known = old.data_fingerprint and new.data_fingerprint
    return bool(known) and old.data_fingerprint != new.data_fingerprint


def between(old: Snapshot, new: Snapshot, shared: Overlap) -> list[Change]:
    """The model first, then the data, then the libraries."""
    found = list(_of_the_model(old.model, new.model)) if old.model and new.model else []
    found += _of_prior_draws(old, new)
    found += _membership("Channels", old.channels, new.channels)
    of_data = list(_of_periods(old.by_period, new.by_period, shared))
    if old.geos == new.geos:
        of_data += _of_values(old.by_period, new.by_period, shared)
    elif old.by_period.target and new.by_period.target:
        of_data += _membership("Geos", old.geos, new.geos)
    has_the_same_columns = (
        old.by_period.inputs.keys() == new.by_period.inputs.keys() or not old.model
    )
    if data_differ(old, new) and not of_data and has_the_same_columns:
        of_data.append(Change("The data differ from the baseline's."))
    found += of_data
    if old.libraries != new.libraries:
        versions = f"{_versions(old)} then, and {_versions(new)} now"
        found.append(Change(f"The library versions differ: {versions}."))
    return found
