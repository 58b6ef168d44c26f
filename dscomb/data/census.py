"""Families that can count their classifiers by their place in the SC-graph."""

from typing import NamedTuple, Protocol, runtime_checkable

from dscomb.data.tasks import Lazy
from dscomb.kernels.jit import Integers


class Census(NamedTuple):
    """So many distinct classifiers, the `counts`, have each row of the other values."""

    errors: Integers
    up: Integers
    down: Integers
    inferiority: Integers
    counts: Integers


@runtime_checkable
class OwnGraph(Protocol):
    def census(self) -> Census | None:
        """Of a family whose matrix can be built. None if its cells must tell."""


@runtime_checkable
class OwnConnections(Protocol):
    def connections(self) -> Lazy[Integers] | None:
        """A row of `Census` without its count for each classifier, all of which are distinct."""
