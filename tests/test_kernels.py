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

from dscomb.kernels import bits, cpu, picking, sampling, tails, tally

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


@settings(max_examples=120)
@given(matrices([*BOUNDARY_SIZES, 1023, 2049, 3000], 70), st.integers(1, 270), seeds)
def test_picks_equal_a_matrix_product(each_kernel, cells, n_masks, seed):
    rng = np.random.default_rng(seed)
    (L, D), words = cells.shape, bits.pack(cells.T)
    train = rng.random((n_masks, L)) < rng.choice([0.05, 0.5, 1.0])
    masks, counts = bits.pack(train), (train.astype(float) @ cells).astype(int)
    least, each = counts.min(axis=1), np.arange(n_masks)

    handicaps, order = rng.integers(0, min(L, 4), D), rng.permutation(D)
    winners, s = picking.pick_in_order(words, masks, handicaps, order)
    assert np.array_equal(winners, order[(counts - handicaps)[:, order].argmin(axis=1)])
    assert np.array_equal(s, counts[each, winners])

    winners, s, _ = picking.pick_by_lottery(words, masks, bits.merge_equal(words)[1], 7, 0)
    assert np.array_equal(s, least)
    assert np.array_equal(counts[each, winners], least)

    assert np.array_equal(picking.fewest_train_errors(words, masks), least)
    ties = sorted(np.transpose(picking.list_ties(words, masks, least)).tolist())
    assert ties == np.argwhere(counts == least[:, None]).tolist()


@given(st.sampled_from([2, 50, 2**24]), st.integers(1, 3), st.integers(1, 300), seeds)
def test_counting_rows(span, n_columns, n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(rng.integers(5, 5 + span, 4), (n_rows, n_columns))
    columns, counts = tally.count_rows(*rows.T)
    found = zip(map(tuple, np.transpose(columns).tolist()), counts.tolist(), strict=True)
    assert list(found) == sorted(Counter(map(tuple, rows.tolist())).items())


def test_counts_above_sixteen_bits(each_kernel):
    ones = bits.all_ones(70_000)
    _, s = picking.pick_in_order(ones, ones, np.zeros(1, int), np.arange(1))
    assert s.tolist() == [70_000]


def test_a_chunk_too_large_for_the_keys_is_refused():
    words = np.broadcast_to(np.uint64(0), (2**12, 2**13))
    with pytest.raises(OverflowError):
        picking.pick_in_order(words, words[:1], np.zeros(2**12, int), np.arange(2**12))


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


@given(st.sampled_from([5, 24, 100, 1000, 3000]), seeds)
def test_tails_equal_sums_of_binomials(L, seed):
    rng = np.random.default_rng(seed)
    l, m = int(rng.integers(1, L)), int(rng.integers(0, L + 1))
    u, r = int(rng.integers(0, min(3, L - m) + 1)), int(rng.integers(0, m + 1))
    terms, cuts = np.array([[m, u, r, 3]]), rng.integers(-1, min(m, l) + 2, 6)
    ways = [3 * math.comb(m - r, s) * math.comb(L - m - u, l - u - s) for s in range(l - u + 1)]
    found = tails.log_tails(terms, tails.log_weights(terms, L, l), L, l, 1, 1, m - cuts, 1e-17)
    for z, (log_tail, log_excess) in zip(cuts.tolist(), found.T, strict=True):
        total, scale = sum(ways[: z + 1]), math.log(math.comb(L, l))
        if total:
            assert log_tail == pytest.approx(math.log(total) - scale, abs=2e-12)
            excess = sum(w * (z - s) for s, w in enumerate(ways[: z + 1])) / total
            assert math.exp(log_excess - log_tail) == pytest.approx(excess, abs=1e-9)
        else:
            assert log_tail == -math.inf


@given(seeds)
def test_cutting_sums_short_only_raises_them_a_little(seed):
    rng = np.random.default_rng(seed)
    m = np.sort(rng.integers(0, 397, rng.choice([1, 200])))
    terms = np.transpose([m, rng.integers(0, 4, len(m)), rng.integers(0, m + 1), m + 1])
    sums = partial(tails.log_tails, terms, tails.log_weights(terms, 400, 100), 400, 100, 1, 4)
    fine, coarse = (
        np.exp(sums(np.arange(-60, 90, 7), precision)[0]) for precision in (1e-17, 0.01)
    )
    assert np.all(fine <= coarse)
    assert np.all(coarse <= 1.04 * fine)


def test_tails_keep_their_digits_at_a_million_objects():
    L, m = 10**6, 2001  # odd m at an even split: the tail below the middle is exactly one half
    terms = np.array([[m, 0, 0, 1]])
    found = tails.log_tails(
        terms, tails.log_weights(terms, L, L // 2), L, L // 2, 1, 1, [1001], 1e-17
    )
    assert math.exp(found[0, 0]) == pytest.approx(0.5, rel=1e-12)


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
    report = "from dscomb.kernels import counting as c; print(c.cpu.VECTOR_BYTES, c.KERNEL)"
    chosen = subprocess.check_output([sys.executable, "-c", report], env=environment, text=True)
    assert chosen.split() == [str(width), "popcount" if target == "generic" else "table"]
    graph_tests = __file__.replace("test_kernels", "test_graph")
    wanted = "picks_equal or sixteen or packing or graph_equals"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", __file__, graph_tests]
    run = subprocess.run([*command, "-k", wanted], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
