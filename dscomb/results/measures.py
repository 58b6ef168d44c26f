"""Q, R, CCV, EOF and epsilon(eta), for any law. No method has formulas of its own for them."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.checkpoint import NO_RECORDS, Records
from dscomb.data.tasks import Lazy, constant, spans, task
from dscomb.kernels.jit import Floats, Integers
from dscomb.results.cell_law import CellMarginal
from dscomb.results.grid import Grid
from dscomb.results.intervals import intervals
from dscomb.results.law import BoundLaw, Law, Marginal, Measures, Ratio, Statistic

Marginals = Mapping[Statistic, Marginal]
Step = Callable[..., Any]  # takes a function and its arguments

# A mass this close to a probability is taken to equal it: P = 1/2 exactly is common, by symmetry.
_TIE = 1e-12
_WHOLE: Ratio = (-1, 1)  # a threshold that every value reaches


class _Tails(NamedTuple):
    indices: Integers
    masses: Floats
    logs: Floats


def _marginals(law: Law) -> Marginals:
    return law.marginals()


def _tails(marginals: Marginals, statistic: Statistic, thresholds: tuple[Ratio, ...]) -> _Tails:
    indices = marginals[statistic].first_at(thresholds)
    return _Tails(indices, *marginals[statistic].tails(indices))


def _join_tails(*runs: tuple[Any, ...]) -> _Tails:
    return _Tails(*(runs[0] if len(runs) == 1 else map(np.concatenate, zip(*runs, strict=True))))


def _log_chance(eta: float) -> float:
    return math.log(eta) + min(_TIE, -math.log(eta) / 2)


def _quantile(marginals: Marginals, known: _Tails, eta: float) -> float:
    """The smallest attainable value that overfitting exceeds with mass at most `eta`."""
    marginal = marginals[Statistic.OVERFITTING]
    return marginal.level(marginal.last_with_more(_log_chance(eta), known.indices, known.logs))


def _mean(marginals: Marginals, statistic: Statistic, known: _Tails) -> float:
    """The mean over the topmost unit of mass. Any other level would only give more."""
    marginal = marginals[statistic]
    index = marginal.last_with_more(-_TIE, known.indices, known.logs)
    return marginal.level(index) + marginal.excess(index)


def mean_of(law: Law, statistic: Statistic) -> float:
    """CCV or EOF alone."""
    marginals = law.marginals()
    return _mean(marginals, statistic, _tails(marginals, statistic, (_WHOLE,)))


def log_tails_of(law: Law, thresholds: tuple[Ratio, ...]) -> Floats:
    """The natural logarithm of Q alone."""
    return _tails(law.marginals(), Statistic.OVERFITTING, thresholds).logs


def quantile_of(law: Law, eta: float) -> float:
    """One epsilon(eta) alone."""
    marginals = law.marginals()
    return _quantile(marginals, _tails(marginals, Statistic.OVERFITTING, (_WHOLE,)), eta)


def _of_overfitting(Q: _Tails, eof: float, *epsilon: float) -> Measures:
    return {
        "Q": np.minimum(Q.masses[1:], 1),
        "log10_Q": Q.logs[1:] / math.log(10),
        "epsilon": np.array(epsilon),
        "EOF": eof,
        "mass": Q.masses[0],
    }


def _collect(Q: _Tails, R: _Tails, ccv: float, eof: float, *epsilon: float) -> Measures:
    return _of_overfitting(Q, eof, *epsilon) | {"R": np.minimum(R.masses[1:], 1), "CCV": ccv}


def overfitting_measures(marginal: Marginal, grid: Grid) -> Measures:
    """For a law that knows no test error rates."""
    marginals = {Statistic.OVERFITTING: marginal}
    Q = _tails(marginals, Statistic.OVERFITTING, (_WHOLE, *grid.eps.thresholds))
    eof = _mean(marginals, Statistic.OVERFITTING, Q)
    return _of_overfitting(Q, eof, *(_quantile(marginals, Q, eta) for eta in grid.eta))


def typical_overfitting(marginal: Marginal, share: float | None) -> float:
    """EOF, or the overfitting that at most this share of the law's whole mass exceeds."""
    marginals = {Statistic.OVERFITTING: marginal}
    whole = _tails(marginals, Statistic.OVERFITTING, (_WHOLE,))
    if share is None:
        return _mean(marginals, Statistic.OVERFITTING, whole)
    log_mass = whole.logs[0] + _log_chance(share)
    return marginal.level(marginal.last_with_more(log_mass, whole.indices, whole.logs))


