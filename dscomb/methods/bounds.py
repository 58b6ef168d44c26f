"""The VC-, UC- and SC-bounds: one measure, with ever more objects that a pick pins down."""

from collections.abc import Callable

import numpy as np

from dscomb.data.rows import BitRows
from dscomb.data.tasks import Lazy, task
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices
from dscomb.results.term_law import TermLaw


def _vc(L: int, l: int, vertices: Vertices) -> TermLaw:
    none = np.zeros_like(vertices.errors)
    return TermLaw.count(L, l, vertices.errors, none, none)


def _uc(L: int, l: int, vertices: Vertices, links: Links) -> TermLaw:
    return TermLaw.count(L, l, vertices.errors, links.up, links.down)


def _sc(L: int, l: int, vertices: Vertices, links: Links, inferiority: Numbers) -> TermLaw:
    return TermLaw.count(L, l, vertices.errors, links.up, inferiority)


# For each bound: the learners for which all its measures hold, and its law.
BOUNDS: dict[str, tuple[str, Callable[[BitRows, int, GraphPlan], Lazy[TermLaw]]]] = {
    "vc": ("any", lambda rows, l, graph: task(_vc, rows.n_bits, l, graph.vertices)),
    "uc": (
        "any ERM, or discrepancy",
        lambda rows, l, graph: task(_uc, rows.n_bits, l, graph.vertices, graph.links),
    ),
    "sc": (
        "any ERM",
        lambda rows, l, graph: task(
            _sc, rows.n_bits, l, graph.vertices, graph.links, graph.inferiority
        ),
    ),
}
