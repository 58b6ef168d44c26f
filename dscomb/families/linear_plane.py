"""All linear classifiers of points on a line or in a plane, as flips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from dscomb.data.cells import show
from dscomb.data.routes import Goal, OwnLaw, Route
from dscomb.data.rows import BitRows, Block, hold, smaller_encoding
from dscomb.data.tasks import Lazy, compute, constant, spans, task
from dscomb.families.linear_points import Points
from dscomb.kernels.bits import pack
from dscomb.kernels.flips import Flips, walk
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.plane_sweep import (
    COORDINATE_BITS,
    FEWEST_ERRORS,
    N_FLIPS,
    N_ROWS,
    Plane,
    count_sets,
    list_walls,
    trace_sets,
)
from dscomb.kernels.wall_links import inferiority_from_walls, look_up
from dscomb.methods.graph_parts import Links
from dscomb.methods.rule_sets import cuts_by_weight

Listing = tuple[BitRows, OwnLaw | None]

_CHUNK_FLIPS = 2**20
_MOST_COPIES = 64  # of a point; so many layers are held to find inferiority from the walls
_TASK_STEPS, _LIGHT_STEPS = 2**19, 2**16


def _as_whole(column: Floats, name: object) -> Integers:
    _, exponent = np.frexp(np.abs(column).max())
    whole: Integers = np.ldexp(column, COORDINATE_BITS - exponent).round().astype(np.int64)
    if len(np.unique(whole)) < len(np.unique(column)):
        raise ValueError(
            f"Column {show(name)} has values that differ by less than 1e-18 of its largest, which "
            "lines cannot tell apart. Round it, or take its logarithm."
        )
    return whole


@dataclass(frozen=True)
class _Turns:
    plane: Plane
    positives: Words
    sizes: Integers  # as `count_sets` gives them

    @cached_property
    def starts(self) -> Integers:
        return np.append(0, self.sizes[:, N_ROWS].cumsum())

    def flips(self, start: int, stop: int) -> Block:
        first = int(self.starts.searchsorted(start, "right")) - 1
        ends, objects = trace_sets(
            self.plane, first, int(self.starts.searchsorted(stop)), self.sizes
        )
        is_inside = np.zeros((1, len(self.plane.objects)), bool)
        is_inside[0, self.plane.objects[self.plane.starts[first] :]] = True
        whole, skipped = (
            Flips(pack(is_inside)[0] ^ self.positives, ends, objects),
            self.starts[first],
        )
        return whole[start - skipped + 1 : stop - skipped + 1]

    @property
    def fewest_errors(self) -> int:
        return int(self.sizes[:, FEWEST_ERRORS].min())

    def routes(self, goal: Goal) -> Sequence[Route]:
        return ()

    def _connect(self, seed: int = 0) -> Integers:
        _, hashes, errors, pairs, sites = list_walls(self.plane, self.sizes, seed)
        if (walls := look_up(hashes, pairs)) is None:
            return self._connect(seed + 1)
        del hashes, pairs
        sizes = np.diff(self.plane.starts)
        links = Links.from_edges(walls.compress((sizes == 1)[sites], 0), len(errors))
        return np.column_stack(
            [errors, *links, inferiority_from_walls(errors, walls, sites, sizes)]
        )

    def connections(self) -> Lazy[Integers] | None:
        is_heavy = np.diff(self.plane.starts).max() > _MOST_COPIES
        return None if is_heavy else task(_Turns._connect, constant(self))


def _in_order(points: Points, order: Integers) -> tuple[Integers, Integers]:
    """The objects of these sites in turn, and where each site starts among them."""
    objects = order.argsort()[points.sites].argsort(kind="stable").astype(np.int32)
    return objects, np.append(0, points.sizes[order].cumsum())


def in_plane(points: Points, features: pd.Index, ceiling: int) -> Listing | None:
    """None if no classifier has so few errors."""
    columns = map(_as_whole, points.coordinates.T, features, strict=True)
    whole, L = np.column_stack(list(columns)), len(points.sites)
    order, n_positives = np.lexsort(whole.T), int(points.is_positive.sum())
    plane = Plane(
        whole[order], points.gains[order], *_in_order(points, order), n_positives, ceiling
    )
    shared, n = constant(plane), len(order)
    counts = [task(count_sets, shared, *span) for span in spans(n, -(-_TASK_STEPS // n))]
    sizes = np.concatenate(compute(counts, "Turning lines", is_light=n * n < _LIGHT_STEPS))
    runs = cuts_by_weight(sizes[:, N_ROWS] + sizes[:, N_FLIPS], _CHUNK_FLIPS)
    chunks = [(int(sizes[i:j, N_ROWS].sum()), int(sizes[i:j, N_FLIPS].sum())) for i, j in runs]
    chunks = [chunk for chunk in chunks if chunk[0]]
    turns = _Turns(plane, pack(points.is_positive[None])[0], sizes)
    return (smaller_encoding(turns.flips, chunks, L), turns) if chunks else None


def on_line(points: Points, ceiling: int) -> Listing | None:
    """The sites turn positive one by one, and then negative in the same order."""
    objects, starts = _in_order(points, points.coordinates.sum(axis=1).argsort())
    L, positives = len(objects), pack(points.is_positive[None])[0]
    ends, objects = np.append(starts[:-1], starts[:-1] + L), np.tile(objects, 2)
    kept = np.flatnonzero(walk(Flips(positives, ends, objects)).errors <= ceiling)
    if not len(kept):
        return None
    # A step that passes a site twice would name its objects twice.
    cuts = [0, *np.flatnonzero(np.diff(ends[kept]) > L) + 1, len(kept)]
    runs = [Flips(positives, np.append(0, ends[kept[i:j]]), objects)[1:] for i, j in pairwise(cuts)]
    return smaller_encoding(hold(*runs), [(len(kept), 2 * L)], L), None
