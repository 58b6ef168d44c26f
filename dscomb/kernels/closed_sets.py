"""The distinct covers of the rules AND_j [x_j <= t_j]: the sets that hold all below their maximum.

Rules that differ only in the last threshold are a *chain*: a row of its group and its other
thresholds. The rules on j coordinates are in turn the chains on j + 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Integers, inner, int64, kernel, lean, plain

Counts = NDArray[np.int32]

MOST_COORDINATES = 62  # a bit for each
N_RULES, LEAST_LOSS, BEST_THRESHOLD, FIRST_SIZE, LAST_SIZE = range(5)  # of each chain


class Sites(NamedTuple):
    """Objects, with equal ones merged. No rule covers sites of two groups.

    A site's rank is where its run of equal values ends in that coordinate's order. So a threshold
    is also a position in the order, and the start of a group is the threshold that covers nothing.
    """

    ranks: Counts  # by site and coordinate
    orders: Counts  # by coordinate: the sites, by group and then by value
    groups: Counts  # where each starts, among the sites and in every order; and the end
    counts: Counts  # by site: its negatives and its positives
    objects: Counts  # site by site
    starts: Counts  # of each site among the objects, and the end


@inner
def _sorted_by(order: Counts, keys: Counts) -> Counts:
    n_keys = 0
    for item in order:
        n_keys = max(n_keys, keys[item] + 1)
    places, found = np.zeros(n_keys + 1, np.int32), np.empty(len(order), np.int32)
    for item in order:
        places[keys[item] + 1] += 1
    for key in range(n_keys):
        places[key + 1] += places[key]
    for item in order:
        found[places[keys[item]]] = item
        places[keys[item]] += 1
    return found


@kernel
def _merge(levels: Counts, is_positive: NDArray[np.bool_]) -> tuple[Counts, Counts, Counts]:
    objects, n_objects = np.empty(len(is_positive), np.int32), 0
    for item in range(len(is_positive)):
        least = 0
        for j in range(len(levels)):
            least = min(least, levels[j, item])
        objects[n_objects] = item
        n_objects += least == 0
    objects = objects[:n_objects]
    for j in range(len(levels) - 1, -1, -1):
        objects = _sorted_by(objects, levels[j])
    counts, starts, n = np.zeros((n_objects, 2), np.int32), np.empty(n_objects + 1, np.int32), 0
    for at in range(n_objects):
        is_new = at == 0
        for j in range(len(levels)):
            is_new |= levels[j, objects[at]] != levels[j, objects[at - 1]]
        starts[n] = at
        n += is_new
        counts[n - 1, int64(is_positive[objects[at]])] += 1
    starts[n] = n_objects
    return counts[:n], objects, starts[: n + 1]


@kernel
def _rank(levels: Counts, ranks: Counts, orders: Counts, groups: Counts) -> int:
    n, n_groups = levels.shape[1], 0
    for site in range(n):
        groups[n_groups], orders[0, site] = site, site
        n_groups += site == 0 or levels[0, site] != levels[0, site - 1]
    groups[n_groups] = n
    for j in range(len(orders)):
        order, end = _sorted_by(_sorted_by(orders[0], levels[j + 1]), levels[0]), n
        for at in range(n - 1, -1, -1):
            site, lower = order[at], order[at - 1]
            orders[j, at], ranks[site, j] = site, end
            if levels[0, site] != levels[0, lower] or levels[j + 1, site] != levels[j + 1, lower]:
                end = at
    return n_groups


def gather(levels: Integers, is_positive: NDArray[np.bool_]) -> Sites:
    """From a row of groups and a row for each coordinate, one at least. Levels count from 0, and
    no rule covers an object that has a negative one.
    """
    levels = plain(levels, np.int32)
    counts, objects, starts = _merge(levels, plain(is_positive, np.bool_))
    n, h = len(counts), len(levels) - 1
    ranks, orders = np.empty((n, h), np.int32), np.empty((h, n), np.int32)
    groups = np.empty(n + 1, np.int32)
    n_groups = _rank(levels.take(objects[starts[:-1]], axis=1), ranks, orders, groups)
    return Sites(ranks, orders, groups[: n_groups + 1], counts, objects, starts)


@inner
def sweeping(sites: Sites) -> tuple[Counts, Counts]:
    """Room for `sweep`."""
    return np.empty(len(sites.ranks) + 1, np.int32), np.zeros(len(sites.ranks) + 2, np.int32)


@lean
def sweep(sites: Sites, chain: Counts, members: Counts, ends: Counts) -> int:
    """The number of the chain's rules. Rule i adds `members[ends[i]:ends[i + 1]]` to the cover."""
    j, ranks, order = len(chain) - 1, sites.ranks, sites.orders[len(chain) - 1]
    n_members, n_before, n_rules, unmet = 0, 0, 0, (1 << j) - 1
    for at in range(sites.groups[chain[0]], sites.groups[chain[0] + 1]):
        site, is_inside, met = np.uint32(order[at]), True, 0
        for i in range(j):
            is_inside &= ranks[site, i] <= chain[i + 1]
            met |= int64(ranks[site, i] == chain[i + 1]) << i
        members[n_members] = site
        n_members += is_inside
        unmet &= ~(met * is_inside)
        if ranks[site, j] == at + 1:
            ends[n_rules + 1] = n_members
            n_rules += (unmet == 0) & (n_members > n_before)
            n_before = n_members
    return n_rules


