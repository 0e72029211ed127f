"""What a change accepts: how its baselines and policies differ from those before it."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from pytest_mmm.baseline import changes, overlap
from pytest_mmm.baseline import file as baseline_file
from pytest_mmm.baseline.snapshot import Snapshot
from pytest_mmm.engine import baselines, policy_changes
from pytest_mmm.engine.ledger import Ledger
from pytest_mmm.engine.policies import Home
from pytest_mmm.engine.revision import Revision
from pytest_mmm.errors import MmmError
from pytest_mmm.files import is_remote, shorten
from pytest_mmm.numerics.estimates import share_of
from pytest_mmm.policy import toml
from pytest_mmm.results import Acceptance, Known, Move
from pytest_mmm.text import listing

_MEASURES = {"ROI": "roi", "contribution": "contribution", "effect": "effect"}
_MOST_KEYS = 20


def _move(name: str, old: Snapshot | None, new: Snapshot) -> Move | None:
    """By the best measure that either has, so that one which was lost shows as lost."""
    pair = (old and old.channels.get(name), new.channels.get(name))
    for measure, field in _MEASURES.items():
        then, now = (getattr(channel, field, None) for channel in pair)
        if then and now:
            moved = now.mean - then.mean
            shares = share_of(moved, then.mean), share_of(moved, then.sd)
            return Move(name, measure, then.mean, now.mean, *shares)
        if then or now:
            return Move(
                name, measure, then.mean if then else None, now.mean if now else None, None, None
            )
    return None


def _of_known(old: Mapping[str, Known], new: Mapping[str, Known]) -> Iterator[str]:
    fresh: dict[tuple[str, str], list[str]] = {}
    for key, known in new.items():
        if known != old.get(key):
            fate = "Accepted again, at a new figure" if key in old else "Newly known"
            fresh.setdefault((fate, known.reason), []).append(key)
    for (fate, reason), keys in fresh.items():
        yield f"{fate}: {listing(keys, most=_MOST_KEYS)}. Reason: {reason}"
    if gone := [key for key in old if key not in new]:
        yield f"No longer known: {listing(gone, most=_MOST_KEYS)}."


def of_baselines(path: Path, old: Snapshot | None, new: Snapshot, since: str | None) -> Acceptance:
    if old == new:
        return Acceptance(shorten(path), since, ())
    notes = ["It is new."]
    if old is not None:
        shared = overlap.find(old.by_period, new.by_period, same_geos=old.geos == new.geos)
        notes = list(map(str, changes.between(old, new, shared)))
    notes += _of_known(old.known if old else {}, new.known)
    names = dict.fromkeys((*new.channels, *(old.channels if old else ())))
    moves = [move for name in names if (move := _move(name, old, new))]
    # Reports show only so many rows, and a channel that came or went matters most.
    moves.sort(key=lambda move: -abs(float("inf") if move.change is None else move.change))
    return Acceptance(shorten(path), since, tuple(notes), tuple(moves))


def of_updates(written: Mapping[Path, Snapshot]) -> Iterator[Acceptance]:
    for path, new in written.items():
        with suppress(MmmError):  # There is no earlier one that can be read.
            yield of_baselines(path, baseline_file.read(path), new, None)


def _of_baseline(revision: Revision, given: str, written: Mapping[Path, Snapshot]) -> Acceptance:
    path = Path(given)
    label = given if is_remote(given) else shorten(path)
    if is_remote(given) or revision.place_of(path) is None:
        note = "It is outside the repository, so its changes can't be shown."
    elif not baselines.is_snapshot(given):
        if revision.sizes(path) and revision.is_unchanged(path):
            return Acceptance(label, revision.name, ())
        note = "It is new, changed or not in git. Old and new ROI need a .json baseline."
    else:
        text = revision.text(path, baseline_file.MAX_MEGABYTES)
        old = None if text is None else baseline_file.loads(text, revision.label(path))
        return of_baselines(path, old, written.get(path) or baseline_file.read(path), revision.name)
    return Acceptance(label, revision.name, (note,))


def _retired(revision: Revision, template: str) -> Iterator[Acceptance]:
    if baselines.NAME not in template or is_remote(template):
        return
    folder = Path(template.partition(baselines.NAME)[0] + "_").parent
    pattern = baselines.as_glob(Path(template).relative_to(folder).as_posix())
    for path in revision.sizes(folder):
        if not path.exists() and fnmatch.fnmatchcase(
            path.relative_to(folder.resolve()).as_posix(), pattern
        ):
            yield Acceptance(shorten(path), revision.name, ("It was removed.",))


def _policy_then(revision: Revision, places: Sequence[Path]) -> Mapping[str, object]:
    for path in places:
        text = revision.text(path, toml.MAX_MEGABYTES)
        if text is not None and (table := toml.table_of(text, path)) is not None:
            return table
    return {}


def _of_policy(revision: Revision, home: Home, start: Path | None) -> Acceptance:
    """Where policies are searched for, the old one is the nearest to `start` at the revision."""
    if start is not None:
        folders = (folder for folder in (start, *start.parents) if revision.place_of(folder))
        places = [folder / toml.PYPROJECT for folder in folders]
    else:
        places = [home.file] if home.file and revision.place_of(home.file) else []
    if places:
        new = toml.read_table(home.file) if home.file else None
        notes = policy_changes.between(_policy_then(revision, places), new or {})
    else:
        notes = ["It is not a file in the repository, so its changes can't be shown."]
    label = home.label if home.file else f"The policy ({home.label})"
    return Acceptance(label, revision.name, tuple(notes))


def since(
    revision: Revision,
    ledger: Ledger,
    homes: Sequence[tuple[Home, Path | None]],
    written: Mapping[Path, Snapshot],
) -> list[Acceptance]:
    """What can't be read is said, because silence would mean that nothing was accepted."""
    parts = [
        (shorten(Path(p)), partial(_of_baseline, revision, p, written)) for p in ledger.baselines
    ]
    parts += [(home.label, partial(_of_policy, revision, home, start)) for home, start in homes]
    found = []
    for label, review in parts:
        try:
            found.append(review())
        except MmmError as error:
            note = f"Its changes can't be shown. {error.cause}"
            found.append(Acceptance(label, revision.name, (note,)))
    for template in ledger.fleets:
        with suppress(MmmError):  # git failed for the fleet's other baselines too, and they say so.
            found += _retired(revision, template)
    return list(dict.fromkeys(found))
