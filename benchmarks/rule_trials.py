"""The data, the folds and the peers of the rule learner's benchmark."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from wittgenstein import RIPPER


class _WithPenalty(LogisticRegression):
    """imodels 3.0.4 passes `penalty`, which scikit-learn 1.10 has replaced by `l1_ratio`."""

    def __new__(cls, penalty: str = "l2", **options: Any) -> Any:
        return LogisticRegression(**{"l1_ratio": float(penalty == "l1"), **options})


with patch("sklearn.linear_model.LogisticRegression", _WithPenalty):
    from imodels import FIGSClassifier, RuleFitClassifier

Sample = tuple[pd.DataFrame, np.ndarray]

PAPER_SETS = ["australian", "echocardiogram", "heart", "hepatitis", "labor", "liver"]
OTHER_SETS = ["glass", "ionosphere", "wdbc", "statlog", "waveform", "wine", "faults"]
NO_LEAK = "echo, no leak"
MOST_ROWS = 700
PEERS = {
    "RIPPER": RIPPER(random_state=0),
    "FIGS": FIGSClassifier(max_rules=12, random_state=0),
    "tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    "forest": RandomForestClassifier(random_state=0),
    "AdaBoost": AdaBoostClassifier(random_state=0),
    "RuleFit": RuleFitClassifier(max_rules=30, random_state=0),
}


def load(folder: Path, name: str) -> Sample:
    """A set of over `MOST_ROWS` is cut down to a random sample of that size."""
    if name == NO_LEAK:
        X, y = load(folder, "echocardiogram")
        return X.drop(columns=["survival", "still_alive"]), y
    table = pd.read_csv(next(folder.glob(f"{name}.csv*")))
    if len(table) > MOST_ROWS:
        table = table.sample(MOST_ROWS, random_state=0, ignore_index=True)
    return table.drop(columns="label"), table["label"].to_numpy()


def folds(y: np.ndarray, repeats: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed in range(repeats):
        yield from StratifiedKFold(10, shuffle=True, random_state=seed).split(y, y)


def prepared(peer: str, X: pd.DataFrame, train: np.ndarray) -> Any:
    """All rows as the peer takes them: medians for missing numbers, a level for missing text."""
    texts = X.columns.difference(X.select_dtypes("number").columns)
    X = X.fillna(dict.fromkeys(texts, "missing"))
    if peer == "RIPPER":
        return X.fillna(X.iloc[train].median(numeric_only=True)).fillna(0)
    encoder = make_column_transformer(
        (
            SimpleImputer(strategy="median", keep_empty_features=True),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(texts)),
    )
    return encoder.fit(X.iloc[train]).transform(X)


def rows_of(X: Any, rows: np.ndarray) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def fit_peer(peer: str, X: Any, y: np.ndarray) -> Any:
    """The labels are 0 and 1. RIPPER must learn the rarer class, or it errs far more."""
    with warnings.catch_warnings(action="ignore"):
        if peer != "RIPPER":
            return clone(PEERS[peer]).fit(X, y)
        model = RIPPER(random_state=0)
        model.fit(X, y, pos_class=int(np.bincount(y).argmin()))
        return model


def peer_errors(peer: str, X: pd.DataFrame, y: np.ndarray, repeats: int) -> np.ndarray:
    """The error rate in percent, for each fold."""
    rates = []
    with threadpool_limits(1):
        for train, test in folds(y, repeats):
            cells = prepared(peer, X, train)
            model = fit_peer(peer, rows_of(cells, train), y[train])
            with warnings.catch_warnings(action="ignore"):
                predicted = np.array(model.predict(rows_of(cells, test)))
            if peer == "RIPPER":
                predicted = np.where(predicted, model.pos_class, 1 - model.pos_class)
            rates.append(100 * np.mean(predicted != y[test]))
    return np.array(rates)
