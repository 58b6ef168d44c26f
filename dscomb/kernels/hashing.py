"""Counter-based random words: the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""

from functools import lru_cache

import numpy as np

from dscomb.kernels.jit import inner, kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_UNDO_STEP, _UNDO_FIRST, _UNDO_SECOND = (
    np.uint64(pow(int(factor), -1, 2**64)) for factor in (_STEP, _FIRST, _SECOND)
)


@kernel
def random_word(key: np.uint64, position: np.uint64) -> np.uint64:
    """Word number `position` of the stream that `key` names."""
    x = key + (position + np.uint64(1)) * _STEP
    x = (x ^ (x >> np.uint64(30))) * _FIRST
    x = (x ^ (x >> np.uint64(27))) * _SECOND
    return x ^ (x >> np.uint64(31))


@inner
def random_share(key: np.uint64, position: int) -> float:
    """That word, as a number from 0 up to but not including 1."""
    return float(np.int64(random_word(key, np.uint64(position)) >> np.uint64(11))) * 2.0**-53


@inner
def word_position(key: np.uint64, word: np.uint64) -> np.uint64:
    """Where the stream has this word: each of its steps can be undone."""
    x = (word ^ word >> np.uint64(31) ^ word >> np.uint64(62)) * _UNDO_SECOND
    x = (x ^ x >> np.uint64(27) ^ x >> np.uint64(54)) * _UNDO_FIRST
    return ((x ^ x >> np.uint64(30) ^ x >> np.uint64(60)) - key) * _UNDO_STEP - np.uint64(1)


@lru_cache
def stream_key(seed: int, *purpose: int) -> np.uint64:
    """One key for each seed and purpose."""
    return np.uint64(
        np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0]
    )
