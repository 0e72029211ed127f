"""What a library tells the rest of the code about itself, before any of its fits is open."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_mmm.registry import manager


@dataclass(frozen=True)
class Advice:
    """Remedies, in the terms of the library that made the fit."""

    sample: str = "run NUTS with four chains, and save the whole result with its sample_stats"
    smaller_steps: str = "raise the target acceptance rate to 0.95, then 0.99"
    more_draws: str = "keep {draws} draws in each chain"
    deeper_trees: str = "raise the maximum tree depth to 12"
    more_lags: str = "an adstock of at least {lags} periods"
    """Follows "Refit with". It may use `last_lag`, which is one less."""
    more_statistics: str = ""
    """A sentence, where the sampler can be asked for energies and tree depths."""
    log_likelihood: str = "Save a log_likelihood group."
    prior: str = "add a prior group to the trace, or pass prior draws with --mmm-prior"
    predictive: str = "add posterior_predictive and observed_data groups to the trace"
    contribution: str = (
        "save each channel's contribution by period, name it as contribution in "
        "[tool.mmm.model], and pass spend with --mmm-data"
    )


@dataclass(frozen=True)
class Conventions:
    """Names are looked for in every trace, because an export may not say who made it."""

    file_format: str | None = None
    """Its own format, as messages list it."""
    suffixes: tuple[str, ...] = ()
    """Left off a trace's name."""
    chain_suffix: str | None = None
    """Files with this suffix that share a folder are the chains of one run."""
    companions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By a trace's file name: the files beside it that are fetched with it."""
    export: str | None = None
    """How to save a fit that was pickled."""
    advice: Mapping[str, Advice] = field(default_factory=dict)
    """By the posterior's `inference_library` attribute."""
    statistics: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Its names for the keys of `model.sampler.NAMES`."""
    statistics_groups: tuple[str, ...] = ()
    copy_suffix: str | None = None
    """Ends the name of a sampler's own copy of a parameter, which begins with the parameter's."""
    predictions: tuple[str, ...] = ()
    """Usual names in a group of predictions."""
    generated_predictions: tuple[str, ...] = ()
    """Usual names of predictions, and below of the log likelihood, inside the posterior."""
    generated_log_likelihood: tuple[str, ...] = ()
    constant_targets: tuple[str, ...] = ()
    """Usual names of the target in a group of constant data."""


def conventions() -> list[Conventions]:
    """Every library's, in the order of registration."""
    return list(reversed(manager().hook.mmm_conventions()))
