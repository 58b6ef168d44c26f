"""The SC-graph of packed classifiers, with two runs of them in a task's memory at a time.

One pass summarises each classifier. A pair of runs is read again only if the summaries leave it
possible that a classifier of one is equal to, or below, a classifier of the other.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import in_drafts
from dscomb.data.memory import budget, task_bytes
from dscomb.data.rows import BitRows, Reader, Span, read_packed
from dscomb.data.tasks import constant, task
from dscomb.kernels.bits import count_ones, merge_equal, n_words
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.subsets import Queries, Stack, any_below, find_edges, intersect_below, stack
from dscomb.methods.candidates import sort_by_errors
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices, are_first

_SLICE_PAIRS, _LONG_SLICE_PAIRS = 2**28, 2**34  # the latter take about a second
_WANTED_SLICES, _MOST_SLICES = 64, 2**14
_SLICE_ROWS = 2**11  # at least: each slice lays out for itself what may lie below it
_RUN_COPIES = 6  # in a task: two runs, one again in lanes and one as cores, and what reading takes
_SKETCH_WORDS = 64


class _Summary(NamedTuple):
    """By column."""

    errors: Integers
    twins: Integers  # the first equal column of the same run
    fingerprints: Words
    sketches: Words  # a few of its words


class _Shelf(NamedTuple):
    """Some vertices of one run, by rising errors."""

    run: Span
    vertices: Integers
    errors: Numbers
    sketches: Stack  # its rows are their positions in the run


class _Slice(NamedTuple):
    """One of several parts of one run's shelf."""

    run: int
    part: int
    n_parts: int


def _summarise(reader: Reader, run: Span, sample: Integers) -> _Summary:
    words = read_packed(reader, *run)
    twins, fingerprints = merge_equal(words)
    return _Summary(count_ones(words), twins + run[0], fingerprints, words.take(sample, axis=1))


def _join(*summaries: _Summary) -> _Summary:
    return _Summary(*map(np.concatenate, zip(*summaries, strict=True)))


def _suspects(summary: _Summary) -> Integers:
    """The columns that are the first of their kind in a run, and share their fingerprint."""
    firsts = np.flatnonzero(are_first(summary.twins))
    _, kinds, counts = np.unique(
        summary.fingerprints[firsts], return_inverse=True, return_counts=True
    )
    return firsts[counts[kinds] > 1]


def _find_twins(
    reader: Reader, runs: Sequence[Span], index: int, summary: _Summary, suspects: Integers
) -> Integers:
    """For each column of a run, the first one of any run that equals it."""
    start, stop = runs[index]
    firsts, fingerprints = np.arange(start, stop), summary.fingerprints
    left, words = suspects[slice(*suspects.searchsorted(runs[index]))], None
    for run in runs[: index if len(left) else 0]:
        others = suspects[slice(*suspects.searchsorted(run))]
        others = others[np.isin(fingerprints[others], fingerprints[left])]
        if len(others):
            words = read_packed(reader, start, stop) if words is None else words
            both = [read_packed(reader, *run)[others - run[0]], words[left - start]]
            twins = merge_equal(np.concatenate(both))[0][len(others) :]
            is_found = twins < len(others)
            firsts[left[is_found] - start], left = others[twins[is_found]], left[~is_found]
    return firsts[summary.twins[start:stop] - start]


def _vertices(summary: _Summary, *twins: Integers) -> Vertices:
    D, every = len(summary.errors), np.concatenate(twins) if twins else summary.twins
    return Vertices.merge(summary.errors, every, np.arange(D), D)


def _shelve(
    runs: Sequence[Span], summary: _Summary, vertices: Vertices, links: Links | None = None
) -> list[_Shelf]:
    """All vertices or, given the links, those with no edge down."""
    shelves = []
    for run in runs:
        low, high = vertices.columns.searchsorted(np.array(run, np.int32))
        chosen = np.arange(low, high)
        chosen = chosen if links is None else chosen[links.down[low:high] == 0]
        chosen = sort_by_errors(chosen, vertices.errors)
        sketches = stack(summary.sketches[slice(*run)], vertices.columns[chosen] - run[0])
        shelves.append(_Shelf(run, chosen, vertices.errors[chosen], sketches))
    return shelves


