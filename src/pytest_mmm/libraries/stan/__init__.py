"""Stan, whose files name no channels and hold no data."""

from dataclasses import replace

from pytest_mmm.conventions import Advice, Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.libraries.stan.reader import mmm_read

__all__ = ["mmm_conventions", "mmm_read"]

CMDSTAN = Advice(
    sample="run method=sample num_chains=4 (model.sample(chains=4) in CmdStanPy)",
    smaller_steps="set adapt delta=0.95 (adapt_delta in CmdStanPy and CmdStanR), then 0.99",
    more_draws="set num_samples={draws} (iter_sampling in CmdStanPy and CmdStanR), unthinned",
    deeper_trees=(
        "set algorithm=hmc engine=nuts max_depth=12 (max_treedepth in CmdStanPy and CmdStanR)"
    ),
    prior="sample the model with its likelihood switched off, and pass that run with --mmm-prior",
    predictive="generate y_rep, name the target in [tool.mmm.model], and pass it with --mmm-data",
)
RSTAN = replace(
    CMDSTAN,
    sample='run sampling(model, data, chains = 4, sample_file = "out/fit.csv")',
    smaller_steps="pass control = list(adapt_delta = 0.95) to sampling, then 0.99",
    more_draws="pass warmup = 1000, iter = 1000 + {draws} and thin = 1 to sampling",
    deeper_trees="pass control = list(max_treedepth = 12) to sampling",
)


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        file_format="Stan CSVs",
        suffixes=(".csv",),
        chain_suffix=".csv",
        advice={"cmdstan": CMDSTAN, "cmdstanpy": CMDSTAN, "rstan": RSTAN},
        statistics={
            "divergence flags": ("divergent", "divergent__"),
            "energies": ("energy__",),
            "tree depths": ("treedepth__",),
            "acceptance rates": ("accept_stat__",),
        },
        generated_predictions=("y_rep",),
        generated_log_likelihood=("log_lik",),
    )
