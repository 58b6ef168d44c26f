"""Clusters on loopback. Those across hosts and on SLURM need root: see cluster/tests."""

import asyncio
import logging
import os
import re
import signal
import socket
import stat
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cryptography import x509
from distributed import Client, Worker
from processes import DSCOMB, LAUNCH, Command

import dscomb
from dscomb import clusters
from dscomb.cli import terminal
from dscomb.cli.commands import main
from dscomb.clusters import certificates, joining, preload, queueing

COMMANDS = [
    "compare toy.csv --values errors --draws 2 --partitions 200 --method mc",
    "estimate toy.csv --values errors",
    "bound toy.csv --values errors",
    "exact toy.csv --values errors",
    "convert toy.csv toy.zarr --values errors --overwrite",
]
# The command line, with a line of progress for every step.
TALKATIVE = [
    sys.executable,
    "-c",
    "import dscomb.__main__ as m, dscomb.cli.terminal as t; t._QUIET_SECONDS = 0; m.main()",
]
ENDLESS = "estimate toy.csv --values errors --partitions 1000000000"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys") / "it's ours"
    clusters.make_certificates(folder)
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, cells, keys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(cells[:14]).astype(int).to_csv("toy.csv")
    Path("ours").symlink_to(keys)
    Path("scratch").mkdir()
    return tmp_path


@pytest.fixture(scope="module")
def secured(keys):
    """A scheduler and a worker, started as on two hosts."""
    option = f"--certificates={keys}"
    with Command(*DSCOMB, "cluster", "scheduler", "--port=0", option, "--until-eof") as scheduler:
        address = scheduler.first_line()
        with Command(*DSCOMB, "cluster", "worker", address, "--workers=1", option) as worker:
            worker.first_line()
            yield address, scheduler, worker
            scheduler.process.communicate()
            assert (scheduler.status(), worker.status()) == (0, 0)
            assert "Traceback" not in worker.err


