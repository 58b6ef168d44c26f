"""A bound's sums, against binomials in whole numbers and against series in many digits."""

import bisect
import math
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial

import naive
import numpy as np
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from dscomb.data.tasks import compute
from dscomb.kernels import hypergeometric, tails
from dscomb.results import term_law
from dscomb.results.grid import Grid, parse_eps
from dscomb.results.law import Statistic
from dscomb.results.measures import plan_measures
from dscomb.results.search import bracket
from dscomb.results.term_law import TermLaw

seeds = st.integers(0, 2**32)
cells = st.integers(1, 6) | st.integers(1, 900)
comb = cache(math.comb)


def log_tails(terms, L, l, slope, drop, levels, precision=1e-17):
    return tails.log_tails(tails.into_blocks(terms, L, l), slope, drop, levels, precision)


def log_of(value):
    return float((Decimal(value.numerator) / value.denominator).ln()) if value else -math.inf


def exact_mass(a, b, c, d):
    return Fraction(comb(a + b, a) * comb(c + d, c), comb(a + b + c + d, a + c))


def exact_tail(a, b, c, d):
    ways = sum(comb(a + b, a - i) * comb(c + d, c + i) for i in range(min(a, d) + 1))
    return Fraction(ways, comb(a + b + c + d, a + c))


