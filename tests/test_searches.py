"""`ErrorMatrix.from_search`, against scikit-learn's own results."""

import pickle
import threading
import warnings

import dask
import numpy as np
import pandas as pd
import pytest
import sklearn
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import dscomb
from dscomb import ErrorMatrix
from dscomb.data.searches_candidates import name_candidates

from_search = ErrorMatrix.from_search
X = np.random.default_rng(0).normal(size=(61, 4))
y = (X[:, 0] + np.random.default_rng(1).normal(size=61) > 0).astype(int)
GROUPS = np.arange(61) % 7
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 4]}


def trees(cv=3, **options):
    return ms.GridSearchCV(TREE, DEPTHS, cv=cv, **options)


def predicted(search, X, y, candidates=None, **options):
    """The naive twin: one `cross_val_predict` for each candidate."""
    candidates = candidates or ms.ParameterGrid(search.param_grid)
    models = [clone(search.estimator).set_params(**clone(each, safe=False)) for each in candidates]
    columns = [ms.cross_val_predict(model, X, y, cv=search.cv, **options) for model in models]
    return np.stack(columns, axis=1)


def wrong(search, X, y, candidates=None, **options):
    return predicted(search, X, y, candidates, **options) != np.asarray(y)[:, None]


def noted(matrix, words):
    return any(words in note for note in matrix.notes)


class Spy(ClassifierMixin, BaseEstimator):
    """Predicts 0, and reports its surroundings."""

    def __init__(self, tag=0):
        self.tag = tag

    def fit(self, X, y):
        self.threads_ = max(pool["num_threads"] for pool in threadpool_info())
        self.output_ = sklearn.get_config()["transform_output"]
        return self


@settings(max_examples=8)
@given(st.integers(2, 4), st.integers(0, 99), st.sampled_from([ms.KFold, ms.StratifiedKFold]))
def test_fold_accuracies_are_those_of_the_search(n_folds, seed, splitter):
    search = trees(splitter(n_folds, shuffle=True, random_state=seed)).fit(X, y)
    matrix = from_search(search, X, y, name="trees")
    for i, (_, test) in enumerate(search.cv.split(X, y)):
        accuracy = (~matrix.to_numpy()[test]).mean(axis=0)
        assert accuracy.tolist() == search.cv_results_[f"split{i}_test_score"].tolist()
    assert noted(matrix, "approximation")
    assert not noted(matrix, "differ")
    assert (matrix.name, matrix.scheme) == ("trees", None)


@pytest.mark.parametrize("scheduler", ["synchronous", "threads", "distributed"])
def test_a_pipeline_on_a_table_is_refitted_alike_everywhere(scheduler, request):
    index = pd.Index([f"item {i}" for i in range(61)], name="id")
    table, labels = (
        pd.DataFrame(X, index, list("abcd")),
        pd.Series(y, index).map(["no", "yes"].__getitem__),
    )
    scale = make_column_transformer((StandardScaler(), ["a", "b"]))
    grid = [{"model": [SVC()], "model__C": [0.1, 10.0]}, {"model": [GaussianNB()]}]
    search = ms.GridSearchCV(Pipeline([("scale", scale), ("model", SVC())]), grid, cv=2)
    steps = []
    with (
        Client(request.getfixturevalue("cluster"))
        if scheduler == "distributed"
        else dask.config.set(scheduler=scheduler),
        dscomb.progress(lambda *step: steps.append(step)),
    ):
        matrix = from_search(search, table, labels)
    assert (matrix.to_numpy() == wrong(search, table, labels)).all()
    assert matrix.objects.identical(index)
    names = ["model=SVC(), C=0.1", "model=SVC(), C=10.0", "model=GaussianNB()"]
    assert matrix.classifiers.tolist() == names
    assert steps[-1] == ("Refitting", 6, 6)


@pytest.mark.parametrize(
    ("model", "features", "params"),
    [
        (SVC(), sparse.coo_matrix(X), None),
        (SVC(), X.tolist(), None),
        (SVC(kernel="precomputed"), X @ X.T, None),
        (SVC(), X, {"sample_weight": 0.1 + 5 * y}),
    ],
)
def test_other_inputs(model, features, params):
    search = ms.GridSearchCV(model, {"C": [0.1, 3]}, cv=3)
    matrix = from_search(search, features, y, params=params)
    assert (matrix.to_numpy() == wrong(search, features, y, params=params)).all()
    assert noted(matrix, "sample weights") == bool(params)


def test_an_item_with_several_labels_is_wrong_if_any_is():
    labels = np.c_[y, X[:, 1] > 0]
    expected = (predicted(trees(), X, labels) != labels[:, None]).any(axis=2)
    assert (from_search(trees(), X, labels).to_numpy() == expected).all()


