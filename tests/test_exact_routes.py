import math
from fractions import Fraction

import dask
import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from exact_checks import assert_route, assert_within_loss, follow, golden, masses_of, near
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb import ErrorMatrix, bound, estimate, exact, families
from dscomb.data.routes import Goal
from dscomb.kernels.bits import pack
from dscomb.methods import exact_core, exact_search
from dscomb.methods.exact import cell_routes
from dscomb.methods.exact_chain import find_chain
from dscomb.methods.exact_rows import RowClasses


def distinct_words(cells):
    return pack(np.unique(cells, axis=1).T)


def all_routes(cells, l, learner, tolerance=0.0):
    """Each that applies, however slow."""
    words, goal = distinct_words(cells), Goal(len(cells), l, learner, tolerance)
    routes = {route.name: route for route in cell_routes(words, goal)}
    if len(words) > 1 and (rows := RowClasses.of(words, goal)):
        routes |= {route.name: route for route in exact_search.search_routes(rows, math.inf)}
    return routes


def chain_cells(steps, n_wrong, n_right):
    columns = np.arange(len(steps) + 1)
    rows = [columns >= 0] * n_wrong + [columns < 0] * n_right
    for q, (ups, downs) in enumerate(steps):
        rows += [columns > q] * ups + [columns <= q] * downs
    return np.array(rows)


def one_feature(L, signal, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(L) < 0.5
    return (rng.normal(size=L) + signal * y)[:, None], y


@pytest.mark.parametrize(
    "case", golden("exact-algorithms", "chain", "stump", "matrix"), ids=lambda case: case["id"]
)
def test_reference_values(case):
    if case["kind"] == "stump":
        errors = families.stumps(
            np.transpose([case["x"]]), list(map(int, case["y"])), case["polarities"] == 2
        )
    elif case["kind"] == "chain":
        errors = ErrorMatrix.from_errors(chain_cells(case["steps"], case["e"], case["c"]))
    else:
        errors = ErrorMatrix.from_errors(
            np.array([list(map(int, each)) for each in case["columns"]]).T
        )
    L, l = errors.shape[0], case["l"]
    for learner in case["expect"].keys() & naive.LEARNERS:
        expected = case["expect"][learner]
        result = exact(errors, train_size=l, learner=learner, eps=Fraction(case["eps"]))
        for name, key in {"Q": "Q", "R": "R", "CCV": "ccv", "EOF": "eof"}.items():
            assert result[name].item() == near(expected[key])
        if "law" in expected and L < 20:
            law = {naive.outcome(L, l, s + t, s): Fraction(mass) for s, t, mass in expected["law"]}
            for route in all_routes(errors.to_numpy(), l, learner).values():
                assert_route(route, law)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=2, max_size=10),
    st.booleans(),
    st.sampled_from(naive.LEARNERS),
    st.data(),
)
def test_stumps_equal_enumeration(points, both, learner, data):
    x, y = zip(*points, strict=True)
    errors, l = families.stumps(np.transpose([x]), y, both), data.draw(st.integers(1, len(x) - 1))
    law = naive.exact_law(errors.to_numpy(), l, learner)
    [own] = errors.own_law.routes(Goal(len(x), l, learner, 0.0))
    [found] = find_chain(distinct_words(errors.to_numpy()), len(x)).routes(
        Goal(len(x), l, learner, 0.0)
    )
    assert_route(own, law)
    assert_route(found, law)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=4),
    st.sampled_from(naive.LEARNERS),
    st.data(),
)
def test_chains_in_any_order_equal_enumeration(steps, learner, data):
    cells = chain_cells(
        [(1, 0), *steps], data.draw(st.integers(0, 2)), data.draw(st.integers(1, 2))
    )[:11]
    cells = cells[data.draw(st.permutations(range(len(cells))))]
    l = data.draw(st.integers(1, len(cells) - 1))
    [route] = find_chain(distinct_words(cells), len(cells)).routes(
        Goal(len(cells), l, learner, 0.0)
    )
    assert_route(route, naive.exact_law(cells, l, learner))


