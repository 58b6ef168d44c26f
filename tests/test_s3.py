import io
import os
import pickle
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import obstore
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from s3_server import (
    MINIO,
    SECRET,
    closed_port,
    contents,
    copy_files,
    open_result,
    point_at,
    pointed_at,
)

from dscomb import ErrorMatrix, Partitions, compare, estimate, open_zarr, read_table
from dscomb.cli.commands import main
from dscomb.data import s3_client
from dscomb.data.outputs import drafting
from dscomb.data.places import S3Place, as_place
from dscomb.data.slabs import SlabFile
from dscomb.methods import picking
from dscomb.results.export import result_writer

STORES = Path(__file__).parent / "stores"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(s3_client, "PATIENCE", timedelta(seconds=0.05))


@pytest.fixture(params=["packed", "flips"])
def errors(request, cells):
    if request.param == "flips":
        return open_zarr(STORES / "version-2/flips.zarr").rechunk(70)
    cells[:, 4:8] = False  # a chunk of zeros
    table = pd.DataFrame(cells, np.arange(70) * 3, [f"модель {i}" for i in range(9)])
    return ErrorMatrix.from_errors(table, "toy").rechunk(4)


def assert_same(found, expected):
    assert np.array_equal(found.to_numpy(), expected.to_numpy())
    assert found.classifiers.equals(expected.classifiers)
    assert bool(found.bits.flip_chunks) == bool(expected.bits.flip_chunks)


def test_a_store_opens_wherever_it_is_copied(s3, tmp_path, errors):
    errors.to_zarr(f"{s3}/written")
    errors.to_zarr(tmp_path / "written")
    copy_files(f"{s3}/written", tmp_path / "copied")
    copy_files(tmp_path / "written", f"{s3}/copied")
    for store in f"{s3}/written/", f"{s3}/copied", tmp_path / "copied":
        assert_same(open_zarr(store), errors)
    assert SECRET.encode() not in pickle.dumps(open_zarr(f"{s3}/written").bits.reader)


def test_opening_takes_one_listing_and_a_chunk_one_request(s3, errors, monkeypatch):
    errors.to_zarr(s3)
    requests = []

    def count(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: requests.append(name) or function(*a))

    for owner, name in (obstore, "get_async"), (S3Place, "read"), (S3Place, "walk"):
        count(owner, name)
    stored = open_zarr(s3)
    assert requests.count("walk") == 1
    assert len(requests) == (3 if errors.bits.flip_chunks else 7)  # two for each array of labels
    requests.clear()
    stored.rechunk(errors.bits.row_limit).to_numpy()
    assert requests == ["get_async"] * 3


def test_a_dask_array_passes_through_the_temporary_directory(s3, tmp_path, cells):
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        ErrorMatrix.from_errors(da.from_array(cells, (30, 4))).to_zarr(s3)
    assert np.array_equal(open_zarr(s3).to_numpy(), cells)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("first", ["written", "copied"])
def test_overwriting_replaces_the_store_and_nothing_else(s3, tmp_path, errors, first):
    errors.to_zarr(tmp_path)
    errors.to_zarr(s3) if first == "written" else copy_files(tmp_path, s3)
    foreign = ["notes.txt", "words/notes.txt", "array/zarr.json", "array/c/0"]
    for name in foreign:
        (as_place(s3) / name).write(b"mine")
    before = contents(s3)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        errors.to_zarr(s3)
    with pytest.raises(ValueError, match="is 2"):
        ErrorMatrix.from_errors(da.full((4, 4), 2)).to_zarr(s3, overwrite=True)
    for target in "array", "notes.txt":
        with pytest.raises(FileExistsError, match="left alone"):
            errors.to_zarr(f"{s3}/{target}", overwrite=True)
    assert contents(s3) == before
    open_zarr(s3).take([0, 1]).to_zarr(s3, overwrite=True)
    assert_same(open_zarr(s3), errors.take([0, 1]))
    assert set(contents(s3)) & set(before) == {"zarr.json", *foreign}


