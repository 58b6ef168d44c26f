"""The exact CCV of the nearest-neighbour rule."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from dscomb.data.arguments import train_count, whole_number
from dscomb.data.features import as_points
from dscomb.data.memory import n_threads
from dscomb.data.partitions import TrainSize
from dscomb.data.tasks import compute, constant, reduce_tree, session, spans, task
from dscomb.data.thread_pools import serial_libraries
from dscomb.kernels.jit import Floats, Integers, plain
from dscomb.kernels.votes import Ballot, Memo, add_votes
from dscomb.methods.exact import TOLERANCE, check_tolerance
from dscomb.methods.exact_core import add_tables
from dscomb.methods.neighbour_search import Search, Space, chance_of_fewer, needed_ranks
from dscomb.methods.problem import choices
from dscomb.results.dataset import ccv_dataset

Ties = Literal["random", "index", "pessimistic", "optimistic"]

MAX_NEIGHBOURS = 500
_LEAST_QUERIES, _TASKS_A_THREAD = 2048, 2
_MOST_NEIGHBOURS = 2**22  # in a task
_LEAST_PROFILE = 20


def _n_votes(n_neighbors: Any, l: int) -> Integers:
    is_many = isinstance(n_neighbors, Iterable) and not isinstance(n_neighbors, str)
    values = [
        whole_number(K, "n_neighbors", 1, MAX_NEIGHBOURS)
        for K in (n_neighbors if is_many else [n_neighbors])
    ]
    if not values:
        raise ValueError("`n_neighbors` is empty; give one value at least.")
    if max(values) > l:
        raise ValueError(f"`n_neighbors` <= `train_size` must hold, but {max(values):,} > {l:,}.")
    return np.unique(values)


def _usable(prototypes: ArrayLike | None, L: int) -> Integers:
    usable = np.full(L, prototypes is None, np.int64)
    try:
        usable[[] if prototypes is None else np.asarray(prototypes)] = 1
    except IndexError as error:
        raise ValueError(f"`prototypes` must select among {L:,} objects: {error}.") from None
    if not usable.any():
        raise ValueError("`prototypes` must select one object at least.")
    return usable


def _copies(kinds: Integers, n_kept: int) -> Integers:
    """Only the first few objects of a kind are kept, and the last stands for the rest too."""
    order = kinds.argsort(kind="stable")
    _, starts, sizes = np.unique(kinds[order], return_index=True, return_counts=True)
    places = np.arange(len(kinds)) - np.repeat(starts, sizes)
    copies = np.empty(len(kinds), np.int64)
    copies[order] = np.where(
        places == n_kept - 1, np.repeat(sizes, sizes) - places, places < n_kept
    )
    return copies


def _sums(search: Search, ballot: Ballot, ties: Ties, queries: Integers, is_shared: bool) -> Floats:
    """The losses by K, and then the profile."""
    sums, n = np.zeros(len(ballot.n_votes) + ballot.n_ranks), len(ballot.n_votes)
    memo = Memo.empty(ballot, len(queries))
    with serial_libraries() if is_shared else nullcontext():
        for lists in search.lists(queries):
            if ties != "random":
                is_right = ballot.classes[lists.neighbours] == ballot.classes[lists.queries, None]
                is_late = {"pessimistic": is_right, "optimistic": ~is_right}.get(ties, 0)
                lists = lists.untied(is_late * ballot.n_objects + lists.neighbours)
            found = plain(lists.queries, np.int64), plain(lists.neighbours, np.int64)
            add_votes(ballot, *found, plain(lists.is_tied, bool), memo, sums[:n], sums[n:])
    return sums


def _plan_sums(space: Space, ballot: Ballot, ties: Ties, usable: Integers) -> tuple[Any, bool]:
    queries = space.in_blocks(np.flatnonzero(ballot.copies), ballot.n_ranks)
    search = constant(Search(space, queries[usable[queries] > 0], ballot.n_ranks))
    size = min(
        -(-len(queries) // (_TASKS_A_THREAD * n_threads())), _MOST_NEIGHBOURS // ballot.n_ranks
    )
    pieces, shared = spans(len(queries), max(size, _LEAST_QUERIES)), constant(ballot)
    parts = [task(_sums, search, shared, ties, queries[i:j], len(pieces) > 1) for i, j in pieces]
    return reduce_tree(add_tables, parts), len(parts) == 1


def knn_ccv(
    X: Any,
    y: Any,
    n_neighbors: int | Iterable[int] = 1,
    train_size: TrainSize = 0.5,
    *,
    ties: Ties = "random",
    metric: Any = "euclidean",
    prototypes: ArrayLike | None = None,
    n_ranks: int = _LEAST_PROFILE,
    tolerance: float = TOLERANCE,
    name: str = "nearest neighbours",
) -> xr.Dataset:
    """The exact test error rate of the K-nearest-neighbour vote, averaged over all partitions.

    The formula for one neighbour is from Mullin and Sukthankar (2000). Classes that tie in the vote
    win equally often.

    Parameters
    ----------
    X : array or DataFrame, L x features
    y : L labels, of any number of classes
    n_neighbors : int, or several
        All of them share one search.
    train_size : int, float or Fraction
    ties : {"random", "index", "pessimistic", "optimistic"}
        The order of neighbours whose distances agree to nine digits: uniform, by row, those of
        another class first, or those of the own class first.
    metric : str or function
        As for scikit-learn's `NearestNeighbors`. With ``"precomputed"``, `X` holds the distances.
    prototypes : positions or a boolean mask, optional
        Only these objects vote, and too few of them in train count as an error. If the labels had a
        part in choosing them, the result is far too low as an estimate of the error on new objects.
    n_ranks : int
        The least length of the profile.
    tolerance : float
        Neighbours are left out that vote with at most this chance.
    name : str

    Returns
    -------
    xarray.Dataset
        ``CCV`` by rising ``n_neighbors``, and ``lost_mass``, the most that it lacks. ``profile``
        is the compactness profile: by ``rank``, the share of objects whose neighbour of that rank
        has another class.

    Examples
    --------
    >>> result = knn_ccv([[0], [1], [3], [7], [9], [10]], list("aaabbb"), [1, 3], train_size=4)
    >>> result.CCV.values.ravel().round(6)
    array([0. , 0.4])
    """
    points, labels = as_points(X, y, "distances")
    L, (classes, names) = len(points), pd.factorize(labels)
    l, [rule] = train_count(train_size, L), choices([ties], "ties", get_args(Ties))
    n_votes, usable = _n_votes(n_neighbors, l), _usable(prototypes, L)
    tolerance = check_tolerance(tolerance)
    reaches = np.array([needed_ranks(L, l, K, tolerance) for K in n_votes.tolist()])
    n_ranks = min(max(whole_number(n_ranks, "n_ranks", 1), int(reaches[-1])), L - 1)
    n_usable = int(usable.sum())
    space = Space(points, metric)
    kinds = (space.twins * len(names) + classes) * 2 + usable
    copies = _copies(kinds, 1 if rule == "random" else n_ranks + 1)
    votes = plain(n_votes, np.int64), plain(reaches, np.int64)
    ballot = Ballot(L, l, *votes, n_ranks, plain(classes, np.int64), len(names), copies)
    with session():
        plan, is_light = _plan_sums(space, ballot, ties, usable)
        [sums] = compute([plan], "Finding neighbours", is_light=is_light)
    ccv, profile = np.split(sums / L, [len(n_votes)])
    if prototypes is not None:
        own, other = (
            chance_of_fewer(L, l, min(n, L - 1), n_votes) for n in (n_usable - 1, n_usable)
        )
        ccv += (n_usable * own + (L - n_usable) * other) / L
    lost = chance_of_fewer(L, l, reaches, n_votes) * (reaches < n_usable)
    approaches = {"exact": ("exact", f"nearest neighbours, {rule} ties")}
    result = ccv_dataset(name, L, l, approaches, [ccv], [lost], n_neighbors=n_votes)
    profile = profile[: n_usable - 1]
    attributes = {
        "long_name": "share of objects whose neighbour of this rank has another class",
        "kind": "exact",
    }
    result["profile"] = ("dataset", "rank"), [profile], attributes
    return result.assign_coords(rank=np.arange(1, len(profile) + 1))
