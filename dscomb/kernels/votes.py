"""The chance that the K nearest train objects outvote a test object's class.

The other L - 1 objects lie in *groups* of equal distance, in a uniform order within each. Given the
group of the K-th train neighbour and the number of votes from it, those votes are a uniform subset
of the group, and the other votes a uniform subset of all nearer objects.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.hashing import random_word
from dscomb.kernels.hypergeometric import log_mass, log_tail
from dscomb.kernels.jit import Floats, Integers, Words, inner, int64, kernel, lean

_MEMO_LOSSES = 2**18
_NEGLIGIBLE = 1e-22


class Ballot(NamedTuple):
    n_objects: int
    train_size: int
    n_votes: Integers  # the values of K
    n_ranks: int  # the nearest objects that are looked at
    classes: Integers  # by object
    n_classes: int
    copies: Integers  # by object: how many equal ones it stands for


@lean
def _group_chance(ballot: Ballot, n_near: int, n_group: int, K: int, b: int) -> float:
    """That K - b nearer objects are in train, and at least b of the group."""
    l, a = ballot.train_size, K - b
    n_tests = ballot.n_objects - 1 - n_near - l + a  # among the objects that are not nearer
    if a > n_near or n_tests < 0:
        return 0.0
    near = log_mass(float(a), float(n_near - a), float(l - a), float(n_tests))
    enough = log_tail(float(n_group - b), float(b), float(n_tests - n_group + b), float(l - K))
    return math.exp(near + enough)


@lean
def _fill_ways(ways: Floats, n: int, n_all: int) -> None:
    """C(n, i), times a power that all classes share and that keeps products in range."""
    scale = min(1.0, len(ways) / (2 * n_all + 1))
    ways[0] = 1
    for i in range(1, len(ways)):
        ways[i] = ways[i - 1] * max(n - i + 1, 0) / i * scale


@inner
def _wins(ballot: Ballot, counts: Integers, chances: Floats) -> Floats:
    """By K and votes from the group: the share of the votes in which the own class wins.

    `counts` has the nearer objects and the group's in its columns. Its rows are the own class, each
    other class, all other classes together, and all.
    """
    most, n_group = chances.shape[1] - 1, min(counts[-1, 1], chances.shape[1] - 1)
    ways, wins, pool = (
        np.empty((len(counts), 2, most + 1)),
        np.zeros(chances.shape),
        len(counts) - 2,
    )
    for c in range(len(counts)):
        for side in range(2):
            _fill_ways(ways[c, side], counts[c, side], counts[-1, side])
    # Polynomials by classes that tie with the own one, by votes, and by those from the group.
    shape = min(pool, most + 1), most + 1 if pool > 2 else 1, n_group + 1 if pool > 2 else 1
    old, new, others = np.empty(shape), np.empty(shape), np.empty(2 * n_group + 1)
    for own in range(1, min(counts[0, 0] + counts[0, 1], most) + 1):
        last = pool if 2 * own > most else pool - 1  # a majority need not tell the others apart
        old[0, 0, 0], n_ties, n_votes, n_tied = 1, 1, 1, 1
        for c in range(1, last if last < pool else 0):
            cap, tied_cap = min(own, counts[c, 0] + counts[c, 1]), min(own, counts[c, 1])
            ties_end, votes_end = (
                min(n_ties + (cap == own), most // own),
                min(n_votes + cap, most - own + 1),
            )
            tied_end = min(n_tied + tied_cap, n_group + 1)
            new[:ties_end, :votes_end, :tied_end] = 0
            for t in range(n_ties):
                for v in range(t * own, n_votes):
                    for b in range(min(n_tied, v + 1)):
                        for more in range(min(cap + 1, votes_end - v) if old[t, v, b] else 0):
                            for j in range(min(more, tied_cap) + 1):
                                term = old[t, v, b] * ways[c, 0, more - j] * ways[c, 1, j]
                                new[t + (more == own), v + more, b + j] += term
            old, new, n_ties, n_votes, n_tied = new, old, ties_end, votes_end, tied_end
        for k, K in enumerate(ballot.n_votes):
            others[:] = 0
            for t in range(n_ties):
                for v in range(max(K - 2 * own, 0), min(n_votes, K - own + 1)):
                    more = K - own - v
                    for b in range(n_tied):
                        share = old[t, v, b] / (1 + t + (more == own))
                        for j in range(min(more, counts[last, 1]) + 1):
                            others[b + j] += share * ways[last, 0, more - j] * ways[last, 1, j]
            for b in range(min(n_group, K - own) + 1):
                for j in range(min(own, counts[0, 1], n_group - b) + 1):
                    wins[k, b + j] += others[b] * ways[0, 0, own - j] * ways[0, 1, j]
    for k, K in enumerate(ballot.n_votes):
        for b in range(min(n_group, K) + 1):
            wins[k, b] /= ways[-1, 0, K - b] * ways[-1, 1, b] if chances[k, b] else 1
    return wins


@inner
def _group_losses(ballot: Ballot, tally: Integers, seen: Integers, losses: Floats) -> None:
    """By K: the chance of a wrong vote that ends in this group. The own class is seen first."""
    counts, most, total = np.zeros((len(seen) + 2, 2), np.int64), 0, 0.0
    for i, c in enumerate(seen):
        for side in range(2):
            counts[i, side] = tally[c, side]
            counts[-2, side] += tally[c, side] * (i > 0)
            counts[-1, side] += tally[c, side]
    for K in ballot.n_votes:
        most = max(most, K)
    chances = np.zeros((len(losses), most + 1))
    for k, K in enumerate(ballot.n_votes):
        losses[k] = 0
        for b in range(1, min(K, counts[-1, 1]) + 1):
            chances[k, b] = _group_chance(ballot, counts[-1, 0], counts[-1, 1], K, b)
            total += chances[k, b]
    if total > _NEGLIGIBLE:
        wins = _wins(ballot, counts, chances)
        for k in range(len(losses)):
            for b in range(1, most + 1):
                losses[k] += chances[k, b] * max(1 - wins[k, b], 0)


class Memo(NamedTuple):
    """Few tallies of classes occur, so the losses of each are kept under its hash."""

    keys: Words
    losses: Floats

    @classmethod
    def empty(cls, ballot: Ballot, n_queries: int) -> Memo:
        most = min(_MEMO_LOSSES // len(ballot.n_votes), n_queries * ballot.n_ranks)
        n_slots = 1 << most.bit_length()
        return cls(np.zeros(n_slots, np.uint64), np.empty((n_slots, len(ballot.n_votes))))


@lean
def _signature(n_near: int, n_group: int, is_own: bool) -> np.uint64:
    """One class's part of a hash that ignores the order of the others."""
    return random_word(np.uint64(is_own), np.uint64(n_near << 32 | n_group))