def test_a_result_replaces_a_result_or_a_matrix_but_no_store_inside_it(s3, matrix):
    store = f"{s3}/result.zarr"
    matrix.to_zarr(store)
    matrix.to_zarr(f"{store}/inner")
    for name in "old", "new":
        result = xr.Dataset({name: ("x", [1.0])}, attrs={"dscomb_version": "0"})
        result_writer(store, overwrite=True)(result)
        xr.testing.assert_identical(open_result(store), result)
    assert {name.split("/")[0] for name in contents(store)} == {"zarr.json", "new", "inner"}
    assert_same(open_zarr(f"{store}/inner"), matrix)


def test_the_command_line_reads_and_writes_urls(s3, tmp_path, cells, capsys):
    table = pd.DataFrame(cells.astype(int)).add_prefix("model")
    table.to_csv(tmp_path / "toy.csv", index=False)
    (as_place(s3) / "toy.csv").write((tmp_path / "toy.csv").read_bytes())
    partitions = Partitions.random(70, count=50)
    partitions.to_zarr(f"{s3}/splits")
    main(["convert", f"{s3}/toy.csv", f"{s3}/toy.zarr", "--values", "errors"])
    for suffix in "zarr", "nc", "csv", "json":
        for folder in s3, tmp_path:
            options = ["--partitions", f"{s3}/splits", "--out", f"{folder}/out.{suffix}"]
            main(["estimate", f"{s3}/toy.zarr", *options])
        assert contents(f"{s3}/out.{suffix}") == contents(tmp_path / f"out.{suffix}")
    expected = estimate(read_table(tmp_path / "toy.csv", "errors"), partitions=partitions)
    xr.testing.assert_identical(open_result(f"{s3}/out.zarr"), expected)
    netcdf = io.BytesIO((as_place(s3) / "out.nc").read())
    xr.testing.assert_identical(xr.load_dataset(netcdf, engine="h5netcdf"), expected)
    assert len({name.split("/")[0] for name in contents(s3)}) == 7
    for arguments, message in [
        (f"estimate {s3}/toy.zarr --out {s3}/out.csv", "already exists"),
        (f"estimate {s3}/absent.csv", "There is no file at s3://"),
        (f"estimate {s3}/toy.zarr --partitions {s3}/absent", "There is no store at s3://"),
        ("estimate s3://absent/toy.zarr", "the bucket does not exist"),
        ("compare --out s3://absent/out.csv", "the bucket does not exist"),
    ]:
        capsys.readouterr()
        with pytest.raises(SystemExit, match=message):
            main(arguments.split())
        assert not capsys.readouterr().out


def test_damage_is_told_from_a_failure_to_connect(s3, errors, impatient):
    errors.to_zarr(s3)
    stored = open_zarr(s3)
    with pointed_at(closed_port()):
        for action in stored.to_numpy, lambda: open_zarr(s3), lambda: errors.to_zarr(s3):
            with pytest.raises(ConnectionError, match=rf"^Cannot \w+ {s3}.*no answer from http"):
                action()
    chunk = as_place(s3) / next(n for n in contents(s3) if n.endswith(("/c/2/0", "/2/c/0")))
    chunk.write(chunk.read()[:-1])
    with pytest.raises(OSError, match=f"{s3} is damaged in chunk 2"):
        stored.to_numpy()
    chunk.delete()
    with pytest.raises(OSError, match=f"{s3} is damaged in chunk 2"):
        stored.to_numpy()
    with pytest.raises(OSError, match="it has 2 of 3"):
        open_zarr(s3)


