"""The exact law on a direct chain, along which no object changes twice, and with its negations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_sh_legendre

from dscomb.data.routes import Goal, Route
from dscomb.data.tasks import Lazy, constant, reduce_tree, task
from dscomb.kernels.bits import count_ones
from dscomb.kernels.chain_walks import Steps, walk_chain, walk_cycle
from dscomb.kernels.jit import Floats, Integers, Words, plain
from dscomb.kernels.log_tables import log_binomials, logarithm
from dscomb.methods.exact_core import log_lead_caps, n_tasks, order_of, window
from dscomb.results.exact_law import ExactLaw, add_exact_laws

_CELL_SECONDS, _ROW_SECONDS = 4e-11, 6.5e-9  # for each object that a walk passes
_LOOSENESS = 8  # most walks end early, and most cells are dropped well below the threshold
_UNDERFLOW = 1e-300
_MOST_OBJECTS = 50_000  # that change: a task then takes up to 1 GB
_HOPELESS_SECONDS = 1e8  # beyond which memory is not the obstacle


@dataclass(frozen=True)
class Chain:
    """Distinct classifiers in their order, with the objects changed since the first one.

    A cycle has the chain's negations after it, and so ends one step before its start.
    """

    n_objects: int
    errors: Integers
    positions: Integers
    is_cycle: bool

    @classmethod
    def of_thresholds(cls, positives: Integers, sizes: Integers, both_directions: bool) -> Chain:
        """The stumps of one feature, from the positives and all objects at each rising value."""
        L, positions = int(sizes.sum()), np.append(0, sizes.cumsum())
        errors = L - int(positives.sum()) + np.append(0, (2 * positives - sizes).cumsum())
        if not both_directions:
            return cls(L, errors, positions, False)
        errors, positions = errors[:-1], positions[:-1]
        return cls(L, np.append(errors, L - errors), np.append(positions, L + positions), True)

    @property
    def fewest_errors(self) -> int:
        return int(self.errors.min())

    def changes(self) -> tuple[Integers, Integers]:
        """For each step, the objects that become wrong and those that become right."""
        n_steps = len(self.errors) - (not self.is_cycle)
        sizes = np.diff(self.positions, append=2 * self.n_objects)[:n_steps]
        ups = (sizes + np.diff(self.errors, append=self.errors[0])[:n_steps]) // 2
        return ups, sizes - ups

    def routes(self, goal: Goal) -> Sequence[Route]:
        walks = Walks.of(self, goal)
        name = "walks along the chain" + " and its negations" * walks.chain.is_cycle
        return [Route(name, walks.seconds(), walks.plan)]


def _in_line(words: Words, distances: Integers) -> Integers | None:
    """The order of these vectors, if each lies between the last one and the farthest."""
    order = distances.argsort()
    steps = count_ones(words[order[1:]] ^ words[order[:-1]])
    return order if np.array_equal(steps, np.diff(distances[order])) else None


def find_chain(words: Words, L: int) -> Chain | None:
    """The chain or cycle that these distinct vectors form in some order, if any."""
    if len(words) > 2 * L:
        return None
    errors, changes = count_ones(words), words ^ words[0]
    from_first = count_ones(changes)
    from_end = count_ones(words ^ words[from_first.argmax()])
    if (order := _in_line(words, from_end)) is not None:
        return Chain(L, errors[order], from_end[order], False)
    # A cycle has two ways to the negation of its first vector, and each step lies on just one.
    is_ahead = (changes & changes[1 + from_first[1:].argmin()]).any(axis=1)
    ahead, behind = np.flatnonzero(is_ahead), np.flatnonzero(~is_ahead)
    if len(ahead) != len(behind) or (order := _in_line(words[ahead], from_first[ahead])) is None:
        return None
    ahead, behind = ahead[order], behind[np.argsort(-from_first[behind])]
    if (count_ones(words[ahead] ^ words[behind]) < L).any():
        return None
    order = np.append(ahead, behind)
    positions = np.append(from_first[ahead], L + from_first[ahead]) - from_first[ahead[0]]
    return Chain(L, errors[order], positions, True)


def _contenders(chain: Chain, goal: Goal) -> tuple[Integers, float]:
    """Those that may well beat the best classifier, and a cap on the chance that another does."""
    (unit, offsets), best = order_of(goal, chain.errors), chain.errors.argmin()
    if not goal.tolerance:
        return np.arange(len(offsets)), 0.0
    apart = np.abs(chain.positions - chain.positions[best])
    apart = np.minimum(apart, 2 * chain.n_objects - apart)
    own = (apart + chain.errors - chain.errors[best]) // 2
    logs = log_lead_caps(
        goal.n_objects, goal.train_size, own, apart - own, (offsets[best] - offsets) // unit
    )
    order = logs.argsort()
    totals = np.exp(logs[order]).cumsum() + _UNDERFLOW
    n_dropped = int(totals.searchsorted(goal.tolerance / 4))
    return np.sort(order[n_dropped:]), float(totals[n_dropped - 1]) if n_dropped else 0.0


def _stretch(chain: Chain, kept: Integers) -> tuple[Chain, Integers]:
    """The shortest piece that has these classifiers, and their places in it."""
    L, positions, start, stop = chain.n_objects, chain.positions, kept[0], kept[-1] + 1
    if chain.is_cycle:
        gaps = np.diff(positions[kept], append=positions[kept[0]] + 2 * L)
        if gaps.max() < L:
            return chain, kept
        start, last = kept[(gaps.argmax() + 1) % len(kept)], kept[gaps.argmax()]
        stop = start + (last - start) % len(positions) + 1
    piece = np.arange(start, stop) % len(positions)
    shifted = (positions[piece] - positions[start]) % (2 * L)
    return Chain(L, chain.errors[piece], shifted, False), (kept - start) % len(positions)


@cache
def _gauss_nodes(count: int) -> list[list[float]]:
    return list(np.transpose(roots_sh_legendre(count)).tolist())


class Walks(NamedTuple):
    goal: Goal
    chain: Chain
    candidates: Integers
    lost: float

    @classmethod
    def of(cls, chain: Chain, goal: Goal) -> Walks:
        kept, lost = _contenders(chain, goal)
        return cls(goal, *_stretch(chain, kept), lost)

    @property
    def _n_changed(self) -> int:
        return self.goal.n_objects if self.chain.is_cycle else int(self.chain.positions[-1])

    @property
    def _n_tie_weights(self) -> tuple[int, bool]:
        """A tie among n counts 1 / n, which is the integral of z ** (n - 1). This is the number of
        Gauss's nodes to take, and whether they are exact. Fewer only lose mass.
        """
        (L, l, learner, tolerance), exact = self.goal, (len(self.chain.errors) + 1) // 2
        if learner != "random":
            return 1, True
        # They miss z ** n by about exp(-4 nodes ** 2 / n), and ties are about geometric.
        enough = -math.log(tolerance) * L / math.sqrt(8 * l * (L - l)) + 2 if tolerance else exact
        return min(exact, int(enough)), exact <= enough

    def _width(self, n: Floats | float) -> Floats:
        """About how many train counts of so many objects are kept."""
        L, l, _, tolerance = self.goal
        depth = 10 - math.log(max(tolerance, _UNDERFLOW))
        return 1 + np.minimum(
            np.minimum(n, min(l, L - l)), np.sqrt(8 * depth * n * l * (L - l)) / L + depth / 8
        )

    def _n_walks(self) -> float:
        per_candidate = self._width(self.goal.n_objects / 4) / 2 if self.chain.is_cycle else 1
        return float(len(self.candidates) * per_candidate)

    def seconds(self) -> float:
        n, L = self._n_changed, self.goal.n_objects
        width = float(self._width(n / 8 if self.chain.is_cycle else n / 5))
        walk = n * (width**2 / 2 * _CELL_SECONDS + (width + 5) * _ROW_SECONDS)
        fixed = float(self._width((L - n) / 2))
        walk += 0 if self.chain.is_cycle else (fixed + width) * width**2 * 10 * _CELL_SECONDS
        total = self._n_walks() * self._n_tie_weights[0] * walk
        return math.inf if n > _MOST_OBJECTS and total < _HOPELESS_SECONDS else total

    def _steps(self, log_whole: float) -> Steps:
        (L, l, _, tolerance), errors = self.goal, self.chain.errors
        n_dropped = (
            self._n_walks() * (self._n_changed + 1) * float(self._width(self._n_changed / 4))
        )
        negligible = max(_LOOSENESS * tolerance * math.exp(log_whole) / n_dropped, _UNDERFLOW)
        unit, offsets = order_of(self.goal, errors)
        arrays = (plain(each, np.int64) for each in (*self.chain.changes(), errors, offsets))
        return Steps._make([*arrays, int(unit), L, l, 1.0, negligible])

    def _fixed(self) -> tuple[tuple[Floats, Floats, int], int, float]:
        """Of the objects that never change: what a walk needs, the least train errors, the loss."""
        (L, l, _, _), n_wrong = self.goal, int(self.chain.errors[0] - self.chain.changes()[1].sum())
        n_right = L - self._n_changed - n_wrong
        (wrong, lost), (right, more) = (window(self.goal, n, 1 / 8) for n in (n_wrong, n_right))
        chances = (
            np.exp(log_binomials(n_wrong, wrong, l, L)),
            np.exp(log_binomials(n_right, right, l, L)),
        )
        return (*chances, l - wrong[0] - right[0]), wrong[0], lost + more

    def law(self, part: int = 0, n_parts: int = 1) -> ExactLaw:
        """The mass of every `n_parts`-th candidate."""
        (L, l, _, _), candidates = self.goal, plain(self.candidates[part::n_parts], np.int64)
        layers, rows = np.unique(self.chain.errors[candidates], return_inverse=True)
        walk: Callable[..., float] = walk_cycle if self.chain.is_cycle else walk_chain
        fixed, first, lost = ((), 0, 0.0) if self.chain.is_cycle else self._fixed()
        table = np.zeros((len(layers), self._n_changed + (len(fixed[0]) if fixed else 1)))
        log_whole, dropped = float(log_binomials(L, l, l, L)), 0.0
        steps, rows = self._steps(log_whole), plain(rows, np.int64)
        for tie, weight in _gauss_nodes(self._n_tie_weights[0]):
            found = np.zeros_like(table)
            dropped += weight * walk(steps._replace(tie=tie), candidates, rows, *fixed, found)
            table += weight * found
        lost = dropped / math.exp(log_whole) + (0 if part else self.lost + lost)
        return ExactLaw.from_rows(L, l, layers, np.array(first), logarithm(table) - log_whole, lost)

    def plan(self) -> Lazy[ExactLaw]:
        n_parts, walks = n_tasks(self.seconds(), len(self.candidates)), constant(self)
        law = reduce_tree(
            add_exact_laws, [task(Walks.law, walks, i, n_parts) for i in range(n_parts)]
        )
        return law if self._n_tie_weights[1] else task(_with_shortfall, law)


def _with_shortfall(law: ExactLaw) -> ExactLaw:
    """Too few nodes lose mass that only the total tells of."""
    return replace(law, lost=law.lost + max(0, 1 - float(np.exp(law.log_masses).sum())))
