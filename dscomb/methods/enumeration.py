"""The exact law, from all partitions."""

import math
from functools import partial

import numpy as np

from dscomb.data.memory import check_memory
from dscomb.data.partitions import Partitions
from dscomb.data.routes import FOREVER, Route
from dscomb.data.rows import BitRows, MadeRows, Reader, Span, read_packed
from dscomb.data.tasks import Lazy, reduce_tree, spans, task
from dscomb.data.text import amount, power_of_ten
from dscomb.kernels.bits import count_ones, merge_equal
from dscomb.kernels.counting import LANES, Layout, lay_out
from dscomb.kernels.dense import list_ties
from dscomb.kernels.jit import Integers
from dscomb.kernels.sampling import all_masks
from dscomb.methods.tallying import Tally, add_tallies
from dscomb.methods.tiling import batch_size, fitting_partitions, partition_cells
from dscomb.results.cell_law import CellLaw, add_laws

_CELLS_A_SECOND = 2**40
_SHARING_COST = 3.5  # of listing each partition's ties, against picking one
_MOST_TIES = 2**22  # listed at a time, even if every classifier ties on every partition


def enumeration_route(rows: BitRows, l: int, learner: str) -> Route:
    L = rows.n_bits
    digits = (math.lgamma(L + 1) - math.lgamma(l + 1) - math.lgamma(L - l + 1)) / math.log(10)
    each = partition_cells(rows) / _CELLS_A_SECOND * (_SHARING_COST if learner == "random" else 1)
    count = amount(math.comb(L, l)) if digits < 18 else power_of_ten(digits)
    seconds = each * 10**digits if digits < 290 else FOREVER
    return Route(f"going through all {count} partitions", seconds, None)


def all_partitions(rows: BitRows, l: int) -> Partitions:
    L = rows.n_bits
    count = math.comb(L, l)
    masks = MadeRows(partial(all_masks, L, l), count, L, digests=[f"all {l}"])
    return Partitions(masks, {l: count})


def _distinct(reader: Reader, n_rows: int) -> tuple[Layout, Integers]:
    words = read_packed(reader, 0, n_rows)
    rows = np.unique(merge_equal(words)[0])
    return lay_out(words, rows), count_ones(words)[rows]


def _share_ties(
    distinct: tuple[Layout, Integers], reader: Reader, batch: Span, L: int, l: int
) -> Tally:
    (layout, errors), laws = distinct, []
    size = min(max(1, _MOST_TIES // len(errors)), fitting_partitions(L))
    for start in range(*batch, size):
        masks = read_packed(reader, start, min(start + size, batch[1]))
        partitions, tied, s = list_ties(layout, masks)
        laws.append(CellLaw.count(L, l, errors[tied], s, np.bincount(partitions)[partitions]))
    return Tally(add_laws(*laws), int(errors.min()))


def plan_shared_ties(rows: BitRows, partitions: Partitions) -> Lazy[Tally]:
    """The law of the `random` learner, with each partition shared equally among its minimisers."""
    L, D, [l] = rows.n_bits, rows.n_rows, partitions.train_sizes
    check_memory(2 * rows.packed_bytes + 4 * LANES * D, f"Sharing ties in a {L:,} x {D:,} matrix")
    distinct, masks = task(_distinct, rows.reader, D), partitions.bits.reader
    batches = spans(len(partitions), batch_size(rows, partitions.bits))
    return reduce_tree(add_tallies, [task(_share_ties, distinct, masks, b, L, l) for b in batches])
