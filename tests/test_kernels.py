import math
import os
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import BOUNDARY_SIZES, matrices, trains_of
from scipy import stats

from dscomb.kernels import bits, contest, counting, cpu, dense, sampling, sparse, tally

seeds = st.integers(0, 2**32)


@given(matrices(BOUNDARY_SIZES, 70), seeds)
def test_packing_taking_counting_and_merging(cells, seed):
    rows, rng = cells.T, np.random.default_rng(seed)
    words = bits.pack(rows)
    assert np.array_equal(words, bits.pack(np.ascontiguousarray(rows)))
    assert np.array_equal(bits.unpack(words, len(cells)), rows)
    assert np.array_equal(bits.count_ones(words), rows.sum(axis=1))
    positions = rng.integers(len(cells), size=rng.integers(1, 200))
    assert np.array_equal(bits.take_bits(words, positions), bits.pack(rows[:, positions]))
    listed = rows.tolist()
    assert bits.merge_equal(words)[0].tolist() == [listed.index(row) for row in listed]


def scan_with(kernel, cells):
    """A scan of these columns, and how far its counts lie above the train errors."""
    words, every = bits.pack(cells.T), np.arange(cells.shape[1])
    if kernel == "dense":
        return partial(dense.scan_dense, counting.lay_out(words, every)), 0 * every
    origin = cells[:, -1:]
    changes = sparse.list_differences(words[-1], words, every, (cells ^ origin).sum())
    return partial(sparse.scan_sparse, changes), (origin & ~cells).sum(axis=0)


@pytest.mark.parametrize("kernel", ["dense", "sparse"])
@settings(max_examples=80)
@given(matrices([*BOUNDARY_SIZES, 1023, 2049, 4097, 9000], 70), st.integers(1, 600), seeds)
def test_picks_equal_a_matrix_product(each_kernel, kernel, cells, n_masks, seed):
    rng, (L, D), each = np.random.default_rng(seed), cells.shape, np.arange(n_masks)
    cells &= rng.random((L, 1)) < rng.choice([0.1, 1], D)  # some columns are far ahead
    train = rng.random((n_masks, L)) < rng.choice([0.05, 0.5, 1.0])
    masks, counts = bits.pack(train), (train.astype("f4") @ cells.astype("f4")).astype(int)
    scan, surplus = scan_with(kernel, cells)

    handicaps, ties = rng.integers(0, min(L, 4), D), rng.permutation(D)
    scores = counts - handicaps
    ceilings = scores.min(axis=1) + rng.choice([-1, 0, 0, rng.choice([0, 10**6])], n_masks)
    leaders = contest.starting_leaders(ceilings, 0)
    scan(masks, contest.ordered_rules(handicaps + surplus, ties), leaders)
    expected = np.where(ceilings < scores.min(axis=1), -1, (scores * D + ties).argmin(axis=1))
    assert np.array_equal(leaders.winners[each], expected)
    assert np.array_equal(leaders.scores[each], np.minimum(ceilings, scores.min(axis=1)))

    leaders = contest.starting_leaders(np.full(n_masks, contest.NO_CEILING), 0)
    scan(masks, contest.lottery_rules(surplus, rng.integers(2**63, size=D), 7), leaders)
    assert np.array_equal(leaders.scores[each], counts.min(axis=1))
    assert np.array_equal(counts[each, leaders.winners[each]], counts.min(axis=1))


@given(matrices([*BOUNDARY_SIZES, 4097], 300), st.integers(1, 270), seeds)
def test_ties_and_shortlists_equal_a_matrix_product(each_kernel, cells, n_masks, seed):
    rng, (L, D), m = np.random.default_rng(seed), cells.shape, cells.sum(axis=0)
    train = rng.random((n_masks, L)) < rng.choice([0.05, 0.5, 1.0])
    words, masks, counts = bits.pack(cells.T), bits.pack(train), train.astype("f4") @ cells
    partitions, tied, s = dense.list_ties(counting.lay_out(words, np.arange(D)), masks)
    expected = np.argwhere(counts == counts.min(axis=1, keepdims=True))
    assert sorted(np.transpose([partitions, tied]).tolist()) == expected.tolist()
    assert np.array_equal(s, counts[partitions, tied])

    slopes = train[:3].sum(axis=1) * rng.integers(2)
    scores = np.vstack([counts[:3].astype(int) * L - slopes[:, None] * m, m])
    # A column is listed if it is best among the columns up to the end of its block of lanes.
    ends = np.minimum(np.arange(D) | counting.LANES - 1, D - 1)
    expected = (scores == np.minimum.accumulate(scores, axis=1)[:, ends]).any(axis=0)
    assert np.array_equal(dense.shortlist(words, masks[:3], L, slopes), np.flatnonzero(expected))


