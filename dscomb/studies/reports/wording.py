"""The sentences of a report. Its readers think of scores, models and items."""

import math
from collections.abc import Mapping
from typing import Any

from dscomb.data.text import counted

NOT_COVERED = (
    "Models that were tried, but left out of this table.",
    "Models that were built or tuned while looking at these items.",
    "Items that leaked into a model's training data.",
    "Fresh items of another kind than these. Such a shift can cost far more than luck does.",
)

_FEW_GROUPS = 10
_DOMINANT_SHARE = 0.25


class Figures:
    """Error rates as scores, with as many decimals as the range deserves."""

    def __init__(self, found: Mapping[str, Any]) -> None:
        self._low, self._high = found["error_low"], found["error_high"]
        self._decimals = max(1, -math.floor(math.log10(5 * (self._high - self._low))))

    def score(self, error: float) -> str:
        return f"{100 * (1 - error):z.{self._decimals}f}%"

    def number(self, gap: float, more_decimals: int = 0) -> str:
        return f"{100 * gap:z.{self._decimals + more_decimals}f}"

    def points(self, gap: float, more_decimals: int = 0) -> str:
        return f"{self.number(gap, more_decimals)} points"

    def scores(self, low: float, high: float) -> str:
        return f"{self.score(high)} to {self.score(low)}"

    @property
    def range(self) -> str:
        return self.scores(self._low, self._high)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def model_name(label: Any) -> str:
    return label if isinstance(label, str) else f"column {label}"


def summary(L: int, D: int, found: Mapping[str, Any]) -> str:
    figures = Figures(found)
    return (
        f"The best of {counted(D, 'model')}, {model_name(found['winner'])}, scores "
        f"{figures.score(found['observed_error'])} on {L:,} items. About "
        f"{figures.points(found['luck'])} of that are luck: expect "
        f"{figures.score(found['expected_error'])} on fresh items (95% range {figures.range})."
    )


def cautions(L: int, n_groups: int, largest: int) -> list[str]:
    rough = "so the luck and the range are rough."
    if largest > max(1, _DOMINANT_SHARE * L, 1.5 * L / n_groups):
        return [f"One of the {n_groups:,} groups holds {largest:,} of the {L:,} items, {rough}"]
    return [f"There are only {n_groups} groups, {rough}"] * (n_groups < min(L, _FEW_GROUPS))
