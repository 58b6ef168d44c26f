"""The exact law, from all partitions."""

import math
from functools import partial

import numpy as np

from dscomb.data.partitions import Partitions
from dscomb.data.rows import MadeRows
from dscomb.data.tasks import Lazy, reduce_tree, spans, task
from dscomb.kernels.jit import Words
from dscomb.kernels.picking import fewest_train_errors, list_ties
from dscomb.kernels.sampling import all_masks
from dscomb.methods.sampled import batch_size, partition_cells
from dscomb.methods.selection import Candidates
from dscomb.results.cell_law import CellLaw, add_laws

MAX_CELLS = 5 * 10**14  # about ten minutes of one core
_MOST_TIES = 2**22  # listed at a time, even if every classifier ties on every partition


def all_partitions(L: int, l: int, n_classifiers: int) -> Partitions:
    """Every partition, unless going through them is beyond reach."""
    digits = (math.lgamma(L + 1) - math.lgamma(l + 1) - math.lgamma(L - l + 1)) / math.log(10)
    reach = MAX_CELLS // partition_cells(L, n_classifiers)
    if digits > 20 or math.comb(L, l) > reach:
        raise ValueError(
            f"Exact enumeration is beyond reach: {L:,} objects with {l:,} in train have about "
            f"{10 ** (digits % 1):.1f}e{int(digits)} partitions, and the limit for a matrix of "
            f"this shape is {reach:.1e}. Use `estimate` or `bound`."
        )
    count = math.comb(L, l)
    return Partitions(MadeRows(partial(all_masks, L, l), count, L), {l: count})


def _share_ties(candidates: Candidates, masks: Words, L: int, l: int) -> CellLaw:
    least, laws = fewest_train_errors(candidates.words, masks), []
    for start, stop in spans(len(masks), max(1, _MOST_TIES // len(candidates.words))):
        s = least[start:stop]
        partitions, tied = list_ties(candidates.words, masks[start:stop], s)
        ties = np.bincount(partitions)[partitions]
        laws.append(CellLaw.count(L, l, candidates.errors[tied], s[partitions], ties))
    return add_laws(*laws)


def plan_shared_ties(
    candidates: Lazy[Candidates], n_classifiers: int, partitions: Partitions
) -> Lazy[CellLaw]:
    """The law of the `random` learner, with each partition shared equally among its minimisers."""
    [l] = partitions.train_sizes
    batches = spans(len(partitions), batch_size(partitions, n_classifiers))
    masks = [partitions.bits.block(*batch) for batch in batches]
    laws = [task(_share_ties, candidates, batch, partitions.n_objects, l) for batch in masks]
    return reduce_tree(add_laws, laws)
