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

Ends = tuple[int, int, int]  # of the part of a table that is in use

_MEMO_LOSSES, _MEMO_SLOTS = 2**22, 2**18


class Ballot(NamedTuple):
    n_objects: int
    train_size: int
    n_votes: Integers  # the values of K, rising
    reaches: Integers  # by K: the nearest objects that can vote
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


@lean
def _admit(
    old: Floats, new: Floats, ends: Ends, ways: Floats, caps: tuple[int, int], own: int
) -> Ends:
    """Multiply by a class that has at most `own` votes, and at most its `caps` in all and in the
    group. The polynomials go by the classes that have just `own`, the group's votes, and all votes.
    """
    n_ties, n_tied, n_votes = ends
    most = ways.shape[1] - 1
    ties_end = min(n_ties + (caps[0] == own), most // own)
    tied_end = min(n_tied + caps[1], new.shape[1])
    votes_end = min(n_votes + caps[0], most - own + 1)
    for t in range(ties_end):
        for b in range(tied_end):
            for v in range(votes_end):
                new[t, b, v] = 0
    for t in range(n_ties):
        for b in range(n_tied):
            for v in range(max(t * own, b), n_votes):
                factor = old[t, b, v]
                for j in range(caps[1] + 1 if factor else 0):
                    more, top, term = j, min(caps[0], votes_end - 1 - v), factor * ways[1, j]
                    while more <= top:  # too short for the vector loop that `range` would get
                        at = np.uint64(t + (more == own)), np.uint64(b + j), np.uint64(v + more)
                        new[at] += term * ways[0, np.uint64(more - j)]
                        more += 1
    return ties_end, tied_end, votes_end


@lean
def _complete(
    rivals: Floats, ends: Ends, last: Floats, n_tied: int, own: int, K: int, sums: Floats
) -> None:
    """By the group's votes: the own class's shares of the wins, if `last` has the other votes."""
    for t in range(ends[0]):
        for b in range(ends[1]):
            for j in range(min(own, n_tied, K - own - b) + 1):
                total, tie = 0.0, K - 2 * own
                for v in range(max(tie + 1, 0), min(ends[2], K - own - j + 1)):
                    total += rivals[t, b, np.uint64(v)] * last[0, np.uint64(K - own - v - j)]
                total /= 1 + t
                if 0 <= tie < ends[2]:
                    total += rivals[t, b, tie] * last[0, own - j] / (2 + t)
                sums[b + j] += total * last[1, j]


@inner
def _add_losses(n_votes: Integers, counts: Integers, chances: Floats, losses: Floats) -> None:
    """`chances` go by K and votes from the group. `counts` has the nearer objects and the group's
    in its columns. Its rows are the own class, each other class, all others together, and all.
    """
    most, pool = chances.shape[1] - 1, len(counts) - 2
    n_group, ways = min(counts[-1, 1], most), np.empty((len(counts), 2, most + 1))
    for c in range(len(counts)):
        for side in range(2):
            _fill_ways(ways[c, side], counts[c, side], counts[-1, side])
    has_rivals = pool > 2  # besides the last class
    tables = np.empty((2, min(pool, most + 1), 1 + n_group * has_rivals, 1 + most * has_rivals))
    wins, sums = np.zeros((len(losses), n_group + 1)), np.zeros(2 * n_group + 1)
    _count_wins(n_votes, counts, ways, tables, sums, wins)
    for k, K in enumerate(n_votes):
        for b in range(1, min(n_group, K) + 1):
            if chances[k, b]:
                share = wins[k, b] / (ways[-1, 0, K - b] * ways[-1, 1, b])
                losses[k] += chances[k, b] * max(1 - share, 0)


@lean
def _count_wins(
    n_votes: Integers, counts: Integers, ways: Floats, tables: Floats, sums: Floats, wins: Floats
) -> None:
    most, pool, n_group = ways.shape[2] - 1, len(counts) - 2, wins.shape[1] - 1
    for own in range(1, min(counts[0, 0] + counts[0, 1], most) + 1):
        last = pool if 2 * own > most else pool - 1  # a majority need not tell the others apart
        tables[0, 0, 0, 0], ends, side = 1, (int64(1), int64(1), int64(1)), 0
        for c in range(1, last if last < pool else 0):
            caps = min(own, counts[c, 0] + counts[c, 1]), min(own, counts[c, 1])
            ends, side = _admit(tables[side], tables[1 - side], ends, ways[c], caps, own), 1 - side
        for k, K in enumerate(n_votes):
            if own <= K <= own * pool:
                _complete(tables[side], ends, ways[last], counts[last, 1], own, K, sums)
                for b in range(min(n_group, K - own) + 1):
                    for j in range(min(own, counts[0, 1], n_group - b) + 1):
                        wins[k, b + j] += sums[b] * ways[0, 0, own - j] * ways[0, 1, j]
                    sums[b] = 0


@inner
def _group_losses(ballot: Ballot, tally: Integers, seen: Integers, losses: Floats) -> None:
    """By K: the chance of a wrong vote that ends in this group. The own class is seen first."""
    counts, first = np.zeros((len(seen) + 2, 2), np.int64), 0
    for i, c in enumerate(seen):
        for side in range(2):
            counts[i, side] = tally[c, side]
            counts[-2, side] += tally[c, side] * (i > 0)
            counts[-1, side] += tally[c, side]
    n_near, n_group = counts[-1, 0], counts[-1, 1]
    for k in range(len(losses)):
        losses[k], first = 0, first + (ballot.reaches[k] <= n_near)
    n_votes = ballot.n_votes[first:]
    if len(n_votes):
        chances = np.zeros((len(n_votes), n_votes[-1] + 1))
        for k, K in enumerate(n_votes):
            for b in range(1, min(K, n_group) + 1):
                chances[k, b] = _group_chance(ballot, n_near, n_group, K, b)
        _add_losses(n_votes, counts, chances, losses[first:])


class Memo(NamedTuple):
    """Few tallies of classes occur, so the losses of each are kept under its hash."""

    keys: Words
    losses: Floats

    @classmethod
    def empty(cls, ballot: Ballot, n_queries: int) -> Memo:
        most = min(_MEMO_LOSSES // len(ballot.n_votes), _MEMO_SLOTS, n_queries * ballot.n_ranks)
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
        own = np.uint64(classes[query])
        others = np.uint64(0)
        n_seen, n_grouped, n_near, n_group = 1, 0, 0, 0
        seen[0] = own
        for k in range(len(sums)):
            sums[k] = 0
        for at in range(neighbours.shape[1]):
            neighbour = np.uint64(neighbours[row, at])
            c = np.uint64(classes[neighbour])
            count = copies[neighbour] - (int64(neighbour) == query)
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
