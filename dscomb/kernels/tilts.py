"""Tilting partitions towards those on which a classifier overfits and holds off a rival.

The two split the objects into four *groups*: where neither errs, only the classifier, only the
rival, and both. A *duel* is won if the classifier has at most `cut` train errors, and at least
`margin` fewer than the rival. A tilt gives each group a chance to be in train. Three groups draw
their train counts from binomials, and the *free* one takes the rest. The *cap* is the most by
which a won outcome is likelier under uniform partitions than under these draws.
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.kernels.jit import Floats, Integers, inner, kernel, plain

_PAD = 0.25  # of an object, added to each side of each group, so that no chance is 0 or 1
_HALVINGS = 36


class Tilts(NamedTuple):
    log_caps: Floats  # −∞ if the duel cannot be won
    logits: Floats  # by group
    free: Integers


@inner
def _logit(count: float, size: float) -> float:
    return math.log(count / (size - count))


@inner
def _log_choose(n: float, count: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(count + 1) - math.lgamma(n - count + 1)


@inner
def _likeliest(sizes: Integers, l: float, cut: float, margin: int) -> tuple[float, float, float]:
    """Lagrange's multipliers for the size, the cut and the margin, at the likeliest won counts.

    Any others would do if the last two are not negative, and only raise the cap.
    """
    neither, own = sizes[0] + 2 * _PAD, sizes[1] + 2 * _PAD
    rivals, both = sizes[2] + 2 * _PAD, sizes[3] + 2 * _PAD
    l, cut, wrong, right = l + 4 * _PAD, cut + 2 * _PAD, own + both, neither + rivals
    s = min(cut, l * wrong / (wrong + right))
    if own * s / wrong + margin <= rivals * (l - s) / right:
        base = _logit(l - s, right)
        return base, max(base - _logit(s, wrong), 0.0), 0.0
    # The margin binds, so the classifier's own train errors i fix all counts.
    low = max(0.0, l - margin - cut - neither, (l - margin - both - neither) / 2)
    high = min(own, rivals - margin, cut, (l - margin) / 2)
    i = j = shared = rest = 0.0
    for _ in range(_HALVINGS):
        i = (low + high) / 2
        j = i + margin
        shared = min((l - i - j) * both / (both + neither), cut - i)
        rest = l - i - j - shared
        if i * j * (both - shared) * (neither - rest) < (own - i) * (rivals - j) * shared * rest:
            low = i
        else:
            high = i
    base = _logit(rest, neither)
    return base, max(base - _logit(shared, both), 0.0), max(_logit(j, rivals) - base, 0.0)


@kernel
def _tilt(groups: Integers, cuts: Integers, margins: Integers, L: int, l: int, out: Tilts) -> None:
    log_partitions = _log_choose(L, l)
    for a in range(len(groups)):
        sizes, cut, margin, logits = groups[a], cuts[a], margins[a], out.logits[a]
        fewest = max(l - sizes[0] - sizes[2], 0)  # the best case for both conditions
        if fewest > cut or max(fewest - sizes[3], 0) + margin > min(sizes[2], l - fewest):
            continue
        base, down, apart = _likeliest(sizes, l, cut, margin)
        logits[0], logits[1] = base, base - down - apart
        logits[2], logits[3] = base + apart, base - down
        log_cap, widest = down * cut - apart * margin - base * l - log_partitions, -1.0
        for group in range(4):
            n, odds = sizes[group], math.exp(logits[group])
            log_cap += n * math.log1p(odds)
            if n * odds / (1 + odds) ** 2 > widest:
                out.free[a], widest = group, n * odds / (1 + odds) ** 2
        n, logit = sizes[out.free[a]], logits[out.free[a]]
        mode = min(math.floor((n + 1) / (1 + math.exp(-logit))), n)
        peak = _log_choose(n, mode) + mode * logit - n * math.log1p(math.exp(logit))
        out.log_caps[a] = log_cap + peak


def tilt(groups: Integers, cuts: Integers, margins: Integers, L: int, l: int) -> Tilts:
    """A tilt for each duel, from the sizes of its four groups. A margin is 0 or 1."""
    n = len(groups)
    out = Tilts(np.full(n, -np.inf), np.zeros((n, 4)), np.zeros(n, np.int64))
    groups, cuts, margins = (plain(each, np.int64) for each in (groups, cuts, margins))
    _tilt(groups, cuts, margins, int(L), int(l), out)
    return out
