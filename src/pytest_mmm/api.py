"""The public names, which users import from `pytest_mmm`."""

from pytest_mmm.diagnostics import Diagnostics
from pytest_mmm.engine.run_gate import run_gate
from pytest_mmm.errors import (
    EvidenceError,
    GateFailure,
    MissingEvidence,
    MmmError,
    PolicyError,
    TraceError,
)
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, Group
from pytest_mmm.groups.design.report import DesignReport
from pytest_mmm.groups.mcmc.report import McmcReport
from pytest_mmm.groups.plausibility.report import RoiReport
from pytest_mmm.groups.predictive.scoring import PredictiveReport, predictive_summary_from_arrays
from pytest_mmm.groups.refutation.report import RefutationReport
from pytest_mmm.groups.robustness.limits import FRAGILE_RV_THRESHOLD, PRIOR_DOMINATED_CONTRACTION
from pytest_mmm.groups.robustness.report import RobustnessReport, prior_inflation_warning
from pytest_mmm.groups.stability.report import StabilityReport
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit, Stored
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.trace import Trace, load_trace
from pytest_mmm.model.values import Effect
from pytest_mmm.model.what_if import LeaveOut, WithControl
from pytest_mmm.numerics.sensitivity import partial_r2_from_t, robustness_value
from pytest_mmm.policy.limits import Limits
from pytest_mmm.policy.parsing import load_policy
from pytest_mmm.policy.tables import Policy
from pytest_mmm.registry import register
from pytest_mmm.reporters.formats import render
from pytest_mmm.results import GateResult
from pytest_mmm.views import Columns, Doubt, View

__all__ = [
    "FRAGILE_RV_THRESHOLD",
    "PRIOR_DOMINATED_CONTRACTION",
    "Check",
    "Columns",
    "Context",
    "DesignReport",
    "Diagnostics",
    "Doubt",
    "Effect",
    "EvidenceError",
    "Finding",
    "Fit",
    "GateFailure",
    "GateResult",
    "Group",
    "Layout",
    "LeaveOut",
    "Limits",
    "McmcReport",
    "MissingEvidence",
    "MmmError",
    "Policy",
    "PolicyError",
    "PredictiveReport",
    "RefutationReport",
    "RobustnessReport",
    "RoiReport",
    "StabilityReport",
    "Stored",
    "Trace",
    "TraceError",
    "View",
    "WithControl",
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
