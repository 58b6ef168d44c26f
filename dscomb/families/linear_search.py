"""All linear classifiers of points in any dimension, by a search over neighbours.

The search goes by levels: level k differs from the start on k sites. On the straight way from the
start's weights to any others, each site flips once at most. So every classifier has a neighbour in
the level before its own, and the errors that it *adds* to the start's only grow along that way. A
search within the ceiling on those therefore misses nothing, though low layers may be far apart.
"""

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

_MOST_CLASSIFIERS, _MOST_WORK, _MOST_BYTES = 2**24, 2**37, 2**30
_TASK_WORK = 2**21
_SCOUTS = 8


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

    def step(self, level: _Level) -> tuple[_Level, int, int]:
        """The next level's part, and the numbers of edges to that level and to the one before."""
        keys, moves, degrees = expand(self.family, level.keys)
        is_further = count_ones(keys ^ self.start) > count_ones(level.keys[:1] ^ self.start)
        added = level.added.repeat(degrees)
        added += (self.family.sizes[moves[:, CODE]] + moves[:, RISE]) // 2
        is_kept = is_further & (added <= self.ceiling)
        found = _distinct(_Level(keys[is_kept], added[is_kept]))
        return found, int(is_kept.sum()), int((~is_further).sum())


def _work(points: Points) -> int:
    """Of finding one classifier's neighbours; a core does 2**28 or more a second."""
    n_sites, d = points.coordinates.shape
    return int((n_sites + 64) * (d + 1) ** 2 * max(1, d * d // 32))


def most_classifiers(points: Points) -> int:
    """That a search may meet."""
    row_bytes = len(points.sites) // 8 + 8
    return min(_MOST_CLASSIFIERS, _MOST_WORK // _work(points), _MOST_BYTES // row_bytes)


def is_within(points: Points, ceiling: int, most: int) -> bool:
    """Whether the search seems to meet at most so many. A few classifiers of each level tell its
    size, since the edges between two levels can be counted from either end.
    """
    search = _Search(points.arrangement(), points.start().key, ceiling)
    level, rng, n_edges, total = search.first, np.random.default_rng(0), 0.0, 1.0
    while (count := len(level.keys)) and total <= most:
        level, n_further, n_nearer = search.step(level)
        size = n_edges * count / max(n_nearer, 1) if n_edges else 1
        n_edges = size * n_further / count
        total += max(size, n_edges / len(search.family.normals))
        scouts = rng.permutation(len(level.keys))[:_SCOUTS]
        level = _Level(level.keys[scouts], level.added[scouts])
    return total <= most


def search_keys(points: Points, ceiling: int, most: int) -> Words | None:
    """Of all classifiers with at most so many errors, and of some others. None if it meets more
    than `most`.
    """
    search = _Search(points.arrangement(), points.start().key, ceiling)
    n_sites, is_whole = len(points.sizes), ceiling >= len(points.sites)
    shared, size = constant(search), -(-_TASK_WORK // _work(points))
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
