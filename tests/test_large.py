"""Shortcuts, streaming within a budget, and the limits."""

import tracemalloc
from contextlib import contextmanager

import dask
import dask.array as da
import naive
import numpy as np
import pytest
import xarray as xr

from dscomb import ErrorMatrix, Partitions, bound, compare, estimate, families, open_zarr, sc_graph
from dscomb.data.arguments import MAX_CLASSIFIERS, MAX_OBJECTS, MAX_PARTITIONS
from dscomb.data.rows import HeldRows, MadeRows, hold
from dscomb.data.tasks import compute
from dscomb.kernels import bits
from dscomb.kernels.flips import Flips
from dscomb.methods import candidates, packed_graph
from dscomb.methods.graph_parts import Vertices
from dscomb.methods.selection import Job, no_picks, pick
from dscomb.results.cell_law import CellLaw, add_laws
from dscomb.results.law import Statistic


def tuned(L, D, seed=0):
    """Near copies of one classifier, of all qualities, with unrelated and repeated ones between."""
    rng = np.random.default_rng(seed)
    rates = rng.choice([0.0003, 0.002, 0.1, 0.9], D, p=[0.3, 0.4, 0.2, 0.1]).astype("f4")
    cells = (rng.random((L, 1)) < 0.1) ^ (rng.random((L, D), "f4") < rates)
    cells[:, rng.integers(D, size=D // 10)] = cells[:, rng.integers(D, size=D // 10)]
    return cells


def outcomes(cells, masks, learner):
    """The mean (overfitting, test error rate) of the picks, by a matrix product."""
    L, m, l = len(cells), cells.sum(axis=0), masks.sum(axis=1, keepdims=True)
    s = (masks.astype("f4") @ cells.astype("f4")).astype(int)
    score = s * L - m * l if learner == "discrepancy" else s
    picked = (score * (L + 1) + (m if learner == "optimistic" else -m)).argmin(axis=1)
    m, s, l = m[picked], s[np.arange(len(s)), picked], l.ravel()
    return ((m - s) / (L - l) - s / l).mean(), ((m - s) / (L - l)).mean()


@pytest.mark.parametrize(("L", "D", "N"), [(1500, 400, 700), (9000, 2700, 600), (5000, 700, 9)])
def test_shortcuts_change_no_pick(each_kernel, monkeypatch, L, D, N):
    cells, sizes = tuned(L, D), np.resize([L // 2, L * 9 // 10], (N, 1))
    masks = np.random.default_rng(0).permuted(np.arange(L) < sizes, axis=1)
    errors, partitions = ErrorMatrix.from_errors(cells), Partitions.from_masks(masks)
    ready = candidates.prepare(bits.pack(cells.T), Job("discrepancy", 0, L, 600, L // 2, False))
    assert [type(part.rows).__name__ for part in ready] == ["Differences", "Layout"]
    lottery = estimate(errors, partitions=partitions, learner="random")
    for most_differences in (candidates._MOST_DIFFERENCES, -1):
        monkeypatch.setattr(candidates, "_MOST_DIFFERENCES", most_differences)
        for learner in ("pessimistic", "optimistic", "discrepancy"):
            result = estimate(errors, partitions=partitions, learner=learner)
            expected = outcomes(cells, masks, learner)
            assert (result.EOF.item(), result.CCV.item()) == pytest.approx(expected, rel=1e-12)
    in_runs = estimate(errors.rechunk(200), partitions=partitions, learner="random")
    xr.testing.assert_identical(lottery, in_runs)


@contextmanager
def at_most(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_a_store_larger_than_the_budget_streams(tmp_path):
    rng, L, D = np.random.default_rng(0), 16_384, 16_000
    words = rng.integers(0, 2**64, (D, L // 64), np.uint64)
    words[9000], words[15_000], words[100] = words[5], words[5], words[5] & words[6]
    words[12_000] = words[7]
    words[12_000, 3] ^= np.uint64(4)
    held = ErrorMatrix(HeldRows(words, L))
    held.rechunk(200).to_zarr(tmp_path / "store")

    def run(errors):
        return [
            estimate(errors, partitions=600),
            bound(errors, method=["vc", "sc"]),
            sc_graph(errors),
            compare(errors, draws=1, partitions=20, methods="mc"),
        ]

    expected = run(held)
    assert (expected[2].sizes["classifier"], expected[2].sizes["edge"]) == (D - 2, 1)
    assert np.count_nonzero(expected[2].inferiority) == 3
    with dask.config.set({"dscomb.memory": "12MB", "num_workers": 2}), at_most(words.nbytes / 2):
        found = run(open_zarr(tmp_path / "store"))
    for pair in zip(found, expected, strict=True):
        xr.testing.assert_identical(*pair)


def test_stumps_are_never_unpacked(tmp_path):
    rng, L = np.random.default_rng(0), 60_000
    x = rng.normal(size=(L, 1))
    labels = x[:, 0] + rng.normal(size=L) > 0
    options = {"draws": 1, "partitions": 100, "eps": 0.01}
    compare(families.stumps(x[:500], labels[:500]), **options)  # compiling takes memory too
    with dask.config.set(num_workers=2), at_most(L * L // 40):  # a tenth of the packed matrix
        families.stumps(x, labels).to_zarr(tmp_path / "store")
        result = compare(open_zarr(tmp_path / "store"), **options)
    assert np.all(np.diff(result.epsilon.sel(approach=["mc", "sc", "uc", "vc"]), axis=1) >= 0)


def test_columns_with_equal_fingerprints_are_told_apart(monkeypatch):
    cells = tuned(300, 90)
    expected = sc_graph(ErrorMatrix.from_errors(cells))

    def colliding(words):
        twins, fingerprints = bits.merge_equal(words)
        return twins, fingerprints % np.uint64(3)

    monkeypatch.setattr(packed_graph, "merge_equal", colliding)
    xr.testing.assert_identical(sc_graph(ErrorMatrix.from_errors(cells).rechunk(11)), expected)
    assert expected.sizes["classifier"] == len(naive.vectors(cells)) < 90


def test_a_graph_of_more_classifiers_than_the_cache_holds():
    # All even patterns on 14 groups of objects: no edges, so all are roots, and many are nested.
    patterns = np.flatnonzero(np.bitwise_count(np.arange(2**14)) % 2 == 0)[1:]
    cells = np.repeat(patterns >> np.arange(14)[:, None] & 1, 40, axis=0)
    cells = np.hstack([cells, cells[:, :1200] | (np.arange(560)[:, None] == 559)])
    for errors in (ErrorMatrix.from_errors(cells), ErrorMatrix.from_errors(cells).rechunk(7000)):
        graph = sc_graph(errors)
        rows = cells.T[graph.column].astype("f4")
        below = rows @ rows.T == rows.sum(axis=1)
        assert np.array_equal(graph.inferiority, (rows * (below @ (1 - rows) > 0)).sum(axis=1))


@pytest.mark.parametrize("l", [1, MAX_OBJECTS // 2, MAX_OBJECTS // 3, MAX_OBJECTS - 1])
@pytest.mark.parametrize("encoding", ["packed", "flips"])
def test_counts_and_keys_at_the_most_objects(each_kernel, encoding, l):
    L = MAX_OBJECTS
    # Classifier i errs on the first m[i] objects; train is the first l objects, or the last.
    m = np.array([L, L - 1, L // 2 + 1, L // 3, 2, 1])
    rows = HeldRows(bits.pack(np.array([np.arange(L, dtype="i4") < n for n in m])), L)
    if encoding == "flips":
        flips = Flips(bits.all_ones(L)[0], L - m, np.arange(L - 1, 0, -1, dtype="i4"))
        rows = MadeRows(hold(flips), len(m), L, flip_chunks=[(len(m), L)])
    first = np.arange(L, dtype="i4") < l
    partitions = Partitions.from_masks([first, first[::-1]])
    cells = [[(n, min(n, l)) for n in m.tolist()], [(n, max(0, n - L + l)) for n in m.tolist()]]
    for learner, rank in {
        "pessimistic": lambda cell: (cell[1], -cell[0]),
        "discrepancy": lambda cell: (cell[1] * L - cell[0] * l, -cell[0]),
    }.items():
        picks = [naive.outcome(L, l, *min(side, key=rank)) for side in cells]
        result = estimate(ErrorMatrix(rows), partitions=partitions, learner=learner, eps=0)
        expected = np.array(picks, float).mean(axis=0)
        assert (result.EOF.item(), result.CCV.item()) == pytest.approx(expected, rel=1e-12)


def test_the_sparse_kernel_and_the_graph_at_the_most_objects():
    L, D = MAX_OBJECTS, 60
    words = bits.all_ones(L).repeat(D, axis=0)
    words[:, -1] >>= np.arange(D, dtype=np.uint64)  # a chain, down from errors everywhere
    [ready] = candidates.prepare(words, job := Job("optimistic", 0, L, 10**6, L // 2, True))
    assert type(ready.rows).__name__ == "Differences"
    masks = bits.all_ones(L) ^ bits.pack(np.arange(L, dtype="i4")[None] == 0)
    picks = pick(job, ready, masks, 0, no_picks(job, masks))
    assert (picks.errors.item(), picks.train_errors.item()) == (L - D + 1, L - D)
    flips = Flips(words[0], np.arange(D), np.arange(L - 1, L - D, -1, dtype="i4"))
    for rows in (HeldRows(words, L), MadeRows(hold(flips), D, L, flip_chunks=[(D, D)])):
        graph = sc_graph(ErrorMatrix(rows))
        assert graph.errors.values.tolist() == list(range(L, L - D, -1))
        assert graph.inferiority.values.tolist() == list(range(D - 1, -1, -1))
        assert graph.edge_object.values.tolist() == list(range(L - 1, L - D, -1))


def test_tallies_at_the_most_partitions():
    L = MAX_OBJECTS
    law = CellLaw.count(L, L - 1, np.array([L, L - 1], np.int32), np.array([L - 1] * 2, np.int32))
    [(cells, counts)] = law.tables.values()
    many = CellLaw(L, {L - 1: (cells, counts * (MAX_PARTITIONS // 4))})
    marginal = add_laws(many, many).marginals()[Statistic.TEST_ERROR]
    assert marginal.values.tolist() == [0, 1]
    assert marginal.counts_above.tolist() == [MAX_PARTITIONS, MAX_PARTITIONS // 2, 0]
    read = Partitions.random(200, count=MAX_PARTITIONS).bits.block
    masks = compute([read(start, start + 1) for start in (5, 5 + 2**32, MAX_PARTITIONS - 1)], "")
    assert len({mask.tobytes() for mask in masks}) == 3


def test_copies_at_the_most_classifiers():
    column = np.array([MAX_CLASSIFIERS - 2, MAX_CLASSIFIERS - 1])
    vertices = Vertices.merge(
        np.arange(3), np.array([0, 0, 2]), np.append(0, column), MAX_CLASSIFIERS
    )
    assert vertices.copies.tolist() == [MAX_CLASSIFIERS - 1, 1]
    assert vertices.columns.tolist() == [0, MAX_CLASSIFIERS - 1]
    with pytest.raises(ValueError, match="past the limits"):
        ErrorMatrix.from_errors(da.zeros((2, MAX_CLASSIFIERS + 1), dtype=bool, chunks=-1))


def test_work_that_cannot_fit_is_refused():
    huge = ErrorMatrix.from_errors(da.zeros((2**20, 2**26), dtype=bool, chunks=-1))
    for work in (estimate, bound, ErrorMatrix.to_numpy):
        with pytest.raises(ValueError, match="GB of memory"):
            work(huge)
    tall = ErrorMatrix(HeldRows(bits.all_ones(MAX_OBJECTS), MAX_OBJECTS))
    with dask.config.set(num_workers=10**5), pytest.raises(ValueError, match="threads needs about"):
        estimate(tall, partitions=10**8)


@pytest.mark.parametrize("setting", ["much", 0, "-1GB", [1]])
def test_a_bad_budget_is_named(matrix, setting):
    with dask.config.set({"dscomb.memory": setting}), pytest.raises(ValueError, match="setting"):
        estimate(matrix)
