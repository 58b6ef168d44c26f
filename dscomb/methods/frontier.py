"""An estimated census of a whole family, by frontier sampling under a falling ceiling.

A *cloud* is some classifiers, each with the number that it stands for. Independent draws give the
first. The part of a cloud above the next ceiling is settled, and the rest tells how many
classifiers lie below, and where walkers should start. Their visits, weighted by 1 / degree, share
that number out as the next cloud. Walkers thus start in their stationary law, and need no burn-in.
"""

import heapq
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.spaces import Space
from dscomb.data.tasks import Stage, compute, constant, spans, task
from dscomb.kernels.bits import merge_equal
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.moves import IS_EDGE, RISE, draw_many, expand, inferiorities
from dscomb.kernels.walkers import advance
from dscomb.methods.walks import TOO_THIN, neighbours_of, start_errors

_KEPT_SHARE = 1 / 3  # of the classifiers, under each next ceiling
_DRAWS_A_STEP, _STEPS_A_TERM, _STEPS_AN_ANCHOR = 4, 2, 64
_LARGEST_ANCHOR, _ANCHOR_BATCH = 2**16, 16
_PIECE_BYTES = 2**24


class Counts(NamedTuple):
    terms: Integers  # rows of a `Census`, without the counts
    logs: Floats  # of the counts


class Cloud(NamedTuple):
    keys: Words
    errors: Integers
    logs: Floats

    def where(self, rows: Any) -> Cloud:
        return Cloud._make(part[rows] for part in self)


class Effort(NamedTuple):
    """Of one frontier."""

    n_walkers: int
    n_steps: int
    n_terms: int  # the size of a cloud


class Anchor(NamedTuple):
    """Low classifiers, which are summed exactly."""

    keys: Words
    counts: Counts
    is_whole: bool


def joined[T: (Counts, Cloud)](parts: Sequence[T]) -> T:
    return type(parts[0])._make(map(np.concatenate, zip(*parts, strict=True)))


def _terms(family: Any, keys: Words, errors: Integers, moves: Integers, degrees: Integers) -> Any:
    owners, rises = np.arange(len(keys)).repeat(degrees), moves[:, RISE] * moves[:, IS_EDGE]
    up, down = (np.bincount(owners[rises == rise], minlength=len(keys)) for rise in (1, -1))
    return np.column_stack([errors, up, down, inferiorities(family, keys)])


