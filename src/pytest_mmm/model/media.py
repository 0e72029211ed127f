"""What went into each channel, and what it brought."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.table import InputTable
from pytest_mmm.model import rebuilt, tabular
from pytest_mmm.model.grid import Block
from pytest_mmm.model.labels import is_dated, label_text, names_of, time_dim
from pytest_mmm.model.response import NoResponseModel
from pytest_mmm.model.stored import StoredContribution
from pytest_mmm.model.values import Comparable, Effect, Inputs, Piece, Summed
from pytest_mmm.numerics import Array
from pytest_mmm.text import count, listing, sentence

if TYPE_CHECKING:
    from pytest_mmm.model.layout import Layout


def over_periods(spend: pd.DataFrame, periods: pd.Index[Any]) -> pd.DataFrame:
    """Matched by date or, where either has no dates, row by row."""
    if is_dated(periods) and is_dated(spend.index):
        if lacking := [label_text(period) for period in periods.difference(spend.index)]:
            cause = f"There is no spend for {listing(lacking, most=3)}."
            raise EvidenceError(cause, "Add those rows.")
        return spend.loc[periods]
    if len(spend) != len(periods):
        cause = f"There is spend for {len(spend):,} periods, and the model has {len(periods):,}."
        raise EvidenceError(cause, "Give the rows that the model was fitted to.")
    return spend.set_axis(periods)


class Media:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.fit, self.posterior = layout, layout.fit, layout.posterior

    def inputs(self) -> Inputs:
        """The channels and controls that the file holds."""
        raise MissingEvidence("The trace holds no inputs.", "Pass them with --mmm-data.")

    def ran_by_geo(self, channel: str) -> dict[str, bool]:
        """Whether the channel ever ran in each geo, by the names that its effect gives them."""
        return self.inputs().any_by_geo(channel)

    def find_spend(self) -> pd.DataFrame:
        """A row for each period, and a column for each paid channel."""
        if self.layout.table is None:
            raise MissingEvidence("The trace holds no spend.", "Pass it with --mmm-data.")
        return tabular.spend(self.layout.table, self._paid_channels())

    def find_unpaid_channels(self) -> set[str]:
        return set()

    def unpaid_channels(self) -> set[str]:
        return self.find_unpaid_channels() | set(self.layout.declared.organic)

    def _paid_channels(self) -> list[str]:
        unpaid = self.unpaid_channels()
        return [channel for channel in self.layout.channels if channel not in unpaid]

    def spend(self) -> pd.DataFrame:
        """A table's NAME_spend column comes first, because the model's input may not be money."""
        table, organic = self.layout.table, self.layout.declared.organic
        costly = [channel for channel in self.layout.channels if channel not in organic]
        named = [channel for channel in costly if table and table.find(f"{channel}_spend")]
        if table is None or not named:
            return self.find_spend().drop(columns=list(organic), errors="ignore")
        self._require_the_models_geos(table)
        given = tabular.spend(table, named)
        if set(named) >= set(self._paid_channels()):
            return given
        own = self.find_spend().drop(columns=[*organic, *named], errors="ignore")
        return own.join(over_periods(given, own.index))

    def _require_the_models_geos(self, table: InputTable) -> None:
        """Spend is added up over the table's rows, which must be the places that were modelled."""
        with suppress(MissingEvidence):
            target, geos = self.layout.observations.target(), table.geos()
            places = [dim for dim in target.dims if dim != time_dim(target)]
            if geos is None or len(places) != 1:
                return
            modelled, listed = set(names_of(target, places[0])), set(geos.tolist())
            if len(modelled) != len(listed):
                cause = (
                    f"{table.label} has spend for {count(len(listed), 'geo')}, and the model has "
                    f"{len(modelled):,}."
                )
                raise EvidenceError(cause, "Give the rows that the model was fitted to.")

    def contributions(self) -> Iterable[Piece | Summed]:
        """The declared variable's, or else the library's own."""
        layout = self.layout
        if layout.declared.contribution is None:
            return self.find_contributions()
        variable = layout.variable(layout.declared.contribution, "contribution")
        return StoredContribution(variable, layout.channels, layout.periods)

    def find_contributions(self) -> Iterable[Piece | Summed]:
        """Override this to read them where the save holds them."""
        try:
            return rebuilt.contributions(self.layout.response)
        except NoResponseModel:
            raise self.no_contributions() from None
        except EvidenceError as fault:
            raise rebuilt.unusable(fault) from None

    def no_contributions(self) -> MissingEvidence:
        cause = "The trace holds no channel contributions."
        return MissingEvidence(cause, sentence(self.layout.advice.contribution))

    def total_contribution(self) -> Array | None:
        """All media's contribution for each draw, where that isn't the sum of the channels'."""
        return None

    def outcome_without_media(self) -> Array | None:
        """Its total for each draw, where the library means more than the outcome less media."""
        return None

    def without_media(self, block: Block) -> Array:
        """The response model's outcome with every channel at zero, as (draw, geo, period)."""
        model = self.layout.response
        model.require_linear()
        return model.to_target(model.other_terms(block), block) * model.unit_value(block)

    def stated_roi(self) -> dict[str, Effect]:
        """ROI that the model has as a parameter, for when it can't be worked out."""
        return {}

    def comparable_effects(self, at_spend: dict[str, list[float]]) -> Comparable:
        """For comparison with a baseline, which took its effects at `at_spend`."""
        found = self.layout.effects(self.posterior)
        return Comparable(found, in_target_units=self.layout.library is None)
