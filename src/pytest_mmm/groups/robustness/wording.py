"""The diagnoses and statistics, in words for someone who is no statistician."""

from __future__ import annotations

from pytest_mmm.groups.robustness.conflict import CONFLICT
from pytest_mmm.groups.robustness.diagnosis import Diagnosis
from pytest_mmm.views import Doubt

_EXPERIMENT = "An experiment, such as pausing it in some regions, or varying its spend more."

IN_BRIEF: dict[Diagnosis, str] = {
    "supported": "backed by data",
    "weak": "shown, but weak",
    "bounded": "only a bound",
    "held_by_prior": "prior too tight",
    "uninformed": "restates prior",
}
ON_BOUNDS = (
    "Where there is only a bound, don't quote the estimate. At most, quote the end of its range "
    "that is further from zero."
)
IN_FULL: dict[Diagnosis, Doubt | None] = {
    "supported": None,
    "weak": Doubt(
        "The data show an effect, but something that the model leaves out could explain it.",
        _EXPERIMENT,
        is_grave=True,
    ),
    "bounded": Doubt(
        "The data limit how large the effect can be, but don't establish that there is one.",
        _EXPERIMENT,
        is_grave=True,
    ),
    "held_by_prior": Doubt(
        "The model's starting assumption (its prior) is too tight to let the data decide the "
        "figure.",
        "The modeller checks that assumption, loosens it and fits again.",
        is_grave=True,
    ),
    "uninformed": Doubt(
        "The figure mostly repeats the model's starting assumption (its prior), so it is only as "
        "good as that assumption's source.",
        _EXPERIMENT,
        is_grave=True,
    ),
}
DOUBTS = {
    CONFLICT: Doubt(
        "The estimate lies far from what the model assumed at the start (its prior).",
        "The modeller checks that assumption, and the data.",
    )
}
TERMS = {
    "t": "How many posterior sds the effect is from zero.",
    "RV": "The robustness value: the share of the unexplained variance, in both spend and target, "
    "that a hidden confounder would need to erase the effect.",
    "contraction": "The share of the prior's variance that the data removed.",
    "data t": "The t of the data alone, with the prior divided out.",
}