@pytest.mark.skipif(not MINIO, reason="moto takes any key")
def test_wrong_keys_are_not_damage(s3, matrix):
    matrix.to_zarr(s3)
    stored = open_zarr(s3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        for action in stored.to_numpy, lambda: open_zarr(s3), lambda: matrix.to_zarr(f"{s3}-2"):
            with pytest.raises(PermissionError, match=r"403 Forbidden.*Check AWS_"):
                action()


def test_a_brief_outage_is_ridden_out(s3, s3_server, matrix):
    def relay(source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def come_back(port):
        time.sleep(0.5)
        with socket.create_server(("127.0.0.1", port)) as listener:
            listener.settimeout(15)
            client, _ = listener.accept()
        with client, socket.create_connection(("127.0.0.1", s3_server)) as server:
            threading.Thread(target=relay, args=(client, server), daemon=True).start()
            server.settimeout(0.5)
            relay(server, client)

    matrix.to_zarr(s3)
    stored, port = open_zarr(s3), closed_port()
    with pointed_at(port), ThreadPoolExecutor() as pool:
        pool.submit(come_back, port)
        assert_same(stored, matrix)


def test_workers_read_and_write_their_own_chunks(s3, s3_server, cluster, errors):
    partitions = Partitions.random(errors.shape[0], count=100)
    expected = estimate(errors, partitions=partitions)
    with Client(cluster) as client:
        client.run(point_at, s3_server)
        try:
            errors.to_zarr(f"{s3}/errors")
            partitions.to_zarr(f"{s3}/partitions")
            stored, splits = open_zarr(f"{s3}/errors"), open_zarr(f"{s3}/partitions")
            with pointed_at(closed_port()):  # the client itself can read nothing now
                xr.testing.assert_identical(estimate(stored, partitions=splits), expected)
        finally:
            client.run(point_at, closed_port())


def test_a_checkpoint_passes_from_workers_to_threads(s3, s3_server, cluster, matrix, monkeypatch):
    call = partial(compare, matrix, draws=1, partitions=Partitions.random(70).rechunk(3000))
    expected = call()
    with Client(cluster) as client:
        client.run(point_at, s3_server)
        try:
            xr.testing.assert_identical(call(checkpoint=s3), expected)
        finally:
            client.run(point_at, closed_port())
    assert not [name for name in contents(s3) if "batch" in name]
    monkeypatch.setattr(picking, "_tile", None)
    xr.testing.assert_identical(call(checkpoint=s3), expected)


def test_workers_without_the_settings_stop_the_work_at_once(s3, s3_server, cluster, matrix):
    matrix.to_zarr(s3)
    stored, before = open_zarr(s3), contents(s3)
    with Client(cluster) as client:
        client.run(point_at, s3_server)
        lost = min(client.nthreads())
        client.run(lambda: os.environ.pop("AWS_SECRET_ACCESS_KEY"), workers=[lost])
        try:
            for action in lambda: estimate(stored), lambda: matrix.to_zarr(s3, overwrite=True):
                with pytest.raises(OSError, match=rf"Worker {lost} cannot reach.*{s3}.*AWS_\*"):
                    action()
        finally:
            client.run(point_at, closed_port())
    assert contents(s3) == before


def test_checks_tell_what_a_worker_lacks(s3, tmp_path, matrix, impatient):
    def check_of(rows):
        check = pickle.loads(pickle.dumps(rows.reader.check))
        check()
        return check

    matrix.to_zarr(s3)
    check = check_of(open_zarr(s3).bits)
    with drafting(f"{s3}-2", overwrite=False) as draft:
        draft.check()
        for action in check, draft.check:
            with pointed_at(closed_port()), pytest.raises(OSError, match=r"no answer.*AWS_\*"):
                action()
        draft.write({"zarr.json": b'{"attributes": {}}'})
    matrix.take([0, 1]).to_zarr(s3, overwrite=True)
    with pytest.raises(OSError, match="another store"):
        check()

    shared = tmp_path / "shared"
    matrix.to_zarr(shared / "store")
    checks = [check_of(open_zarr(shared / "store").bits)]
    checks.append(check_of(SlabFile(shared / "scratch", [0, 8], 1).rows()))
    with drafting(shared / "new", overwrite=False) as draft:
        draft.check()
        shared.rename(tmp_path / "on another host")
        for check in *checks, draft.check:
            with pytest.raises(OSError, match=r"shared/.*Share th.* under the same path"):
                check()
        (tmp_path / "on another host").rename(shared)
        draft.write({"zarr.json": b""})
