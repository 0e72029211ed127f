"""The methods of `Diagnostics` on the fit as a whole: its sampler, inputs and predictions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pytest_mmm.diagnostics.base import POLICY, Names, OnTrace, frame, given
from pytest_mmm.groups.design import report as design
from pytest_mmm.groups.design.limits import DesignLimits
from pytest_mmm.groups.mcmc import report as mcmc
from pytest_mmm.groups.mcmc.limits import McmcLimits
from pytest_mmm.groups.predictive import scoring
from pytest_mmm.groups.predictive.limits import PredictiveLimits
from pytest_mmm.io.table import read_table


class WholeFit(OnTrace):
    def mcmc_summary(
        self,
        *,
        rhat_threshold: float = POLICY,
        ess_threshold: float = POLICY,
        max_divergences: int = POLICY,
        min_bfmi: float = POLICY,
        var_names: Names = POLICY,
        allow_chance: bool = POLICY,
    ) -> pd.DataFrame:
        """A row for each scalar of the posterior, with its R-hat and ESS."""
        return mcmc.summary(self.trace, self._limits(McmcLimits, given(locals())))

    def mcmc_report(
        self,
        *,
        rhat_threshold: float = POLICY,
        ess_threshold: float = POLICY,
        max_divergences: int = POLICY,
        min_bfmi: float = POLICY,
        var_names: Names = POLICY,
        allow_chance: bool = POLICY,
    ) -> mcmc.McmcReport:
        """The worst R-hat and ESS, with the divergences and the sampler's other statistics."""
        return mcmc.measure(self.trace, self._limits(McmcLimits, given(locals())))

    def design_summary(
        self,
        X: object = None,
        variables: Sequence[str] | None = None,
        *,
        vif_threshold: float = POLICY,
        near_constant_threshold: float = POLICY,
        pooled: bool = POLICY,
    ) -> pd.DataFrame:
        """A row for each input, from a DataFrame or a table's path `X`, or from the trace."""
        whole = self.design_report(**given(locals()))
        rows = frame(whole.variables)
        rows.attrs["screening"] = whole.screening
        return rows

    def design_report(
        self,
        X: object = None,
        variables: Sequence[str] | None = None,
        *,
        vif_threshold: float = POLICY,
        near_constant_threshold: float = POLICY,
        pooled: bool = POLICY,
    ) -> design.DesignReport:
        """The rows of `design_summary`, with the inputs' rank and condition number."""
        limits = given(locals())
        if variables is None:
            del limits["variables"]
        table = None if X is None else read_table(X, self.trace.policy.table)
        return design.measure(self.trace, self._limits(DesignLimits, limits), table)

    def _scored(
        self, original_scale: bool, levels: Sequence[float], holdout: object, limits: dict[str, Any]
    ) -> scoring.Scored:
        # The argument may be more than the policy's key of that name can hold.
        del limits["holdout"]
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
        *,
        min_r2: float = POLICY,
        max_nrmse: float | None = POLICY,
        max_crps: float | None = POLICY,
        max_mape: float | None = POLICY,
        coverage_tolerance: float = POLICY,
    ) -> pd.DataFrame:
        """One row of scores.

        `holdout` scores other data: a path, a (predictions, observations) pair, or True for
        the policy's or the trace's own.
        """
        limits, levels = given(locals()), scoring.coverage_levels(coverage)
        return scoring.summary(self._scored(original_scale, levels, holdout, limits), levels)

    def predictive_report(
        self,
        original_scale: bool = True,
        coverage: float | Sequence[float] | None = None,
        holdout: object = None,
        *,
        min_r2: float = POLICY,
        max_nrmse: float | None = POLICY,
        max_crps: float | None = POLICY,
        max_mape: float | None = POLICY,
        coverage_tolerance: float = POLICY,
    ) -> scoring.PredictiveReport:
        """The scores of `predictive_summary`, as a typed report."""
        limits, levels = given(locals()), scoring.coverage_levels(coverage)
        return scoring.report(self._scored(original_scale, levels, holdout, limits))
