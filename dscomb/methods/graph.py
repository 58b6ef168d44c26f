"""The splitting-and-connectivity graph."""

import numpy as np
import xarray as xr

from dscomb._version import __version__
from dscomb.data.census import OwnConnections
from dscomb.data.matrix import ErrorMatrix, as_matrix
from dscomb.data.memory import check_memory
from dscomb.data.tasks import compute, session, task
from dscomb.methods.flips_graph import plan_from_flips
from dscomb.methods.graph_parts import GraphPlan, Links, Numbers, Vertices
from dscomb.methods.packed_graph import plan_from_words

_CLASSIFIER_BYTES, _FLIP_BYTES = 120, 16


def _vertices(connections: Numbers) -> Vertices:
    columns = np.arange(len(connections), dtype=np.int32)
    return Vertices(connections[:, 0].copy(), columns, np.ones_like(columns))


def _links(connections: Numbers) -> Links:
    return Links(*connections[:, 1:3].T.copy())


def _inferiority(connections: Numbers) -> Numbers:
    return connections[:, 3].copy()


def plan_graph(errors: ErrorMatrix) -> GraphPlan:
    """Packed rows stream. Flips are held whole, since they take little more than the graph."""
    rows, own = errors.bits, errors.own_law
    n_bytes = _CLASSIFIER_BYTES * rows.n_rows + _FLIP_BYTES * rows.n_flips
    check_memory(n_bytes, f"The graph of a {rows.n_bits:,} x {rows.n_rows:,} matrix")
    plan = plan_from_flips(rows) if rows.flip_chunks else plan_from_words(rows)
    if not isinstance(own, OwnConnections) or (known := own.connections()) is None:
        return plan
    return GraphPlan(
        task(_vertices, known), plan.edges, task(_links, known), task(_inferiority, known)
    )


def _describe(vertices: Vertices, edges: Numbers, links: Links, inferiority: Numbers) -> xr.Dataset:
    edges = edges[np.lexsort(edges.T[:2])]
    by_classifier = {
        "errors": (vertices.errors, "number of errors: the layer"),
        "up": (links.up, "number of classifiers that add exactly one error"),
        "down": (links.down, "number of classifiers that lack exactly one error"),
        "inferiority": (inferiority, "errors that some classifier with a subset of them avoids"),
        "copies": (vertices.copies, "number of columns that are this error vector"),
        "column": (vertices.columns, "position of the first such column"),
    }
    by_edge = {
        "edge_lower": (edges[:, 0], "position along `classifier` of the end with fewer errors"),
        "edge_upper": (edges[:, 1], "position along `classifier` of the end with one more error"),
        "edge_object": (edges[:, 2], "position of the object on which the ends differ"),
    }
    variables = {
        name: (dimension, values.astype(np.int64), {"long_name": meaning})
        for dimension, table in [("classifier", by_classifier), ("edge", by_edge)]
        for name, (values, meaning) in table.items()
    }
    return xr.Dataset(variables, attrs={"kind": "exact", "dscomb_version": __version__})


def sc_graph(errors: ErrorMatrix) -> xr.Dataset:
    """The splitting-and-connectivity graph (Vorontsov et al., 2011), exactly.

    Its vertices are the distinct error vectors. An edge joins two that differ on one object.

    Returns
    -------
    xarray.Dataset
        Along ``classifier``, in the order of first occurrence: ``errors``, ``up``, ``down``,
        ``inferiority``, ``copies`` and ``column``. Along ``edge``: ``edge_lower`` and
        ``edge_upper`` (positions along ``classifier``), and ``edge_object``.

    Examples
    --------
    >>> chain = ErrorMatrix.from_errors([[0, 1, 1], [0, 0, 1], [0, 0, 0]])
    >>> sc_graph(chain).inferiority.values
    array([0, 1, 2])
    """
    with session():
        [graph] = compute([task(_describe, *plan_graph(as_matrix(errors)))], "SC-graph")
    labels = errors.classifiers.to_flat_index()[graph["column"].to_numpy()]
    return graph.assign_coords(classifier=labels.to_numpy())
