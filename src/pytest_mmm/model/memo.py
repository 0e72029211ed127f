"""Computes each thing once."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from numpy.typing import NDArray

Value = TypeVar("Value")
Arrays = dict[str, NDArray[Any]]
Share = Callable[[Hashable, Callable[[], Arrays]], Arrays]


class Memo:
    """Keeps each result, or the error that it met, for whoever asks for it."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self.share: Share = lambda _, compute: compute()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._known

    def keep(self, key: Hashable, error: Exception) -> None:
        self._known[key] = error

    def attempt(self, key: Hashable, compute: Callable[[], Value]) -> Value | Exception:
        """The result or the error. The error stays, and `get` raises it for its owner."""
        if key not in self._known:
            try:
                self._known[key] = compute()
            except Exception as error:
                self.keep(key, error)
        found: Value | Exception = self._known[key]
        return found

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        found = self.attempt(key, compute)
        if isinstance(found, Exception):
            raise found
        return found

    def arrays(self, key: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        """The costly results, which `share` may take from another process."""
        return self.get(key, lambda: self.share(key, compute))
