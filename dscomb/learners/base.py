"""What the learners share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dscomb.data.arguments import whole_number
from dscomb.kernels.jit import Floats, Integers


def as_seed(random_state: Any) -> int:
    is_seed = isinstance(random_state, int)
    seed = random_state if is_seed else check_random_state(random_state).randint(2**31)
    return whole_number(seed, "random_state", 0)


class NumericClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Of any number of classes, on dense and finite features."""

    classes_: NDArray[Any]

    def _train_sample(self, X: Any, y: Any) -> tuple[Floats, Integers]:
        X, y = validate_data(self, X, y, dtype=np.float64, order="C", ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        return X, classes

    def _new_sample(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
