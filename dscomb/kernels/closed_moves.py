"""The neighbours of a conjunction: the rules whose covers are next to its own by inclusion.

A key is the group plus one, and then the thresholds. The empty rule's is all zeros. A move's code
is the site that joins the cover, or the complement of the coordinate whose face leaves it.
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.kernels.atlas import flip_bit
from dscomb.kernels.closed_links import count_prohibitive
from dscomb.kernels.closed_sets import Counts, Sites, sweep, sweeping
from dscomb.kernels.hashing import random_share
from dscomb.kernels.jit import Integers, Words, inner, int64, kernel, lean, plain, plain_fields
from dscomb.kernels.moves import CODE, IS_EDGE, RISE, draw, inferiority, list_moves, make_move


class Boxes(NamedTuple):
    sites: Sites
    empty: Counts  # the empty rule's records
    n_positives: int


@lean
def _is_covered(sites: Sites, key: Words, site: int) -> bool:
    is_covered = True
    for j in range(len(key) - 1):
        is_covered &= sites.ranks[site, j] <= int64(key[j + 1])
    return is_covered


@kernel
def _toggle(sites: Sites, keys: Words, words: Words) -> None:
    for row, key in enumerate(keys):
        group = int64(key[0]) - 1
        for site in range(sites.groups[max(group, 0)], sites.groups[group + 1]):
            if _is_covered(sites, key, site):
                for at in range(sites.starts[site], sites.starts[site + 1]):
                    flip_bit(words[row], int64(sites.objects[at]), np.uint64(1))


def toggle_covers(sites: Sites, origin: Words, keys: Words) -> Words:
    """For each key, a packed row of objects with those of its cover flipped."""
    words = np.tile(origin, (len(keys), 1))
    _toggle(plain_fields(sites), plain(keys, np.uint64), words)
    return words


@lean
def _offer(ends: Integers, n_kept: int, first: int, adds_up: int) -> int:
    """Keep the least among rows `first` to `n_kept`, and that next row. A row is a code, a rise,
    a number of objects and then coordinates. Of equal ones the first stays.
    """
    kept = first
    for row in range(first, n_kept):
        is_above, is_below = True, True
        for j in range(3, ends.shape[1]):
            is_above &= ends[n_kept, j] >= ends[row, j]
            is_below &= ends[n_kept, j] <= ends[row, j]
        if is_above:  # then no row was dropped, since none is above another
            for j in range(1, 3 if is_below and adds_up else 0):
                ends[row, j] += ends[n_kept, j]
            return n_kept
        for j in range(ends.shape[1] if kept < row else 0):
            ends[kept, j] = ends[row, j]
        kept += not is_below
    for j in range(ends.shape[1]):
        ends[kept, j] = ends[n_kept, j]
    return kept + 1


@inner
def _without_faces(sites: Sites, key: Words) -> Integers:
    """For each face, a row of `_offer` with the negated thresholds of what is left without it."""
    h, group = len(key) - 1, int64(key[0]) - 1
    rests = np.zeros((h, h + 3), np.int64)
    for site in range(sites.groups[group], sites.groups[group + 1]):
        for face in range(h if _is_covered(sites, key, site) else 0):
            if sites.ranks[site, face] == int64(key[face + 1]):
                rests[face, 1] += sites.counts[site, 1] - sites.counts[site, 0]
                rests[face, 2] += sites.counts[site, 1] + sites.counts[site, 0]
            else:
                for j in range(h):
                    rests[face, j + 3] = min(rests[face, j + 3], -sites.ranks[site, j])
    return rests


@list_moves.register(Boxes)
def _next_covers(family: Boxes, key: Words) -> Integers:
    sites, h, own = family.sites, len(key) - 1, int64(key[0]) - 1
    ends, n = np.empty((len(sites.ranks) + h + 1, h + 3), np.int64), int64(0)
    for group in range(len(sites.groups) - 1) if own < 0 else range(own, own + 1):
        first = n
        for site in range(sites.groups[group], sites.groups[group + 1]):
            if _is_covered(sites, key, site):
                continue
            negatives, positives = sites.counts[site, 0], sites.counts[site, 1]
            ends[n, 0], ends[n, 1], ends[n, 2] = site, negatives - positives, negatives + positives
            for j in range(h):
                ends[n, j + 3] = max(sites.ranks[site, j], int64(key[j + 1]))
            n = _offer(ends, n, first, int64(1))
    if own >= 0:
        first, rests = n, _without_faces(sites, key)
        for face in range(h):
            for j in range(h + 3):
                ends[n, j] = rests[face, j] if j else ~face
            n = _offer(ends, n, first, int64(0))
    moves = np.empty((n, 3), np.int64)
    for row in range(n):
        moves[row, CODE], moves[row, RISE] = ends[row, 0], ends[row, 1]
        moves[row, IS_EDGE] = ends[row, 2] == 1
    return moves


@make_move.register(Boxes)
def _change_cover(family: Boxes, key: Words, code: int) -> None:
    sites = family.sites
    if code >= 0:
        while sites.groups[key[0]] <= code:
            key[0] += np.uint64(1)
        for j in range(len(key) - 1):
            key[j + 1] = max(int64(key[j + 1]), sites.ranks[code, j])
        return
    rests = _without_faces(sites, key)
    for j in range(len(key) - 1):
        key[j + 1] = -rests[~code, j + 3]
    if not key[1]:
        key[0] = 0


@draw.register(Boxes)
def _draw_rule(family: Boxes, key: Words, stream: np.uint64) -> tuple[int, float]:
    """The group of a random site, or else the empty rule. Then one threshold after another, each a
    uniform one of those that the earlier ones leave (Knuth, 1975).
    """
    sites, errors, n = family.sites, family.n_positives, len(family.sites.ranks)
    site, chain = int(random_share(stream, int64(0)) * (n + 1)), np.zeros(len(key), np.int32)
    if site == n:
        return errors, math.log(n + 1)
    while sites.groups[chain[0] + 1] <= site:
        chain[0] += 1
    log, rule = math.log((n + 1) / (sites.groups[chain[0] + 1] - sites.groups[chain[0]])), 0
    key[0], (members, ends) = chain[0] + 1, sweeping(sites)
    for j in range(1, len(key)):
        n_rules = sweep(sites, chain[:j], members, ends)
        log, rule = log + math.log(n_rules), int(random_share(stream, j) * n_rules)
        key[j] = chain[j] = sites.ranks[members[ends[rule + 1] - 1], j - 1]
    for site in members[: ends[rule + 1]]:
        errors += sites.counts[site, 0] - sites.counts[site, 1]
    return errors, log


@inferiority.register(Boxes)
def _prohibitive(family: Boxes, key: Words) -> int:
    sites, group, n_positives = family.sites, int64(key[0]) - 1, int64(0)
    for site in range(sites.groups[max(group, 0)], sites.groups[group + 1]):
        n_positives += sites.counts[site, 1] * _is_covered(sites, key, site)
    return count_prohibitive(sites, family.empty, group, key[1:], n_positives)