def test_the_search_is_left_unchanged():
    cv = ms.KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    space = {"alpha": stats.loguniform(1, 1000)}
    search = ms.RandomizedSearchCV(
        RidgeClassifier(), space, n_iter=3, cv=cv, random_state=np.random.RandomState(1)
    )
    before = pickle.dumps(search)
    matrix = from_search(search, X, y)
    assert pickle.dumps(search) == before
    alphas = [each["alpha"] for each in search.fit(X, y).cv_results_["params"]]
    assert [float(name[6:]) for name in matrix.classifiers] == pytest.approx(alphas, rel=1e-3)


def test_an_unseeded_splitter_is_split_once():
    twins = ms.GridSearchCV(TREE, {"max_depth": [9, 9, 9]}, cv=ms.KFold(3, shuffle=True))
    matrix = from_search(twins.fit(X, y), X, y)
    assert (matrix.to_numpy() == matrix.to_numpy()[:, :1]).all()
    assert matrix.classifiers.tolist() == ["max_depth=9", "max_depth=9 #2", "max_depth=9 #3"]
    assert noted(matrix, "not the search's own")


def test_differences_from_the_search_are_noted():
    assert noted(from_search(trees().fit(X, y), X[:, 1:], y), "3 of the 3 candidates differ")
    rare = (X[:, 0] > 1).astype(int)
    grid = {"constant": [0, 1]}
    search = ms.GridSearchCV(DummyClassifier(strategy="constant"), grid, cv=2, scoring="recall")
    matrix = from_search(search.fit(X, rare), X, rare)
    assert noted(matrix, "chooses by recall")
    assert noted(matrix, "chose constant=1, but constant=0 has fewer errors")
    for refit, is_other in [("accuracy", False), ("recall", True), (False, False)]:
        search = trees(scoring=["accuracy", "recall"], refit=refit)
        assert noted(from_search(search, X, y), "chooses by") == is_other


@pytest.mark.parametrize("resource", ["n_samples", "max_leaf_nodes"])
def test_halving_refits_its_first_round_in_full(resource):
    limits = {} if resource == "n_samples" else {"min_resources": 2, "max_resources": 6}
    search = ms.HalvingGridSearchCV(TREE, DEPTHS, cv=2, resource=resource, random_state=0, **limits)
    full = [each | ({resource: 6} if limits else {}) for each in ms.ParameterGrid(DEPTHS)]
    for each in (search, clone(search).fit(X, y)):
        matrix = from_search(each, X, y)
        assert (matrix.to_numpy() == wrong(search, X, y, full)).all()
        assert matrix.classifiers.tolist() == ["max_depth=1", "max_depth=2", "max_depth=4"]
        assert noted(matrix, "halving")


def test_groups_are_carried():
    search = trees(ms.GroupKFold(3))
    matrix = from_search(search, X, y, groups=GROUPS)
    assert (matrix.to_numpy() == wrong(search, X, y, groups=GROUPS)).all()
    assert (matrix.scheme.kind, matrix.scheme.labels.tolist()) == ("groups", GROUPS.tolist())


def test_repeats_are_rows_grouped_by_item():
    cv = ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    folds, table = list(cv.split(X)), pd.DataFrame(X, np.arange(61) // 2)
    matrix = from_search(trees(cv), table, y)
    expected = np.vstack([wrong(trees(folds[:2]), X, y), wrong(trees(folds[2:]), X, y)])
    assert (matrix.to_numpy() == expected).all()
    assert matrix.objects.tolist() == 2 * table.index.tolist()
    assert matrix.scheme.codes.tolist() == 2 * list(range(61))


def test_listed_folds_keep_their_own_train_items():
    folds = [(train[::-2], test) for train, test in ms.KFold(3).split(X)]
    assert (from_search(trees(folds), X, y).to_numpy() == wrong(trees(folds), X, y)).all()


def test_failures_follow_the_error_score():
    search = ms.GridSearchCV(TREE, {"max_depth": [1, -1]}, cv=2)
    matrix = from_search(search, X, y)
    assert matrix.classifiers.tolist() == ["max_depth=1"]
    assert noted(matrix, "left out: max_depth=-1. The first failed with InvalidParameterError")
    matrix = from_search(search.set_params(error_score=0), X, y)
    assert matrix.to_numpy().all(axis=0).tolist() == [False, True]
    assert noted(matrix, "count as wrong")
    with pytest.raises(ValueError, match="candidate 'max_depth=-1' on fold"):
        from_search(search.set_params(error_score="raise"), X, y)


def test_losses_with_a_threshold():
    search, target = ms.GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=3), X[:, 0] + X[:, 1] ** 2
    matrix = from_search(search, X, target[:, None], threshold=0.8)
    assert (matrix.to_numpy() == (abs(predicted(search, X, target) - target[:, None]) >= 0.8)).all()
    assert noted(matrix, "absolute error of 0.8 or more")

    def doubt(model, X, y):
        return 1 - model.predict_proba(X)[np.arange(len(y)), y]

    chances = predicted(trees(), X, y, method="predict_proba")[np.arange(61), :, y]
    matrix = from_search(trees(), X, y, loss=doubt, threshold=1)
    assert (matrix.to_numpy() == (chances == 0)).all()


