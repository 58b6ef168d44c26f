"""The cover bound (Frey and Tolstikhin, 2013): near-copies in a layer pay as one.

The lowest layers are covered, and the others keep their SC terms. The limits are constants, so the
result depends on neither memory, chunks nor encoding.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from dscomb.data.rows import BitRows, most_rows
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.bits import n_words
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.subsets import Queries, intersect_below, stack
from dscomb.methods.cover_layer import Layer, cover_layer, window
from dscomb.methods.gathering import plan_gathering
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices
from dscomb.results.term_law import TermLaw

_MOST_BYTES = 2**25  # of the classifiers that are gathered
_MOST_LEAVES = 2**8  # in a layer
_MOST_WORK, _LEAF_WORK = 2**21, 2**9  # in entries of a profile
_MOST_TASKS, _TASK_ROWS = 8, 2**8


class _Choice(NamedTuple):
    """The vertices to gather, in order, and how many leaves their layers may have."""

    vertices: Integers
    leaves: dict[int, int]


class _Low(NamedTuple):
    """The gathered vertices, by rising errors, and within a layer by their bytes."""

    vertices: Integers
    words: Words
    errors: Numbers
    up: Numbers
    inferiority: Numbers
    protections: Integers  # rows (place, object) of the edges up


Covered = list[tuple[Integers, TermLaw]]  # vertices, and the law that replaces their terms


def _choose(L: int, l: int, vertices: Vertices) -> _Choice:
    lowest = vertices.errors.argsort(kind="stable")[: most_rows(L, _MOST_BYTES)]
    layers, counts = np.unique(vertices.errors[lowest], return_counts=True)
    leaves, work = {}, _MOST_WORK
    for m, count in np.column_stack([layers, counts])[counts > 1].tolist():
        leaf_work = _LEAF_WORK + len(window(L, l, m)) + n_words(L)
        if (n_leaves := min(count, _MOST_LEAVES, work // leaf_work)) < 2:
            break
        leaves[m], work = n_leaves, work - n_leaves * leaf_work
    return _Choice(np.sort(lowest[vertices.errors[lowest] <= max(leaves, default=-1)]), leaves)


def _columns(choice: _Choice, vertices: Vertices) -> Integers:
    return vertices.columns[choice.vertices]


def _arrange(
    choice: _Choice,
    words: Words,
    vertices: Vertices,
    edges: Numbers,
    links: Links,
    inferiority: Numbers,
) -> _Low:
    chosen = choice.vertices
    order = words.view(f"V{8 * words.shape[1]}").ravel().argsort()  # whatever the columns' order
    order = order[vertices.errors[chosen[order]].argsort(kind="stable")]
    chosen, places = chosen[order], np.full(len(vertices.errors), -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    up = edges[places[edges[:, 0]] >= 0]
    protections = np.column_stack([places[up[:, 0]], up[:, 2]])
    own = vertices.errors[chosen], links.up[chosen], inferiority[chosen]
    return _Low(chosen, words[order], *own, protections)


def _pins(low: _Low, rows: Integers) -> Words:
    """The protective and the prohibitive objects of some rows of one layer."""
    pins, above = np.zeros((len(rows), low.words.shape[1]), np.uint64), low.inferiority[rows] > 0
    if above.any():
        roots = np.flatnonzero((low.inferiority == 0) & (low.errors < low.errors[rows[0]]))
        upper, cores = rows[above], low.words[rows[above]]
        everywhere = np.zeros_like(upper), np.full_like(upper, len(roots))
        intersect_below(Queries(low.words, upper, *everywhere), stack(low.words, roots), cores)
        pins[above] = low.words[upper] ^ cores
    places, objects = low.protections[np.isin(low.protections[:, 0], rows)].T
    bits = np.uint64(1) << (objects % 64).astype(np.uint64)
    np.bitwise_or.at(pins, (rows.searchsorted(places), objects // 64), bits)
    return pins


def _cover(L: int, l: int, choice: _Choice, low: _Low, index: int, n_tasks: int) -> Covered:
    found, has_mass = [], (low.up <= l) & (low.inferiority <= L - l)
    for m, n_leaves in list(choice.leaves.items())[index::n_tasks]:
        rows = np.flatnonzero((low.errors == m) & has_mass)
        if len(rows) > 1:
            layer = Layer(m, low.words[rows], _pins(low, rows), low.up[rows], low.inferiority[rows])
            if law := cover_layer(L, l, layer, n_leaves):
                found.append((low.vertices[rows], law))
    return found


def _join(
    L: int, l: int, vertices: Vertices, links: Links, inferiority: Numbers, *shares: Covered
) -> TermLaw:
    is_left, laws = np.ones(len(inferiority), bool), []
    for covered, law in chain(*shares):
        is_left[covered] = False
        laws.append(law)
    if is_left.any():
        left = vertices.errors[is_left], links.up[is_left], inferiority[is_left]
        laws.append(TermLaw.count(L, l, *left))
    return laws[0].plus(*laws[1:])


def plan_cover(rows: BitRows, l: int, graph: GraphPlan) -> Lazy[TermLaw]:
    L, n_tasks = rows.n_bits, min(_MOST_TASKS, -(-rows.n_rows // _TASK_ROWS))
    choice = task(_choose, L, l, graph.vertices)
    words = plan_gathering(rows, task(_columns, choice, graph.vertices))
    low = task(_arrange, choice, words, graph.vertices, graph.edges, graph.links, graph.inferiority)
    shares = [task(_cover, L, l, choice, low, index, n_tasks) for index in range(n_tasks)]
    return task(_join, L, l, graph.vertices, graph.links, graph.inferiority, *shares)
