"""PyMC-Marketing 0.x and 1.x."""

from pytest_mmm.conventions import Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.io.memory import fit_of
from pytest_mmm.libraries.pymc_marketing.layout import mmm_layout

__all__ = ["mmm_conventions", "mmm_layout", "mmm_read"]


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(predictions=("y_original_scale",), constant_targets=("target_data",))


@hookimpl
def mmm_read(source: object) -> Fit | None:
    return fit_of(source, "idata") if hasattr(source, "idata") else None
