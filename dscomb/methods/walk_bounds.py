"""Estimating a whole family's bound from random walks."""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import compress
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import hadamard
from scipy.special import logsumexp, stdtrit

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
from dscomb.results.intervals import RISK
from dscomb.results.law import Measures
from dscomb.results.measures import plan_measures
from dscomb.results.term_law import TermLaw

_FRONTIERS = 16  # a power of two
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
    is_spread = not frontiers or 2 * logsumexp(logs) - logsumexp(2 * logs) > math.log(
        _FEWEST_TELLING
    )
    return "estimate" if is_spread else "heuristic"


def _with_intervals(whole: Measures, halves: Sequence[Measures]) -> Measures:
    """Balanced halves of the frontiers vary about the whole as that does about the truth."""
    found, factor = dict(whole), stdtrit(_FRONTIERS - 1, 1 - RISK / 2)

    def spread(name: str, in_logs: bool = False) -> Any:
        own, others = np.asarray(whole[name]), np.array([half[name] for half in halves])
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps = np.log(others / own) if in_logs else others - own
        return np.sqrt(np.mean(np.nan_to_num(gaps, nan=0, posinf=1e3, neginf=-1e3) ** 2, axis=0))

    for side, sign in (("low", -factor), ("high", factor)):
        logs = found[f"log10_Q_{side}"] = whole["log10_Q"] + sign * spread("log10_Q")
        found[f"Q_{side}"] = 10 ** np.minimum(logs, 0)
        found[f"R_{side}"] = np.minimum(
            whole["R"] * np.exp(np.minimum(sign * spread("R", True), 700)), 1
        )
        for name in ("epsilon", "EOF", "CCV"):
            least = -(name != "CCV")
            found[f"{name}_{side}"] = np.clip(whole[name] + sign * spread(name), least, 1)
    return found | {f"{name}_se": spread(name) for name in ("EOF", "CCV")}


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
    ``heuristic`` if the walks were too short for those to be trusted. The other
    parameters are those of `dscomb.bound`.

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
        effort = _FRONTIERS, walkers, steps, seed
        frontiers = [] if anchor.is_whole else estimate_counts(space, anchor, *effort)
        every = _law(L, l, "vc", anchor.counts, *frontiers)
        D = round(Decimal(_log_mass(every)).exp())
        outline = Outline(L, l, D, every.fewest_errors)
        grid, table = Grid(question.eps or default_eps(outline), question.eta), []
        for name in methods:
            subsets = (compress(frontiers, signs > 0) for signs in hadamard(_FRONTIERS))
            laws = [_law(L, l, name, anchor.counts, *some) for some in subsets]
            plans = [plan_measures(law, grid, question.by_layer and law is laws[0]) for law in laws]
            whole, *halves = compute(plans, "Summing tails")
            table.append(_with_intervals(whole, halves))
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
    return build_dataset(
        [table], grid, datasets, approaches, {"seed": str(seed), "steps": str(steps)}
    )
