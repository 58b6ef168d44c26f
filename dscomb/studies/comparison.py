"""`compare`: what the train sample alone says, beside what the whole sample says."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dscomb.data.arguments import whole_number
from dscomb.data.checkpoint import drafts, in_drafts, records, resume
from dscomb.data.memory import budget
from dscomb.data.partitions import Partitions, TrainSize
from dscomb.data.places import PathLike
from dscomb.data.tasks import Lazy, compute, concatenate, round_tiles, spans, task
from dscomb.kernels.bits import unpack
from dscomb.kernels.jit import Floats
from dscomb.methods import guarantees
from dscomb.methods.exact import check_effort
from dscomb.methods.laws import Laws
from dscomb.methods.observable import plan_fewest_errors
from dscomb.methods.picking import Boiler, Picker, Tile
from dscomb.methods.problem import (
    KINDS,
    Errors,
    Problem,
    as_partitions,
    check_uniform,
    choices,
    pose,
)
from dscomb.methods.selection import Job
from dscomb.methods.solving import Question, ask, solve
from dscomb.results.dataset import MEASURES
from dscomb.results.grid import Grid, Numbers
from dscomb.results.law import Measures, Statistic

DEFAULT_METHODS = ("mc", "vc", "uc", "sc", "rival")
MAX_DRAWS = 10_000
_OBJECT_BYTES = 24  # in a draw: its mask, its position and its label
_DRAW_TILES = 16  # about; a large side takes rounds of its own
_CLASSIFIER_BYTES = 200  # in the graphs and the laws of two sides

_SIDES = {"observable": "from the draw's train rows", "hidden": "from the draw's test rows"}
_BOUND_DISCREPANCY = ("vc", "uc")  # their EOF holds for that learner too


class _Draw(NamedTuple):
    sides: list[dict[str, Measures]]  # by side and approach
    proved: dict[str, Floats]  # each observable bound, by eta


def _inner_size(L: int, l: int, n_rows: int) -> int:
    """The train size of a side, which is split again in the draw's proportion."""
    return n_rows * l // L


def _check_sides(name: str, drawn: Partitions) -> None:
    L = drawn.n_objects
    for l in drawn.train_sizes:
        if _inner_size(L, l, n := min(l, L - l)) < 1:
            raise ValueError(
                f"Dataset {name!r} is too small to compare: of {L:,} objects with {l:,} in "
                f"train, a side of {n:,} cannot be split again in that proportion. Use more "
                "objects, a `train_size` nearer one half, or `estimate` and `bound`."
            )


def _side(problem: Problem, mask: NDArray[np.bool_], in_train: bool) -> Problem:
    rows = np.flatnonzero(mask == in_train)
    l = _inner_size(len(mask), int(mask.sum()), len(rows))
    partitions = Partitions.random(len(rows), l, len(problem.partitions), seed=problem.seed)
    side = problem.errors.take(rows)
    return Problem(side, l, partitions, problem.learner, problem.seed, effort=problem.effort)


def _prove(
    L: int, train: Problem, fewest: int, known: Mapping[str, Measures], etas: Sequence[float]
) -> dict[str, Floats]:
    """The observable bounds, from what is `known` of the train rows already.

    The columns were fixed on all L objects, so their number is the family's size. The inner test
    sample, of ceil(l k / L) objects, is never larger than k.
    """
    (l, D), inner = train.errors.shape, train.train_size
    means = [known[name]["EOF"] for name in _BOUND_DISCREPANCY if name in known]
    discrepancy = min([guarantees.discrepancy_cap(inner, l - inner, D), *means])
    return {
        "inversion": guarantees.inversion(l, L - l, fewest, D, etas),
        "permutational": guarantees.permutational(l, L - l, discrepancy, -np.log(etas)),
    }


