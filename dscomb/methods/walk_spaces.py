"""A listed matrix as a space to walk in."""

from functools import partial

import numpy as np

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.rows import BitRows
from dscomb.data.spaces import Space
from dscomb.data.tasks import compute, constant, task
from dscomb.kernels.jit import Words
from dscomb.kernels.moves import Listed
from dscomb.methods.gathering import plan_gathering
from dscomb.methods.graph import plan_graph
from dscomb.methods.graph_parts import Links, Numbers, Vertices


def _listed(
    vertices: Vertices, edges: Numbers, links: Links, inferiority: Numbers
) -> tuple[Listed, Vertices]:
    # The SC-graph may fall apart. So each vertex with no edge down gets a bridge to the one before
    # it by errors, which connects the layers under any ceiling.
    m = vertices.errors.astype(np.int64)
    order = m.argsort(kind="stable")
    bridges = np.column_stack([order[:-1], order[1:]])[links.down[order[1:]] == 0]
    pairs = np.concatenate([edges[:, :2], bridges])
    (here, there), is_edge = (
        np.concatenate([pairs, pairs[:, ::-1]]).T,
        np.arange(len(pairs)) < len(edges),
    )
    moves = np.column_stack([there, m[there] - m[here], np.tile(is_edge, 2)])
    starts = np.append(0, np.bincount(here, minlength=len(m)).cumsum())
    family = Listed(
        moves[np.argsort(here * len(m) + there)], starts, m, inferiority.astype(np.int64)
    )
    return family, vertices


def _errors_of(rows: BitRows, columns: Numbers, keys: Words) -> Words:
    wanted, places = np.unique(columns[keys[:, 0]], return_inverse=True)
    [words] = compute([plan_gathering(rows, constant(wanted))], "Reading", is_light=len(keys) < 2)
    return words[places]


def as_space(family: Space | ErrorMatrix) -> Space:
    """A matrix's walks start at its first classifier with the fewest errors."""
    if isinstance(family, Space):
        return family
    if not isinstance(family, ErrorMatrix):
        raise ValueError(
            "`family` must be an ErrorMatrix, or come from families.linear_space or "
            f"families.conjunction_space, not be a {type(family).__name__}."
        )
    [(listed, vertices)] = compute([task(_listed, *plan_graph(family))], "SC-graph")
    start = np.array([vertices.errors.argmin()], np.uint64)
    errors_of, name = partial(_errors_of, family.bits, vertices.columns), family.name or "errors"
    return Space(
        name,
        family.objects,
        listed,
        start,
        errors_of,
        0.0,
        scheme=family.scheme,
        notes=family.notes,
    )
