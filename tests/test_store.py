import json
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from sklearn.model_selection import KFold

from dscomb import ErrorMatrix, Partitions, estimate, families, open_zarr, sc_graph

STORES = Path(__file__).parent / "stores"


@pytest.fixture
def store(tmp_path, cells):
    cells[:, 4:8] = False  # a whole chunk of zeros, which Zarr would rather not write
    table = pd.DataFrame(cells, np.arange(70) * 3, [f"модель {i}" for i in range(9)])
    ErrorMatrix.from_errors(table, "stored").rechunk(4).to_zarr(tmp_path / "matrix.zarr")
    return tmp_path / "matrix.zarr"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_matrix_comes_back_whole(store, cells):
    errors = open_zarr(store)
    assert np.array_equal(errors.to_numpy(), cells)
    assert np.array_equal(errors.rechunk(3).to_numpy(), cells)
    assert (errors.name, errors.objects[-1], errors.classifiers[-1]) == ("stored", 207, "модель 8")
    assert [path.name for path in store.parent.iterdir()] == [store.name]


def test_partitions_come_back_whole(tmp_path):
    partitions = Partitions.from_cv(KFold(4), range(70)).rechunk(3)
    partitions.to_zarr(tmp_path)  # an empty folder is free
    assert np.array_equal(open_zarr(tmp_path).to_numpy(), partitions.to_numpy())
    assert open_zarr(tmp_path).train_sizes == {52: 2, 53: 2}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stores_of_every_format_version_open(version):
    folder = STORES / f"version-{version}"
    errors, partitions = open_zarr(folder / "errors.zarr"), open_zarr(folder / "partitions.zarr")
    assert np.array_equal(errors.to_numpy(), np.arange(70)[:, None] % [2, 3, 5] == 0)
    assert (errors.name, errors.objects[1], errors.classifiers[2]) == ("multiples", 101, "five")
    assert np.array_equal(partitions.to_numpy(), np.arange(70) < [[10], [66]])
    assert partitions.train_sizes == {10: 1, 66: 1}


def test_flips_of_format_version_2_open():
    x = np.arange(200) * 7 % 200
    expected = (x[:, None] > np.arange(-1, 200)) != (x % 3 == 0)[:, None]
    errors = open_zarr(STORES / "version-2" / "flips.zarr")
    assert errors.bits.flip_chunks
    assert np.array_equal(errors.to_numpy(), expected)


@pytest.fixture
def flips():
    rng = np.random.default_rng(0)
    return families.stumps(rng.normal(size=(700, 2)).round(2), rng.random(700) < 0.5).rechunk(300)


def test_flips_stay_flips(tmp_path, flips):
    for name, errors in {"whole": flips, "taken": flips.take([5, 5, 699, 0])}.items():
        errors.to_zarr(tmp_path / name)
        stored = open_zarr(tmp_path / name)
        assert not (tmp_path / name / "words").exists()
        assert len(stored.bits.flip_chunks) > 1
        assert np.array_equal(stored.rechunk(77).to_numpy(), errors.to_numpy())
        xr.testing.assert_identical(sc_graph(stored), sc_graph(errors))
        xr.testing.assert_identical(estimate(stored), estimate(errors))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-5]),
    "flipped": flip_a_bit,
}
PARTS = ["words/c/0/0", "words/c/1/0", "words/c/2/0", "classifiers/c/0", "objects/c/0", "zarr.json"]


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_an_error_that_names_the_store(store, part, damage):
    DAMAGE[damage](store / part)
    with pytest.raises(OSError, match=r"matrix\.zarr"):
        estimate(open_zarr(store))


@pytest.mark.parametrize("part", ["flips/0/c/0", "flips/2/c/0", "flips/0/zarr.json"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_flips_are_an_error(tmp_path, flips, part, damage):
    flips.to_zarr(tmp_path / "flips.zarr")
    DAMAGE[damage](tmp_path / "flips.zarr" / part)
    with pytest.raises(OSError, match=r"flips\.zarr"):
        estimate(open_zarr(tmp_path / "flips.zarr"))


def test_the_metadata_of_later_flips_serves_only_other_readers(tmp_path, flips):
    flips.to_zarr(tmp_path)
    assert zarr.open_group(tmp_path, mode="r")["flips/1"][:].any()
    (tmp_path / "flips/1/zarr.json").unlink()
    assert np.array_equal(open_zarr(tmp_path).to_numpy(), flips.to_numpy())


def test_a_chunk_swapped_or_lost_after_opening_is_noticed(store):
    errors = open_zarr(store)
    shutil.copy(store / "words/c/1/0", store / "words/c/0/0")
    with pytest.raises(OSError, match="chunk 0"):
        errors.to_numpy()
    (store / "words/c/0/0").unlink()
    with pytest.raises(OSError, match="chunk 0"):
        errors.to_numpy()


def test_edited_and_newer_metadata_are_refused(store):
    metadata = json.loads((store / "zarr.json").read_text())
    metadata["attributes"]["manifest"]["n_bits"] = 69
    (store / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(OSError, match="metadata"):
        open_zarr(store)
    metadata["attributes"]["manifest"]["n_bits"] = 70
    metadata["attributes"]["folder"] = f"../{store.name}"
    (store / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(OSError, match="not its own"):
        open_zarr(store)
    metadata["attributes"]["format_version"] = 99
    (store / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(ValueError, match="format version 99"):
        open_zarr(store)


def test_other_things_are_not_stores(tmp_path):
    zarr.create_group(tmp_path / "foreign")
    for name, message in [
        ("foreign", "another kind"),
        ("absent", "no store"),
        (".", "not a dscomb"),
    ]:
        with pytest.raises(OSError, match=message):
            open_zarr(tmp_path / name)
    with pytest.raises(ValueError, match="local"):
        open_zarr("tape://shelf/matrix.zarr")


def test_nothing_is_overwritten_unless_asked(store, matrix):
    precious = store.parent / "thesis"
    precious.mkdir()
    (precious / "chapter.txt").write_text("mine")
    before = contents(store.parent)
    for target, overwrite in [(store, False), (precious, False), (precious, True)]:
        with pytest.raises(FileExistsError, match="already exists"):
            matrix.to_zarr(target, overwrite=overwrite)
    with pytest.raises(ValueError, match="is 2"):
        ErrorMatrix.from_errors(da.full((4, 4), 2)).to_zarr(store, overwrite=True)
    assert contents(store.parent) == before
    open_zarr(store).take([0, 1]).to_zarr(store, overwrite=True)
    assert open_zarr(store).shape == (2, 9)
