"""`estimate`, `exact` and `bound`."""

from collections.abc import Sequence
from functools import partial

import xarray as xr

from dscomb.data.checkpoint import resume
from dscomb.data.partitions import Partitions, TrainSize
from dscomb.data.places import PathLike
from dscomb.methods.bounds import BOUNDS
from dscomb.methods.exact import MAX_SECONDS, TOLERANCE, check_effort
from dscomb.methods.importance import SAMPLINGS, Sampling, check_importance, solve_by_importance
from dscomb.methods.precision import check_precision, solve_precisely
from dscomb.methods.problem import Errors, check_uniform, choices, pose
from dscomb.methods.selection import Learner
from dscomb.methods.solving import ask, solve
from dscomb.results.grid import Numbers


def estimate(
    errors: Errors,
    *,
    train_size: TrainSize = 0.5,
    partitions: int | Partitions = 10_000,
    learner: Learner = "pessimistic",
    eps: Numbers = None,
    eta: Numbers = None,
    seed: int = 0,
    sampling: Sampling = "uniform",
    precision: float | None = None,
    checkpoint: PathLike | None = None,
) -> xr.Dataset:
    """Estimate overfitting by Monte-Carlo, with 95% intervals.

    On each partition the learner picks a classifier by its train errors. Overfitting is that
    classifier's test error rate minus its train error rate.

    Parameters
    ----------
    errors : ErrorMatrix, or a mapping from dataset name to ErrorMatrix
    train_size : int, float or Fraction
        A count of objects, or a share of them, rounded down. For a matrix with groups, a count or
        a share of those.
    partitions : int or Partitions
        How many random partitions to draw, or the ones to use, with their own sizes. The
        intervals take partitions for independent draws, which the folds of a splitter are not.
    learner : {"pessimistic", "optimistic", "random", "discrepancy"}
        Of the classifiers with the fewest train errors: the one with the most errors, the one with
        the fewest, or a uniform one. ``"discrepancy"`` takes the most overfitted of all.
    eps : numbers, optional
        Thresholds for Q and R. A float within rounding error of an attainable value means that
        value. The default follows the sizes and the error rate.
    eta : numbers, optional
        Probabilities for ``epsilon``; by default 0.01, 0.05, 0.1 and 0.5.
    seed : int
        Fixes the random partitions and the ties of the ``"random"`` learner.
    sampling : {"uniform", "importance"}
        ``"importance"`` adds weighted partitions on which the learner overfits, until Q has a
        relative standard error near 2% at each ``eps``, however small it is. ``eta`` may be tiny
        too. `partitions` counts the uniform ones, 10,000 at least, and raising it raises the limit
        on the others. It does not go with `precision`, `checkpoint` or a `Partitions`.
    precision : float, optional
        Go on drawing partitions until ``Q_high - Q_low`` is at most this, for every ``eps``.
        `partitions` is then the least number to draw. The intervals allow for the stopping.
    checkpoint : folder or ``s3://`` URL, optional
        Finished work is saved there, and found again by any call that needs it: the same one after
        a crash, or one with more partitions. The result is identical with or without.

    Returns
    -------
    xarray.Dataset
        ``Q`` and ``R`` (the chance that overfitting, or the test error rate, is at least ``eps``),
        ``EOF`` and ``CCV`` (their means) and ``epsilon`` (the overfitting that is exceeded with
        chance at most ``eta``), each with ``_low`` and ``_high``, by ``dataset`` and ``approach``.

    Examples
    --------
    >>> from dscomb import ErrorMatrix
    >>> errors = ErrorMatrix.from_errors([[1, 0], [0, 1], [0, 0], [0, 0]])
    >>> result = estimate(errors, eps=0.5)
    >>> result.Q_low.item() < 5 / 6 < result.Q_high.item()
    True
    """
    problems = pose(errors, train_size, partitions=partitions, learner=learner, seed=seed)
    if choices([sampling], "sampling", SAMPLINGS) == ["importance"]:
        check_uniform("Importance sampling", errors)
        check_importance(partitions, precision=precision, checkpoint=checkpoint)
        return resume(partial(solve_by_importance, problems, ask(eps, eta)), None)
    if precision is None:
        work = partial(solve, problems, ["mc"], ask(eps, eta))
    else:
        work = partial(
            solve_precisely, problems, check_precision(precision, partitions), ask(eps, eta)
        )
    return resume(work, checkpoint).dataset


