"""All linear classifiers of points in any dimension, by a search over neighbours.

The search goes by levels: level k differs from the start on k sites. On the straight way from the
start's weights to any others, each site flips once at most. So every classifier has a neighbour in
the level before its own, and the errors that it *adds* to the start's only grow along that way. A
search within the ceiling on those therefore misses nothing, though low layers may be far apart.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dscomb.data.tasks import Stage, compute, constant, session, spans, task
from dscomb.families.linear_points import Points
from dscomb.kernels.bits import all_ones, count_ones, merge_equal
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.linear_moves import Arrangement
from dscomb.kernels.moves import CODE, RISE, expand
from dscomb.methods.graph_parts import are_first
from dscomb.methods.walks import TOO_THIN

_MOST_CLASSIFIERS, _MOST_SECONDS, _MOST_BYTES = 2**24, 512, 2**30
_TASK_SECONDS = 2**-7
_MOST_SCOUTS, _LEVEL_SECONDS = 128, 2**-4


class _Level(NamedTuple):
    keys: Words
    added: Integers  # errors


def _distinct(*levels: _Level) -> _Level:
    keys, added = map(np.concatenate, zip(*levels, strict=True))
    is_first = are_first(merge_equal(keys)[0])
    return _Level(keys[is_first], added[is_first])


@dataclass(frozen=True, eq=False)
class _Search:
    family: Arrangement
    start: Words
    ceiling: int

    @property
    def first(self) -> _Level:
        return _Level(self.start[None], np.zeros(1, np.int64))

    def edges(self, level: _Level) -> tuple[_Level, Integers, Integers]:
        """For each edge to the next level, its far end and its near one. And for each of this
        level, its number of edges to the one before.
        """
        keys, moves, degrees = expand(self.family, level.keys)
        owners = np.arange(len(degrees)).repeat(degrees)
        is_further = count_ones(keys ^ self.start) > count_ones(level.keys[:1] ^ self.start)
        added = level.added[owners] + (self.family.sizes[moves[:, CODE]] + moves[:, RISE]) // 2
        is_kept = is_further & (added <= self.ceiling)
        nearer = np.bincount(owners[~is_further], minlength=len(degrees))
        return _Level(keys[is_kept], added[is_kept]), owners[is_kept], nearer

    def step(self, level: _Level) -> tuple[_Level, int, int]:
        """Part of the next level, and the numbers of edges to it and to the level before."""
        further, owners, nearer = self.edges(level)
        return _distinct(further), len(owners), int(nearer.sum())


def most_classifiers(points: Points) -> int:
    """That a search may meet."""
    row_bytes = len(points.sites) // 8 + 8
    return min(_MOST_CLASSIFIERS, int(_MOST_SECONDS / points.seconds), _MOST_BYTES // row_bytes)


def is_within(points: Points, ceiling: int, most: int) -> bool:
    """Whether the search seems to meet at most so many. A sample of the edges into a level tells
    its size, if each stands for a share of its far end.
    """
    search = _Search(points.arrangement(), points.start().key, ceiling)
    level, n_edges, total, rng = search.first, 1.0, 0.0, np.random.default_rng(0)
    n_scouts = min(int(_LEVEL_SECONDS / points.seconds), _MOST_SCOUTS)
    if not n_scouts:
        return False
    while total <= most:
        further, owners, nearer = search.edges(level)
        shares = n_edges / len(nearer) / np.maximum(nearer, 1)
        total, n_edges = total + shares.sum(), shares[owners].sum()
        if not n_edges:
            break
        scouts = rng.choice(len(owners), n_scouts, p=shares[owners] / n_edges)
        level = _Level(further.keys[scouts], further.added[scouts])
    return total <= most


def search_keys(points: Points, ceiling: int, most: int) -> Words | None:
    """Of all classifiers with at most so many errors, and of some others. None if it meets more
    than `most`.
    """
    search = _Search(points.arrangement(), points.start().key, ceiling)
    n_sites, is_whole = len(points.sizes), ceiling >= len(points.sites)
    shared, size = constant(search), math.ceil(_TASK_SECONDS / points.seconds)
    level, n_edges, stage = search.first, 0, Stage("Searching neighbours")
    found: list[Words] = []
    with session():
        # In the whole family the far half mirrors the near one.
        while len(level.keys) and not (is_whole and 2 * len(found) > n_sites):
            found.append(level.keys)
            if sum(map(len, found)) > most:
                return None
            cuts = [slice(*span) for span in spans(len(level.keys), size)]
            steps = [
                task(_Search.step, shared, _Level(level.keys[c], level.added[c])) for c in cuts
            ]
            parts, further, nearer = zip(
                *compute(steps, stage, is_light=len(cuts) < 2), strict=True
            )
            if sum(nearer) != n_edges:
                raise ValueError(TOO_THIN)
            level, n_edges = _distinct(*parts), sum(further)
    mirrored = found[(n_sites - 1) // 2 :: -1] if is_whole else []
    return np.concatenate([*found, *(keys ^ all_ones(n_sites) for keys in mirrored)])
