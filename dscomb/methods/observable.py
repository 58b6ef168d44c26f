"""`observable_bound`: proved bounds on overfitting from the train rows alone."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dscomb.data.arguments import MAX_PARTITIONS, whole_number
from dscomb.data.checkpoint import records, resume
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.memory import task_bytes
from dscomb.data.partitions import Partitions
from dscomb.data.places import PathLike
from dscomb.data.rows import CHUNK_BYTES, BitRows, Reader, Span
from dscomb.data.tasks import Lazy, compute, reduce_tree, task
from dscomb.kernels.bits import count_ones
from dscomb.kernels.flips import Flips, walk
from dscomb.kernels.jit import Floats
from dscomb.methods import guarantees
from dscomb.methods.discrepancy import measure_discrepancy
from dscomb.methods.enumeration import all_partitions
from dscomb.methods.graph import plan_graph
from dscomb.methods.problem import Errors, by_name, check_uniform, choices, for_dataset
from dscomb.results.dataset import build_dataset
from dscomb.results.grid import Eps, Grid, Numbers, parse_eta

LEARNERS = {"inversion": "any ERM", "permutational": "any"}  # for which each bound holds

_ASSUMPTION = "The candidates, or their family, must not depend on the train rows."
_MOST_TEST = 10**12
_SAMPLING_SHARE = 0.01  # of eta, which pays for the margin of a Monte-Carlo estimate
_LARGEST_LISTED = 32  # objects on the smaller side; more have over `MAX_PARTITIONS` partitions
_RUN_COPIES = 8


class _Sample(NamedTuple):
    """One dataset's train rows, and what is known of the whole sample."""

    errors: ErrorMatrix
    n_test: int
    n_classifiers: int
    counted_by: str


def _fewest_errors(reader: Reader, run: Span) -> int:
    block = reader(*run)
    return int((walk(block).errors if isinstance(block, Flips) else count_ones(block)).min())


def _least(*counts: int) -> int:
    return min(counts)


