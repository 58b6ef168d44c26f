"""Committee boosting of linear classifiers on a few features each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from dscomb.data.arguments import real_number, share, whole_number
from dscomb.data.memory import check_memory
from dscomb.data.tasks import spans
from dscomb.data.text import spelled_out
from dscomb.families.linear_points import NO_PENALTY
from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.logistic import fit_logistic
from dscomb.learners.base import NumericClassifier, as_seed
from dscomb.learners.comboost_criteria import CRITERIA, Criterion, Judge
from dscomb.methods.problem import choices

Votes = Literal["fitted", "equal"]

_MOST_JUDGED = 2048  # objects
_FEWEST_ACTIVE = 5  # of a class
_MOST_CLASSES, _MOST_ROUNDS, _MOST_FEATURES = 1000, 1000, 100
_MOST_PARTITIONS, _LARGEST_WALK = 10**5, 2**20
_VOTE_PENALTY, _MOST_PENALTY = 2.0, 10.0  # for each class, on outputs with a spread of 1
_LEAST_SPREAD = 0.02
_BATCH = 2**12
_GRAIN = 2.0**-30  # of a standardised feature, so that no choice hangs on the rounding in its scale


@dataclass(frozen=True)
class _Boosting:
    criterion: Callable[[Judge, Floats], float]
    new_judge: Callable[..., Judge]
    max_features: int
    feature_share: float
    window: tuple[float, float]
    penalty: float
    rng: np.random.Generator

    def _choose(self, signed: Floats, usable: Integers) -> list[int]:
        """The first best prefix of a greedy order, of two features at least, and the constant."""
        count = max(int(self.feature_share * len(usable)), 2)
        pool, order, scores = self.rng.permutation(usable)[:count].tolist(), list[int](), []
        judge = self.new_judge(len(signed), self.penalty, seed=int(self.rng.integers(2**31)))
        while pool and len(order) < self.max_features:
            found = [self.criterion(judge, signed.take([*order, j, -1], axis=1)) for j in pool]
            scores.append(min(found))
            order.append(pool.pop(found.index(scores[-1])))
        size = int(np.argmin(scores[1:])) + 2 if len(order) > 1 else 1
        return [*order[:size], -1]

    def _active(self, margins: Floats, signs: Floats) -> Integers:
        low, high = (round(end * len(margins)) for end in self.window)
        first, last = np.partition(margins, ends := [min(low, high - 1), high - 1])[ends]
        active = np.flatnonzero((first <= margins) & (margins <= last))
        is_mixed = np.bincount(signs[active] > 0, minlength=2).min() >= _FEWEST_ACTIVE
        return active if is_mixed else np.arange(len(margins))

    def members(self, rows: Floats, is_positive: NDArray[np.bool_], count: int) -> Floats:
        """A unit row of weights for each. The rows are standardised features, and a last 1."""
        signs, usable = np.where(is_positive, 1.0, -1.0), np.flatnonzero(rows[:, :-1].any(axis=0))
        weights = np.zeros((count, rows.shape[1]))
        active, margins = np.arange(len(rows)), np.zeros(len(rows))
        for own in weights:
            judged = active
            if len(active) > _MOST_JUDGED:
                judged = self.rng.choice(active, _MOST_JUDGED, replace=False)
            columns = self._choose(rows[judged] * signs[judged, None], usable)
            signed = rows.take(columns, axis=1) * signs[:, None]
            fitted = fit_logistic(signed[active], self.penalty)
            own[columns] = fitted / (np.linalg.norm(fitted) or 1)
            margins += np.tanh(signed @ own[columns] / 2)
            active = self._active(margins, signs)
        return weights


def _outputs(rows: Floats, weights: Floats) -> Floats:
    scores = rows @ (weights.T / 2)
    return np.tanh(scores, out=scores)


def _fitted_votes(outputs: Floats, classes: Integers, n_targets: int) -> tuple[Floats, Floats]:
    """The votes, by member and target, and the intercepts. The outputs are used up."""
    means = outputs.mean(axis=0)
    outputs -= means
    spreads = np.sqrt(np.einsum("ij,ij->j", outputs, outputs) / len(outputs)).clip(_LEAST_SPREAD)
    outputs /= spreads
    model = LogisticRegression(
        alpha=min(_VOTE_PENALTY * n_targets, _MOST_PENALTY), solver="newton-cg"
    )
    votes = model.fit(outputs, classes).coef_ / spreads
    return votes.T, model.intercept_ - votes @ means


def _window(window: Any) -> tuple[float, float]:
    ends = [float(real_number(end, "window")[0]) for end in np.array(window, object, ndmin=1)]
    if len(ends) != 2 or not 0 <= ends[0] < ends[1] <= 1:
        raise ValueError(f"`window` must be two rising shares from 0 to 1, not {window!r}.")
    return ends[0], ends[1]


class ComBoostClassifier(NumericClassifier):
    """A committee of linear classifiers on a few features each, after Vorontsov and Sokolov (2013).

    Each member is a logistic regression on the objects whose margins under the earlier members lie
    in a window. Features are standardised first, so their scale does not matter. A class's score is
    ``intercept_`` plus the sum of ``votes_`` times tanh(a member's score / 2).

    Parameters
    ----------
    criterion : {"train", "sc", "rival", "erm-cv", "lr-cv", "pac-bayes"}
        What the choice of a member's features minimises: the train error of logistic regression;
        the least error in a random walk's sample plus the median of that bound on the sample;
        Monte-Carlo cross-validation of the best of that sample, or of logistic regression; or the
        dimension-dependent PAC-Bayes bound.
    n_rounds : int
        The members. More than two classes share twice as many, each against the rest.
    max_features : int
        Of a member.
    feature_share : float
        The share of the features, drawn at random, among which a member chooses.
    window : two shares
        By rising margin, the objects before the first are taken for noise, and those after the
        second for settled. If that leaves a class fewer than five, all objects are taken.
    alpha : float
        A member's penalty, as in scikit-learn's logistic regression.
    votes : {"fitted", "equal"}
        Weigh the members by logistic regression, or not at all.
    partitions : int
        Of the two cross-validations.
    walk_size : int
        The classifiers in a walk's sample.
    random_state : int, RandomState or None

    Notes
    -----
    The authors have ``n_rounds=10, feature_share=0.6, alpha=0, votes="equal", partitions=1000`` and
    ``walk_size=4096``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> ComBoostClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    True
    """

    def __init__(
        self,
        criterion: Criterion = "train",
        *,
        n_rounds: int = 100,
        max_features: int = 5,
        feature_share: float = 0.3,
        window: tuple[float, float] = (0.02, 0.6),
        alpha: float = 1.0,
        votes: Votes = "fitted",
        partitions: int = 64,
        walk_size: int = 512,
        random_state: Any = 0,
    ) -> None:
        self.criterion, self.n_rounds, self.max_features = criterion, n_rounds, max_features
        self.feature_share, self.window, self.alpha = feature_share, window, alpha
        self.votes, self.partitions, self.walk_size = votes, partitions, walk_size
        self.random_state = random_state

    def _boosting(self) -> _Boosting:
        if (alpha := float(real_number(self.alpha, "alpha")[0])) < 0:
            raise ValueError(f"`alpha` must be at least 0, not {alpha}.")
        new_judge = partial(
            Judge,
            n_partitions=whole_number(self.partitions, "partitions", 1, _MOST_PARTITIONS),
            walk_size=whole_number(self.walk_size, "walk_size", 1, _LARGEST_WALK),
        )
        return _Boosting(
            CRITERIA[choices([self.criterion], "criterion", CRITERIA)[0]],
            new_judge,
            whole_number(self.max_features, "max_features", 1, _MOST_FEATURES),
            share(self.feature_share, "feature_share"),
            _window(self.window),
            max(alpha, NO_PENALTY),
            np.random.default_rng(as_seed(self.random_state)),
        )

    def _standardised(self, X: Floats) -> Floats:
        scaled = (X / self._units - self._means) * self._factors
        return np.column_stack([np.round(scaled / _GRAIN) * _GRAIN, np.ones(len(X))])

    def fit(self, X: Any, y: Any) -> Self:
        boosting, (X, classes) = self._boosting(), self._train_sample(X, y)
        n_rounds = whole_number(self.n_rounds, "n_rounds", 1, _MOST_ROUNDS)
        is_equal = choices([self.votes], "votes", get_args(Votes)) == ["equal"]
        n_classes = whole_number(len(self.classes_), "the number of classes", 1, _MOST_CLASSES)
        targets = np.arange(n_classes == 2, n_classes)
        count = -(-2 * n_rounds // max(n_classes, 2))
        check_memory(8 * len(X) * count * len(targets), f"Boosting on {len(X):,} objects")

        largest = np.abs(X).max(axis=0)
        self._units = np.where(largest, largest, 1)  # so that no square overflows
        self._means, spreads = (X / self._units).mean(axis=0), (X / self._units).std(axis=0)
        self._factors = 1 / np.where(spreads > 1e-14, spreads, np.inf)
        rows = self._standardised(X)
        members = [boosting.members(rows, classes == target, count) for target in targets]
        self._weights, self._targets = np.concatenate(members), targets.repeat(count)
        if is_equal or n_classes == 1:
            self.votes_ = (self._targets[:, None] == targets).astype(float)
            self.intercept_ = np.zeros(len(targets))
        else:
            outputs = _outputs(rows, self._weights)
            self.votes_, self.intercept_ = _fitted_votes(outputs, classes, len(targets))
        return self

    def decision_function(self, X: Any) -> Floats:
        """The score of the greater of two classes, or else of each class."""
        rows = self._standardised(self._new_sample(X))
        batches = (rows[start:stop] for start, stop in spans(len(rows), _BATCH))
        sums = np.concatenate([_outputs(batch, self._weights) @ self.votes_ for batch in batches])
        return np.asarray(sums + self.intercept_)[:, 0 if len(self.classes_) == 2 else slice(None)]

    def _by_class(self, X: Any) -> Floats:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(softmax(self._by_class(X), axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self._by_class(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def to_frame(self) -> pd.DataFrame:
        """A row for each member, by the class that it tells from the rest: its weights on the
        features as they were given, and last its intercept.
        """
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        slopes = self._weights[:, :-1] * self._factors
        return pd.DataFrame(
            np.column_stack([slopes / self._units, self._weights[:, -1] - slopes @ self._means]),
            pd.Index(self.classes_[self._targets], name="class"),
            [*names, "intercept"],
        )

    def to_text(self) -> str:
        """How many members use each feature."""
        members = self.to_frame().iloc[:, :-1]
        uses = (members != 0).sum().sort_values(ascending=False, kind="stable")
        listed = ", ".join(f"{spelled_out(str(name))} ({n})" for name, n in uses[uses > 0].items())
        return f"{len(members)} linear classifiers vote. Their features, by use: {listed or 'none'}"
