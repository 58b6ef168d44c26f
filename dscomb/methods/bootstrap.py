"""BBC-CV (Tsamardinos, Greasidou and Borboudakis, 2018): pick on a resample, score on the rest.

A resample's counts are split into binary digits, so that packed rows and flips both serve.
"""

from collections.abc import Sequence

import numpy as np

from dscomb.data.rows import BitRows, Reader, Span
from dscomb.data.schemes import Scheme
from dscomb.data.tasks import Lazy, concatenate, constant, spans, task
from dscomb.kernels.bits import count_ones, pack
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.overlaps import count_shared
from dscomb.methods.gathering import reading_runs
from dscomb.methods.standings import standings_of

N_RESAMPLES = 1000

# Work is counted in steps of about a nanosecond, for one resample.
_WORD_STEPS, _ROW_STEPS, _OBJECT_STEPS = 4, 60, 15
_MOST_STEPS = 2**34
_BATCH = 25
_SLICE_ROWS = 2**13


def _resample(L: int, codes: Integers | None, rng: np.random.Generator) -> Integers:
    """How often each object, or its group, is drawn. Some are left out."""
    n = L if codes is None else int(codes.max()) + 1
    while (counts := np.bincount(rng.integers(n, size=n), minlength=n)).all():
        pass
    return counts if codes is None else counts[codes]


def _digits(counts: Integers) -> Words:
    """The objects that are left out, and then those that have each binary digit."""
    narrow = counts.astype(np.min_scalar_type(counts.max()))
    digits = [narrow & 1 << power != 0 for power in range(int(narrow.max()).bit_length())]
    return pack(np.array([narrow == 0, *digits]))


def _records(
    reader: Reader, runs: Sequence[Span], L: int, codes: Integers | None, seed: int, batch: Span
) -> Floats:
    generators = [np.random.default_rng([seed, L, number]) for number in range(*batch)]
    planes = [_digits(_resample(L, codes, rng)) for rng in generators]
    salts = np.array([rng.bit_generator.random_raw() | 1 for rng in generators], np.uint64)
    weights = np.concatenate([1 << np.arange(len(each)) >> 1 for each in planes])
    starts, masks = np.cumsum([0, *map(len, planes[:-1])]), np.concatenate(planes)
    best, left_out, each = np.full(len(planes), np.inf), np.zeros(len(planes)), range(len(planes))
    for run in runs:
        block = reader(*run)
        fingerprints = standings_of(block).fingerprints
        for start, stop in spans(len(block), _SLICE_ROWS):
            shared = count_shared(block, np.arange(start, stop), masks)
            # A hash settles ties, so that neither the order of columns nor their copies matter.
            tickets = (fingerprints[start:stop, None] * salts >> np.uint64(40)) / 2**24
            keys = np.add.reduceat(shared * weights, starts, axis=1) + tickets
            winners = keys.argmin(axis=0)
            left_out = np.where(keys[winners, each] < best, shared[winners, starts], left_out)
            best = np.minimum(best, keys[winners, each])
    return left_out / count_ones(masks[starts])


def plan_bootstrap(rows: BitRows, groups: Scheme | None, seed: int) -> Lazy[Floats]:
    """Each resample's error rate on the objects that it left out; NaN if that is too much work."""
    n_words = rows.n_flips if rows.flip_chunks else rows.packed_bytes // 8
    steps = _WORD_STEPS * n_words + _ROW_STEPS * rows.n_rows + _OBJECT_STEPS * rows.n_bits
    if N_RESAMPLES * steps > _MOST_STEPS:
        return constant(np.full(1, np.nan))
    shared = rows.rereader, reading_runs(rows), rows.n_bits, groups and constant(groups.codes), seed
    return task(
        concatenate, *(task(_records, *shared, batch) for batch in spans(N_RESAMPLES, _BATCH))
    )
