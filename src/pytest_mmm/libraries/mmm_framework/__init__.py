"""mmm-framework."""

from pytest_mmm.conventions import Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.libraries.mmm_framework.layout import mmm_layout
from pytest_mmm.libraries.mmm_framework.reader import SIBLINGS, TRACE_FILES, mmm_read

__all__ = ["mmm_conventions", "mmm_layout", "mmm_read"]


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        file_format="an mmm-framework folder", companions=dict.fromkeys(TRACE_FILES, SIBLINGS)
    )
