"""Random walks that collect a sample of a family."""

from typing import Any, NamedTuple

import numpy as np

from dscomb.data.arguments import MAX_OBJECTS, share, whole_number
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.memory import check_memory, task_bytes
from dscomb.data.rows import HeldRows
from dscomb.data.spaces import Space
from dscomb.data.tasks import Stage, compute, constant, session, spans, task, total_threads
from dscomb.kernels.bits import count_ones, merge_equal
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.moves import expand
from dscomb.kernels.walkers import Walkers, wander
from dscomb.methods.graph_parts import are_first
from dscomb.methods.walk_spaces import as_space

MAX_SIZE, MAX_WALKERS, MAX_STEPS = 2**24, 2**16, 2**36
TOO_THIN = (
    "Some points lie so nearly on a common hyperplane that rounding error decides whether they "
    "do. Round the features to the digits that matter, or drop one that nearly repeats others."
)

_STEPS_A_CLASSIFIER = 128
_LIGHT_WORK = 2**22  # objects times steps along rays: a few milliseconds
_EXACT_STEP = 32  # steps along rays, in time


class Walk(NamedTuple):
    size: int
    n_walkers: int
    n_steps: int  # of each walker
    height: int
    gravitation: float
    seed: int


def start_errors(space: Space) -> int:
    return int(count_ones(space.errors_of(space.start[None]))[0])


def neighbours_of(space: Space, keys: Words) -> tuple[Words, Integers, Integers]:
    """As `expand`. Only rounding leaves a classifier without any, unless it is alone."""
    found, moves, degrees = expand(space.family, keys)
    if space.shortcut is not None and not degrees.all():
        raise ValueError(TOO_THIN)
    return found, moves, degrees


def _wander(
    family: Any, walkers: Walkers, first: int, walk: Walk, ceiling: int, steps: tuple[int, int]
) -> tuple[Words, Integers, Walkers]:
    """The distinct keys on the way, the turns at which they were met, and the walkers."""
    trail, walkers = wander(family, walkers, *steps, ceiling, walk.gravitation)
    keys = trail.reshape(-1, trail.shape[2])
    firsts = np.flatnonzero(are_first(merge_equal(keys)[0]))
    step, walker = np.divmod(firsts, len(walkers.keys))
    return keys[firsts], step * walk.n_walkers + first + walker, walkers


def sample_keys(space: Space, walk: Walk, *, rays: bool = True) -> Words:
    """The start, and then distinct classifiers as the walkers meet them, stepping in turn."""
    by_rays, N, m = rays and space.shortcut is not None, walk.n_walkers, start_errors(space)
    family, place = (space.shortcut, space.place) if by_rays else (space.family, np.empty(0))
    streams = np.random.default_rng(walk.seed).integers(2**64, size=N, dtype=np.uint64)
    every = Walkers(np.tile(space.start, (N, 1)), np.full(N, m), np.tile(place, (N, 4, 1)), streams)
    step_work = N * len(space.objects) * (1 if by_rays else _EXACT_STEP)
    n_groups = total_threads() if step_work * walk.n_steps > _LIGHT_WORK else 1
    cuts = spans(N, -(-N // n_groups))
    groups = [Walkers._make(part[i:j] for part in every) for i, j in cuts]
    longest = max(task_bytes() // 4 // (len(groups[0].keys) * (space.start.nbytes + 32)), 1)
    shared, found, done, stage = constant(family), space.start[None], 0, Stage("Walking")
    while len(found) < walk.size and done < walk.n_steps:
        pace = max(done * N / len(found), 2)  # steps for each new classifier
        wanted = int(1.25 * pace * (walk.size - len(found)) / N) + 1
        steps = done, min(done + min(max(wanted, done // 8), longest), walk.n_steps)
        legs = [
            task(_wander, shared, group, first, walk, m + walk.height, steps)
            for group, (first, _) in zip(groups, cuts, strict=True)
        ]
        is_light = step_work * (steps[1] - done) < _LIGHT_WORK
        keys, turns, moved = zip(*compute(legs, stage, is_light=is_light), strict=True)
        met = np.concatenate(keys)[np.concatenate(turns).argsort(kind="stable")]
        found = np.concatenate([found, met])
        found, groups, done = found[are_first(merge_equal(found)[0])], list(moved), steps[1]
    return found[: walk.size]


def random_walk(
    family: Space | ErrorMatrix,
    size: int = 2048,
    *,
    height: int | None = 15,
    gravitation: float = 0.8,
    walkers: int = 64,
    steps: int | None = None,
    rays: bool = True,
    seed: int = 0,
) -> ErrorMatrix:
    """Collect good classifiers of a family, by random walks from a good one (Frey and Sokolov).

    What any method then says of the matrix is about a learner that has only this sample. It is no
    bound on the family; `walk_bound` estimates that.

    Parameters
    ----------
    family : families.linear_space(...), families.conjunction_space(...) or an ErrorMatrix
    size : int
        How many distinct classifiers to collect, the start included. There may be fewer.
    height : int or None
        The ceiling: no walker gets more than so many errors above the start.
    gravitation : float
        The chance that a step up by one error is taken. With 1 and no `height`, the walk is simple.
    walkers : int
    steps : int, optional
        The most that each walker tries. By default all together try 128 times `size`.
    rays : bool
        Among linear classifiers, step along a random ray. That is far quicker than a uniform choice
        among all neighbours, but seldom crosses a small wall.
    seed : int

    Examples
    --------
    >>> from dscomb import families
    >>> X = np.random.default_rng(0).normal(size=(200, 8))
    >>> random_walk(families.linear_space(X, X.sum(axis=1) > 0), 500)
    <ErrorMatrix 'walk sample of linear': 200 objects x 500 classifiers>
    """
    size = whole_number(size, "size", 1, MAX_SIZE)
    walkers = whole_number(walkers, "walkers", 1, MAX_WALKERS)
    steps = -(-_STEPS_A_CLASSIFIER * size // walkers) if steps is None else steps
    steps = whole_number(steps, "steps", 1, MAX_STEPS // walkers)
    chance, seed = share(gravitation, "gravitation"), whole_number(seed, "seed", 0)
    height = MAX_OBJECTS if height is None else min(whole_number(height, "height", 0), MAX_OBJECTS)
    with session():
        space = as_space(family)
        L = len(space.objects)
        check_memory(4 * (size + walkers) * (L // 8 + 32), f"A sample of {size:,} classifiers")
        keys = sample_keys(space, Walk(size, walkers, steps, height, chance, seed), rays=rays)
        rows = HeldRows(space.errors_of(keys), L)
    sample = ErrorMatrix(rows, f"walk sample of {space.name}", space.objects)
    sample.scheme = space.scheme
    note = (
        "These classifiers are a random walk's sample. No result on them bounds the whole family."
    )
    return sample.with_notes(*space.notes).as_part(note)
