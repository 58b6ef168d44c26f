"""The CCV of classifiers that never fall as a feature rises."""

import math
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from dscomb.data.arguments import train_count
from dscomb.data.features import as_points, is_greater_class
from dscomb.data.memory import check_memory
from dscomb.data.partitions import TrainSize
from dscomb.data.routes import Goal
from dscomb.data.tasks import compute, constant, session, spans, task
from dscomb.kernels.bits import count_common, count_ones, n_words, pack, unpack
from dscomb.kernels.jit import Floats, Words, plain
from dscomb.kernels.wedges import chances_of_few, chances_of_no_more, compare_all
from dscomb.methods.exact import (
    MAX_SECONDS,
    TOLERANCE,
    Effort,
    beyond_reach,
    check_effort,
    quickest,
)
from dscomb.methods.exact_chain import Chain
from dscomb.methods.exact_core import log_lead_caps
from dscomb.methods.neighbour_search import chance_of_fewer, needed_ranks, rank_chances
from dscomb.results.dataset import ccv_dataset
from dscomb.results.law import Statistic
from dscomb.results.measures import mean_of

Mask = NDArray[np.bool_]

MAX_OBJECTS = 2**17
_WHO = "monotone classifiers"
_TASK_PAIRS, _SLAB_PAIRS = 2**26, 2**22
_CONFLICT_BYTES = 10
_LOG_NEGLIGIBLE = math.log(1e-17)
_SCALE = 400  # the binary exponent of the largest value, so that no difference's square underflows
_APPROACHES = {
    "profile": ("upper bound", "any monotone ERM"),
    "reference": ("upper bound", "any monotone ERM"),
    "exact": ("exact", "pessimistic"),
    "nearest": ("exact", "monotone nearest neighbour"),
}


def _compare(
    features: Floats, signs: Floats, chances: Floats, start: int, stop: int
) -> tuple[Words, float]:
    forcing = np.empty((stop - start, n_words(len(signs))), np.uint64)
    return forcing, compare_all(features, signs, start, chances, forcing)


