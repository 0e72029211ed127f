"""Remedies in PyMC-Marketing's terms, for the sampler and the version that made the fit."""

from __future__ import annotations

from dataclasses import replace

from pytest_mmm.conventions import Advice
from pytest_mmm.io.base import Fit
from pytest_mmm.libraries.pymc_marketing.folds import is_fold
from pytest_mmm.libraries.pymc_marketing.settings import Settings

ADVICE = Advice(
    sample="fit with mmm.fit(X, y, chains=4), which runs NUTS, and save with mmm.save",
    smaller_steps="pass target_accept=0.95 to mmm.fit, then 0.99",
    more_draws="pass draws={draws} to mmm.fit",
    more_lags="l_max={lags} or more in the adstock",
    prior="run mmm.sample_prior_predictive(X, y, samples=1000) after mmm.fit, before mmm.save",
    predictive="run mmm.sample_posterior_predictive(X) on the training data, before mmm.save",
    contribution="keep channel_contribution in the posterior, as mmm.save does",
)
FOLD_PRIOR = (
    "run mmm.sample_prior_predictive(X, y, samples=1000) before you pass mmm to the "
    "cross-validator's run"
)
# By sampler. PyMC 6, which 1.x uses, takes every sampler's options as `nuts`.
DEPTH = {
    "numpyro": 'nuts={"max_tree_depth": 12}',
    "blackjax": 'nuts={"max_num_doublings": 12}',
}
DEPTH_BEFORE_1 = {
    "nutpie": 'nuts_sampler_kwargs={"maxdepth": 12}',
    "numpyro": 'nuts_sampler_kwargs={"nuts_kwargs": {"max_tree_depth": 12}}',
    "blackjax": 'nuts_sampler_kwargs={"nuts_kwargs": {"max_num_doublings": 12}}',
}
USUAL_DEPTH = 'nuts={"max_treedepth": 12}'


def advice_for(fit: Fit, settings: Settings) -> Advice:
    sampler = str(fit.group("posterior").attrs.get("inference_library"))
    by_sampler = DEPTH_BEFORE_1 if settings.release[:1] == (0,) else DEPTH
    return replace(
        ADVICE,
        deeper_trees=f"pass {by_sampler.get(sampler, USUAL_DEPTH)} to mmm.fit",
        prior=FOLD_PRIOR if is_fold(fit) else ADVICE.prior,
    )
