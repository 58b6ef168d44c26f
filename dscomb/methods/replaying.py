"""The choice of a winner, made again on each partition and set beside the real winner."""

import math
from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import NO_RECORDS
from dscomb.data.partitions import Partitions
from dscomb.data.rows import BitRows
from dscomb.data.tasks import Lazy, spans, task
from dscomb.kernels.bits import count_ones
from dscomb.kernels.jit import Integers, Words
from dscomb.methods.picking import Boiler, Picker, Tile
from dscomb.methods.selection import Job, Learner, Picks


class Replay(NamedTuple):
    """By partition."""

    ties: Integers  # under the `random` learner, the winning tickets
    test_errors: Integers
    regrets: Integers  # test errors above the real winner's; never negative
    test_sizes: Integers


def against(picks: Picks, L: int, winner_errors: int, winner_train_errors: Integers) -> Replay:
    test_errors = picks.errors - picks.train_errors
    regrets = test_errors - (winner_errors - winner_train_errors)
    return Replay(picks.tie, test_errors, regrets, L - picks.train_size)


def _finish(job: Job, tile: Tile) -> Replay:
    assert job.yardstick is not None
    assert tile.yardstick_errors is not None
    m = int(count_ones(job.yardstick[None])[0])
    return against(tile.picks, job.n_objects, m, tile.yardstick_errors)


def _join(*parts: Replay) -> Replay:
    return Replay(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


def plan_replay(
    rows: BitRows, winner: Words, partitions: Partitions, learner: Learner, seed: int
) -> Lazy[Replay]:
    picker, boiler = Picker(rows, partitions, learner, seed, winner), Boiler(_finish, _join)
    batches = spans(len(partitions), picker.tiling.batch)
    return task(_join, *(picker.plan(batch, boiler, NO_RECORDS) for batch in batches))


def luck(regrets: Integers, test_sizes: Integers) -> tuple[float, float]:
    """CCV less the winner's error rate, and its standard error, from independent draws.

    The winner's mean test error rate is its error rate, so this has CCV's mean. But it is never
    negative, and it is exactly 0 where the winner always wins.
    """
    rate = float(regrets.sum() / test_sizes.sum())
    scatter = float(np.square(regrets - rate * test_sizes).sum()) / (len(regrets) - 1)
    return rate, math.sqrt(scatter * len(regrets)) / float(test_sizes.sum())
