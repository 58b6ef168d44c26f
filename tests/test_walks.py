from collections import Counter

import dask
import naive
import naive_linear
import naive_rules
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_linear import gaussians

import dscomb
from dscomb import ErrorMatrix, families, random_walk, walk_bound
from dscomb.kernels.bits import unpack
from dscomb.kernels.moves import draw_many, expand
from dscomb.kernels.walkers import Walkers, advance, wander
from dscomb.methods import walks
from dscomb.methods.frontier import find_anchor
from dscomb.methods.walk_spaces import as_space


def error_sets(space, keys):
    cells = unpack(space.errors_of(keys), len(space.objects))
    return [frozenset(np.flatnonzero(row).tolist()) for row in cells]


def check_space(space, expected):
    """Moves reach just the family, lead back, and give its SC-graph. Draws are unbiased."""
    anchor = find_anchor(space, 10**6)
    found = error_sets(space, anchor.keys)
    assert anchor.is_whole
    assert Counter(found) == Counter(expected)
    assert anchor.counts.terms.tolist() == [[len(a), *naive.connections(found, a)] for a in found]
    keys, _, degrees = expand(space.family, anchor.keys)
    if len(keys):
        pairs = Counter(zip(np.repeat(found, degrees), error_sets(space, keys), strict=True))
        assert all(count == pairs[b, a] == 1 for (a, b), count in pairs.items())
    n = 400 * len(found)
    keys, errors, logs = draw_many(space.family, len(space.start), np.uint64(1), 0, n)
    keys, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    drawn, totals = error_sets(space, keys), np.bincount(kinds, np.exp(logs)) / n
    assert errors[firsts].tolist() == [*map(len, drawn)]
    is_member = np.array([a in expected for a in drawn])
    assert is_member.sum() == len(found)
    np.testing.assert_allclose(totals[is_member], 1, atol=0.4)
    assert not expand(space.family, keys)[2][~is_member].any()


@given(naive_linear.samples())
@settings(max_examples=50)
def test_the_linear_space(sample):
    space, expected = families.linear_space(*sample), naive_linear.family(*sample)
    check_space(space, expected)
    for rays in (True, False):
        cells = random_walk(space, 500, height=None, gravitation=1, steps=200, rays=rays).to_numpy()
        assert len(expected) * 0.7 < cells.shape[1] == len(naive.vectors(cells))
        assert set(naive.vectors(cells)) <= expected


@given(naive_rules.samples([1, 2, 3, 6, 9, 14]))
@settings(max_examples=60)
def test_the_space_of_conjunctions(sample):
    X, signs, y = sample
    expected = {naive_rules.counted(cover, y)["errors"] for cover in naive_rules.covers(X, signs)}
    check_space(families.conjunction_space(X, y, signs=signs), expected)


@given(naive.matrices())
@settings(max_examples=30)
def test_a_matrix_as_a_space(cells):
    check_space(as_space(ErrorMatrix.from_errors(cells)), set(naive.vectors(cells)))


@pytest.mark.parametrize("gravitation", [1.0, 0.6])
def test_stationary_laws(gravitation):
    space = as_space(families.linear(*gaussians(8, 2)))
    m, degrees, n = space.family.errors, np.diff(space.family.starts), 200_000
    keys, errors = np.tile(space.start, (4, 1)), np.full(4, m.min())
    walkers = Walkers(keys, errors, np.empty((4, 4, 0)), np.arange(4, dtype=np.uint64))
    trail, _ = wander(space.family, walkers, 0, n, 4, gravitation)
    law = degrees * gravitation**m * (m <= 4)
    visits = np.bincount(trail.ravel().astype(int), minlength=len(m))
    np.testing.assert_allclose(visits / visits.sum(), law / law.sum(), rtol=0.1)
    stop, met, layers, weights = advance(space.family, keys, errors, 4, np.uint64(7), 0, 4 * n, 256)
    assert (stop, len(met)) == (4 * n, (m <= 4).sum())
    np.testing.assert_array_equal(layers, m[met[:, 0]])
    np.testing.assert_allclose(weights, weights.mean(), rtol=0.1)


def test_a_step_along_a_ray_crosses_the_first_wall():
    X, y = gaussians(77, 4)
    space = families.linear_space(X, y)
    rows = space.shortcut.blocks.transpose(0, 2, 1).reshape(-1, 5)[:77]
    n, streams = 200, np.arange(200, dtype=np.uint64)
    start = np.tile(space.start, (n, 1)), np.zeros(n, int), np.tile(space.place, (n, 4, 1))
    _, moved = wander(space.shortcut, Walkers(*start, streams), 0, 30, 999, 1.0)
    np.testing.assert_array_equal(unpack(moved.keys, 77), moved.places[:, 0] @ rows.T > 0)
    counts = [len(a) - walks.start_errors(space) for a in error_sets(space, moved.keys)]
    assert moved.errors.tolist() == counts


