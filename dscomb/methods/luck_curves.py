"""Luck among random subsets of the classifiers, by their number."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dscomb.data.partitions import Partitions
from dscomb.data.rows import CHUNK_BYTES, BitRows, Reader, Span, most_rows, read_packed
from dscomb.data.tasks import Lazy, concatenate, constant, spans, task
from dscomb.kernels.bits import count_common
from dscomb.kernels.jit import Integers, Words
from dscomb.methods.candidates import prepare
from dscomb.methods.gathering import plan_gathering
from dscomb.methods.picking import job_for
from dscomb.methods.replaying import against
from dscomb.methods.selection import Job, no_picks, pick
from dscomb.methods.standings import standings_of

N_ORDERS, SPLITS_AN_ORDER = 256, 64

_MOST_POOL, _LEAST_POOL = 2048, 64
_ORDERS_A_TASK = 16


def _nested(job: Job, pool: Words, masks: Words, first: int, sizes: Sequence[int]) -> Integers:
    """For each size, the summed regrets and test sizes when the pool is cut off there."""
    errors, picks, found = standings_of(pool).errors, no_picks(job, masks), []
    for start, stop in pairwise([0, *sizes]):
        for candidates in prepare(pool[start:stop], job):
            picks = pick(job, candidates, masks, first, picks)
        winner = errors[:stop].argmin()
        replay = against(picks, job.n_objects, errors[winner], count_common(masks, pool[winner]))
        found.append([replay.regrets.sum(), replay.test_sizes.sum()])
    return np.array(found)


def _orders(
    job: Job, pool: Words, partitions: Reader, orders: Span, sizes: Sequence[int]
) -> Integers:
    pool, found = pool[standings_of(pool).fingerprints.argsort()], []  # free of the columns' order
    for order in range(*orders):
        first = order * SPLITS_AN_ORDER
        masks = read_packed(partitions, first, first + SPLITS_AN_ORDER)
        shuffled = np.random.default_rng([job.seed, order]).permutation(len(pool))[: sizes[-1]]
        found.append(_nested(job, pool[shuffled], masks, first, sizes))
    return np.array(found)


def plan_subsets(
    rows: BitRows, distinct: Integers, partitions: Partitions, seed: int
) -> tuple[list[int], Lazy[Integers]]:
    """Powers of two below the number of `distinct` columns, and for each random order of these and
    each such size the summed regrets and test sizes. Large families give a random pool first.
    """
    room = min(_MOST_POOL, max(_LEAST_POOL, most_rows(rows.n_bits, CHUNK_BYTES)))
    chosen = np.sort(np.random.default_rng(seed).permutation(distinct)[:room])
    sizes = [2**power for power in range(min(room, len(distinct) - 1).bit_length())]
    if not sizes:
        return sizes, constant(np.zeros((N_ORDERS, 0, 2), np.int64))
    pool, masks = plan_gathering(rows, constant(chosen)), partitions.bits.reader
    job = job_for(partitions, "random", seed)._replace(n_partitions=SPLITS_AN_ORDER)
    parts = [task(_orders, job, pool, masks, s, sizes) for s in spans(N_ORDERS, _ORDERS_A_TASK)]
    return sizes, task(concatenate, *parts)