def plan_fewest_errors(rows: BitRows) -> Lazy[int]:
    """The errors of the best classifier, which are an ERM's if these are its train rows."""
    runs = rows.runs(min(task_bytes() // _RUN_COPIES, CHUNK_BYTES))
    fewest = reduce_tree(_least, [task(_fewest_errors, rows.reader, run) for run in runs])
    return records("measures", rows, "fewest errors").saved((), fewest)


def _pose(errors: ErrorMatrix, n_test: Any, n_classifiers: Any) -> _Sample:
    (l, D), k = errors.shape, whole_number(n_test, "n_test", 1, _MOST_TEST)
    if isinstance(n_classifiers, float) and n_classifiers.is_integer():  # such as 1e50
        n_classifiers = int(n_classifiers)
    if n_classifiers is not None:
        return _Sample(errors, k, whole_number(n_classifiers, "n_classifiers", 1), "n_classifiers")
    if errors.growth is not None:
        return _Sample(errors, k, errors.growth(l + k), "growth bound")
    return _Sample(errors, k, D, "columns")


def _check_count(name: str, sample: _Sample) -> None:
    if sample.counted_by != "n_classifiers" or sample.n_classifiers >= sample.errors.shape[1]:
        return
    [vertices] = compute([plan_graph(sample.errors).vertices], "Merging equal columns")
    if sample.n_classifiers < (least := len(vertices.errors)):
        raise ValueError(
            f"`n_classifiers` is {sample.n_classifiers:,}, but dataset {name!r} has {least:,} "
            "distinct error vectors on the train rows alone. Give the most that the family can "
            "have on the train and test objects together, or leave it out."
        )


def _inner_partitions(sample: _Sample, count: int, seed: int) -> tuple[Partitions, bool]:
    """Splits of the train rows, as even as the proof allows, and whether they are all there are."""
    l = sample.errors.shape[0]
    inner = max(l // 2, l - sample.n_test)
    if l - inner <= _LARGEST_LISTED and math.comb(l, inner) <= count:
        return all_partitions(sample.errors.bits, inner), True
    return Partitions.random(l, inner, count, seed=seed), False


def _permutational(
    samples: Sequence[_Sample], etas: Sequence[float], count: int, seed: int
) -> list[Floats]:
    splits = {
        index: _inner_partitions(sample, count, seed)
        for index, sample in enumerate(samples)
        if sample.errors.shape[0] > 1
    }
    measures = measure_discrepancy([(samples[i].errors, splits[i][0]) for i in splits])
    bounds = [np.ones(len(etas))] * len(samples)  # for one row, which cannot be split
    for (index, (listed, is_all)), found in zip(splits.items(), measures, strict=True):
        l, [inner], mean, odds = listed.n_objects, listed.train_sizes, found["EOF"], -np.log(etas)
        if not is_all:
            mean += guarantees.sampling_margin(
                inner, l - inner, count, odds - math.log(_SAMPLING_SHARE)
            )
            odds -= math.log1p(-_SAMPLING_SHARE)
        bounds[index] = guarantees.permutational(l, samples[index].n_test, mean, odds)
    return bounds


def _coordinates(samples: Mapping[str, _Sample], methods: Sequence[str]) -> dict[str, list[Any]]:
    each = samples.values()
    found: dict[str, list[Any]] = {
        "dataset": list(samples),
        "L": [one.errors.shape[0] + one.n_test for one in each],
        "D": [one.errors.shape[1] for one in each],
        "train_size": [one.errors.shape[0] for one in each],
    }
    if "inversion" in methods:
        counts = [one.n_classifiers for one in each]
        found["n_classifiers"] = [float(n) if n < sys.float_info.max else math.inf for n in counts]
        found["counted_by"] = [one.counted_by for one in each]
    return found


def _solve(
    samples: Mapping[str, _Sample],
    methods: Sequence[str],
    etas: tuple[float, ...],
    count: int,
    seed: int,
) -> xr.Dataset:
    for name, sample in samples.items():
        _check_count(name, sample)
    each, bounds, settings = list(samples.values()), {}, {"assumption": _ASSUMPTION}
    fewest = compute([plan_fewest_errors(one.errors.bits) for one in each], "Counting errors")
    if "inversion" in methods:
        bounds["inversion"] = [
            guarantees.inversion(one.errors.shape[0], one.n_test, s, one.n_classifiers, etas)
            for one, s in zip(each, fewest, strict=True)
        ]
    if "permutational" in methods:
        bounds["permutational"] = _permutational(each, etas, count, seed)
        settings |= {"seed": str(seed), "partitions": str(count)}
    table = [[{"epsilon": bounds[name][i]} for name in methods] for i in range(len(each))]
    by_approach = {
        "approach": methods,
        "kind": ["upper bound"] * len(methods),
        "learner": [LEARNERS[name] for name in methods],
    }
    by_dataset, grid = _coordinates(samples, methods), Grid(Eps((), ()), etas)
    result = build_dataset(table, grid, by_dataset, by_approach, settings).drop_vars("eps")
    attributes = {"long_name": "the least train error rate, which is an ERM's", "kind": "exact"}
    result["train_error"] = "dataset", np.divide(fewest, by_dataset["train_size"]), attributes
    return result


def observable_bound(
    train_errors: Errors,
    *,
    n_test: int | Mapping[str, int],
    method: str | Sequence[str] = "inversion",
    n_classifiers: int | Mapping[str, int | None] | None = None,
    eta: Numbers = None,
    partitions: int = 10_000,
    seed: int = 0,
    checkpoint: PathLike | None = None,
) -> xr.Dataset:
    """Bound overfitting from above, with proof, from the train rows alone.

    With probability 1 - eta at least, the error rate on `n_test` unseen objects is at most the
    train error rate plus ``epsilon``. The train rows must be a uniform draw from all the objects,
    and the candidates, or the family that they come from, must not depend on them.

    Parameters
    ----------
    train_errors : ErrorMatrix, or a mapping from dataset name to ErrorMatrix
    n_test : int, or a mapping from dataset name to int
    method : {"inversion", "permutational"}, or a list of them
        ``"inversion"`` inverts the hypergeometric tail and needs the size of the family. It holds
        for any learner that minimises train errors. ``"permutational"`` (after Tolstikhin,
        Zhivotovskiy and Blanchard, 2015) needs no size, and holds for any learner.
    n_classifiers : int, or a mapping from dataset name to int, optional
        For the inversion: the most distinct error vectors that the family can have on the train
        and test objects together. By default the growth bound of a matrix from `dscomb.families`,
        and else the number of columns, equal ones included.
    eta : numbers, optional
        By default 0.01, 0.05, 0.1 and 0.5.
    partitions, seed : int
        For the permutational bound: how often, and how, the train rows are split again. The
        sampling error is part of the bound, so fewer partitions only loosen it.
    checkpoint : folder or ``s3://`` URL, optional
        As in `estimate`.

    Returns
    -------
    xarray.Dataset
        ``epsilon`` by ``dataset``, ``approach`` and ``eta``, and the least ``train_error`` rate.
        With the inversion, ``n_classifiers`` is the size used and ``counted_by`` its source.

    Examples
    --------
    >>> from dscomb import families
    >>> x = np.arange(500)
    >>> result = observable_bound(families.stumps(x[:, None], x > 200), n_test=500, eta=0.05)
    >>> result.epsilon.item(), result.n_classifiers.item(), result.counted_by.item()
    (0.03, 2000.0, 'growth bound')
    """
    matrices = by_name(train_errors, "train_errors")
    check_uniform("A bound", matrices)
    methods = choices(method, "method", LEARNERS)
    if any(matrix.is_part for matrix in matrices.values()):
        raise ValueError(
            "A walk's sample, or the classifiers under `max_errors`, were chosen on these very "
            "rows, which voids the proofs. Give the whole family."
        )
    samples = {
        name: _pose(
            matrix,
            for_dataset(n_test, "n_test", name),
            for_dataset(n_classifiers, "n_classifiers", name),
        )
        for name, matrix in matrices.items()
    }
    count = whole_number(partitions, "partitions", 1, MAX_PARTITIONS)
    work = partial(_solve, samples, methods, parse_eta(eta), count, whole_number(seed, "seed", 0))
    return resume(work, checkpoint)
