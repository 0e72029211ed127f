"""Stan, whose files name no channels and hold no data."""

from pytest_mmm.conventions import Advice, Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.libraries.stan.reader import mmm_read

__all__ = ["mmm_conventions", "mmm_read"]

ADVICE = Advice(
    sample="run method=sample algorithm=hmc with four chains",
    smaller_steps="set adapt delta=0.95 (adapt_delta in CmdStanPy), then 0.99",
    more_draws="set num_samples={draws} (iter_sampling in CmdStanPy)",
    deeper_trees="set max_depth=12",
    prior="sample the model with its likelihood switched off, and pass that run with --mmm-prior",
    predictive="generate y_rep, name the target in [tool.mmm.model], and pass it with --mmm-data",
)


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        file_format="CmdStan CSVs",
        suffixes=(".csv",),
        chain_suffix=".csv",
        advice={"cmdstan": ADVICE, "cmdstanpy": ADVICE},
        statistics={
            "divergence flags": ("divergent", "divergent__"),
            "energies": ("energy__",),
            "tree depths": ("treedepth__",),
            "acceptance rates": ("accept_stat__",),
        },
        generated_predictions=("y_rep",),
        generated_log_likelihood=("log_lik",),
    )
