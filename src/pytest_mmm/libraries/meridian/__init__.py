"""Google Meridian."""

from pytest_mmm.conventions import Conventions
from pytest_mmm.errors import TraceError
from pytest_mmm.hooks import hookimpl
from pytest_mmm.io.base import Fit, Stored
from pytest_mmm.libraries.meridian.advice import SAVE
from pytest_mmm.libraries.meridian.depth import AT_THE_LIMIT
from pytest_mmm.model.layout import Layout


@hookimpl
def mmm_conventions() -> Conventions:
    return Conventions(
        file_format="Meridian .binpb",
        suffixes=(".binpb",),
        export=f"for Meridian, {SAVE}",
        statistics={"acceptance rates": ("accept_ratio",), "tree-depth flags": (AT_THE_LIMIT,)},
        statistics_groups=("trace",),
    )


@hookimpl
def mmm_read(source: object) -> Fit | None:
    if isinstance(source, Stored):
        suffix = source.path.suffix.lower()
        if suffix in (".txtpb", ".textproto"):
            cause = f"{source.label} is a text protobuf, which is not read."
            raise TraceError(cause, "Save the model again under a name that ends in .binpb.")
        if suffix not in (".binpb", ".pb") or not source.head.startswith((b"\x0a", b"\x12")):
            return None
    elif not hasattr(source, "inference_data"):
        return None
    # Imported here, so that other libraries' fits don't wait for it.
    from pytest_mmm.libraries.meridian import reader

    return reader.from_file(source) if isinstance(source, Stored) else reader.from_model(source)


@hookimpl
def mmm_layout(fit: Fit) -> type[Layout] | None:
    posterior = fit.groups["posterior"]
    if "geo" not in posterior.dims or not ("beta_gm" in posterior or "beta_grf" in posterior):
        return None
    # Imported here, so that other libraries' fits don't wait for it.
    from pytest_mmm.libraries.meridian.layout import Meridian

    return Meridian
