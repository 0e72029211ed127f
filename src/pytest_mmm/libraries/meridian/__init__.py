"""Google Meridian."""

from pytest_mmm.conventions import Conventions
from pytest_mmm.hooks import hookimpl
from pytest_mmm.libraries.meridian.advice import SAVE
from pytest_mmm.libraries.meridian.depth import AT_THE_LIMIT
from pytest_mmm.libraries.meridian.layout import mmm_layout
from pytest_mmm.libraries.meridian.reader import mmm_read

__all__ = ["mmm_conventions", "mmm_layout", "mmm_read"]


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        file_format="Meridian .binpb",
        suffixes=(".binpb",),
        export=f"for Meridian, {SAVE}",
        statistics={"acceptance rates": ("accept_ratio",), "tree-depth flags": (AT_THE_LIMIT,)},
        statistics_groups=("trace",),
    )