def forcing_objects(X: Floats, is_high: Mask, chances: Floats) -> tuple[Words, float]:
    """By object, the others whose label forces its own; and the nearest neighbour's CCV.

    The objects of class 0 must come first.
    """
    L, scaled = len(X), np.ldexp(X.T, _SCALE - np.frexp(np.abs(X).max())[1])
    check_memory(L * L // 4, f"Ordering {L:,} objects")
    shared = [constant(plain(each, float)) for each in (scaled, 2.0 * is_high - 1, chances)]
    parts = [task(_compare, *shared, *span) for span in spans(L, -(-_TASK_PAIRS // X.size))]
    words, losses = zip(*compute(parts, "Ordering objects", is_light=len(parts) == 1), strict=True)
    return np.concatenate(words), sum(losses) / L


def _fewest_errors(forcing: Words, n_low: int) -> Mask:
    """A best monotone classifier's errors: a least cover of the conflicts, by König's theorem."""
    L, lows = len(forcing), forcing[n_low:, : n_words(n_low)]
    counts = count_common(forcing[n_low:], pack(np.arange(L)[None] < n_low)[0])
    if not counts.any():
        return np.zeros(L, bool)
    check_memory(
        _CONFLICT_BYTES * int(counts.sum()), f"Matching {counts.sum():,} conflicting pairs"
    )
    slabs = spans(len(lows), -(-_SLAB_PAIRS // n_low))
    columns = np.concatenate(
        [unpack(lows[i:j], n_low).nonzero()[1].astype(np.int32) for i, j in slabs]
    )
    ends = np.append(0, counts.cumsum()).astype(np.int32 if len(columns) < 2**31 else np.int64)
    graph = csr_array((np.ones(len(columns), bool), columns, ends), (len(lows), n_low))
    partners = maximum_bipartite_matching(graph, "row")
    # Alternating paths from the unmatched objects of class 1.
    fresh = np.setdiff1d(np.arange(len(lows)), partners)
    is_reached, is_cover = np.zeros(len(lows), bool), np.zeros(n_low, bool)
    while len(fresh):
        is_reached[fresh] = True
        is_new = unpack(np.bitwise_or.reduce(lows[fresh])[None], n_low)[0] & ~is_cover
        fresh, is_cover = partners[is_new], is_cover | is_new
    return np.append(is_cover, ~is_reached)


def reference_bound(wedges: Words, reference: Mask, l: int) -> float:
    """An ERM errs on an object only if its wedge is no larger in train than `reference` is."""
    L, shared = len(wedges), count_common(wedges, pack(reference[None])[0])
    sizes = [count_ones(wedges) - shared, reference.sum() - shared - reference]
    (own, other), counts = np.unique(sizes, axis=1, return_counts=True)
    logs = log_lead_caps(L - 1, l, own, other, 0 * own)
    opposite = log_lead_caps(L - 1, l, other, own, 0 * own - 1)
    chances, is_open = np.exp(logs), np.minimum(logs, opposite) > _LOG_NEGLIGIBLE
    chances[is_open] = chances_of_no_more(
        L - 1, l, plain(own[is_open], np.int64), plain(other[is_open], np.int64)
    )
    return min(1.0, float(chances @ counts) / L)


def _on_a_line(
    x: Floats, is_high: Mask, l: int, effort: Effort
) -> tuple[Mask, tuple[float, float] | str]:
    """The best threshold's errors, and the CCV with its loss, or why there is none."""
    _, places, sizes = np.unique(x, return_inverse=True, return_counts=True)
    chain = Chain.of_thresholds(np.bincount(places[is_high], minlength=len(sizes)), sizes, False)
    reference = (places >= chain.errors.argmin()) != is_high
    route = quickest(chain.routes, Goal(len(x), l, "pessimistic", effort.tolerance))
    assert route is not None
    assert route.plan is not None
    if route.seconds > effort.max_seconds:
        return reference, beyond_reach(route, effort)
    [law] = compute([route.plan()], "Walking the chain")
    return reference, (mean_of(law, Statistic.TEST_ERROR), law.lost)


def isotonic_ccv(
    X: Any,
    y: Any,
    train_size: TrainSize = 0.5,
    *,
    tolerance: float = TOLERANCE,
    max_seconds: float = MAX_SECONDS,
    name: str = "monotone classifiers",
) -> xr.Dataset:
    """The test error rate of monotone classifiers, averaged over all partitions.

    A monotone classifier never turns from the greater of two classes to the lesser as a feature
    rises, so negate the features that should work the other way. An object's *wedge* is the others
    of its class on which an error follows from an error on it. `tolerance` and `max_seconds` are as
    in `exact`.

    Returns
    -------
    xarray.Dataset
        ``CCV`` by ``approach``. ``"profile"`` (Vorontsov, 2010) and ``"reference"``, which is never
        looser, are upper bounds for any learner with the fewest train errors. ``"exact"`` is the
        pessimistic one's, for one feature; if it is beyond reach, the attribute ``left_out`` says
        so. ``"nearest"`` is exact for another learner, the monotone nearest neighbour. ``profile``
        is the share of objects by the size of their ``wedge``, and ``fewest_errors`` counts those
        of a best classifier.

    Examples
    --------
    >>> result = isotonic_ccv(np.arange(12)[:, None], [0, 0, 0, 0, 1, 0] + [1] * 6, train_size=8)
    >>> result.CCV.squeeze().to_series().round(3).to_dict()
    {'profile': 0.444, 'reference': 0.389, 'exact': 0.32, 'nearest': 0.185}
    """
    points, labels = as_points(X, y, _WHO, MAX_OBJECTS)
    L = len(points)
    is_high = is_greater_class(labels, _WHO)
    effort = check_effort(tolerance, max_seconds)
    l, n_low = train_count(train_size, L), int((~is_high).sum())
    # In a sorted sample each next object would be a nearer one, which is slow.
    order = np.lexsort([np.random.default_rng(0).permutation(L), is_high])
    points, is_high = points[order], is_high[order]
    n_ranks = needed_ranks(L, l, 1, effort.tolerance)
    found: dict[str, tuple[float, float]] = {}
    notes: dict[str, str] = {}
    with session():
        wedges, nearest = forcing_objects(points, is_high, rank_chances(L, l, n_ranks))
        if points.shape[1] > 1:
            reference = _fewest_errors(wedges, n_low)
        else:
            reference, outcome = _on_a_line(points[:, 0], is_high, l, effort)
            if isinstance(outcome, str):
                notes["left_out"] = outcome
            else:
                found["exact"] = outcome
    wedges[:n_low] &= pack(~is_high[None])
    wedges[n_low:] &= pack(is_high[None])
    profile, fewest = np.bincount(count_ones(wedges)) / L, int(reference.sum())
    loose = min(1.0, float(profile @ chances_of_few(L - 1, l, np.arange(len(profile)), fewest)))
    bounds = {
        "profile": (loose, math.nan),
        "reference": (min(loose, reference_bound(wedges, reference, l)), math.nan),
    }
    found = bounds | found | {"nearest": (nearest, float(chance_of_fewer(L, l, n_ranks, 1)))}
    result = ccv_dataset(
        name, L, l, {each: _APPROACHES[each] for each in found}, *zip(*found.values(), strict=True)
    )
    meaning = "share of objects whose wedge has this size"
    result["profile"] = ("dataset", "wedge"), [profile], {"long_name": meaning, "kind": "exact"}
    meaning = "errors of a best monotone classifier"
    result["fewest_errors"] = "dataset", [fewest], {"long_name": meaning, "kind": "exact"}
    return result.assign_coords(wedge=np.arange(len(profile))).assign_attrs(notes)
