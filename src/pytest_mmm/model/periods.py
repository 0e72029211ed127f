"""How long a fit's periods are."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.model.labels import is_dated

QUARTER_DAYS, _QUARTER_PERIODS = 91, 13


def days_apart(dates: pd.Index[Any]) -> float:
    """The median, of two or more dates in order."""
    return float(np.median(np.diff(dates.to_numpy()) / np.timedelta64(1, "D")))


def quarter(periods: pd.Index[Any]) -> int:
    """How many periods make a quarter of a year, or of the data if that is less."""
    length = _QUARTER_PERIODS
    if is_dated(periods) and len(periods) > 1:
        length = round(QUARTER_DAYS / days_apart(periods))
    return max(1, min(length, len(periods) // 4))
