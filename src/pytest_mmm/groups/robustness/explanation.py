"""The one message and remedy that a channel's failed checks share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from pytest_mmm.errors import MmmError
from pytest_mmm.groups.by_geo import geo_tally
from pytest_mmm.groups.robustness.comparisons import Comparison, breaches_of
from pytest_mmm.groups.robustness.diagnosis import USUAL
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.measurement import judged_effects
from pytest_mmm.groups.robustness.report import ChannelRobustness, weakest_first
from pytest_mmm.model.returns import roi_draws
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.text import number, percent, sentence

# From this t on, a posterior is clear of zero, or the data clearly take the other sign.
CLEAR_T = 3
# Under this contraction, more of the posterior's precision is the prior's than the data's.
EVEN_CONTRACTION = 0.5

WITHIN_NOISE = "within Monte Carlo noise"
MORE_EVIDENCE = "To learn more, vary its spend or add an experiment."
WIDEN = "Check the prior's source and units, and widen it."
WAIVE = "If the prior comes from an experiment, waive this with that reason."


def noise_remark(comparisons: Sequence[Comparison]) -> str:
    near = [one.figure for one in comparisons if one.is_within_noise]
    if not near:
        return ""
    if len(near) == 1:
        words = f"{near[0]} is {WITHIN_NOISE} of its limit"
    else:
        figures = f"{', '.join(near[:-1])} and {near[-1]}"
        words = f"{figures} are {WITHIN_NOISE} of their limits"
    return sentence(f"{words}, and another seed could fall on the other side")


def _data_show_it(row: ChannelRobustness, limits: RobustnessLimits) -> bool:
    return row.data_p_value is not None and not limits.unsupported(row.data_p_value)


def _is_narrower(row: ChannelRobustness) -> bool:
    return not USUAL.prior_dominated(row.prior_contraction or 0)


def _confounding(limits: RobustnessLimits) -> str:
    outcome = "explain it away" if limits.q == 1 else f"cut it by {percent(limits.q)}"
    is_mild = limits.min_rv <= USUAL.min_rv
    return f"a {'mild confounder' if is_mild else 'confounder under the limit'} could {outcome}"


def _bound(trace: Trace, row: ChannelRobustness, per_geo: bool) -> str:
    """ROI is the whole channel's, so a geo's bound is on its effect."""
    effect = judged_effects(trace, row.channel, per_geo).posterior
    name, draws = row.effect, effect.draws if row.geo is None else effect.geos[row.geo]
    if row.geo is None:
        with suppress(MmmError):  # The groups that need ROI say why there is none.
            name, draws = "ROI", roi_draws(trace, row.channel)
    low, high = quantiles(draws, INTERVAL)
    if low >= 0:
        return f"its {name} is under {number(high)}, with {INTERVAL[1]:.0%} probability"
    if high <= 0:
        return f"its {name} is over {number(low)}, with {INTERVAL[1]:.0%} probability"
    share = INTERVAL[1] - INTERVAL[0]
    return f"its {name} is between {number(low)} and {number(high)}, with {share:.0%} probability"


def _bounded(trace: Trace, row: ChannelRobustness, limits: RobustnessLimits) -> tuple[str, str]:
    side = "exceeds" if row.estimate >= 0 else "is below"
    action = "bound the effect" if _is_narrower(row) else "pull the effect back from its prior"
    message = (
        f"The data {action}, and don't show that it {side} zero: "
        f"{_bound(trace, row, limits.per_geo)}."
    )
    if (row.data_t_value or 0) * math.copysign(1, row.estimate) <= -CLEAR_T:
        return message, "The sign is the prior's. Check the prior, and look for a missing control."
    is_kept_from_zero = abs(row.t_value) >= CLEAR_T and not _data_show_it(row, USUAL)
    if is_kept_from_zero or (row.prior_contraction or 0) < EVEN_CONTRACTION:
        return message, f"The prior shapes that bound. {WIDEN} {MORE_EVIDENCE}"
    return message, f"Quote the bound, not the estimate. {MORE_EVIDENCE}"


def _held_by_prior(row: ChannelRobustness, limits: RobustnessLimits) -> tuple[str, str]:
    is_shown, rank = _data_show_it(row, limits), row.prior_rank or 0
    if is_shown and _is_narrower(row) and not row.is_fragile:
        message = "The data show an effect, and narrow its prior, but by less than the limit."
        return message, f"Widen the prior to see what the data say. {WAIVE}"
    way, side, share = ("up", "above", rank) if rank > 0.5 else ("down", "below", 1 - rank)
    action = "show an effect, and pull it" if is_shown else "pull the effect"
    message = (
        f"The data {action} {way} against a prior that is too tight: the posterior's median is "
        f"{side} {percent(share, 1)} of the prior's draws."
    )
    return message, f"{WIDEN} If it comes from an experiment, find out why the data differ."


def _uninformed(row: ChannelRobustness, limits: RobustnessLimits) -> tuple[str, str]:
    if _data_show_it(row, limits) or (_data_show_it(row, USUAL) and not _is_narrower(row)):
        message = "The data agree with the prior, which is so tight that it sets the estimate."
        return message, f"Widen the prior to see what the data say. {WAIVE}"
    message = "The data add little to the prior, so the estimate mostly restates it."
    return message, f"Don't quote it as the model's finding. {MORE_EVIDENCE} {WAIVE}"


def _diagnosis(trace: Trace, row: ChannelRobustness, limits: RobustnessLimits) -> tuple[str, str]:
    if row.evidence == "bounded":
        return _bounded(trace, row, limits)
    if row.evidence == "held_by_prior":
        return _held_by_prior(row, limits)
    if row.evidence == "uninformed":
        return _uninformed(row, limits)
    if row.evidence == "weak":
        message = f"The data show an effect, but {_confounding(limits)}."
        return message, f"Quote it as sensitive to confounding. {MORE_EVIDENCE}"
    message = "Without usable prior draws, the data's part in the effect is not known."
    return message, "Give the prior's draws, which the diagnosis needs."


def explain(
    trace: Trace, rows: Sequence[ChannelRobustness], limits: RobustnessLimits
) -> tuple[str, str]:
    """For one channel. Of its geos: the worst, and any that fails a check which that one passes."""
    messages, remedies, covered = [], [], set[str]()
    for row in weakest_first(rows):
        breaches = breaches_of(row, limits)
        if (figures := {one.figure for one in breaches}) <= covered:
            continue
        diagnosis, remedy = _diagnosis(trace, row, limits)
        if row.geo is not None:
            messages.append(f"In {row.geo}:" if covered else f"Worst geo, {row.geo}:")
        messages += [diagnosis, *(one.statement for one in breaches), noise_remark(breaches)]
        remedies.append(remedy)
        covered |= figures
    if blocked := [row.geo for row in rows if row.geo is not None and breaches_of(row, limits)]:
        messages.insert(0, geo_tally(blocked, len(rows)))
    return " ".join(filter(None, messages)), " ".join(dict.fromkeys(remedies))
