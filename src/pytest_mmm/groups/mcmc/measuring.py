"""Runs the convergence kernel over a posterior, beside any head start."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pytest_mmm import head_start
from pytest_mmm.head_start.results import Results
from pytest_mmm.io.tiles import cell_count, scan
from pytest_mmm.io.tiling import SAMPLE_DIMS, Source
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import (
    MOST_ROWS,
    NEARLY_MIXED,
    RESULT,
    USUAL_RHAT_LIMIT,
    Convergence,
)


def kernels(variable: Source, **options: Any) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Work for `scan`, with a kernel for each thread."""
    own = threading.local()

    def work(values: Array, _: Array) -> tuple[Array, Array]:
        if not hasattr(own, "kernel"):
            own.kernel = Convergence(*(variable.sizes[dim] for dim in SAMPLE_DIMS), **options)
        kernel: Convergence = own.kernel
        return kernel(values)

    return work


def converge(trace: Trace, variables: Sequence[Source], mcse: bool) -> Arrays:
    """A RESULT for each of their cells, and whether each chain moves in any."""
    table = np.zeros(sum(map(cell_count, variables)), RESULT)
    moves, wanted = np.zeros(variables[0].sizes["chain"], bool), np.ones(len(table), bool)

    def keep(positions: Array, rows: Array, moved: Array) -> None:
        table[positions], wanted[positions] = rows, False
        moves[moved.any(axis=0)] = True

    doubted_from = NEARLY_MIXED if mcse else USUAL_RHAT_LIMIT
    work = kernels(
        variables[0], mcse=mcse, rows=min(len(table), MOST_ROWS), doubted_from=doubted_from
    )
    is_shared = np.repeat(
        [v.name in trace.co_readers for v in variables], list(map(cell_count, variables))
    )
    with head_start.joined() as other:
        theirs = Results(other.written, variables) if other and not mcse else None

        def catch_up() -> None:
            if other and theirs:
                keep(*(found := theirs.latest()))
                # This process inflates those chunks anyway, so the core is better spent here.
                if is_shared[found[0]].any():
                    other.process.kill()

        catch_up()
        for positions, measured in scan(variables, work, "R-hat and ESS", trace.tiles, wanted):
            keep(positions, *measured)
            catch_up()
    return {"table": table, "moves": moves}
