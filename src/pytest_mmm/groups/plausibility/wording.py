"""The returns and their checks, in words for someone who is no statistician."""

from __future__ import annotations

from pytest_mmm.views import Doubt

ON_THE_PRIOR = "*"
FOOTNOTE = (
    f"{ON_THE_PRIOR} This rests on the prior, the model's starting assumption of how returns "
    "diminish."
)
TERMS = {
    "spend": "The channel's share of all spend.",
    "ROI (90%)": "What each unit of spend brought, on average. By the model, the true figure lies "
    "in the bracketed range with 90% probability.",
    "marginal ROI": "What one more unit of spend would bring.",
}
CURVE_TERMS = {
    "breaks even": "The probability, by the model, that the ROI is over break-even.",
    "half-life": "The periods in which the effect halves, and what set that figure.",
    "saturation": "How far up its response curve the channel runs, and what set that figure.",
}
_MISSING_CAUSE = "The modeller looks for a cause of results that the model leaves out."
DOUBTS = {
    "plausibility.roi": Doubt(
        "The ROI is outside the range that is taken as believable.",
        "The modeller checks the units, and looks for a cause that the model leaves out.",
    ),
    "plausibility.carry_over": Doubt(
        "The model cuts off some of the delayed effect.", "A fit that allows for a longer delay."
    ),
    "plausibility.baseline": Doubt(
        "The model allows that results would be below zero without marketing.", _MISSING_CAUSE
    ),
    "plausibility.media_share": Doubt(
        "The model credits media with more of the results than is taken as believable.",
        _MISSING_CAUSE,
    ),
    "plausibility.sign": Doubt("The model suggests that it does harm.", _MISSING_CAUSE),
    "plausibility.experiment": Doubt(
        "The model is not shown to agree with an experiment.",
        "The modeller checks that both measure the same thing, and fits the model to the result.",
        is_grave=True,
    ),
}
