"""A decision tree that chooses each split's feature by the exact overfitting of its stumps."""

import math
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from dscomb.data.arguments import whole_number
from dscomb.data.routes import Goal
from dscomb.kernels.jit import Floats, Integers
from dscomb.learners.base import NumericClassifier
from dscomb.methods.exact_chain import Chain, Walks
from dscomb.methods.problem import choices
from dscomb.results.law import Statistic
from dscomb.results.measures import mean_of

Criterion = Literal["ccv", "error+eof"]

_TOLERANCE = 1e-9
_DIGITS = 7  # of a score, beyond which pruning could decide
_UNPRUNED = 40  # objects, below which pruning takes longer than it saves


class _Node(NamedTuple):
    counts: Integers  # by class
    feature: int = -1
    threshold: float = math.nan
    below: int = -1  # the next node is the one above the threshold


class _Cuts(NamedTuple):
    """The thresholds of one feature in one node, and the best of them by errors and by impurity."""

    feature: int
    values: Floats
    counts: Integers  # by value and class
    fewest_errors: int
    purest: int
    impurity: float

    @classmethod
    def of(cls, feature: int, x: Floats, classes: Integers, n_classes: int) -> _Cuts | None:
        values, places = np.unique(x, return_inverse=True)
        if len(values) < 2:
            return None
        counts = np.bincount(
            places * n_classes + classes, minlength=len(values) * n_classes
        ).reshape(-1, n_classes)
        below = counts[:-1].cumsum(axis=0)
        sides = np.array([below, counts.sum(axis=0) - below])
        errors = len(x) - sides.max(axis=2).sum(axis=0)
        impurity = len(x) - (np.square(sides).sum(axis=2) / sides.sum(axis=2)).sum(axis=0)
        best, purest = np.lexsort([impurity, errors])[0], impurity.argmin()
        return cls(feature, values, counts, int(best), int(purest), float(impurity[purest]))

    def threshold(self, cut: int) -> float:
        low, high = self.values[cut : cut + 2].tolist()
        return float(middle if low <= (middle := low / 2 + high / 2) < high else low)

    def chain(self, rivals: Integers) -> Chain:
        """The stumps between two classes, in the direction of the best one."""
        counts = self.counts[:, rivals]
        counts = counts[counts.any(axis=1)]
        chains = (
            Chain.of_thresholds(positives, counts.sum(axis=1), False) for positives in counts.T
        )
        return min(chains, key=lambda chain: (chain.fewest_errors, chain.errors.sum()))


