"""Where the learners help: errors on held-out objects, beside scikit-learn's plain ones."""

from functools import partial

import numpy as np
import workloads
from sklearn import datasets
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from timing import best_times, print_head, print_row, print_setup

from dscomb.learners import OverfittingTreeClassifier, PrototypeClassifier

N_SPLITS = 50


def samples() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    rng, (X, target) = np.random.default_rng(0), datasets.load_diabetes(return_X_y=True)
    cancer, wine, digits = (
        getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("breast_cancer", "wine", "digits")
    )
    y = rng.random(2000) < 0.5
    mixed = np.column_stack(
        [(rng.random((2000, 5)) < 0.65) == y[:, None], rng.normal(size=(2000, 20))]
    )
    return {
        "breast cancer": (scale(cancer[0]), cancer[1]),
        "wine, 3 classes": (scale(wine[0]), wine[1]),
        "digits, 10 classes": digits,
        "diabetes, above the median": (X, target > np.median(target)),
        "5 binary features, 20 of noise": (mixed, y),
        "random labels": (mixed[:, 5:], y),
    }


def trial(model: object, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, list]:
    splits = ShuffleSplit(N_SPLITS, train_size=100, test_size=len(y) - 100, random_state=0)
    found = cross_validate(model, X, y, cv=splits, return_estimator=True)
    return 100 * (1 - found["test_score"]), found["estimator"]


def paired(own: np.ndarray, plain: np.ndarray) -> list[str]:
    gaps = own - plain
    return [
        f"{plain.mean():.1f}",
        f"{own.mean():.1f}",
        f"{gaps.mean():+.1f} ± {gaps.std(ddof=1) / N_SPLITS**0.5:.1f}",
    ]


if __name__ == "__main__":
    print_setup("scikit-learn")
    print_head("data", "1-NN", "prototypes", "difference", "kept", "their criterion")
    for name, sample in samples().items():
        (own, fits), (plain, _) = (
            trial(m, *sample) for m in (PrototypeClassifier(), KNeighborsClassifier(1))
        )
        kept, criterion = np.mean(
            [(len(m.support_), m.criterion_path_.min()) for m in fits], axis=0
        )
        print_row(name, *paired(own, plain), f"{kept:.0f}", f"{100 * criterion:.1f}")
    print_head("data", "Gini", "CCV", "difference")
    sizes = {"max_depth": 3, "min_samples_split": 6}
    trees = OverfittingTreeClassifier(**sizes), DecisionTreeClassifier(**sizes, random_state=0)
    for name, sample in samples().items():
        print_row(name, *paired(*(trial(tree, *sample)[0] for tree in trees)))
    print_head("objects of 5 features", "prototypes", "tree")
    for L in (1000, 10_000):
        fits = {"prototypes": PrototypeClassifier().fit, "tree": OverfittingTreeClassifier().fit}
        times, _ = best_times(
            1, **{name: partial(fit, *workloads.features(L, 5)) for name, fit in fits.items()}
        )
        print_row(f"{L:,}", *(f"{seconds:.2f} s" for seconds in times.values()))
