"""What went into each channel, and what it brought."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.model import rebuilt, tabular
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.values import Comparable, Effect, Inputs, Piece
from pytest_mmm.numerics import Array
from pytest_mmm.text import sentence

if TYPE_CHECKING:
    from pytest_mmm.model.layout import Layout


class Media:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.fit, self.posterior = layout, layout.fit, layout.posterior

    def inputs(self) -> Inputs:
        """The channels and controls that the file holds."""
        raise MissingEvidence("The trace holds no inputs.", "Pass them with --mmm-data.")

    def find_spend(self) -> pd.DataFrame:
        """A row for each period, and a column for each paid channel."""
        if self.layout.table is None:
            raise MissingEvidence("The trace holds no spend.", "Pass it with --mmm-data.")
        return tabular.spend(self.layout.table, self.layout.channels)

    def find_unpaid_channels(self) -> set[str]:
        return set()

    def spend(self) -> pd.DataFrame:
        return self.find_spend()

    def unpaid_channels(self) -> set[str]:
        return self.find_unpaid_channels()

    def contributions(self) -> Iterable[Piece]:
        """The declared variable's, or else the library's own."""
        layout = self.layout
        if layout.declared.contribution is None:
            return self.find_contributions()
        variable = layout.variable(layout.declared.contribution, "contribution")
        return StoredContribution(variable, layout.channels, layout.periods)

    def find_contributions(self) -> Iterable[Piece]:
        """Override this to read them where the save holds them."""
        try:
            return rebuilt.contributions(self.layout.response)
        except MissingEvidence:
            if self.layout.library is None:
                raise self.no_contributions() from None
            raise

    def no_contributions(self) -> MissingEvidence:
        cause = "The trace holds no channel contributions."
        return MissingEvidence(cause, sentence(self.layout.advice.contribution))

    def total_contribution(self) -> Array | None:
        """All media's contribution for each draw, where that isn't the sum of the channels'."""
        return None

    def outcome_without_media(self) -> Array | None:
        """Its total for each draw, where the library means more than the outcome less media."""
        return None

    def stated_roi(self) -> dict[str, Effect]:
        """ROI that the model has as a parameter, for when it can't be worked out."""
        return {}

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        """For comparison with a baseline, which took its effects at `at_spend`."""
        found = self.layout.effects(self.posterior)
        return Comparable(found, in_target_units=self.layout.library is None)
