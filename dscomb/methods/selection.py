"""The four learners, on one run of classifiers and one batch of partitions."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import numpy as np

from dscomb.kernels.bits import count_common, count_ones
from dscomb.kernels.contest import NO_CEILING, Rules, lottery_rules, ordered_rules, starting_leaders
from dscomb.kernels.counting import Layout
from dscomb.kernels.dense import scan_dense
from dscomb.kernels.flips import Changes
from dscomb.kernels.hashing import stream_key
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.sparse import Differences, scan_sparse
from dscomb.kernels.walking import scan_changes

Learner = Literal["pessimistic", "optimistic", "random", "discrepancy"]
LEARNERS: tuple[Learner, ...] = get_args(Learner)

_SCANS: dict[type, Callable[..., None]] = {
    Layout: scan_dense,
    Differences: scan_sparse,
    Changes: scan_changes,
}


class Job(NamedTuple):
    """What is the same for all tiles."""

    learner: Learner
    seed: int  # with a partition's number, it settles the ties of `random`
    n_objects: int
    n_partitions: int
    train_size: int  # the smallest
    sizes_vary: bool
    yardstick: Words | None = None  # an error vector to count on every partition as well


class Candidates(NamedTuple):
    """Classifiers that are ready for one of the kernels."""

    rows: Layout | Differences | Changes
    errors: Integers
    surplus: Integers  # how far the kernel's count lies above the train errors
    rules: Rules
    fewest_errors: int
    favourite: Words  # an error vector that is hard to beat, so that it rules others out early


class Picks(NamedTuple):
    """For each partition, the classifier with the least (score, tie)."""

    score: Integers
    tie: Integers
    errors: Integers
    train_errors: Integers
    train_size: Integers


def _handicaps(m: Integers, L: int, l: int) -> Integers:
    """The most overfitted has the least s L - m l = L (s - ceil(m l / L)) + (-m l mod L)."""
    return -(-m * l // L)


def rules_for(job: Job, m: Integers, surplus: Integers, fingerprints: Words) -> Rules:
    """The job's learner as the kernels know it, for classifiers with `m` errors."""
    if job.learner == "random":
        return lottery_rules(surplus, fingerprints, stream_key(job.seed))
    if job.learner != "discrepancy":
        return ordered_rules(surplus, m if job.learner == "optimistic" else -m)
    # The remainder, and then the most errors. Equal remainders are L / gcd errors apart.
    L, l = job.n_objects, job.train_size
    handicaps, common = _handicaps(m, L, l), math.gcd(L, l)
    ties = (handicaps * L - m * l) // common * (common + 1) - m // (L // common)
    return ordered_rules(surplus + handicaps, ties)


def _improve(job: Job, candidates: Candidates, masks: Words, first: int, best: Picks) -> Picks:
    L, l, rules = job.n_objects, job.train_size, candidates.rules
    by_gap, ceilings = job.learner == "discrepancy", best.score
    if len(candidates.favourite):
        handicap = _handicaps(count_ones(candidates.favourite[None]), L, l) if by_gap else 0
        ceilings = np.minimum(ceilings, count_common(masks, candidates.favourite) - handicap)
    leaders = starting_leaders(ceilings, first)
    _SCANS[type(candidates.rows)](candidates.rows, masks, rules, leaders)
    scores, ties, winners = (column[: len(masks)] for column in leaders[:3])
    m = candidates.errors[winners]
    found = Picks(
        np.where(winners < 0, NO_CEILING, scores),
        leaders.tickets if job.learner == "random" else ties,
        m,
        scores + _handicaps(m, L, l) if by_gap else scores.astype(np.int64),
        best.train_size,
    )
    return best_picks(best, found) if best.score.min() < NO_CEILING else found


def no_picks(job: Job, masks: Words) -> Picks:
    worst = np.full(len(masks), NO_CEILING)
    sizes = count_ones(masks) if job.sizes_vary else np.full(len(masks), job.train_size)
    return Picks(worst, worst, worst, worst, sizes)


def pick(job: Job, candidates: Candidates, masks: Words, first: int, best: Picks) -> Picks:
    """Apply the learner to these candidates and the best so far, on partitions from `first` on."""
    sizes = best.train_size
    if job.learner != "discrepancy" or not job.sizes_vary:
        return _improve(job, candidates, masks, first, best)
    columns = np.array(best)
    for l in np.unique(sizes).tolist():
        group, sized = sizes == l, job._replace(train_size=l)
        rules = rules_for(
            sized, candidates.errors, candidates.surplus, candidates.rules.fingerprints
        )
        columns[:, group] = _improve(
            sized, candidates._replace(rules=rules), masks[group], first, Picks(*columns[:, group])
        )
    return Picks(*columns)


def best_picks(best: Picks, *others: Picks) -> Picks:
    """Merge the picks from several runs of classifiers."""
    for other in others:
        wins = (other.score < best.score) | (other.score == best.score) & (other.tie < best.tie)
        best = Picks(*(np.where(wins, new, old) for new, old in zip(other, best, strict=True)))
    return best
