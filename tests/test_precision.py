import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

from dscomb import ErrorMatrix, Partitions, estimate, exact
from dscomb.methods.precision import plan_looks


def clopper_pearson(n, risk):
    hits = np.arange(n + 1)
    low = np.nan_to_num(beta.ppf(risk / 2, hits, n - hits + 1), nan=0)
    return low, np.nan_to_num(beta.isf(risk / 2, hits + 1, n - hits), nan=1)


def widths(result):
    return result.Q_high - result.Q_low


@given(st.integers(1, 3000), st.floats(0.02, 0.9))
def test_the_looks_share_five_percent_and_the_last_is_enough(least, precision):
    counts, risks = zip(*plan_looks(least, precision), strict=True)
    assert sum(risks) == pytest.approx(0.05)
    assert least <= counts[0]
    assert list(counts) == sorted(set(counts))
    low, high = clopper_pearson(counts[-1], risks[-1])
    assert (high - low).max() <= precision + 1e-12


@pytest.mark.parametrize("precision", [0.03, 0.1])
def test_the_interval_at_the_stop_covers_every_probability(precision):
    """Exactly, by following the number of hits from look to look."""
    looks = [(n, *clopper_pearson(n, risk)) for n, risk in plan_looks(10, precision)]
    assert len(looks) > 2
    for q in np.geomspace(1e-4, 0.5, 150):
        running, covered = np.ones(1), 0
        for n, low, high in looks:
            more = n + 1 - len(running)
            running = np.convolve(running, binom.pmf(np.arange(more + 1), more, q))
            stops = high - low <= precision
            covered += running[stops & (low <= q) & (q <= high)].sum()
            running[stops] = 0
        assert running.sum() == 0
        assert covered >= 0.95


def test_it_stops_at_the_first_look_that_is_narrow_enough(matrix):
    looks = plan_looks(100, 0.01)
    for eps, is_early in [(0.35, True), (0.1, False)]:
        result = estimate(matrix, eps=eps, partitions=100, precision=0.01)
        assert result.attrs["precision"] == "0.01"
        for n, risk in looks:
            plain = estimate(matrix, eps=eps, partitions=n)
            low, high = (end[round(plain.Q.item() * n)] for end in clopper_pearson(n, risk))
            if high - low <= 0.01:
                break
        assert (int(result.partitions), n < looks[-1][0]) == (n, is_early)
        assert [result.Q_low.item(), result.Q_high.item()] == pytest.approx([low, high])
        xr.testing.assert_equal(result[["Q", "R", "CCV"]], plain[["Q", "R", "CCV"]])
        assert result.CCV_high > plain.CCV_high  # every interval allows for the stopping


def test_every_dataset_and_threshold_is_narrow_and_near_the_truth(cells):
    errors = {"a": ErrorMatrix.from_errors(cells[:14]), "b": ErrorMatrix.from_errors(cells[20:36])}
    result = estimate(errors, precision=0.004)
    assert 0.003 < widths(result).max() <= 0.004
    assert abs(result.Q.values - exact(errors).Q.values).max() < 0.004


def test_enough_partitions_give_the_plain_result(matrix):
    xr.testing.assert_equal(estimate(matrix, precision=0.05), estimate(matrix))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 0}, "between 0 and 1"),
        ({"precision": 1}, "between 0 and 1"),
        ({"precision": float("nan")}, "finite"),
        ({"precision": "tight"}, "finite"),
        ({"precision": 0.1, "partitions": Partitions.random(70)}, "must be a count"),
        ({"precision": 1e-12}, "out of reach"),
        ({"precision": 1e-8}, "out of reach.* at eps = "),
    ],
)
def test_bad_precision_is_refused(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        estimate(matrix, **options)
