"""Importance sampling as three graphs: a census, a pilot for each level, and the real draws."""

import math
from collections.abc import Mapping, Sequence
from operator import or_
from typing import Literal, get_args

import xarray as xr

from dscomb.data.memory import check_memory, n_threads, task_bytes
from dscomb.data.partitions import Partitions
from dscomb.data.tasks import Lazy, compute, constant, reduce_tree, spans, task
from dscomb.methods.importance_bands import TARGET, Band, Sampler
from dscomb.methods.importance_census import Census, Columns, plan_census
from dscomb.methods.problem import Problem
from dscomb.methods.selection import Job
from dscomb.methods.solving import Question, label
from dscomb.methods.tiling import fitting_partitions
from dscomb.results.grid import Grid, Outline, default_eps
from dscomb.results.law import Measures, Statistic, least_numerators
from dscomb.results.measures import plan_measures
from dscomb.results.weighted_intervals import weighted_intervals
from dscomb.results.weighted_law import Outcomes, WeightedLaw, add_outcomes

Sampling = Literal["uniform", "importance"]
SAMPLINGS: tuple[Sampling, ...] = get_args(Sampling)

_LEAST_UNIFORM, _UNIFORM_BATCH = 10_000, 2**12
_QUANTILE_HITS = 100  # among the uniform partitions, with which epsilon(eta) needs no band
_REMOTE = 1e-20  # the default grid reaches far below this Q, for the sake of R
_COPIES = 8  # a task's memory, in runs of classifiers or batches of masks
_CLASSIFIER_BYTES = 400  # in a pilot


def check_importance(partitions: int | Partitions, **others: object) -> None:
    if isinstance(partitions, Partitions):
        raise ValueError(
            'sampling="importance" draws its own partitions, so `partitions` must be a count.'
        )
    for name, value in others.items():
        if value is not None:
            raise ValueError(
                f'`{name}` does not work with sampling="importance", which draws until Q has a '
                f'relative error near {TARGET:.0%}. Leave it out, or use sampling="uniform".'
            )


def _choose_bands(n_uniform: int, *piloted: Band | list[Band]) -> list[Band]:
    """Those that do better than the draws below them would, by rising floors."""
    listed = (band for each in piloted for band in (each if isinstance(each, list) else [each]))
    chosen, log_unit = [], -math.log(n_uniform)
    for _, band in sorted({band.floor: band for band in listed}.items()):
        is_rare = band.log_q < -math.log1p(n_uniform * TARGET**2)
        if is_rare and log_unit > -math.inf and (band.is_precise or band.log_unit < log_unit):
            chosen.append(band)
            log_unit = band.log_unit
    return chosen


def _join(*batches: tuple[Outcomes, int]) -> tuple[Outcomes, int]:
    return add_outcomes(*(found for found, _ in batches)), sum(count for _, count in batches)


class _Run:
    """The plans for one problem."""

    def __init__(self, problem: Problem) -> None:
        rows, l = problem.errors.bits, problem.train_size
        L, D = problem.errors.shape
        check_memory(
            n_threads() * _CLASSIFIER_BYTES * D, f"Importance sampling among {D:,} classifiers"
        )
        self._n_uniform = max(len(problem.partitions), _LEAST_UNIFORM)
        self._job = Job(problem.learner, problem.seed, L, self._n_uniform, l, sizes_vary=False)
        self._top = Statistic.OVERFITTING.scale(L, l).denominator
        runs = rows.runs(task_bytes() // _COPIES)
        self._matrix = task(Columns, rows.rereader, runs, L)
        self.census = plan_census(rows.rereader, runs)

    def accept(self, census: Census) -> None:
        n_masks = fitting_partitions(self._job.n_objects, task_bytes() // _COPIES)
        self._sampler = task(Sampler, self._job, self._matrix, constant(census), n_masks)

    def plan_pilots(self, grid: Grid, log_remote: float) -> Lazy[list[Band]]:
        levels = sorted(set(least_numerators(grid.eps.thresholds, self._top)))
        etas = [eta for eta in grid.eta if eta * self._n_uniform < _QUANTILE_HITS]
        pilots = [task(Sampler.band, self._sampler, level, log_remote) for level in levels]
        searches = [task(Sampler.around_quantile, self._sampler, eta) for eta in etas]
        return task(_choose_bands, self._n_uniform, *pilots, *searches)

    def plan_draws(self, bands: Sequence[Band]) -> Lazy[tuple[Outcomes, int]]:
        ceilings = [*(band.floor for band in bands), self._top + 1]
        batches = [
            task(Sampler.uniform, self._sampler, batch, ceilings[0])
            for batch in spans(self._n_uniform, _UNIFORM_BATCH)
        ]
        for band, ceiling in zip(bands, ceilings[1:], strict=True):
            shared = constant(band)
            batches += [
                task(Sampler.draw, self._sampler, shared, batch, ceiling)
                for batch in spans(band.n_tries, band.batch)
            ]
        return reduce_tree(_join, batches)

    def plan_measures(
        self, bands: Sequence[Band], outcomes: Outcomes, grid: Grid
    ) -> Lazy[Measures]:
        floors = [-self._top, *(band.floor for band in bands)]
        units = [-math.log(self._n_uniform), *(band.log_unit for band in bands)]
        law = WeightedLaw(self._job.n_objects, self._job.train_size, outcomes, floors, units)
        return task(or_, plan_measures(law, grid), task(weighted_intervals, constant(law), grid))


def solve_by_importance(problems: Mapping[str, Problem], question: Question) -> xr.Dataset:
    each = list(problems.values())
    runs, outlines = [_Run(problem) for problem in each], []
    censuses = compute([run.census for run in runs], "Listing classifiers")
    for problem, run, census in zip(each, runs, censuses, strict=True):
        (L, D), fewest = problem.errors.shape, int(census.errors.min())
        outlines.append(Outline(L, problem.train_size, D, fewest))
        run.accept(census)
    grid = Grid(question.eps or default_eps(*outlines), question.eta)
    log_remote = -math.inf if question.eps else math.log(_REMOTE)
    bands = compute([run.plan_pilots(grid, log_remote) for run in runs], "Drawing pilots")
    drawn = compute(list(map(_Run.plan_draws, runs, bands, strict=True)), "Counting errors")
    sums = [
        run.plan_measures(chosen, outcomes, grid)
        for run, chosen, (outcomes, _) in zip(runs, bands, drawn, strict=True)
    ]
    pairs = [(problem, "mc") for problem in each]
    measures = dict(zip(pairs, compute(sums, "Summing tails", is_light=True), strict=True))
    result = label(problems, ["mc"], measures, grid)
    return result.assign_attrs(sampling="importance", partitions=str(sum(n for _, n in drawn)))
