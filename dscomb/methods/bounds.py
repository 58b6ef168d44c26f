"""The bounds by name. VC, UC and SC are one measure, with ever more objects pinned down."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.census import Census
from dscomb.data.rows import BitRows
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.tally import count_rows
from dscomb.methods.cover import plan_cover
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices
from dscomb.methods.rival import plan_rival
from dscomb.methods.sokolov import plan_sokolov
from dscomb.results.classical_law import ClassicalLaw
from dscomb.results.law import BoundLaw
from dscomb.results.term_law import TermLaw

Pins = Callable[[Census], tuple[Any, Any]]  # the objects that must be in train, and in test


def _vc(L: int, l: int, vertices: Vertices) -> TermLaw:
    none = np.zeros_like(vertices.errors)
    return TermLaw.count(L, l, vertices.errors, none, none)


def _uc(L: int, l: int, vertices: Vertices, links: Links) -> TermLaw:
    return TermLaw.count(L, l, vertices.errors, links.up, links.down)


def _sc(L: int, l: int, vertices: Vertices, links: Links, inferiority: Numbers) -> TermLaw:
    return TermLaw.count(L, l, vertices.errors, links.up, inferiority)


def census_law(L: int, l: int, census: Census, pins: Pins) -> TermLaw:
    terms = np.column_stack(np.broadcast_arrays(census.errors, *pins(census), census.counts))
    return TermLaw(L, l, terms[np.lexsort(terms.T[::-1])].astype(np.int32))


def _classical(L: int, l: int, vertices: Vertices) -> ClassicalLaw:
    [layers], counts = count_rows(vertices.errors)
    return ClassicalLaw(L, l, layers, counts)


def _check_halves(L: int, train_sizes: Sequence[int]) -> None:
    """A draw's side is not checked: it has k = l or l + 1, and the formula holds for both."""
    for l in train_sizes:
        if 2 * l != L:
            way = "Leave out one object and split in halves" if L % 2 else "Split in halves"
            raise ValueError(
                f"The 'classical' bound needs train and test samples of equal size, not {l:,} and "
                f"{L - l:,}. {way} (`train_size=0.5`), or use 'vc', which is tighter at any split."
            )


class Bound(NamedTuple):
    learners: str  # for which all its measures hold
    plan: Callable[[BitRows, int, GraphPlan], Lazy[BoundLaw]]  # given the train size
    rebuild: Callable[[Any], BoundLaw] = TermLaw.rebuild  # from a checkpoint's record
    check: Callable[[int, Sequence[int]], None] = lambda L, train_sizes: None
    row_cells: int = 0  # the work for each classifier, beyond the graph
    pins: Pins | None = None  # if a census is all that it needs


BOUNDS = {
    "vc": Bound(
        "any",
        lambda rows, l, graph: task(_vc, rows.n_bits, l, graph.vertices),
        pins=lambda _: (0, 0),
    ),
    "uc": Bound(
        "any ERM, or discrepancy",
        lambda rows, l, graph: task(_uc, rows.n_bits, l, graph.vertices, graph.links),
        pins=lambda census: (census.up, census.down),
    ),
    "sc": Bound(
        "any ERM",
        lambda rows, l, graph: task(
            _sc, rows.n_bits, l, graph.vertices, graph.links, graph.inferiority
        ),
        pins=lambda census: (census.up, census.inferiority),
    ),
    "rival": Bound("any ERM", plan_rival, row_cells=2**26),
    "sokolov": Bound("any ERM", plan_sokolov),
    "cover": Bound("any ERM", plan_cover),
    "classical": Bound(
        "any",
        lambda rows, l, graph: task(_classical, rows.n_bits, l, graph.vertices),
        ClassicalLaw.rebuild,
        _check_halves,
    ),
}
