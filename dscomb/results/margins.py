"""What a sample says about true error rates: the winner's range, and who is tied with it.

Here the objects are a sample of a population, and no longer all there is.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

from dscomb.kernels.jit import Floats, Integers
from dscomb.results.intervals import RISK, high_limit, low_limit


class Groups:
    """Groups whose objects succeed and fail together, to an unknown degree."""

    def __init__(self, sizes: Integers) -> None:
        self.sizes, self.n_objects = sizes, int(sizes.sum())
        shares = sizes / self.n_objects
        squares, cubes = float((shares**2).sum()), float((shares**3).sum())
        self.effective = 1 / squares  # so many equal groups would tell as much
        # Scatter about the sample's own mean is too small. G / (G - 1) mends that for equal groups.
        self._correction = squares / (squares - 2 * cubes + squares**2)

    def quantile(self, tail: float) -> float:
        return -float(stdtrit(max(1, self.effective - 1), tail))

    def variance(self, totals: Integers, squares: Integers, products: Integers) -> Floats:
        """Of a mean, from the sums over groups of its count d, of d * d and of d * size."""
        L, mean = self.n_objects, totals / self.n_objects
        scatter = squares - 2 * mean * products + mean**2 * (L**2 / self.effective)
        return np.asarray(self._correction * np.maximum(scatter, 0) / L**2)

    def worth(self, errors: Integers) -> float:
        """How many independent objects tell as much about a classifier with these errors by group.

        This is Korn and Graubard's effective sample size.
        """
        L, m = self.n_objects, errors.sum()
        variance = float(self.variance(np.asarray(m), errors @ errors, errors @ self.sizes))
        independent = m * (L - m) / L**3
        worth = L * independent / max(variance, independent) if independent else self.effective
        return float(worth * (ndtri(RISK / 2) / self.quantile(RISK / 2)) ** 2)


def winner_range(observed: float, expected: float, n: float) -> tuple[float, float]:
    """Clopper and Pearson's limits for the winner's true error rate, from `n` independent objects.

    The low one starts from the observed rate, and holds in spite of the selection: the winner looks
    no worse than the truly best classifier, and is no better. The high one starts from the expected
    rate, which is a heuristic.
    """
    return low_limit(observed * n, n, RISK), high_limit(expected * n, n, RISK)


class Gaps(NamedTuple):
    """By classifier: its error rate less the winner's."""

    gap: Floats
    margin: Floats  # of the 95% interval of one such comparison
    is_tied: NDArray[np.bool_]


def _could_be_best(lost: Integers, won: Integers, risk: float) -> NDArray[np.bool_]:
    """Whether the one-sided sign test, on the objects where the two differ, fails to reject."""
    differ = lost + won
    # Hoeffding's inequality settles most of a large family at a fraction of the cost.
    is_open: NDArray[np.bool_] = np.square(lost - won, dtype=float) <= -2 * math.log(risk) * differ
    is_open[is_open] = bdtr(won[is_open], differ[is_open], 0.5) > risk
    return is_open


def gaps_to_winner(
    errors: Integers, overlaps: Integers, L: int, n_distinct: int, groups: Groups | None
) -> Gaps:
    """The tied ones include the truly best with a chance of 95% at least, by Bonferroni's rule."""
    shared, fewest, risk = overlaps[:, 0], errors.min(), RISK / max(1, n_distinct - 1)
    lost, won, gap = errors - shared, fewest - shared, (errors - fewest) / L
    # One more object on each side keeps the interval honest where few differ (Bonett and Price).
    variance = (lost + won + 2 - np.square(lost - won, dtype=float) / (L + 2)) / (L + 2) ** 2
    is_tied = _could_be_best(lost, won, risk)
    if groups is None:
        return Gaps(gap, -ndtri(RISK / 2) * np.sqrt(variance), is_tied)
    error = np.sqrt(np.maximum(variance, groups.variance(lost - won, *overlaps[:, 1:].T)))
    return Gaps(
        gap, groups.quantile(RISK / 2) * error, is_tied | (gap <= groups.quantile(risk) * error)
    )
