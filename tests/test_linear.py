import math

import naive
import naive_linear
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_linear import gaussians
from scipy.spatial import ConvexHull
from sklearn.linear_model import LogisticRegression

import dscomb
from dscomb import ErrorMatrix, families
from dscomb.families import linear_plane
from dscomb.kernels.wall_links import look_up


def each_once(errors):
    found = naive.vectors(errors.to_numpy())
    assert len(found) == errors.shape[1]
    return found


@given(naive_linear.samples(), st.sampled_from([None, None, 0, 1, 2, 3]))
@settings(max_examples=120)
def test_each_separation_appears_once_with_its_connections(sample, ceiling):
    X, y = sample
    expected = {a for a in naive_linear.family(X, y) if ceiling is None or len(a) <= ceiling}
    if not expected:
        with pytest.raises(ValueError, match="raise `max_errors`"):
            families.linear(X, y, max_errors=ceiling)
        return
    errors = families.linear(X, y, max_errors=ceiling)
    found, graph = each_once(errors), dscomb.sc_graph(errors)
    assert set(found) == expected
    assert len(found) <= errors.growth(len(y))
    columns = (graph[name].values.tolist() for name in ("up", "down", "inferiority"))
    assert list(zip(*columns, strict=True)) == [naive.connections(found, a) for a in found]


@given(naive_linear.samples((2, 3)))
@settings(max_examples=40)
def test_rounding_bends_no_line(sample):
    X, y = sample
    expected = set(each_once(families.linear(X, y)))
    for moved in ((X + 10_003) / 10, (X - X.mean()) / math.pi, X * 1e-90, X / 3 + 7):
        assert set(each_once(families.linear(moved, y))) == expected


@pytest.mark.parametrize(("L", "d"), [(150, 1), (150, 2), (40, 3), (16, 4), (12, 7), (6, 9)])
def test_general_position_has_covers_count(L, d):
    X, y = gaussians(L, d)
    X[0] *= 1e7
    cells = families.linear(X * 10.0 ** np.arange(d), y).to_numpy()
    size = 2 * sum(math.comb(L - 1, j) for j in range(d + 1))
    assert len(np.unique(np.packbits(cells.T, axis=1), axis=0)) == cells.shape[1] == size


def test_nearly_equal_features_and_tight_clusters_lose_nothing():
    X, y = gaussians(40, 3)
    X[:, 1], X[:, 2] = X[:, 0] + X[:, 1] / 1e5, y + X[:, 2] / 1e5
    size = 2 * sum(math.comb(39, j) for j in range(4))
    assert families.linear(X, y).shape[1] == size
    walked = dscomb.walk_bound(families.linear_space(X, y), steps=2**14)
    assert walked.D.item() == pytest.approx(size, rel=0.01)


def test_a_feature_that_repeats_others_adds_nothing():
    X, y = gaussians(30, 2)
    wider = np.column_stack([X, 3 * X[:, 0] - X[:, 1] + 1, np.ones(30)])
    assert set(each_once(families.linear(wider, y))) == set(each_once(families.linear(X, y)))


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_ceiling_misses_no_distant_low_classifier(d):
    X = np.random.default_rng(d).normal(size=(36, d))
    y = X[:, 0] * X[:, -1] > 0.2
    whole = each_once(families.linear(X, y))
    ceiling = min(map(len, whole)) + 4
    low = families.linear(X, y, max_errors=ceiling)
    assert set(each_once(low)) == {a for a in whole if len(a) <= ceiling}
    assert "only these" in dscomb.bound(low).scope.item()


@pytest.mark.parametrize(("digits", "ceiling"), [(9, None), (1, None), (1, 70)])
def test_flips_in_chunks_serve_every_method(digits, ceiling, monkeypatch, tmp_path):
    monkeypatch.setattr(linear_plane, "_CHUNK_FLIPS", 5000)
    monkeypatch.setattr(linear_plane, "_TASK_STEPS", 1000)
    X, y = gaussians(260, 2)
    errors = families.linear(X.round(digits), y, max_errors=ceiling)
    assert len(errors.bits.flip_chunks) > 2
    errors.to_zarr(tmp_path / "z")
    stored = dscomb.open_zarr(tmp_path / "z")
    xr.testing.assert_allclose(dscomb.bound(errors), dscomb.bound(stored), rtol=1e-12)
    packed = ErrorMatrix.from_errors(errors.rechunk(999).to_numpy())
    found, expected = (dscomb.estimate(each, partitions=64).Q.values for each in (errors, packed))
    np.testing.assert_array_equal(found, expected)


def test_equal_hashes_are_noticed():
    hashes = np.array([5, 21, 7], np.uint64)
    assert look_up(hashes, hashes[[1, 1, 0]]).tolist() == [1, 1, 0]
    assert look_up(hashes[[0, 1, 0]], hashes[:1]) is None


@pytest.mark.parametrize("d", [2, 3, 5])
def test_neighbours_are_the_vertices_of_the_hull(d):
    X, y = gaussians(120, d)
    model = LogisticRegression().fit(X, y)
    own = model.predict(X) != y

    def flipped(**options):
        cells = families.linear_neighbours(X, y, model, **options).to_numpy() ^ own[:, None]
        assert (cells.sum(axis=0) == 1).all()
        return cells.argmax(axis=0).tolist()

    projected = np.column_stack([X, np.ones(120)]) / model.decision_function(X)[:, None]
    vertices = sorted(ConvexHull(projected[:, 1:]).vertices)
    assert flipped() == vertices
    assert set(flipped(rays=4)) < set(flipped(rays=500)) <= set(vertices)


def test_a_point_on_the_boundary_is_negative():
    found = families.linear_neighbours([[1], [2], [3]], [0, 0, 1], [1, -2])
    assert each_once(found) == [{1}, {2}]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (gaussians(500, 5)[0], {}, r"up to 510,[\d,]+ linear.*random_walk"),
        (gaussians(500, 5)[0], {"max_errors": 150}, "even those with at most 150 errors"),
        (gaussians(900, 100)[0], {"max_errors": 3}, "too many to list"),
        (gaussians(40_000, 2)[0], {}, "too many to list"),
        (gaussians(9, 2)[0], {"max_errors": -1}, "`max_errors` must be at least 0"),
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}), {}, "column 'a'.*need a number"),
        ([[1e-40, 1], [2e-40, 1], [0.3**0.5, 5], [1, 2]], {}, "take its logarithm"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(ValueError, match=message):
        families.linear(X, np.arange(len(X)) % 2, **options)


@pytest.mark.parametrize("start", [[1, 2], "text", LogisticRegression(), [1, np.nan, 0]])
def test_a_start_is_a_linear_model(start):
    with pytest.raises(ValueError, match="`start` must"):
        families.linear_space(*gaussians(9, 2), start=start)
