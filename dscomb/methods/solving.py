"""From problems to the labelled result: first all laws, and then all sums over them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import xarray as xr

from dscomb.data.schemes import how_partitioned
from dscomb.data.tasks import Lazy
from dscomb.methods.bounds import BOUNDS
from dscomb.methods.laws import Laws, Pair
from dscomb.methods.problem import KINDS, Problem
from dscomb.results.dataset import build_dataset, storable
from dscomb.results.grid import Eps, Grid, Numbers, default_eps, parse_eps, parse_eta
from dscomb.results.intervals import RISK
from dscomb.results.law import Measures

_SCOPES = "all classifiers", "only these classifiers, not their whole family"


class Question(NamedTuple):
    """What is asked of each law."""

    eps: Eps | None  # None for the default
    eta: tuple[float, ...]
    by_layer: bool = False
    risk: float = RISK


class Solution(NamedTuple):
    dataset: xr.Dataset
    grid: Grid
    laws: Laws


def ask(eps: Numbers, eta: Numbers, by_layer: bool = False) -> Question:
    return Question(None if eps is None else parse_eps(eps), parse_eta(eta), bool(by_layer))


def scopes(are_parts: Sequence[bool]) -> dict[str, list[str]]:
    """A coordinate for the datasets, if some are only a part of their family."""
    return {"scope": [_SCOPES[is_part] for is_part in are_parts]} if any(are_parts) else {}


def label(
    problems: Mapping[str, Problem],
    approaches: Sequence[str],
    measures: Mapping[Pair, Measures],
    grid: Grid,
) -> xr.Dataset:
    each = list(problems.values())
    learner = each[0].learner
    by_dataset: dict[str, Sequence[Any]] = {
        "dataset": list(problems),
        "L": [problem.errors.shape[0] for problem in each],
        "D": [storable(problem.errors.shape[1]) for problem in each],
        "train_size": [problem.train_size for problem in each],
    }
    if any(kinds := [problem.partitions.kind for problem in each]):
        by_dataset["partitioned"] = list(map(how_partitioned, kinds))
    by_dataset |= scopes([problem.errors.is_part for problem in each])
    by_approach = {
        "approach": approaches,
        "kind": [KINDS[name] for name in approaches],
        "learner": [BOUNDS[name].learners if name in BOUNDS else learner for name in approaches],
    }
    settings: dict[str, str] = {}
    if "mc" in approaches:
        settings = {"seed": str(each[0].seed), "partitions": str(len(each[0].partitions))}
    table = [[measures[problem, name] for name in approaches] for problem in each]
    return build_dataset(table, grid, by_dataset, by_approach, settings)


def solve(
    problems: Mapping[str, Problem],
    approaches: Sequence[str],
    question: Question,
    *,
    extras: Sequence[Lazy[Any]] = (),
    earlier: Laws | None = None,
) -> Solution:
    """Apply each approach to each problem, on one grid, and compute the `extras` along the way.

    `earlier` has the same problems with fewer partitions.
    """
    laws = Laws(list(problems.values()), approaches, earlier=earlier)
    laws.count(extras)
    grid = Grid(question.eps or default_eps(*laws.outlines()), question.eta)
    measures = laws.measure(grid, question.by_layer, question.risk)
    dataset = label(problems, approaches, measures, grid)
    if laws.routes:
        dataset.attrs["exact_by"] = "; ".join(laws.routes)
    return Solution(dataset, grid, laws)
