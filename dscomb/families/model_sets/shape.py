"""What every model set has, and the lazy matrix that it makes."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dscomb.data.arguments import MAX_CLASSIFIERS
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.routes import OwnLaw
from dscomb.data.rows import BitRows, MadeRows
from dscomb.data.text import amount
from dscomb.data.unbuilt import UnbuiltMatrix
from dscomb.kernels.bits import n_words, toggled_runs
from dscomb.kernels.jit import Integers, Words

Ranks = NDArray[Any]  # of Python's integers, where 64 bits are too few

MOST_RANK = 2**62
MAX_COUNTING = 2**30  # bits of big integers, to count a set's classifiers
_MOST_BYTES = 2**36  # of a matrix that is built, run by run


class Runs(NamedTuple):
    """A row is the exclusive or of its runs of objects."""

    rows: Integers
    starts: Integers
    stops: Integers


def runs_in(rows: Any, starts: Any, lengths: Any) -> Runs:
    rows, starts, lengths = (each.ravel() for each in np.broadcast_arrays(rows, starts, lengths))
    return Runs(rows, starts, starts + lengths)


class Shape(OwnLaw, Protocol):
    """Its distinct classifiers are numbered from 0, by rising errors."""

    @property
    def n_objects(self) -> int: ...

    @property
    def size(self) -> int: ...

    def runs(self, ranks: Ranks) -> Sequence[Runs]:
        """The errors of these classifiers, a row each."""


def ranked_words(shape: Shape, ranks: Ranks) -> Words:
    runs = map(np.concatenate, zip(*shape.runs(ranks), strict=True))
    return toggled_runs(len(ranks), shape.n_objects, *runs)


def _read(shape: Shape, start: int, stop: int) -> Words:
    return ranked_words(shape, np.arange(start, stop))


def as_model_set(shape: Shape, name: str, flips: BitRows | None = None) -> ErrorMatrix:
    """`flips` has the same classifiers, and is taken if it is the smaller."""
    L, D = shape.n_objects, shape.size
    n_bytes = 8 * n_words(L) * D
    if flips and flips.n_bytes < n_bytes:
        errors = ErrorMatrix(flips, name)
    elif D <= MAX_CLASSIFIERS and n_bytes <= _MOST_BYTES:
        errors = ErrorMatrix(MadeRows(partial(_read, shape), D, L), name)
    else:
        reason = (
            f"it has {amount(D)} classifiers in {amount(n_bytes)} bytes, and the limits are "
            f"{amount(MAX_CLASSIFIERS)} and {amount(_MOST_BYTES)}. Use `exact`, or draw a part of "
            "it with `families.random_subset`."
        )
        errors = UnbuiltMatrix(L, D, name, reason)
    return errors.with_own_law(shape)


def check_counting(n_bits: float) -> None:
    if n_bits > MAX_COUNTING:
        raise ValueError(
            f"This set is too large even to count: that takes about {amount(int(n_bits))} bits of "
            f"integers, and the limit is {amount(MAX_COUNTING)}. Lower its sizes, or give `layers`."
        )
