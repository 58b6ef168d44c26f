"""A learner's law over a list of partitions, as a graph of tiles: classifiers by partitions."""

from collections.abc import Sequence

import numpy as np

from dscomb.data.partitions import Partitions
from dscomb.data.tasks import Lazy, reduce_tree, spans, task
from dscomb.kernels.bits import n_words
from dscomb.kernels.counting import LANES
from dscomb.methods.selection import Candidates, Learner, Picks, best_picks, pick
from dscomb.results.cell_law import CellLaw, add_laws

# Work is counted in cells, of which a core does about 2**40 a second.
_TILE_CELLS = 2**35, 2**40  # at least and at most
_WANTED_BATCHES = 64
_PARTITION_CELLS = 2**16  # tallying a partition
_MAKING_ROWS = 128  # making a partition costs as much as counting this many classifiers on it
_BATCH_ROWS = 2**19
MAX_TILES = 10**6  # the whole graph is built in the client's memory


def partition_cells(n_objects: int, n_classifiers: int) -> int:
    """The work that one partition takes."""
    return 64 * n_words(n_objects) * (n_classifiers + _MAKING_ROWS) + _PARTITION_CELLS


def batch_size(partitions: Partitions, n_classifiers: int) -> int:
    """Partitions in a tile: enough to hide Dask's cost per task, and few enough to share out."""
    cells = partition_cells(partitions.n_objects, n_classifiers)
    least, most = _TILE_CELLS
    size = min(max(len(partitions) // _WANTED_BATCHES, least // cells), most // cells, _BATCH_ROWS)
    return min(LANES * max(1, size // LANES), partitions.bits.chunk_rows)


def plan_picks(
    chunks: Sequence[Lazy[Candidates]],
    partitions: Partitions,
    batch: int,
    learner: Learner,
    seed: int,
) -> list[Lazy[Picks]]:
    """The learner's picks on each batch of partitions."""
    L, picks = partitions.n_objects, []
    n_tiles = len(chunks) * -(-len(partitions) // batch)
    if n_tiles > MAX_TILES:
        raise ValueError(
            f"{len(partitions):,} partitions of this matrix make {n_tiles:,} tasks, above the "
            f"limit of {MAX_TILES:,} for one call. Use fewer partitions."
        )
    for start, stop in spans(len(partitions), batch):
        masks = partitions.bits.block(start, stop)
        tiles = [task(pick, chunk, masks, L, learner, seed, start) for chunk in chunks]
        picks.append(reduce_tree(best_picks, tiles))
    return picks


def _tally(picks: Picks, L: int) -> CellLaw:
    sizes = picks.train_size
    if sizes.min() == sizes.max():
        return CellLaw.count(L, int(sizes[0]), picks.errors, picks.train_errors)
    return add_laws(
        *(
            CellLaw.count(L, l, picks.errors[sizes == l], picks.train_errors[sizes == l])
            for l in np.unique(sizes).tolist()
        )
    )


def plan_tally(picks: Sequence[Lazy[Picks]], L: int) -> Lazy[CellLaw]:
    return reduce_tree(add_laws, [task(_tally, batch, L) for batch in picks])
