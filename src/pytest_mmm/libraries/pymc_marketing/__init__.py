"""PyMC-Marketing 0.x and 1.x."""

from pytest_mmm.conventions import Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.io.memory import fit_of
from pytest_mmm.libraries.pymc_marketing.folds import is_stacked
from pytest_mmm.model.layout import Layout


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(predictions=("y_original_scale",), constant_targets=("target_data",))


@hookimpl
def mmm_read(source: object) -> Fit | None:
    return fit_of(source, "idata") if hasattr(source, "idata") else None


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    if "channel_columns" not in fit.attrs and not is_stacked(fit):
        return None
    # Imported here, so that other libraries' fits don't wait for it.
    from pytest_mmm.libraries.pymc_marketing.layout import PyMCMarketing

    return PyMCMarketing
