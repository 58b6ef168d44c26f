"""The rival bound's barrier, wherever neighbouring columns form a long chain of nested rivals."""

from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import in_drafts
from dscomb.data.rows import BitRows, Reader, Span
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.barrier import LANES, Side, barrier_work, survive
from dscomb.kernels.duels import as_chances
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.overlaps import packed_rows
from dscomb.kernels.steps import Steps, chain_starts, steps_between
from dscomb.methods.gathering import reading_runs, rows_in
from dscomb.methods.rival_field import Chances, Field

SHORTEST_CHAIN = 256  # objects; the pool's exact chances reach far enough on a shorter one
_HOPELESS, _OUTCLASSED = -20.0, -1.0  # logs of a typical chance
_MOST_ROWS, _MOST_OBJECTS = 2**19, 2**25
_WORK, _ROW_WORK = 2**29, 2**12  # the most updates: in all, or else for each classifier
_PARTS = (8, 4, 16)  # of a chain: the widths of its windows, the most useful first
_N_SLICES = 4


class _Piece(NamedTuple):
    steps: Steps
    ends: Words  # its first row and its last


class _Chain(NamedTuple):
    vertices: Integers
    sides: tuple[Side, Side]
    widths: list[int]


def _longest_step(field: Field, vertices: Integers) -> int:
    return min(_MOST_OBJECTS // len(vertices), field.ladder.L // 32 + 8)


def _read_piece(reader: Reader, run: Span, field: Field, vertices: Integers) -> _Piece | None:
    rows = rows_in(run, field.columns[vertices])
    if not len(rows):
        return None
    block = reader(*run)
    ends = packed_rows(block, rows[[0, -1]])
    return _Piece(steps_between(block, rows, _longest_step(field, vertices)), ends)


def _chain(L: int, vertices: Integers, errors: Integers, distances: Integers) -> _Chain:
    # A longer window stops more, but its objects are further from independent.
    fewest, length = int(min(errors.min(), L - errors.max())), int(distances.sum())
    widths = [max(min(2 * fewest, length) // part, SHORTEST_CHAIN // 4, 1) for part in _PARTS]
    sides = Side.of(errors, distances, False), Side.of(errors[::-1], distances[::-1], True)
    return _Chain(vertices, sides, list(dict.fromkeys(widths)))


def _find_chains(
    field: Field, prospects: Floats, pooled: Integers, vertices: Integers, *read: _Piece | None
) -> list[_Chain]:
    pieces, longest = [piece for piece in read if piece], _longest_step(field, vertices)
    parts = [pieces[0].steps]
    for before, after in pairwise(pieces):
        rows = np.stack([before.ends[1], after.ends[0]])
        parts += [steps_between(rows, np.arange(2), longest), after.steps]
    steps, L = Steps(*map(np.concatenate, zip(*parts, strict=True))), field.ladder.L
    ends, places = chain_starts(steps, L), np.append(0, steps.distances.cumsum())
    starts, stops, chances = ends[:-1], ends[1:], np.exp(prospects[vertices])
    # Some member always wins its own chain, so the pool does better where it holds a weak one.
    chances[np.isin(vertices, pooled) & (prospects[vertices] < _OUTCLASSED)] = 0
    is_kept = np.add.reduceat(chances, starts) > 0.5
    is_kept &= places[stops - 1] - places[starts] >= SHORTEST_CHAIN
    return [
        _chain(L, vertices[i:j], field.terms[vertices[i:j], 0], steps.distances[i : j - 1])
        for i, j in zip(starts[is_kept], stops[is_kept], strict=True)
    ]


def _ration(field: Field, chains: list[_Chain]) -> tuple[Integers, int]:
    """As many of the ladder's columns, and of the widths, as the work allows."""
    every, half, quarter = map(field.near, (1, 2, 4))
    options = (every, 3), (half, 3), (half, 2), (quarter, 2), (quarter, 1), (quarter[:LANES], 1)
    for columns, n_widths in options:
        work = sum(barrier_work(c.sides[0], width) for c in chains for width in c.widths[:n_widths])
        if 2 * work * len(columns) // LANES <= max(_WORK, _ROW_WORK * len(field.terms)):
            break
    return columns, n_widths


def _survive(
    field: Field, chains: list[_Chain], ration: tuple[Integers, int], index: int
) -> Floats:
    """The table for one side, in some of the columns; 0 in the others."""
    (columns, n_widths), (part, side) = ration, divmod(index, 2)
    logs = np.zeros((sum(len(chain.vertices) for chain in chains), len(columns)))
    for start in range(part * LANES, len(columns) if chains else 0, _N_SLICES // 2 * LANES):
        ladder = field.ladder.at(columns[start : start + LANES])
        found = [
            survive(c.sides[side], ladder, c.widths[:n_widths])[:: 1 - 2 * side] for c in chains
        ]
        logs[:, start : start + LANES] = np.concatenate(found)
    return logs


def _collect(
    field: Field, chains: list[_Chain], ration: tuple[Integers, int], *slices: Floats
) -> Chances:
    vertices = np.concatenate([np.empty(0, np.int64), *(chain.vertices for chain in chains)])
    table = as_chances(field.ladder.at(ration[0]), field.terms[vertices], reduce(np.add, slices))
    return Chances(vertices, ration[0], table)


def plan_chains(
    rows: BitRows, l: int, field: Lazy[Field], prospects: Lazy[Floats], pooled: Lazy[Integers]
) -> Lazy[Chances]:
    vertices = task(Field.hopefuls, field, prospects, _HOPELESS, 1, _MOST_ROWS)
    pieces = [task(_read_piece, rows.rereader, run, field, vertices) for run in reading_runs(rows)]
    chains = task(_find_chains, field, prospects, pooled, vertices, *pieces)
    given = field, chains, task(_ration, field, chains)
    slices = [task(_survive, *given, index) for index in range(_N_SLICES)]
    return task(_collect, *given, *in_drafts(slices, "barriers", rows, l))