@settings(max_examples=300)
@given(naive.matrices(), st.sampled_from(naive.LEARNERS), st.booleans(), st.data())
def test_every_route_equals_enumeration(cells, learner, with_negations, data):
    cells = np.hstack([cells[:, :4], ~cells[:, :4]]) if with_negations else cells
    l = data.draw(st.integers(1, len(cells) - 1))
    law, routes = naive.exact_law(cells, l, learner), all_routes(cells, l, learner)
    assert len(routes) >= min(2, len(naive.vectors(cells)))
    for route in routes.values():
        assert_route(route, law)


@pytest.mark.parametrize("learner", naive.LEARNERS)
@pytest.mark.parametrize(("L", "l", "D"), [(22, 11, 5), (22, 8, 60), (150, 147, 6), (140, 2, 40)])
def test_routes_in_many_tasks_equal_the_enumerating_kernels(monkeypatch, learner, L, l, D):
    cells = np.random.default_rng(D).random((L, D)) < 0.3
    errors, eps = ErrorMatrix.from_errors(cells), np.linspace(-1, 1, 41)
    monkeypatch.setattr("dscomb.methods.exact._NO_CHOICE_SECONDS", math.inf)
    expected = exact(errors, train_size=l, learner=learner, eps=eps)
    assert "going through" in expected.exact_by
    monkeypatch.setattr(exact_core, "_TASK_SECONDS", 1e-5)
    monkeypatch.setattr(exact_search, "_SLAB", 2**12)
    monkeypatch.setattr(exact_search, "_NODES_A_TASK", 1)
    routes = all_routes(cells, l, learner)
    assert set(routes) == ({"branch and bound", "row classes"} if D < 7 else {"branch and bound"})
    for route in routes.values():
        law = masses_of(follow(route))
        for axis, name in enumerate("QR"):
            tails = [naive.tail(law, axis, Fraction(i, 20)) for i in range(-20, 21)]
            np.testing.assert_allclose(tails, expected[name].values.ravel(), rtol=1e-11)


def test_a_chain_whose_rows_overlap_in_memory_equals_the_block_method():
    pair = families.pair(9000, 500, 1500, 1530)
    walks, blocks = (
        follow(*family.routes(Goal(9000, 4000, "random", tolerance)))
        for family, tolerance in [
            (find_chain(distinct_words(pair.to_numpy()), 9000), 1e-9),
            (pair.own_law, 1e-15),
        ]
    )
    assert_within_loss(walks, blocks, 1e-9)


@pytest.mark.parametrize("learner", naive.LEARNERS)
def test_routes_agree_on_a_long_chain_of_few_steps(learner):
    cells = chain_cells([(20, 25), (31, 30), (9, 2)], 400, 1500)
    walks, *others = (
        masses_of(follow(route)) for route in all_routes(cells, 1200, learner, 1e-14).values()
    )
    assert len(others) == 2
    for other in others:
        assert sum(abs(other[key] - walks[key]) for key in other.keys() | walks.keys()) < 1e-12


