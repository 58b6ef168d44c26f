"""Seeded matrices for the benchmarks. Shapes are L objects by D classifiers."""

from functools import partial

import numpy as np

import dscomb
from dscomb.data.rows import MadeRows
from dscomb.kernels.bits import all_ones, n_words


def noise(L: int, D: int, rate: float = 0.3) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 100, (L, D), np.uint8) < 100 * rate


def noisy_matrix(L: int, D: int) -> dscomb.ErrorMatrix:
    return dscomb.ErrorMatrix.from_errors(noise(L, D))


def tuned_models(L: int, D: int) -> np.ndarray:
    """The test errors of ridge classifiers, each with its own penalty and its own features."""
    rng, n_features = np.random.default_rng(0), 40
    X = rng.normal(size=(L + 2000, n_features)).astype(np.float32)
    truth = rng.normal(size=n_features) / np.arange(1, n_features + 1)
    y = X @ truth / np.linalg.norm(truth) + rng.normal(0, 0.4, len(X)) > 0
    gram, moments = X[L:].T @ X[L:], X[L:].T @ (2.0 * y[L:] - 1)
    weights = np.zeros((D, n_features), np.float32)
    for row in weights:
        kept = np.flatnonzero((rng.random(n_features) < 0.8) | (np.arange(n_features) < 5))
        penalty = 10 ** rng.uniform(-1, 4) * np.eye(len(kept))
        row[kept] = np.linalg.solve(gram[np.ix_(kept, kept)] + penalty, moments[kept])
    return (X[:L] @ weights.T > 0) != y[:L, None]


def features(L: int, n_features: int, blur: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Normal features, and labels that follow the first one through normal noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(L, n_features))
    return X, X[:, 0] + blur * rng.normal(size=L) > 0


def stumps(L: int, n_features: int, blur: float = 1) -> dscomb.ErrorMatrix:
    return dscomb.families.stumps(*features(L, n_features, blur))


def _random_words(L: int, start: int, stop: int) -> np.ndarray:
    shape = stop - start, n_words(L)
    return np.random.default_rng(start).integers(0, 2**64, shape, np.uint64) & all_ones(L)


def coin_flips(L: int, D: int) -> dscomb.ErrorMatrix:
    """A lazy matrix to be stored: no cell can be compressed, skipped or merged."""
    return dscomb.ErrorMatrix(MadeRows(partial(_random_words, L), D, L))
