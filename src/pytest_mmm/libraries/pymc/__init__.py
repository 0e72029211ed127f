"""PyMC and nutpie, whose saves follow ArviZ's conventions."""

from dataclasses import replace

from pytest_mmm.conventions import Advice, Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.model.layout import Layout

ADVICE = Advice(
    sample="fit with pm.sample(chains=4), and save the whole result",
    smaller_steps="pass target_accept=0.95 to pm.sample, then 0.99",
    more_draws="pass draws={draws} to pm.sample",
    deeper_trees="pass nuts={'max_treedepth': 12} to pm.sample",
    prior="add pm.sample_prior_predictive(1000) to the trace before saving",
    predictive="run pm.sample_posterior_predictive(idata, extend_inferencedata=True) before saving",
)
NUTPIE = replace(
    ADVICE,
    smaller_steps="pass target_accept=0.95 to pm.sample or nutpie.sample, then 0.99",
    more_draws="pass draws={draws} to pm.sample or nutpie.sample",
    deeper_trees=(
        "pass maxdepth=12 to nutpie.sample, or nuts={'max_treedepth': 12} to pm.sample "
        "(before PyMC 6, nuts_sampler_kwargs={'maxdepth': 12})"
    ),
)


class SampledWithJax(Layout):
    """The trace names the sampler's library, but its user calls PyMC."""

    @property
    def advice(self) -> Advice:
        return ADVICE


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    attrs = fit.group("posterior").attrs
    is_jax = str(attrs.get("inference_library")) in ("numpyro", "blackjax")
    return SampledWithJax if is_jax and "tuning_steps" in attrs else None


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        advice={"pymc": ADVICE, "nutpie": NUTPIE},
        # PyMC calls a parameter on its unconstrained scale NAME_TRANSFORM__, as in sigma_log__.
        copy_suffix="__",
        statistics={
            "tree depths": ("depth",),
            "tree-depth flags": ("maxdepth_reached",),
            "acceptance rates": ("mean_tree_accept",),
        },
    )
