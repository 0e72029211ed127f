"""PyMC and nutpie, whose saves follow ArviZ's conventions."""

from pytest_mmm.conventions import Advice, Conventions
from pytest_mmm.hooks import hookimpl

ADVICE = Advice(
    sample="fit with pm.sample(chains=4), and save the whole result",
    smaller_steps="pass target_accept=0.95 to pm.sample, then 0.99",
    more_draws="pass draws={draws} to pm.sample",
    prior="add pm.sample_prior_predictive(1000) to the trace before saving",
    predictive="run pm.sample_posterior_predictive(idata, extend_inferencedata=True) before saving",
)


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        advice={"pymc": ADVICE, "nutpie": ADVICE},
        # PyMC calls a parameter on its unconstrained scale NAME_TRANSFORM__, as in sigma_log__.
        working_variables=r".+_.+__",
        statistics={
            "tree depths": ("depth",),
            "tree-depth flags": ("maxdepth_reached",),
            "acceptance rates": ("mean_tree_accept",),
        },
    )
