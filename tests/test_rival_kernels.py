"""The kernels of the rival bound, each beside its definition."""

import math
from fractions import Fraction
from itertools import combinations, pairwise, product

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, hypergeom
from test_flips import as_flips

from dscomb.kernels import barrier, fronts
from dscomb.kernels.bits import pack
from dscomb.kernels.duels import LEAST_CHANCE, Ladder, duel_chances, log_pins, strongest
from dscomb.kernels.jit import kernel
from dscomb.kernels.stairs import into_terms
from dscomb.kernels.steps import chain_starts, steps_between
from dscomb.results.law import Statistic
from dscomb.results.term_law import TermLaw

seeds = st.integers(0, 2**32)


def ladder_of(L, l, m, trains):
    return Ladder(L, l, m * l // L - np.array(trains))


def one_duel(N1, n1, t1, N0, n0, t0, bar):
    i = np.arange(n1 + 1)
    own = hypergeom.pmf(i, N1, n1, t1) if N1 else [1]
    return np.dot(own, hypergeom.sf(i + bar - 1, N0, n0, t0) if N0 else i + bar <= 0)


@kernel
def hold_out(plan, free, trains, chances, scratch):
    fronts.hold_out(plan, free, trains, chances, scratch)


def held_out(plan, free, trains):
    chances, scratch = np.empty(len(trains)), fronts.new_scratch(free[0] + free[1])
    hold_out(np.array(plan), fronts.Free(*free), np.array(trains), chances, scratch)
    return chances


@settings(max_examples=60)
@given(seeds)
def test_small_fronts_are_taken_jointly_and_exactly(seed):
    rng = np.random.default_rng(seed)
    plan = [[front, *rng.integers(0, 3, 2), rng.integers(-1, 2)] for front in (0, 1, 0)]
    plan[1][2] += 1
    N1, N0 = np.sum(plan, axis=0)[1:3] + rng.integers(0, 3, 2)
    s, others = rng.integers(N1 + 1), rng.integers(N0 + 1)
    held = []
    for own, theirs in product(combinations(range(N1), s), combinations(range(N0), others)):
        heights, at1, at0, holds = [0, 0], 0, 0, True
        for front, n1, n0, bar in plan:
            heights[front] += sum(at0 <= x < at0 + n0 for x in theirs)
            heights[front] -= sum(at1 <= x < at1 + n1 for x in own)
            at1, at0, holds = at1 + n1, at0 + n0, holds and heights[front] >= bar
        held.append(holds)
    assert held_out(plan, (N1, N0, s + others), [s]) == pytest.approx(np.mean(held), rel=1e-12)


@settings(max_examples=30)
@given(seeds)
def test_large_fronts_multiply_and_their_cut_ends_are_added(seed):
    rng, N1, N0, l = np.random.default_rng(seed), 900, 2100, 1400
    (n1, n0), (m1, m0), bar = rng.integers(100, 700, 2), rng.integers(30, 70, 2), rng.integers(2)
    # The first row of front 1 demands nothing, so that its table is one duel too.
    plan = [[0, n1, n0, bar], [1, m1 // 2, 0, -m1], [1, m1 - m1 // 2, m0, -3]]
    trains = [350, 420, 460]
    for s, found in zip(trains, held_out(plan, (N1, N0, l), trains), strict=True):
        exact = one_duel(N1, n1, s, N0, n0, l - s, bar) * one_duel(N1, m1, s, N0, m0, l - s, -3)
        assert exact * (1 - 1e-11) <= found <= exact + 1e-7


@settings(max_examples=25)
@given(seeds, st.sampled_from([3, 20]))
def test_a_fork_is_a_sum_over_its_trunk(seed, most):
    rng = np.random.default_rng(seed)
    rows = np.column_stack(
        [[fronts.FORK] * 3, rng.integers(0, most, (3, 2)), rng.integers(-2, 2, 3)]
    )
    (n1, n0), (N1, N0) = rows[0, 1:3], rows[:, 1:3].sum(axis=0) + rng.integers(1, 2 * most, 2)
    s, others, expected = rng.integers(N1 + 1), rng.integers(N0 + 1), 0
    trunk = np.outer(
        hypergeom.pmf(range(n1 + 1), N1, n1, s), hypergeom.pmf(range(n0 + 1), N0, n0, others)
    )
    for i, j in np.argwhere(trunk > 1e-12):
        expected += trunk[i, j] * math.prod(
            one_duel(N1 - n1, m1, s - i, N0 - n0, m0, others - j, bar + i - j)
            for _, m1, m0, bar in rows[1:]
        )
    [found] = held_out(rows, (N1, N0, s + others), [s])
    assert expected * (1 - 1e-11) <= found <= expected + 2e-4


@given(seeds)
def test_the_cheap_chance_holds_wherever_the_pinned_objects_lie(seed):
    rng = np.random.default_rng(seed)
    L = int(rng.choice([12, 60, 400]))
    l, m = rng.integers(3, L - 2), rng.integers(3, L - 2)
    (u, r), n1, n0 = rng.integers(0, 3, 2), rng.integers(m + 1), rng.integers(L - m + 1) // 3
    trains = np.arange(max(0, m + l - L), min(m - r, l - u) + 1)[:: L // 12]
    [found] = duel_chances(ladder_of(L, l, m, trains), np.array([[m, u, r]]), [[[n1, n0]]])
    in_test = rng.integers(max(0, n1 + r - m), min(r, n1) + 1)
    in_train = rng.integers(max(0, n0 + u - L + m), min(u, n0) + 1)
    for s, chance in zip(trains, found, strict=True):
        exact = one_duel(m - r, n1 - in_test, s, L - m - u, n0 - in_train, l - u - s, -in_train)
        assert math.exp(max(chance, LEAST_CHANCE)) >= exact * (1 - 1e-9)


def test_the_cheap_chance_is_near_the_exact_one_at_any_split():
    for l in (100, 500, 700):
        s = 300 * l // 1000
        [[chance]] = duel_chances(ladder_of(1000, l, 300, [s]), [[300, 0, 0]], [[[100, 20]]])
        assert chance < 0.5 * math.log(one_duel(300, 100, s, 700, 20, l - s, 0))


@pytest.mark.parametrize(("L", "l", "m", "u", "r"), [(20, 8, 7, 2, 3), (200, 80, 70, 20, 30)])
def test_pins_equal_their_binomials(L, l, m, u, r):
    expected = [
        math.comb(m - r, s)
        * math.comb(L - m - u, l - u - s)
        / math.comb(m, s)
        / math.comb(L - m, l - s)
        for s in range(7)
    ]
    assert np.exp(log_pins(ladder_of(L, l, m, range(7)), [[m, u, r]]))[0] == pytest.approx(
        expected, rel=1e-12, abs=0
    )


def test_the_strongest_rivals_come_first():
    rng = np.random.default_rng(0)
    errors, others, shared = (
        rng.integers(50, 99, 40),
        rng.integers(50, 99, 9),
        rng.integers(0, 50, (40, 9)),
    )
    for m, common, found in zip(
        errors, shared, strongest(errors, shared, others, 0.7, 3), strict=True
    ):
        pairs = [[m - n, m_b - n] for m_b, n in zip(others, common, strict=True)]
        pairs.sort(key=lambda p: (p[1] - 0.7 * p[0]) / math.sqrt(0.7 * p[0] + p[1] + 1))
        assert found.tolist() == pairs[:3]


@pytest.mark.parametrize("N", [1, 2, 3, 7, 20, 61])
def test_the_inflation_is_at_least_the_largest_ratio_of_the_two_laws(N):
    for n, t in product(range(N + 1), repeat=2):
        ratio = binom.pmf(range(N - n + 1), N - n, t / N).max() / binom.pmf(t, N, t / N)
        assert barrier._inflation(N, n, t) >= ratio * (1 - 1e-12)
    assert barrier._inflation(4000, 1000, 1900) == pytest.approx(math.sqrt(4 / 3), rel=1e-3)


@settings(max_examples=40)
@given(seeds, st.booleans(), st.sampled_from([0, 5, 48]))
def test_the_barrier_equals_a_walk_from_each_classifier(seed, wins_ties, tie_objects):
    rng, L, l = np.random.default_rng(seed), 2000, 900
    gains, losses = rng.integers(0, 3, (2, 14))
    gains += gains + losses == 0
    errors, places = 600 + np.r_[0, np.cumsum(gains - losses)], np.r_[0, np.cumsum(gains + losses)]
    ladder = Ladder(L, l, np.array([60, 20, 0, -9]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(barrier, "TIE_OBJECTS", tie_objects)
        found = barrier.survive(barrier.Side.of(errors, gains + losses, wins_ties), ladder, [900])
    for lane, a in product([0, 3], range(len(errors))):
        s = errors * l // L - ladder.offsets[lane]
        p1, p0, heights = (s / errors).min(), ((l - s) / (L - errors)).max(), {0: 1.0}
        for b in range(a + 1, len(errors)):
            wins = errors[b] > errors[a] or (errors[b] == errors[a] and wins_ties)
            bar, later = wins and places[b] - places[a] <= tie_objects, {}
            for (h, mass), j, i in product(heights.items(), range(3 + 1), range(3)):
                ways = math.comb(gains[b - 1], j) * math.comb(losses[b - 1], i)
                if ways and h + j - i >= bar:
                    ways *= (
                        p0**j
                        * (1 - p0) ** (gains[b - 1] - j)
                        * p1**i
                        * (1 - p1) ** (losses[b - 1] - i)
                    )
                    later[h + j - i] = later.get(h + j - i, 0) + mass * ways
            heights = later
        inflation = barrier._inflation(errors[a], losses[a:].sum(), s[a])
        inflation *= barrier._inflation(L - errors[a], gains[a:].sum(), l - s[a])
        assert math.exp(found[a, lane]) == pytest.approx(min(1, inflation * sum(heights.values())))


@given(naive.walks([9, 65, 257], 60), seeds)
def test_steps_and_chains_equal_set_algebra(cells, seed):
    rng, firsts = np.random.default_rng(seed), np.unique(cells, axis=1, return_index=True)[1]
    rows, longest = np.sort(rng.permutation(firsts)[: rng.integers(1, 60)]), rng.choice([2, 9, 999])
    sets = [set(np.flatnonzero(cells[:, a] ^ cells[:, b])) for a, b in pairwise(rows)]
    sets = [each if len(each) <= longest else set() for each in sets]
    for block in (pack(cells.T), as_flips(cells).bits.reader.arguments[0](0, cells.shape[1])):
        steps = steps_between(block, rows, int(longest))
        assert list(map(set, np.split(steps.objects, steps.distances.cumsum())[:-1])) == sets
        starts = chain_starts(steps, len(cells))
        assert [starts[0], starts[-1]] == [0, len(rows)]
        for start, stop in pairwise(starts):
            own = sets[start : stop - 1]
            assert all(own)
            assert len(set().union(*own)) == sum(map(len, own))
            for step in sets[stop - 1 : stop]:  # there was a reason to cut
                assert not step or step & set().union(*sets[max(start - 1, 0) : stop - 1])


@settings(max_examples=40)
@given(seeds)
def test_staircases_add_up_to_the_terms_times_their_chances(seed):
    rng, L = np.random.default_rng(seed), 40
    l, n = int(rng.integers(8, 33)), int(rng.choice([3, 90]))
    rows = np.column_stack([rng.integers(3, 30, n), rng.integers(0, 2, n), rng.integers(0, 3, n)])
    rows, ladder = (
        rows[np.lexsort(rows.T[::-1])].astype(np.int32),
        Ladder(L, l, np.array([5, 2, 1, 0, -2])),
    )
    chances = -rng.integers(0, 6, (n, 5)) / 2
    law, masses = TermLaw(L, l, *into_terms(ladder, rows, chances)), {}
    for (m, u, r), own in zip(rows.tolist(), chances, strict=True):
        for s in range(l - u + 1):
            factor = math.exp(min([0, *own[s >= m * l // L - ladder.offsets]]))
            mass = factor * math.comb(m - r, s) * math.comb(L - m - u, l - u - s) / math.comb(L, l)
            masses[m, s] = masses.get((m, s), 0) + mass
    for axis, statistic in enumerate(Statistic):
        marginal, values = (
            law.marginals()[statistic],
            [naive.outcome(L, l, *c)[axis] for c in masses],
        )
        for threshold in map(Fraction, ["-1/5", "0", "1/11", "3/10", "3/5"]):
            [index] = indices = marginal.first_at([threshold.as_integer_ratio()])
            above = np.array([*masses.values()]) * [value >= threshold for value in values]
            assert marginal.tails(indices)[0] == pytest.approx(above.sum(), rel=1e-11)
            excess = above @ (np.array(values, float) - marginal.level(index))
            assert marginal.excess(index) == pytest.approx(excess, rel=1e-10, abs=1e-13)