def _rows_of(shelves: Sequence[_Shelf], piece: _Slice) -> tuple[_Shelf, slice]:
    shelf = shelves[piece.run]
    return shelf, slice(*(len(shelf.errors) * (piece.part + i) // piece.n_parts for i in (0, 1)))


def _meet(
    reader: Reader, upper: _Shelf, part: slice, shelves: Sequence[_Shelf], depth: int
) -> Iterator[tuple[Queries, Stack, Integers]]:
    """For each shelf that may have something below the part, up to `depth` layers down: where to
    look for it, and the vertices there.
    """
    errors, rows, words = upper.errors[part], upper.sketches.rows[part], None
    for lower in shelves:
        starts, stops = (lower.errors.searchsorted(errors - drop) for drop in (depth, 0))
        if not any_below(Queries(upper.sketches.words, rows, starts, stops), lower.sketches):
            continue
        words = read_packed(reader, *upper.run) if words is None else words
        others, low = (
            words if lower.run == upper.run else read_packed(reader, *lower.run),
            starts[0],
        )
        stacked = stack(others, lower.sketches.rows[low : stops[-1]])
        yield Queries(words, rows, starts - low, stops - low), stacked, lower.vertices[low:]


def _edges(reader: Reader, shelves: Sequence[_Shelf], piece: _Slice) -> Numbers:
    (shelf, part), found = _rows_of(shelves, piece), [np.empty((0, 3), np.int64)]
    for queries, stacked, vertices in _meet(reader, shelf, part, shelves, 1):
        lower, upper, objects = find_edges(queries, stacked).T
        found.append(np.column_stack([vertices[lower], shelf.vertices[part][upper], objects]))
    return np.concatenate(found, dtype=np.int32)


def _join_edges(*slices: Numbers) -> Numbers:
    return np.concatenate(slices)


def _link(vertices: Vertices, edges: Numbers) -> Links:
    return Links.from_edges(edges, len(vertices.errors))


def _inferiority(
    reader: Reader, shelves: Sequence[_Shelf], roots: Sequence[_Shelf], piece: _Slice, L: int
) -> tuple[Integers, Integers]:
    """Vertices, and how many of their errors some root below them lacks."""
    (shelf, part), cores = _rows_of(shelves, piece), None
    for queries, stacked, _ in _meet(reader, shelf, part, roots, L):
        cores = queries.words[queries.rows] if cores is None else cores
        intersect_below(queries, stacked, cores)
    errors = shelf.errors[part].astype(np.int64)
    return shelf.vertices[part], errors - (errors if cores is None else count_ones(cores))


def _scatter(*slices: tuple[Integers, Integers]) -> Numbers:
    vertices, values = map(np.concatenate, zip(*slices, strict=True))
    ordered = np.empty(len(values), np.int32)
    ordered[vertices] = values
    return ordered


def plan_from_words(rows: BitRows) -> GraphPlan:
    D, W, reader = rows.n_rows, n_words(rows.n_bits), rows.rereader
    runs = rows.runs(task_bytes() // _RUN_COPIES)
    n_sampled = min(_SKETCH_WORDS, W // 4, budget() // (64 * D)) if len(runs) > 1 else 0
    sample = np.arange(n_sampled) * W // max(n_sampled, 1)
    summaries = [task(_summarise, reader, run, sample) for run in runs]
    summary = task(_join, *in_drafts(summaries, "summary", rows, runs, n_sampled))
    suspects, all_runs = task(_suspects, summary), constant(runs)
    twins = [task(_find_twins, reader, all_runs, i, summary, suspects) for i in range(len(runs))]
    twins = in_drafts(twins, "twins", rows, runs) if len(runs) > 1 else []
    vertices = task(_vertices, summary, *twins)

    wanted = max(min(D * D // _SLICE_PAIRS, _WANTED_SLICES), D * D // _LONG_SLICE_PAIRS)
    n_parts = max(1, min(wanted, D // _SLICE_ROWS, _MOST_SLICES) // len(runs))
    pieces = [_Slice(run, part, n_parts) for run in range(len(runs)) for part in range(n_parts)]
    shelves = task(_shelve, all_runs, summary, vertices)
    found = [task(_edges, reader, shelves, piece) for piece in pieces]
    edges = task(_join_edges, *in_drafts(found, "edges", rows, runs, n_parts))
    links = task(_link, vertices, edges)
    roots = task(_shelve, all_runs, summary, vertices, links)
    slices = [task(_inferiority, reader, shelves, roots, piece, rows.n_bits) for piece in pieces]
    inferiority = task(_scatter, *in_drafts(slices, "inferiority", rows, runs, n_parts))
    return GraphPlan(vertices, edges, links, inferiority)
