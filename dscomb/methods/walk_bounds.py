"""Estimating a whole family's bound from random walks."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from dscomb.data.arguments import train_count, whole_number
from dscomb.data.census import Census
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import TrainSize
from dscomb.data.spaces import Space
from dscomb.data.tasks import compute, session
from dscomb.data.text import duration
from dscomb.kernels.terms import untrimmed
from dscomb.methods.bounds import BOUNDS
from dscomb.methods.exact import MAX_SECONDS, check_effort
from dscomb.methods.frontier import Counts, estimate_counts, find_anchor, joined
from dscomb.methods.problem import check_uniform, choices
from dscomb.methods.solving import ask, scopes
from dscomb.methods.walk_spaces import as_space
from dscomb.methods.walks import MAX_STEPS
from dscomb.results.dataset import build_dataset, storable
from dscomb.results.grid import Grid, Numbers, Outline, default_eps
from dscomb.results.replicates import N_REPLICATES, plan_estimate, whole_and_halves
from dscomb.results.term_law import TermLaw

_FEWEST_STEPS, _MOST_WALKERS = 2**12, 2**10
_SEARCHES_A_STEP = 2  # for neighbours, or for inferiority
_FEWEST_TELLING = 4  # frontiers


def _law(L: int, l: int, method: str, anchor: Counts, *frontiers: Counts) -> TermLaw:
    """The anchor plus the mean of the frontiers."""
    shares = (each._replace(logs=each.logs - math.log(len(frontiers))) for each in frontiers)
    (rows, logs), pins = joined([anchor, *shares]), BOUNDS[method].pins
    assert pins
    census = Census._make([*rows.T, 1])
    terms = np.column_stack(np.broadcast_arrays(census.errors, *pins(census), 1)).astype(np.int32)
    order = np.lexsort(terms.T[::-1])
    terms, logs = terms[order], logs[order]
    starts = np.flatnonzero(np.diff(terms, axis=0, prepend=-1).any(axis=1))
    trims = untrimmed(terms[starts], L, l)
    weights = trims.log_weights + np.logaddexp.reduceat(logs, starts)
    return TermLaw(L, l, terms[starts], trims._replace(log_weights=weights))


def _log_mass(law: TermLaw) -> float:
    assert law.trims
    return float(logsumexp(law.trims.log_weights))


def _kind(L: int, l: int, method: str, anchor: Counts, frontiers: Sequence[Counts]) -> str:
    """An interval means little if a few frontiers have found nearly all the mass."""
    logs = np.array([_log_mass(_law(L, l, method, anchor, each)) for each in frontiers])
    if not frontiers or 2 * logsumexp(logs) - logsumexp(2 * logs) > math.log(_FEWEST_TELLING):
        return "estimate"
    return "heuristic"


def walk_bound(
    family: Space | ErrorMatrix,
    *,
    method: str | Sequence[str] = "sc",
    train_size: TrainSize = 0.5,
    eps: Numbers = None,
    eta: Numbers = None,
    by_layer: bool = False,
    steps: int = 2**18,
    walkers: int = 32,
    seed: int = 0,
    max_seconds: float = MAX_SECONDS,
) -> xr.Dataset:
    """Estimate what `dscomb.bound` would give on a whole family, by frontier sampling.

    The result is an estimate of a bound, with 95% intervals, and no bound itself. Its kind is
    ``heuristic`` if the walks were too short for those to be trusted. The other parameters are
    those of `dscomb.bound`.

    Parameters
    ----------
    family : families.linear_space(...), families.conjunction_space(...) or an ErrorMatrix
    method : {"sc", "uc", "vc"}, or a list of them
    steps : int
        In all. Sixteen independent frontiers share them, under a ceiling that falls from the
        high layers to the lowest. The intervals shrink about as their square root.
    walkers : int
        In each frontier.
    seed : int
    max_seconds : float
        Work that would take one core longer is refused at once, with its cost. A step among linear
        classifiers costs about the fourth power of the number of features.

    Returns
    -------
    xarray.Dataset
        As from `dscomb.estimate`. ``D`` is the estimated number of classifiers.

    Examples
    --------
    >>> from dscomb import families
    >>> X = np.random.default_rng(0).normal(size=(30, 3))
    >>> result = walk_bound(families.linear_space(X, X[:, 0] > 0), steps=2**17)
    >>> result.kind.item(), round(result.D.item(), -3)
    ('estimate', 8000)
    """
    methods = choices(method, "method", [name for name, each in BOUNDS.items() if each.pins])
    question, seed = ask(eps, eta, by_layer), whole_number(seed, "seed", 0)
    steps = whole_number(steps, "steps", _FEWEST_STEPS, MAX_STEPS)
    walkers = whole_number(walkers, "walkers", 1, _MOST_WALKERS)
    allowed = check_effort(max_seconds=max_seconds).max_seconds
    if isinstance(family, ErrorMatrix):
        check_uniform("A bound", family)
    with session():
        space = as_space(family)
        L, seconds = len(space.objects), _SEARCHES_A_STEP * steps * space.seconds
        if seconds > allowed:
            raise ValueError(
                f"{steps:,} steps would take about {duration(seconds)} of one core, and "
                f"`max_seconds` allows {duration(allowed)}. Raise that, or take fewer `steps` or "
                "fewer features."
            )
        l, anchor = train_count(train_size, L), find_anchor(space, steps)
        effort = N_REPLICATES, walkers, steps, seed
        frontiers = [] if anchor.is_whole else estimate_counts(space, anchor, *effort)
        every = _law(L, l, "vc", anchor.counts, *frontiers)
        D = round(Decimal(_log_mass(every)).exp())
        outline = Outline(L, l, D, every.fewest_errors)
        grid, table = Grid(question.eps or default_eps(outline), question.eta), []
        for name in methods:
            laws = [_law(L, l, name, anchor.counts, *some) for some in whole_and_halves(frontiers)]
            table += compute([plan_estimate(laws, grid, question.by_layer)], "Summing tails")
    datasets: dict[str, Any] = {
        "dataset": [space.name],
        "L": [L],
        "D": [storable(D)],
        "train_size": [l],
    }
    datasets |= scopes([isinstance(family, ErrorMatrix) and family.is_part])
    approaches = {
        "approach": methods,
        "kind": [_kind(L, l, name, anchor.counts, frontiers) for name in methods],
        "learner": [BOUNDS[name].learners for name in methods],
    }
    settings = {"seed": str(seed), "steps": str(steps)}
    return build_dataset([table], grid, datasets, approaches, settings)