@kernel
def add_votes(
    ballot: Ballot,
    queries: Integers,
    neighbours: Integers,
    is_tied: NDArray[np.bool_],
    memo: Memo,
    losses: Floats,
    profile: Floats,
) -> None:
    """Add the queries' chances of an error by K, and their neighbours of another class by rank.

    `is_tied` marks the neighbours that are as far as the next.
    """
    tally = np.zeros((ballot.n_classes, 2), np.int64)  # the nearer objects, and the group's
    seen, grouped = np.empty(ballot.n_classes, np.int64), np.empty(ballot.n_classes, np.int64)
    signatures, sums = np.zeros(ballot.n_classes, np.uint64), np.empty(len(losses))
    classes, copies, (keys, known) = ballot.classes, ballot.copies, memo
    for row, query in enumerate(queries):
        own, others, n_seen, n_grouped, n_near, n_group = (
            np.uint64(classes[query]),
            np.uint64(0),
            1,
            0,
            0,
            0,
        )
        seen[0] = own
        for k in range(len(sums)):
            sums[k] = 0
        for at in range(neighbours.shape[1]):
            neighbour = np.uint64(neighbours[row, at])
            c, count = (
                np.uint64(classes[neighbour]),
                copies[neighbour] - (int64(neighbour) == query),
            )
            if c != own and not tally[c, 1]:
                grouped[n_grouped], n_grouped = c, n_grouped + 1
                if not tally[c, 0]:
                    seen[n_seen], n_seen = c, n_seen + 1
            tally[c, 1], n_group = tally[c, 1] + count, n_group + count
            if is_tied[row, at] or not n_group:
                continue
            if n_seen > 1:
                key = others + _signature(tally[own, 0], tally[own, 1], True)
                for i in range(n_grouped):
                    c = np.uint64(grouped[i])
                    key += _signature(tally[c, 0], tally[c, 1], False) - signatures[c]
                slot = key & np.uint64(len(keys) - 1)
                if keys[slot] != key:
                    keys[slot] = key
                    _group_losses(ballot, tally, seen[:n_seen], known[slot])
                for k in range(len(sums)):
                    sums[k] += known[slot, k]
            for rank in range(n_near, min(n_near + n_group, len(profile)) if n_grouped else 0):
                profile[rank] += copies[query] * (1 - tally[own, 1] / n_group)
            for i in range(n_grouped):
                c = np.uint64(grouped[i])
                tally[c, 0], tally[c, 1] = tally[c, 0] + tally[c, 1], 0
                others -= signatures[c]
                signatures[c] = _signature(tally[c, 0], int64(0), False)
                others += signatures[c]
            tally[own, 0], tally[own, 1] = tally[own, 0] + tally[own, 1], 0
            n_near, n_group, n_grouped = n_near + n_group, 0, 0
            if n_near >= ballot.n_ranks:
                break
        for i in range(n_seen):
            tally[seen[i], 0] = signatures[seen[i]] = 0
        for k in range(len(sums)):
            losses[k] += copies[query] * sums[k]