def find_anchor(space: Space, n_steps: int) -> Anchor:
    """By a search from the start that always goes on from the lowest classifiers."""
    queue, seen = [(start_errors(space), space.start.tobytes())], {space.start.tobytes()}
    keys, terms, left = [], [], min(n_steps // _STEPS_AN_ANCHOR, _LARGEST_ANCHOR)
    while size := min(len(queue), left, _ANCHOR_BATCH):
        layers, rows = zip(*(heapq.heappop(queue) for _ in range(size)), strict=True)
        errors, left = np.array(layers), left - size
        keys.append(np.frombuffer(b"".join(rows), np.uint64).reshape(size, -1))
        found, moves, degrees = neighbours_of(space, keys[-1])
        terms.append(_terms(space.family, keys[-1], errors, moves, degrees))
        for m, key in zip((errors.repeat(degrees) + moves[:, RISE]).tolist(), found, strict=True):
            if (row := key.tobytes()) not in seen:
                seen.add(row)
                heapq.heappush(queue, (m, row))
    listed = np.concatenate(terms)
    return Anchor(np.concatenate(keys), Counts(listed, np.zeros(len(listed))), not queue)


def _picks(shares: Floats, count: float, rng: np.random.Generator) -> Integers:
    """How often systematic sampling takes each."""
    ends = np.floor(np.append(0, shares.cumsum() * (count / shares.sum())) + rng.random())
    return np.asarray(np.diff(ends), np.int64)


def _by_layer(cloud: Cloud) -> tuple[Integers, Floats]:
    """Of a cloud that is sorted by errors: its layers, and their logarithmic sizes."""
    layers, starts = np.unique(cloud.errors, return_index=True)
    return layers, np.logaddexp.reduceat(cloud.logs, starts)


def _thinned(cloud: Cloud, size: int, rng: np.random.Generator) -> Cloud:
    """At most about so many, spread evenly over the layers. Expected counts stay as they are."""
    cloud = cloud.where(cloud.errors.argsort(kind="stable"))
    layers, sizes = _by_layer(cloud)
    shares = np.exp(cloud.logs - sizes[layers.searchsorted(cloud.errors)])
    chances = np.clip(shares * size / len(layers), 1e-300, 1)
    return cloud._replace(logs=cloud.logs - np.log(chances)).where(
        _picks(chances, chances.sum(), rng) > 0
    )


def _piece(keys: Words) -> int:
    """How many classifiers a task holds at once, each with its neighbours."""
    return max(_PIECE_BYTES // (32 * 8 * (keys.shape[1] + 3)), 1)


def _draw(family: Any, anchor: Anchor, effort: Effort, seed: Sequence[int]) -> Cloud:
    rng, total, clouds = np.random.default_rng(seed), _DRAWS_A_STEP * effort.n_steps, []
    stream = rng.integers(2**64, dtype=np.uint64)
    for start, stop in spans(total, 32 * _piece(anchor.keys)):
        keys, errors, logs = draw_many(family, anchor.keys.shape[1], stream, start, stop)
        size = -(-effort.n_terms * (stop - start) // total)
        clouds.append(_thinned(Cloud(keys, errors, logs - math.log(total)), size, rng))
    return joined(clouds)


def _settle(family: Any, anchor: Anchor, cloud: Cloud) -> Counts:
    twins = merge_equal(np.concatenate([anchor.keys, cloud.keys]))[0][len(anchor.keys) :]
    cloud = cloud.where(twins >= len(anchor.keys))
    found = [Counts(np.empty((0, 4), np.int64), np.empty(0))]
    for span in spans(len(cloud.keys), _piece(cloud.keys)):
        keys, errors, logs = cloud.where(slice(*span))
        _, moves, degrees = expand(family, keys)
        terms = _terms(family, keys, errors, moves, degrees)
        found.append(Counts(terms[degrees > 0], logs[degrees > 0]))
    return joined(found)


def _descend(
    family: Any, anchor: Anchor, cloud: Cloud, ceiling: int, effort: Effort, seed: Sequence[int]
) -> tuple[Counts, Cloud]:
    settled = _settle(family, anchor, cloud.where(cloud.errors > ceiling))
    rng, low = np.random.default_rng(seed), cloud.where(cloud.errors <= ceiling)
    if not len(low.keys):
        return settled, low
    log_share = np.logaddexp.reduce(low.logs) - math.log(effort.n_walkers)
    copies = _picks(np.exp(low.logs - log_share), effort.n_walkers, rng)
    walkers = low.where(np.arange(len(copies)).repeat(copies))
    walkers = walkers.where(expand(family, walkers.keys)[2] > 0)  # a draw may be no member
    if not len(walkers.keys):
        return settled, walkers
    stream, step, clouds = rng.integers(2**64, dtype=np.uint64), 0, []
    room = 2 << max(min(4 * _piece(low.keys), effort.n_steps), effort.n_walkers).bit_length()
    while step < effort.n_steps:
        try:
            stop, keys, errors, weights = advance(
                family, walkers.keys, walkers.errors, ceiling, stream, step, effort.n_steps, room
            )
        except FloatingPointError:
            raise ValueError(TOO_THIN) from None
        visits = Cloud(keys, errors, weights).where(weights > 0)
        clouds.append(visits._replace(logs=np.log(visits.logs)))
        step = stop
    visits = joined(clouds)
    scale = log_share + math.log(len(walkers.keys)) - np.logaddexp.reduce(visits.logs)
    return settled, _thinned(visits._replace(logs=visits.logs + scale), effort.n_terms, rng)


def _next_ceiling(clouds: Sequence[Cloud], share: float) -> tuple[int, float]:
    """The layer under which about this share lies, and the log of how many classifiers those are.
    It is below the top layer, or -1.
    """
    every = joined(clouds)
    layers, sizes = _by_layer(every.where(every.errors.argsort(kind="stable")))
    if len(layers) < 2:
        return -1, 0.0
    totals = np.logaddexp.accumulate(sizes)
    index = np.abs(totals[:-1] - totals[-1] - math.log(share)).argmin()
    return int(layers[index]), totals[index] - math.log(len(clouds))


def estimate_counts(
    space: Space, anchor: Anchor, n_frontiers: int, n_walkers: int, n_steps: int, seed: int
) -> list[Counts]:
    """Each frontier's estimate of the classifiers outside the anchor. They share `n_steps`."""
    left, stage = n_steps // n_frontiers, Stage("Walking")
    effort = Effort(n_walkers, left, left // _STEPS_A_TERM)
    shared, frontiers = (constant(space.family), constant(anchor)), range(n_frontiers)
    clouds = compute([task(_draw, *shared, effort, (seed, i, 0)) for i in frontiers], stage)
    share = min(2 * n_walkers / (_DRAWS_A_STEP * left), _KEPT_SHARE)
    found: list[Sequence[Counts]] = []
    while any(len(cloud.keys) for cloud in clouds):
        ceiling, log_size = _next_ceiling(clouds, share)
        # About how many more times the ceiling falls before the anchor holds what is left.
        surplus = (log_size - math.log(len(anchor.keys))) / -math.log(_KEPT_SHARE)
        if found and surplus < -1:
            ceiling = -1
        length = max(int(left / max(surplus + 2, 2)), 2 * n_walkers)
        effort = Effort(n_walkers, length, max(length // _STEPS_A_TERM, 4 * n_walkers))
        left -= length
        steps = [
            task(_descend, *shared, cloud, ceiling, effort, (seed, i, len(found) + 1))
            for i, cloud in enumerate(clouds)
        ]
        settled, below = zip(*compute(steps, stage), strict=True)
        found.append(settled)
        clouds, share = list(below), _KEPT_SHARE
    return [joined(parts) for parts in zip(*found, strict=True)]