@kernel
def _outline(sites: Sites, chains: Counts, most: int, outlines: Counts, rules: Counts) -> int:
    (members, ends), j, total = sweeping(sites), chains.shape[1] - 1, 0
    for c in range(len(chains)):
        n_rules, loss, size = sweep(sites, chains[c], members, ends), 0, 0
        for rule in range(n_rules):
            for at in range(ends[rule], ends[rule + 1]):
                negatives, positives = sites.counts[members[at], 0], sites.counts[members[at], 1]
                loss, size = loss + negatives - positives, size + negatives + positives
            threshold = sites.ranks[members[ends[rule + 1] - 1], j]
            if rule == 0:
                outlines[c, FIRST_SIZE] = size
            if rule == 0 or loss < outlines[c, LEAST_LOSS]:
                outlines[c, LEAST_LOSS], outlines[c, BEST_THRESHOLD] = loss, threshold
            for i in range(j + 2 if len(rules) else 0):
                rules[total + rule, i] = chains[c, i] if i <= j else threshold
        outlines[c, N_RULES], outlines[c, LAST_SIZE] = n_rules, size
        total += n_rules
        if total > most:
            break
    return total


def outline(sites: Sites, chains: Counts, most: int, room: int = 0) -> tuple[int, Counts, Counts]:
    """The number of rules, a row on each chain, and the rules themselves if `room` has their
    number. A rule's *loss* is its negatives less its positives. Counting ends above `most`.
    """
    outlines = np.empty((len(chains), 5), np.int32)
    rules = np.empty((room, chains.shape[1] + 1), np.int32)
    return _outline(sites, plain(chains, np.int32), most, outlines, rules), outlines, rules


@lean
def _emit(sites: Sites, site: int, objects: Counts, n_flips: int) -> int:
    for at in range(sites.starts[site], sites.starts[site + 1]):
        objects[n_flips] = sites.objects[at]
        n_flips += 1
    return n_flips


@kernel
def _trace(sites: Sites, chains: Counts, flip_ends: Integers, objects: Counts) -> None:
    (members, ends), (earlier, _) = sweeping(sites), sweeping(sites)
    is_changing, n_earlier, n_flips, row = np.zeros(len(members), np.bool_), 0, 0, 0
    for c in range(len(chains)):
        n_rules = sweep(sites, chains[c], members, ends)
        for at in range(n_earlier):
            is_changing[earlier[at]] = True
        for at in range(ends[1]):
            if not is_changing[members[at]]:
                n_flips = _emit(sites, members[at], objects, n_flips)
            is_changing[members[at]] = False
        for at in range(n_earlier):
            if is_changing[earlier[at]]:
                n_flips = _emit(sites, earlier[at], objects, n_flips)
            is_changing[earlier[at]] = False
        for rule in range(n_rules):
            for at in range(ends[max(rule, 1)], ends[rule + 1]):
                n_flips = _emit(sites, members[at], objects, n_flips)
            row += 1
            flip_ends[row] = n_flips
        members, earlier, n_earlier = earlier, members, ends[n_rules]


def trace(sites: Sites, chains: Counts, outlines: Counts) -> tuple[Integers, Counts]:
    """The `ends` and `objects` of flips that go from the empty cover through these chains."""
    totals = outlines.sum(axis=0, dtype=np.int64)
    ends, objects = np.zeros(totals[N_RULES] + 1, np.int64), np.empty(2 * totals[LAST_SIZE], "i4")
    _trace(sites, plain(chains, np.int32), ends, objects)
    return ends, objects[: ends[-1]].copy()
