"""The numbers of a report, against plain NumPy and enumeration."""

import math
from itertools import combinations

import dask
import naive
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from test_flips import as_flips

import dscomb
from dscomb import ErrorMatrix, Partitions, report
from dscomb.data.tasks import compute
from dscomb.kernels import bits
from dscomb.kernels.group_gaps import gap_moments
from dscomb.methods import bootstrap

pytestmark = pytest.mark.filterwarnings("ignore::dscomb.GroupWarning")
seeds = st.integers(0, 2**32)


def one(cells, *groups, **options):
    return report(ErrorMatrix.from_errors(cells), *groups, **options).isel(dataset=0)


def shared_wins(cells, masks):
    """Each partition's chance for each column: equal for the distinct vectors that tie."""
    _, kinds, copies = np.unique(cells, axis=1, return_inverse=True, return_counts=True)
    train = masks.astype(int) @ cells
    weights = (train == train.min(axis=1, keepdims=True)) / copies[kinds]
    return weights / weights.sum(axis=1, keepdims=True)


def true_luck(cells, l):
    L = len(cells)
    masks = np.array([np.isin(range(L), train) for train in combinations(range(L), l)])
    wins = shared_wins(cells, masks)
    ccv = (wins * (~masks).astype(int).dot(cells)).sum(axis=1).mean() / (L - l)
    return ccv - cells.mean(axis=0).min(), wins.mean(axis=0)


