"""Places for the vertices of a layered graph, with few crossings."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order, shortest_path

from dscomb.kernels.jit import Floats, Integers

_SIDES, _ROUNDS, _RELAXATIONS = 6, 2, 30


def count_crossings(layers: Integers, lower: Integers, upper: Integers, x: Floats) -> int:
    total = 0
    for layer in np.unique(layers[lower]):
        below, above = (x[ends[layers[lower] == layer]] for ends in (lower, upper))
        total += int(np.count_nonzero((below[:, None] < below) & (above[:, None] > above)))
    return total


def _walk(links: Floats, layers: Integers) -> Floats:
    """Positions in a depth-first walk, which keeps chains and components apart."""
    x, graph = np.full(len(layers), np.nan), csr_array(links)
    for start in np.argsort(layers, kind="stable"):
        if np.isnan(x[start]):
            reached = depth_first_order(graph, start, directed=False, return_predecessors=False)
            x[reached] = np.count_nonzero(~np.isnan(x)) + np.arange(len(reached))
    return x


def _pull(links: Floats, row: Integers, x: Floats) -> Floats:
    """The mean place of each vertex's neighbours, or else its own."""
    degrees = links[row].sum(axis=1)
    return np.where(degrees > 0, links[row] @ x / np.maximum(degrees, 1), x[row])


def _spaced(wanted: Floats) -> Floats:
    """The nearest places that keep their order, one unit apart at least."""
    steps = np.arange(len(wanted))
    return np.asarray(isotonic_regression(wanted - steps).x + steps)


def _projections(links: Floats, layers: Integers) -> list[Floats]:
    """Places by classical scaling of the distances across layers, seen from several sides.

    Unlike sweeps, this sees a chain that zigzags between two layers as a whole.
    """
    steps = shortest_path(csr_array(links), directed=False)
    is_reached = np.isfinite(steps)
    steps[~is_reached] = steps[is_reached].max() + np.ptp(layers) + 1
    squares = steps**2 - np.subtract.outer(layers, layers) ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    first, second = np.linalg.eigh(centred).eigenvectors[:, [0, 1]].T
    angles = np.linspace(0, np.pi, _SIDES, endpoint=False)
    return [(np.cos(angle) * first + np.sin(angle) * second).round(9) for angle in angles]


def _sweeps(down: Floats, rows: list[Integers], x: Floats) -> Iterator[Floats]:
    """Sugiyama's: each layer is sorted by its neighbours below, above, and on both sides."""
    for row in rows:
        x[row] = x[row].argsort().argsort() - (len(row) - 1) / 2
    yield x.copy()
    both = down + down.T
    for sweep, links in enumerate([both, both, down, down.T] * _ROUNDS):
        for row in rows[:: -1 if sweep % 2 else 1]:
            wanted = _pull(links, row, x)
            order = np.lexsort((x[row], wanted))
            x[row[order]] = _spaced(wanted[order])
        yield x.copy()


def place_vertices(layers: Integers, lower: Integers, upper: Integers) -> Floats:
    """Each vertex's place across its layer. An edge goes from `lower` to `upper`, a layer above."""
    down = np.zeros((len(layers), len(layers)))
    down[upper, lower] = 1
    links, rows = down + down.T, [np.flatnonzero(layers == layer) for layer in np.unique(layers)]
    starts = [_walk(links, layers), *(_projections(links, layers) if len(lower) else [])]
    tried = (x for start in starts for x in _sweeps(down, rows, start))
    x = min(tried, key=lambda places: count_crossings(layers, lower, upper, places))
    rows = [row[x[row].argsort()] for row in rows]
    for _ in range(_RELAXATIONS):  # straightens the edges, and keeps the order
        for row in rows:
            x[row] = _spaced(_pull(links, row, x))
    return x
