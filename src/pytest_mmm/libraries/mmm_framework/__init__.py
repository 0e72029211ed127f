"""mmm-framework."""

from pytest_mmm.conventions import Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit
from pytest_mmm.libraries.mmm_framework.facts import of_fit
from pytest_mmm.libraries.mmm_framework.reader import SIBLINGS, TRACE_FILES, mmm_read
from pytest_mmm.model.layout import Layout

__all__ = ["mmm_conventions", "mmm_layout", "mmm_read"]


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        file_format="an mmm-framework folder", companions=dict.fromkeys(TRACE_FILES, SIBLINGS)
    )


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    if of_fit(fit) is None:
        return None
    # Imported here, so that other libraries' fits don't wait for it.
    from pytest_mmm.libraries.mmm_framework.layout import MmmFramework

    return MmmFramework
