"""Importance sampling within a task: weighted draws at or above a level, and pilots that tell how
many it takes. Levels are numerators of overfitting. docs/rare-events.md has the proof.
"""

import math
from collections.abc import Callable, Iterator
from operator import add
from typing import NamedTuple

import numpy as np

from dscomb.data.rows import Span
from dscomb.data.tasks import spans
from dscomb.kernels.grouped_masks import grouped_masks
from dscomb.kernels.hashing import stream_key
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.sampling import random_masks
from dscomb.methods.importance_census import Census, Columns
from dscomb.methods.importance_duels import Duels, arrange_duels
from dscomb.methods.picking import pick_in_runs
from dscomb.methods.selection import Job
from dscomb.results.law import Scale, Statistic
from dscomb.results.search import bracket
from dscomb.results.weighted_law import Outcomes, add_outcomes

TARGET = 0.02  # the relative standard error of Q
_USELESS = 0.1  # one that is not worth the longest run
_PILOT_HITS, _FIRST_TRIES = 100, 1024
_PILOT_EFFORT, _MOST_EFFORT = 2, 50  # draws for a level, for each uniform one
_REMOTE_EFFORT = 1 / 8
_TRIES_A_DRAW = 64  # that count as much towards those limits
_TRIES = 2**14  # at a time
_BATCH_COST = 2**12
_QUANTILE_ROOM = 3  # a band starts where Q is this many times eta, lest a pilot's error matter


class Band(NamedTuple):
    """What a pilot has found for a level."""

    floor: int
    duels: Duels
    log_q: float = -math.inf
    n_tries: int = 0
    batch: int = 1  # tries in a task
    is_precise: bool = True

    @property
    def log_unit(self) -> float:
        """The weight of a draw on which one duel alone is won."""
        return self.duels.log_total - math.log(max(self.n_tries, 1))


class _Pilot(NamedTuple):
    n_tries: int
    cost: float  # in draws
    total: float  # of the hits' weights, in units
    squares: float

    @property
    def log_share(self) -> float:
        """An estimate of Q over the total of the caps."""
        return math.log(self.total / self.n_tries) if self.total else -math.inf


