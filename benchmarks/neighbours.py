"""`knn_ccv` at L = 100,000, beside the neighbour search alone and 100 shuffled splits."""

import sys
from functools import partial

import numpy as np
import workloads
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from timing import best_times, print_head, print_row, print_setup

import dscomb

L = 100_000
SPLITS = int(sys.argv[1]) if len(sys.argv) > 1 else 100  # that are run; their time is scaled to 100


def search(X: np.ndarray, n_ranks: int) -> None:
    NearestNeighbors(n_neighbors=n_ranks, n_jobs=-1).fit(X).kneighbors()


def shuffled(X: np.ndarray, y: np.ndarray, K: int) -> np.ndarray:
    splits = ShuffleSplit(SPLITS, train_size=0.5, random_state=0)
    return 1 - cross_val_score(KNeighborsClassifier(K), X, y, cv=splits)


if __name__ == "__main__":
    print_setup("scikit-learn")
    dscomb.knn_ccv(*workloads.features(100, 2))
    dscomb.isotonic_ccv(*workloads.features(100, 2))
    print_head("features", "classes", "K", "`knn_ccv`", "over the search", "100 splits over it")
    for d, n_classes, Ks in [
        (2, 2, [1]),
        (5, 2, [1]),
        (8, 2, [1]),
        (16, 2, [1]),
        (2, 3, range(1, 16)),
        (2, 10, [5]),
    ]:
        X, _ = workloads.features(L, d)
        score = X[:, 0] + np.random.default_rng(1).normal(size=L) / 2
        y = score.argsort().argsort() * n_classes // L
        times, found = best_times(1 + (d < 8), own=partial(dscomb.knn_ccv, X, y, Ks))
        runs = {
            "search": partial(search, X, found["own"].sizes["rank"]),
            "splits": partial(shuffled, X, y, Ks[-1]),
        }
        peers, errors = best_times(1, **runs)
        assert abs(errors["splits"].mean() - found["own"].CCV[0, 0, -1]) < 0.005
        ratios = (
            f"{times['own'] / peers['search']:.2f}×",
            f"{peers['splits'] * 100 / SPLITS / times['own']:.0f}×",
        )
        print_row(
            d, n_classes, "1 to 15" if len(Ks) > 1 else Ks[0], f"{times['own']:.2f} s", *ratios
        )
    print_head("`isotonic_ccv`, 3 features", "time")
    for size in (2000, 20_000):
        X, _ = workloads.features(size, 3)
        y = X.sum(axis=1) + np.random.default_rng(1).normal(size=size) > 0
        print_row(
            f"L = {size:,}",
            f"{best_times(1, own=partial(dscomb.isotonic_ccv, X, y))[0]['own']:.2f} s",
        )
