"""The JSON report's schema, generated from its types.

`python -m pytest_mmm.engine.schema` prints it.
"""

from __future__ import annotations

import json
from typing import Any

import msgspec

from pytest_mmm import registry
from pytest_mmm.results import Document, TraceDocument


def _as_written(schema: Any) -> Any:
    """Every figure may be null, which is how NaN is written. No field is left to a default."""
    if isinstance(schema, list):
        return [_as_written(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if schema == {"type": "number"}:
        return {"type": ["number", "null"]}
    if "properties" in schema:
        fields = schema["properties"]
        always = [
            name for name in fields if name in schema["required"] or "default" in fields[name]
        ]
        bare = {n: {k: v for k, v in f.items() if k != "default"} for n, f in fields.items()}
        return {
            "type": "object",
            "properties": {name: _as_written(field) for name, field in bare.items()},
            "required": always,
            "additionalProperties": False,
        }
    return {key: _as_written(part) for key, part in schema.items()}


def generate() -> dict[str, Any]:
    reports = {name: group.report for name, group in registry.groups().items() if group.report}
    (root, *references), types = msgspec.json.schema_components([Document, *reports.values()])
    types = {name: _as_written(schema) for name, schema in types.items()}
    types[TraceDocument.__name__]["properties"]["reports"] = {
        "type": "object",
        "properties": dict(zip(reports, references, strict=True)),
        "additionalProperties": {"type": "object"},
    }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "pytest-mmm report", **root, "$defs": types}


if __name__ == "__main__":
    print(json.dumps(generate(), indent=1))
