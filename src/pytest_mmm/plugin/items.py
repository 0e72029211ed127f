"""The tests that the plugin adds. `Gating` runs their tasks, as it does a marked test's."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

# The made-up file that these tests' ids begin with.
HOME = "mmm-gate"


class GateItem(pytest.Item):
    """One group of the built-in gate, on one trace."""

    def runtest(self) -> None:
        """There is no body to run after the checks."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class RefusalItem(pytest.Item):
    """Carries a usage error out of an xdist worker, which would crash on raising it."""

    def __init__(self, *, message: str, **node: Any) -> None:
        super().__init__(**node)
        self._message = message

    def runtest(self) -> None:
        pytest.fail(self._message, pytrace=False)


def refusal(session: pytest.Session, message: str) -> pytest.Item:
    return RefusalItem.from_parent(session, name="usage", nodeid=f"{HOME}::usage", message=message)
