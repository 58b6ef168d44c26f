"""Intervals for a law that is estimated as the mean of sixteen independent replicates.

Balanced halves of the replicates vary about the whole as the whole does about the truth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.linalg import hadamard
from scipy.special import stdtrit

from dscomb.data.tasks import Lazy, constant, task
from dscomb.results.grid import Grid, parse_eps
from dscomb.results.intervals import RISK, TAILS_AND_MEANS, around_mean
from dscomb.results.law import Measures
from dscomb.results.measures import log_tails_of, plan_measures, quantile_of
from dscomb.results.term_law import TermLaw

N_REPLICATES = 16

_REACH = float(stdtrit(N_REPLICATES - 1, 1 - RISK / 2))  # in standard errors
_ENDLESS = 100.0  # the logarithmic gap to a half that has no mass there


def whole_and_halves[T](replicates: Sequence[T]) -> Iterator[list[T]]:
    return ([*compress(replicates, signs > 0)] for signs in hadamard(N_REPLICATES))


def _standard_error(values: Any) -> Any:
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.subtract(values[1:], values[0]), neginf=-_ENDLESS)
    return np.sqrt(np.mean(gaps**2, axis=0))


def _times(law: TermLaw, log_factor: float) -> TermLaw:
    assert law.trims
    return replace(law, trims=law.trims._replace(log_weights=law.trims.log_weights + log_factor))


def _with_intervals(laws: Sequence[TermLaw], etas: Sequence[float], *each: Measures) -> Measures:
    found = dict(whole := each[0])
    errors = {v: _standard_error([one[v] for one in each]) for v in ("log10_Q", "EOF", "CCV")}
    with np.errstate(divide="ignore"):
        log_R_error = _standard_error(np.log([one["R"] for one in each]))
    # Epsilon moves in steps, which all halves may share. So its interval comes from Q's there.
    levels = tuple(parse_eps(level).thresholds[0] for level in whole["epsilon"].tolist())
    tail_errors = _standard_error([log_tails_of(law, levels) for law in laws])
    for side, reach in (("low", -_REACH), ("high", _REACH)):
        logs = found[f"log10_Q_{side}"] = whole["log10_Q"] + reach * errors["log10_Q"]
        found[f"Q_{side}"] = 10 ** np.minimum(logs, 0)
        found[f"R_{side}"] = np.minimum(whole["R"] * np.exp(reach * log_R_error), 1)
        moved = (_times(laws[0], reach * error) for error in tail_errors)
        found[f"epsilon_{side}"] = np.array([*map(quantile_of, moved, etas, strict=True)])
    for statistic, _, name in TAILS_AND_MEANS:
        found |= around_mean(statistic, name, whole[name], errors[name], _REACH * errors[name])
    return found


def plan_estimate(laws: Sequence[TermLaw], grid: Grid, by_layer: bool) -> Lazy[Measures]:
    """The measures with their intervals, from the laws of `whole_and_halves`."""
    each = [plan_measures(law, grid, by_layer and law is laws[0]) for law in laws]
    return task(_with_intervals, constant(laws), grid.eta, *each)
