"""The kernels of the rule learner, each beside a naive version."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from dscomb.kernels import rule_search as search_kernels
from dscomb.kernels.binning import into_bins
from dscomb.kernels.merits import CRITERIA, merit_table
from dscomb.kernels.rule_search import (
    ABOVE,
    AT_MOST,
    DONE,
    EQUAL,
    KNOWN,
    MISSING,
    NO_TERM,
    UNEQUAL,
    Search,
    Table,
    advance,
    covered_rows,
    pack_term,
    unpack_term,
)
from dscomb.learners.rule_corrections import Overfitting


def naive_merit(criterion, p, n, P, N):
    if p * N <= n * P * (1 + 1e-9):
        return 0
    table = np.array([[p, n], [max(P - p, 0), max(N - n, 0)]], float)
    expected = stats.contingency.expected_freq(table)
    if criterion == "fisher":
        margins = [*table.sum(axis=0), *table.sum(axis=1)]
        signed = [(1, table.sum()), *((1, x) for x in table.flat), *((-1, x) for x in margins)]
        return sum(sign * math.lgamma(x + 1) for sign, x in signed)
    if criterion == "entropy":
        return special.rel_entr(table, expected).sum()
    if criterion == "chi2":
        return ((table - expected) ** 2 / expected).sum()
    gini = [row.sum() * (1 - ((row / row.sum()) ** 2).sum()) for row in (table.sum(axis=0), *table)]
    return gini[0] - gini[1] - gini[2]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("P", "N"), [(5, 8), (1500, 90)])
def test_merits(criterion, P, N):
    table = merit_table(CRITERIA.index(criterion), P, N)
    for p, n in np.random.default_rng(0).integers([P + 1, N + 1], size=(60, 2)):
        assert table[p, n] == pytest.approx(naive_merit(criterion, p, n, P, N), abs=1e-8)


def test_fishers_merit_is_minus_the_log_of_the_tables_probability():
    assert merit_table(0, 20, 30)[12, 3] == pytest.approx(-stats.hypergeom.logpmf(12, 50, 20, 15))


def holds(codes, rule):
    covered = np.ones(len(codes), bool)
    for feature, test, code in (unpack_term(term) for term in rule if term != NO_TERM):
        x = codes[:, feature]
        answers = [x <= code, x > code, x == code, x != code, False, True]
        covered &= np.where(x == 0, test == MISSING, answers[test])
    return covered


def terms_on(table, feature):
    last, is_nominal = int(table.n_codes[feature]), table.is_nominal[feature]
    tests = ([EQUAL] + [UNEQUAL] * (last > 2)) if is_nominal else [AT_MOST, ABOVE]
    codes = range(1, last + is_nominal)
    named = [pack_term(feature, test, code) for test in tests for code in codes]
    return named + [pack_term(feature, test, 0) for test in (MISSING, KNOWN)]


def random_table(seed, L=40):
    rng = np.random.default_rng(seed)
    n_codes = rng.integers(1, 9, rng.integers(1, 5))
    codes = rng.integers(1, n_codes + 1, (L, len(n_codes))) * (
        rng.random((L, len(n_codes))) > rng.choice([0, 0.2], len(n_codes))
    )
    classes = np.where(rng.random(L) < 0.5, rng.integers(3, size=L), codes[:, 0] // 3)
    is_nominal = rng.random(len(n_codes)) < 0.3
    table = Table(codes.astype(np.uint8), classes.astype(np.int32), n_codes, is_nominal)
    return table, rng.integers(0, 17, L) / 8  # eighths, on which no table is interpolated


def judged(table, weights, criterion, rule, correction=0.0):
    covered, is_positive = holds(table.codes, rule), table.classes == 0
    P, N = weights @ is_positive, weights @ ~is_positive
    p, n = weights @ (covered & is_positive), weights @ (covered & ~is_positive)
    return naive_merit(criterion, p - correction, n + correction, P, N)


@given(st.integers(0, 2**32), st.sampled_from(CRITERIA), st.integers(1, 3), st.integers(1, 4))
@settings(max_examples=80)
def test_no_single_term_and_no_change_of_one_term_beats_the_rule(seed, criterion, n_terms, width):
    table, weights = random_table(seed)
    search = Search.of(table, CRITERIA.index(criterion), width, n_terms, 0)
    assert advance(table, weights, 0, search) == DONE
    rule, best = search.rules[0].tolist(), search.facts[0, search_kernels.MERIT]
    assert best == pytest.approx(judged(table, weights, criterion, rule), abs=1e-8)
    assert covered_rows(table.codes, rule).tolist() == [*np.flatnonzero(holds(table.codes, rule))]
    rivals = [[term] for j in range(len(table.n_codes)) for term in terms_on(table, j)]
    for term in {*rule} - {NO_TERM}:
        others = [each for each in rule if each != term]
        assert judged(table, weights, criterion, others) < best
        rivals += [[*others, new] for new in terms_on(table, unpack_term(term)[0])]
    assert max(judged(table, weights, criterion, each) for each in rivals) <= best + 1e-6


def test_a_wider_beam_finds_what_greed_misses():
    codes = np.random.default_rng(1).integers(1, 5, (300, 3)).astype(np.uint8)
    is_positive = (codes[:, 0] > 2) & (codes[:, 1] > 2)
    codes[:, 2] = 1 + (is_positive ^ (np.arange(300) % 20 == 0))  # the best term by itself
    table = Table(codes, is_positive.astype(np.int32), np.full(3, 4), np.zeros(3, bool))
    for width in (1, 3):
        search = Search.of(table, 0, width, 2, 0)
        advance(table, np.ones(300), 1, search)
        assert np.array_equal(holds(codes, search.rules[0]), is_positive) == (width == 3)


@given(st.integers(0, 2**32))
@settings(max_examples=40)
def test_lazy_corrections_choose_what_eager_ones_would(seed):
    table, weights = random_table(seed)
    search, asked = Search.of(table, 0, 1, 1, 100), []

    def correction(term):
        return (term >> 8) % 5 / 8

    while (row := advance(table, weights, 0, search)) != DONE:
        asked.append(search.rules[row, 0])
        search.facts[row, [search_kernels.P_CORRECTION, search_kernels.N_CORRECTION]] = correction(
            asked[-1]
        )
    merits = {}
    for term in (term for j in range(len(table.n_codes)) for term in terms_on(table, j)):
        pair = [judged(table, weights, "fisher", [term], c) for c in (0, correction(term))]
        merits[term >> 8] = max(merits.get(term >> 8, pair), pair)
    best = max(corrected for _, corrected in merits.values())
    assert search.facts[0, search_kernels.MERIT] == pytest.approx(best, abs=1e-8)
    assert all(merits[term >> 8][0] >= best - 1e-8 for term in asked)


@pytest.mark.parametrize("seed", range(4))
def test_monte_carlo_refits_the_thresholds_on_each_half(seed):
    rng = np.random.default_rng(seed)
    codes = (rng.integers(1, [7, 5, 4], (60, 3)) * (rng.random((60, 3)) > 0.1)).astype(np.uint8)
    y = (codes[:, 0] < 4) ^ (rng.random(60) < 0.3)
    table = Table(codes, y.astype(np.int32), np.array([6, 4, 3]), np.array([0, 0, 1], bool))
    overfitting = Overfitting(table, "mc", None, 0, seed)
    rules = [
        [pack_term(0, AT_MOST, a), pack_term(1, ABOVE, b), pack_term(2, EQUAL, c)]
        for c in (1, 2, 3)
        for a in range(1, 7)
        for b in (3, 2, 1, 0)
    ]
    covers, gaps = np.array([holds(codes, rule) for rule in rules]), []
    for train in overfitting.halves(1).trains.T > 0:
        assert (train.sum(), (train & y).sum()) == (30, y.sum() // 2)
        counts = [
            covers @ (side & kind).astype(int) for side in (train, ~train) for kind in (y, ~y)
        ]
        merits = merit_table(0, (train & y).sum(), (train & ~y).sum())[counts[0], counts[1]]
        p, n, p_test, n_test = np.array(counts)[:, merits.argmax()]
        gaps.append([(p - p_test) / 30, (n_test - n) / 30])
    found = np.array(overfitting.rates(np.array(rules[0]), 1, 60))
    assert found == pytest.approx(np.mean(gaps, axis=0))
    assert overfitting.rates(np.array(rules[5]), 1, 240) == pytest.approx(found / 2)


@given(st.lists(st.floats() | st.sampled_from([0.0, 1.5]), min_size=1), st.integers(2, 12))
def test_bins_agree_with_their_thresholds(values, bins):
    x = np.array(values)
    [levels], [cuts] = into_bins(x[None], np.ones(len(x)), bins)
    assert levels.tolist() == [-1 if math.isnan(v) else sum(v > cuts) for v in x]
    n_values = len({v for v in values if not math.isnan(v)})
    assert len(cuts) == max(min(n_values, bins) - 1, 0)


def test_bins_are_even_and_their_thresholds_short():
    x = np.random.default_rng(0).normal(size=1000)
    [levels], [cuts] = into_bins(x[None], np.ones(1000), 8)
    assert np.bincount(levels).tolist() == [125] * 8
    assert max(len(str(cut)) for cut in cuts) <= 8
