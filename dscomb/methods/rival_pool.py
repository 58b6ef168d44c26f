"""The rival bound's exact chances, among a pool of the classifiers that are likeliest to win."""

from typing import NamedTuple

import numpy as np

from dscomb.data.checkpoint import in_drafts
from dscomb.data.rows import BitRows, most_rows
from dscomb.data.tasks import Lazy, task
from dscomb.kernels.bits import count_ones, take_bits, unpack
from dscomb.kernels.duels import as_chances, log_pins
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.overlaps import count_shared
from dscomb.kernels.plans import Pool
from dscomb.kernels.rivals import Effort, contest
from dscomb.methods.gathering import plan_gathering
from dscomb.methods.rival_field import Chances, Field

# None of these limits follows the machine, so that the bound does not either.
_MOST_ROWS, _MOST_BYTES = 2**15, 2**24
_FEW_ROWS = 256  # may take twice the bytes, and get more effort each
_CELL_ROWS, _NEAR_ROWS, _FAVOURITES = 128, 640, 64
_HOPELESS = -16.0  # the log of a typical chance
_EFFORT, _LEAST_EFFORT, _FORK_WORTH = 2.0**24, 2.0**14, 2000.0
_WORK, _ROW_WORK = 1.3e9, 4e3  # about the most nanoseconds: in all, or else for each classifier
_TRIAL_ROWS = 61  # one in so many is tried
_MOST_SLICES = 8


class _Cells(NamedTuple):
    """The pool, cut into cells of neighbours. All in a cell meet the same rivals."""

    pool: Pool
    members: list[Integers]
    rivals: list[Integers]


class _Ration(NamedTuple):
    effort: Effort
    known: Floats  # by member: its bound so far at a typical s, or 0 to leave it at that


def _columns(field: Field, vertices: Integers) -> Integers:
    return field.columns[vertices]


def _remoteness(words: Words, centres: Words) -> Integers:
    """By row and centre: their distance, less the row's errors."""
    found = count_shared(words, np.arange(len(words)), centres)
    found *= -2
    return np.add(found, count_ones(centres), out=found)


def _into_cells(field: Field, vertices: Integers, words: Words) -> _Cells:
    varying = np.bitwise_or.reduce(words) & ~np.bitwise_and.reduce(words)
    words = take_bits(words, np.flatnonzero(unpack(varying[None], field.ladder.L)))
    errors, every = field.terms[vertices, 0], np.arange(len(words))
    pool = Pool(words, errors, int(errors[0] - count_ones(words[:1])[0]))
    if len(words) <= _NEAR_ROWS:
        members = np.split(every, every[_CELL_ROWS::_CELL_ROWS])
        return _Cells(pool, members, [every] * len(members))
    centres = words[_CELL_ROWS // 2 :: _CELL_ROWS]
    homes, ranked = _remoteness(words, centres).argmin(axis=1), errors.argsort(kind="stable")
    members = [ranked[homes[ranked] == cell] for cell in range(len(centres))]
    strong = np.append(ranked[:_FAVOURITES], [cell[0] for cell in members])
    rivals = []
    for order in _remoteness(centres, centres).argsort(kind="stable"):
        near = np.concatenate([members[cell] for cell in order])[:_NEAR_ROWS]
        rivals.append(np.union1d(near, strong))
    return _Cells(pool, members, rivals)


def _known(field: Field, vertices: Integers, prospects: Floats, *earlier: Chances) -> Floats:
    """The least bound so far on P[a is picked | a typical s]."""
    logs, typical = prospects[vertices, None], np.array([field.typical])
    for chances in earlier:
        chances.lower(logs, vertices, typical)
    return np.exp(logs + log_pins(field.ladder.at(typical), field.terms[vertices]))[:, 0]


def _run(
    field: Field, cells: _Cells, ration: _Ration, cell: int, members: Integers
) -> tuple[Floats, int]:
    near, (effort, known) = field.near(), ration
    ladder, typical = field.ladder.at(near), field.typical - near[0]
    return contest(cells.pool, members, known[members], cells.rivals[cell], ladder, typical, effort)


def _ration(field: Field, cells: _Cells, known: Floats) -> _Ration:
    """As much as the work allows, going by trials on a few of the pool."""
    fork_worth = _FORK_WORTH * max(1, len(known) / _NEAR_ROWS) ** 2  # forks are the first to go
    effort = Effort(_EFFORT * max(1, _FEW_ROWS / len(known)), fork_worth)
    trials = [(cell, own[own % _TRIAL_ROWS == 0]) for cell, own in enumerate(cells.members)]
    while len(known) > _TRIAL_ROWS:
        work = sum(_run(field, cells, _Ration(effort, known), *trial)[1] for trial in trials)
        excess = work * _TRIAL_ROWS / max(_WORK, _ROW_WORK * len(field.terms))
        if excess <= 1:
            break
        if effort.scale == _LEAST_EFFORT:  # then only the likeliest to win get a turn
            ranks = (-known).argsort(kind="stable").argsort()
            return _Ration(effort, known * (ranks < len(known) / excess))
        effort = effort._replace(scale=max(effort.scale / max(excess**2, 4), _LEAST_EFFORT))
    return _Ration(effort, known)


def _contest(
    field: Field, cells: _Cells, ration: _Ration, index: int, n_slices: int
) -> tuple[Integers, Floats]:
    members, logs = [np.empty(0, np.int64)], [np.empty((0, len(field.near())))]
    for cell in range(index, len(cells.members), n_slices):
        members.append(cells.members[cell])
        logs.append(_run(field, cells, ration, cell, members[-1])[0])
    return np.concatenate(members), np.concatenate(logs)


def _collect(field: Field, vertices: Integers, *slices: tuple[Integers, Floats]) -> Chances:
    members, logs = map(np.concatenate, zip(*slices, strict=True))
    near, table = field.near(), logs[members.argsort()]
    return Chances(vertices, near, as_chances(field.ladder.at(near), field.terms[vertices], table))


def _capacity(rows: BitRows) -> int:
    usual, doubled = (most_rows(rows.n_bits, n * _MOST_BYTES) for n in (1, 2))
    return min(rows.n_rows, _MOST_ROWS, max(usual, min(doubled, _FEW_ROWS)))


def choose_pool(rows: BitRows, field: Lazy[Field], prospects: Lazy[Floats]) -> Lazy[Integers]:
    return task(Field.hopefuls, field, prospects, _HOPELESS, _NEAR_ROWS, _capacity(rows))


def plan_pool(
    rows: BitRows,
    l: int,
    field: Lazy[Field],
    prospects: Lazy[Floats],
    vertices: Lazy[Integers],
    *earlier: Lazy[Chances],
) -> Lazy[Chances]:
    words = plan_gathering(rows, task(_columns, field, vertices))
    cells = task(_into_cells, field, vertices, words)
    n_slices = min(-(-_capacity(rows) // _CELL_ROWS), _MOST_SLICES)
    known = task(_known, field, vertices, prospects, *earlier)
    given = field, cells, task(_ration, field, cells, known)
    slices = [task(_contest, *given, index, n_slices) for index in range(n_slices)]
    return task(_collect, field, vertices, *in_drafts(slices, "contests", rows, l))
