"""How ComBoost judges a set of features. Each criterion is an error rate, and the least wins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pandas as pd

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.rows import HeldRows, hold
from dscomb.data.tasks import compute, without_graphs
from dscomb.families.linear_points import Points
from dscomb.kernels.jit import Floats, Words
from dscomb.kernels.logistic import count_test_errors, fit_logistic
from dscomb.kernels.pac_bayes import margin_bound
from dscomb.kernels.sampling import random_masks
from dscomb.methods.bounds import BOUNDS
from dscomb.methods.graph import plan_graph
from dscomb.methods.picking import pick_in_runs
from dscomb.methods.selection import Job
from dscomb.methods.walks import Walk, sample_keys
from dscomb.results.measures import quantile_of

Criterion = Literal["train", "sc", "rival", "erm-cv", "lr-cv", "pac-bayes"]

_HEIGHT, _GRAVITATION, _ETA = 14, 0.8, 0.1  # the authors' settings
_SIZE_A_WALKER, _STEPS = 16, 128


@dataclass(frozen=True)
class Judge:
    """Of one round's objects. All its candidates meet the same partitions and the same rays.

    A sample is *signed*: rows of features and a last 1, each times its label of 1 or -1.
    """

    n_objects: int
    penalty: float
    n_partitions: int
    walk_size: int
    seed: int

    @property
    def _train_size(self) -> int:
        return self.n_objects // 2

    @cached_property
    def _masks(self) -> Words:
        return random_masks(self.n_objects, self._train_size, self.seed, 0, self.n_partitions)

    def _as_rate(self, n_test_errors: int) -> float:
        return n_test_errors / self.n_partitions / (self.n_objects - self._train_size)

    def _walk(self, signed: Floats) -> Words:
        points = Points.merge(signed[:, :-1] * signed[:, -1:], signed[:, -1] > 0)
        space = points.space("", pd.RangeIndex(len(signed)), points.rays)
        n_walkers = -(-self.walk_size // _SIZE_A_WALKER)
        walk = Walk(self.walk_size, n_walkers, _STEPS, _HEIGHT, _GRAVITATION, self.seed)
        with without_graphs():
            return points.errors_of(sample_keys(space, walk))

    def train(self, signed: Floats) -> float:
        return float(np.mean(signed @ fit_logistic(signed, self.penalty) <= 0))

    def lr_cv(self, signed: Floats) -> float:
        return self._as_rate(count_test_errors(signed, self.penalty, self._masks))

    def pac_bayes(self, signed: Floats) -> float:
        weights = fit_logistic(signed, self.penalty)
        lengths = np.linalg.norm(signed, axis=1) * (np.linalg.norm(weights) or 1)
        return margin_bound(signed @ weights / lengths, len(weights), _ETA)

    def erm_cv(self, signed: Floats) -> float:
        words = self._walk(signed)
        job = Job("pessimistic", 0, self.n_objects, self.n_partitions, self._train_size, False)
        picks = pick_in_runs(job, self._masks, 0, hold(words), [(0, len(words))]).picks
        return self._as_rate(int((picks.errors - picks.train_errors).sum()))

    def by_bound(self, signed: Floats, method: str) -> float:
        """The least error rate in a walk's sample, plus the median of the bound on that sample."""
        errors = ErrorMatrix(HeldRows(self._walk(signed), self.n_objects))
        with without_graphs():
            plan = BOUNDS[method].plan(errors.bits, self._train_size, plan_graph(errors))
            [law] = compute([plan], "")
        return law.fewest_errors / self.n_objects + quantile_of(law, 0.5)


CRITERIA: dict[str, Callable[[Judge, Floats], float]] = {
    "train": Judge.train,
    "sc": partial(Judge.by_bound, method="sc"),
    "rival": partial(Judge.by_bound, method="rival"),
    "erm-cv": Judge.erm_cv,
    "lr-cv": Judge.lr_cv,
    "pac-bayes": Judge.pac_bayes,
}
