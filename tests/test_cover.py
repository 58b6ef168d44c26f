import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import dask
import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage

from dscomb import ErrorMatrix, bound, compare, families
from dscomb.kernels.profiles import log_profile
from dscomb.methods import cover, cover_layer

ETA = [Fraction(1, 20), Fraction(1, 6), Fraction(1, 2), Fraction(9, 10)]
MEASURES = ["Q", "R", "log10_Q", "epsilon", "CCV", "EOF", "mass"]


def cells_of(L, family):
    return np.array([[x in a for a in family] for x in range(L)])


def matrix_of(L, family):
    return ErrorMatrix.from_errors(cells_of(L, family))


@st.composite
def crowded(draw, sizes=range(4, 10)):
    """Near-copies in few layers, with classifiers above and below some or all of them."""
    L, rng = draw(st.sampled_from(sizes)), np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = [rng.random(L) < rng.uniform(0.2, 0.8)]
    for _ in range(draw(st.integers(1, 7))):
        column, moved = columns[rng.integers(len(columns))].copy(), rng.permutation(L)[:4]
        column[moved] = rng.permutation(column[moved])
        columns.append(column)
    for _ in range(draw(st.integers(0, 2))):
        step, share = np.isin(range(L), rng.integers(L, size=rng.choice([1, 1, 2]))), rng.random()
        columns += [column ^ step for column in columns if rng.random() < 2 * share]
    return np.transpose(columns)


