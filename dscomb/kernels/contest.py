"""The running best classifier of each partition, whichever kernel counts the errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.hashing import random_word, word_position
from dscomb.kernels.jit import Integers, Words, inner, int64, kernel, plain
from dscomb.kernels.lanes import BIT_LANES
from dscomb.kernels.vectors import Code, Value, lowest_bit, vector, vector_code

Counts = NDArray[np.int32]

GROUP = 64  # lanes whose flags fill one word
NO_CEILING = np.iinfo(np.int32).max
_LANES = vector(32, GROUP)
_NO_TIE = np.iinfo(np.int32).max


class Rules(NamedTuple):
    """By classifier. The least count minus handicap wins, then the least tie.

    With fingerprints, ties go to the least ticket instead: a hash of the lottery, the
    partition's number and the fingerprint.
    """

    handicaps: Counts
    ties: Counts
    fingerprints: Words
    lottery: np.uint64


class Leaders(NamedTuple):
    """By partition, with spare lanes at the end."""

    scores: Counts
    ties: Counts
    winners: Counts  # -1 until some classifier reaches the starting score
    tickets: Integers
    first_partition: int


def starting_leaders(ceilings: Integers, first_partition: int) -> Leaders:
    """Only a score up to its ceiling can lead a partition."""
    scores, ties, winners = np.empty((3, len(ceilings) + BIT_LANES), np.int32)
    scores[: len(ceilings)], ties[:], winners[:] = ceilings, _NO_TIE, -1
    scores[len(ceilings) :] = np.iinfo(np.int32).min  # nothing can lead a spare lane
    return Leaders(scores, ties, winners, np.zeros(len(ceilings), np.int64), int(first_partition))


def ordered_rules(handicaps: Integers, ties: Integers) -> Rules:
    nothing = np.empty(0, np.uint64)
    return Rules(plain(handicaps, np.int32), plain(ties, np.int32), nothing, np.uint64(0))


def lottery_rules(handicaps: Integers, fingerprints: Words, lottery: np.uint64) -> Rules:
    arrays = plain(handicaps, np.int32), np.empty(0, np.int32), plain(fingerprints, np.uint64)
    return Rules(*arrays, np.uint64(lottery))


def _spread(code: Code, value: Value) -> Value:
    return code.broadcast(code.trunc(value, _LANES.element), GROUP)


def _row_scores(
    code: Code, counts: Value, at: Value, stride: Value, handicaps: Value, first: Value, row: Value
) -> Value:
    handicap = code.broadcast(code.read(_LANES.element, handicaps, first, row), GROUP)
    return code.sub(code.read(_LANES, counts, at, code.mul(row, stride)), handicap)


@vector_code
def _lower_scores(
    code: Code,
    counts: Value,
    at: Value,
    stride: Value,
    handicaps: Value,
    first: Value,
    n_rows: Value,
    scores: Value,
    ties: Value,
    p: Value,
) -> Value:
    """Lower a group's scores to the tile's, and flag the lanes where the tile reaches them."""
    running = code.variable(_LANES(NO_CEILING))
    with code.loop(n_rows) as row:
        score = _row_scores(code, counts, at, stride, handicaps, first, row)
        code.store(code.lanewise("smin", code.load(running), score), running)
    least, held = code.load(running), code.read(_LANES, scores, p)
    reached = code.lane_bits(code.icmp_signed("<=", least, held))
    with code.if_then(code.icmp_unsigned("!=", reached, reached.type(0))):
        beaten = code.icmp_signed("<", least, held)
        code.write(code.select(beaten, least, held), scores, p)
        code.write(code.select(beaten, _LANES(_NO_TIE), code.read(_LANES, ties, p)), ties, p)
    return reached


@vector_code
def _break_ties(
    code: Code,
    counts: Value,
    at: Value,
    stride: Value,
    handicaps: Value,
    first: Value,
    n_rows: Value,
    row_ties: Value,
    scores: Value,
    ties: Value,
    winners: Value,
    p: Value,
) -> None:
    least = code.read(_LANES, scores, p)
    held, winner = (code.variable(code.read(_LANES, array, p)) for array in (ties, winners))
    with code.loop(n_rows) as row:
        score = _row_scores(code, counts, at, stride, handicaps, first, row)
        tie = code.broadcast(code.read(_LANES.element, row_ties, first, row), GROUP)
        wins = code.and_(
            code.icmp_signed("==", score, least), code.icmp_signed("<", tie, code.load(held))
        )
        for slot, value in [(held, tie), (winner, _spread(code, code.add(first, row)))]:
            code.store(code.select(wins, value, code.load(slot)), slot)
    code.write(code.load(held), ties, p)
    code.write(code.load(winner), winners, p)


@vector_code
def reaching_lanes(
    code: Code, counts: Value, at: Value, handicap: Value, scores: Value, p: Value
) -> Value:
    """A bit for each lane of a group in which count minus handicap is at most the score."""
    score = code.sub(code.read(_LANES, counts, at), _spread(code, handicap))
    return code.lane_bits(code.icmp_signed("<=", score, code.read(_LANES, scores, p)))


@inner
def can_lead(counts: Counts, at: int, handicap: int, scores: Counts, p: int, n_lanes: int) -> bool:
    """Whether a row of counts reaches the score of any partition from `p` on."""
    for lane in range(0, n_lanes, GROUP):
        if reaching_lanes(counts, at + lane, handicap, scores, p + lane):
            return True
    return False


@inner
def offer(
    rules: Rules,
    leaders: Leaders,
    counts: Counts,
    at: int,
    stride: int,
    first: int,
    n_rows: int,
    block: int,
    n_lanes: int,
) -> None:
    """Enter classifiers from `first` on, with `counts[at + row * stride + lane]`, for the
    partitions from `block` on.
    """
    handicaps, row_ties, fingerprints, lottery = rules
    scores, ties, winners, tickets, first_partition = leaders
    for lane in range(0, n_lanes, GROUP):
        place, group = at + lane, block + lane
        if not _lower_scores(counts, place, stride, handicaps, first, n_rows, scores, ties, group):
            continue
        if len(row_ties):
            _break_ties(
                counts, place, stride, handicaps, first, n_rows,
                row_ties, scores, ties, winners, group,
            )  # fmt: skip
            continue
        for row in range(first, first + n_rows):
            tied = reaching_lanes(counts, place, handicaps[row], scores, group)
            place += stride
            while tied:
                p = group + int64(lowest_bit(tied))
                tied &= tied - np.uint64(1)
                stream = random_word(lottery, np.uint64(first_partition + p))
                ticket = int64(random_word(stream, fingerprints[row]))
                if ties[p] == _NO_TIE or ticket < tickets[p]:
                    ties[p], tickets[p], winners[p] = 0, ticket, row


@kernel
def _holders(lottery: np.uint64, tickets: Integers) -> Words:
    fingerprints = np.empty(len(tickets), np.uint64)
    for p in range(len(tickets)):
        fingerprints[p] = word_position(random_word(lottery, np.uint64(p)), np.uint64(tickets[p]))
    return fingerprints


def ticket_holders(lottery: np.uint64, tickets: Integers) -> Words:
    """The fingerprints that drew these tickets, on the partitions from the first on."""
    return _holders(np.uint64(lottery), plain(tickets, np.int64))
