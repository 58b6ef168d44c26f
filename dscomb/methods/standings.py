"""Every classifier's errors on the whole sample, and how they differ from one classifier's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.rows import BitRows, Block, Reader, Span
from dscomb.data.schemes import Scheme
from dscomb.data.tasks import Lazy, concatenate, constant, task
from dscomb.kernels.bits import count_ones, merge_equal
from dscomb.kernels.flips import Flips, walk
from dscomb.kernels.group_gaps import gap_moments
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.overlaps import count_shared
from dscomb.methods.gathering import reading_runs


class Standings(NamedTuple):
    """By column. Columns count as equal if their 64-bit fingerprints are."""

    errors: Integers
    fingerprints: Words


def standings_of(block: Block) -> Standings:
    if not isinstance(block, Flips):
        return Standings(count_ones(block), merge_equal(block)[1])
    _, rows, errors, _, fingerprints = walk(block, with_fingerprints=True)
    copies = np.diff(rows, append=len(block))
    return Standings(errors.repeat(copies), fingerprints.repeat(copies))


def _apply(function: Callable[..., Any], reader: Reader, run: Span, *arguments: Any) -> Any:
    return function(reader(*run), *arguments)


def _each_run(function: Callable[..., Any], rows: BitRows, *arguments: Any) -> list[Lazy[Any]]:
    return [task(_apply, function, rows.rereader, run, *arguments) for run in reading_runs(rows)]


def _join_standings(*parts: Standings) -> Standings:
    return Standings(*map(np.concatenate, zip(*parts, strict=True)))


def plan_standings(rows: BitRows) -> Lazy[Standings]:
    return task(_join_standings, *_each_run(standings_of, rows))


def _overlaps(block: Block, other: Words, groups: tuple[Integers, Integers] | None) -> Integers:
    shared = count_shared(block, np.arange(len(block)), other[None])
    return shared if groups is None else np.hstack([shared, gap_moments(block, other, *groups)])


def plan_overlaps(rows: BitRows, other: Words, groups: Scheme | None) -> Lazy[Integers]:
    """For each column, the errors that it shares with `other`; with groups, `gap_moments` too."""
    shared = groups and constant((groups.codes, groups.sizes))
    return task(concatenate, *_each_run(_overlaps, rows, constant(other), shared))