def _measure_draws(
    problem: Problem, drawn: Partitions, approaches: Sequence[str], grid: Grid
) -> list[_Draw]:
    """The draws go in rounds, whose laws the budget can hold."""
    L, D = problem.errors.shape
    draw_bytes = _OBJECT_BYTES * L + _CLASSIFIER_BYTES * D + problem.errors.bits.n_bytes
    size = min(budget() // 2 // draw_bytes, round_tiles() // _DRAW_TILES)
    found = []
    for start, stop in spans(len(drawn), max(1, size)):
        masks = unpack(compute([drawn.bits.block(start, stop)], "Drawing", is_light=True)[0], L)
        sides = [[_side(problem, mask, in_train) for in_train in (True, False)] for mask in masks]
        place = f" (draw {stop:,} of {len(drawn):,})"
        laws = Laws([side for pair in sides for side in pair], approaches, place, for_one_grid=True)
        measures = laws.measure(grid)
        plans = [plan_fewest_errors(train.errors.bits) for train, _ in sides]
        for pair, fewest in zip(sides, compute(plans, f"Finding the best{place}"), strict=True):
            known = [{name: measures[side, name] for name in approaches} for side in pair]
            found.append(_Draw(known, _prove(L, pair[0], fewest, known[0], grid.eta)))
    return found


def _outcomes(job: Job, tile: Tile) -> Floats:
    """For each draw: its overfitting, and how much less a difference of error rates varies on the
    whole sample than on the draw's train rows.
    """
    L, found = job.n_objects, []
    for _, _, m, s, l in np.transpose(tile.picks).tolist():
        (slope, drop, denominator), inner = Statistic.OVERFITTING.scale(L, l), _inner_size(L, l, l)
        shrinkage = math.sqrt((1 / l + 1 / (L - l)) / (1 / inner + 1 / (l - inner)))
        found.append([(slope * m - drop * s) / denominator, shrinkage])
    return np.array(found)


def _plan_outcomes(problem: Problem, drawn: Partitions) -> Lazy[Floats]:
    picker, boiler = (
        Picker(problem.errors.bits, drawn, problem.learner, problem.seed),
        Boiler(_outcomes, concatenate),
    )
    subject = *picker.subject, len(drawn)
    tiles, batches = drafts("draws", *subject), spans(len(drawn), picker.tiling.batch)
    plans = [picker.plan(batch, boiler, tiles) for batch in batches]
    plans = in_drafts(plans, "drawn", *subject, picker.tiling.batch)
    return records("outcomes", *subject).saved((), task(concatenate, *plans))


def _coverage(result: xr.Dataset, name: str) -> xr.DataArray:
    share = (result[name] >= result["delta"]).mean("draw")
    return share.assign_attrs(
        long_name=f"share of the draws with delta at most {name}", kind="estimate"
    )


def _compare(
    problems: Mapping[str, Problem],
    drawn: Mapping[Problem, Partitions],
    approaches: Sequence[str],
    question: Question,
) -> xr.Dataset:
    outcomes = [_plan_outcomes(*pair) for pair in drawn.items()]
    result, grid, laws = solve(problems, approaches, question, extras=outcomes)
    deltas, shrinkage = np.array(laws.extras).transpose(2, 0, 1)
    draws = [_measure_draws(*pair, approaches, grid) for pair in drawn.items()]

    result.coords["draw"] = np.arange(deltas.shape[1])
    for index, (side, origin) in enumerate(_SIDES.items()):
        for measure in ("Q", "epsilon", "CCV", "EOF"):
            dims, meaning = MEASURES[measure]
            values = [
                [[draw.sides[index][name][measure] for draw in row] for name in approaches]
                for row in draws
            ]
            attributes = {"long_name": f"{meaning}, {origin}"}
            result[f"{side}_{measure}"] = ("dataset", "approach", "draw", *dims), values, attributes
    for measure in ("epsilon", "EOF"):
        predicted = result[f"observable_{measure}"] * xr.Variable(("dataset", "draw"), shrinkage)
        result[f"predicted_{measure}"] = predicted.assign_attrs(
            long_name=f"observable_{measure}, rescaled to the whole sample", kind="heuristic"
        )
    attributes = {
        "long_name": "overfitting of the pessimistic learner on the draw",
        "kind": "exact",
    }
    result["delta"] = ("dataset", "draw"), deltas, attributes
    result["coverage"] = _coverage(result, "predicted_epsilon")
    for name in draws[0][0].proved:
        bounds = [[draw.proved[name] for draw in row] for row in draws]
        attributes = {"long_name": f"{name} bound on epsilon, {_SIDES['observable']}"}
        attributes["kind"] = "upper bound"
        result[f"{name}_epsilon"] = ("dataset", "draw", "eta"), bounds, attributes
        result[f"{name}_coverage"] = _coverage(result, f"{name}_epsilon")
    return result


def compare(
    errors: Errors,
    *,
    train_size: TrainSize = 0.5,
    methods: str | Sequence[str] | None = None,
    draws: int | Partitions = 20,
    partitions: int | Partitions = 10_000,
    eps: Numbers = None,
    eta: Numbers = None,
    seed: int = 0,
    checkpoint: PathLike | None = None,
) -> xr.Dataset:
    """Set the values that the train sample alone gives beside those of the whole sample.

    A bound on all L objects needs the test sample, which is hidden in practice. So for each draw
    of a train sample, every method also runs on its rows alone (``observable_*``), and on the test
    rows alone (``hidden_*``), split again in the same proportion. The learner is pessimistic. The
    other parameters are those of `estimate`.

    Parameters
    ----------
    methods : list of "mc", "exact" and the methods of `bound`, optional
        By default ``["mc", "vc", "uc", "sc", "rival"]``.
    draws : int or Partitions
        How many train samples to draw, or the ones to use.

    Returns
    -------
    xarray.Dataset
        The results of `estimate` and `bound` on the whole sample. Along ``draw``: the observable
        and hidden ``Q``, ``epsilon``, ``CCV`` and ``EOF``; ``predicted_epsilon`` and
        ``predicted_EOF``, the observable values rescaled to the whole sample, which is a
        heuristic; and ``delta``, the overfitting that really occurred. ``coverage`` is the share
        of draws in which ``delta`` was at most ``predicted_epsilon``. ``inversion_epsilon`` and
        ``permutational_epsilon`` are the proved bounds of `observable_bound`, each with its
        ``_coverage``. The second rests on a proved bound here, not on sampling, and so is looser.

    Examples
    --------
    >>> from dscomb import families
    >>> x = np.arange(40)
    >>> result = compare(families.stumps(x[:, None], x % 7 + x > 22), draws=3)
    >>> result.observable_epsilon.dims
    ('dataset', 'approach', 'draw', 'eta')
    """
    approaches = choices(DEFAULT_METHODS if methods is None else methods, "methods", KINDS)
    check_uniform("`compare`", errors, partitions, draws)
    question = ask(eps, eta)
    effort = check_effort(eta=question.eta)
    problems = pose(
        errors, train_size, partitions=partitions, draws=draws, seed=seed, effort=effort
    )
    whole_number(len(draws) if isinstance(draws, Partitions) else draws, "draws", 1, MAX_DRAWS)
    drawn = {}
    for name, problem in problems.items():
        L, l = problem.errors.shape[0], problem.train_size
        drawn[problem] = as_partitions(draws, "draws", L, None, l, problem.seed)
        _check_sides(name, drawn[problem])
    work = partial(_compare, problems, drawn, approaches, question)
    return resume(work, checkpoint).assign_attrs(seed=str(seed))
