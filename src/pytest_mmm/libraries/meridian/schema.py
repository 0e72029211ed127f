"""The fields of Meridian's protobuf schema that we read. Its own package imports TensorFlow."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# message: {field: (number, type)}. A type in a list repeats.
MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Kernel": {"data": (1, "Data"), "model": (2, "Packed")},
    "Packed": {"type_url": (1, "string"), "value": (2, "Model")},
    "Model": {"version": (2, "string"), "spec": (3, "Spec"), "inference": (14, "Inference")},
    "Inference": {"prior": (2, "bytes"), "posterior": (3, "bytes"), "others": (4, ["Group"])},
    "Group": {"name": (1, "string"), "netcdf": (2, "bytes")},
    "Spec": {
        "hill_before_adstock": (2, "bool"),
        "max_lag": (3, "uint32"),
        "decay": (23, "string"),
        "decays": (24, "ByChannel"),
        "saturation": (26, "string"),
        "saturations": (27, "ByChannel"),
        "changepoints": (38, ["bytes"]),
    },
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
    "Interval": {"start": (1, "Date")},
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


def parse_kernel(content: bytes) -> Any:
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
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Kernel")).FromString(content)
