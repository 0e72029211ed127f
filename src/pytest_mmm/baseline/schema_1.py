"""Opens the baselines of schema 1."""

from __future__ import annotations

from pytest_mmm.baseline.snapshot import SCHEMA, ChannelSnapshot, Numbers, Part, Series, Snapshot
from pytest_mmm.numerics.estimates import INTERVAL_SDS, Estimate


class _Estimate(Part, frozen=True):
    mean: float
    mean_mcse: float
    low: float
    high: float
    width_mcse: float


def _migrated(old: _Estimate | None) -> Estimate | None:
    if old is None:
        return None
    # Schema 1 has no standard deviations, so this is that of a normal with the same interval.
    sd = (old.high - old.low) / (2 * INTERVAL_SDS)
    return Estimate(old.mean, old.low, old.high, sd, old.mean_mcse, old.width_mcse)


class _Channel(Part, frozen=True):
    passed_robustness: bool
    roi: _Estimate | None
    contribution: _Estimate | None
    effect_name: str | None
    effect: _Estimate | None
    effect_in_target_units: bool
    effect_at_spend: Numbers
    judged_posterior: _Estimate | None
    judged_prior: _Estimate | None
    spend_by_period: Numbers | None
    contribution_by_period: Numbers | None

    def migrated(self) -> ChannelSnapshot:
        return ChannelSnapshot(
            roi=_migrated(self.roi),
            contribution=_migrated(self.contribution),
            passed_robustness=self.passed_robustness,
            excused_by_refresh=None,
            effect_name=self.effect_name,
            effect=_migrated(self.effect),
            effect_in_target_units=self.effect_in_target_units,
            effect_at_spend=self.effect_at_spend,
            judged_posterior=_migrated(self.judged_posterior),
            judged_prior=_migrated(self.judged_prior),
        )


class Schema1(Part, frozen=True):
    schema: int
    libraries: dict[str, str]
    data_fingerprint: str | None
    dof: int | None
    channels: dict[str, _Channel]
    geos: list[str]
    periods: list[str]
    target_by_period: Numbers | None
    crps_by_period: Numbers | None

    def migrated(self) -> Snapshot:
        channels = self.channels.items()
        series = Series(
            periods=self.periods,
            target=self.target_by_period,
            crps=self.crps_by_period,
            spend={name: c.spend_by_period for name, c in channels if c.spend_by_period},
            contribution={
                name: c.contribution_by_period for name, c in channels if c.contribution_by_period
            },
            inputs={},
        )
        return Snapshot(
            schema=SCHEMA,
            libraries=self.libraries,
            data_fingerprint=self.data_fingerprint,
            model=None,
            known={},
            channels={name: channel.migrated() for name, channel in channels},
            curves=None,
            dof=self.dof,
            geos=self.geos,
            by_geo={},
            prior_quantiles={},
            by_period=series,
        )
