"""The best cover of one layer by slices of intervals, slices of balls and single classifiers.

A *profile* has, for each z of a window, the log of a bound on the chance that the learner picks one
of some classifiers with at most z train errors. Its last entry is for all z: the whole mass.
"""

import math
from collections import Counter
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.bits import count_common, pack, unpack
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.profiles import log_profile
from dscomb.kernels.terms import log_weights
from dscomb.methods.cover_dendrogram import Dendrogram, cluster
from dscomb.results.term_law import TermLaw

# In roots of the least margin. By Hoeffding's inequality, e**-800 and e**-50 of a term lie beyond.
_BELOW, _ABOVE = 20, 5
_KEPT_PROFILES = 2**10
_LEAST_GAIN = 1e-9  # relative; less may be rounding


class Layer(NamedTuple):
    """Classifiers with as many errors, each of which has some mass."""

    errors: int
    words: Words
    pins: Words  # the protective and the prohibitive objects of each
    up: Integers
    inferiority: Integers


class _Node(NamedTuple):
    rows: Integers
    leaves: list[int]
    votes: Integers  # by object, how many rows err on it
    pins: Words  # one row: those that all have
    plain: Floats  # the sum of the SC profiles
    best: Floats


def window(L: int, l: int, m: int) -> range:
    """The train errors at which a layer is covered, after one at which it is not."""
    mean, root = m * l / L, math.sqrt(min(m, L - m, l, L - l))
    first = max(0, m - (L - l), math.floor(mean - _BELOW * root))
    return range(first - 1, min(m, l, math.ceil(mean + _ABOVE * root)) + 1)


class _Cover:
    def __init__(self, L: int, l: int, layer: Layer, tree: Dendrogram) -> None:
        self._L, self._l, self._m, self._layer, self._tree = L, l, layer.errors, layer, tree
        self._window = window(L, l, layer.errors)
        self._profile = lru_cache(_KEPT_PROFILES)(self._new_profile)

    def _new_profile(self, u: int, r: int, core: int, free: int = 0, shift: int = 0) -> Floats:
        """Of the layer's classifiers that err on a core, and else only on some `free` objects, if
        they had `shift` train errors fewer.
        """
        L, l, m = self._L, self._l, self._m
        moved = range(self._window.start + shift, self._window.stop + shift)
        logs = log_profile(L - u - r, l - u, core - r, free, core + free - m, moved)
        logs[-1] = 0
        return np.asarray(logs + log_weights(np.array([[m, u, r, 1]]), L, l))

    def _leaf(self, leaf: int) -> _Node:
        layer, rows = self._layer, self._tree.leaves[leaf]
        kinds = Counter(zip(layer.up[rows].tolist(), layer.inferiority[rows].tolist(), strict=True))
        terms = (self._profile(u, r, self._m) + math.log(n) for (u, r), n in kinds.items())
        plain = reduce(np.logaddexp, terms)
        votes = unpack(layer.words[rows], self._L).sum(axis=0, dtype=np.int32)
        pins = np.bitwise_and.reduce(layer.pins[rows], keepdims=True)
        return _Node(rows, [leaf], votes, pins, plain, plain)

    def _radius(self, node: _Node, is_core: NDArray[np.bool_], free: Integers) -> int:
        """The gap within which all rows lie: of the best seed, or of their commonest errors."""
        of_seed = self._tree.reaches[node.leaves][:, node.leaves].max(axis=0).min()
        centre, n_more = is_core.copy(), self._m - np.count_nonzero(is_core)
        ranks = free - node.votes[free].astype(np.int64) * self._L  # all differ
        centre[free[ranks.argpartition(n_more)[:n_more]]] = True
        common = count_common(self._layer.words[node.rows], pack(centre.reshape(1, -1))[0])
        return int(min(of_seed, self._m - common.min()))

    def _as_one(self, node: _Node) -> Floats:
        """The better of the slice of an interval and the slice of a ball that hold a node."""
        size = len(node.rows)
        is_core = node.votes == size
        free = np.flatnonzero((node.votes > 0) & ~is_core)
        # An object that is protective for one row and prohibitive for another is neither here.
        pinned = node.votes[unpack(node.pins, self._L)[0]]
        u, r, core = (int(np.count_nonzero(x)) for x in (pinned == 0, pinned == size, is_core))
        ball = self._profile(u, r, self._m, shift=self._radius(node, is_core, free))
        return np.minimum(self._profile(u, r, core, len(free)), ball)

    def node(self, index: int) -> _Node:
        if index < len(self._tree.leaves):
            node = self._leaf(index)
        else:
            a, b = map(self.node, self._tree.merges[index - len(self._tree.leaves)].tolist())
            rows, leaves = np.concatenate([a.rows, b.rows]), a.leaves + b.leaves
            sums = np.logaddexp(a.plain, b.plain), np.logaddexp(a.best, b.best)
            node = _Node(rows, leaves, a.votes + b.votes, a.pins & b.pins, *sums)
        if len(node.rows) == 1:
            return node
        return node._replace(best=np.minimum(node.best, self._as_one(node)))


def cover_layer(L: int, l: int, layer: Layer, most_leaves: int) -> TermLaw | None:
    """The law of two classifiers or more, or None if their SC terms are as good."""
    tree, m, train_errors = (
        cluster(layer.words, most_leaves),
        layer.errors,
        window(L, l, layer.errors),
    )
    root = _Cover(L, l, layer, tree).node(2 * len(tree.merges))
    # Below the window the SC terms stay, so the profile goes on from their sum.
    profile = np.maximum.accumulate(np.append(root.plain[0], root.best[1:]))
    if np.all(profile >= root.plain - _LEAST_GAIN):
        return None
    at = np.flatnonzero(profile[1:] > profile[:-1]) + 1
    logs = profile[at] + np.log(-np.expm1(profile[at - 1] - profile[at]))
    terms = TermLaw.count(L, l, np.full(len(layer.up), m), layer.up, layer.inferiority)
    cells = TermLaw.of_cells(L, l, np.full(len(at), m), train_errors.start + at, logs)
    return terms.up_to(train_errors.start).plus(cells)
