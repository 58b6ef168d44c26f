"""Lists of nearest objects from scikit-learn's search, in which no tie is cut short."""

import bisect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom
from sklearn.neighbors import KDTree, NearestNeighbors

from dscomb.data.tasks import spans
from dscomb.kernels.bits import merge_equal
from dscomb.kernels.jit import Floats, Integers

TIE = 1e-9  # distances that differ by a smaller share are equal, as 0.3 - 0.2 and 0.2 - 0.1 are
_SLAB = 2**17  # neighbours that are held at once, which stay in the cache
_PRODUCT_ERROR = 1e-15  # of a squared distance from matrix products, over the squared norms
_LEAF_SIZE, _BLOCK_SIZE = 12, 128
_TREE_COST = 8  # a k-d tree's, against comparing with 2 ** dimension objects for each neighbour
_MOST_TREE_FEATURES = 15


def chance_of_fewer(L: int, l: int, n_ranks: Any, n_votes: Any) -> Any:
    """That fewer than `n_votes` of a test object's nearest `n_ranks` are in train."""
    return hypergeom.cdf(n_votes - 1, L - 1, n_ranks, l)


def needed_ranks(L: int, l: int, n_votes: int, tolerance: float) -> int:
    sure = n_votes + L - l - 1
    if not tolerance:
        return sure
    return bisect.bisect(
        range(sure),
        False,
        n_votes,
        key=lambda n: bool(chance_of_fewer(L, l, n, n_votes) <= tolerance),
    )


def rank_chances(L: int, l: int, n_ranks: int) -> Floats:
    """For each rank, that it holds a test object's nearest neighbour in train."""
    passed = np.arange(n_ranks)
    hits = np.minimum(l / (L - 1 - passed), 1)
    return np.asarray(hits * np.append(1, 1 - hits[:-1]).cumprod())


class Lists(NamedTuple):
    """By query, the nearest members first. A query that is a member is among them."""

    queries: Integers
    neighbours: Integers
    is_tied: NDArray[np.bool_]  # with the next one

    def untied(self, keys: Integers) -> Lists:
        """With each group of ties in the order of these keys, which are below 2**32."""
        rows, neighbours = np.flatnonzero(self.is_tied.any(axis=1)), self.neighbours.copy()
        groups = (
            np.arange(neighbours.shape[1]) - self.is_tied[rows].cumsum(axis=1) + self.is_tied[rows]
        )
        order = (groups << 32 | keys[rows]).argsort(axis=1)
        neighbours[rows] = np.take_along_axis(neighbours[rows], order, axis=1)
        return Lists(self.queries, neighbours, np.zeros_like(self.is_tied))


class Space:
    """Objects and their distances. With the metric "precomputed", `X` holds those.

    Attributes
    ----------
    twins : for each object, the first one at the same point
    """

    def __init__(self, X: Floats, metric: Any) -> None:
        if metric == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"With metric='precomputed', `X` must be square, not {X.shape}.")

        self.X, self.metric = X + 0.0, metric  # which turns -0 into 0
        self.twins = (
            np.arange(len(X)) if metric == "precomputed" else merge_equal(self.X.view(np.uint64))[0]
        )

    def prefers_tree(self, n_members: int, n_neighbours: int) -> bool:
        d: int = self.X.shape[1]
        return d <= _MOST_TREE_FEATURES and _TREE_COST * n_neighbours << d < n_members

    def in_blocks(self, objects: Integers, n_neighbours: int) -> Integers:
        """These objects with near ones together, which keeps a tree's search in the cache."""
        if self.metric == "precomputed" or not self.prefers_tree(len(objects), n_neighbours):
            return objects
        return np.asarray(objects[KDTree(self.X[objects], _BLOCK_SIZE).get_arrays()[1]])


class Search:
    """For the `n_needed` nearest `members` besides the query, and all that tie with them."""

    def __init__(self, space: Space, members: Integers, n_needed: int) -> None:
        self._space, self._members, self._n_needed = space, members, n_needed
        self._origin: Any = 0
        self._careful, algorithm = None, "auto"
        if space.metric == "euclidean":
            algorithm = "kd_tree" if space.prefers_tree(len(members), n_needed) else "brute"
        if algorithm == "brute":  # by matrix products, which are exact only near the origin
            self._origin = np.quantile(
                space.X[:: 1 + len(space.X) // 1000], 0.5, axis=0, method="lower"
            )
            ones = {"V": np.ones(space.X.shape[1])}
            self._careful = NearestNeighbors(
                algorithm=algorithm, metric="seuclidean", metric_params=ones
            )
            self._careful.fit(space.X[members])
        self._finder = NearestNeighbors(
            algorithm=algorithm, leaf_size=_LEAF_SIZE, metric=space.metric
        )
        self._finder.fit(self._rows(members))

    def _rows(self, objects: Integers) -> Floats:
        X, is_given = self._space.X, self._space.metric == "precomputed"
        return np.asarray(
            X[np.ix_(objects, self._members)] if is_given else X.take(objects, 0) - self._origin
        )

    def _nearest(self, queries: Integers, width: int) -> tuple[Floats, Integers]:
        rows, twins = self._rows(queries), self._space.twins
        distances, places = self._finder.kneighbors(rows, width)
        if self._careful:
            is_twin = twins[self._members[places]] == twins[queries, None]
            least = np.where(is_twin, np.inf, distances).min(axis=1)
            distances[is_twin] = 0
            unsure = _PRODUCT_ERROR * np.square(rows).sum(axis=1) > TIE / 10 * least**2
            if unsure.any():
                found = self._careful.kneighbors(self._space.X[queries[unsure]], width)
                distances[unsure], places[unsure] = found
        if np.isnan(distances).any():
            query = queries[np.isnan(distances).any(axis=1)][0]
            raise ValueError(
                f"The metric {self._space.metric!r} gives NaN for the object at position {query}."
            )
        return distances, self._members[places]

    def lists(self, queries: Integers, width: int = 0) -> Iterator[Lists]:
        width = min(width or self._n_needed + 2, len(self._members))
        for start, stop in spans(len(queries), -(-_SLAB // width)):
            some = queries[start:stop]
            distances, neighbours = self._nearest(some, width)
            is_tied = np.zeros(distances.shape, bool)
            is_tied[:, :-1] = distances[:, :-1] >= (1 - TIE) * distances[:, 1:]
            is_open = is_tied[:, self._n_needed : -1].all(axis=1) & (width < len(self._members))
            if not is_open.any():
                yield Lists(some, neighbours, is_tied)
                continue
            yield Lists(some[~is_open], neighbours[~is_open], is_tied[~is_open])
            yield from self.lists(some[is_open], 2 * width)