def executed(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.fixture
def same_as_threads(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)

    def check(line, options):
        main(f"{line} {options}".split())
        out, err = capsys.readouterr()
        if line.startswith("convert"):
            assert np.array_equal(
                dscomb.open_zarr("toy.zarr").to_numpy(), pd.read_csv("toy.csv", index_col=0)
            )
        main(line.split())
        assert out == capsys.readouterr().out
        assert {progress.split()[-1] for progress in err.splitlines()} == {"steps"}

    return check


@pytest.mark.parametrize("line", COMMANDS)
def test_workers_give_the_output_of_threads(line, same_as_threads, monkeypatch):
    counts, close = [], Client.__exit__
    monkeypatch.setattr(
        Client, "__exit__", lambda *a: (counts.append(executed(a[0])), close(*a))[1]
    )
    same_as_threads(line, "--workers 1")
    assert counts[0] > 0
    assert {path.name for path in Path().iterdir()} <= {"toy.csv", "toy.zarr", "ours", "scratch"}


@pytest.mark.parametrize("line", COMMANDS)
def test_a_scheduler_gives_the_output_of_threads(line, same_as_threads, secured):
    def count():
        with clusters.connect(secured[0], "ours") as client:
            return executed(client)

    before = count()
    same_as_threads(line, f"--scheduler {secured[0].removeprefix('tls://')} --certificates ours")
    assert count() > before


@pytest.mark.parametrize("start", ["tcp://127.0.0.1", "127.0.0.1", "localhost"])
def test_loopback_needs_no_tls(start, cluster, same_as_threads):
    same_as_threads(COMMANDS[1], f"--scheduler {start}:{cluster.scheduler.port}")


def test_the_servers_listen_on_loopback_by_default(secured):
    _, scheduler, worker = secured
    for part in (scheduler, worker):
        assert {ip for ip, _ in part.listeners()} == {"127.0.0.1"}


def test_dasks_configuration_can_name_the_certificates(secured, matrix):
    files = {"ca-file": "ca.pem", "client.cert": "member.pem", "client.key": "member.key"}
    settings = {f"distributed.comm.tls.{key}": f"ours/{name}" for key, name in files.items()}
    with dask.config.set(settings), clusters.connect(secured[0]):
        found = dscomb.estimate(matrix)
    xr.testing.assert_identical(found, dscomb.estimate(matrix))


def refusal(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert "\\n" not in stop.value.code
    return stop.value.code


def test_strangers_are_refused(secured):
    address = secured[0]
    line = f"{COMMANDS[1]} --scheduler"
    clusters.make_certificates("theirs")
    assert "--certificates" in refusal(f"{line} {address}")
    assert "needs TLS" in refusal(f"{line} {address.removeprefix('tls://')}")
    assert "another cluster's" in refusal(f"{line} {address} --certificates theirs")
    # Trusting the scheduler is not enough: it must trust the client.
    Path("theirs/ca.pem").write_bytes(Path("ours/ca.pem").read_bytes())
    assert "refused the certificate" in refusal(f"{line} {address} --certificates theirs")


def test_an_address_without_a_scheduler(cluster, monkeypatch):
    line = f"{COMMANDS[1]} --scheduler"
    worker = next(iter(cluster.scheduler.workers))
    assert "is a Dask worker" in refusal(f"{line} {worker}")
    plain = f"127.0.0.1:{cluster.scheduler.port}"
    assert "not a Dask scheduler with TLS" in refusal(f"{line} {plain} --certificates ours")
    monkeypatch.setitem(joining._PATIENCE_SECONDS, "client", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        assert "Nobody answers" in refusal(f"{line} 127.0.0.1:{port}")
        silent.listen()
        assert "not a Dask scheduler" in refusal(f"{line} 127.0.0.1:{port}")
        assert "already in use" in refusal(f"cluster scheduler --port {port}")


def test_beyond_loopback_tls_is_the_default(monkeypatch):
    greeted = []
    monkeypatch.setattr(joining, "_greet", lambda address, *_: greeted.append(address))
    assert "needs TLS" in refusal(f"{COMMANDS[1]} --scheduler head.invalid:8786")
    assert "need TLS" in refusal("cluster worker tcp://head.invalid:8786")
    joining.reach("head.invalid:1", "ours", "client")
    joining.reach("tcp://head.invalid:2", None, "client")
    joining.reach("[::1]:3", None, "client")
    assert greeted == ["tls://head.invalid:1", "tcp://head.invalid:2", "tcp://[::1]:3"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare --workers 0", "at least 1"),
        ("compare --workers -2", "at least 1"),
        ("compare --workers 1000000", "memory"),
        ("compare --workers 2 --scheduler 127.0.0.1:1", "one of them"),
        ("compare --certificates ours", "--scheduler"),
        ("compare --scheduler localhost", "HOST:PORT"),
        ("compare --scheduler localhost:99999", "HOST:PORT"),
        ("compare --scheduler http://localhost:1", "HOST:PORT"),
        ("compare --scheduler tcp://localhost:1 --certificates ours", "has no TLS"),
        ("compare --scheduler localhost:1 --certificates scratch", "Cannot load"),
        ("cluster certificates ours", "already exists"),
        ("cluster certificates new --days 0", "at least 1"),
        ("cluster scheduler --host 0.0.0.0", "needs TLS"),
        ("cluster scheduler --host 0.0.0.0 --certificates ours", "one address"),
        ("cluster scheduler --port 70000", "65,535"),
        ("cluster slurm --certificates ours", "--jobs"),
        ("cluster slurm --certificates ours --jobs 1 --adapt 0 2", "--jobs"),
        ("cluster slurm --certificates ours --adapt 3 2", "at least 3"),
        ("cluster slurm --certificates ours --jobs 1 --memory plenty", "4GB"),
        ("cluster slurm --certificates ours --jobs 1", "no sbatch"),
    ],
)
def test_bad_options_give_one_message(line, message, monkeypatch):
    monkeypatch.setenv("PATH", "scratch")
    assert message in refusal(line)


def test_slurm_names_its_missing_extra(monkeypatch):
    monkeypatch.setattr(queueing, "find_spec", lambda _: None)
    assert "extra `slurm`" in refusal("cluster slurm --certificates ours --jobs 1")


def test_certificates_are_private_and_expire_as_stated(capsys):
    main(["cluster", "certificates", "new", "--days", "30"])
    assert stat.S_IMODE(Path("new").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("new").iterdir()} == {0o600}
    expiry = x509.load_pem_x509_certificate(Path("new/member.pem").read_bytes()).not_valid_after_utc
    assert round((expiry - datetime.now(UTC)) / timedelta(days=1)) == 30
    assert f"{expiry:%Y-%m-%d}" in capsys.readouterr().out


def test_expired_certificates_are_refused():
    for name, contents in certificates._issue(datetime.now(UTC) - timedelta(minutes=1)).items():
        Path("scratch", name).write_bytes(contents)
    assert "expired" in refusal("cluster scheduler --port 0 --certificates scratch")


def test_a_local_cluster_is_private_and_restarts_its_workers():
    with clusters.local(1) as client:
        assert list(client.nthreads().values()) == [1]
        with pytest.raises(ConnectionError, match="another cluster's"):
            clusters.connect(client.scheduler.address, "ours")
        first = client.submit(os.getpid, pure=False).result()
        os.kill(first, signal.SIGKILL)
        assert client.submit(os.getpid, pure=False).result(timeout=120) != first


def test_a_worker_that_cannot_start_is_reported():
    with dask.config.set({"distributed.worker.http.routes": ["no_such_module"]}):
        assert "could not start" in refusal(f"{COMMANDS[1]} --workers 1")


def test_bad_input_leaves_one_line_and_no_worker():
    with Command(*DSCOMB, "bound", "toy.csv", "--workers=2") as command:
        assert command.status() == 1
        [message] = command.err.splitlines()
        assert "--values" in message


def is_working(command):
    return re.search(r": [1-9][\d,]* of .* steps\n", command.err)


@pytest.mark.parametrize(
    ("options", "moment", "stop", "status", "message"),
    [
        ("", is_working, Command.ctrl_c, 130, "interrupted"),
        ("--workers 2", Command.workers, Command.ctrl_c, 130, "interrupted"),
        ("--workers 2", is_working, Command.ctrl_c, 130, "interrupted"),
        ("--workers 1", is_working, signal.SIGTERM, 143, "terminated"),
        ("--workers 1", Command.workers, signal.SIGINT, 130, "interrupted"),
        ("--workers 1", is_working, signal.SIGKILL, -9, None),
    ],
)
def test_a_signal_leaves_no_process(options, moment, stop, status, message, folder):
    line = f"{ENDLESS} {options}".split()
    with Command(*TALKATIVE, *line, TMPDIR=str(folder / "scratch")) as command:
        command.until(lambda: moment(command))
        if options and moment is is_working:
            assert len(command.workers()) == int(options[-1])
            assert {ip for ip, _ in command.listeners()} == {"127.0.0.1"}
        stop(command) if callable(stop) else command.process.send_signal(stop)
        assert command.status() == status
        if message:
            others = [line for line in command.err.splitlines() if not line.endswith("steps")]
            assert others == [f"dscomb: {message}"]
            assert list(Path("scratch").iterdir()) == []


def test_the_launcher_stops_its_hosts_when_one_fails(keys):
    remote_shell = """sh -c 'test "$0" != broken && exec sh -c "$1"'"""
    options = [f"--certificates={keys}", f"--remote-shell={remote_shell}", "--port=0"]
    with Command(*LAUNCH, "hosts", "localhost", "broken", *options) as command:
        assert command.status() == 1
        assert command.err.endswith("The workers on broken did not start.\n")


def test_a_killed_command_resumes_on_other_workers(capsys):
    line = "estimate toy.csv --values errors --precision 0.0002 --out found.nc --checkpoint saved"
    with Command(*DSCOMB, *line.split(), "--workers=2") as command:
        command.until(lambda: list(Path("saved").glob("*/batch-*-*[1-9]*-*")))
        command.process.kill()
        assert command.status() == -9
    assert not Path("found.nc").exists()
    main(line.split())
    expected = dscomb.estimate(dscomb.read_table("toy.csv", "errors"), precision=0.0002)
    xr.testing.assert_identical(xr.load_dataset("found.nc"), expected)
    assert f"{int(expected.partitions):,} partitions" in capsys.readouterr().out


@pytest.mark.parametrize("line", [COMMANDS[0], COMMANDS[2]])
def test_the_other_commands_keep_a_checkpoint(line):
    main([*line.split(), "--checkpoint", "saved"])
    assert list(Path("saved").glob("*/measures-*"))


def test_a_heartbeat_that_is_cut_off_takes_one_line(monkeypatch):
    logger, records = logging.getLogger("distributed.worker"), []
    monkeypatch.setattr(logger, "isEnabledFor", lambda level: level > logging.DEBUG)
    monkeypatch.setattr(logger, "filters", [])
    monkeypatch.setattr(logger, "callHandlers", records.append)
    worker = Mock(get_metrics=Mock(side_effect=ConnectionResetError))
    preload.dask_setup(worker)
    asyncio.run(Worker.heartbeat(worker))
    assert [(each.levelname, each.exc_info) for each in records] == [("ERROR", None)]
