"""The numbers of one dataset's report."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.data.tasks import Lazy, compute, constant
from dscomb.kernels.bits import unpack
from dscomb.kernels.contest import ticket_holders
from dscomb.kernels.hashing import stream_key
from dscomb.methods.bootstrap import plan_bootstrap
from dscomb.methods.gathering import plan_gathering
from dscomb.methods.luck_curves import N_ORDERS, SPLITS_AN_ORDER, plan_subsets
from dscomb.methods.problem import as_partitions
from dscomb.methods.replaying import Replay, luck, plan_replay
from dscomb.methods.selection import Learner
from dscomb.methods.standings import plan_overlaps, plan_standings
from dscomb.methods.tiling import SHARED_CELLS, partition_cells
from dscomb.results.intervals import RISK
from dscomb.results.margins import Groups, gaps_to_winner, winner_range

Found = dict[str, Any]  # a Series has its own labels; other arrays are by classifier

TRAIN_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

_SCORING_PARTITIONS = 64
_TIE_RULES: tuple[Learner, ...] = ("pessimistic", "optimistic")


class Analysis:
    """Of several columns with the fewest errors, the `winner` is the one with the least label."""

    def __init__(self, errors: ErrorMatrix, labels: pd.Index, count: int, seed: int) -> None:
        self._errors, self._labels, self._count, self._seed = errors, labels, count, seed
        self._rows, self._L, scheme = errors.bits, errors.shape[0], errors.scheme
        self._scheme = scheme if scheme and scheme.kind == "groups" else None
        self._halves = self._draw(0.5, count)
        self._groups = Groups(self._scheme.sizes) if self._scheme else None
        [(self._m, fingerprints)] = self._compute(
            "Scoring", _SCORING_PARTITIONS, plan_standings(self._rows)
        )
        self._vectors, self._firsts, self._kinds, self._copies = np.unique(
            fingerprints, return_index=True, return_inverse=True, return_counts=True
        )
        leaders = np.flatnonzero(self._m == self._m.min())
        self._winner = int(leaders[labels.to_numpy()[leaders].argmin()])
        self._observed = int(self._m.min()) / self._L
        fetching = plan_gathering(self._rows, constant(np.array([self._winner])))
        [[self._winner_row]] = self._compute("Scoring", _SCORING_PARTITIONS, fetching)

    def _compute(self, stage: str, n_partitions: int, *plans: Lazy[Any]) -> list[Any]:
        """The work is about that of so many partitions."""
        is_light = partition_cells(self._rows) * n_partitions < SHARED_CELLS
        return compute(plans, stage, is_light=is_light)

    def _draw(self, share: float, count: int) -> Partitions:
        L, scheme = self._errors.shape[0], self._errors.scheme
        return as_partitions(count, "partitions", L, scheme, share, self._seed)

    def _replay(self, partitions: Partitions, learner: Learner = "random") -> Lazy[Replay]:
        return plan_replay(self._rows, self._winner_row, partitions, learner, self._seed)

    def _range(self, expected: float, replay: Replay) -> tuple[float, float]:
        if self._scheme is None or self._groups is None:
            return winner_range(self._observed, expected, self._L)
        codes = self._scheme.codes[unpack(self._winner_row[None], self._L)[0]]
        worth = self._groups.worth(np.bincount(codes, minlength=len(self._scheme.names)))
        low, high = winner_range(self._observed, expected, worth)
        # A winner that was lucky in all its groups hides how much they differ. The picks do not.
        rates = replay.test_errors / replay.test_sizes
        return low, max(high, float(np.quantile(rates, 1 - RISK / 2)))

    def _wins(self, replay: Replay) -> Found:
        """Equal columns share their wins."""
        picked = self._vectors.searchsorted(ticket_holders(stream_key(self._seed), replay.ties))
        shares = np.bincount(picked, minlength=len(self._vectors)) / len(picked)
        errors = np.sqrt(shares * (1 - shares) / (len(picked) - 1))
        return {
            "win_share": (shares / self._copies)[self._kinds],
            "win_share_se": (errors / self._copies)[self._kinds],
            "copies": self._copies[self._kinds],
        }

    @cached_property
    def essentials(self) -> Found:
        plans = (
            self._replay(self._halves),
            plan_overlaps(self._rows, self._winner_row, self._scheme),
        )
        replay, overlaps = self._compute("Picking again", self._count, *plans)
        excess, error = luck(replay.regrets, replay.test_sizes)
        expected = min(self._observed + excess, 1.0)
        low, high = self._range(expected, replay)
        gaps = gaps_to_winner(self._m, overlaps, self._L, len(self._vectors), self._groups)
        return self._wins(replay) | {
            "winner": self._labels[self._winner],
            "observed_error": self._observed,
            "expected_error": expected,
            "expected_error_se": error,
            "luck": expected - self._observed,
            "error_low": low,
            "error_high": high,
            "n_distinct": len(self._vectors),
            "n_groups": len(self._scheme.names) if self._scheme else self._L,
            "largest_group": int(self._scheme.sizes.max()) if self._scheme else 1,
            "error_rate": self._m / self._L,
            "disagreements": self._m + self._m.min() - 2 * overlaps[:, 0],
            "gap": gaps.gap,
            "gap_low": gaps.gap - gaps.margin,
            "gap_high": np.minimum(gaps.gap + gaps.margin, 1),
            "tied": gaps.is_tied,
        }

    def details(self) -> Found:
        whole = self.essentials["luck"], self.essentials["expected_error_se"]
        n_units = self.essentials["n_groups"]
        shares = [share for share in TRAIN_SHARES if share * n_units >= 1 and share != 0.5]
        sizes, subsets = plan_subsets(
            self._rows, self._firsts, self._draw(0.5, N_ORDERS * SPLITS_AN_ORDER), self._seed
        )
        plans: list[Lazy[Any]] = [self._replay(self._halves, learner) for learner in _TIE_RULES]
        plans += [self._replay(self._draw(share, max(2, self._count // 4))) for share in shares]
        bootstrap = plan_bootstrap(self._rows, self._scheme, self._seed)
        records, sums, *replays = compute([bootstrap, subsets, *plans], "Cross-checking")
        worst, best, *by_share = (luck(replay.regrets, replay.test_sizes) for replay in replays)
        by_size = [luck(*sums[:, i].T) for i in range(len(sizes))]
        curves: dict[str, tuple[list[float], list[tuple[float, float]]]] = {
            "luck_by_models": ([*sizes, len(self._vectors)], [*by_size, whole]),
            "luck_by_train_size": ([*shares, 0.5], [*by_share, whole]),
        }
        low, high = np.quantile(records, [RISK / 2, 1 - RISK / 2])
        return {
            name + suffix: pd.Series(values, labels)
            for name, (labels, points) in curves.items()
            for suffix, values in zip(("", "_se"), np.transpose(points), strict=True)
        } | {
            "pessimistic_error": min(self._observed + worst[0], 1),
            "optimistic_error": min(self._observed + best[0], 1),
            "bbc_error": records.mean(),
            "bbc_error_se": records.std() / np.sqrt(len(records)),
            "bbc_low": low,
            "bbc_high": high,
        }