@lru_cache(maxsize=2**14)
def _expected(errors: tuple[int, ...], positions: tuple[int, ...], statistic: Statistic) -> float:
    """Of the pessimistic stump at an even split. Small nodes often meet the same chains."""
    n = positions[-1]
    chain = Chain(n, np.array(errors), np.array(positions), False)
    goal = Goal(n, n // 2, "pessimistic", _TOLERANCE * (n > _UNPRUNED))
    return mean_of(Walks.of(chain, goal).law(), statistic)


def _least_overfitted(cuts: list[_Cuts], rivals: Integers, criterion: Criterion) -> _Cuts:
    chains = [(each.chain(rivals), each) for each in cuts]
    best, least = cuts[0], (math.inf, math.inf)
    for chain, each in sorted(chains, key=lambda pair: pair[0].fewest_errors):
        # No score is below the best stump's error rate, so the other features cannot win.
        if round(rate := chain.fewest_errors / chain.n_objects, _DIGITS) > least[0]:
            break
        shape = tuple(chain.errors.tolist()), tuple(chain.positions.tolist())
        if criterion == "ccv":
            score = _expected(*shape, Statistic.TEST_ERROR)
        else:
            score = rate + _expected(*shape, Statistic.OVERFITTING)
        if (key := (round(score, _DIGITS), each.impurity)) < least:
            best, least = each, key
    return best


class OverfittingTreeClassifier(NumericClassifier):
    """A decision tree that splits on the feature whose stumps are expected to do best unseen.

    In a node, each feature's stumps between the two commonest classes form a chain, whose exact law
    at an even split gives its score. The threshold has the fewest errors, and Gini's impurity
    settles ties. This helps where features of many values, which overfit more, compete with
    features of few. Elsewhere it is no better than an ordinary tree, and much slower.

    Parameters
    ----------
    criterion : {"ccv", "error+eof"}
        The expected test error rate, or the best stump's error rate plus the expected overfitting.
    max_depth : int or None
    min_samples_split : int
        Smaller nodes are leaves.
    max_exact_samples : int
        Larger nodes split by Gini's impurity alone, since a law takes time cubic in their size.

    Examples
    --------
    >>> x = np.arange(12)[:, None]
    >>> print(OverfittingTreeClassifier().fit(x, x[:, 0] > 4).to_text())
    x0 <= 4.5
      False (5 of 5)
    x0 > 4.5
      True (7 of 7)
    """

    def __init__(
        self,
        *,
        criterion: Criterion = "ccv",
        max_depth: int | None = None,
        min_samples_split: int = 6,
        max_exact_samples: int = 300,
    ) -> None:
        self.criterion, self.max_depth = criterion, max_depth
        self.min_samples_split, self.max_exact_samples = min_samples_split, max_exact_samples

    def _split(self, X: Floats, classes: Integers) -> tuple[int, float] | None:
        present, classes, counts = np.unique(classes, return_inverse=True, return_counts=True)
        if len(present) < 2 or len(X) < self.min_samples_split:
            return None
        cuts = [each for j, x in enumerate(X.T) if (each := _Cuts.of(j, x, classes, len(present)))]
        if not cuts:
            return None
        if len(X) > self.max_exact_samples:
            best = min(cuts, key=lambda each: each.impurity)
            return best.feature, best.threshold(best.purest)
        best = _least_overfitted(cuts, np.argsort(-counts, kind="stable")[:2], self.criterion)
        return best.feature, best.threshold(best.fewest_errors)

    def fit(self, X: Any, y: Any) -> Self:
        X, classes = self._train_sample(X, y)
        choices([self.criterion], "criterion", get_args(Criterion))
        whole_number(self.min_samples_split, "min_samples_split", 2)
        whole_number(self.max_exact_samples, "max_exact_samples", 0)
        deepest = len(X) if self.max_depth is None else whole_number(self.max_depth, "max_depth", 1)
        nodes, waiting = [], [(np.arange(len(X)), 0)]
        for rows, depth in waiting:  # which grows meanwhile
            node = _Node(np.bincount(classes[rows], minlength=len(self.classes_)))
            if depth < deepest and (split := self._split(X[rows], classes[rows])):
                node = _Node(node.counts, *split, len(waiting))
                is_above = X[rows, split[0]] > split[1]
                waiting += [(rows[~is_above], depth + 1), (rows[is_above], depth + 1)]
            nodes.append(node)
        self.counts_, self.feature_, self.threshold_, self.below_ = map(
            np.array, zip(*nodes, strict=True)
        )
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The shares of the classes in each object's leaf."""
        X = self._new_sample(X)
        nodes, rows = np.zeros(len(X), np.int64), np.arange(len(X))
        while len(rows := rows[self.feature_[nodes[rows]] >= 0]):
            at = nodes[rows]
            nodes[rows] = self.below_[at] + (X[rows, self.feature_[at]] > self.threshold_[at])
        return np.asarray(self.counts_[nodes] / self.counts_[nodes].sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def to_text(self) -> str:
        """The tests, and in each leaf its class and how many of its train objects have that."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        lines, waiting = [], [(0, -1, "")]
        while waiting:
            node, depth, test = waiting.pop()
            lines += ["  " * depth + test] * (depth >= 0)
            if (feature := self.feature_[node]) < 0:
                counts, indent = self.counts_[node], "  " * (depth + 1)
                label = self.classes_[counts.argmax()]
                lines.append(f"{indent}{label} ({counts.max()} of {counts.sum()})")
                continue
            for side, sign in [(1, ">"), (0, "<=")]:
                waiting.append(
                    (
                        self.below_[node] + side,
                        depth + 1,
                        f"{names[feature]} {sign} {self.threshold_[node]:.12g}",
                    )
                )
        return "\n".join(lines)
