"""Checks whose evidence another check of their group vouches for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import wraps
from typing import TypeVar

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding

Given = TypeVar("Given")


def secondary(run: Callable[[Given], Iterator[Finding]]) -> Callable[[Given], Iterator[Finding]]:
    """Evidence that can't be used counts as missing, so that one fault isn't reported twice."""

    @wraps(run)
    def skipping(context: Given) -> Iterator[Finding]:
        try:
            yield from run(context)
        except EvidenceError as error:
            raise MissingEvidence(error.cause, error.remedy) from None

    return skipping
