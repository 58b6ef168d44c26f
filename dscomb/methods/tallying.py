"""A learner's law over a list of partitions, added up in rounds and resumed from a checkpoint."""

from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.checkpoint import records
from dscomb.data.partitions import Partitions
from dscomb.data.rows import BitRows
from dscomb.data.tasks import Lazy, constant, reduce_tree
from dscomb.methods.picking import Boiler, Picker, Tile
from dscomb.methods.selection import Job, Learner
from dscomb.results.cell_law import CellLaw, add_laws


class Tally(NamedTuple):
    law: CellLaw
    fewest_errors: int


def _tally(job: Job, tile: Tile) -> Tally:
    (_, _, m, s, sizes), L = tile.picks, job.n_objects
    if not job.sizes_vary:
        return Tally(CellLaw.count(L, job.train_size, m, s), tile.fewest_errors)
    laws = (CellLaw.count(L, l, m[sizes == l], s[sizes == l]) for l in np.unique(sizes).tolist())
    return Tally(add_laws(*laws), tile.fewest_errors)


def add_tallies(*tallies: Tally) -> Tally:
    return Tally(add_laws(*(tally.law for tally in tallies)), tallies[0].fewest_errors)


def _rebuild(plain: tuple[Any, int]) -> Tally:
    return Tally(CellLaw(*plain[0]), plain[1])


_TALLYING = Boiler(_tally, add_tallies)


class Tallier:
    """Each round extends the tally of the first `n_done` partitions.

    A checkpoint keeps the total that a call ends with. Until then it keeps the tally so far, and
    the batches and tiles of the round under way. Counts add exactly, so any mix gives one result.
    """

    def __init__(
        self,
        rows: BitRows,
        partitions: Partitions,
        learner: Learner,
        seed: int,
        start: tuple[int, Tally] | None = None,
    ) -> None:
        self._picker, self._n_wanted = Picker(rows, partitions, learner, seed), len(partitions)
        self._totals, self._batches, self._tiles = (
            records(kind, *self._picker.subject) for kind in ("total", "batch", "tile")
        )
        self.n_done, self._so_far = (start[0], [constant(start[1])]) if start else (0, [])
        if self._saved_spans().get(0, 0) > self.n_done:
            self.n_done, self._so_far = 0, []

    def _saved_spans(self) -> dict[int, int]:
        """The furthest stop from each start."""
        found = sorted(self._totals.known | self._batches.known)
        return {start: stop for start, stop in found if stop <= self._n_wanted}

    @property
    def tiles_left(self) -> int:
        return self._picker.tiling.n_tiles(self._n_wanted - self.n_done)

    def plan_round(self, room: int) -> tuple[Lazy[Tally], int]:
        """The tally after about `room` more tiles at most, and the room that is left."""
        parts, saved, tiling = list(self._so_far), self._saved_spans(), self._picker.tiling
        edges = [*saved, self._n_wanted]
        while (start := self.n_done) < self._n_wanted and room > 0:
            if stop := saved.get(start, 0):
                source = self._totals if (start, stop) in self._totals.known else self._batches
                parts.append(source.load((start, stop), _rebuild))
            else:
                stop = min(start + tiling.batch, edges[bisect_right(edges, start)])
                batch = self._picker.plan((start, stop), _TALLYING, self._tiles)
                is_all = stop - start == self._n_wanted  # and so is saved as the total
                parts.append(batch if is_all else self._batches.saved((start, stop), batch))
            self.n_done, room = stop, room - tiling.n_tiles(1)
        whole = self._batches if self.tiles_left else self._totals
        return whole.saved((0, self.n_done), reduce_tree(add_tallies, parts), _rebuild), room

    def accept(self, tally: Tally) -> None:
        """Take the round's outcome, which makes the records of its parts obsolete."""
        self._so_far, kept = [constant(tally)], (0, self.n_done) if self.tiles_left else None
        for parts in (self._batches, self._tiles):
            parts.forget(lambda index: index[1] <= self.n_done and index != kept)