def naive_law(cells, l):
    """The cover bound by its definition, with a leaf for each classifier."""
    L, family, masses = len(cells), naive.vectors(cells), Counter()

    def comb(n, j):
        return math.comb(n, j) if j >= 0 else 0

    up = {a: {x for x in range(L) if x not in a and a | {x} in family} for a in family}
    barred = {a: set().union(*(a - b for b in family if b < a)) for a in family}

    def pins(members):
        return [len(set.intersection(*(sets[a] for a in members))) for sets in (up, barred)]

    def as_one(members, z):
        (u, q), m = pins(members), len(members[0])
        votes = Counter(x for a in members for x in a)
        c = len(frozenset.intersection(*members))
        r = len(votes) - c
        interval = sum(
            comb(c - q, i) * comb(r, j) * comb(L - u - c - r, l - u - i - j)
            for i in range(z + 1)
            for j in range(r + 1)
            if i + max(0, m - c - (r - j)) <= z
        )
        commonest = frozenset(sorted(votes, key=lambda x: (-votes[x], x))[:m])
        radius = min(max(len(a ^ b) for a in members) for b in [*members, commonest])
        ball = sum(comb(m - q, i) * comb(L - u - m, l - u - i) for i in range(z + radius // 2 + 1))
        return min(interval, ball)

    def in_bytes(a):
        return np.packbits(cells_of(L, [a]), bitorder="little").tobytes()

    possible = [a for a in family if len(up[a]) <= l and len(barred[a]) <= L - l]
    for m in {len(a) for a in possible}:
        layer = sorted((a for a in possible if len(a) == m), key=in_bytes)
        zs = range(max(0, m - L + l), min(m, l) + 1)
        nodes = [([a], [as_one([a], z) for z in zs]) for a in layer]
        distances = [len(a ^ b) for a, b in combinations(layer, 2)]
        for i, j in linkage(distances, "complete")[:, :2].astype(int) if distances else []:
            members, sums = (
                nodes[i][0] + nodes[j][0],
                np.add(nodes[i][1], nodes[j][1], dtype=object),
            )
            nodes.append(
                (members, list(map(min, sums, [as_one(members, z) for z in zs], strict=True)))
            )
        for s, low, high in zip(zs, [0, *nodes[-1][1]], nodes[-1][1], strict=False):
            masses[naive.outcome(L, l, m, s)] += Fraction(high - low, math.comb(L, l))
    return +masses


def assert_between_the_truth_and_sc(cells, l):
    eps = naive.thresholds(naive.bound_law(cells, l, "vc"), 30)
    errors = ErrorMatrix.from_errors(cells)
    result = bound(errors, method=["cover", "sc"], train_size=l, eps=eps, eta=ETA)
    # No other minimiser of train errors overfits more, or has more test errors.
    for name, truth in naive.measures(naive.exact_law(cells, l, "pessimistic"), eps, ETA).items():
        found, sc = result[name].values[0]
        assert np.all(found >= np.array(truth, float) - 1e-13), name
        assert np.all(found <= sc + 1e-13), name


@settings(max_examples=200)
@given(crowded() | naive.matrices(), st.data())
def test_it_lies_between_the_truth_and_sc(cells, data):
    assert_between_the_truth_and_sc(cells, data.draw(st.integers(1, len(cells) - 1)))


@settings(max_examples=100)
@given(crowded(), st.data())
def test_limits_keep_it_between_the_truth_and_sc(monkeypatch, cells, data):
    monkeypatch.setattr(cover, "_MOST_BYTES", 8 * data.draw(st.sampled_from([5, 12, 99])))
    monkeypatch.setattr(cover, "_MOST_LEAVES", data.draw(st.sampled_from([2, 3, 99])))
    monkeypatch.setattr(cover, "_MOST_WORK", data.draw(st.sampled_from([3000, 10**6])))
    monkeypatch.setattr(cover_layer, "_BELOW", data.draw(st.sampled_from([0, 0.5, 20])))
    assert_between_the_truth_and_sc(cells, data.draw(st.integers(1, len(cells) - 1)))


@settings(max_examples=50)
@given(crowded([4, 6, 7, 9, 12, 20, 66]), st.data())
def test_it_equals_its_formula(cells, data):
    l = data.draw(st.integers(1, len(cells) - 1))
    law = naive_law(cells, l)
    eps, errors = naive.thresholds(law, 6), ErrorMatrix.from_errors(cells)
    result = bound(errors, method="cover", train_size=l, eps=eps, eta=ETA, by_layer=True)
    naive.assert_measures(result, law, eps, ETA)
    assert result.layer.values.tolist() == sorted(set(cells.sum(axis=0)))
    np.testing.assert_allclose(result.layer_Q.sum("layer"), 10**result.log10_Q, rtol=1e-11)


def interval_layer(core, free, extra):
    return [{*range(core), *more} for more in combinations(range(core, core + free), extra)]


def ball_layer(L, m, gap):
    return [set(a) for a in combinations(range(L), m) if sum(x >= m for x in a) <= gap]


@pytest.mark.parametrize("l", [3, 5, 8])
@pytest.mark.parametrize(
    "family",
    [interval_layer(2, 6, 3), interval_layer(5, 5, 1), ball_layer(10, 6, 1), ball_layer(10, 4, 3)],
)
def test_it_is_exact_on_a_whole_layer_of_an_interval_or_a_ball(family, l):
    law = naive.exact_law(cells_of(10, family), l, "pessimistic")
    eps = naive.thresholds(law)
    result = bound(matrix_of(10, family), method="cover", train_size=l, eps=eps, eta=ETA)
    naive.assert_measures(result, law, eps, ETA)


@pytest.mark.parametrize(
    ("vectors", "expected"),
    [(["01000000", "00001000"], 11 / 14), (["1100", "0100", "1000"], 5 / 6)],
)
def test_a_cluster_pins_only_what_all_its_members_pin(vectors, expected):
    """These values are exact. The union's inferiority would give 3/14, and the largest u 2/3."""
    errors = ErrorMatrix.from_errors(np.transpose([list(map(int, a)) for a in vectors]))
    assert bound(errors, method="cover", eps=0.1).Q.item() == pytest.approx(expected, rel=1e-13)


def test_near_copies_without_edges_pay_as_one():
    rng, errors, right = np.random.default_rng(0), np.arange(100), np.arange(100, 500)
    ball = [{*rng.permutation(errors)[2:], *rng.permutation(right)[:2]} for _ in range(400)]
    result = bound(matrix_of(500, ball), method=["cover", "sc"], eps=0.1)
    assert result.mass.values.ravel() == pytest.approx([1, 400])
    assert result.Q[0, 0, 0] < result.Q[0, 1, 0] / 20


def test_far_tails_stay_finite_and_keep_the_sc_terms_beyond_the_window():
    L, eps = 8000, [0.05, 0.4, 0.9, 1]
    result = bound(matrix_of(L, interval_layer(3999, 9, 1)), method=["cover", "sc"], eps=eps)
    found, sc = result.log10_Q.values[0]
    assert np.all(np.isfinite(found))
    assert np.all(found[:2] < sc[:2] - 0.1)
    np.testing.assert_allclose(found[2:], sc[2:], rtol=1e-13)
    assert result.mass.values.ravel() == pytest.approx([1, 9], rel=1e-12)


@pytest.mark.parametrize("window", [range(-1, 301), range(120, 170)])
def test_a_profile_equals_its_double_sum_but_for_a_cap_below_the_window(window):
    n, drawn, core, free, spare, ways = 700, 300, 330, 9, 4, [0] * 301
    for i in range(drawn + 1):
        for j in range(min(free, drawn - i) + 1):
            rest = math.comb(n - core - free, drawn - i - j)
            ways[i + max(0, j - spare)] += math.comb(core, i) * math.comb(free, j) * rest
    expected = np.array([sum(ways[: z + 1]) / math.comb(n, drawn) for z in window])
    found = np.exp(log_profile(n, drawn, core, free, spare, window))
    assert found[0] >= expected[0]
    np.testing.assert_allclose(found, expected + found[0] - expected[0], rtol=1e-12)


def test_encodings_chunks_memory_and_the_order_of_columns_do_not_matter():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(90, 1))
    stumps = families.stumps(x + 0.05 * rng.normal(size=(90, 4)), x[:, 0] + rng.normal(size=90) > 0)
    cells, options = stumps.to_numpy(), {"method": ["cover", "sc"], "by_layer": True}
    expected, packed = bound(stumps, **options), ErrorMatrix.from_errors(cells)
    assert expected.mass[0, 0] < expected.mass[0, 1]
    for other in (packed, packed.rechunk(100), ErrorMatrix.from_errors(cells[:, ::-1])):
        with dask.config.set({"dscomb.memory": "200kB"}):
            found = bound(other, **options)
        for name in [*MEASURES, "layer_Q"]:
            np.testing.assert_array_equal(found[name], expected[name])


def test_a_checkpoint_keeps_the_law(tmp_path):
    errors = matrix_of(30, [*interval_layer(5, 6, 2), set(range(12))])
    for eps in (0.2, 0.3):
        saved = bound(errors, method="cover", eps=eps, checkpoint=tmp_path / "saved")
        assert saved.identical(bound(errors, method="cover", eps=eps))


def test_compare_covers_each_side():
    result = compare(matrix_of(40, interval_layer(8, 9, 3)), methods=["cover", "sc"], draws=3)
    for side in ("observable", "hidden"):
        found, sc = result[f"{side}_EOF"].values[0]
        assert np.all(found <= sc + 1e-13)
        assert np.any(found < sc)
