"""Drawing partitions until the interval of Q is narrow enough.

The sample is looked at after numbers of partitions that are fixed in advance, and the risks of
the looks add up to 5%. So all their intervals hold at once with 95%, wherever the run stops.
"""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from dscomb.data.arguments import MAX_PARTITIONS, real_number
from dscomb.data.partitions import Partitions
from dscomb.methods.problem import Problem
from dscomb.methods.solving import Question, Solution, solve
from dscomb.results.intervals import RISK, width

_LAST_RISK = 0.04  # most runs end at the last look, since most grids have a Q near one half


def check_precision(precision: float, partitions: int | Partitions) -> float:
    if not 0 < real_number(precision, "precision")[0] < 1:
        raise ValueError(
            f"`precision` is the width of an interval, between 0 and 1, not {precision}."
        )
    if isinstance(partitions, Partitions):
        raise ValueError(
            "`precision` draws as many random partitions as it needs, so `partitions` must be a "
            "count, the least to draw, and not a list of them."
        )
    return float(precision)


def plan_looks(least: int, precision: float) -> list[tuple[int, float]]:
    """Each look's number of partitions and risk. Within the limit, the last suffices for any Q."""

    def fewest(share: float, risk: float) -> int:
        counts = range(MAX_PARTITIONS)
        return bisect_left(counts, True, least, key=lambda n: width(share, n, risk) <= precision)

    # No run can stop before `first`, where a Q of 0 passes. But `least` may show it to be hopeless.
    first, last = fewest(0, RISK - _LAST_RISK), fewest(0.5, _LAST_RISK)
    doubled = (least << power for power in range(MAX_PARTITIONS.bit_length()))
    early = [count for count in doubled if count <= last // 2 and not least < count < first]
    if not early:
        return [(fewest(0.5, RISK), RISK)]
    return [*((count, (RISK - _LAST_RISK) / len(early)) for count in early), (last, _LAST_RISK)]


def _check_reach(share: float, precision: float, where: str = "") -> None:
    if (least := width(share, MAX_PARTITIONS, _LAST_RISK)) > precision:
        raise ValueError(
            f"`precision`={precision:g} is out of reach: the limit of {MAX_PARTITIONS:,} "
            f"partitions would leave an interval about {least:.2g} wide{where}."
        )


def solve_precisely(
    problems: Mapping[str, Problem], precision: float, question: Question
) -> Solution:
    _check_reach(0, precision)
    laws = None
    for count, risk in plan_looks(len(next(iter(problems.values())).partitions), precision):
        longer = {name: problem.with_partitions(count) for name, problem in problems.items()}
        solution = solve(longer, ["mc"], question._replace(risk=risk), earlier=laws)
        low, high = (solution.dataset[name].to_numpy() for name in ("Q_low", "Q_high"))
        if (high - low).max() <= precision:
            solution.dataset.attrs["precision"] = str(precision)
            return solution
        # An interval is widest at one half. Take the end of each that is furthest from it.
        shares, laws = np.minimum(low, 1 - high).max(axis=(0, 1)), solution.laws
        eps = solution.grid.eps.labels[shares.argmax()]
        _check_reach(float(shares.max()), precision, f" at eps = {eps:g}")
    raise ValueError(f"`precision`={precision:g} was not reached within {count:,} partitions.")
