"""Partitions by group and by class."""

from collections import Counter
from itertools import combinations

import naive
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import dscomb
from dscomb import ErrorMatrix, Partitions, estimate, open_zarr

seeds = st.integers(0, 2**32)


@st.composite
def labellings(draw):
    L, rng = draw(st.sampled_from(naive.BOUNDARY_SIZES)), np.random.default_rng(draw(seeds))
    labels = rng.geometric(draw(st.sampled_from([0.01, 0.3, 0.9])), L)
    labels[rng.integers(L)] = 0  # two labels at least
    return labels


@settings(max_examples=50)
@given(labellings(), st.floats(0, 1, exclude_max=True), seeds)
def test_groups_stay_whole(labels, share, seed):
    names = np.unique(labels)
    n_train = 1 + int(share * (len(names) - 1))
    partitions = Partitions.by_group(labels, n_train, 70, seed=seed)
    masks = partitions.to_numpy()
    for mask in masks:
        train, test = set(labels[mask]), set(labels[~mask])
        assert (len(train), len(test)) == (n_train, len(names) - n_train)
    assert partitions.train_sizes == Counter(masks.sum(axis=1).tolist())
    longer = Partitions.by_group(labels, n_train, 100, seed=seed).rechunk(9)
    assert np.array_equal(longer.to_numpy()[:70], masks)


@settings(max_examples=50)
@given(labellings(), st.floats(0, 1, exclude_max=True), seeds)
def test_classes_split_in_proportion(labels, share, seed):
    L = len(labels)
    l = 1 + int(share * (L - 1))
    masks = Partitions.stratified(labels, l, 70, seed=seed).to_numpy()
    assert (masks.sum(axis=1) == l).all()
    for name in np.unique(labels):
        own = labels == name
        assert (abs(masks[:, own].sum(axis=1) - own.sum() * l / L) < 1).all()
    longer = Partitions.stratified(labels, l, 100, seed=seed).rechunk(9)
    assert np.array_equal(longer.to_numpy()[:70], masks)


def test_allowed_partitions_are_equally_likely():
    for partitions, n_allowed in [
        (Partitions.by_group(list("abbcccde"), 2, 30_000), 10),
        (Partitions.stratified(list("ababababaa"), 5, 30_000), 20 * 6),
    ]:
        _, counts = np.unique(partitions.to_numpy(), axis=0, return_counts=True)
        assert len(counts) == n_allowed
        assert chisquare(counts).pvalue > 1e-3


def test_rounding_favours_no_object():
    masks = Partitions.stratified(list("abbbccccccd"), 4, 40_000).to_numpy()
    assert np.allclose(masks.mean(axis=0), 4 / 11, atol=0.01)


@pytest.mark.parametrize("kind", ["groups", "strata"])
def test_estimate_follows_the_matrix(kind, matrix, cells, tmp_path):
    labels = np.arange(70) ** 2 // 700
    make = Partitions.by_group if kind == "groups" else Partitions.stratified
    partitions, errors = make(labels, 0.4, 300, seed=3), getattr(matrix, f"with_{kind}")(labels)
    grid = {"eps": [0, 0.1], "eta": [0.1, 0.5]}
    result = estimate(errors, train_size=0.4, partitions=300, seed=3, **grid)
    assert result.partitioned.item() == {"groups": "by group", "strata": "by class"}[kind]
    law = naive.law(cells, naive.trains_of(partitions.to_numpy()), "pessimistic")
    assert result.CCV.item() == pytest.approx(float(naive.top_mean(law, 1)))
    errors.with_notes("A note.").to_zarr(tmp_path / "errors")
    partitions.to_zarr(tmp_path / "partitions")
    stored = open_zarr(tmp_path / "errors")
    assert stored.notes == ("A note.",)
    for same in (
        estimate(stored, train_size=0.4, partitions=300, seed=3, **grid),
        estimate(matrix, partitions=open_zarr(tmp_path / "partitions"), seed=3, **grid),
    ):
        xr.testing.assert_identical(same, result)


def test_precision_and_checkpoints_keep_to_the_groups(matrix, tmp_path):
    errors, other = (matrix.with_groups(np.arange(70) // size) for size in (3, 9))
    result = estimate(errors, partitions=100, precision=0.1, eps=0.05, checkpoint=tmp_path)
    count = int(result.attrs["partitions"])
    assert count > 100
    assert result.CCV.item() == estimate(errors, partitions=count).CCV.item()
    resumed = estimate(other, partitions=count, checkpoint=tmp_path)
    xr.testing.assert_identical(resumed, estimate(other, partitions=count))


def test_take_keeps_the_groups(matrix):
    taken = matrix.with_groups(np.arange(70) // 10).take([65, 3, 61])
    assert taken.scheme.labels.tolist() == [6, 0, 6]
    assert taken.with_groups(None).scheme is None


@pytest.mark.parametrize("kind", ["groups", "strata"])
def test_whatever_assumes_uniform_partitions_refuses(kind, matrix):
    labels = np.arange(70) % 5
    errors = getattr(matrix, f"with_{kind}")(labels)
    listed = (Partitions.by_group if kind == "groups" else Partitions.stratified)(labels)
    cv, groups = (GroupKFold(2), labels) if kind == "groups" else (StratifiedKFold(2), None)
    for call in (
        lambda: dscomb.bound({"plain": matrix, "other": errors}),
        lambda: dscomb.exact(errors.take(slice(8))),
        lambda: dscomb.compare(errors),
        lambda: dscomb.compare(matrix, partitions=listed),
        lambda: dscomb.compare(matrix, draws=Partitions.from_cv(cv, labels, labels, groups)),
        lambda: dscomb.observable_bound(errors, n_test=9),
        lambda: dscomb.rademacher(errors),
        lambda: estimate(errors, sampling="importance"),
    ):
        with pytest.raises(ValueError, match=r"equally likely.* by (group|class)"):
            call()
    assert Partitions.from_cv(KFold(2), labels).kind is None


def test_bad_labels_are_refused():
    errors = ErrorMatrix.from_errors(pd.DataFrame({"a": [0, 1, 1]}, index=["x", "y", "z"]))
    for labels, message in [
        ([1, 2], "each of the 3 objects"),
        ("repo", "each of the 3 objects"),
        ([1, None, 2], "'y' has no label"),
        (pd.Series([1, 1, 2], index=["z", "y", "x"]), "different orders"),
        ([7, 7, 7], "one group"),
    ]:
        with pytest.raises(ValueError, match=message):
            dscomb.report(errors, labels)
    with pytest.raises(ValueError, match="5 train groups of 2"):
        Partitions.by_group([0, 0, 1] * 4, 5)


@pytest.mark.filterwarnings("ignore::dscomb.GroupWarning")
def test_all_splits_of_few_groups_give_the_mean():
    cells, labels = np.random.default_rng(0).random((24, 6)) < 0.3, np.arange(24) // 4
    masks = [np.isin(labels, train) for train in combinations(range(6), 3)]
    truth = float(naive.top_mean(naive.law(cells, naive.trains_of(masks), "random"), 1))
    result = dscomb.report(ErrorMatrix.from_errors(cells), labels, partitions=40_000)
    assert abs(result.expected_error.item() - truth) < 4 * result.expected_error_se.item() < 0.005
