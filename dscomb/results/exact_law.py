"""A law that was computed, not counted. Its masses are logarithms, so no tail underflows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dscomb.kernels.jit import Floats, Integers
from dscomb.results.cell_law import LogMarginal, add_equal
from dscomb.results.law import Statistic


class ExactMarginal(LogMarginal):
    def __init__(self, law: ExactLaw, statistic: Statistic) -> None:
        logs = self._merge(law.cells, law.log_masses, law.n_objects, law.train_size, statistic)
        self.shares = np.exp(logs)
        self._log_tails = np.logaddexp.accumulate(np.append(logs, -math.inf)[::-1])[::-1]
        self._tails = np.exp(self._log_tails)


@dataclass(frozen=True)
class ExactLaw:
    """Cells m * (L + 1) + s, which may repeat. Pruning has moved no probability by over `lost`."""

    n_objects: int
    train_size: int
    cells: Integers
    log_masses: Floats
    lost: float

    @classmethod
    def from_rows(
        cls, L: int, l: int, errors: Integers, first: Integers, logs: Floats, lost: float
    ) -> ExactLaw:
        """Each row of `logs` has these errors, and train errors that rise from its `first`."""
        rows, columns = np.nonzero(logs > -math.inf)
        return cls(L, l, (errors * (L + 1) + first)[rows] + columns, logs[rows, columns], lost)

    def marginals(self) -> Mapping[Statistic, ExactMarginal]:
        return {statistic: ExactMarginal(self, statistic) for statistic in Statistic}

    def parts(self) -> Sequence[ExactLaw]:
        return [self]


def add_exact_laws(*laws: ExactLaw) -> ExactLaw:
    cells = np.concatenate([law.cells for law in laws])
    logs = np.concatenate([law.log_masses for law in laws])
    sums, lost = add_equal(cells, logs, add=np.logaddexp), sum(law.lost for law in laws)
    return ExactLaw(laws[0].n_objects, laws[0].train_size, *sums, lost)
