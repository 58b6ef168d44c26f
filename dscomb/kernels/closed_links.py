"""The protective and the prohibitive objects of a rule, from the sites near the faces of its cover.

With C the cover and C⁺ its positives, docs/rules.md derives four kinds of *pinned* objects:

- a covered positive that is the only object of C on some face,
- an uncovered negative x for which C + x is closed,
- a covered negative outside the closure of C⁺,
- an uncovered positive x for which the closure of C⁺ + x holds no negative outside C.
"""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.closed_sets import Counts, Sites, sweep, sweeping
from dscomb.kernels.jit import Words, inner, int64, kernel, lean, plain

# A rule's *record* has three blocks, and its down-connectivity. A block counts objects at
# 2 * label + mark, where the mark tells whether a reference rule covers them.
COVERED, PINNED_INSIDE, PINNED_OUTSIDE, DOWN = 0, 4, 8, 12


class _Probe(NamedTuple):
    cover: Counts  # the thresholds
    core: Counts  # those of the closure of its positives
    limits: Counts
    near: Counts
    blockers: Counts
    marks: Counts


@lean
def _is_below(ranks: Counts, site: int, bounds: Counts, but: int) -> bool:
    is_below = True
    for i in range(len(bounds)):
        is_below &= (ranks[site, i] <= bounds[i]) | (i == but)
    return is_below


@lean
def _weight(sites: Sites, site: int, with_positives: int) -> int:
    return int64(sites.counts[site, 0] + with_positives * sites.counts[site, 1])


@lean
def _add_edge(sites: Sites, probe: _Probe, site: int, block: int, record: Counts) -> None:
    """A site of one object, which may enter or leave the cover by itself."""
    label = sites.counts[site, 1]
    if label == (block == PINNED_INSIDE):
        record[block + 2 * label + probe.marks[site]] += 1
    else:
        record[DOWN] += 1


@lean
def _is_blocked(ranks: Counts, base: Counts, site: int, blockers: Counts, n_blockers: int) -> bool:
    """Whether another of them lies in the closure of the base and the site."""
    for b in range(n_blockers - 1, -1, -1):  # the latest is the likeliest
        other = np.uint32(blockers[b])
        is_inside = blockers[b] != site
        for i in range(len(base)):
            is_inside &= ranks[other, i] <= max(base[i], ranks[site, i])
        if is_inside:
            return True
    return False


@lean
def _look_outside(sites: Sites, probe: _Probe, end: int, for_edges: int, record: Counts) -> int:
    """Find the uncovered sites that bring no other uncovered object into the cover, or that bring
    no uncovered negative into the core. The result is roughly the number of steps.
    """
    ranks, cover, limits = sites.ranks, probe.cover, probe.limits
    base, h = cover if for_edges else probe.core, len(cover)
    # The first blocker straight ahead of a face rules out everything as far out as it is.
    for j in range(h):
        limit, weight, first = end, 0, 0
        for at in range(cover[j], end):
            if at >= limit or weight > for_edges:
                break
            site = int64(sites.orders[j, at])
            if _weight(sites, site, for_edges) and _is_below(ranks, site, base, j):
                limit, first = ranks[site, j], site
                weight += _weight(sites, site, for_edges)
        limits[j] = limit - (weight > 0)
        if for_edges and weight == 1:
            _add_edge(sites, probe, first, int64(PINNED_OUTSIDE), record)
    n_near, n_blockers, steps = 0, 0, 0
    for j in range(h):
        steps += limits[j] - cover[j]
        for at in range(cover[j], end):
            site = int64(sites.orders[j, at])
            if ranks[site, j] > limits[j]:
                break
            is_new = True
            for i in range(h):
                is_new &= ranks[site, i] <= (cover[i] if i < j else limits[i])
            if is_new and not _is_blocked(ranks, base, site, probe.blockers, n_blockers):
                weight = _weight(sites, site, for_edges)
                probe.near[n_near], probe.blockers[n_blockers] = site, site
                n_near, n_blockers = n_near + (weight == for_edges), n_blockers + (weight > 0)
    for site in probe.near[:n_near]:
        if _is_blocked(ranks, base, int64(site), probe.blockers, n_blockers):
            continue
        if for_edges:
            _add_edge(sites, probe, int64(site), int64(PINNED_OUTSIDE), record)
        else:
            record[PINNED_OUTSIDE + 2 + probe.marks[site]] += sites.counts[site, 1]
    return steps + n_near * n_blockers