@given(st.sampled_from([2, 50, 2**24]), st.integers(1, 3), st.integers(1, 300), seeds)
def test_counting_rows(span, n_columns, n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(rng.integers(5, 5 + span, 4), (n_rows, n_columns))
    columns, counts = tally.count_rows(*rows.T)
    found = zip(map(tuple, np.transpose(columns).tolist()), counts.tolist(), strict=True)
    assert list(found) == sorted(Counter(map(tuple, rows.tolist())).items())


@pytest.mark.parametrize(("L", "l"), [(2, 1), (5, 2), (8, 4), (9, 7), (12, 6), (70, 2), (65, 64)])
def test_all_masks_lists_each_partition_once(L, l):
    total = math.comb(L, l)
    cuts = [0, total // 3, total // 2, total]
    parts = [sampling.all_masks(L, l, *span) for span in pairwise(cuts)]
    found = trains_of(bits.unpack(np.concatenate(parts), 64 * bits.n_words(L)))
    assert sorted(map(tuple, found)) == list(combinations(range(L), l))


@pytest.mark.parametrize(("L", "l"), [(2, 1), (6, 3), (7, 2), (9, 6), (12, 5), (66, 2), (130, 129)])
def test_every_subset_is_equally_likely(L, l):
    total = math.comb(L, l)
    masks = sampling.random_masks(L, l, 0, 0, 60 * total)
    assert set(bits.count_ones(masks)) == {l}
    counts = Counter(map(bytes, masks))
    assert len(counts) == total
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize(("L", "l"), [(129, 64), (300, 30), (1000, 500), (1000, 667), (5000, 4990)])
def test_large_masks_are_uniform_and_independent(L, l):
    n = 6000
    train = bits.unpack(sampling.random_masks(L, l, 1, 0, n), L)
    assert set(train.sum(axis=1)) == {l}
    p = l / L
    by_object = ((train.sum(axis=0) - n * p) ** 2).sum() / (n * p * (1 - p)) * (L - 1) / L
    assert 1e-3 < stats.chi2.sf(by_object, L - 1) < 1 - 1e-3
    # A prefix, one bit position of all words, and the previous partition are all just subsets.
    others = [np.arange(L) < L // 3, np.arange(L) % 64 == 5, np.roll(train, 1, axis=0)]
    for subset in others:
        law, overlaps = (
            stats.hypergeom(L, np.atleast_2d(subset)[0].sum(), l),
            (train & subset).sum(1),
        )
        spread = law.cdf(overlaps) - np.random.default_rng(0).random(n) * law.pmf(overlaps)
        assert stats.kstest(spread, "uniform").pvalue > 1e-3


def test_a_partition_depends_only_on_its_number_and_seed():
    whole = sampling.random_masks(200, 70, 3, 0, 50)
    assert np.array_equal(whole[17:31], sampling.random_masks(200, 70, 3, 17, 31))
    assert not np.array_equal(whole, sampling.random_masks(200, 70, 4, 0, 50))


_TARGETS = {
    "generic": ("generic", "", 16),
    "AVX2": ("haswell", "+avx2,+popcnt", 32),
    "AVX-512 without popcount": ("skylake-avx512", "+avx512f,+avx512bw,+avx2,+popcnt", 64),
}


@pytest.mark.parametrize("target", _TARGETS)
def test_kernels_compiled_for_other_cpus(target):
    name, features, width = _TARGETS[target]
    if width > cpu.VECTOR_BYTES:
        pytest.skip("this CPU cannot run that code")
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    environment.pop("PYTEST_ADDOPTS", None)
    report = "from dscomb.kernels import counting as c; print(c.cpu.VECTOR_BYTES, c.KERNEL)"
    chosen = subprocess.check_output([sys.executable, "-c", report], env=environment, text=True)
    assert chosen.split() == [str(width), "popcount" if target == "generic" else "table"]
    files = [
        __file__.replace("kernels", name) for name in ("kernels", "graph", "flips", "rival_kernels")
    ]
    wanted = "matrix_product or packing or graph_equals or picks_equal or barrier_equals"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *files]
    run = subprocess.run([*command, "-k", wanted], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
