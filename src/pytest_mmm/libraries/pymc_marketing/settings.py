"""The options that a model was built with, from the save's root attributes."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.base import Fit
from pytest_mmm.text import listing

SAVE_AGAIN = "Save the model again with mmm.save."
KIND_KEYS = ("dist", "special_prior", "class", "__type__", "lookup_name")


def not_stated(what: str) -> MissingEvidence:
    remedy = "Gate a file from mmm.save, which keeps the model's attributes."
    return MissingEvidence(f"The trace doesn't state the model's {what}.", remedy)


def lacking(names: Sequence[str]) -> MissingEvidence:
    return MissingEvidence(
        f"The posterior lacks {listing(list(names))}, so the model can't be rebuilt.",
        "Keep the whole posterior, as mmm.save does.",
    )


def kind_of(saved: Mapping[str, Any]) -> str:
    """What a saved prior, transformation or effect is called."""
    name = next((saved[key] for key in KIND_KEYS if isinstance(saved.get(key), str)), "unnamed")
    return str(name).rpartition(".")[2]


class Settings:
    def __init__(self, fit: Fit) -> None:
        self._attrs = fit.attrs
        self.version = str(fit.group("posterior").attrs.get("pymc_marketing_version", ""))

    def __contains__(self, name: str) -> bool:
        return name in self._attrs

    def get(self, name: str, default: Any) -> Any:
        try:
            value = json.loads(self._attrs.get(name, "null"))
        except (TypeError, ValueError):
            cause = f"The trace's attribute {name} is not the JSON that PyMC-Marketing writes."
            raise EvidenceError(cause, SAVE_AGAIN) from None
        return default if value is None else value

    def text(self, name: str, default: str) -> str:
        """Some versions write these as JSON, and some bare."""
        return str(self._attrs.get(name, default)).strip('"')

    @property
    def release(self) -> tuple[int, ...]:
        """Major and minor; as much of that as the save tells."""
        if not self.version and "saturation" in self and "__serialization_version__" not in self:
            return (0,)
        return tuple(int(part) for part in re.findall(r"\d+", self.version)[:2])

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(self.get("dims", ()))

    @property
    def is_legacy(self) -> bool:
        """Whether it is 0.x's national class, and not the one that takes dims."""
        return "dims" not in self

    @property
    def likelihood(self) -> dict[str, Any]:
        return dict(self.get("model_config", {}).get("likelihood", {}))

    @property
    def link(self) -> str:
        link = self.text("link", "identity")
        if link not in ("identity", "log"):
            raise EvidenceError(f"The link {link!r} is not known.", "Upgrade pytest-mmm.")
        return link

    @property
    def is_multiplicative(self) -> bool:
        """0.x has no links, but a LogNormal likelihood puts mu on the log scale all the same."""
        return self.link == "log" or self.likelihood.get("dist") == "LogNormal"