def test_fits_run_serial_libraries_and_leave_the_process_as_it_was():
    seen = set()

    def loss(model, X, y):
        seen.add((model.threads_, model.output_, threading.get_ident()))
        return y

    search = ms.GridSearchCV(Spy(), {"tag": range(6)}, cv=2)
    with threadpool_limits(2), sklearn.config_context(transform_output="pandas"):
        before = threadpool_info(), list(warnings.filters)
        with dask.config.set(scheduler="threads", num_workers=3):
            from_search(search, X, y, loss=loss)
        assert (threadpool_info(), warnings.filters) == before
    assert {each[:2] for each in seen} == {(1, "pandas")}
    assert len(seen) > 1


def test_quick_fits_share_tasks():
    search, steps = ms.GridSearchCV(DummyClassifier(), {"random_state": range(100)}, cv=2), []
    with dask.config.set(num_workers=2), dscomb.progress(lambda *step: steps.append(step)):
        matrix = from_search(search, X, y)
    assert (matrix.to_numpy() == wrong(search, X, y, [{}])).all()
    assert 16 <= steps[-1][1] == steps[-1][2] < 150


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_threads_do_not_spoil_the_seeds_of_liblinear():
    rng = np.random.default_rng(2)
    features, labels = rng.normal(size=(2000, 20)), rng.integers(2, size=2000)
    model = LinearSVC(dual=True, max_iter=60, random_state=0)
    search = ms.GridSearchCV(model, {"C": [1, 2, 3, 4]}, cv=2)
    with dask.config.set(scheduler="threads", num_workers=4):
        matrix = from_search(search, features, labels)
    assert (matrix.to_numpy() == wrong(search, features, labels)).all()


@pytest.mark.parametrize(
    ("search", "options", "message"),
    [
        (TREE, {}, "must be a scikit-learn search"),
        (trees(ms.ShuffleSplit(3, random_state=0)), {}, r"\(ShuffleSplit\) never tests"),
        (trees(ms.TimeSeriesSplit(3)), {}, "never tests 16 of the 61"),
        (trees([*ms.KFold(2).split(X), ([0], [1])]), {}, "some items 1 times and others 2"),
        (trees([(np.arange(61), np.arange(61))]), {}, "none that it trains on"),
        (trees([([0], [61])]), {}, "does not select among the 61"),
        (trees(ms.KFold(2).split(X)), {}, "is an iterator"),
        (trees(ms.GroupKFold(2)), {"groups": GROUPS[1:]}, "one label for each of the 61"),
        (trees(), {"y": np.where(y, np.nan, 0)}, "label of object . is missing"),
        (trees(), {"y": None}, "Without `y`"),
        (trees(), {"threshold": 0.5}, "needs a `loss`"),
        (trees(), {"loss": "hinge"}, "must be a function"),
        (trees(), {"loss": lambda model, X, y: 0.0}, "a number for each"),
        (trees(), {"loss": lambda model, X, y: y / 2}, "need a `threshold`"),
        (trees(), {"loss": lambda model, X, y: y * np.nan}, "All 3 candidates failed.*NaN"),
        (ms.GridSearchCV(Ridge(), {"alpha": [1]}), {}, "is a regressor.*`threshold`"),
        (ms.GridSearchCV(KMeans(), {"n_clusters": [2]}), {}, "neither a classifier"),
        (ms.GridSearchCV(TREE, []), {}, "no candidates"),
        (ms.HalvingRandomSearchCV(TREE, DEPTHS), {}, "not known until it is fitted"),
    ],
)
def test_refusals(search, options, message):
    with pytest.raises(ValueError, match=message):
        from_search(search, **{"X": X, "y": y} | options)


def test_names():
    assert name_candidates([{"a__C": 1, "b__C": 1.0, "c__k": np.mean, "same": 0}, {"same": 0}]) == [
        "a__C=1, b__C=1.0, k=mean",
        "defaults",
    ]
    assert name_candidates([{"C": 1 / 3}, {"C": np.float64(0.33334)}]) == ["C=0.33333", "C=0.33334"]


@settings(max_examples=50)
@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "b__a", "c"]), st.floats() | st.text("1 #2")))
)
def test_names_are_distinct(candidates):
    assert len(set(name_candidates(candidates))) == len(candidates)
