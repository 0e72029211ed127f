"""Chooses the columns to screen, from a table where one is given and otherwise from the trace."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.io.table import InputTable
from pytest_mmm.model import tabular
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.values import DECLARE, Inputs
from pytest_mmm.text import listing, suggest


def _table_variables(layout: Layout, table: InputTable) -> list[str]:
    are_known = layout.declared.channels or layout.library
    try:
        channels = [name for name in layout.channels if are_known or table.find(name)]
    except MissingEvidence:
        channels = []
    if layout.controls is not None:
        return [*channels, *layout.controls]
    taken = {table.find(name) for name in channels}
    others = [c for c in tabular.regressors(table, layout.declared.target) if c not in taken]
    if others:
        layout.assumptions.add(
            f"the columns {listing(others, most=8)} are inputs; declare controls {DECLARE}"
        )
    return [*channels, *others]


def chosen(
    layout: Layout, variables: Sequence[str] | None = None, table: InputTable | None = None
) -> Inputs:
    if table := table or layout.table:
        return tabular.inputs(table, variables or _table_variables(layout, table))
    found = layout.media.inputs()
    for name in variables or ():
        if name not in found.columns:
            raise EvidenceError(f"The trace has no input {name!r}.", suggest(name, found.columns))
    columns = {name: found.columns[name] for name in variables or found.columns}
    return replace(found, columns=columns)
