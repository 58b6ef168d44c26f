"""A classifier made of a few dozen conjunction rules."""

from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from dscomb.data.arguments import MAX_OBJECTS, share, whole_number
from dscomb.data.cells import Grid, as_labels
from dscomb.data.memory import check_memory
from dscomb.data.text import spelled_out
from dscomb.kernels.jit import Floats
from dscomb.kernels.merits import CRITERIA
from dscomb.kernels.rule_search import NO_TERM, Search, unpack_term
from dscomb.learners.base import as_seed
from dscomb.learners.rule_coding import MOST_CODES, Coding
from dscomb.learners.rule_compositions import DecisionList, Finder, Voting
from dscomb.learners.rule_corrections import Overfitting, subsample
from dscomb.methods.problem import choices
from dscomb.results.grid import parse_eta

Composition = Literal["wv", "dl", "lr"]
Correction = Literal["mc", "sc", "rival", None]
Criterion = Literal["fisher", "entropy", "gini", "chi2"]

_RULES_A_CLASS, _FEWEST_BINS = 20, 32
_MOST_CLASSES, _MOST_RULES, _MOST_TERMS, _WIDEST_BEAM = 1000, 100_000, 8, 1000
_MOST_WEIGHT = 1e9  # beyond which Fisher's criterion loses its digits
_ASKED_A_PLACE = 3  # corrections a step, for each place in the beam
_LEGEND = [
    "A missing value fails every test but 'is missing'.",
    "covers, right: on the train objects, exactly.",
    "overfits: the error rate that fitting the thresholds adds; a heuristic.",
]


class RuleEnsembleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Conjunction rules found by beam search, after Ivahnenko (2010).

    It takes numbers, text, categories and missing values as they are, and any number of classes.
    A missing value fails every test but ``is missing``. A sample weight counts as so many copies;
    weights with a mean below 1 are first scaled up to that.

    Parameters
    ----------
    composition : {"wv", "dl", "lr"}
        Weighted voting of boosted rules; a decision list, which is shorter and less accurate; or
        the rules of ``"wv"`` with their votes refitted together by logistic regression.
    correction : {None, "mc", "sc", "rival"}
        Judge a rule by its counts after the overfitting of its thresholds, as Monte-Carlo or a
        bound gives it. That helps where noise of many values competes with signal of few. On the
        real data that was tried it gains nothing on average, and takes far longer.
    criterion : {"fisher", "entropy", "gini", "chi2"}
    max_rules : int or None
        The rounds of search; by default 20 for each class.
    max_terms, beam_width : int
    bins : int or None
        A numeric feature gets so many bins of about equal size, up to 254. By default that is the
        square root of the number of objects, and 32 at least.
    learning_rate : float
        Of the votes.
    strength : float
        The share of the overfitting that a correction takes off.
    eta : float or None
        By default a correction takes the expected overfitting. With `eta` it takes that which this
        share of the mass exceeds. The 2011 paper has ``eta=0.1, strength=1``.
    random_state : int, RandomState or None
        Of Monte-Carlo's partitions. Nothing else is random.

    Examples
    --------
    >>> X = pd.DataFrame({"age": range(20, 60), "smokes": ["yes", "no"] * 20})
    >>> y = np.where((X.age > 40) & (X.smokes == "yes"), "ill", "well")
    >>> model = RuleEnsembleClassifier("dl").fit(X, y)
    >>> model.to_frame()[["rule", "class", "covered", "precision"]]
                  rule class  covered  precision
    0      age <= 41.5  well     22.0        1.0
    1  smokes == 'yes'   ill      9.0        1.0
    """

    def __init__(
        self,
        composition: Composition = "wv",
        correction: Correction = None,
        *,
        criterion: Criterion = "fisher",
        max_rules: int | None = None,
        max_terms: int = 3,
        beam_width: int = 3,
        bins: int | None = None,
        learning_rate: float = 0.5,
        strength: float = 0.25,
        eta: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.composition, self.correction, self.criterion = composition, correction, criterion
        self.max_rules, self.max_terms, self.beam_width = max_rules, max_terms, beam_width
        self.bins, self.learning_rate, self.strength = bins, learning_rate, strength
        self.eta, self.random_state = eta, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        frame: pd.DataFrame = X
        if not isinstance(X, pd.DataFrame) or 0 in X.shape:
            cells = np.array(X, object) if isinstance(X, list) else X  # so numbers stay numbers
            cells = check_array(cells, dtype=None, ensure_all_finite=False, estimator=self)
            frame = pd.DataFrame(cells, copy=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return frame

    def _train_sample(self, X: Any, y: Any, weights: Any) -> tuple[pd.DataFrame, Any, Floats]:
        y = validate_data(self, y=y)
        X = self._frame(X, True)
        check_classification_targets(as_labels(y, Grid(None, X.index, X.columns), "X"))
        whole_number(len(y), "len(X)", 1, MAX_OBJECTS)
        if weights is None:
            return X, y, np.ones(len(y))
        weights = _check_sample_weight(weights, y, dtype=np.float64, ensure_non_negative=True)
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        if not len(y) <= weights.sum() <= _MOST_WEIGHT:
            shares = weights / weights.max()
            weights = shares * (np.clip(weights.sum(), len(y), _MOST_WEIGHT) / shares.sum())
        return X, y, weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        choices([self.composition], "composition", get_args(Composition))
        choices([self.correction], "correction", get_args(Correction))
        criterion = CRITERIA.index(choices([self.criterion], "criterion", CRITERIA)[0])
        n_terms = whole_number(self.max_terms, "max_terms", 1, _MOST_TERMS)
        width = whole_number(self.beam_width, "beam_width", 1, _WIDEST_BEAM)
        rate = share(self.learning_rate, "learning_rate")
        strength = share(self.strength, "strength")
        eta = None if self.eta is None else parse_eta([self.eta])[0]
        settings = criterion, as_seed(self.random_state)
        X, y, weights = self._train_sample(X, y, sample_weight)
        names, classes = np.unique(y, return_inverse=True)
        n_classes = whole_number(len(names), "the number of classes", 1, _MOST_CLASSES)
        n_rounds = _RULES_A_CLASS * n_classes if self.max_rules is None else self.max_rules
        n_rounds = whole_number(n_rounds, "max_rules", 1, _MOST_RULES)
        check_memory(32 * len(y) * n_classes, f"Fitting {len(y):,} objects of {n_classes} classes")

        bins = min(max(int(weights.sum() ** 0.5), _FEWEST_BINS), MOST_CODES)
        bins = bins if self.bins is None else whole_number(self.bins, "bins", 2, MOST_CODES)
        coding, codes = Coding.fit(X, weights, bins)
        table, sizes = coding.table(codes, classes, weights)
        sample = subsample(table, sizes)
        overfitting = self.correction and Overfitting(sample, self.correction, eta, *settings)
        most_asked = _ASKED_A_PLACE * width if overfitting else 0
        search = Search.of(table, criterion, width, n_terms, most_asked)
        finder = Finder(table, sizes, search, overfitting, strength)
        model: Voting | DecisionList
        if self.composition == "dl":
            model = DecisionList.grow(finder, n_rounds)
        else:
            model = Voting.boost(finder, n_rounds, rate)
            model = model.refitted(table, sizes) if self.composition == "lr" else model
        self.classes_, self.n_rules_ = names, len(model.rules)
        self._coding, self._model, self._size = coding, model, float(sizes.sum())
        self._sample, self._settings = sample, settings
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        terms = {term for rule in self._model.rules for term in rule.terms.tolist()} - {NO_TERM}
        used = sorted({unpack_term(term)[0] for term in terms})
        return self._model.chances(self._coding.codes(self._frame(X, False), used))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule: its text, its class and, unless they are a list, its vote.

        ``covered`` and ``precision`` are exact, on the train objects that reach the rule.
        ``overfitting`` is a heuristic: by how much the choice of thresholds for its features raises
        a rule's error rate on fresh objects. The choice of the features adds to that.
        """
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        rules = self._model.rules
        overfitting = Overfitting(self._sample, "mc", None, *self._settings)
        # The rates are those of training on half of a sample.
        gaps = [sum(overfitting.rates(rule.terms, rule.target, 2 * self._size)) for rule in rules]
        votes = {"vote": self._model.votes} if isinstance(self._model, Voting) else {}
        return pd.DataFrame(
            {
                "rule": [self._coding.describe(rule.terms, names) for rule in rules],
                "class": self.classes_[[rule.target for rule in rules]],
                **votes,
                "covered": [rule.covered for rule in rules],
                "precision": [rule.right / rule.covered for rule in rules],
                "overfitting": np.maximum(gaps, 0),
            }
        )

    def to_text(self) -> str:
        """The table of `to_frame`, and how to apply it."""
        frame, names = self.to_frame(), [spelled_out(str(name)) for name in self.classes_]
        columns = {
            "class": [names[rule.target] for rule in self._model.rules],
            "vote": [f"{vote:+.2f}" for vote in frame.get("vote", ())],
            "covers": [f"{count:,.0f}" for count in frame["covered"]],
            "right": [f"{share:.0%}" for share in frame["precision"]],
            "overfits": [f"{gap:.1%}" for gap in frame["overfitting"]],
        }
        padded = [
            [cell.rjust(max(map(len, [head, *cells]))) for cell in [head, *cells]]
            for head, cells in columns.items()
            if cells
        ]
        lines = [*map("  ".join, zip(*padded, ["if", *frame["rule"]], strict=True))] * bool(padded)
        if isinstance(self._model, DecisionList):
            last = names[self._model.shares[-1].argmax()]
            lines.append(f"The first rule that holds decides. Otherwise the class is {last}.")
        else:
            starts = zip(names, self._model.intercepts, strict=True)
            listed = ", ".join(f"{name} at {start:z.2f}" for name, start in starts)
            lines.append(f"The class with the most votes wins. They start with {listed}.")
        return "\n".join(lines + _LEGEND * bool(padded))
