"""Q, R, CCV, EOF and epsilon(eta), for any law. No method has formulas of its own for them."""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dscomb.data.tasks import Lazy, constant, task
from dscomb.kernels.jit import Floats
from dscomb.results.grid import Grid
from dscomb.results.law import Law, Marginal, Statistic
from dscomb.results.term_law import TermLaw

Measures = dict[str, Any]

# A mass this close to a probability is taken to equal it: P = 1/2 exactly is common, by symmetry.
_TIE = 1e-12


def last_level(marginal: Marginal, holds: Callable[[int], bool]) -> int:
    """The highest level at which `holds`, which is true and then false; -1 if it never does."""
    return bisect.bisect_left(range(len(marginal)), True, key=lambda index: not holds(index)) - 1


def _last_level_with_more(marginal: Marginal, log_mass: float) -> int:
    return max(0, last_level(marginal, lambda index: marginal.exceeds(index, log_mass)))


def _quantile(law: Law, eta: float) -> float:
    """The smallest attainable value that overfitting exceeds with mass at most `eta`."""
    marginal = law.marginal(Statistic.OVERFITTING)
    log_eta = math.log(eta)
    return float(marginal.level(_last_level_with_more(marginal, log_eta + min(_TIE, -log_eta / 2))))


def _mean(law: Law, statistic: Statistic) -> float:
    """The mean over the topmost unit of mass. Any other level would only give more."""
    marginal = law.marginal(statistic)
    index = _last_level_with_more(marginal, -_TIE)
    return float(marginal.level(index)) + marginal.excess(index)


def _grid_tails(law: Law, statistic: Statistic, grid: Grid) -> Floats:
    """Masses and their logs, for the whole law and then at each epsilon."""
    marginal = law.marginal(statistic)
    return np.array(marginal.tails([0, *map(marginal.first_at, grid.eps.values())]))


def _add_tails(*parts: Floats) -> Floats:
    masses, logs = np.array(parts).transpose(1, 0, 2)
    return np.array([masses.sum(axis=0), np.logaddexp.reduce(logs, axis=0)])


def _collect(Q: Floats, R: Floats, ccv: float, eof: float, *epsilon: float) -> Measures:
    return {
        "Q": np.minimum(Q[0, 1:], 1),
        "R": np.minimum(R[0, 1:], 1),
        "log10_Q": Q[1, 1:] / math.log(10),
        "epsilon": np.array(epsilon),
        "CCV": ccv,
        "EOF": eof,
        "mass": Q[0, 0],
    }


def _compose(call: Callable[..., Any], law: Any, parts: Sequence[Any], grid: Grid) -> Any:
    """The measures of a law, with `call` either running each step or making it a task."""
    Q, R = (
        call(_add_tails, *(call(_grid_tails, part, statistic, grid) for part in parts))
        for statistic in (Statistic.OVERFITTING, Statistic.TEST_ERROR)
    )
    ccv, eof = call(_mean, law, Statistic.TEST_ERROR), call(_mean, law, Statistic.OVERFITTING)
    return call(_collect, Q, R, ccv, eof, *(call(_quantile, law, eta) for eta in grid.eta))


def _measure(law: Law, grid: Grid) -> Measures:
    measures: Measures = _compose(lambda step, *arguments: step(*arguments), law, [law], grid)
    return measures


def _layer_sums(law: TermLaw, grid: Grid) -> dict[int, Floats]:
    layers = law.layers().items()
    return {m: _grid_tails(layer, Statistic.OVERFITTING, grid)[0, 1:] for m, layer in layers}


def _collect_layers(*parts: dict[int, Floats]) -> Measures:
    return {"layer_Q": {m: sums for part in parts for m, sums in part.items()}}


def _part(law: Law, index: int) -> Law:
    return law.parts()[index]


def plan_measures(law: Law, grid: Grid, by_layer: bool) -> list[Lazy[Measures]]:
    """The measures and, on request, each layer's contribution to a bound's Q.

    A small law is one task. A large one has a task for each run of layers and each search.
    """
    n_parts, whole = len(law.parts()), constant(law)  # parts are cut on workers: terms travel once
    if n_parts == 1:
        parts, plans = [whole], [task(_measure, whole, grid)]
    else:
        parts = [task(_part, whole, index) for index in range(n_parts)]
        plans = [_compose(task, whole, parts, grid)]
    if by_layer:
        plans.append(task(_collect_layers, *(task(_layer_sums, part, grid) for part in parts)))
    return plans