def stump_law(L, l, flipped, method, seed=0):
    """The terms of one feature's stumps, for a threshold with a share of its labels flipped."""
    flips = np.random.default_rng(seed).random(L) < flipped
    steps = np.where((np.arange(L) >= L // 2) ^ flips, 1, -1)

    def run_before(is_in):
        ends = np.arange(L + 1)
        return ends - np.maximum.accumulate(np.where(np.r_[False, is_in], 0, ends))

    columns = []
    for step in (steps, -steps):
        m = np.r_[0, step.cumsum()] + (step < 0).sum()
        up, down = (np.r_[s > 0, 0] + np.r_[0, s < 0] for s in (step, -step))
        below = run_before(step > 0) + run_before(step[::-1] < 0)[::-1]
        columns.append({"vc": (m, 0 * m, 0 * m), "uc": (m, up, down), "sc": (m, up, below)}[method])
    return TermLaw.count(L, l, *np.concatenate(columns, axis=1))


@st.composite
def laws(draw, sizes):
    """Long chains of stumps, and crowded layers with any counts."""
    L, rng = draw(st.sampled_from(sizes)), np.random.default_rng(draw(seeds))
    l = int(rng.choice([1, L // 10, L // 2, L // 2, L // 2 + 1, rng.integers(1, L), L - 2]))
    method = rng.choice(["vc", "uc", "sc", "sc", "crowded", "crowded"])
    if method != "crowded":
        return stump_law(L, l, rng.choice([0, 0.02, 0.1, 0.5]), method, rng)
    m = rng.integers(*np.sort(rng.choice(L + 2, 2, replace=False)), 1500)
    u, r = (rng.integers(np.minimum(most, rng.choice([2, 12, L])) + 1) for most in (L - m, m))
    terms = TermLaw.count(L, l, m, u, r).terms
    terms[:, 3] = 2 ** rng.integers(rng.choice([1, 31]), size=len(terms))
    return TermLaw(L, l, terms)


def ways_by_cell(law):
    L, l, ways = law.n_objects, law.train_size, Counter()
    for m, u, r, count in law.terms.tolist():
        for s in range(max(0, l - L + m), min(m - r, l - u) + 1):
            ways[m, s] += count * comb(m - r, s) * comb(L - m - u, l - u - s)
    return ways


def measures_of(law, eps, eta):
    return compute([plan_measures(law, Grid(parse_eps(eps), eta))], "")[0]


@given(cells, cells, cells, cells, st.integers(0, 15))
def test_mass_tail_and_cap_of_a_table(a, b, c, d, zeros):
    table = [cell * (zeros >> i & 1) if zeros % 3 else cell for i, cell in enumerate((a, b, c, d))]
    floats, close = list(map(float, table)), partial(pytest.approx, rel=2e-15, abs=2e-14)
    assert hypergeometric.log_mass(*floats) == close(log_of(exact_mass(*table)))
    unit, tail, _, _ = hypergeometric.scaled_tail(*floats)
    expected = log_of(exact_tail(*table))
    assert unit + math.log(tail) == close(expected)
    assert hypergeometric.log_tail_cap(*floats) >= expected * (1 + 2e-15) - 2e-14


@given(st.tuples(*[st.integers(1, 60)] * 5))
def test_shifting_a_cell_changes_the_tail_by_the_flux(numbers):
    a, b, c, d, moved = numbers
    start, stop = (exact_mass(a, x, c, d) * x * c / (a + x + c + d + 1) for x in (b, moved))
    change, flux = hypergeometric.shift(*map(float, (start, b, moved, a + 1, d + 1, c)))
    expected = abs(exact_tail(a, moved, c, d) - exact_tail(a, b, c, d))
    assert [change, flux] == pytest.approx([expected, stop], rel=1e-13, abs=0)


@given(st.sampled_from([5, 24, 100, 1000, 3000]), seeds)
def test_tails_equal_sums_of_binomials(L, seed):
    rng = np.random.default_rng(seed)
    l, m = int(rng.integers(1, L)), int(rng.integers(0, L + 1))
    u, r = int(rng.integers(0, min(3, L - m) + 1)), int(rng.integers(0, m + 1))
    terms, cuts = np.array([[m, u, r, 3]]), rng.integers(-1, min(m, l) + 2, 6)
    ways = [3 * math.comb(m - r, s) * math.comb(L - m - u, l - u - s) for s in range(l - u + 1)]
    found = log_tails(terms, L, l, 1, 1, m - cuts)
    for z, (log_tail, log_excess) in zip(cuts.tolist(), found.T, strict=True):
        total, scale = sum(ways[: z + 1]), math.log(math.comb(L, l))
        if total:
            assert log_tail == pytest.approx(math.log(total) - scale, abs=2e-12)
            excess = sum(w * (z - s) for s, w in enumerate(ways[: z + 1])) / total
            assert math.exp(log_excess - log_tail) == pytest.approx(excess, abs=1e-9)
        else:
            assert log_tail == -math.inf


@settings(max_examples=40)
@given(laws([40, 301, 600]), st.sampled_from(Statistic))
def test_sums_of_neighbouring_terms_equal_sums_of_binomials(law, statistic):
    L, l = law.n_objects, law.train_size
    slope, drop, top = statistic.scale(L, l)
    ways = Counter()
    for (m, s), count in ways_by_cell(law).items():
        ways[slope * m - drop * s] += count
    levels = np.linspace(statistic.least * top, top + 1, 30).astype(int).tolist()
    sums = partial(log_tails, law.terms, L, l, slope, drop, levels)
    for level, (log_tail, log_excess), coarse in zip(levels, sums().T, sums(0.01).T, strict=True):
        above = {value - level: count for value, count in ways.items() if value >= level}
        total, excess = sum(above.values()), sum(gap * count for gap, count in above.items())
        expected = log_of(Fraction(total, comb(L, l)))
        assert log_tail == pytest.approx(expected, abs=1e-12)
        assert expected - 1e-12 <= coarse[0] <= expected + 0.04
        if total:
            assert math.exp(log_excess - log_tail) == pytest.approx(excess / total, abs=1e-12 * top)
            assert coarse[1] >= log_of(Fraction(excess, comb(L, l)))


@settings(max_examples=30)
@given(laws([31, 64, 101]))
def test_measures_of_neighbouring_terms_equal_their_definitions(law):
    L, l = law.n_objects, law.train_size
    masses = {
        naive.outcome(L, l, m, s): Fraction(count, comb(L, l))
        for (m, s), count in ways_by_cell(law).items()
    }
    if sum(masses.values()) < 1:  # no family has such a law
        return
    eps, eta = naive.thresholds(masses, 3), (1e-9, 0.05, 0.5)
    found = measures_of(law, eps, eta)
    for name, expected in naive.measures(masses, eps, eta).items():
        slack = 1e-13 * (name in ("CCV", "EOF"))
        np.testing.assert_allclose(found[name], np.array(expected, float), 1e-12, slack)


@given(seeds)
def test_cutting_sums_short_only_raises_them_a_little(seed):
    rng = np.random.default_rng(seed)
    m = np.sort(rng.integers(0, 397, rng.choice([1, 200])))
    terms = np.transpose([m, rng.integers(0, 4, len(m)), rng.integers(0, m + 1), m + 1])
    sums = partial(log_tails, terms, 400, 100, 1, 4)
    fine, coarse = (
        np.exp(sums(np.arange(-60, 90, 7), precision)[0]) for precision in (1e-17, 0.01)
    )
    assert np.all(fine <= coarse)
    assert np.all(coarse <= 1.04 * fine)


def test_tails_keep_their_digits_at_a_million_objects():
    L, m = 10**6, 2001  # odd m at an even split: the tail below the middle is exactly one half
    found = log_tails(np.array([[m, 0, 0, 1]]), L, L // 2, 1, 1, [1001])
    assert math.exp(found[0, 0]) == pytest.approx(0.5, rel=1e-12)


def test_the_largest_sizes_neither_overflow_nor_drift():
    # At an even split, overfitting is symmetric, and with odd m never 0.
    L, m = 2**24, np.arange(2**23 + 1, 2**23 + 200_000, 2, dtype=np.int32)
    terms = TermLaw.count(L, L // 2, m, 0 * m, 0 * m).terms
    terms[:, 3] = 2**30
    found = measures_of(TermLaw(L, L // 2, terms), [0, 1e300], (0.5,))
    raised = 2**29 * len(m) * (1 + term_law._margin(L))
    assert found["mass"] == pytest.approx(2 * raised, rel=1e-13)
    assert 10 ** found["log10_Q"] == pytest.approx([raised, 0], rel=1e-12)

    wide = np.array([[0, L, 0], [L // 2, 7, L // 2], [L, 0, L]], np.int32)
    for rows in (wide, np.minimum(wide, [L, 7, L], dtype=np.int32)):
        assert TermLaw.count(L, 5, *rows.T).terms[:, :3].tolist() == rows.tolist()


@pytest.mark.parametrize("l", [1, 2**23 - 1, 2**24 - 3])
def test_one_classifier_among_the_most_objects(l):
    L, m = 2**24, 5_000_001
    found = measures_of(TermLaw(L, l, np.array([[m, 0, 0, 1]], np.int32)), 0, (0.05,))
    s, share = int(stats.hypergeom(L, m, l).mean()), partial(stats.hypergeom.cdf, M=L, n=m, N=l)
    s = bisect.bisect_right(range(s + 1), 0.05, max(0, s - 2000), key=share)
    assert found["epsilon"].tolist() == [float(naive.outcome(L, l, m, s)[0])]
    assert [found["CCV"], found["EOF"]] == pytest.approx([m / L, 0], abs=1e-8)


def series_tail(L, l, m, u, r, z):
    """In 28 digits, from the mode outwards, with the masses scaled to add up to the weight."""
    K, M, n = m - r, L - m - u, l - u
    mode = (K + 1) * (n + 1) // (K + M + 2)
    masses = {mode: Decimal(1)}
    for s in range(mode, mode + 5000):
        masses[s + 1] = masses[s] * (K - s) * (n - s) / ((s + 1) * (M - n + s + 1))
    for s in range(mode, mode - 5000, -1):
        masses[s - 1] = masses[s] * s * (M - n + s) / ((K - s + 1) * (n - s + 1))
    weight = Decimal(math.perm(l, u) * math.perm(L - l, r)) / math.perm(L, u + r)
    return weight * sum(mass for s, mass in masses.items() if s <= z) / sum(masses.values())


@pytest.mark.parametrize("l", [500_000, 900_000, 333_337])
def test_a_long_walk_at_a_million_objects_equals_the_series_of_each_term(l):
    L = 10**6
    terms = stump_law(L, l, 0.1, "sc").terms[400_000:412_000]
    slope, drop, top = Statistic.OVERFITTING.scale(L, l)
    levels = (np.array([-1, 0.5, 3, 9]) * top * math.sqrt(L / (l * (L - l))) / 2).astype(int)
    alone = np.array([log_tails(term[None], L, l, slope, drop, levels)[0] for term in terms])
    expected = np.log([math.fsum(column) for column in np.exp(alone).T])
    assert log_tails(terms, L, l, slope, drop, levels)[0] == pytest.approx(expected, abs=2e-13)
    for (m, u, r, count), logs in zip(terms[::4000].tolist(), alone[::4000], strict=True):
        cuts = ((slope * m - levels) // drop).tolist()
        expected = [float((count * series_tail(L, l, m, u, r, z)).ln()) for z in cuts]
        assert logs == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(("l", "flipped"), [(10_000, 0.1), (10_001, 0.5), (18_001, 0.001)])
def test_searches_end_where_bisection_does_and_parts_change_nothing(l, flipped, monkeypatch):
    law, eta = stump_law(20_000, l, flipped, "sc"), (1e-30, 0.05, 0.999)
    marginal = law.marginals()[Statistic.OVERFITTING]
    indices = range(marginal.first_at([(2, 1)])[0])

    def quantile(eta):
        first = bisect.bisect_left(indices, True, key=lambda i: marginal.tails([i])[0][0] <= eta)
        return marginal.level(first - 1)

    results = []
    for work in (1, 2**60):
        monkeypatch.setattr(term_law, "_PART_WORK", work)
        results.append(measures_of(law, np.linspace(0, 0.1, 5), eta))
    np.testing.assert_equal(*results)
    assert results[0]["epsilon"].tolist() == list(map(quantile, eta))


@given(st.lists(st.floats(-50, 0) | st.just(-math.inf), min_size=1), st.floats(-50, 0), seeds)
def test_a_bracket_closes_on_any_falling_staircase(logs, log_mass, seed):
    logs, stair, asked = [1.0, *sorted(logs)[::-1], -math.inf], 1 + seed, []
    known = {0: logs[0], stair * (len(logs) - 1): -math.inf}
    found = bracket(lambda i: asked.append(i) or logs[i // stair], log_mass, known, 1)
    above = sum(log > log_mass for log in logs)
    assert found == (stair * above - 1, stair * above, logs[above])
    assert len(asked) <= 5 * max(known).bit_length()


def test_a_normal_tail_takes_few_guesses():
    log_tail, asked = partial(stats.norm.logsf, loc=10**6, scale=1000), []
    known = {index: log_tail(index) for index in (0, 1_001_000, 1_002_000)}
    found = bracket(lambda i: asked.append(i) or log_tail(i), math.log(0.05), known, 1)
    assert found[0] == 1_001_644
    assert len(asked) <= 4


def test_blocks_that_arrive_read_only_compile_nothing_new():
    blocks = tails.into_blocks(stump_law(300, 149, 0.1, "sc").terms, 300, 149)
    expected = tails.log_tails(blocks, 149, 300, [900], 1e-17)
    for array in blocks[2:]:
        array.flags.writeable = False
    assert np.array_equal(tails.log_tails(blocks, 149, 300, [900], 1e-17), expected)
    assert len(tails._log_tails.signatures) == 1


def test_a_law_of_many_tasks_gives_the_same_on_a_cluster(cluster):
    law = stump_law(40_000, 20_001, 0.1, "sc")
    assert len(law.parts()) > 1
    expected = measures_of(law, [0.01, 0.02, 0.5], (0.05,))
    with Client(cluster):
        np.testing.assert_equal(measures_of(law, [0.01, 0.02, 0.5], (0.05,)), expected)
