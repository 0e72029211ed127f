"""Copy this to conftest.py to hand the gate a fit from a fixture, and to add a check of your own.

Tests marked `mmm_mcmc_ok`, `mmm_not_fragile` and so on then need no --mmm-trace.
"""

from pathlib import Path

import pytest

import pytest_mmm

MAX_SHARE = 0.6


@pytest.fixture(scope="session")
def mmm_source():
    """A path, an InferenceData, a DataTree or a fitted model. This could fit the model, too."""
    return Path(__file__).parent / "fits" / "healthy.nc"


def no_channel_dominates(context):
    returns = context.diagnostics.roi_summary()
    for row in returns.itertuples():
        share = row.contribution / returns["contribution"].sum()
        yield pytest_mmm.Finding(
            "pass" if share <= MAX_SHARE else "fail",
            f"It brings {share:.0%} of the media's contribution (limit {MAX_SHARE:.0%}).",
            remedy="Look for a missing control that moves with this channel.",
            subject=row.channel,
            value=share,
            threshold=MAX_SHARE,
        )


@pytest_mmm.hookimpl
def mmm_checks():
    return [pytest_mmm.Check("plausibility.concentration", no_channel_dominates)]
