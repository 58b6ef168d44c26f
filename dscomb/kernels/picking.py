"""The classifier that a learner picks on each partition."""

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.counting import LANES, TILE, Workspace, count_tile, load_partitions, workspace
from dscomb.kernels.hashing import random_word
from dscomb.kernels.jit import Integers, Words, kernel, plain
from dscomb.kernels.vectors import Code, Value, lowest_bit, vector, vector_code

_NO_KEY = np.iinfo(np.int32).max
_NO_LOTTERY = np.empty(0, np.uint64), np.uint64(0), 0
_MASK_LANES = 64  # lanes whose flags fill one word


@vector_code
def _lower_keys(
    code: Code, counts: Value, n_rows: Value, shift: Value, bases: Value, first: Value, least: Value
) -> None:
    """Lower `least`, in each lane, to the tile's smallest `(count << shift) + base`."""
    kind = vector(32, _MASK_LANES)
    shifts = code.broadcast(code.trunc(shift, kind.element), kind.count)
    for lane in range(0, LANES, _MASK_LANES):
        running = code.variable(code.read(kind, least, lane))
        with code.loop(n_rows) as row:
            base = code.broadcast(code.read(kind.element, bases, first, row), kind.count)
            count = code.read(kind, counts, code.times(row, LANES), lane)
            key = code.add(code.shl(count, shifts), base)
            code.store(code.lanewise("smin", code.load(running), key), running)
        code.write(code.load(running), least, lane)


@vector_code
def _equal_lanes(
    code: Code, counts: Value, row: Value, least: Value, lane: Value, n_lanes: Value
) -> Value:
    """A bit for each of 64 lanes from `lane` on: it is in use, and the row's count is `least`."""
    kind = vector(32, _MASK_LANES)
    count = code.read(kind, counts, code.times(row, LANES), lane)
    equal = code.lane_bits(code.icmp_signed("==", count, code.read(kind, least, lane)))
    return code.and_(equal, code.low_bits(code.sub(n_lanes, lane)))


@kernel
def _scan(
    space: Workspace,
    masks: NDArray[np.uint32],
    bases: NDArray[np.int32],
    shift: int,
    fingerprints: NDArray[np.uint64],
    lottery: np.uint64,
    first_partition: int,
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]:
    """Each partition's least key; with fingerprints, also the tie with the least ticket."""
    least = np.full(len(masks) + LANES, _NO_KEY, np.int32)
    n_drawn = len(masks) if len(fingerprints) else 0
    held = np.full(n_drawn, _NO_KEY, np.int32)
    tickets, winners = np.empty(n_drawn, np.int64), np.empty(n_drawn, np.int64)
    for block in range(0, len(masks), LANES):
        n_lanes, block_least = min(LANES, len(masks) - block), least[block:]
        load_partitions(space, masks, block, n_lanes)
        for first in range(0, len(bases), TILE):
            n_rows = min(TILE, len(bases) - first)
            count_tile(space, first, n_rows, n_lanes)
            _lower_keys(space.counts, n_rows, shift, bases, first, block_least)
            for lane in range(0, n_lanes if n_drawn else 0, _MASK_LANES):
                for row in range(n_rows):
                    tied = _equal_lanes(space.counts, row, block_least, lane, n_lanes)
                    while tied:
                        p = block + lane + np.int64(lowest_bit(tied))
                        tied &= tied - np.uint64(1)
                        stream = random_word(lottery, np.uint64(first_partition + p))
                        ticket = np.int64(random_word(stream, fingerprints[first + row]))
                        if least[p] < held[p] or ticket < tickets[p]:
                            held[p], tickets[p], winners[p] = least[p], ticket, first + row
    return least[: len(masks)], tickets, winners


@kernel
def _list_ties(
    space: Workspace, masks: NDArray[np.uint32], n_classifiers: int, least: NDArray[np.int32]
) -> NDArray[np.int64]:
    found = [np.int64(0) for _ in range(0)]
    for block in range(0, len(masks), LANES):
        n_lanes, block_least = min(LANES, len(masks) - block), least[block:]
        load_partitions(space, masks, block, n_lanes)
        for first in range(0, n_classifiers, TILE):
            n_rows = min(TILE, n_classifiers - first)
            count_tile(space, first, n_rows, n_lanes)
            for lane in range(0, n_lanes, _MASK_LANES):
                for row in range(n_rows):
                    tied = _equal_lanes(space.counts, row, block_least, lane, n_lanes)
                    while tied:
                        found.append(block + lane + np.int64(lowest_bit(tied)))
                        found.append(np.int64(first + row))
                        tied &= tied - np.uint64(1)
    return np.array(found)


def _halves(masks: Words) -> NDArray[np.uint32]:
    return plain(masks, np.uint64).view(np.uint32)


def pick_in_order(
    words: Words, masks: Words, handicaps: Integers, order: Integers
) -> tuple[Integers, Integers]:
    """Per partition, the classifier with the least train errors minus handicap, and those errors.

    Ties go to the classifier that comes first in `order`.
    """
    shift = (len(words) - 1).bit_length()
    if 64 * words.shape[1] + 1 << shift > _NO_KEY:
        raise OverflowError(f"A chunk of {words.shape} words is too large for 32-bit keys.")
    ranks = np.empty(len(words), np.int64)
    ranks[order] = np.arange(len(words))
    bases = plain(ranks - (handicaps << shift), np.int32)
    keys, _, _ = _scan(workspace(words), _halves(masks), bases, shift, *_NO_LOTTERY)
    winners = order[keys & (1 << shift) - 1]
    return winners, (keys >> shift) + handicaps[winners]


def pick_by_lottery(
    words: Words, masks: Words, fingerprints: Words, lottery: np.uint64, first_partition: int
) -> tuple[Integers, Integers, Integers]:
    """Per partition, a train minimiser, its train errors and its ticket: the least among the ties.

    A ticket is a hash of the lottery, the partition's number and the classifier's fingerprint.
    """
    least, tickets, winners = _scan(
        workspace(words),
        _halves(masks),
        np.zeros(len(words), np.int32),
        0,
        plain(fingerprints, np.uint64),
        np.uint64(lottery),
        int(first_partition),
    )
    return winners, least.astype(np.int64), tickets


def fewest_train_errors(words: Words, masks: Words) -> Integers:
    """Per partition, the least train errors of any classifier."""
    bases = np.zeros(len(words), np.int32)
    return _scan(workspace(words), _halves(masks), bases, 0, *_NO_LOTTERY)[0].astype(np.int64)


def list_ties(words: Words, masks: Words, train_errors: Integers) -> tuple[Integers, Integers]:
    """All pairs (partition, classifier) with the partition's given number of train errors."""
    least = plain(np.pad(train_errors, (0, LANES)), np.int32)
    pairs = _list_ties(workspace(words), _halves(masks), len(words), least)
    return pairs[::2], pairs[1::2]
