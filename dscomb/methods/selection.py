"""The four learners, on one chunk of classifiers and one batch of partitions."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from dscomb.kernels.bits import count_ones, merge_equal
from dscomb.kernels.hashing import stream_key
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.picking import pick_by_lottery, pick_in_order

Learner = Literal["pessimistic", "optimistic", "random", "discrepancy"]
LEARNERS: tuple[Learner, ...] = get_args(Learner)


class Candidates(NamedTuple):
    """Distinct error vectors, by rising number of errors."""

    words: Words
    errors: Integers
    fingerprints: Words
    columns: Integers  # where each vector first occurs among the given ones
    copies: Integers  # how often it occurs


class Picks(NamedTuple):
    """For each partition, the classifier with the least (score, tie)."""

    score: Integers
    tie: Integers
    errors: Integers
    train_errors: Integers
    train_size: Integers


def _stable_order(values: Integers, limit: int) -> Integers:
    return np.argsort(values.astype(np.min_scalar_type(limit)), kind="stable")  # radix, if narrow


def distinct(*chunks: Words) -> Candidates:
    words = np.concatenate(chunks) if len(chunks) > 1 else chunks[0]
    twins, fingerprints = merge_equal(words)
    copies, errors = np.bincount(twins), count_ones(words)
    columns = np.flatnonzero(copies)
    columns = columns[_stable_order(errors[columns], 64 * words.shape[1])]
    return Candidates(
        words.take(columns, axis=0),
        errors[columns],
        fingerprints[columns],
        columns,
        copies[columns],
    )


def _most_overfitted(
    candidates: Candidates, masks: Words, L: int, sizes: Integers
) -> tuple[Integers, Integers]:
    # s L - m l = L (s - ceil(m l / L)) + (-m l mod L): a handicap, and a remainder for the ties.
    m = candidates.errors
    winners, train_errors = np.empty((2, len(masks)), np.int64)
    for l in np.unique(sizes):
        group = np.flatnonzero(sizes == l)
        lowered, remainders = np.divmod(-m * l, L)
        order = len(m) - 1 - _stable_order(remainders[::-1], L)  # then the most errors first
        winners[group], train_errors[group] = pick_in_order(
            candidates.words, masks.take(group, axis=0), -lowered, order
        )
    return winners, train_errors


def pick(
    candidates: Candidates, masks: Words, L: int, learner: Learner, seed: int, first_partition: int
) -> Picks:
    """Apply a learner. The seed and the partitions' numbers settle the ties of `random`."""
    m, sizes = candidates.errors, count_ones(masks)
    if learner == "discrepancy":
        winners, s = _most_overfitted(candidates, masks, L, sizes)
        return Picks(s * L - m[winners] * sizes, -m[winners], m[winners], s, sizes)
    # At least m - k errors fall in train, so an m above the fewest plus k never wins.
    m = m[: m.searchsorted(m[0] + L - sizes.min(), "right")]
    words = candidates.words[: len(m)]
    if learner == "random":
        winners, s, tickets = pick_by_lottery(
            words, masks, candidates.fingerprints, stream_key(seed), first_partition
        )
        return Picks(s, tickets, m[winners], s, sizes)
    sign = 1 if learner == "optimistic" else -1
    winners, s = pick_in_order(words, masks, np.zeros_like(m), np.arange(len(m))[::sign])
    return Picks(s, sign * m[winners], m[winners], s, sizes)


def best_picks(best: Picks, *others: Picks) -> Picks:
    """Merge the picks from several chunks of classifiers."""
    for other in others:
        wins = (other.score < best.score) | (other.score == best.score) & (other.tie < best.tie)
        best = Picks(*(np.where(wins, new, old) for new, old in zip(other, best, strict=True)))
    return best
