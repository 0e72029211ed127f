"""The public names, which users import from `pytest_mmm`."""

from pytest_mmm.checks.base import Check, Context
from pytest_mmm.diagnostics.api import Diagnostics
from pytest_mmm.diagnostics.design import DesignReport
from pytest_mmm.diagnostics.mcmc import McmcReport
from pytest_mmm.diagnostics.plausibility import RoiReport
from pytest_mmm.diagnostics.predictive import PredictiveReport, predictive_summary_from_arrays
from pytest_mmm.diagnostics.robustness import RobustnessReport, prior_inflation_warning
from pytest_mmm.errors import (
    EvidenceError,
    GateFailure,
    MissingEvidence,
    MmmError,
    PolicyError,
    TraceError,
)
from pytest_mmm.findings import Finding, GateResult
from pytest_mmm.gate import run_gate
from pytest_mmm.hooks import hookimpl
from pytest_mmm.kernels.sensitivity import partial_r2_from_t, robustness_value
from pytest_mmm.layouts.base import Effect
from pytest_mmm.layouts.declared import Layout
from pytest_mmm.policy.limits import FRAGILE_RV_THRESHOLD, PRIOR_DOMINATED_CONTRACTION
from pytest_mmm.policy.parsing import load_policy
from pytest_mmm.policy.tables import Policy
from pytest_mmm.readers.base import Fit, Stored
from pytest_mmm.registry import register
from pytest_mmm.reporters.formats import render
from pytest_mmm.trace import Trace, load_trace

__all__ = [
    "FRAGILE_RV_THRESHOLD",
    "PRIOR_DOMINATED_CONTRACTION",
    "Check",
    "Context",
    "DesignReport",
    "Diagnostics",
    "Effect",
    "EvidenceError",
    "Finding",
    "Fit",
    "GateFailure",
    "GateResult",
    "Layout",
    "McmcReport",
    "MissingEvidence",
    "MmmError",
    "Policy",
    "PolicyError",
    "PredictiveReport",
    "RobustnessReport",
    "RoiReport",
    "Stored",
    "Trace",
    "TraceError",
    "hookimpl",
    "load_policy",
    "load_trace",
    "partial_r2_from_t",
    "predictive_summary_from_arrays",
    "prior_inflation_warning",
    "register",
    "render",
    "robustness_value",
    "run_gate",
]
