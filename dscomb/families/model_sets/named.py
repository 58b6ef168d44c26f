"""The model sets by name. docs/exact.md defines them.

Each takes the number of objects L, and then the errors of its best or central classifier. `layers`,
a pair (low, high), keeps only the classifiers with so many errors, both ends included. `step` makes
a set sparse: its neighbours are so many objects apart.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dscomb.data.arguments import MAX_OBJECTS, whole_number
from dscomb.data.matrix import ErrorMatrix
from dscomb.families.model_sets.block_law import Profiles
from dscomb.families.model_sets.blocks import Blocks
from dscomb.families.model_sets.branch_law import Lattice
from dscomb.families.model_sets.branches import Branches
from dscomb.families.model_sets.shape import as_model_set, check_counting
from dscomb.kernels.jit import Integers

Layers = Sequence[int] | None

_PROFILE_BITS = 2**10  # what keeping a profile costs


def _sizes(n_objects: Any, **others: Any) -> list[int]:
    L = whole_number(n_objects, "n_objects", 1, MAX_OBJECTS)
    return [L, *(whole_number(value, name, 0) for name, value in others.items())]


def _check_room(formula: str, needed: int, L: int) -> None:
    if needed > L:
        raise ValueError(f"{formula} <= n_objects must hold, but {needed:,} > {L:,}.")


def _slice(layers: Layers, errors: range) -> range:
    """The numbers of errors that are kept, of those that the whole set has."""
    if layers is None:
        return errors
    if np.shape(np.array(layers, object)) != (2,):
        raise ValueError(f"`layers` must be a pair (low, high) of error counts, not {layers!r}.")
    low, high = (whole_number(end, "layers", 0) for end in layers)
    start, stop = (
        len(range(errors.start, min(end, errors.stop), errors.step)) for end in (low, high + 1)
    )
    if not (kept := errors[start:stop]):
        steps = f", in steps of {errors.step:,}" * (errors.step > 1)
        raise ValueError(
            f"`layers` must hold a classifier, but none has from {low:,} to {high:,} errors. "
            f"The set has from {errors[0]:,} to {errors[-1]:,}{steps}."
        )
    return kept


def _blocks(
    L: int, n_wrong: int, sizes: tuple[int, int], errors: Integers, name: str
) -> ErrorMatrix:
    rising = errors[errors.sum(axis=1).argsort(kind="stable")]
    return as_model_set(Blocks(L, Profiles(n_wrong, sizes, rising)), name)


def _free_block(L: int, n_wrong: int, n_free: int, errors: range, name: str) -> ErrorMatrix:
    counts = np.arange(errors.start, errors.stop) - n_wrong
    return _blocks(L, n_wrong, (n_free, 0), np.outer(counts, [1, 0]), name)


def _branches(
    sizes: Sequence[int], formula: str, step: int, layers: Layers, name: str
) -> ErrorMatrix:
    (L, m0, h, w, H, T), step = sizes, whole_number(step, "step", 1, MAX_OBJECTS)
    _check_room(f"n_errors + {formula}{' * step' * (step > 1)}", m0 + h * w * H * step, L)
    errors = _slice(layers, range(m0, m0 + step * min(T, h * H * (w > 0)) + 1, step))
    lowest, T = (errors[0] - m0) // step, (errors[-1] - m0) // step
    if not T or (H == step == 1 and 1 in (h, w)):  # all patterns of some objects, up to a weight
        return _free_block(L, m0, h * w * (T > 0), range(errors[0], errors[-1] + 1), name)
    branches = Branches(L, m0, Lattice(h, w, H, T, step), lowest)
    return as_model_set(branches, name, branches.as_flips())


def single(n_objects: int, n_errors: int, *, name: str = "single") -> ErrorMatrix:
    """One classifier. Its overfitting is hypergeometric."""
    return pencil(n_objects, n_errors, 0, 0, name=name)


def pair(
    n_objects: int,
    both: int,
    first_only: int,
    second_only: int,
    *,
    layers: Layers = None,
    name: str = "pair",
) -> ErrorMatrix:
    """Two classifiers, by the numbers of objects on which both err, or only one of them."""
    L, m11, m10, m01 = _sizes(n_objects, both=both, first_only=first_only, second_only=second_only)
    _check_room("both + first_only + second_only", m11 + m10 + m01, L)
    low, high = sorted([m11 + m10, m11 + m01])
    kept = _slice(layers, range(low, high + 1, high - low or 1))
    profiles = [each for each in dict.fromkeys([(m10, 0), (0, m01)]) if m11 + sum(each) in kept]
    return _blocks(L, m11, (m10, m01), np.array(profiles), name)


def pencil(
    n_objects: int,
    n_errors: int,
    n_branches: int,
    height: int,
    *,
    step: int = 1,
    layers: Layers = None,
    name: str = "pencil",
) -> ErrorMatrix:
    """A best classifier, and `n_branches` chains of `height` that each add errors of their own."""
    L, m0, w, H = _sizes(n_objects, n_errors=n_errors, n_branches=n_branches, height=height)
    formula = {0: "0", 1: "height", 2: "2 * height"}.get(w, "n_branches" + " * height" * (H != 1))
    return _branches([L, m0, 1, w, H, H], formula, step, layers, name)


def monotone_chain(
    n_objects: int,
    n_errors: int,
    height: int,
    *,
    step: int = 1,
    layers: Layers = None,
    name: str = "monotone chain",
) -> ErrorMatrix:
    """A best classifier, and `height` more, each with the errors of the last and `step` others.

    Examples
    --------
    >>> import dscomb
    >>> round(924 * dscomb.exact(monotone_chain(12, 2, 4), eps=0.25).Q.item(), 9)
    337.0
    """
    return pencil(n_objects, n_errors, 1, height, step=step, layers=layers, name=name)


def unimodal_chain(
    n_objects: int,
    n_errors: int,
    height: int,
    *,
    step: int = 1,
    layers: Layers = None,
    name: str = "unimodal chain",
) -> ErrorMatrix:
    """Two monotone chains from one best classifier: a threshold on data without noise."""
    return pencil(n_objects, n_errors, 2, height, step=step, layers=layers, name=name)


def unit_neighbourhood(
    n_objects: int,
    n_errors: int,
    n_branches: int,
    *,
    step: int = 1,
    layers: Layers = None,
    name: str = "unit neighbourhood",
) -> ErrorMatrix:
    """A best classifier, and `n_branches` others that each add an error of their own."""
    return pencil(n_objects, n_errors, n_branches, 1, step=step, layers=layers, name=name)


def _lattice(width: int, n_objects: int, m0: int, h: int, H: int, T: int | None) -> list[int]:
    L, m0, h, H, T = _sizes(
        n_objects, n_errors=m0, dimension=h, height=H, altitude=H if T is None else T
    )
    return [L, m0, h, width, H, T]


def monotone_lattice(
    n_objects: int,
    n_errors: int,
    dimension: int,
    height: int,
    altitude: int | None = None,
    *,
    step: int = 1,
    layers: Layers = None,
    name: str = "monotone lattice",
) -> ErrorMatrix:
    """The product of `dimension` monotone chains, cut at `altitude` steps in all.

    The default altitude is `height`, as in Vorontsov et al. (2011). The whole box has
    ``dimension * height``.
    """
    sizes = _lattice(1, n_objects, n_errors, dimension, height, altitude)
    return _branches(sizes, "dimension * height", step, layers, name)


def unimodal_lattice(
    n_objects: int,
    n_errors: int,
    dimension: int,
    height: int,
    altitude: int | None = None,
    *,
    step: int = 1,
    layers: Layers = None,
    name: str = "unimodal lattice",
) -> ErrorMatrix:
    """As `monotone_lattice`, of unimodal chains."""
    sizes = _lattice(2, n_objects, n_errors, dimension, height, altitude)
    return _branches(sizes, "2 * dimension * height", step, layers, name)


def layer(
    n_objects: int, n_errors: int, *, layers: Layers = None, name: str = "layer"
) -> ErrorMatrix:
    """All error vectors with `n_errors` errors."""
    L, m0 = _sizes(n_objects, n_errors=n_errors)
    _check_room("n_errors", m0, L)
    return _free_block(L, 0, L, _slice(layers, range(m0, m0 + 1)), name)


def interval(
    n_objects: int, n_errors: int, n_free: int, *, layers: Layers = None, name: str = "interval"
) -> ErrorMatrix:
    """`n_errors` common errors, and every pattern of errors on `n_free` other objects."""
    L, m0, r = _sizes(n_objects, n_errors=n_errors, n_free=n_free)
    _check_room("n_errors + n_free", m0 + r, L)
    return _free_block(L, m0, r, _slice(layers, range(m0, m0 + r + 1)), name)


def ball(
    n_objects: int, n_errors: int, radius: int, *, layers: Layers = None, name: str = "ball"
) -> ErrorMatrix:
    """All error vectors that differ on at most `radius` objects from one with `n_errors` errors.

    Examples
    --------
    >>> ball(1000, 100, 30)
    <ErrorMatrix 'ball': 1000 objects x 2.5e57 classifiers>
    """
    L, m0, r = _sizes(n_objects, n_errors=n_errors, radius=radius)
    _check_room("n_errors", m0, L)
    kept, r = _slice(layers, range(max(0, m0 - r), min(L, m0 + r) + 1)), min(r, L)
    first = m0 - np.arange(min(r, m0) + 1)  # of the centre's errors
    lows = np.maximum(kept.start - first, 0)
    highs = np.minimum(np.minimum(r - m0 + first, L - m0), kept[-1] - first)
    counts = np.maximum(highs - lows + 1, 0)
    check_counting(_PROFILE_BITS * float(counts.sum()))
    second = np.arange(counts.sum()) + np.repeat(lows + counts - counts.cumsum(), counts)
    return _blocks(L, 0, (m0, L - m0), np.column_stack([np.repeat(first, counts), second]), name)
