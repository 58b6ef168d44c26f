"""Linear classifiers: all of them, one's neighbours, or the space to walk in."""

from typing import Any

import numpy as np

from dscomb.data.arguments import MAX_CLASSIFIERS, whole_number
from dscomb.data.growth import Growth
from dscomb.data.linear_scores import linear_scores
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.rows import HeldRows
from dscomb.data.spaces import Space
from dscomb.data.text import amount, counted
from dscomb.families.linear_plane import Listing, in_plane, on_line
from dscomb.families.linear_points import Sample, as_sample
from dscomb.families.linear_search import is_within, most_classifiers, search_keys
from dscomb.kernels.bits import count_ones
from dscomb.methods.walks import Walk, neighbours_of, sample_keys

_MOST_FLIPS = 2**32
_MOST_RAYS = 2**24


def _growth(d: int) -> Growth:
    """Cover's count (1965), which points in general position reach."""
    return Growth((2,) * (d + 1))


def _list(sample: Sample, ceiling: int) -> Listing | None:
    points, L = sample.points, len(sample.objects)
    n_sites, d = points.coordinates.shape
    size, most = _growth(d)(n_sites), most_classifiers(points)
    if d < 2:
        return on_line(points, ceiling)
    if d == 2 and size <= MAX_CLASSIFIERS and 2 * n_sites * L <= _MOST_FLIPS:
        return in_plane(points, sample.features, ceiling)
    is_feasible = size <= most or (ceiling < L and is_within(points, ceiling, most))
    if not is_feasible or (keys := search_keys(points, ceiling, 2 * most)) is None:
        low = f", even those with at most {counted(ceiling, 'error')}" * (ceiling < L)
        raise ValueError(
            f"{n_sites:,} distinct points in {d} dimensions have up to {amount(size)} linear "
            f"classifiers, which are too many to list{low}. Take fewer features, give "
            f"{'a lower' if low else 'a low'} `max_errors`, or explore families.linear_space(X, y) "
            "with dscomb.random_walk or dscomb.walk_bound (--walk, or dscomb walk-bound)."
        )
    words = points.errors_of(keys)
    words = words[count_ones(words) <= ceiling]
    return (HeldRows(words, L), None) if len(words) else None


def linear(X: Any, y: Any, *, max_errors: int | None = None, name: str = "linear") -> ErrorMatrix:
    """The errors of ``[w . x + b > 0]`` for all w and b, each distinct classifier once.

    L points in general position in d dimensions have 2 * sum(C(L - 1, j) for j <= d) of them. Equal
    and collinear points have fewer, and need no noise. The plane goes up to 32,768 points, and
    three dimensions to about 370. For more, see `linear_space`.

    Parameters
    ----------
    X : array or DataFrame, L x d
        Numbers, none missing. Decimals count as they are written.
    y : L labels of two classes
    max_errors : int, optional
        Keep only the classifiers with at most so many errors: all of them, with proof. Results
        are then about a learner that has no others.
    name : str

    Examples
    --------
    >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> linear(square, [0, 1, 1, 0])
    <ErrorMatrix 'linear': 4 objects x 14 classifiers>
    >>> linear(square, [0, 1, 1, 0], max_errors=1).to_numpy().sum(axis=0)
    array([1, 1, 1, 1])
    """
    sample = as_sample(X, y)
    L = len(sample.objects)
    ceiling = L if max_errors is None else min(whole_number(max_errors, "max_errors", 0), L)
    if (listing := _list(sample, ceiling)) is None:
        raise ValueError(
            f"Every linear classifier has over {counted(ceiling, 'error')}; raise `max_errors`."
        )
    errors = ErrorMatrix(listing[0], name, sample.objects)
    errors.own_law, errors.growth = listing[1], _growth(sample.given.shape[1])
    note = f"These are only the linear classifiers with at most {counted(ceiling, 'error')}."
    return errors.as_part(note) if ceiling < L else errors


def linear_space(X: Any, y: Any, *, start: Any = None, name: str = "linear") -> Space:
    """The classifiers of `linear`, unlisted, for `dscomb.random_walk` and `dscomb.walk_bound`.

    Parameters
    ----------
    start : a fitted linear model, or d weights and an intercept, optional
        Where walks begin. By default at unpenalised logistic regression.

    Examples
    --------
    >>> linear_space([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1])
    <Space 'linear': classifiers of 4 objects>
    """
    given, objects, _, points = as_sample(X, y)
    scores = None if start is None else linear_scores(start, given, "start")[0]
    return points.space(str(name), objects, points.arrangement(), scores)


def linear_neighbours(
    X: Any, y: Any, model: Any, *, rays: int | None = None, seed: int = 0
) -> ErrorMatrix:
    """The linear classifiers that differ from one on a single point, with all its copies.

    Parameters
    ----------
    model : a fitted linear model, or d weights and an intercept
    rays : int, optional
        Find only those that so many random rays from the weights meet first. By default all are
        found, as the vertices of a convex hull.

    Examples
    --------
    >>> linear_neighbours([[1], [2], [3], [4]], [0, 0, 1, 1], [1, -2.5]).to_numpy().T * 1
    array([[0, 1, 0, 0],
           [0, 0, 1, 0]])
    """
    if model is None:
        raise ValueError("`model` must be a fitted linear model or its weights, not None.")
    space, L = linear_space(X, y, start=model), len(y)
    if rays is None:
        keys = neighbours_of(space, space.start[None])[0]
    else:
        count = whole_number(rays, "rays", 1, _MOST_RAYS)
        walk = Walk(L + 1, count, 1, L, 1.0, whole_number(seed, "seed", 0))
        if not len(keys := sample_keys(space, walk)[1:]):
            raise ValueError("No ray met a neighbour; raise `rays`.")
    words = space.errors_of(keys)
    flipped = words ^ space.errors_of(space.start[None])
    order = np.lexsort(flipped.T)
    return ErrorMatrix(HeldRows(words[order], L), "neighbours", space.objects)
