"""The SC-graph of classifiers that are flips, in time close to linear."""

from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import in_drafts
from dscomb.data.rows import BitRows, read_block
from dscomb.data.tasks import task
from dscomb.kernels.atlas import Atlas, survey
from dscomb.kernels.flip_subsets import (
    Choice,
    Flags,
    choose,
    differing_objects,
    find_inferiority,
    relate,
)
from dscomb.kernels.flips import Flips, walk
from dscomb.kernels.jit import Integers
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices, are_first

_SLICE_ROWS = 2**17
_MOST_SLICES = 2**8


class _Surveyed(NamedTuple):
    atlas: Atlas
    columns: Integers  # of its rows
    every: Choice

    def share(self, index: int, n_slices: int) -> list[int]:
        """The first block of a slice, and of the next."""
        return [(len(self.atlas.blocks) - 1) * i // n_slices for i in (index, index + 1)]


def _survey(flips: Flips) -> _Surveyed:
    walked = walk(flips)
    atlas = survey(walked)
    return _Surveyed(atlas, walked.rows, choose(atlas, np.ones(len(walked.rows), bool)))


def _relate(surveyed: _Surveyed, index: int, n_slices: int) -> tuple[Numbers, Numbers]:
    return relate(surveyed.atlas, surveyed.every, *surveyed.share(index, n_slices))


def _twins(*slices: tuple[Numbers, Numbers]) -> Numbers:
    return np.concatenate([twins for twins, _ in slices])


def _vertices(surveyed: _Surveyed, twins: Numbers, n_columns: int) -> Vertices:
    return Vertices.merge(surveyed.atlas.errors, twins, surveyed.columns, n_columns)


def _pairs(is_first: Flags, *slices: tuple[Numbers, Numbers]) -> Numbers:
    """The edges, between rows."""
    return np.concatenate([np.compress(is_first[pairs[:, 0]], pairs, 0) for _, pairs in slices])


def _edges(surveyed: _Surveyed, is_first: Flags, pairs: Numbers) -> Numbers:
    ends = is_first.cumsum(dtype=np.int32)[pairs] - 1
    return np.column_stack([ends, differing_objects(surveyed.atlas, pairs)])


def _link(is_first: Flags, pairs: Numbers) -> Links:
    return Links(*(counts[is_first] for counts in Links.from_edges(pairs, len(is_first))))


def _roots(surveyed: _Surveyed, is_first: Flags, links: Links) -> Choice:
    roots = is_first.copy()
    roots[is_first] = links.down == 0
    # Tied values make steps of several objects, which are no edges. Yet they may only add errors.
    rises, steps = np.diff(surveyed.atlas.errors), np.diff(surveyed.atlas.bounds[1:])
    roots[1:] &= rises != steps
    roots[:-1] &= rises != -steps
    return choose(surveyed.atlas, roots)


def _inferiority(surveyed: _Surveyed, roots: Choice, index: int, n_slices: int) -> Numbers:
    return find_inferiority(surveyed.atlas, roots, *surveyed.share(index, n_slices))


def _of_vertices(is_first: Flags, *slices: Numbers) -> Numbers:
    return np.concatenate(slices)[is_first]


def plan_from_flips(rows: BitRows) -> GraphPlan:
    surveyed = task(_survey, task(read_block, rows.rereader, 0, rows.n_rows))
    n_slices = min(-(-rows.n_rows // min(_SLICE_ROWS, rows.row_limit)), _MOST_SLICES)
    related = [task(_relate, surveyed, index, n_slices) for index in range(n_slices)]
    related = in_drafts(related, "relations", rows)
    twins = task(_twins, *related)
    vertices, is_first = task(_vertices, surveyed, twins, rows.n_rows), task(are_first, twins)
    pairs = task(_pairs, is_first, *related)
    edges, links = task(_edges, surveyed, is_first, pairs), task(_link, is_first, pairs)
    roots = task(_roots, surveyed, is_first, links)
    slices = [task(_inferiority, surveyed, roots, index, n_slices) for index in range(n_slices)]
    slices = in_drafts(slices, "roots", rows)
    return GraphPlan(vertices, edges, links, task(_of_vertices, is_first, *slices))
