"""What a walk needs of a family, and that for a family whose graph is listed.

A family is a named tuple, and one of its classifiers is a *key*: a row of words. If a move leads
from one classifier to another, then exactly one leads back.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dscomb.kernels.hashing import random_share, random_word
from dscomb.kernels.jit import Floats, Integers, Words, int64, interface, kernel_by_type

# The columns of moves: the family's own name for one, the errors that it adds, and whether it
# changes a single object, as an edge of the SC-graph does.
CODE, RISE, IS_EDGE = range(3)


@interface
def list_moves(family: Any, key: Words) -> Integers:
    """A row for each neighbour."""
    raise NotImplementedError


@interface
def make_move(family: Any, key: Words, code: int) -> None:
    """Turn the key into its neighbour's."""
    raise NotImplementedError


@interface
def inferiority(family: Any, key: Words) -> int:
    """In the whole family."""
    raise NotImplementedError


@interface
def draw(family: Any, key: Words, stream: np.uint64) -> tuple[int, float]:
    """Turn a key of zeros into a random one. Give its errors, and minus the log of its chance.

    Every member can be drawn. So may others, if they have no moves.
    """
    raise NotImplementedError


@interface
def draw_move(family: Any, key: Words, places: Floats, stream: np.uint64) -> tuple[bool, int, int]:
    """Whether a random move was found, its code and its rise. It is uniform, unless the family
    keeps a walker's place within the classifier: then `places[1]` gets where `places[0]` goes.
    Two more rows are scratch.
    """
    moves = list_moves(family, key)
    if not len(moves):
        return False, int64(0), int64(0)
    drawn = int(random_share(stream, int64(0)) * len(moves))
    return True, moves[drawn, CODE], moves[drawn, RISE]


@kernel_by_type
def expand(family: Any, keys: Words) -> tuple[Words, Integers, Integers]:
    """All neighbours of these keys, the moves to them, and how many each key has."""
    each = [list_moves(family, keys[row]) for row in range(len(keys))]
    degrees, total = np.empty(len(keys), np.int64), 0
    for row in range(len(keys)):
        degrees[row] = len(each[row])
        total += degrees[row]
    found, moves = np.empty((total, keys.shape[1]), np.uint64), np.empty((total, 3), np.int64)
    at = 0
    for row, own in enumerate(each):
        for move in range(len(own)):
            for word in range(keys.shape[1]):
                found[at, word] = keys[row, word]
            for column in range(3):
                moves[at, column] = own[move, column]
            make_move(family, found[at], own[move, CODE])
            at += 1
    return found, moves, degrees


@kernel_by_type
def inferiorities(family: Any, keys: Words) -> Integers:
    found = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        found[row] = inferiority(family, keys[row])
    return found


@kernel_by_type
def draw_many(
    family: Any, n_words: int, stream: np.uint64, start: int, stop: int
) -> tuple[Words, Integers, Floats]:
    keys = np.zeros((stop - start, n_words), np.uint64)
    errors, logs = np.empty(len(keys), np.int64), np.empty(len(keys))
    for row in range(len(keys)):
        errors[row], logs[row] = draw(
            family, keys[row], random_word(stream, np.uint64(start + row))
        )
    return keys, errors, logs


class Listed(NamedTuple):
    """A key is a vertex's number."""

    moves: Integers  # vertex by vertex; the code is the neighbour
    starts: Integers  # of each vertex among the moves, and the end
    errors: Integers
    inferiority: Integers


@list_moves.register(Listed)
def _listed_moves(family: Listed, key: Words) -> Integers:
    vertex = int64(key[0])
    return family.moves[family.starts[vertex] : family.starts[vertex + 1]]


@draw.register(Listed)
def _draw_vertex(family: Listed, key: Words, stream: np.uint64) -> tuple[int, float]:
    key[0] = int(random_share(stream, int64(0)) * len(family.errors))
    return int64(family.errors[key[0]]), math.log(len(family.errors))


@make_move.register(Listed)
def _go_to(family: Listed, key: Words, code: int) -> None:
    key[0] = code


@inferiority.register(Listed)
def _listed_inferiority(family: Listed, key: Words) -> int:
    return int64(family.inferiority[key[0]])
