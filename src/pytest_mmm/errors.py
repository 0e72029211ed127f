"""The errors that users see. Each says what is wrong and what to do next."""

from __future__ import annotations

import warnings
from contextlib import AbstractContextManager


class MmmError(ValueError):
    """A fault in what the user gave us, shown without a traceback."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        from pytest_mmm.spelling import respelt  # Runs that raise nothing are spared it.

        remedy = respelt(remedy)
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class PolicyError(MmmError):
    """An option, policy key or marker argument is wrong."""


class TraceError(MmmError):
    """A file can't be read as what it should be."""


class EvidenceError(MmmError):
    """What a check needs is there, but can't be used."""


class MissingEvidence(EvidenceError):
    """What a check needs was never saved."""


class Untrustworthy(MissingEvidence):
    """An approximation doesn't hold for this fit, so it gives no number."""


class Irreproducible(EvidenceError):
    """What was never saved can't be worked out either, for want of a model that matches."""


class GateFailure(AssertionError):
    """A gated test is blocked. Its text is the findings that block it."""


def quietly() -> AbstractContextManager[object]:
    """Our libraries' warnings aren't the user's, and as errors they would change a verdict."""
    return warnings.catch_warnings(action="ignore")


def describe(error: BaseException) -> str:
    """Another library's error, cut down to fit inside one of our messages."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
