"""NumPyro, which saves through ArviZ."""

from pytest_mmm.conventions import Advice, Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.io.memory import import_arviz
from pytest_mmm.io.opening import open_fit

ADVICE = Advice(
    sample=(
        "run MCMC(NUTS(model), num_chains=4, ...) with extra_fields=('energy', 'num_steps', "
        "'accept_prob') passed to its run, and save az.from_numpyro(mcmc)"
    ),
    more_statistics="Pass extra_fields=('energy', 'num_steps', 'accept_prob') to mcmc.run.",
    smaller_steps="pass target_accept_prob=0.95 to NUTS, then 0.99",
    more_draws="pass num_samples={draws} to MCMC",
    deeper_trees="pass max_tree_depth=12 to NUTS",
    prior="pass prior=Predictive(model, num_samples=1000)(key, X) to az.from_numpyro",
    # Given the observations, Predictive would hand them back as its predictions.
    predictive=(
        "pass posterior_predictive=Predictive(model, mcmc.get_samples())(key, X) to "
        "az.from_numpyro, leaving out the observed target"
    ),
)


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        advice={"numpyro": ADVICE}, statistics={"tree-depth flags": ("reached_max_tree_depth",)}
    )


@hookimpl
def mmm_read(source: object) -> Fit | None:
    is_mcmc = hasattr(source, "get_extra_fields")
    return open_fit(import_arviz().from_numpyro(source)) if is_mcmc else None
