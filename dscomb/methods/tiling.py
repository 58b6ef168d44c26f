"""The sizes of tiles, from the shape of the work and the memory budget."""

from typing import NamedTuple

from dscomb.data.memory import budget, check_memory, n_threads, task_bytes
from dscomb.data.rows import BitRows, Span, most_rows
from dscomb.kernels.bits import n_words
from dscomb.kernels.lanes import BIT_LANES

# Work is counted in cells, of which a core does about 2**40 a second.
_LEAST_CELLS, _MOST_CELLS = 2**35, 2**40  # in a tile, which is what a killed run loses
SHARED_CELLS = 2**31  # the least work that a second thread shortens
_WANTED_TILES = 32
_PARTITION_CELLS = 2**16  # tallying a partition
_FLIP_CELLS = 16
_MAKING_ROWS = 64  # making a partition costs as much as counting this many classifiers on it
_READING_PARTITIONS = 32  # reading a classifier, as much as counting it on this many

_STREAMED_ROWS = 2**14  # partitions that hide the preparing of a run
_STREAMED_RUN_BYTES = 2**25
_MOST_STRETCHES = 2**15  # a batch is never split between graphs
_RUN_COPIES = 8  # a task's memory, in runs: one grows up to sixfold as it is prepared
_SHARED_RUNS = 32  # the budget, in runs that all tasks share
_MOST_RUN_BYTES = 2**27  # keeps the counts along flips far within 32 bits
_PICK_BITS = 1024  # what a task keeps about a partition, besides its mask
_CACHE_BYTES = 2**22


class Tiling(NamedTuple):
    """Classifiers that the budget can hold are prepared once, and shared by many batches.
    Otherwise each tile takes one long batch through a stretch of them, which it reads run by run.
    """

    runs: list[Span]
    batch: int  # partitions in a tile
    stretch: int | None  # runs in a tile; None if all are shared

    def n_tiles(self, n_partitions: int) -> int:
        n_stretches = -(-len(self.runs) // self.stretch) if self.stretch else 1
        return -(-n_partitions // self.batch) * n_stretches


def _counting_cells(rows: BitRows) -> int:
    if rows.flip_chunks:
        return _FLIP_CELLS * max(rows.n_rows, rows.n_flips)
    return 8 * rows.packed_bytes


def _making_cells(n_objects: int) -> int:
    return 64 * n_words(n_objects) * _MAKING_ROWS + _PARTITION_CELLS


def partition_cells(rows: BitRows) -> int:
    """The work that one partition takes."""
    return _counting_cells(rows) + _making_cells(rows.n_bits)


def _tile_cells(total: int) -> int:
    """Enough to hide Dask's cost per task, and little enough to share out."""
    return min(max(total // _WANTED_TILES, _LEAST_CELLS), _MOST_CELLS)


def _whole_blocks(n_partitions: int) -> int:
    return max(n_partitions // BIT_LANES, 1) * BIT_LANES


def fitting_partitions(n_objects: int, n_bytes: int = _CACHE_BYTES) -> int:
    """Whole blocks of partitions within so many bytes, or else one block."""
    return _whole_blocks(most_rows(n_objects + _PICK_BITS, n_bytes))


def batch_size(rows: BitRows, masks: BitRows) -> int:
    """The partitions in a tile that has all classifiers."""
    cells = partition_cells(rows)
    total = cells * masks.n_rows
    size = min(_whole_blocks(_tile_cells(total) // cells), masks.row_limit)
    if total < SHARED_CELLS:
        return size
    n_shares = min(n_threads(), 2 * total // SHARED_CELLS)  # a short job still uses all threads
    return min(size, _whole_blocks(-(-masks.n_rows // n_shares) + BIT_LANES - 1))


def _streaming(rows: BitRows, masks: BitRows) -> Tiling:
    runs = rows.runs(min(task_bytes() // _RUN_COPIES, _STREAMED_RUN_BYTES))
    batch = min(fitting_partitions(rows.n_bits, task_bytes() // 2), _STREAMED_ROWS, masks.row_limit)
    total = _counting_cells(rows) * max(masks.n_rows, _READING_PARTITIONS)
    wanted = total * batch // masks.n_rows // _tile_cells(total)
    # Each stretch makes its partitions anew, so it should be much more work than that.
    most = _counting_cells(rows) // (8 * _making_cells(rows.n_bits))
    return Tiling(runs, batch, -(-len(runs) // max(min(wanted, most, _MOST_STRETCHES), 1)))


def choose_tiling(rows: BitRows, masks: BitRows) -> Tiling:
    """Tiles for these classifiers and partitions, unless they cannot fit."""
    N, runs = masks.n_rows, rows.runs(min(budget() // _SHARED_RUNS, _MOST_RUN_BYTES))
    tiling = Tiling(runs, batch_size(rows, masks), None)
    fits = len(runs) == 1 or rows.n_bytes <= budget() // _RUN_COPIES
    if not fits or tiling.batch * len(runs) >= N:
        tiling = _streaming(rows, masks)
    work = f"{N:,} partitions of a {rows.n_bits:,} x {rows.n_rows:,} matrix"
    # Whatever the budget, a tile needs one block of partitions, upright and on its side.
    n_running = min(tiling.n_tiles(N), n_threads())
    least = (min(N, BIT_LANES) + BIT_LANES) * rows.n_bits // 8
    check_memory(n_running * least, f"Running {work} on {n_running} threads")
    return tiling
