"""A folder for each group of checks: its limits, report, checks and view.

Every pytest run reads this file for the markers' names, so it imports nothing.
"""

# Each group's folder and marker, in the order that they run in.
BUILT_IN = {
    "mcmc": "mmm_mcmc_ok",
    "robustness": "mmm_not_fragile",
    "design": "mmm_design_ok",
    "predictive": "mmm_predictive_ok",
    "plausibility": "mmm_plausible",
    "stability": "mmm_stable",
    "refutation": "mmm_not_refuted",
    "regression": "mmm_no_regression",
}
ENFORCED_BY_DEFAULT = ("mcmc", "robustness")
