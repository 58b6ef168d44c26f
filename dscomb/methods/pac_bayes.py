"""`pac_bayes_bound`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from dscomb.data.features import as_points, is_greater_class
from dscomb.data.linear_scores import linear_scores
from dscomb.kernels.pac_bayes import margin_bound
from dscomb.methods.problem import choices
from dscomb.results.dataset import build_dataset
from dscomb.results.grid import Eps, Grid, Numbers, parse_eta

METHODS = ("pac-dd", "pac-di")


def pac_bayes_bound(
    model: Any,
    X: Any,
    y: Any,
    *,
    method: str | Sequence[str] = METHODS,
    eta: Numbers = None,
    name: str = "data",
) -> xr.Dataset:
    """Bound a linear classifier's true error rate by its margins, with proof (Jin and Wang, 2012).

    Unlike the other bounds it assumes independent objects, and bounds the error rate itself. It
    holds for all weights at once, so those may be fitted on X. The scale of the features matters,
    and should be fixed without X.

    Parameters
    ----------
    model : a fitted linear model, or d weights and an intercept
        A positive score means the greater class.
    X : array or DataFrame, n x d
    y : n labels of two classes
    method : {"pac-dd", "pac-di"}, or a list of them
        The dimension-dependent bound, and the dimension-independent one, which is never lower.
    eta : numbers, optional
        By default 0.01, 0.05, 0.1 and 0.5.
    name : str

    Returns
    -------
    xarray.Dataset
        ``error_bound`` by ``dataset``, ``approach`` and ``eta``, which is not capped at 1, and the
        ``train_error`` rate.

    Examples
    --------
    >>> x = np.linspace(-9, 9, 1000)
    >>> pac_bayes_bound([1, 0], x[:, None], x > 0, eta=0.1).error_bound.values.round(2).ravel()
    array([0.04, 0.09])
    """
    methods, etas = choices(method, "method", METHODS), parse_eta(eta)
    points, labels = as_points(X, y, "the PAC-Bayes bounds")
    is_positive = is_greater_class(labels, "the PAC-Bayes bounds")
    scores, weights = linear_scores(model, points, "model")
    lengths = np.hypot(np.linalg.norm(points, axis=1), 1) * (np.linalg.norm(weights) or 1)
    margins = np.where(is_positive, scores, -scores) / lengths
    dimensions = {"pac-dd": len(weights), "pac-di": None}
    row = [
        {"error_bound": np.array([margin_bound(margins, dimensions[each], p) for p in etas])}
        for each in methods
    ]
    datasets: dict[str, Any] = {"dataset": [str(name)], "train_size": [len(points)]}
    approaches = {
        "approach": methods,
        "kind": ["upper bound"] * len(methods),
        "learner": ["any linear"] * len(methods),
    }
    result = build_dataset([row], Grid(Eps((), ()), etas), datasets, approaches, {})
    rate = np.mean((scores > 0) != is_positive)
    described = {"long_name": "error rate on the train objects", "kind": "exact"}
    return result.drop_vars("eps").assign(train_error=("dataset", [rate], described))
