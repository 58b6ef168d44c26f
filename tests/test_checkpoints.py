"""A run that is cut off anywhere resumes to the identical result, and repeats little."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import dscomb
from dscomb import ErrorMatrix, Partitions, bound, compare, estimate, families, open_zarr
from dscomb.data import record_files, tasks
from dscomb.data.places import as_place
from dscomb.kernels.lanes import BIT_LANES
from dscomb.methods import flips_graph, packed_graph, picking, tiling
from dscomb.results import measures, term_law

STORES = Path(__file__).parent / "stores"
HEAVY_STEPS = {
    picking: ["_tile"],
    packed_graph: ["_summarise", "_find_twins", "_edges", "_inferiority"],
    flips_graph: ["_relate", "_inferiority"],
    measures: ["_measure", "_tails", "_mean", "_quantile", "_layer_sums"],
}


class CutOffError(Exception):
    pass


class Work:
    """Counts the heavy steps, and can fail in place of one."""

    def __init__(self, monkeypatch):
        self.reset()
        self._is_inside = False
        for module, names in HEAVY_STEPS.items():
            for name in names:
                monkeypatch.setattr(module, name, partial(self._step, name, getattr(module, name)))

    def reset(self, allowed=np.inf):
        self.steps, self.partitions, self._allowed = 0, 0, allowed

    def _step(self, name, step, *arguments):
        if self._is_inside:
            return step(*arguments)
        if self.steps >= self._allowed:
            raise CutOffError
        self.steps += 1
        self.partitions += len(arguments[1]) if name == "_tile" else 0
        self._is_inside = True
        value, self._is_inside = step(*arguments), False
        return value


@pytest.fixture
def work(monkeypatch):
    """With small tiles, rounds and parts of sums, so that small jobs have many."""
    monkeypatch.setattr(tiling, "_LEAST_CELLS", 1)
    monkeypatch.setattr(tiling, "_MAKING_ROWS", 0)
    monkeypatch.setattr(tiling, "_PARTITION_CELLS", 1)
    monkeypatch.setattr(tasks, "_LEAST_ROUND", 5)
    monkeypatch.setattr(tasks, "_TILES_A_THREAD", 1)
    monkeypatch.setattr(term_law, "_PART_WORK", 40)
    with dask.config.set(scheduler="synchronous"):
        yield Work(monkeypatch)


def chains(L=700):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(L, 1))
    return families.stumps(x, x[:, 0] + rng.normal(size=L) > 0)


def packed(errors):
    return ErrorMatrix.from_errors(errors.to_numpy(), errors.name)


def files(checkpoint):
    return sorted(path for path in checkpoint.glob("*/*") if path.name != "about.txt")


def kinds(checkpoint):
    return sorted(path.name.split("-")[0] for path in files(checkpoint))


JOBS = {
    "shared": lambda: partial(estimate, chains(), partitions=12 * BIT_LANES + 7, learner="random"),
    "streamed": lambda: partial(
        estimate, packed(chains()).rechunk(300), partitions=Partitions.random(700).rechunk(4000)
    ),
    "precise": lambda: partial(estimate, chains(), partitions=BIT_LANES, precision=0.035),
    "packed": lambda: partial(bound, packed(chains()).rechunk(400), eta=0.1, by_layer=True),
    "flips": lambda: partial(bound, chains().rechunk(400), method=["uc", "sc"], eps=[0, 0.1]),
    "compare": lambda: partial(
        compare, chains(300).rechunk(400), methods=["mc", "sc"], draws=2, partitions=600, eta=0.1
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_run_that_is_cut_off_again_and_again_ends_the_same(work, tmp_path, name):
    job = JOBS[name]()
    expected = job()
    total, spent, result, cuts = work.steps, 0, None, 0
    while result is None:
        work.reset(allowed=max(total // 7, 1))
        with suppress(CutOffError):
            result = job(checkpoint=tmp_path)
        spent, cuts = spent + work.steps, cuts + (result is None)
        assert cuts < 20, "no progress"
    xr.testing.assert_identical(result, expected)
    assert cuts >= 2
    assert spent == total
    assert set(kinds(tmp_path)) <= {"total", "law", "outcomes", "measures"}
    work.reset(allowed=0)
    xr.testing.assert_identical(job(checkpoint=tmp_path), expected)


def test_more_partitions_count_only_the_new_ones(work, tmp_path, noisy_stumps):
    for count, new in [(1000, 1000), (7777, 6777), (1000, 0), (3000, 2000), (9000, 1223)]:
        expected = estimate(noisy_stumps, partitions=count, learner="random")
        work.reset()
        found = estimate(noisy_stumps, partitions=count, learner="random", checkpoint=tmp_path)
        assert work.partitions == new
        xr.testing.assert_identical(found, expected)


def test_compare_extends_its_partitions_and_draws(work, tmp_path, matrix):
    compare(matrix, draws=2, partitions=500, checkpoint=tmp_path)
    work.reset()
    found = compare(matrix, draws=3, partitions=800, checkpoint=tmp_path)
    assert work.partitions == 3 + (1 + 2 * 2) * 300 + 2 * 800
    xr.testing.assert_identical(found, compare(matrix, draws=3, partitions=800))


def test_a_run_resumes_with_other_tiles(work, tmp_path, noisy_stumps):
    drawn = Partitions.random(131, count=5000)
    work.reset(allowed=7)
    with pytest.raises(CutOffError):
        estimate(noisy_stumps, partitions=drawn.rechunk(130), checkpoint=tmp_path)
    assert len(files(tmp_path)) == 3  # a round of five batches as one, and two more
    work.reset()
    found = estimate(noisy_stumps, partitions=drawn.rechunk(77), checkpoint=tmp_path)
    assert work.partitions == 5000 - 7 * 130
    xr.testing.assert_identical(found, estimate(noisy_stumps, partitions=drawn))


def test_no_other_call_is_served_wrongly(tmp_path, cells):
    changed, x = cells.copy(), np.arange(600.0)[:, None]
    changed[69, 8] ^= True
    errors, store = ErrorMatrix.from_errors(cells), tmp_path / "matrix.zarr"
    masks = Partitions.random(70, count=200, seed=9).to_numpy()

    def stored(cells):
        ErrorMatrix.from_errors(cells).to_zarr(store, overwrite=True)
        return open_zarr(store)

    matrices = [
        lambda: errors,
        lambda: ErrorMatrix.from_errors(changed),
        lambda: ErrorMatrix.from_errors(np.vstack([cells, np.zeros(9, bool)])),  # the same words
        lambda: ErrorMatrix.from_errors(da.from_array(~cells, chunks=30)),
        lambda: errors.take(slice(40)),
        lambda: errors.take(slice(1, 41)),
        lambda: stored(cells[::-1]),
        lambda: stored(changed[::-1]),
        lambda: families.stumps(x, x[:, 0] % 3 == 0),
        lambda: families.stumps(x * 7 % 600, x[:, 0] % 3 == 0),
    ]
    either = [{}, {"train_size": 20}, {"eps": 0.1}, {"eps": 0.2}, {"eta": 0.3}]
    options = {
        estimate: [
            {"seed": 1},
            *({"learner": name} for name in ("optimistic", "random", "discrepancy")),
            {"partitions": Partitions.from_masks(masks)},
            {"partitions": Partitions.from_masks(~masks)},
            {"partitions": Partitions.from_masks(masks), "learner": "random"},
            {"partitions": Partitions.from_masks(masks), "learner": "random", "seed": 1},
            {"partitions": 300, "precision": 0.05, "eps": 0.5},
            {"partitions": 300, "eps": 0.5},
        ],
        bound: [{"method": "vc"}, {"method": "uc"}, {"by_layer": True}],
        partial(compare, draws=1, partitions=50): [{"seed": 1}, {"draws": 2}],
    }
    for method, own in options.items():
        calls = [(make, {}) for make in matrices] + [(matrices[0], o) for o in either + own]
        for make, chosen in calls:
            call = partial(method, make(), **chosen)
            xr.testing.assert_identical(call(checkpoint=tmp_path / "saved"), call())


def test_the_key_is_the_content_and_not_the_name_or_the_place(work, tmp_path, matrix, cells):
    estimate(matrix, checkpoint=tmp_path / "saved")
    matrix.to_zarr(tmp_path / "stored")
    lazy = ErrorMatrix.from_errors(da.from_array(cells, chunks=(30, 2)))
    work.reset(allowed=0)
    again = estimate(
        {"stored": open_zarr(tmp_path / "stored"), "lazy": lazy, "cut": matrix.rechunk(2)},
        checkpoint=tmp_path / "saved",
    )
    assert list(again.dataset) == ["stored", "lazy", "cut"]


def test_equal_datasets_in_one_call_share_their_records(work, tmp_path, matrix):
    call = partial(compare, {"a": matrix, "b": matrix}, draws=1, partitions=7 * BIT_LANES)
    xr.testing.assert_identical(call(checkpoint=tmp_path), call())


@pytest.mark.parametrize("damage", ["emptied", "truncated", "flipped", "swapped"])
def test_damaged_records_are_computed_again(tmp_path, matrix, damage):
    call = partial(compare, matrix, methods=["mc", "sc"], draws=1, checkpoint=tmp_path)
    expected = call()
    contents = [path.read_bytes() for path in files(tmp_path)]
    for path, data, other in zip(
        files(tmp_path), contents, np.roll(np.array(contents, object), 1), strict=True
    ):
        flipped = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
        path.write_bytes(
            {"emptied": b"", "truncated": data[:-1], "flipped": flipped}.get(damage, other)
        )
    xr.testing.assert_identical(call(), expected)


def test_records_that_vanish_during_a_run_are_computed_again(tmp_path, matrix):
    expected = estimate(matrix, checkpoint=tmp_path)
    doomed = files(tmp_path)
    with dscomb.progress(lambda *_: doomed and doomed.pop().unlink()):
        xr.testing.assert_identical(estimate(matrix, checkpoint=tmp_path), expected)
    assert not doomed


def test_other_data_is_left_alone(tmp_path, matrix):
    (tmp_path / "notes.txt").write_text("mine")
    matrix.to_zarr(tmp_path / "matrix.zarr")
    for taken in ("notes.txt", "matrix.zarr"):
        with pytest.raises(ValueError, match=f"{taken} holds other data"):
            estimate(matrix, checkpoint=tmp_path / taken)
    with pytest.raises(OSError, match=r"Cannot write .*notes\.txt"):
        estimate(matrix, checkpoint=tmp_path / "notes.txt" / "below")
    for bad in (True, ""):
        with pytest.raises(ValueError, match="path"):
            estimate(matrix, checkpoint=bad)
    estimate(matrix, checkpoint=tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_checkpoint_of_format_version_1_is_still_used(work, tmp_path):
    shutil.copytree(STORES / "checkpoint-1", tmp_path, dirs_exist_ok=True)
    errors = ErrorMatrix.from_errors(np.arange(70)[:, None] % [2, 3, 5] == 0)
    call = partial(compare, errors, methods=["mc", "sc"], draws=1, partitions=100, eps=0.1)
    expected = call()
    work.reset(allowed=0)
    xr.testing.assert_allclose(call(checkpoint=tmp_path), expected, rtol=1e-12)


arrays = st.builds(
    lambda values, dtype: np.array(values, dtype),
    st.lists(st.integers(0, 99), max_size=5),
    st.sampled_from([np.int32, np.uint64, float]),
)
values = st.recursive(
    arrays | st.integers(-(2**63), 2**63) | st.floats(),
    lambda inner: st.tuples(inner, inner) | st.dictionaries(st.integers(0, 9) | st.text(), inner),
    max_leaves=6,
)


@given(values, st.data())
def test_a_record_comes_back_or_is_known_to_be_damaged(tmp_path, value, data):
    place = as_place(tmp_path / "record")
    record_files.save(place, lambda: value)
    assert repr(record_files.load(place, None)) == repr(value)
    content = bytearray(place.read())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    place.write(content[: data.draw(st.integers(0, len(content)))])
    with pytest.raises(record_files.LostRecordError):
        record_files.load(place, None)