@lean
def _look_inside(sites: Sites, probe: _Probe, start: int, record: Counts) -> None:
    """Find the objects that are alone on a face, the core, and the negatives outside it."""
    ranks, cover, core, loners = sites.ranks, probe.cover, probe.core, probe.limits
    h, has_core = len(cover), record[COVERED + 2] + record[COVERED + 3] > 0
    for j in range(h):
        weight, core[j] = 0, start
        for at in range(cover[j] - 1, start - 1, -1):
            site = int64(sites.orders[j, at])
            is_on_face = ranks[site, j] == cover[j]
            if (weight > 1 or not is_on_face) and (core[j] > start or not has_core):
                break
            if _is_below(ranks, site, cover, h):
                if is_on_face:
                    weight, loners[j] = weight + _weight(sites, site, int64(1)), site
                if sites.counts[site, 1]:
                    core[j] = max(core[j], ranks[site, j])
        is_new = weight == 1
        for i in range(j):
            is_new &= loners[i] != loners[j]
        if is_new:
            _add_edge(sites, probe, int64(loners[j]), int64(PINNED_INSIDE), record)
        else:
            loners[j] = -1
    for j in range(h):
        for at in range(core[j], cover[j]):
            site, is_new = int64(sites.orders[j, at]), True
            for i in range(h):
                is_new &= ranks[site, i] <= (core[i] if i < j else cover[i])
            record[PINNED_INSIDE + probe.marks[site]] += is_new * sites.counts[site, 0]


@inner
def _look_from_nothing(sites: Sites, probe: _Probe) -> Counts:
    """The empty rule's record within each group, and then the sum of those."""
    n_groups = len(sites.groups) - 1
    records = np.zeros((n_groups + 1, DOWN + 1), np.int32)
    for group in range(n_groups):
        for j in range(len(probe.cover)):
            probe.cover[j] = probe.core[j] = sites.groups[group]
        for for_edges in range(2):
            _look_outside(sites, probe, int64(sites.groups[group + 1]), for_edges, records[group])
        for entry in range(DOWN + 1):
            records[n_groups, entry] += records[group, entry]
    return records


@lean
def _look_around(sites: Sites, probe: _Probe, group: int, empty: Counts, record: Counts) -> int:
    """Complete a record that counts the probe's cover. The result is roughly the steps taken."""
    steps = 0
    _look_inside(sites, probe, int64(sites.groups[group]), record)
    for j in range(len(probe.cover)):
        steps += 2 * (probe.cover[j] - probe.core[j])
    for for_edges in range(2):
        steps += _look_outside(sites, probe, int64(sites.groups[group + 1]), for_edges, record)
    if record[COVERED + 2] + record[COVERED + 3] == 0:  # then a better rule may be in any group
        for entry in range(PINNED_OUTSIDE + 2, PINNED_OUTSIDE + 4):
            record[entry] += empty[-1, entry] - empty[group, entry]
    return steps


@inner
def _new_probe(sites: Sites, marks: Counts) -> _Probe:
    n, h = sites.ranks.shape
    short, long = np.empty((3, h), np.int32), np.empty((2, n + 1), np.int32)
    return _Probe(short[0], short[1], short[2], long[0], long[1], marks)


@kernel
def empty_records(sites: Sites) -> Counts:
    return _look_from_nothing(sites, _new_probe(sites, np.zeros(len(sites.ranks), np.int32)))


@inner
def count_prohibitive(
    sites: Sites, empty: Counts, group: int, cover: Words, n_positives: int
) -> int:
    """Of a rule that covers so many positives, or of the empty one if the group is negative."""
    probe, record = _new_probe(sites, np.zeros(len(sites.ranks), np.int32)), empty[-1]
    if group >= 0:
        record = np.zeros(DOWN + 1, np.int32)
        record[COVERED + 2] = n_positives
        for j in range(len(cover)):
            probe.cover[j] = cover[j]
        _look_around(sites, probe, group, empty, record)
    return int64(record[PINNED_INSIDE] + record[PINNED_OUTSIDE + 2])


@kernel
def _survey(
    sites: Sites, marks: Counts, chains: Counts, most_loss: int, every: int, records: Counts
) -> tuple[int, int]:
    (members, ends), probe, h = sweeping(sites), _new_probe(sites, marks), len(sites.orders)
    covered, empty, n = np.zeros(4, np.int32), _look_from_nothing(sites, probe), 1
    steps = 0
    for entry in range(DOWN + 1):
        records[0, entry] = empty[-1, entry]
    for c in range(len(chains)):
        group = chains[c, 0]
        for entry in range(4):
            covered[entry] = 0
        for rule in range(sweep(sites, chains[c], members, ends)):
            for at in range(ends[rule], ends[rule + 1]):
                for label in range(2):
                    site = members[at]
                    covered[2 * label + probe.marks[site]] += sites.counts[site, label]
            if covered[0] + covered[1] - covered[2] - covered[3] > most_loss or (
                every > 1 and (c + rule) % every
            ):
                continue
            for j in range(h - 1):
                probe.cover[j] = chains[c, j + 1]
            probe.cover[h - 1] = sites.ranks[members[ends[rule + 1] - 1], h - 1]
            record, n = records[n], n + 1
            for entry in range(DOWN + 1):
                record[entry] = covered[entry] if entry < 4 else 0
            steps += _look_around(sites, probe, int64(group), empty, record)
    return n, steps


def survey(
    sites: Sites, marks: Counts, chains: Counts, n_rules: int, most_loss: int, every: int = 1
) -> tuple[Counts, int]:
    """The records of the empty rule, and of one in `every` of the chains' rules whose loss is small
    enough. Also about how many steps those took.
    """
    records, marks = np.empty((n_rules + 1, DOWN + 1), np.int32), plain(marks, np.int32)
    count, steps = _survey(sites, marks, plain(chains, np.int32), most_loss, every, records)
    return records[:count], steps
