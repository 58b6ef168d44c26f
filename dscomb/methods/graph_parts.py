"""What the SC-graph consists of, whichever encoding it comes from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.data.tasks import Lazy
from dscomb.kernels.jit import Integers

Numbers = NDArray[np.int32]  # enough for the limits on objects and classifiers


def are_first(twins: Integers) -> NDArray[np.bool_]:
    """Which rows are the first of their kind, given for each the first one that equals it."""
    return np.asarray(twins == np.arange(len(twins)))


class Vertices(NamedTuple):
    """The distinct error vectors, in the order of first occurrence."""

    errors: Numbers
    columns: Numbers  # where each first occurs
    copies: Numbers

    @classmethod
    def merge(
        cls, errors: Integers, twins: Integers, columns: Integers, n_columns: int
    ) -> Vertices:
        """From rows that each stand for the columns from theirs to the next row's, and for each
        row the first one that equals it.
        """
        firsts = np.flatnonzero(are_first(twins))
        copies = np.bincount(twins, np.diff(columns, append=n_columns))
        return cls(*(values[firsts].astype(np.int32) for values in (errors, columns, copies)))


class Links(NamedTuple):
    """How many edges leave each vertex."""

    up: Numbers
    down: Numbers

    @classmethod
    def from_edges(cls, edges: Numbers, size: int) -> Links:
        return cls(*(np.bincount(edges[:, end], minlength=size).astype(np.int32) for end in (0, 1)))


class GraphPlan(NamedTuple):
    """The lazy parts of one matrix's graph; a bound takes only those that it needs.

    Inferiority needs only *roots*: any classifiers among which are all with none below them.
    """

    vertices: Lazy[Vertices]
    edges: Lazy[Numbers]  # rows (lower, upper, object)
    links: Lazy[Links]
    inferiority: Lazy[Numbers]
