"""Loads each trace once, and lets it go after its last task, so that a fleet fits in memory."""

from __future__ import annotations

import gc
import time
from collections import Counter
from collections.abc import Hashable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pytest_mmm.engine.sharing import compute_once
from pytest_mmm.engine.traces import Target
from pytest_mmm.io.locations import Location
from pytest_mmm.io.stamps import Stamps
from pytest_mmm.model.memo import Memo
from pytest_mmm.model.trace import Trace, load_trace

# A collection takes some 50 ms. Traces that are judged sooner than this hold little.
COLLECT_SECONDS = 2.0


def _key(target: Target) -> Hashable:
    source = target.source
    return source if isinstance(source, Location) else id(source), target.home


class _Held:
    def __init__(self, source: object) -> None:
        # An object is known by its id, which is its own only while it lives.
        self.source = source
        self.memo, self.opened = Memo(), ExitStack()
        self.folds: list[Target] = []


class Loader:
    def __init__(self, prior: object, data: object, shared_folder: Path | None) -> None:
        self._prior, self._data, self._shared_folder = prior, data, shared_folder
        self._held: dict[Hashable, _Held] = {}
        self._tasks: Counter[Hashable] = Counter()
        self._kept: set[Hashable] = set()
        self._finished: set[Hashable] = set()
        self._collected_at = time.monotonic()
        self.stamps: list[Stamps] = []
        """Of every trace that was loaded."""

    def keep(self, target: Target) -> None:
        """To the end of the run, because the user's own code takes it."""
        self._kept.add(_key(target))

    def expect_task(self, target: Target) -> None:
        self._tasks[_key(target)] += 1

    def finish_task(self, target: Target) -> None:
        self._tasks[key := _key(target)] -= 1
        if self._tasks[key] == 0 and isinstance(target.source, Location):
            self._finished.add(key)

    def _release(self, key: Hashable) -> None:
        if held := self._held.pop(key, None):
            for fold in held.folds:
                self._release(_key(fold))
            held.opened.close()

    def _make_room(self) -> None:
        finished, self._finished = self._finished - self._kept, set()
        for key in finished:
            self._release(key)
        # A trace's results refer back to it, and the collector counts objects, not their bytes.
        if finished and time.monotonic() > self._collected_at + COLLECT_SECONDS:
            gc.collect()
            self._collected_at = time.monotonic()

    def _hold(self, target: Target) -> _Held:
        if (key := _key(target)) not in self._held:
            self._make_room()
            self._held[key] = _Held(target.source)
        return self._held[key]

    def _open(self, target: Target, held: _Held) -> Trace:
        target.require_exists()
        trace = load_trace(target.source, target.home.policy, prior=self._prior, data=self._data)
        held.opened.enter_context(trace)
        self.stamps.append(trace.stamps)
        if self._shared_folder and isinstance(target.source, Location):
            # The stamps keep one process from using another's results for an older file.
            identity = (target.source.parts, target.home.id, tuple(sorted(trace.stamps.values())))
            trace.memo.share = partial(compute_once, self._shared_folder, identity)
        return trace

    def load(self, target: Target) -> Trace:
        held = self._hold(target)
        loan = held.memo.get("trace", partial(self._open, target, held)).lent()
        loan.name = target.name
        return loan

    def parts(self, target: Target) -> list[Target]:
        """The trace itself or, where it holds a cross-validation, each of its folds."""
        held = self._hold(target)

        def split() -> list[Target]:
            folds = [
                Target(
                    fold, f"{target.name}/{name}", target.home, f"{target.own_name}/{name}", True
                )
                for name, fold in self.load(target).folds.items()
            ]
            held.folds += folds
            return folds

        return held.memo.get(("folds", target), split) or [target]

    def close(self) -> None:
        with ExitStack() as closing:
            for held in self._held.values():
                closing.enter_context(held.opened)
