"""The nearest-neighbour rule on a few prototypes, which are selected by CCV."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from dscomb.data.arguments import real_number, train_count
from dscomb.data.partitions import TrainSize
from dscomb.kernels.jit import Floats, Integers, plain
from dscomb.kernels.removals import Neighbourhoods, remove_prototypes
from dscomb.learners.base import NumericClassifier
from dscomb.methods.exact import TOLERANCE
from dscomb.methods.neighbour_search import Search, Space, needed_ranks, rank_chances

_SPARE = 40  # listed prototypes beyond twice those that can vote, so that lists seldom run short


def _refill(around: Neighbourhoods, space: Space, members: Integers, objects: Integers) -> None:
    width = around.lists.shape[1]
    for found in Search(space, members, width).lists(objects):
        queries, neighbours, _ = found.untied(found.neighbours)
        is_own = neighbours[:, : width + 1] == queries[:, None]
        order = is_own.argsort(axis=1, kind="stable")[:, :width]
        around.lists[queries, : order.shape[1]] = np.take_along_axis(neighbours, order, axis=1)
        around.lengths[queries] = np.minimum((~is_own).sum(axis=1), width)
    around.is_whole[objects] = len(members) <= width


def _removal_path(space: Space, classes: Integers, l: int) -> tuple[Integers, Floats]:
    L = len(classes)
    chances = rank_chances(L, l, R := needed_ranks(L, l, 1, TOLERANCE))
    lists, lengths = np.zeros((L, width := 2 * R + _SPARE), np.int32), np.zeros(L, np.int64)
    around = Neighbourhoods(lists, lengths, np.zeros(L, bool), plain(classes, np.int64), chances)
    order, criterion, n_removed = np.arange(L), np.empty(L), 0
    while n_removed < L - 1:
        short = np.flatnonzero((lengths < (R + width) // 2) & ~around.is_whole)
        _refill(around, space, order[n_removed:], short)
        n_removed = remove_prototypes(around, order, n_removed, criterion)
    return order, criterion


class PrototypeClassifier(NumericClassifier):
    """One nearest neighbour among prototypes, which greedy removal selects (Vorontsov, 2010).

    Each step removes the object without which the exact CCV on the train sample is least. Noise
    goes first, then the inner objects of the classes, and then the CCV rises.

    Parameters
    ----------
    train_size : int, float or Fraction
        Of the partitions behind the criterion. A smaller one keeps more prototypes.
    slack : float
        The fewest prototypes are kept whose criterion is within this of the least.
    metric : str or function
        As for scikit-learn's `NearestNeighbors`, but not "precomputed".

    Attributes
    ----------
    support_ : the positions of the prototypes
    removal_order_ : all positions, in the order of their removal
    criterion_path_ : the criterion after 0, 1, 2, ... removals. **It is no estimate of the error.**
        The selection has seen every label, so it is far too low: cross-validate the classifier.

    Examples
    --------
    >>> x = np.arange(40)[:, None]
    >>> noisy = (x[:, 0] >= 20) ^ (x[:, 0] == 7)
    >>> model = PrototypeClassifier().fit(x, noisy)
    >>> len(model.support_) < 15, model.predict([[7], [30]])
    (True, array([False,  True]))
    """

    def __init__(
        self, *, train_size: TrainSize = 0.9, slack: float = 1e-4, metric: Any = "euclidean"
    ) -> None:
        self.train_size, self.slack, self.metric = train_size, slack, metric

    def fit(self, X: Any, y: Any) -> Self:
        X, classes = self._train_sample(X, y)
        if (slack := float(real_number(self.slack, "slack")[0])) < 0:
            raise ValueError(f"`slack` must be at least 0, not {self.slack}.")
        if self.metric == "precomputed":
            raise ValueError("`metric` must work on features; 'precomputed' is not taken.")
        l = train_count(self.train_size, len(X))
        self.removal_order_, self.criterion_path_ = order, path = _removal_path(
            Space(X, self.metric), classes, l
        )
        self.support_ = np.sort(order[np.flatnonzero(path <= path.min() + slack + TOLERANCE)[-1] :])
        self._labels = self.classes_[classes[self.support_]]
        self._finder = NearestNeighbors(n_neighbors=1, metric=self.metric).fit(X[self.support_])
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        X = self._new_sample(X)
        return np.asarray(self._labels[self._finder.kneighbors(X, return_distance=False)[:, 0]])