def _intervals(
    marginals: Mapping[Statistic, CellMarginal], Q: _Tails, R: _Tails, grid: Grid, risk: float
) -> Measures:
    indices = {Statistic.OVERFITTING: Q.indices[1:], Statistic.TEST_ERROR: R.indices[1:]}
    return intervals(marginals, indices, grid.eta, risk)


def with_loss(measures: Measures, lost: float) -> Measures:
    """Below what pruning has lost, not even the order of magnitude of Q is known."""
    logs = np.where(measures["Q"] < lost, math.nan, measures["log10_Q"])
    return measures | {"log10_Q": logs, "lost_mass": lost}


def _merge(*parts: Measures) -> Measures:
    return {name: value for part in parts for name, value in part.items()}


def _compose(call: Step, heavy: Step, law: Any, grid: Grid, n_runs: int, risk: float | None) -> Any:
    """The measures of a law. `call` and `heavy` either run each step or make it a task."""
    marginals, thresholds = call(_marginals, law), (_WHOLE, *grid.eps.thresholds)
    runs = [thresholds[i:j] for i, j in spans(len(thresholds), -(-len(thresholds) // n_runs))]
    Q, R = (
        call(_join_tails, *(heavy(_tails, marginals, statistic, run) for run in runs))
        for statistic in (Statistic.OVERFITTING, Statistic.TEST_ERROR)
    )
    ccv = heavy(_mean, marginals, Statistic.TEST_ERROR, R)
    eof = heavy(_mean, marginals, Statistic.OVERFITTING, Q)
    found = call(_collect, Q, R, ccv, eof, *(heavy(_quantile, marginals, Q, p) for p in grid.eta))
    return call(_merge, found, call(_intervals, marginals, Q, R, grid, risk)) if risk else found


def _now(step: Callable[..., Any], *given: Any) -> Any:
    return step(*given)


def _measure(law: Law, grid: Grid, risk: float | None) -> Measures:
    measures: Measures = _compose(_now, _now, law, grid, 1, risk)
    return measures


def _layer_sums(law: BoundLaw, part: int, grid: Grid) -> tuple[Integers, Floats]:
    return law.parts()[part].layer_tails(grid.eps.thresholds)


def _add_layers(measures: Measures, *parts: tuple[Integers, Floats]) -> Measures:
    return measures | {"layer_Q": parts}


def plan_measures(
    law: Law,
    grid: Grid,
    by_layer: bool = False,
    risk: float | None = None,
    steps: Records = NO_RECORDS,
) -> Lazy[Measures]:
    """The measures and, on request, a bound's Q by layer, or intervals that miss at this `risk`.

    A small law is one task. A large one has a task for each run of the grid and each search, and
    saves them in `steps`.
    """
    n_parts, whole = len(law.parts()), constant(law)  # parts are cut on workers: terms travel once
    numbers = itertools.count()

    def saved(step: Callable[..., Any], *given: Any) -> Lazy[Any]:
        return steps.saved((n_parts, next(numbers)), task(step, *given))

    plan: Lazy[Measures]
    if n_parts == 1:
        plan = task(_measure, whole, grid, risk)
    else:
        plan = _compose(task, saved, whole, grid, n_parts, risk)
    if by_layer:
        plan = task(
            _add_layers, plan, *(saved(_layer_sums, whole, i, grid) for i in range(n_parts))
        )
    return plan
