"""The mean of the largest overfitting, on which two measures of a family's richness rest."""

from collections.abc import Sequence

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.methods.laws import Laws
from dscomb.methods.problem import Problem
from dscomb.results.grid import Grid, parse_eps
from dscomb.results.intervals import RISK
from dscomb.results.law import Measures


def measure_discrepancy(cases: Sequence[tuple[ErrorMatrix, Partitions]]) -> list[Measures]:
    """The `discrepancy` learner's measures in each case, from one graph. Its picks need no seed."""
    problems = [
        Problem(errors, min(listed.train_sizes), listed, "discrepancy", 0)
        for errors, listed in cases
    ]
    measures = Laws(problems, ["mc"]).measure(Grid(parse_eps(0), ()), risk=RISK)
    return [measures[problem, "mc"] for problem in problems]
