"""A folder for each modelling library: its reader, its layout and its advice."""

BUILT_IN = (
    "pymc",
    "numpyro",
    "stan",
    "pymc_marketing",
    "meridian",
    "mmm_framework",
)
