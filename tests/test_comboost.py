import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_linear import gaussians
from scipy.special import rel_entr
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import dscomb
from dscomb import Partitions, families, pac_bayes_bound
from dscomb.kernels.logistic import fit_logistic
from dscomb.kernels.pac_bayes import margin_bound
from dscomb.learners import ComBoostClassifier
from dscomb.learners.comboost_criteria import CRITERIA, Judge


def signed(X, y):
    return np.column_stack([X, np.ones(len(X))]) * np.where(y, 1, -1)[:, None]


def plain_margin_bound(margins, dimension, eta):
    """On grids, as the authors compute it."""
    n, lengths = len(margins), np.exp(np.arange(-7, 15, 0.02))[:, None]
    rates, b = norm.cdf(-lengths * margins).mean(axis=1)[:, None], np.linspace(0, 1, 1001)
    costs = dimension * np.log1p(lengths**2 / dimension) if dimension else lengths**2
    budgets = (costs / 2 + np.log((n + 1) / eta)) / n
    is_possible = rel_entr(rates, b) + rel_entr(1 - rates, 1 - b) <= budgets
    return 2 * (is_possible * b).max(axis=1).min()


@given(st.integers(0, 99), st.sampled_from([5, 60, 300]), st.sampled_from([0.01, 0.5]))
@settings(max_examples=8)
def test_pac_bayes_equals_a_plain_search(seed, n, eta):
    X, y = gaussians(n, 3, seed)
    weights = np.array([3, 0.1, 0, -3])
    margins = signed(X, y) @ weights / np.linalg.norm(signed(X, y), axis=1) / 18.01**0.5
    result = pac_bayes_bound(weights, X, y, eta=eta)
    expected = [plain_margin_bound(margins, dimension, eta) for dimension in (4, None)]
    np.testing.assert_allclose(result.error_bound.values.ravel() - 0.001, expected, atol=0.0015)
    assert result.train_error.item() == np.mean(margins < 0)


def test_the_published_pac_bayes_values():
    margins = np.linspace(0.7, 0.8, 101)
    found = [margin_bound(margins, dimension, 0.1) for dimension in (15, None)]
    np.testing.assert_allclose(found, [0.24438, 0.27836], atol=2e-5)


@given(st.integers(0, 99), st.integers(1, 6), st.sampled_from([1e-3, 1.0, 30.0]))
@settings(max_examples=15)
def test_logistic_regression_equals_scikit_learns(seed, d, alpha):
    X, y = gaussians(50, d, seed)
    model = LogisticRegression(alpha=alpha, solver="newton-cholesky", tol=1e-12).fit(X, y)
    expected = np.append(model.coef_, model.intercept_)
    np.testing.assert_allclose(fit_logistic(signed(X, y), alpha), expected, rtol=5e-3, atol=1e-3)


def test_each_criterion_is_what_it_says():
    X, y = gaussians(14, 1, seed=3)
    every, masks = families.linear(X, y), Partitions.random(14, count=30, seed=5).to_numpy()
    law = naive.law(every.to_numpy(), naive.trains_of(masks), "pessimistic")
    least = every.to_numpy().sum(axis=0).min() / 14
    rows = signed(X, y)
    fitted = fit_logistic(rows, 1.0)
    expected = {
        "train": 1 - LogisticRegression().fit(X, y).score(X, y),
        "erm-cv": float(naive.top_mean(law, 1)),
        "lr-cv": np.mean([rows[~t] @ fit_logistic(rows[t], 1.0) <= 0 for t in masks]),
        "pac-bayes": pac_bayes_bound(fitted, X, y, method="pac-dd", eta=0.1).error_bound.item(),
        "sc": least + dscomb.bound(every, eta=0.5).epsilon.item(),
        "rival": least + dscomb.bound(every, method="rival", eta=0.5).epsilon.item(),
    }
    judge = Judge(14, 1.0, 30, 512, 5)
    assert {name: each(judge, rows) for name, each in CRITERIA.items()} == pytest.approx(expected)


@parametrize_with_checks([ComBoostClassifier(n_rounds=20)])
def test_the_contract_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_scale_does_not_matter_and_the_signal_is_found(criterion):
    X, y = gaussians(80, 4)
    X[:, 3] = 0.1
    moved = X * [1e-7, 3e200, 0.3, 7] + [1e-6, 0, -40, 1]
    model = ComBoostClassifier(criterion, n_rounds=2, feature_share=1, walk_size=48, partitions=16)
    scores = model.fit(X, y).decision_function(X)
    assert model.to_frame().iloc[0].abs().drop("intercept").idxmax() == "x0"
    assert not model.to_frame().x3.any()
    np.testing.assert_allclose(model.fit(moved, y).decision_function(moved), scores, atol=1e-7)


def test_members_follow_the_published_steps():
    X, y = gaussians(250, 2)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = ComBoostClassifier(n_rounds=3, alpha=0, votes="equal").fit(X * 3 + 1, y)
    rows, active, margins = signed(X, y), slice(None), 0
    for _ in range(3):
        weights = fit_logistic(rows[active], 1e-8)
        margins += np.tanh(rows @ weights / np.linalg.norm(weights) / 2)
        active = margins.argsort()[5:150]
    scores = model.decision_function(X * 3 + 1)
    np.testing.assert_allclose(scores * rows[:, -1], margins, atol=1e-6)
    members = model.to_frame().to_numpy()
    from_frame = np.tanh(((X * 3 + 1) @ members[:, :-1].T + members[:, -1]) / 2).sum(axis=1)
    np.testing.assert_allclose(from_frame, scores, atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"criterion": "vc"}, {"window": (0.6, 0.1)}, {"window": 0.5}, {"alpha": -1}]
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        ComBoostClassifier(**options).fit(*gaussians(20, 2))
