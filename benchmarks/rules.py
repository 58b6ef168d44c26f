"""The rule learner's test error: Table 1 of the 2011 paper, its peers, and the corrections.

python benchmarks/rules.py FOLDER, where the folder has the paper's UCI sets as NAME.csv, with the
classes 0 and 1 in a column `label`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from rule_trials import NO_LEAK, OTHER_SETS, PAPER_SETS, folds, load, peer_errors
from timing import print_head, print_row, print_setup

from dscomb.learners import RuleEnsembleClassifier

TABLE_1 = {
    ("wv", None): [14.9, 4.3, 20.1, 19.0, 14.0, 32.3],
    ("wv", "mc"): [13.9, 3.0, 19.5, 18.3, 13.2, 30.7],
    ("wv", "sc"): [14.1, 3.2, 19.3, 18.1, 13.4, 30.2],
    ("dl", None): [15.1, 4.5, 20.5, 19.5, 14.7, 35.8],
    ("dl", "mc"): [14.5, 3.5, 19.8, 18.7, 13.8, 32.8],
    ("dl", "sc"): [14.4, 3.6, 19.5, 18.6, 13.6, 32.3],
}
AS_IN_THE_PAPER = {"eta": 0.1, "strength": 1}
PEERS = ["RIPPER", "FIGS", "tree", "forest", "AdaBoost"]


def own_errors(X: pd.DataFrame, y: np.ndarray, repeats: int, *choice, **options) -> np.ndarray:
    """The error rate in percent and the number of rules, for each fold."""
    found = []
    for train, test in folds(y, repeats):
        model = RuleEnsembleClassifier(*choice, **options).fit(X.iloc[train], y[train])
        found.append((100 - 100 * model.score(X.iloc[test], y[test]), model.n_rules_))
    return np.transpose(found)


def paired(own: np.ndarray, other: np.ndarray) -> str:
    """By set and fold. Train samples overlap, for which Nadeau and Bengio (2003) add the 1 / 9."""
    gaps = np.atleast_2d(own - other)
    variances = gaps.var(axis=1, ddof=1) * (1 / gaps.shape[1] + 1 / 9)
    return f"{gaps.mean():+z.1f} ± {variances.sum() ** 0.5 / len(gaps):.1f}"


class Trials:
    def __init__(self, folder: Path, repeats: int, cache: str | None) -> None:
        self._samples = {name: load(folder, name) for name in [*PAPER_SETS, NO_LEAK, *OTHER_SETS]}
        self._repeats, self._peer = repeats, Memory(cache, verbose=0).cache(peer_errors)

    def own(self, names: list[str], *choice, **options) -> np.ndarray:
        """The errors and the numbers of rules, each by set and fold."""
        runs = (
            delayed(own_errors)(*self._samples[name], self._repeats, *choice, **options)
            for name in names
        )
        return np.stack(Parallel(-1)(runs), axis=1)

    def peer(self, names: list[str], peer: str) -> np.ndarray:
        runs = (delayed(self._peer)(peer, *self._samples[name], self._repeats) for name in names)
        return np.array(Parallel(-1)(runs))


def against_peers(trials: Trials) -> None:
    print_head("data", "dscomb", "its rules", *PEERS)
    for names in (PAPER_SETS, [NO_LEAK], OTHER_SETS):
        (own, n_rules), peers = trials.own(names), [trials.peer(names, peer) for peer in PEERS]
        rows = [*enumerate(names), *[(slice(None), "**mean**")] * (len(names) > 1)]
        for at, name in rows:
            errors = (f"{each[at].mean():.1f}" for each in (own, *peers))
            print_row(name, next(errors), f"{n_rules[at].mean():.0f}", *errors)
        if len(names) > 1:
            print_row("dscomb less the peer", "", "", *(paired(own, peer) for peer in peers))


def table_1(trials: Trials) -> None:
    print_head("", *PAPER_SETS, "mean", "rules")
    for (composition, correction), printed in TABLE_1.items():
        own, n_rules = trials.own(PAPER_SETS, composition, correction, **AS_IN_THE_PAPER)
        pairs = zip([*own, own], [*printed, np.mean(printed)], strict=True)
        cells = (f"{errors.mean():.1f} ({figure:.1f})" for errors, figure in pairs)
        name = "+".join(filter(None, [composition, correction])).upper()
        print_row(name, *cells, f"{n_rules.mean():.0f}")
        if correction is None:
            plain = own
        else:
            print_row("less plain", *map(paired, [*own, own], [*plain, plain], strict=True), "")


def corrections(trials: Trials) -> None:
    groups = PAPER_SETS, OTHER_SETS
    print_head("", "the six sets", "the seven others", "rules on the 13")
    for composition, methods in [("wv", 3), ("dl", 3), ("lr", 0)]:
        for correction in [None, "mc", "sc", "rival"][: methods + 1]:
            found = [trials.own(names, composition, correction) for names in groups]
            errors, n_rules = [each[0] for each in found], np.hstack(found)[1].mean()
            if correction is None:
                plain = errors
                print_row(
                    f"`{composition}`", *(f"{e.mean():.1f}" for e in errors), f"{n_rules:.0f}"
                )
            else:
                print_row(
                    f"with `{correction}`",
                    *map(paired, errors, plain, strict=True),
                    f"{n_rules:.0f}",
                )


def on_made_data() -> None:
    """Five binary features that agree with the label 65% of the time, and twenty of noise."""
    print_head("", "error", "with `mc`", "with `sc`", "with `rival`")
    for composition in ("wv", "dl"):
        rng, errors = np.random.default_rng(100), np.empty((50, 4))
        for row in errors:
            y = rng.integers(2, size=5200)
            X = np.hstack([(rng.random((5200, 5)) < 0.65) == y[:, None], rng.random((5200, 20))])
            for i, correction in enumerate([None, "mc", "sc", "rival"]):
                model = RuleEnsembleClassifier(composition, correction).fit(X[:200], y[:200])
                row[i] = 100 - 100 * model.score(X[200:], y[200:])
        gaps = (errors[:, 1:] - errors[:, :1]).T
        cells = (f"{gap.mean():+.1f} ± {gap.std(ddof=1) / len(gap) ** 0.5:.1f}" for gap in gaps)
        print_row(f"`{composition}`", f"{errors[:, 0].mean():.1f}", *cells)


def what_is_corrected() -> None:
    """On random labels, any classifier errs on half of all fresh objects."""
    print_head("features", "one rule's overfitting", "that of its thresholds")
    for n_features in (1, 3, 30):
        rng, found = np.random.default_rng(0), []
        for _ in range(200):
            X, y = rng.random((200, n_features)), np.arange(200) % 2
            model = RuleEnsembleClassifier("dl", max_rules=1).fit(X, y)
            found.append((model.score(X, y) - 0.5, model.to_frame()["overfitting"].item()))
        means, errors = 100 * np.mean(found, axis=0), 100 * np.std(found, axis=0) / 200**0.5
        print_row(n_features, *(f"{m:.1f} ± {e:.1f}" for m, e in zip(means, errors, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=10, help="of the ten folds")
    parser.add_argument("--cache", help="a folder for the peers' errors, which take half an hour")
    trials = Trials(**vars(parser.parse_args()))
    print_setup("scikit-learn", "imodels", "wittgenstein")
    against_peers(trials)
    what_is_corrected()
    on_made_data()
    table_1(trials)
    corrections(trials)