def exact(
    errors: Errors,
    *,
    train_size: TrainSize = 0.5,
    learner: Learner = "pessimistic",
    eps: Numbers = None,
    eta: Numbers = None,
    tolerance: float = TOLERANCE,
    max_seconds: float = MAX_SECONDS,
) -> xr.Dataset:
    """Compute overfitting exactly, by the quickest route that the matrix allows.

    A model set has its own law. One feature's stumps, and any direct chain, are within reach up to
    thousands of objects. Other matrices go by row classes, branch and bound or enumeration, up to
    about 35 objects at an even split, and further if they have few columns. The attribute
    ``exact_by`` names the route. The other parameters and the result are those of `estimate`,
    without intervals.

    Parameters
    ----------
    tolerance : float
        About how much probability may be pruned, where the whole law would take over half a
        second. ``lost_mass`` says how much was: every Q and R is within that of the truth. For a
        smaller Q, ``log10_Q`` is NaN; lower the tolerance to get it.
    max_seconds : float
        Work that would take one core longer is refused at once, with its cost.

    Examples
    --------
    >>> from dscomb import ErrorMatrix
    >>> errors = ErrorMatrix.from_errors([[1, 0], [0, 1], [0, 0], [0, 0]])
    >>> exact(errors, eps=0.5).Q.item() == 5 / 6
    True
    """
    check_uniform("`exact`", errors)
    question = ask(eps, eta)
    effort = check_effort(tolerance, max_seconds, question.eta)
    problems = pose(errors, train_size, learner=learner, effort=effort)
    return resume(partial(solve, problems, ["exact"], question), None).dataset


def bound(
    errors: Errors,
    *,
    method: str | Sequence[str] = "sc",
    train_size: TrainSize = 0.5,
    eps: Numbers = None,
    eta: Numbers = None,
    by_layer: bool = False,
    checkpoint: PathLike | None = None,
) -> xr.Dataset:
    """Bound overfitting from above, with proof (Vorontsov et al., 2011).

    The other parameters and the result are those of `estimate`, without intervals.

    Parameters
    ----------
    method : {"sc", "rival", "uc", "vc", "sokolov", "cover", "classical"}, or a list of them
        ``"vc"`` is the union bound, for any learner; on one classifier it is exact (the FC-bound).
        ``"uc"`` uses connectivity, and holds for any learner that minimises train errors and for
        ``"discrepancy"``. ``"sc"`` adds splitting, and holds for any that minimises train errors.
        So do three that are never above it: ``"rival"``, by far the tightest on real data;
        ``"sokolov"`` (2012); and ``"cover"`` (Frey and Tolstikhin, 2013), for near-copies.
        ``"classical"`` is D * 1.5 * exp(-eps**2 * l), for any learner at an even split.
    by_layer : bool
        Add ``layer_Q``: what the classifiers with each number of errors contribute to Q.

    Examples
    --------
    >>> from dscomb import ErrorMatrix
    >>> chain = ErrorMatrix.from_errors([[0, 1, 1], [0, 0, 1], [0, 0, 0], [0, 0, 0]])
    >>> bound(chain, method=["vc", "sc"], eps=0.5).Q.values.round(3).ravel()
    array([0.667, 0.5  ])
    """
    check_uniform("A bound", errors)
    methods = choices(method, "method", BOUNDS)
    work = partial(solve, pose(errors, train_size), methods, ask(eps, eta, by_layer))
    return resume(work, checkpoint).dataset
