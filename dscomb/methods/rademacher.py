"""`rademacher`: the complexity with independent signs, beside the one with balanced signs.

Independent signs become an even split of twice as many objects: each object gets a double on which
no classifier errs, and which takes the opposite side. So the `discrepancy` learner does the work.
"""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from dscomb.data.arguments import MAX_OBJECTS, MAX_PARTITIONS, whole_number
from dscomb.data.checkpoint import resume
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.data.places import PathLike
from dscomb.data.rows import BitRows, Block, MadeRows, Reader
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.bits import n_words
from dscomb.kernels.flips import Flips
from dscomb.kernels.hashing import stream_key
from dscomb.kernels.jit import Words
from dscomb.methods.discrepancy import measure_discrepancy
from dscomb.methods.problem import Errors, Problem, check_uniform, pose
from dscomb.results.dataset import build_dataset
from dscomb.results.grid import Eps, Grid
from dscomb.results.law import Measures

_PHILOX_WORDS = 4  # for each value of its counter


def _double(words: Words) -> Words:
    return np.concatenate([words, np.zeros_like(words)], axis=-1)


def _read_doubled(reader: Reader, start: int, stop: int) -> Block:
    block = reader(start, stop)
    if isinstance(block, Flips):
        return Flips(_double(block.first), block.ends, block.objects)
    return _double(block)


class _DoubledRows(BitRows):
    """Other rows in whole words, and then as many words of zeros."""

    def __init__(self, parent: BitRows) -> None:
        n_bits = 128 * n_words(parent.n_bits)
        super().__init__(parent.n_rows, n_bits, parent.row_limit, parent.flip_chunks)
        self.grain, self.row_limit, self._parent = parent.grain, parent.row_limit, parent

    @cached_property
    def reader(self) -> Lazy[Reader]:
        return task(partial, _read_doubled, self._parent.reader)

    def content(self) -> list[Any]:
        return [self._parent, "doubled"]


def _sign_masks(width: int, seed: int, start: int, stop: int) -> Words:
    """Independent fair bits, and then their opposites. A row depends on its number and the seed."""
    steps = -(-width // _PHILOX_WORDS)
    source = np.random.Philox(key=int(stream_key(seed, width)), counter=int(start) * steps)
    words = source.random_raw((stop - start, steps * _PHILOX_WORDS))[:, :width]
    return np.hstack([words, ~words])


def _with_signs(problem: Problem) -> tuple[ErrorMatrix, Partitions]:
    rows, count = _DoubledRows(problem.errors.bits), len(problem.partitions)
    make = partial(_sign_masks, n_words(rows.n_bits) // 2, problem.seed)
    masks = MadeRows(make, count, rows.n_bits, digests=[f"signs {problem.seed}"])
    return ErrorMatrix(rows), Partitions(masks, {rows.n_bits // 2: count})


def _complexity(measures: Measures, scale: float = 1) -> Measures:
    ends = ("", "_low", "_high", "_se")
    return {f"complexity{end}": scale * measures[f"EOF{end}"] for end in ends}


def _solve(problems: Mapping[str, Problem]) -> xr.Dataset:
    each = list(problems.values())
    signed = [_with_signs(problem) for problem in each]
    found = measure_discrepancy([*signed, *((one.errors, one.partitions) for one in each)])
    table = [
        # Overfitting divides the signed sum by half the doubled objects, and not by L / 2.
        [_complexity(independent, doubled.shape[0] / one.errors.shape[0]), _complexity(balanced)]
        for one, (doubled, _), independent, balanced in zip(
            each, signed, found, found[len(each) :], strict=False
        )
    ]
    by_dataset: dict[str, list[Any]] = {
        "dataset": list(problems),
        "L": [one.errors.shape[0] for one in each],
        "D": [one.errors.shape[1] for one in each],
        "train_size": [one.train_size for one in each],
    }
    by_approach = {"approach": ["rademacher", "discrepancy"], "kind": ["estimate"] * 2}
    settings = {"seed": str(each[0].seed), "partitions": str(len(each[0].partitions))}
    result = build_dataset(table, Grid(Eps((), ()), ()), by_dataset, by_approach, settings)
    return result.drop_vars(["eps", "eta"])


def rademacher(
    errors: Errors, *, partitions: int = 10_000, seed: int = 0, checkpoint: PathLike | None = None
) -> xr.Dataset:
    """Estimate the Rademacher complexity and the `discrepancy` EOF, with 95% intervals.

    The Rademacher complexity (Vorontsov, Frey and Sokolov, 2013) is the mean, over independent
    signs of the L objects, of the largest 2 / L * (sum of the signs of a classifier's errors).
    With half the signs positive, the same mean is the EOF of the ``"discrepancy"`` learner at an
    even split. The other parameters are those of `estimate`.

    Parameters
    ----------
    partitions : int
        How many vectors of signs, and how many even splits, to draw.

    Returns
    -------
    xarray.Dataset
        ``complexity``, with ``_low``, ``_high`` and ``_se``, by ``dataset`` and ``approach``:
        ``"rademacher"`` and ``"discrepancy"``.

    Examples
    --------
    >>> errors = ErrorMatrix.from_errors([[0, 1], [0, 1]])  # only unbalanced signs tell them apart
    >>> rademacher(errors).complexity.values.round(1)
    array([[0.5, 0. ]])
    """
    count = whole_number(partitions, "partitions", 1, MAX_PARTITIONS)
    check_uniform("`rademacher`", errors)
    problems = pose(errors, 0.5, partitions=count, seed=seed)
    for name, problem in problems.items():
        if (L := problem.errors.shape[0]) > MAX_OBJECTS // 2:
            raise ValueError(
                f"Dataset {name!r} has {L:,} objects, and `rademacher` takes {MAX_OBJECTS // 2:,} "
                'at most. Use `estimate` with learner="discrepancy", whose EOF is close to it.'
            )
    return resume(partial(_solve, problems), checkpoint)