@pytest.mark.parametrize("learner", naive.LEARNERS)
@pytest.mark.parametrize(("L", "signal", "both"), [(100, 0, False), (40, 0, True), (90, 3, True)])
def test_pruning_reports_what_it_moved(learner, L, signal, both):
    chain = families.stumps(*one_feature(L, signal), both).own_law
    pruned, whole = (follow(*chain.routes(Goal(L, L // 2, learner, each))) for each in (1e-4, 0))
    assert_within_loss(pruned, whole, 1e-4)
    assert np.exp(whole.log_masses).sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("L", "signal", "both"), [(550, 0, False), (600, -1.5, True), (100_000, 7, True)]
)
def test_long_stumps_agree_with_monte_carlo(L, signal, both):
    errors = families.stumps(*one_feature(L, signal), both)
    truth, sample = exact(errors), estimate(errors)
    assert 0 < truth.lost_mass.item() < 3e-12
    assert truth.mass.item() == pytest.approx(1, abs=3e-12)
    assert abs(truth.EOF.item() - sample.EOF.item()) < 4 * sample.EOF_se.item()
    assert np.abs(truth.Q.values - sample.Q.values).max() < 0.02


def test_a_tiny_eta_lowers_the_tolerance():
    chain = families.monotone_chain(10**5, 10**4, 2000)
    found = exact(chain, eta=1e-30)
    assert found.lost_mass.item() < 1e-35
    assert found.epsilon.item() == exact(chain, eta=1e-30, tolerance=1e-60).epsilon.item()


def test_a_tail_below_the_lost_mass_has_no_logarithm():
    chain, eps = families.monotone_chain(10**5, 10**4, 2000), [0.005, 0.02]
    usual, deep = (
        exact(chain, eps=eps, tolerance=each).log10_Q.values.ravel() for each in (1e-12, 1e-60)
    )
    assert usual[0] == pytest.approx(deep[0])
    assert math.isnan(usual[1])
    assert deep[1] == pytest.approx(bound(chain, eps=0.02).log10_Q.item(), rel=1e-10)


def noise(L, D):
    return ErrorMatrix.from_errors(np.random.default_rng(0).random((L, D)) < 0.3)


def test_the_route_follows_the_matrix():
    X, y = one_feature(90, 1)
    cells = families.stumps(X, y).to_numpy()
    rng = np.random.default_rng(0)
    points = rng.normal(size=(26, 2))
    lines = points @ rng.normal(size=(2, 3000)) > rng.normal(size=3000)
    for errors, route in [
        (noise(10, 5), "going through all 252 partitions"),
        (noise(500, 1), "the hypergeometric law"),
        (noise(60, 4), "row classes"),
        (noise(500, 2), "walks along the chain"),
        (ErrorMatrix.from_errors(cells[:, ::-1]), "walks along the chain and its negations"),
        (ErrorMatrix.from_errors(lines != (points[:, :1] > 0)), "branch and bound"),
    ]:
        result = exact(errors)
        assert result.exact_by == route
        assert result.mass.item() == pytest.approx(1, abs=1e-12)


def test_schedulers_agree(cluster):
    jobs = {
        "stumps": families.stumps(*one_feature(150, 0), both_directions=False),
        "few": noise(44, 5),
        "many": noise(24, 12),
        "lattice": families.monotone_lattice(100, 5, 4, 8),
        "subsets": families.mean_over_subsets(families.ball(100, 10, 4), 50),
    }
    with dask.config.set(scheduler="synchronous"):
        expected = exact(jobs, learner="random")
    with Client(cluster):
        xr.testing.assert_identical(exact(jobs, learner="random"), expected)


@pytest.mark.parametrize(
    ("errors", "cost"),
    [
        (noise(60, 300), r"about [\d,]+ years"),
        (noise(100_000, 20), r"all 2\.5e30100 partitions"),
        (families.stumps(*one_feature(20_000, 0)), r"walks along the chain.* about \d+ days"),
    ],
    ids=str,
)
def test_work_beyond_reach_is_refused_with_its_cost(errors, cost):
    with pytest.raises(ValueError, match=f"beyond reach.*{cost}.*estimate"):
        exact(errors)


def test_the_limits_are_the_users():
    with pytest.raises(ValueError, match=r"beyond reach.*allows 0\.001 seconds"):
        exact(noise(26, 50), max_seconds=0.001)
    for bad in ({"tolerance": -1}, {"tolerance": 0.5}, {"max_seconds": 0}, {"max_seconds": "1"}):
        with pytest.raises(ValueError, match=f"`{next(iter(bad))}` must be"):
            exact(noise(6, 2), **bad)
