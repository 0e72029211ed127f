"""The second process: writes the R-hat and ESS of a NetCDF file's posterior, job by job."""

import gc
import math
import signal
import sys
from collections.abc import Iterator

# By then a head start counts for little. This also ends a process whose parent was killed.
MOST_SECONDS = 5
# An array without chunks costs a system call for each draw of each tile. This process holds one
# tile at a time and little else, so it has room for wider ones.
TILE_SCALE = 3


def main(path: str) -> None:
    from pytest_mmm import workers
    from pytest_mmm.head_start import results
    from pytest_mmm.io import hdf5, tiling
    from pytest_mmm.numerics.convergence import USUAL_RHAT_LIMIT, Convergence

    # One core is the first process's.
    workers.MAX_THREADS = 1
    file = hdf5.open_file(path)
    posterior = hdf5.Group(file["posterior"], path, hdf5.Group(file, path))
    # The engine has not yet vetted the sizes that the file declares.
    room = tiling.OVERSIZE * tiling.TILE_VALUES
    sources = [
        source
        for source, attrs, _ in posterior.variables()
        if not attrs
        and source.dims[:2] == tiling.SAMPLE_DIMS
        and source.dtype.kind in "iuf"
        and max(math.prod(source.column), math.prod(source.cell_shape)) <= room
    ]
    kernel = Convergence(*sources[0].shape[:2], mcse=False, doubted_from=USUAL_RHAT_LIMIT)
    out = sys.stdout.buffer
    out.write(results.heading(sources))

    def tiles(source: tiling.Source, _: object) -> Iterator[tiling.Tile]:
        return tiling.tiles_of(source, way=-1, scale=1 if max(source.chunks) > 1 else TILE_SCALE)

    # The first process starts from the other end.
    for draws, positions in tiling.jobs(sources, tiles, way=-1):
        out.write(results.records(positions, *kernel(draws)))
        out.flush()
        del draws


if __name__ == "__main__":
    signal.alarm(MOST_SECONDS)
    gc.disable()
    main(sys.argv[1])
