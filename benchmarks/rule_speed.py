"""The rule learner's time to fit, on one thread: python benchmarks/rule_speed.py FOLDER

The folder is that of rules.py. Filling and encoding count for dscomb, but not for its peers.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from rule_trials import OTHER_SETS, PAPER_SETS, fit_peer, folds, load, prepared, rows_of
from threadpoolctl import threadpool_limits
from timing import best_times, print_head, print_row, print_setup

from dscomb.learners import RuleEnsembleClassifier

CORRECTIONS = ["mc", "sc", "rival"]


def beside_peers(folder: Path, name: str) -> list[str]:
    X, y = load(folder, name)
    train, _ = next(folds(y, 1))
    runs = {
        str(correction): partial(
            RuleEnsembleClassifier(correction=correction).fit, X.iloc[train], y[train]
        )
        for correction in [None, *CORRECTIONS]
    }
    for peer in ("RIPPER", "FIGS", "RuleFit"):
        runs[peer] = partial(fit_peer, peer, rows_of(prepared(peer, X, train), train), y[train])
    times, _ = best_times(2, **runs)
    times |= best_times(10, **{name: runs[name] for name in ("None", "FIGS")})[0]
    plain, corrected = times["None"], max(times[each] for each in CORRECTIONS)
    return [
        f"{1000 * plain:.1f} ms",
        *(f"{times[peer] / plain:.1f}×" for peer in ("RIPPER", "FIGS")),
        f"{1000 * corrected:.0f} ms",
        f"{times['RuleFit'] / corrected:.1f}×",
    ]


def on_many_rows(L: int) -> list[str]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(L, 20))
    y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=L) > 0).astype(int)
    choices = [("wv", None), ("dl", None), ("lr", None), ("wv", "rival")]
    runs = {str(each): partial(RuleEnsembleClassifier(*each).fit, X, y) for each in choices}
    runs |= {"FIGS": partial(fit_peer, "FIGS", X, y)} if L < 10**6 else {}
    return [f"{seconds:.2f} s" for seconds in best_times(1, **runs)[0].values()]


if __name__ == "__main__":
    print_setup("scikit-learn", "imodels", "wittgenstein")
    with threadpool_limits(1):
        print_head("data", "no correction", "RIPPER", "FIGS", "slowest correction", "RuleFit")
        for name in PAPER_SETS + OTHER_SETS:
            print_row(name, *beside_peers(Path(sys.argv[1]), name))
        print_head("rows of 20 features", "`wv`", "`dl`", "`lr`", "`wv` with `rival`", "FIGS")
        for L in (10**4, 10**5, 10**6):
            print_row(f"{L:,}", *on_many_rows(L))
