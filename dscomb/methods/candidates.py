"""Getting a run of classifiers ready: leaving out what cannot win, and choosing the kernel."""

import numpy as np

from dscomb.data.rows import Block
from dscomb.kernels import cpu
from dscomb.kernels.bits import count_common, count_ones, merge_equal
from dscomb.kernels.counting import Layout, lay_out
from dscomb.kernels.flips import Flips, walk
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.lanes import BIT_LANES
from dscomb.kernels.sparse import SLAB_WORDS, Differences, list_differences
from dscomb.methods.graph_parts import are_first
from dscomb.methods.selection import Candidates, Job, rules_for

# Costs, in cells of the dense kernel.
_CHANGE_CELLS = 3 if cpu.HAS_VECTOR_POPCOUNT else 2  # counting one difference on one partition
_SLAB_CELLS = 400  # adding up one classifier's differences in one slab
_LISTING_CELLS = 1000  # listing one difference, once
_SLICING_ROWS = 32  # turning the masks on their side costs as much as so many classifiers
_MOST_DIFFERENCES = 22  # in a word, so that the lists take under six times the packed rows
_VOTERS = 27
_SHORT_ROWS = 2048  # objects, below which there is no time to rule a classifier out


def sort_by_errors(rows: Integers, errors: Integers) -> Integers:
    """These rows by rising errors, and otherwise in their order."""
    keys = errors[rows]
    keys = keys.astype(np.min_scalar_type(keys.max(initial=0)))  # a radix sort, if narrow
    return rows[np.argsort(keys, kind="stable")]


def _consensus(words: Words, rows: Integers) -> Words:
    """Majorities of majorities of a few rows. On an object where all agree, it agrees too."""
    votes = words[rows[np.arange(_VOTERS) * len(rows) // _VOTERS]]
    while len(votes) > 1:
        a, b, c = np.split(votes, 3)
        votes = a & (b | c) | b & c
    origin: Words = votes[0]
    return origin


def _from_flips(flips: Flips, job: Job) -> list[Candidates]:
    changes, rows, m, downs, fingerprints = walk(flips, with_fingerprints=job.learner == "random")
    best = rows[m.argmin()]
    rules = rules_for(job, m, downs, fingerprints)
    return [Candidates(changes, m, downs, rules, int(m.min()), flips[best : best + 1].first)]


def _from_words(words: Words, job: Job) -> list[Candidates]:
    (twins, fingerprints), m, n_bits = merge_equal(words), count_ones(words), 64 * words.shape[1]
    is_kept = are_first(twins)
    if job.learner != "discrepancy":
        # At least m - k errors fall in train, so an m above the fewest plus k never wins.
        is_kept &= m <= m.min() + job.n_objects - job.train_size
    rows = sort_by_errors(np.flatnonzero(is_kept), m)
    favourite = words[rows[0], : None if n_bits > _SHORT_ROWS else 0].copy()
    found = []

    def add(ready: Layout | Differences, rows: Integers, surplus: Integers) -> None:
        rules = rules_for(job, m[rows], surplus, fingerprints[rows])
        found.append(Candidates(ready, m[rows], surplus, rules, int(m[rows[0]]), favourite))

    room = n_bits - _SLAB_CELLS * -(-words.shape[1] // SLAB_WORDS)
    if room > 0 and len(rows) > _SLICING_ROWS and job.n_partitions >= BIT_LANES // 2:
        origin = _consensus(words, rows)
        downs = count_ones(origin[None]) - (common := count_common(words, origin))
        distances = (m - common + downs)[rows]
        gains = room - distances * (_CHANGE_CELLS + _LISTING_CELLS / job.n_partitions)
        is_near = (gains > 0) & (distances <= _MOST_DIFFERENCES * len(origin))
        if gains[is_near].sum() > _SLICING_ROWS * n_bits:
            near, rows, total = rows[is_near], rows[~is_near], int(distances[is_near].sum())
            add(list_differences(origin, words, near, total), near, downs[near])
    if len(rows):
        add(lay_out(words, rows), rows, np.zeros_like(rows))
    return found


def prepare(block: Block, job: Job) -> list[Candidates]:
    """The block's classifiers, among which are all that can win and one with the fewest errors."""
    return _from_flips(block, job) if isinstance(block, Flips) else _from_words(block, job)
