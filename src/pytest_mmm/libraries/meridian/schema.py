"""The fields of Meridian's protobuf schema that we read. Its own package imports TensorFlow."""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.unknown_fields import UnknownFieldSet

from pytest_mmm.libraries.meridian.wire import Paths

# message: {field: (number, type)}. A type in a list repeats.
MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Kernel": {"data": (1, "Data"), "model": (2, "Packed")},
    "Outline": {"model": (2, "Packed")},
    "Packed": {"type_url": (1, "string"), "value": (2, "Model")},
    "Model": {"version": (2, "string"), "spec": (3, "Spec"), "inference": (14, "Inference")},
    "Inference": {"prior": (2, "bytes"), "posterior": (3, "bytes"), "others": (4, ["Group"])},
    "Group": {"name": (1, "string"), "netcdf": (2, "bytes")},
    "Spec": {
        "hill_before_adstock": (2, "bool"),
        "max_lag": (3, "uint32"),
        "roi_calibration_period": (9, "Tensor"),
        "rf_roi_calibration_period": (10, "Tensor"),
        "holdout_id": (11, "Tensor"),
        "control_population_scaling_id": (12, "Tensor"),
        "non_media_population_scaling_id": (14, "Tensor"),
        "decay": (23, "string"),
        "decays": (24, "ByChannel"),
        "baselines": (25, ["Baseline"]),
        "saturation": (26, "string"),
        "saturations": (27, "ByChannel"),
        "roi_calibration": (30, "Selection"),
        "rf_roi_calibration": (31, "Selection"),
        "holdout": (32, "Selection"),
        "population_scaled_controls": (33, ["string"]),
        "population_scaled_non_media_channels": (34, ["string"]),
        "named_baselines": (35, ["NamedBaseline"]),
        "force_nonnegative_aggregate_baseline": (37, "bool"),
        "changepoints": (38, ["bytes"]),
    },
    "Tensor": {
        "dtype": (1, "int32"),
        "shape": (2, "Shape"),
        "content": (4, "bytes"),
        "floats": (5, ["float"]),
        "doubles": (6, ["double"]),
        "ints": (7, ["int32"]),
        "longs": (10, ["int64"]),
        "bools": (11, ["bool"]),
    },
    "Shape": {"axes": (2, ["Axis"])},
    "Axis": {"size": (1, "int64")},
    "Baseline": {"value": (1, "float"), "function": (2, "int32")},
    "NamedBaseline": {"name": (1, "string"), "baseline": (2, "Baseline")},
    "Selection": {"for_all": (1, "Intervals"), "by_name": (2, "ByName"), "drawn": (4, "ByName")},
    "Intervals": {"intervals": (1, ["Interval"])},
    "ByName": {"entries": (1, ["NamedIntervals"])},
    "NamedIntervals": {"names": (1, ["string"]), "intervals": (2, ["Interval"])},
    "ByChannel": {"entries": (1, ["Choice"])},
    "Choice": {"channel": (1, "string"), "choice": (2, "string")},
    "Data": {"points": (1, ["Point"])},
    "Point": {
        "geo": (1, "Geo"),
        "interval": (2, "Interval"),
        "controls": (3, ["Named"]),
        "media": (4, ["Media"]),
        "kpi": (5, "Kpi"),
        "reach_frequency": (6, ["Reach"]),
        "treatments": (7, ["Named"]),
    },
    "Geo": {"name": (1, "string"), "rounded": (2, "int64"), "population": (3, "double")},
    "Interval": {"start": (1, "Date"), "end": (2, "Date")},
    "Date": {"year": (1, "int32"), "month": (2, "int32"), "day": (3, "int32")},
    "Named": {"name": (1, "string"), "value": (2, "double")},
    "Media": {"name": (1, "string"), "metric": (2, "Named"), "spend": (4, "double")},
    "Reach": {
        "name": (1, "string"),
        "reach": (2, "int64"),
        "frequency": (3, "double"),
        "spend": (4, "double"),
    },
    "Kpi": {"revenue": (2, "Outcome"), "non_revenue": (3, "Outcome")},
    "Outcome": {"value": (1, "double"), "revenue_per_kpi": (2, "double")},
}

DATA, POINT = MESSAGES["Kernel"]["data"][0], MESSAGES["Data"]["points"][0]
# By number, the way from a Kernel to its data, and to the NetCDF of each group of its Inference.
BULKY: Paths = {DATA: {}, 2: {2: {14: {2: {}, 3: {}, 4: {2: {}}}}}}

# The fields of Spec that the draws already reflect, by number.
_IN_THE_DRAWS = {
    *(1, 4),  # The distribution of the geos' effects; sigma by geo.
    *(6, 22, 28, 29),  # Knots, which mu_t interpolates.
    *(7, 8, 15),  # The baseline geo, whose tau_g is zero.
    *(13, 17, 18, 19, 20, 21),  # Prior types.
    16,  # holdout_ratio, which Meridian itself never reads.
    *(39, 40, 41),  # The priors of changepoints.
}


def unknown_options(spec: Any) -> list[int]:
    """The numbers of the fields that a later schema added."""
    unknown: Any = UnknownFieldSet(spec)
    return sorted({field.field_number for field in unknown} - _IN_THE_DRAWS)


@cache
def _pool() -> Any:
    field_kind = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="meridian.proto", syntax="proto2")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            label = (
                field_kind.LABEL_REPEATED if isinstance(kind, list) else field_kind.LABEL_OPTIONAL
            )
            field = message.field.add(name=field_name, number=number, label=label)
            item = kind[0] if isinstance(kind, list) else kind
            if item in MESSAGES:
                field.type, field.type_name = field_kind.TYPE_MESSAGE, f".{item}"
            else:
                field.type = getattr(field_kind, f"TYPE_{item.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))
