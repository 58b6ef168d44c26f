"""Random walks on any family of `kernels.moves`. A step's number fixes its randomness."""

from typing import Any, NamedTuple

import numpy as np

from dscomb.kernels.hashing import random_share, random_word
from dscomb.kernels.jit import Floats, Integers, Words, inner, int64, kernel_by_type
from dscomb.kernels.moves import CODE, RISE, draw_move, list_moves, make_move


class Walkers(NamedTuple):
    keys: Words
    errors: Integers
    places: Floats  # as `draw_move` takes them
    streams: Words


@kernel_by_type
def wander(
    family: Any, walkers: Walkers, start: int, stop: int, ceiling: int, gravitation: float
) -> tuple[Words, Walkers]:
    """The keys after each of these steps, by step and walker, and the walkers at the end."""
    keys, errors, places = walkers.keys.copy(), walkers.errors.copy(), walkers.places.copy()
    trail = np.empty((stop - start, *keys.shape), np.uint64)
    for walker in range(len(keys)):
        key, place = keys[walker], places[walker]
        for step in range(start, stop):
            stream = random_word(walkers.streams[walker], np.uint64(step))
            is_found, code, rise = draw_move(family, key, place, stream)
            chance = gravitation if rise == 1 else 1.0 if rise < 1 else gravitation**rise
            is_allowed = is_found and errors[walker] + rise <= ceiling
            if is_allowed and random_share(stream, int64(-1)) < chance:
                make_move(family, key, code)
                errors[walker] += rise
                for i in range(place.shape[1]):
                    place[0, i] = place[1, i]
            for word in range(len(key)):
                trail[step - start, walker, word] = key[word]
    return trail, Walkers(keys, errors, places, walkers.streams)


@inner
def _find(slots: Integers, keys: Words, key: Words) -> int:
    """The key's slot in a hash table, or the free one where it belongs."""
    fingerprint = np.uint64(0)
    for word in range(len(key)):
        fingerprint += random_word(key[word], np.uint64(word))
    slot = int64(fingerprint >> np.uint64(1)) & (len(slots) - 1)
    while slots[slot] >= 0:
        is_equal = True
        for word in range(len(key)):
            is_equal &= keys[slots[slot], word] == key[word]
        if is_equal:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel_by_type
def advance(
    family: Any,
    keys: Words,
    errors: Integers,
    ceiling: int,
    stream: np.uint64,
    start: int,
    stop: int,
    room: int,
) -> tuple[int, Words, Integers, Floats]:
    """Frontier sampling (Ribeiro and Towsley, 2010) with these walkers, in place: each step tries
    a uniform one of all their moves.

    It ends early once it has met `room` classifiers, a power of two above the number of walkers.
    It gives the next step, and the keys that it met, their errors, and their visits / degree.
    """
    met, slots = np.empty((room, keys.shape[1]), np.uint64), np.full(2 * room, -1, np.int64)
    layers, weights = np.empty(room, np.int64), np.zeros(room)
    each = [np.empty((0, 3), np.int64) for _ in range(0)]
    homes, degrees, n_moves = np.empty(len(keys), np.int64), np.zeros(len(keys), np.int64), 0
    for step in range(start - len(keys), stop):
        walker = start - 1 - step  # the first rounds only look the walkers up
        if step >= start:
            walker, drawn = 0, int(random_share(stream, step) * n_moves)
            while drawn >= degrees[walker]:
                walker, drawn = walker + 1, drawn - degrees[walker]
            weights[homes[walker]] += 1 / degrees[walker]
            moves = each[homes[walker]]
            if errors[walker] + moves[drawn, RISE] > ceiling:
                continue
            make_move(family, keys[walker], moves[drawn, CODE])
            errors[walker] += moves[drawn, RISE]
        slot, n = _find(slots, met, keys[walker]), len(each)
        if slots[slot] < 0:
            each.append(list_moves(family, keys[walker]))
            if not len(each[n]):
                raise FloatingPointError
            for word in range(keys.shape[1]):
                met[n, word] = keys[walker, word]
            slots[slot], layers[n] = n, errors[walker]
        homes[walker], degree = slots[slot], len(each[slots[slot]])
        n_moves, degrees[walker] = n_moves + degree - degrees[walker], degree
        if len(each) == room:
            stop = step + 1
            break
    return stop, met[: len(each)], layers[: len(each)], weights[: len(each)]
