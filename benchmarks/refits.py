"""`estimate_refit` beside scikit-learn's `cross_validate`, and ComBoost's time by size."""

from functools import partial

import dask
import numpy as np
from distributed import Client
from linear import gaussians
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from timing import best_times, print_head, print_row, print_setup

import dscomb
from dscomb.learners import ComBoostClassifier

CASES = [
    (LogisticRegression(), 500, 1000),
    (DecisionTreeClassifier(random_state=0), 500, 1000),
    (KNeighborsClassifier(), 500, 1000),
    (LogisticRegression(), 50_000, 200),
    (DecisionTreeClassifier(random_state=0), 5000, 200),
]


def refits(client: Client) -> None:
    print_head("estimator", "L", "partitions", "threads", "2 workers", "peer", "peer, 2 jobs")
    for model, L, count in CASES:
        X, y = gaussians(L, 10)
        masks = dscomb.Partitions.random(L, count=count).to_numpy()
        cv = [(np.flatnonzero(train), np.flatnonzero(~train)) for train in masks]
        own = partial(dscomb.estimate_refit, model, X, y, partitions=count)
        peer = partial(cross_validate, model, X, y, cv=cv, return_train_score=True)

        def on_workers(own=own):
            with dask.config.set(scheduler=client.get):
                return own()

        times, found = best_times(
            2, own=own, workers=on_workers, peer=peer, jobs=partial(peer, n_jobs=2)
        )
        np.testing.assert_allclose(found["workers"].CCV, 1 - found["peer"]["test_score"].mean())
        print_row(type(model).__name__, f"{L:,}", count, *(f"{t:.1f} s" for t in times.values()))


def committees() -> None:
    print_head("criterion", "L", "features", "fit")
    sizes = [(250, 20), (2500, 20), (250, 200), (10**5, 20), (10**6, 20)]
    cases = [("train", *size) for size in sizes]
    for criterion, L, d in cases + [(c, 250, 20) for c in ("pac-bayes", "lr-cv", "erm-cv", "sc")]:
        ComBoostClassifier(criterion, n_rounds=1).fit(*gaussians(50, 3))
        times, _ = best_times(1, own=partial(ComBoostClassifier(criterion).fit, *gaussians(L, d)))
        print_row(criterion, f"{L:,}", d, f"{times['own']:.2g} s")


if __name__ == "__main__":
    print_setup("scikit-learn")
    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        set_as_default=False,
    ) as client:
        refits(client)
    committees()
