"""Remedies, in Meridian's terms."""

from pytest_mmm.conventions import Advice

SAVE = (
    "meridian_serde.save_meridian(mmm, 'fit.binpb') (it needs google-meridian[schema] 1.3 or "
    "later; import it from meridian.schema.serde, or up to 1.5.1 from schema.serde)"
)
SAVE_WHOLE = f"keep the inputs by saving with {SAVE}"
IN_MEMORY = "pass the fitted model itself to run_gate, before it is saved"
ADVICE = Advice(
    sample=(
        "run mmm.sample_posterior(n_chains=4, n_adapt=1000, n_burnin=500, n_keep=1000), and save "
        "the model with meridian_serde.save_meridian"
    ),
    smaller_steps=(
        "raise n_adapt, and pass dual_averaging_kwargs=immutabledict(target_accept_prob=0.95) to "
        "mmm.sample_posterior (from immutabledict import immutabledict)"
    ),
    more_draws="pass n_keep={draws} to mmm.sample_posterior",
    deeper_trees="pass max_tree_depth=12 to mmm.sample_posterior",
    more_lags="max_lag={last_lag} or more in the ModelSpec",
    log_likelihood="",
    prior="run mmm.sample_prior(1000) before saving",
    predictive=SAVE_WHOLE,
    contribution=SAVE_WHOLE,
)
