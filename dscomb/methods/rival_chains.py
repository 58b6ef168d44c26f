"""The rival bound's barrier, wherever neighbouring columns form a long chain of nested rivals."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import in_drafts
from dscomb.data.rows import BitRows, Reader, Span
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.barrier import Side, barrier_work, survive
from dscomb.kernels.duels import as_chances
from dscomb.kernels.flips import Flips
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.steps import Steps, chain_starts, steps_between
from dscomb.methods.duelling import Chances, Field
from dscomb.methods.gathering import reading_runs

SHORTEST_CHAIN = 256  # objects; the exact chances reach far enough on a shorter one
_HOPELESS, _OUTCLASSED = -20.0, -1.0  # logs of a typical chance
_POOLED_ROWS = 2**16
_MOST_ROWS, _MOST_OBJECTS = 2**19, 2**25
_WORK, _ROW_WORK = 2**28, 2**12  # at most, in all and for each classifier
_N_SLICES = 4


class _Piece(NamedTuple):
    steps: Steps
    ends: Words  # its first row and its last


class _Chain(NamedTuple):
    vertices: Integers
    sides: tuple[Side, Side]
    widths: list[int]


def _choose(prospects: Floats) -> Integers:
    hopeful = np.flatnonzero(prospects > _HOPELESS)
    return np.sort(hopeful[np.argsort(-prospects[hopeful], kind="stable")[:_MOST_ROWS]])


def _longest_step(field: Field, vertices: Integers) -> int:
    return min(_MOST_OBJECTS // len(vertices), field.ladder.L // 32 + 8)


def _read_piece(reader: Reader, run: Span, field: Field, vertices: Integers) -> _Piece | None:
    columns = field.columns[vertices]
    rows = columns[slice(*columns.searchsorted(run))] - run[0]
    if not len(rows):
        return None
    block = reader(*run)
    ends = block.packed_rows(rows[[0, -1]]) if isinstance(block, Flips) else block[rows[[0, -1]]]
    return _Piece(steps_between(block, rows, _longest_step(field, vertices)), ends)


def _chain(L: int, vertices: Integers, errors: Integers, distances: Integers) -> _Chain:
    # A longer window stops more, but its objects are further from independent.
    fewest, length = int(min(errors.min(), L - errors.max())), int(distances.sum())
    widths = {min(max(fewest // part, SHORTEST_CHAIN // 4, 1), length) for part in (8, 4, 2)}
    sides = Side.of(errors, distances, False), Side.of(errors[::-1], distances[::-1], True)
    return _Chain(vertices, sides, sorted(widths))


def _find_chains(
    field: Field, prospects: Floats, vertices: Integers, *read: _Piece | None
) -> list[_Chain]:
    pieces, longest = [piece for piece in read if piece], _longest_step(field, vertices)
    parts = [pieces[0].steps]
    for before, after in pairwise(pieces):
        rows = np.stack([before.ends[1], after.ends[0]])
        parts += [steps_between(rows, np.arange(2), longest), after.steps]
    steps, L = Steps(*map(np.concatenate, zip(*parts, strict=True))), field.ladder.L
    starts, places = chain_starts(steps, L), np.append(0, steps.distances.cumsum())
    is_long = places[starts[1:] - 1] - places[starts[:-1]] >= SHORTEST_CHAIN
    if len(vertices) <= _POOLED_ROWS:  # some member always wins its chain, but the pool sees others
        is_long &= np.maximum.reduceat(prospects[vertices], starts[:-1]) > _OUTCLASSED
    return [
        _chain(L, vertices[i:j], field.terms[vertices[i:j], 0], steps.distances[i : j - 1])
        for i, j in zip(starts[:-1][is_long], starts[1:][is_long], strict=True)
    ]


def _columns(field: Field, chains: list[_Chain]) -> Integers:
    """As many of the ladder's as the work allows."""
    work = sum(barrier_work(side, chain.widths) for chain in chains for side in chain.sides)
    return field.near(min(max(work * field.n_near // (_WORK + _ROW_WORK * len(field.terms)), 1), 8))


def _survive(field: Field, chains: list[_Chain], columns: Integers, index: int) -> Chances:
    vertices = np.concatenate([np.empty(0, np.int64), *(chain.vertices for chain in chains)])
    columns = columns[index::_N_SLICES]
    logs = np.empty((len(vertices), len(columns)))
    for place in range(len(columns) if chains else 0):
        ladder = field.ladder.at(columns[place:])
        logs[:, place] = np.concatenate(
            [
                survive(right, ladder, widths) + survive(left, ladder, widths)[::-1]
                for _, (right, left), widths in chains
            ]
        )
    table = as_chances(field.ladder.at(columns), field.terms[vertices], logs)
    return Chances(vertices, columns, table)


def _collect(*slices: tuple[Integers, Integers, Floats]) -> Chances:
    vertices, columns, tables = zip(*slices, strict=True)
    return Chances(vertices[0], np.concatenate(columns), np.hstack(tables))


def plan_chains(
    rows: BitRows, l: int, field: Lazy[Field], prospects: Lazy[Floats]
) -> Lazy[Chances]:
    vertices = task(_choose, prospects)
    pieces = [task(_read_piece, rows.rereader, run, field, vertices) for run in reading_runs(rows)]
    chains = task(_find_chains, field, prospects, vertices, *pieces)
    columns = task(_columns, field, chains)
    slices = [task(_survive, field, chains, columns, index) for index in range(_N_SLICES)]
    return task(_collect, *in_drafts(slices, "barriers", rows, l))
