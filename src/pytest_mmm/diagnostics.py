"""The summaries and reports of one trace, for notebooks, scripts and tests."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, PolicyError
from pytest_mmm.groups.design import report as design
from pytest_mmm.groups.design.limits import DesignLimits
from pytest_mmm.groups.mcmc import report as mcmc
from pytest_mmm.groups.mcmc.limits import McmcLimits
from pytest_mmm.groups.plausibility import report as plausibility
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.predictive import scoring
from pytest_mmm.groups.predictive.limits import PredictiveLimits
from pytest_mmm.groups.refutation import report as refutation
from pytest_mmm.groups.refutation.limits import RefutationLimits
from pytest_mmm.groups.robustness import report as robustness
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.stability import report as stability
from pytest_mmm.groups.stability.limits import StabilityLimits
from pytest_mmm.io.table import read_table
from pytest_mmm.model import what_if
from pytest_mmm.model.budget import USUAL_BOUNDS, Bounds, best_budget
from pytest_mmm.model.trace import load_trace
from pytest_mmm.policy.limits import Limits
from pytest_mmm.policy.parsing import PolicySource, overridden
from pytest_mmm.policy.tables import GroupLimits, Policy
from pytest_mmm.text import listing

Day = str | datetime.date | np.datetime64 | None


def _date(day: Day) -> datetime.date | None:
    try:
        moment = datetime.datetime.fromisoformat(day) if isinstance(day, str) else day
        return None if moment is None else pd.Timestamp(moment).date()
    except (TypeError, ValueError):
        raise PolicyError(f"{day!r} is not a date.", "Write it as 2027-01-31.") from None


def _frame(rows: Iterable[Any]) -> pd.DataFrame:
    return pd.DataFrame([asdict(row) for row in rows])


class Diagnostics:
    """Each method takes its marker's arguments as keywords, on top of the policy."""

    def __init__(
        self,
        source: object,
        policy: PolicySource = None,
        *,
        prior: object = None,
        data: object = None,
    ) -> None:
        self.trace = load_trace(source, policy, prior=prior, data=data)
        if folds := list(self.trace.folds):
            self.close()
            raise EvidenceError(
                f"{self.trace.label} holds the fits of a cross-validation: {listing(folds)}.",
                f"Choose one, as in Diagnostics(load_trace(path).folds[{folds[0]!r}]).",
            )

    def _policy(self, kind: type[Limits], limits: dict[str, Any]) -> Policy:
        return overridden(self.trace.policy, kind, limits, "the arguments")

    def _limits(self, kind: type[GroupLimits], limits: dict[str, Any]) -> GroupLimits:
        return self._policy(kind, limits).of(kind)

    def mcmc_summary(self, **limits: Any) -> pd.DataFrame:
        """A row for each scalar of the posterior."""
        return mcmc.summary(self.trace, self._limits(McmcLimits, limits))

    def mcmc_report(self, **limits: Any) -> mcmc.McmcReport:
        return mcmc.measure(self.trace, self._limits(McmcLimits, limits))

    def robustness_summary(self, **limits: Any) -> pd.DataFrame:
        """A row for each channel, or for each channel and geo."""
        return _frame(self.robustness_report(**limits).channels)

    def robustness_report(self, **limits: Any) -> robustness.RobustnessReport:
        return robustness.measure(self.trace, self._policy(RobustnessLimits, limits))

    def design_summary(
        self, X: object = None, variables: Sequence[str] | None = None, **limits: Any
    ) -> pd.DataFrame:
        """A row for each input, from a DataFrame or a table's path `X`, or from the trace."""
        whole = self.design_report(X, variables, **limits)
        frame = _frame(whole.variables)
        frame.attrs["screening"] = whole.screening
        return frame

    def design_report(
        self, X: object = None, variables: Sequence[str] | None = None, **limits: Any
    ) -> design.DesignReport:
        given = limits if variables is None else limits | {"variables": variables}
        table = None if X is None else read_table(X, self.trace.policy.table)
        return design.measure(self.trace, self._limits(DesignLimits, given), table)

    def _scored(
        self, original_scale: bool, levels: Sequence[float], holdout: object, limits: dict[str, Any]
    ) -> scoring.Scored:
        declared = self._limits(PredictiveLimits, limits).holdout
        if holdout is None or holdout is False:
            return scoring.scored(self.trace, original_scale, levels)
        source = os.fspath(holdout) if isinstance(holdout, os.PathLike) else holdout
        chosen = declared if holdout is True else source
        return scoring.scored_holdout(self.trace, chosen, original_scale, levels)[0]

    def predictive_summary(
        self,
        original_scale: bool = True,
        coverage: float | Sequence[float] | None = None,
        holdout: object = None,
        **limits: Any,
    ) -> pd.DataFrame:
        """One row of scores.

        `holdout` scores other data: a path, a (predictions, observations) pair, or True for
        the policy's or the trace's own.
        """
        levels = scoring.coverage_levels(coverage)
        return scoring.summary(self._scored(original_scale, levels, holdout, limits), levels)

    def predictive_report(
        self,
        original_scale: bool = True,
        coverage: float | Sequence[float] | None = None,
        holdout: object = None,
        **limits: Any,
    ) -> scoring.PredictiveReport:
        levels = scoring.coverage_levels(coverage)
        return scoring.report(self._scored(original_scale, levels, holdout, limits))

    def roi_summary(self, *, start: Day = None, end: Day = None, **limits: Any) -> pd.DataFrame:
        """A row for each channel: spend, and contribution and ROI with 90% intervals.

        With `start` or `end`, which are inclusive, these are of the spend between those dates,
        and include what it brought after them.
        """
        return _frame(self.roi_report(start=start, end=end, **limits).channels)

    def roi_report(
        self, *, start: Day = None, end: Day = None, **limits: Any
    ) -> plausibility.RoiReport:
        policy = self._policy(PlausibilityLimits, limits)
        return plausibility.measure(self.trace, policy, (_date(start), _date(end)))

    def budget_summary(self, bounds: Bounds = USUAL_BOUNDS) -> pd.DataFrame:
        """A row for each paid channel: its spend, and the `best_spend` for the same total.

        Args:
            bounds: The least and the most that a channel may get, as multiples of its spend. A
                dictionary gives them by channel, and those that it leaves out get the default.
        """
        return _frame(best_budget(self.trace, bounds))

    def stability_summary(self, **limits: Any) -> pd.DataFrame:
        """A row for each channel: what the last quarter, one period and wider priors do to it."""
        return _frame(self.stability_report(**limits).channels)

    def stability_report(self, **limits: Any) -> stability.StabilityReport:
        """Those rows, with the backtest and the cross-validation."""
        return stability.measure(self.trace.lent(self._policy(StabilityLimits, limits)))

    def refutation_summary(self, **limits: Any) -> pd.DataFrame:
        """A row for each channel: its placebos, its future spend and its confounder benchmark."""
        return _frame(self.refutation_report(**limits).channels)

    def refutation_report(self, **limits: Any) -> refutation.RefutationReport:
        """Those rows, with the share of all placebos that are significant."""
        return refutation.measure(self.trace, self._policy(RefutationLimits, limits))

    def leave_out(self, start: Day = None, end: Day = None) -> what_if.LeaveOut:
        """What a refit without some periods would give, worked out from this fit's draws.

        Args:
            start: The first date to leave out. With neither date, it is the last quarter.
            end: The last date to leave out.

        Raises:
            EvidenceError: Where the approximation can't be trusted.
        """
        return what_if.leave_out(self.trace, (_date(start), _date(end)))

    def with_control(self, values: object) -> what_if.WithControl:
        """What a refit with one more control would give, worked out from this fit's draws.

        Args:
            values: A number for each observation or each period: an array in the target's order,
                a Series by date, or a labelled array. It is centred in each geo.

        Raises:
            EvidenceError: Where the approximation can't be trusted.
        """
        return what_if.with_control(self.trace, values)

    def close(self) -> None:
        """Close the files that this opened. A `Trace` that it was given stays open."""
        self.trace.close()

    def __enter__(self) -> Diagnostics:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
