"""The methods of `Diagnostics` that give a row for each channel."""

from __future__ import annotations

import datetime

import numpy as np
import pandas as pd

from pytest_mmm.diagnostics.base import POLICY, Names, OnTrace, frame, given
from pytest_mmm.errors import PolicyError
from pytest_mmm.groups.plausibility import report as plausibility
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.refutation import report as refutation
from pytest_mmm.groups.refutation.limits import RefutationLimits
from pytest_mmm.groups.robustness import report as robustness
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.stability import report as stability
from pytest_mmm.groups.stability.limits import StabilityLimits
from pytest_mmm.model import what_if
from pytest_mmm.model.budget import USUAL_BOUNDS, Bounds, best_budget

Day = str | datetime.date | np.datetime64 | None


def _date(day: Day) -> datetime.date | None:
    try:
        moment = datetime.datetime.fromisoformat(day) if isinstance(day, str) else day
        return None if moment is None else pd.Timestamp(moment).date()
    except (TypeError, ValueError):
        raise PolicyError(f"{day!r} is not a date.", "Write it as 2027-01-31.") from None


class ByChannel(OnTrace):
    def robustness_summary(
        self,
        *,
        min_rv: float = POLICY,
        min_contraction: float = POLICY,
        q: float = POLICY,
        evidence_level: float = POLICY,
        channels: Names = POLICY,
        per_geo: bool = POLICY,
    ) -> pd.DataFrame:
        """A row for each channel, or for each channel and geo."""
        return frame(self.robustness_report(**given(locals())).channels)

    def robustness_report(
        self,
        *,
        min_rv: float = POLICY,
        min_contraction: float = POLICY,
        q: float = POLICY,
        evidence_level: float = POLICY,
        channels: Names = POLICY,
        per_geo: bool = POLICY,
    ) -> robustness.RobustnessReport:
        """The rows of `robustness_summary`, with the degrees of freedom behind them."""
        return robustness.measure(self.trace, self._policy(RobustnessLimits, given(locals())))

    def roi_summary(
        self,
        *,
        start: Day = None,
        end: Day = None,
        roi_range: tuple[float, float] = POLICY,
        break_even: float = POLICY,
        max_negative_baseline: float = POLICY,
        max_media_share: float = POLICY,
    ) -> pd.DataFrame:
        """A row for each channel: spend, and contribution and ROI with 90% intervals.

        With `start` or `end`, which are inclusive, these are of the spend between those dates,
        and include what it brought after them.
        """
        return frame(self.roi_report(**given(locals())).channels)

    def roi_report(
        self,
        *,
        start: Day = None,
        end: Day = None,
        roi_range: tuple[float, float] = POLICY,
        break_even: float = POLICY,
        max_negative_baseline: float = POLICY,
        max_media_share: float = POLICY,
    ) -> plausibility.RoiReport:
        """The rows of `roi_summary`, with the chance that the baseline is negative."""
        policy = self._policy(PlausibilityLimits, given(locals()))
        return plausibility.measure(self.trace, policy, (_date(start), _date(end)))

    def budget_summary(self, bounds: Bounds = USUAL_BOUNDS) -> pd.DataFrame:
        """A row for each paid channel: its spend, and the `best_spend` for the same total.

        Args:
            bounds: The least and the most that a channel may get, as multiples of its spend. A
                dictionary gives them by channel, and those that it leaves out get the default.
        """
        return frame(best_budget(self.trace, bounds))

    def stability_summary(
        self, *, max_influence: float = POLICY, max_prior_move: float = POLICY
    ) -> pd.DataFrame:
        """A row for each channel: what the last quarter, one period and wider priors do to it."""
        return frame(self.stability_report(**given(locals())).channels)

    def stability_report(
        self, *, max_influence: float = POLICY, max_prior_move: float = POLICY
    ) -> stability.StabilityReport:
        """The rows of `stability_summary`, with the backtest and the cross-validation."""
        return stability.measure(self.trace.lent(self._policy(StabilityLimits, given(locals()))))

    def refutation_summary(
        self, *, max_placebo_share: float = POLICY, min_confounder_strength: float = POLICY
    ) -> pd.DataFrame:
        """A row for each channel: its placebos, its future spend and its confounder benchmark."""
        return frame(self.refutation_report(**given(locals())).channels)

    def refutation_report(
        self, *, max_placebo_share: float = POLICY, min_confounder_strength: float = POLICY
    ) -> refutation.RefutationReport:
        """The rows of `refutation_summary`, with the share of placebos that are significant."""
        return refutation.measure(self.trace, self._policy(RefutationLimits, given(locals())))

    def leave_out(
        self, start: Day = None, end: Day = None, *, in_turns: bool = False
    ) -> what_if.LeaveOut:
        """What a refit without some periods would give, worked out from this fit's draws.

        Args:
            start: The first date to leave out. With neither date, it is the last quarter.
            end: The last date to leave out.
            in_turns: Where a panel's geos can't all be left out together, let them take turns. The
                others then still show what happened in those periods, so this is no forecast.

        Raises:
            EvidenceError: Where the approximation can't be trusted.
        """
        return what_if.leave_out(self.trace, (_date(start), _date(end)), in_turns=in_turns)

    def with_control(self, values: object) -> what_if.WithControl:
        """What a refit with one more control would give, worked out from this fit's draws.

        Args:
            values: A number for each observation or each period: an array in the target's order,
                a Series by date, or a labelled array. It is centred in each geo.

        Raises:
            EvidenceError: Where the approximation can't be trusted.
        """
        return what_if.with_control(self.trace, values)