def test_a_sample_keeps_under_its_ceiling_and_says_what_it_is(tmp_path):
    space = families.linear_space(*gaussians(90, 4))
    sample = random_walk(space, 700, height=3)
    m = sample.to_numpy().sum(axis=0)
    assert (len(m), m.max()) == (700, m[0] + 3)
    np.testing.assert_array_equal(
        random_walk(space, 99, height=3).to_numpy(), sample.to_numpy()[:, :99]
    )
    assert not np.array_equal(
        random_walk(space, 700, height=3, seed=1).to_numpy(), sample.to_numpy()
    )
    sample.to_zarr(tmp_path / "z")
    stored = dscomb.open_zarr(tmp_path / "z")
    result = dscomb.bound({"a": stored, "b": ErrorMatrix.from_errors(sample.to_numpy())})
    assert ["not their whole family" in scope for scope in result.scope.values] == [True, False]
    assert sample.growth is None
    assert "No result on them bounds the whole family" in stored.notes[-1]


def test_walks_do_not_depend_on_the_scheduler(cluster, monkeypatch):
    space = families.linear_space(*gaussians(70, 3))

    def run():
        return random_walk(space, 3000).to_numpy(), walk_bound(space, steps=2**13, eps=0.3)

    sample, result = run()
    monkeypatch.setattr(walks, "_LIGHT_WORK", 0)
    for context in (lambda: dask.config.set({"dscomb.memory": "100kB"}), lambda: Client(cluster)):
        with context():
            other = run()
        np.testing.assert_array_equal(other[0], sample)
        xr.testing.assert_identical(other[1], result)


@pytest.mark.parametrize("kind", ["linear", "two basins", "ties", "conjunctions", "matrix"])
def test_frontier_sampling_recovers_the_bound(kind):
    X, y = gaussians(130, 2)
    y = X[:, 1] * (X[:, 0] - 1) > 0 if kind == "two basins" else y
    X = X.round(1) if kind == "ties" else X
    if kind == "conjunctions":
        listed, space = families.conjunctions(X, ~y), families.conjunction_space(X, ~y)
    else:
        listed = families.linear(X, y)
        space = listed if kind == "matrix" else families.linear_space(X, y)
    asked = {"method": ["sc", "uc", "vc"], "eps": [0.1, 0.3], "by_layer": True}
    found, truth = walk_bound(space, steps=2**16, **asked), dscomb.bound(listed, **asked)
    assert found.kind.values.tolist() == ["estimate"] * 3
    assert found.D.item() == pytest.approx(listed.shape[1], rel=0.03)
    np.testing.assert_allclose(10**found.log10_Q.values, 10**truth.log10_Q.values, rtol=0.1)
    np.testing.assert_allclose(found.layer_Q.sum("layer"), 10**found.log10_Q, rtol=1e-9)
    np.testing.assert_allclose(found.EOF.values, truth.EOF.values, rtol=0.02)
    assert (found.log10_Q_low < found.log10_Q).all()
    assert (found.epsilon_high >= found.epsilon).all()


def test_intervals_cover_and_are_no_wider_than_need_be():
    listed = families.linear(*gaussians(60, 2))
    space, truth = as_space(listed), dscomb.bound(listed, eps=0.3).log10_Q.item()
    median = dscomb.bound(listed, eta=0.5).epsilon.item()
    runs = [walk_bound(space, eps=0.3, eta=0.5, steps=2**12, seed=seed) for seed in range(30)]
    scores = [(r.log10_Q.item() - truth) / (r.log10_Q_high - r.log10_Q).item() for r in runs]
    assert np.sum(np.abs(scores) < 1) >= 26
    assert np.std(scores) > 0.3
    ends = np.array([[r.epsilon_low.item(), r.epsilon_high.item()] for r in runs])
    assert np.sum((ends[:, 0] <= median) & (median <= ends[:, 1])) >= 27
    assert np.ptp(ends, axis=1).max() < 0.1


@given(st.integers(0, 3))
def test_a_small_family_is_summed_whole(seed):
    X, y = gaussians(9, 2, seed)
    found, truth = walk_bound(families.linear_space(X, y)), dscomb.bound(families.linear(X, y))
    for name in ("Q", "R", "epsilon", "EOF", "CCV"):
        for suffix in ("", "_low", "_high"):
            np.testing.assert_allclose(found[name + suffix], truth[name], rtol=1e-11)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: random_walk(m.to_numpy()), "`family` must be an ErrorMatrix"),
        (lambda m: random_walk(m, gravitation=0), "`gravitation` must be above 0"),
        (lambda m: random_walk(m, 10**9), "`size` is 1,000,000,000, above the limit"),
        (lambda m: walk_bound(m, method="rival"), "`method` must be among 'vc', 'uc', 'sc'"),
        (lambda m: walk_bound(m.with_groups(np.arange(70) // 2)), "equally likely"),
        (lambda m: walk_bound(families.linear_space(*gaussians(200, 30))), "hours of one core"),
        (lambda m: dscomb.observable_bound(random_walk(m), n_test=9), "chosen on these very rows"),
        (lambda m: dscomb.bound(as_space(m)), "dscomb.walk_bound"),
    ],
)
def test_refusals(matrix, call, message):
    with pytest.raises(ValueError, match=message):
        call(matrix)
