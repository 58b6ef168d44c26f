"""Clusters of classifiers, by complete linkage on Hamming distance."""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.bits import count_common
from dscomb.kernels.jit import Integers, Words


class Dendrogram(NamedTuple):
    """Of classifiers in one layer. A *gap* is half a Hamming distance.

    Its nodes are the leaves, and then the merges. A leaf is a seed, with the rows nearest to it.
    """

    leaves: list[Integers]
    merges: Integers  # rows (node, node)
    reaches: Integers  # [leaf, seed]: at least the gap from the seed to any row of the leaf


def _gaps(words: Words, row: int) -> Integers:
    common = count_common(words, words[row])
    return np.asarray(common[row] - common)


def _seeds(words: Words, n_seeds: int) -> tuple[Integers, Integers, Integers]:
    """Rows far apart and, for every row, the nearest of them and the gap to it."""
    if n_seeds == len(words):
        return np.arange(n_seeds), np.arange(n_seeds), np.zeros(n_seeds, np.int64)
    seeds, nearest, gaps = (
        np.zeros(n_seeds, np.int64),
        np.zeros(len(words), np.int64),
        _gaps(words, 0),
    )
    for index in range(1, n_seeds):
        seeds[index] = farthest = int(gaps.argmax())
        new = _gaps(words, farthest)
        nearest[new < gaps] = index
        gaps = np.minimum(gaps, new)
    return seeds, nearest, gaps


def cluster(words: Words, most_leaves: int) -> Dendrogram:
    """Two rows or more, all different and with as many errors, into two leaves or more."""
    from scipy.cluster.hierarchy import linkage  # slow to import, and only this bound needs it

    n = min(len(words), most_leaves)
    seeds, nearest, gaps = _seeds(words, n)
    leaves = np.split(nearest.argsort(kind="stable"), np.bincount(nearest).cumsum()[:-1])
    own = words[seeds]
    between = np.array([_gaps(own, seed) for seed in range(n)])
    merges = linkage(between[np.triu_indices(n, 1)], "complete")[:, :2].astype(np.int64)
    return Dendrogram(leaves, merges, between + np.array([[gaps[leaf].max()] for leaf in leaves]))
