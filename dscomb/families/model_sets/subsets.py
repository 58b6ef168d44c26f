"""Random subsets of a model set: one draw, and the mean over all draws."""

import random
from functools import partial
from typing import Any, cast

import numpy as np

from dscomb.data.arguments import whole_number
from dscomb.data.matrix import ErrorMatrix, as_matrix
from dscomb.data.rows import MadeRows
from dscomb.data.text import amount
from dscomb.data.unbuilt import UnbuiltMatrix
from dscomb.families.model_sets.blocks import Blocks
from dscomb.families.model_sets.branches import Branches
from dscomb.families.model_sets.shape import MOST_RANK, Ranks, Shape, ranked_words
from dscomb.families.model_sets.subset_law import Subsets
from dscomb.kernels.jit import Words

MAX_DRAWN = 10**7
MAX_AVERAGED = 10**100


def _checked(parent: ErrorMatrix, size: int, replace: Any, most: int) -> tuple[Shape, int]:
    shape, size = as_matrix(parent).own_law, whole_number(size, "size", 1, most)
    if not isinstance(shape, Blocks | Branches):
        raise ValueError(f"`parent` must be a whole model set, such as a `ball`, not {parent!r}.")
    if not isinstance(replace, bool | np.bool_):
        raise ValueError(f"`replace` must be True or False, not {replace!r}.")
    if not replace and size > shape.size:
        raise ValueError(
            f"Without replacement `size` <= D must hold, but `size` is {amount(size)} and "
            f"{parent.name} has {amount(shape.size)} classifiers."
        )
    return cast(Shape, shape), size


def _read(shape: Shape, ranks: Ranks, start: int, stop: int) -> Words:
    return ranked_words(shape, ranks[start:stop])


def random_subset(
    parent: ErrorMatrix, size: int, *, replace: bool = False, seed: int = 0, name: str | None = None
) -> ErrorMatrix:
    """One uniform draw of `size` classifiers from a model set, however large that is.

    It is an ordinary matrix. Its law is not the mean over draws, which `mean_over_subsets` has.

    Examples
    --------
    >>> from dscomb.families import ball
    >>> random_subset(ball(1000, 100, 30), 500).shape
    (1000, 500)
    """
    shape, size = _checked(parent, size, replace, MAX_DRAWN)
    rng, D = random.Random(whole_number(seed, "seed", 0)), shape.size
    if replace:
        ranks = [rng.randrange(D) for _ in range(size)]
    else:
        drawn: set[int] = set()
        for top in range(D - size, D):  # Floyd's method, since `sample` takes no range past 2**63
            drawn.add(top if (rank := rng.randrange(top + 1)) in drawn else rank)
        ranks = list(drawn)
    read = partial(_read, shape, np.array(sorted(ranks), np.int64 if D <= MOST_RANK else object))
    name = f"{amount(size)} of {parent.name}" if name is None else name
    return ErrorMatrix(MadeRows(read, size, shape.n_objects), name)


def mean_over_subsets(
    parent: ErrorMatrix, size: int, *, replace: bool = False, name: str | None = None
) -> ErrorMatrix:
    """All draws of `random_subset` at once: `dscomb.exact` gives the mean of their laws.

    The parent is a `pair`, `layer`, `interval` or `ball`, or a slice of one. The result stands for
    many matrices, so nothing but `exact` takes it.

    Examples
    --------
    >>> import dscomb
    >>> pairs = mean_over_subsets(dscomb.families.layer(8, 2), 2)
    >>> round(18 * dscomb.exact(pairs, eps=0.5).Q.item(), 9)
    7.0
    """
    shape, size = _checked(parent, size, replace, MAX_AVERAGED)
    if not isinstance(shape, Blocks):
        raise ValueError(
            f"The mean over subsets is known for a pair, layer, interval or ball, not for "
            f"{parent.name}. Draw single ones with `random_subset`."
        )
    name = f"any {amount(size)} of {parent.name}" if name is None else name
    reason = "it stands for all subsets at once. Use `exact`, or draw one with `random_subset`."
    errors = UnbuiltMatrix(shape.n_objects, size, name, reason)
    return errors.with_own_law(Subsets(shape, size, bool(replace)))
