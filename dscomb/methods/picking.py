"""A learner's picks on a list of partitions, as a graph of tiles: classifiers by partitions."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, starmap
from typing import Any, NamedTuple

from dscomb.data.checkpoint import Records
from dscomb.data.partitions import Partitions
from dscomb.data.rows import BitRows, Block, Reader, Span, read_packed
from dscomb.data.tasks import Lazy, reduce_tree, spans, task
from dscomb.kernels.bits import count_common, count_ones
from dscomb.kernels.dense import shortlist
from dscomb.kernels.flips import Flips
from dscomb.kernels.jit import Integers, Words
from dscomb.methods.candidates import prepare
from dscomb.methods.selection import Candidates, Job, Learner, Picks, best_picks, no_picks, pick
from dscomb.methods.tiling import choose_tiling, fitting_partitions

_FEW_PARTITIONS = 512  # preparing a classifier costs as much as counting it on this many


class Tile(NamedTuple):
    picks: Picks
    fewest_errors: int
    yardstick_errors: Integers | None = None  # in train


class Boiler[T](NamedTuple):
    """How the picks on a run of partitions are boiled down before they travel."""

    finish: Callable[[Job, Tile], T]
    join: Callable[..., T]  # consecutive runs


def _tile(job: Job, masks: Words, first: int, runs: Iterable[Candidates]) -> Tile:
    picks, fewest = no_picks(job, masks), job.n_objects
    for candidates in runs:
        picks = pick(job, candidates, masks, first, picks)
        fewest = min(fewest, candidates.fewest_errors)
        del candidates  # before the next run is read
    if job.yardstick is None:
        return Tile(picks, fewest)
    return Tile(picks, fewest, count_common(masks, job.yardstick))


def _prepare(job: Job, reader: Reader, run: Span) -> list[Candidates]:
    return prepare(reader(*run), job)


def _pick_prepared[T](
    job: Job, partitions: Reader, batch: Span, boiler: Boiler[T], *runs: list[Candidates]
) -> T:
    size, found = fitting_partitions(job.n_objects), []  # a few at a time stay in the cache
    for start in range(*batch, size):
        masks = read_packed(partitions, start, min(start + size, batch[1]))
        found.append(boiler.finish(job, _tile(job, masks, start, chain(*runs))))
    return boiler.join(*found)


def pick_in_runs(job: Job, masks: Words, first: int, reader: Reader, runs: Sequence[Span]) -> Tile:
    """The picks on partitions numbered from `first`, among classifiers that are read run by run."""

    def candidates(block: Block) -> list[Candidates]:
        if len(masks) < _FEW_PARTITIONS < len(block) and not isinstance(block, Flips):
            slopes = count_ones(masks) * (job.learner == "discrepancy")
            block = block[shortlist(block, masks, job.n_objects, slopes)]
        return prepare(block, job._replace(n_partitions=len(masks)))

    return _tile(job, masks, first, chain.from_iterable(map(candidates, starmap(reader, runs))))


def _pick_streaming(
    job: Job, partitions: Reader, batch: Span, reader: Reader, runs: Sequence[Span]
) -> Tile:
    return pick_in_runs(job, read_packed(partitions, *batch), batch[0], reader, runs)


def _merge_tiles(*tiles: Tile) -> Tile:
    picks, fewest = best_picks(*(t.picks for t in tiles)), min(t.fewest_errors for t in tiles)
    return Tile(picks, fewest, tiles[0].yardstick_errors)


def _rebuild_tile(plain: tuple[Any, int]) -> Tile:
    return Tile(Picks(*plain[0]), plain[1])


def job_for(
    partitions: Partitions, learner: Learner, seed: int, yardstick: Words | None = None
) -> Job:
    (N, L), sizes = partitions.shape, partitions.train_sizes
    return Job(learner, seed, L, N, min(sizes), len(sizes) > 1, yardstick)


class Picker:
    """Plans the learner's picks, batch by batch.

    Attributes
    ----------
    subject : all that the picks depend on
    """

    def __init__(
        self,
        rows: BitRows,
        partitions: Partitions,
        learner: Learner,
        seed: int,
        yardstick: Words | None = None,
    ) -> None:
        self._masks, self._job = (
            partitions.bits.reader,
            job_for(partitions, learner, seed, yardstick),
        )
        self.subject = rows, partitions.bits, learner, seed if learner == "random" else 0
        self.tiling = runs, _, stretch = choose_tiling(rows, partitions.bits)
        self._reader = rows.rereader if len(runs) == 1 else rows.reader  # others may share it
        self._ready = [] if stretch else [task(_prepare, self._job, self._reader, r) for r in runs]

    def plan[T](self, batch: Span, boiler: Boiler[T], tiles: Records) -> Lazy[T]:
        """If the batch takes several tiles, each is saved under its partitions and classifiers."""
        job, (runs, _, stretch) = self._job, self.tiling
        if stretch is None:
            return task(_pick_prepared, job, self._masks, batch, boiler, *self._ready)
        parts = []
        for start, stop in spans(len(runs), stretch):
            tile = task(_pick_streaming, job, self._masks, batch, self._reader, runs[start:stop])
            index = *batch, runs[start][0], runs[stop - 1][1]
            parts.append(tiles.saved(index, tile, _rebuild_tile) if stretch < len(runs) else tile)
        return task(boiler.finish, job, reduce_tree(_merge_tiles, parts))
