"""Fitted learners side by side, refitted on random partitions and tested on the other objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone

from dscomb.data.arguments import whole_number
from dscomb.data.partitions import Partitions, TrainSize
from dscomb.data.tasks import compute, constant, session, task
from dscomb.data.thread_pools import serial_libraries
from dscomb.kernels.bits import unpack
from dscomb.kernels.jit import Words
from dscomb.results.cell_law import CellLaw
from dscomb.results.dataset import build_dataset
from dscomb.results.grid import Grid, Numbers, Outline, default_eps, parse_eps, parse_eta
from dscomb.results.intervals import RISK
from dscomb.results.measures import plan_measures

MAX_PARTITIONS = 10_000


def _refit(learners: Mapping[str, Any], sample: tuple[Any, Any], words: Words) -> list[list[int]]:
    """Each learner's errors, and those in train."""
    X, y = sample
    [train] = unpack(words, len(y))
    with serial_libraries():
        errors = [clone(each).fit(X[train], y[train]).predict(X) != y for each in learners.values()]
    return [[wrong.sum(), wrong[train].sum()] for wrong in errors]


def held_out(
    learners: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    train_size: TrainSize,
    partitions: int,
    seed: int,
    eps: Numbers,
    eta: Numbers,
    name: str,
) -> xr.Dataset:
    """The result of `dscomb.estimate`, with an approach for each learner."""
    L, count = len(y), whole_number(partitions, "partitions", 2, MAX_PARTITIONS)
    drawn = Partitions.random(L, train_size, count, seed=seed)
    thresholds = eps is not None and parse_eps(eps)
    etas = parse_eta(eta)
    [l], shared = drawn.train_sizes, (constant(learners), constant((X, y)))
    with session():
        fits = [task(_refit, *shared, drawn.bits.block(i, i + 1)) for i in range(count)]
        m, s = np.transpose(compute(fits, "Refitting"))
        # Q falls with the errors on all objects, and R with those in test.
        errors = m.min(), (m - s).mean() * L / (L - l)
        grid = Grid(thresholds or default_eps(*(Outline(L, l, 1, int(n)) for n in errors)), etas)
        plans = [
            plan_measures(CellLaw.count(L, l, *pair), grid, risk=RISK)
            for pair in zip(m, s, strict=True)
        ]
        measures = compute(plans, "Summing tails", is_light=True)
    datasets: dict[str, Any] = {"dataset": [name], "L": [L], "train_size": [l]}
    approaches = {
        "approach": [*learners],
        "kind": ["estimate"] * len(learners),
        "learner": [*map(repr, learners.values())],
    }
    return build_dataset(
        [measures], grid, datasets, approaches, {"seed": str(seed), "partitions": str(count)}
    )
