"""Branch and bound: a subtree of partitions is counted at once when only one column can win it."""

import math
from functools import partial

import numpy as np

from dscomb.data.routes import Route
from dscomb.data.tasks import Lazy, constant, reduce_tree, task
from dscomb.kernels.elimination import Nodes, branch
from dscomb.kernels.jit import Floats, Integers, plain
from dscomb.methods.exact_core import add_tables, n_tasks, table_seconds
from dscomb.methods.exact_rows import RowClasses
from dscomb.results.exact_law import ExactLaw

Top = tuple[int, Nodes, Integers, Floats]  # a depth, its nodes, their order, the closed counts

_ENTRY_SECONDS, _NODE_SECONDS = 1.2e-8, 4e-8
_SLAB = 2**17  # live columns in the children of one call, which stay in the cache
_MOST_TOP = 2**22
_NODES_A_TASK = 256
_SAMPLE = 512  # nodes at each depth, for the cost
_MOST_CLASSES = 256


def _empty_nodes(n_nodes: int, n_entries: int) -> Nodes:
    starts, roots, places = np.empty((3, n_nodes + 1), np.int64)
    return Nodes(starts, roots, places, np.empty(n_nodes), *np.empty((2, n_entries), np.int32))


def _roots(rows: RowClasses) -> Nodes:
    n, D = len(rows.trains), len(rows.errors)
    columns, places = np.tile(np.arange(D, dtype=np.int32), n), plain(rows.trains, np.int64)
    return Nodes(
        D * np.arange(n + 1), np.arange(n), places, np.ones(n), columns, np.zeros_like(columns)
    )


def _loads(rows: RowClasses, depth: int, nodes: Nodes, chosen: Integers) -> Integers:
    """The most live columns in all children of each node."""
    return (nodes.starts[chosen + 1] - nodes.starts[chosen]) * (rows.decisions[depth].size + 1)


def _children(
    rows: RowClasses, depth: int, nodes: Nodes, chosen: Integers, counts: Floats
) -> tuple[Nodes, Integers]:
    decision = rows.decisions[depth]
    out = _empty_nodes(
        len(chosen) * (decision.size + 1), int(_loads(rows, depth, nodes, chosen).sum())
    )
    return out, np.arange(branch(decision, nodes, plain(chosen, np.int64), out, counts))


def _descend(rows: RowClasses, depth: int, nodes: Nodes, chosen: Integers, counts: Floats) -> None:
    if len(chosen):
        ends = _loads(rows, depth, nodes, chosen).cumsum()
        cuts = np.unique(ends.searchsorted(np.arange(_SLAB, ends[-1], _SLAB)))
        for piece in np.split(chosen, cuts):
            _descend(rows, depth + 1, *_children(rows, depth, nodes, piece, counts), counts)


def _top(rows: RowClasses, n_wanted: int) -> Top:
    depth, nodes, counts = 0, _roots(rows), np.zeros(rows.table_shape)
    chosen = np.arange(len(rows.trains))
    while 0 < len(chosen) < n_wanted and _loads(rows, depth, nodes, chosen).sum() < _MOST_TOP:
        (nodes, chosen), depth = _children(rows, depth, nodes, chosen, counts), depth + 1
    return depth, nodes, np.random.default_rng(0).permutation(chosen), counts


def _part(rows: RowClasses, top: Top, part: int, n_parts: int) -> Floats:
    depth, nodes, chosen, closed = top
    counts = np.zeros_like(closed) if part else closed.copy()
    _descend(rows, depth, nodes, chosen[part::n_parts], counts)
    return counts


def _law(rows: RowClasses, counts: Floats) -> ExactLaw:
    roots, layers, s = np.nonzero(counts)
    return rows.law(rows.layers[layers], s, rows.trains.start + roots, counts[roots, layers, s])


def _plan(rows: RowClasses, seconds: float) -> Lazy[ExactLaw]:
    n_parts, shared = n_tasks(seconds, _MOST_TOP), constant(rows)
    top = task(_top, shared, _NODES_A_TASK * n_parts)
    parts = [task(_part, shared, top, part, n_parts) for part in range(n_parts)]
    return task(_law, shared, reduce_tree(add_tables, parts))


def _seconds(rows: RowClasses, enough: float) -> float:
    """From a sample of the nodes at each depth. It stops once the cost is above `enough`."""
    nodes, chosen, counts = _roots(rows), np.arange(len(rows.trains)), np.zeros(rows.table_shape)
    rng, scale, seconds = np.random.default_rng(0), 1.0, 0.0
    for depth, decision in enumerate(rows.decisions):
        if not len(chosen) or seconds > enough:
            break
        load = int(_loads(rows, depth, nodes, chosen).sum())
        entry = _ENTRY_SECONDS * (3 + len(decision.later)) / 4
        seconds += scale * (load * entry + len(chosen) * (decision.size + 1) * _NODE_SECONDS)
        size = min(len(chosen), _SAMPLE, -(-len(chosen) * 2 * _SLAB // load))
        scale *= len(chosen) / size
        nodes, chosen = _children(
            rows, depth, nodes, rng.choice(chosen, size, replace=False), counts
        )
    return seconds


def search_routes(rows: RowClasses, enough: float) -> list[Route]:
    """Empty if it is sure to take longer than `enough`, the time of another route."""
    closing = rows.closing_seconds() + table_seconds(math.prod(rows.table_shape))
    if len(rows.sizes) > _MOST_CLASSES or closing >= enough:
        return []
    seconds = _seconds(rows, enough) + closing
    return [Route("branch and bound", seconds, partial(_plan, rows, seconds))]
