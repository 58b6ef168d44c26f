"""`estimate_refit`: Monte-Carlo for a learner that has no error matrix."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, get_tags, indexable

from dscomb.data.arguments import whole_number
from dscomb.data.memory import check_memory
from dscomb.data.partitions import Partitions, TrainSize
from dscomb.data.refitting import checked_items, fit_all, fit_on, misses, uses_liblinear
from dscomb.data.schemes import as_scheme, how_partitioned
from dscomb.data.tasks import compute, session
from dscomb.kernels.bits import count_ones, unpack
from dscomb.kernels.jit import Words
from dscomb.methods.problem import split_objects
from dscomb.methods.solving import ask
from dscomb.results.cell_law import CellLaw, add_laws
from dscomb.results.dataset import build_dataset
from dscomb.results.grid import Grid, Numbers, Outline, default_eps
from dscomb.results.measures import plan_measures

MAX_PARTITIONS = 10**6


class _Blank(NamedTuple):
    """An unfitted estimator. Looking into one takes as long as a small fit, so it is done once."""

    model: Any
    unseeded: list[str]  # parameters
    is_liblinear: bool
    is_pairwise: bool

    @classmethod
    def of(cls, estimator: Any) -> _Blank:
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        is_pairwise = get_tags(estimator).input_tags.pairwise
        return cls(clone(estimator), unseeded, uses_liblinear(estimator), is_pairwise)


@dataclass(frozen=True)
class _Trial:
    blanks: Mapping[str, _Blank]
    X: Any
    y: Any
    n_objects: int
    params: Mapping[str, Any]
    masks: Words
    seed: int

    def _errors(self, name: str, index: int, train: Any) -> tuple[int, int]:
        model, unseeded, is_liblinear, is_pairwise = copy.deepcopy(self.blanks[name])
        seeds = np.random.SeedSequence((self.seed, index)).generate_state(len(unseeded)) >> 1
        model.set_params(**dict(zip(unseeded, seeds.tolist(), strict=True)))
        try:
            fit_on(model, self.X, self.y, train, self.params, is_liblinear)
            wrong = misses(
                model, _safe_indexing(self.X, train, axis=1) if is_pairwise else self.X, self.y
            )
        except ValueError as error:
            is_lopsided = np.ndim(self.y) == 1 and len({*np.asarray(self.y)[train]}) == 1
            advice = " Its train sample has one class; try Partitions.stratified(y)." * is_lopsided
            place = f"{type(model).__name__} failed on partition {index}."
            raise ValueError(f"{place}{advice} {error}") from error
        return int(wrong.sum()), int(wrong[train].sum())

    def __call__(self, index: int) -> list[tuple[int, int]]:
        """Each estimator's errors, and those in train."""
        train = np.flatnonzero(unpack(self.masks[index : index + 1], self.n_objects))
        return [self._errors(name, index, train) for name in self.blanks]


def _by_name(estimator: Any) -> dict[str, Any]:
    given = estimator if isinstance(estimator, Mapping) else {"mc": estimator}
    named = {str(name): each for name, each in given.items()}
    if len(named) < max(1, len(given)):
        raise ValueError("`estimator` must map one name at least, all different, to classifiers.")
    for each in named.values():
        if (
            isinstance(each, type)
            or not hasattr(each, "__sklearn_tags__")
            or not is_classifier(each)
        ):
            raise ValueError(
                "`estimator` must be a scikit-learn classifier, such as LogisticRegression(), not "
                f"{each!r}."
            )
    return named


def estimate_refit(
    estimator: Any,
    X: Any,
    y: Any,
    train_size: TrainSize = 0.5,
    partitions: int | Partitions = 1000,
    *,
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    eps: Numbers = None,
    eta: Numbers = None,
    seed: int = 0,
    name: str = "data",
) -> xr.Dataset:
    """Estimate the overfitting of any scikit-learn classifier, refitted on each partition.

    The other parameters and the result are those of `dscomb.estimate`, which draws the same
    partitions. Fits that hold Python's lock gain from worker processes, and not from threads.

    Parameters
    ----------
    estimator : classifier, pipeline or search, or a mapping from approach name to such
        It is left unchanged. A ``random_state`` of None is set for each partition, from `seed`.
    X, y
        As for its ``fit``.
    groups : a label for each object, optional
        Objects with equal labels stay on one side of each partition.
    params : mapping, optional
        For its ``fit``, such as ``{"sample_weight": weights}``. Errors are counted without weights.
    name : str
        Of the dataset.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> x = np.arange(40)
    >>> result = estimate_refit(KNeighborsClassifier(1), x[:, None], x % 2, partitions=50)
    >>> result.EOF.item() == result.CCV.item() > 0.5
    True
    """
    estimators, question = _by_name(estimator), ask(eps, eta)
    if y is None:
        raise ValueError("`y` must hold the class of each object, not be None.")
    (X, y), params, seed = indexable(X, y), dict(params or {}), whole_number(seed, "seed", 0)
    L = len(items := checked_items(X, y, params))
    if groups is not None and isinstance(partitions, Partitions):
        raise ValueError("Give `groups` or ready-made `partitions`, not both.")
    scheme = None if groups is None else as_scheme("groups", groups, items)
    count = len(partitions) if isinstance(partitions, Partitions) else partitions
    whole_number(count, "partitions", 1, MAX_PARTITIONS)
    l, drawn = split_objects(L, scheme, train_size, partitions, seed)
    blanks = {name: _Blank.of(each) for name, each in estimators.items()}
    with session():
        check_memory(2 * drawn.bits.packed_bytes, f"Holding {count:,} partitions")
        masks = np.concatenate(compute(drawn.bits.chunks, "Reading", is_light=True))
        trial, sizes = _Trial(blanks, X, y, L, params, masks, seed), count_ones(masks)
        m, s = np.transpose(fit_all(trial, len(drawn)))
        # Q falls with the errors on all objects, and R with those in test.
        errors = m.min(), min((m - s).mean() * L / (L - l), L)
        outlines = (Outline(L, l, 1, int(n)) for n in errors)
        grid = Grid(question.eps or default_eps(*outlines), question.eta)
        laws = [
            add_laws(*(CellLaw.count(L, n, *pair[:, sizes == n]) for n in drawn.train_sizes))
            for pair in np.stack([m, s], axis=1)
        ]
        plans = [plan_measures(law, grid, risk=question.risk) for law in laws]
        measures = compute(plans, "Summing tails", is_light=True)
    datasets: dict[str, Any] = {"dataset": [str(name)], "L": [L], "train_size": [l]}
    datasets |= {"partitioned": [how_partitioned(drawn.kind)]} if drawn.kind else {}
    approaches = {
        "approach": [*estimators],
        "kind": ["estimate"] * len(estimators),
        "learner": [" ".join(repr(each).split()) for each in estimators.values()],
    }
    settings = {"seed": str(seed), "partitions": str(len(drawn))}
    return build_dataset([measures], grid, datasets, approaches, settings)