@settings(max_examples=40)
@given(naive.matrices())
def test_estimates_agree_with_all_partitions(cells):
    result, (luck, wins) = one(cells), true_luck(cells, len(cells) // 2)
    assert result.observed_error == cells.mean(axis=0).min() == cells[:, result.winner].mean()
    assert abs(result.luck - luck) <= 4.5 * result.expected_error_se + 1e-12
    assert result.expected_error.item() == pytest.approx(result.observed_error + result.luck)
    assert (abs(result.win_share - wins) <= 4.5 * result.win_share_se + 1e-12).all()
    assert result.win_share.sum().item() == pytest.approx(1)
    assert result.error_low <= result.observed_error <= result.expected_error <= result.error_high


@settings(max_examples=30)
@given(naive.matrices(naive.BOUNDARY_SIZES, 70), seeds)
def test_the_picks_are_those_of_estimate(cells, seed):
    errors, (L, D) = ErrorMatrix.from_errors(cells), cells.shape
    result = report(errors, partitions=600, seed=seed).isel(dataset=0)
    masks = Partitions.random(L, count=600, seed=seed).to_numpy()
    ccv = dscomb.estimate(errors, partitions=600, learner="random", seed=seed).CCV.item()
    own = (~masks & cells[:, result.winner.item()]).sum(axis=1).mean() / (L - L // 2)
    assert result.luck.item() == pytest.approx(min(ccv - own, 1 - result.observed_error), abs=1e-12)
    wins = shared_wins(cells, masks)
    least = np.where((wins > 0).sum(axis=1, keepdims=True) == result.copies.values, wins, 0)
    assert (least.mean(axis=0) <= result.win_share.values + 1e-12).all()
    assert (result.win_share.values <= (wins > 0).mean(axis=0) + 1e-12).all()
    assert result.n_distinct == len(naive.vectors(cells))
    assert result.sizes["classifier"] == D


@settings(max_examples=30)
@given(naive.matrices([9, 65, 129], 12))
def test_ranges_and_ties_follow_their_definitions(cells):
    result, L = one(cells, partitions=200), len(cells)
    winner = cells[:, result.winner.item()]
    assert result.error_low.item() == pytest.approx(
        stats.binomtest(int(winner.sum()), L).proportion_ci().low
    )
    hits = result.expected_error.item() * L
    high = stats.beta.ppf(0.975, hits + 1, L - hits) if hits < L else 1
    assert result.error_high.item() == pytest.approx(high)
    for column, tied, differ in zip(cells.T, result.tied, result.disagreements, strict=True):
        lost, n = int((column & ~winner).sum()), int((column != winner).sum())
        p = stats.binomtest(lost, n, alternative="greater").pvalue if n else 1
        assert tied == (p > 0.05 / max(1, result.n_distinct - 1))
        assert differ == n


@settings(max_examples=40)
@given(naive.walks(naive.BOUNDARY_SIZES, 30), st.integers(1, 40), seeds)
def test_gaps_by_group(cells, n_groups, seed):
    rng = np.random.default_rng(seed)
    codes, other = rng.integers(n_groups, size=len(cells)), rng.random(len(cells)) < 0.3
    members = (codes == np.arange(n_groups)[:, None]).astype(int)
    gaps, sizes = members @ (cells.astype(int) - other[:, None]), members.sum(axis=1)
    [reader] = compute([as_flips(cells).bits.reader], "")
    for block in (bits.pack(cells.T), reader(0, cells.shape[1])):
        found = gap_moments(block, bits.pack(other[None])[0], codes, sizes)
        assert np.array_equal(found.T, [(gaps**2).sum(axis=0), sizes @ gaps])


def test_equal_groups_give_the_paired_t_test():
    rng = np.random.default_rng(3)
    cells = (rng.random((30, 1, 6)) * np.linspace(0.3, 1, 6) > rng.random((30, 8, 6))).reshape(
        -1, 6
    )
    result = one(cells, np.arange(240) // 8)
    rates = cells.reshape(30, 8, 6).mean(axis=1)
    for column in set(range(6)) - {result.winner.item()}:
        test = stats.ttest_rel(rates[:, column], rates[:, result.winner.item()])
        assert result.gap_low[column].item() == pytest.approx(test.confidence_interval().low)
        assert result.tied[column] == (test.pvalue / 2 > 0.05 / 5)
    assert 1 < result.tied.sum() < 6


def test_repeats_of_an_item_add_nothing_once_grouped():
    cells = np.random.default_rng(0).random((150, 20)) < np.linspace(0.25, 0.5, 20)
    repeated = cells.repeat(4, axis=0)
    plain, grouped, fooled = one(cells), one(repeated, np.arange(600) // 4), one(repeated)
    assert grouped.luck.item() == pytest.approx(plain.luck.item(), abs=0.001)
    assert grouped.error_low.item() == pytest.approx(plain.error_low.item(), abs=0.002)
    assert grouped.error_high >= plain.error_high > fooled.error_high + 0.03
    assert grouped.tied.sum() > fooled.tied.sum()


@pytest.mark.parametrize(
    "rates", [[0.5] * 40, [0.3], [0.2] + [0.38] * 300, [0.02] * 30], ids=lambda r: str(r[-1])
)
def test_the_range_holds_the_truth(rates):
    rng, rates, n_covered, n_tied = np.random.default_rng(0), np.array(rates), 0, 0
    for seed in range(100):
        result = one(rng.random((120, len(rates))) < rates, partitions=256, seed=seed)
        low, high = result.error_low.item(), result.error_high.item()
        n_covered += low <= rates[result.winner.item()] <= high
        n_tied += result.tied.values[0]
        assert high - low < 0.4
    assert min(n_covered, n_tied) >= 92


def test_a_clear_winner_has_no_luck():
    result = one(np.arange(200)[:, None] < [10, 150, 150])
    assert (result.luck, result.expected_error_se, result.expected_error) == (0, 0, 0.05)
    assert result.win_share.values.tolist() == [1, 0, 0]
    assert result.tied.values.tolist() == [True, False, False]


def test_neither_order_nor_copies_of_columns_matter():
    rng = np.random.default_rng(0)
    cells = rng.random((30, 12)) < 0.4
    cells[:, 7] = rng.permutation(cells[:, cells.sum(axis=0).argmin()])  # a tie at the top
    table = pd.DataFrame(cells, columns=list("abcdefghijkl"))
    result = one(table, details=True)
    shuffled = one(table.iloc[:, ::-1], details=True)
    xr.testing.assert_identical(shuffled.sel(classifier=result.classifier), result)
    doubled = one(table.assign(z=table["h"]), details=True)
    for name in ("winner", "expected_error", "error_high", "bbc_error", "luck_by_models"):
        assert np.array_equal(doubled[name], result[name])
    halves = doubled.win_share.sel(classifier=["h", "z"])
    assert halves.values.tolist() == [result.win_share.sel(classifier="h").item() / 2] * 2


@pytest.mark.parametrize("groups", [None, np.arange(257) ** 2 // 3000])
def test_results_are_the_same_everywhere(groups, cluster, tmp_path):
    x = np.random.default_rng(0).normal(size=(257, 2))
    errors = dscomb.families.stumps(x[:, :1], x.sum(axis=1) > 0)
    assert errors.bits.flip_chunks
    options = {"partitions": 1100, "details": groups is None}
    expected = report(errors, groups, **options)
    cells = pd.DataFrame(errors.to_numpy(), columns=errors.classifiers)
    ErrorMatrix.from_errors(cells, "stumps").rechunk(100).to_zarr(tmp_path / "errors")
    with dask.config.set({"dscomb.memory": "200kB"}):
        xr.testing.assert_identical(report(errors.rechunk(70), groups, **options), expected)
    with Client(cluster):
        found = report(dscomb.open_zarr(tmp_path / "errors"), groups, **options)
    xr.testing.assert_identical(found, expected)


def test_curves_and_tie_rules_agree_with_enumeration():
    cells = np.random.default_rng(4).random((10, 5)) < 0.4
    result, errors = one(cells, details=True), ErrorMatrix.from_errors(cells)
    assert result.n_models.values.tolist() == [1, 2, 4, 5]
    for size, luck, error in zip(
        result.n_models.values, result.luck_by_models, result.luck_by_models_se, strict=True
    ):
        subsets = combinations(range(5), size)
        truth = np.mean([true_luck(cells[:, list(subset)], 5)[0] for subset in subsets])
        assert abs(luck - truth) <= 4 * error + 1e-12 < 0.03
    truths = [true_luck(cells, l)[0] for l in range(1, 9)]
    assert (abs(result.luck_by_train_size - truths) <= 4 * result.luck_by_train_size_se).all()
    for learner in ("pessimistic", "optimistic"):
        truth = dscomb.exact(errors, learner=learner).CCV.item()
        assert result[f"{learner}_error"].item() == pytest.approx(truth, abs=0.007)


@pytest.mark.parametrize("size", [1, 3])
def test_the_bootstrap_agrees_with_a_plain_one(size, monkeypatch):
    monkeypatch.setattr(bootstrap, "_SLICE_ROWS", 7)
    cells = np.random.default_rng(1).random((90, 25)) < np.linspace(0.3, 0.45, 25)
    errors = ErrorMatrix.from_errors(cells).rechunk(11).with_groups(np.arange(90) // size)
    scheme = errors.scheme if size > 1 else None
    [records] = compute([bootstrap.plan_bootstrap(errors.bits, scheme, 5)], "")
    for number, record in enumerate(records):
        rng, n = np.random.default_rng([5, 90, number]), 90 // size
        counts = np.bincount(rng.integers(n, size=n), minlength=n).repeat(size)
        totals = counts @ cells
        assert record in cells[counts == 0][:, totals == totals.min()].mean(axis=0)
    result = report(errors if scheme else errors.with_groups(None), details=True, seed=5)
    assert result.bbc_error.item() == records.mean()
    monkeypatch.setattr(bootstrap, "_MOST_STEPS", 0)
    result = report(errors, details=True)
    assert math.isnan(result.bbc_error.item())
    assert "is left out" in dscomb.report_text(result, width=999)


def test_several_datasets_keep_their_own_models(cells):
    tables = {
        "first": pd.DataFrame(cells[:, :3], columns=["a", "b", "a"]),
        "second": pd.DataFrame(cells[:8, 3:5], columns=["c", "b"]),
        "third": pd.DataFrame(cells[:, 5:6]),
    }
    matrices = {name: ErrorMatrix.from_errors(table, name) for name, table in tables.items()}
    groups = {"first": np.arange(70) // 2, "second": None, "third": None}
    result = report(matrices, groups, details=True)
    assert result.classifier.values.tolist() == ["a", "b", "a #2", "c", "0"]
    assert result.win_share.notnull().sum("classifier").values.tolist() == [3, 2, 1]
    for name in ("first", "second"):
        alone = report(matrices[name], groups[name], details=True)
        xr.testing.assert_identical(result.sel({dim: alone[dim] for dim in alone.dims}), alone)
    assert dscomb.report_text(result).count("What this does not cover") == 3


def test_uneven_or_few_groups_are_warned_of(matrix):
    for labels, message in [
        (np.maximum(np.arange(70), 30), "One of the 40 groups holds 31 of the 70"),
        (np.arange(70) % 5, "only 5 groups"),
    ]:
        with pytest.warns(dscomb.GroupWarning, match=message):
            assert message in report(matrix, labels).notes.item()
    assert report(matrix, np.arange(70) % 14).notes.item() == ""


def test_bad_arguments_are_refused(matrix, cells):
    for call, message in [
        (lambda: report(cells), "from_correct"),
        (lambda: report({"a": matrix, "b": matrix.take([0])}), "'b': One object"),
        (lambda: report(matrix, partitions=10**9), "limit"),
        (lambda: report(matrix, {"other": None}), "nothing for dataset 'toy'"),
        (lambda: dscomb.report_text(dscomb.estimate(matrix)), r"`dscomb\.report` returns"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_scores_need_a_threshold():
    scores = pd.DataFrame({"a": [0.2, 0.5], "b": [3, 0.49]}, index=["x", "y"])
    with pytest.raises(ValueError, match=r"row 'x', column 'a' is 0\.2.*`threshold`"):
        ErrorMatrix.from_errors(scores)
    reached = [[False, True], [True, False]]
    assert ErrorMatrix.from_errors(scores, threshold=0.5).to_numpy().tolist() == reached
    assert (~ErrorMatrix.from_correct(scores, threshold=0.5).to_numpy()).tolist() == reached
    for bad in (np.nan, "high", None):
        with pytest.raises(ValueError, match="row 'y', column 'c'"):
            ErrorMatrix.from_correct(scores.assign(c=[1, bad]), threshold=0.5)
