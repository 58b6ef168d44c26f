"""Conjunctions as a space to walk in, with the keys of `kernels.closed_moves`."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.spaces import Space
from dscomb.kernels.bits import pack
from dscomb.kernels.closed_links import empty_records
from dscomb.kernels.closed_moves import Boxes, toggle_covers
from dscomb.kernels.closed_sets import Sites

_MOST_GROUPS = 64  # that are tried for a start: those with the most positives


def _descend(sites: Sites, group: int) -> tuple[int, list[int]]:
    """From the whole group, move the threshold that gains most. Give the last loss and key."""
    start, stop = sites.groups[group : group + 2]
    ranks, losses = sites.ranks[start:stop] - start, -np.diff(sites.counts[start:stop])[:, 0]
    thresholds, loss = ranks.max(axis=0), int(losses.sum())
    while True:
        fails = ranks > thresholds
        are_open = fails.sum(axis=1, keepdims=True) == fails  # as far as the other terms go
        curves = np.array(
            [
                np.bincount(own, losses * is_open, stop - start + 1).cumsum()
                for own, is_open in zip(ranks.T, are_open.T, strict=True)
            ]
        )
        curves[:, 0] = np.inf  # the empty rule would end the descent at once
        j, threshold = np.unravel_index(curves.argmin(), curves.shape)
        if curves[j, threshold] >= loss:
            covered = ranks[~fails.any(axis=1)]
            return loss, [group + 1, *(covered.max(axis=0, initial=0) + start).tolist()]
        thresholds[j], loss = threshold, int(curves[j, threshold])


def as_box_space(
    sites: Sites, is_positive: NDArray[np.bool_], objects: pd.Index, name: str
) -> Space:
    totals = np.append(0, sites.counts[:, 1].cumsum())[sites.groups]
    groups = np.argsort(-np.diff(totals), kind="stable")[:_MOST_GROUPS].tolist()
    empty = 0, [0] * (len(sites.orders) + 1)
    _, key = min([empty, *(_descend(sites, group) for group in groups)])
    errors_of = partial(toggle_covers, sites, pack(is_positive[None])[0])
    family = Boxes(sites, empty_records(sites), int(is_positive.sum()))
    seconds = int(np.diff(sites.groups).max(initial=0)) * len(key) ** 2 / 2**28
    return Space(name, objects, family, np.array(key, np.uint64), errors_of, seconds)
