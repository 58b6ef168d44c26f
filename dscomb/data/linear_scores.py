"""A linear classifier as users have it: a fitted model, or its weights."""

from typing import Any

import numpy as np

from dscomb.kernels.jit import Floats


def linear_scores(model: Any, points: Floats, argument: str) -> tuple[Floats, Floats]:
    """Each point's score, which is positive for the greater class, and the weights. The last of
    those is the intercept. They are scaled so that the largest is 1, unless all are 0.
    """
    d, is_fitted = points.shape[1], hasattr(model, "coef_")
    try:
        weights = np.append(model.coef_, model.intercept_) if is_fitted else model
        weights = np.array(weights, float).ravel()
    except TypeError, ValueError, AttributeError:
        raise ValueError(
            f"`{argument}` must be a fitted linear classifier, with `coef_` and `intercept_`, or "
            f"its weights, not this {type(model).__name__}. Of a pipeline, give the last step and "
            "the transformed features."
        ) from None
    if len(weights) != d + 1 or not np.isfinite(weights).all():
        raise ValueError(
            f"`{argument}` must have {d + 1} finite weights, for {d} features and then the "
            f"intercept, but has {np.isfinite(weights).sum()}."
        )
    weights /= np.abs(weights).max() or 1
    return points @ weights[:-1] + weights[-1], weights