class Sampler(NamedTuple):
    job: Job  # its partitions are the uniform ones
    matrix: Columns
    census: Census
    n_masks: int  # held at a time

    @property
    def _scale(self) -> Scale:
        return Statistic.OVERFITTING.scale(self.job.n_objects, self.job.train_size)

    def _rng(self, level: int, *purpose: int) -> np.random.Generator:
        sizes = self.job.n_objects, self.job.train_size, level + 2 * self._scale.denominator
        return np.random.default_rng(int(stream_key(self.job.seed, *sizes, *purpose)))

    def _outcomes(
        self, masks: Words, first: int, levels: Span, weigh: Callable[[Words], Floats]
    ) -> tuple[Integers, Floats]:
        """The cells and weights of the picks that overfit by a level within this span."""
        picks = pick_in_runs(self.job, masks, first, self.matrix.reader, self.matrix.runs).picks
        m, s, (slope, drop, _) = picks.errors, picks.train_errors, self._scale
        found = slope * m - drop * s
        is_hit = (levels[0] <= found) & (found < levels[1])
        return (m * (self.job.n_objects + 1) + s)[is_hit], weigh(masks[is_hit])

    def _tries(self, duels: Duels, n_tries: int, rng: np.random.Generator) -> list[Integers]:
        l = self.job.train_size
        found = [duels.attempt(l, stop - start, rng) for start, stop in spans(n_tries, _TRIES)]
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    def _draws(
        self, duels: Duels, tries: list[Integers], levels: Span, rng: np.random.Generator
    ) -> Iterator[tuple[Integers, Floats]]:
        def weigh(masks: Words) -> Floats:
            won = duels.count_won(self.matrix, masks)
            return (won > 0) / np.maximum(won, 1)

        key, first = rng.integers(2**62, size=2).tolist()
        for start, stop in spans(len(tries[0]), self.n_masks):
            a, counts = (column[start:stop] for column in tries)
            pairs = self.matrix.vectors(duels.columns[a]), duels.rivals[duels.rival[a]]
            masks = grouped_masks(*pairs, counts, self.job.n_objects, key, first + start)
            yield self._outcomes(masks, first + start, levels, weigh)

    def uniform(self, batch: Span, ceiling: int) -> tuple[Outcomes, int]:
        """The outcomes below the `ceiling`, on a run of the usual random partitions."""
        job, found = self.job, []
        for start, stop in spans(batch[1] - batch[0], self.n_masks):
            start, stop = batch[0] + start, batch[0] + stop
            masks = random_masks(job.n_objects, job.train_size, job.seed, start, stop)
            levels = -self._scale.denominator, ceiling
            found.append(self._outcomes(masks, start, levels, lambda hits: np.ones(len(hits))))
        return _tally(found, -math.log(job.n_partitions)), batch[1] - batch[0]

    def draw(self, band: Band, batch: Span, ceiling: int) -> tuple[Outcomes, int]:
        """The outcomes from the band's floor up to the `ceiling`, and the partitions drawn."""
        rng = self._rng(band.floor, 1, batch[0])
        tries = self._tries(band.duels, batch[1] - batch[0], rng)
        found = list(self._draws(band.duels, tries, (band.floor, ceiling), rng))
        return _tally(found, band.log_unit), len(tries[0])

    def _duels(self, level: int) -> Duels:
        return arrange_duels(self.job, self.matrix, self.census, level, self._rng(level, 2))

    def _pilot(self, level: int, duels: Duels, effort: float) -> _Pilot:
        """Draw until there are enough hits to plan the real run, or until that looks hopeless."""
        rng, pilot, step = self._rng(level, 0), _Pilot(0, 0, 0, 0), _FIRST_TRIES
        while pilot.total**2 <= _PILOT_HITS * pilot.squares and pilot.cost < _PILOT_EFFORT * effort:
            tries = self._tries(duels, step, rng)
            found = self._draws(duels, tries, (level, self._scale.denominator + 1), rng)
            weights = np.concatenate([[], *(weights for _, weights in found)])
            cost = len(tries[0]) + step / _TRIES_A_DRAW
            more = step, cost, weights.sum(), (weights**2).sum()
            pilot = _Pilot(*map(add, pilot, more, strict=True))
            step = pilot.n_tries
        return pilot

    def band(self, level: int, log_remote: float = -math.inf) -> Band:
        """If Q is proved to be below `log_remote`, a rough estimate will do."""
        duels = self._duels(level)
        if duels.log_total == -math.inf:
            return Band(level, duels)
        is_remote = duels.log_total < log_remote
        effort = self.job.n_partitions * (_REMOTE_EFFORT if is_remote else 1)
        n_tries, cost, total, squares = pilot = self._pilot(level, duels, effort)
        growth = math.inf
        if total:  # at which the variance, with one more draw of weight 1, meets the target
            spread = squares / (2 * (TARGET * total) ** 2)
            growth = spread + math.hypot(spread, 1 / (TARGET * total))
        most = _MOST_EFFORT * effort / cost
        is_worthwhile = not is_remote and growth < most * (_USELESS / TARGET) ** 2
        wanted = math.ceil(min(growth, most) * n_tries) if is_worthwhile else n_tries
        batch = math.ceil(_BATCH_COST * n_tries / cost)
        is_precise = is_worthwhile and growth <= most
        return Band(level, duels, duels.log_total + pilot.log_share, wanted, batch, is_precise)

    def around_quantile(self, eta: float) -> list[Band]:
        """Two bands that start just below epsilon(eta), found by a search over pilots."""
        L, l, top = self.job.n_objects, self.job.train_size, self._scale.denominator
        log_mass, rate = math.log(_QUANTILE_ROOM * eta), (self.census.errors.min() + 0.5) / (L + 1)
        spread = top * math.sqrt(rate * (1 - rate) * (1 / l + 1 / (L - l)))
        deviations = math.sqrt(-2 * log_mass)

        def log_tail(index: int) -> float:
            duels = self._duels(index - top)
            if duels.log_total <= log_mass:
                return duels.log_total
            return (
                duels.log_total + self._pilot(index - top, duels, self.job.n_partitions).log_share
            )

        known = {0: 0.0, 2 * top + 1: -math.inf}
        for guess in (1, 2):  # that spare the search the far tail
            index = top + min(round(guess * deviations * spread), top)
            known[index] = log_tail(index)
            if known[index] <= log_mass:
                break
        ends = bracket(log_tail, log_mass, known, math.ceil(spread / deviations))[:2]
        return [self.band(index - top) for index in ends]


def _tally(found: list[tuple[Integers, Floats]], log_unit: float) -> Outcomes:
    cells = np.concatenate([np.empty(0, np.int64), *(cells for cells, _ in found)])
    weights = np.concatenate([[], *(weights for _, weights in found)])
    logs = np.log(weights[weights > 0]) + log_unit
    return add_outcomes(Outcomes(cells[weights > 0], logs[:, None] * [1, 2]))
