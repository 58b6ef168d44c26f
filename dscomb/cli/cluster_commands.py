"""`dscomb cluster`: certificates, and the long-running parts of a cluster."""

import logging
import os
import sys
import threading
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, cast

from cyclopts import App, Parameter

import dscomb
from dscomb.cli.session import quiet_dask
from dscomb.cli.terminal import printable

if TYPE_CHECKING:
    from distributed import Scheduler, SpecCluster

app = App(name="cluster", help="Start a cluster of several hosts, or on SLURM.", sort_key=7)

Certificates = Annotated[
    str | None, Parameter(help="The cluster's folder of certificates. Needed beyond loopback.")
]
Host = Annotated[str, Parameter(help="This machine's name or address, as the workers reach it.")]
Port = Annotated[int, Parameter(help="The scheduler's port; 0 takes a free one.")]
UntilEof = Annotated[
    bool, Parameter(negative=(), help="Stop when standard input closes, as it does with ssh.")
]


def _serve(ready: str, finished: Future[None], until_eof: bool) -> None:
    """Print the one line that a launcher waits for, and stay."""

    def watch_input() -> None:
        while os.read(0, 4096):  # sys.stdin would hold a lock at exit
            pass
        logging.disable()
        finished.cancel()

    print(ready, flush=True)
    if until_eof:
        threading.Thread(target=watch_input, daemon=True).start()
    with suppress(CancelledError):
        finished.result()


def _serve_scheduler(cluster: SpecCluster, until_eof: bool) -> None:
    from dscomb.clusters.scheduler import dashboard_of, shutdown_of

    node = cast("Scheduler", cluster.scheduler)
    print(f"Dashboard: {dashboard_of(node)}", file=sys.stderr)
    _serve(node.address, shutdown_of(node), until_eof)


@app.command(sort_key=0)
def certificates(
    folder: Annotated[str, Parameter(help="A new folder.")],
    /,
    *,
    days: Annotated[int, Parameter(help="How long they are valid.")] = 365,
) -> None:
    """Make the certificates of a new cluster. Whoever can read them can run code on it."""
    expiry = dscomb.clusters.make_certificates(folder, days=days)
    print(printable(f"Wrote certificates to {folder}, valid until {expiry:%Y-%m-%d}"))


@app.command(sort_key=1)
def scheduler(
    *,
    host: Host = "127.0.0.1",
    port: Port = 8786,
    certificates: Certificates = None,
    until_eof: UntilEof = False,
) -> None:
    """Run a scheduler, and print its address."""
    from dscomb.clusters.scheduler import credentials_to_serve, run_scheduler

    credentials = credentials_to_serve(host, certificates)
    with quiet_dask(logging.INFO), run_scheduler(host, port, credentials) as cluster:
        _serve_scheduler(cluster, until_eof)


@app.command(sort_key=2)
def worker(
    address: Annotated[str, Parameter(help="The scheduler's address.")],
    /,
    *,
    certificates: Certificates = None,
    workers: Annotated[
        int | None, Parameter(help="How many processes; by default enough for all cores.")
    ] = None,
    threads: Annotated[int, Parameter(help="Threads in each process.")] = 1,
    memory: Annotated[
        str | None, Parameter(help="Memory for all of them, such as 16GB; by default all there is.")
    ] = None,
    name: Annotated[str | None, Parameter(help="What the scheduler calls them.")] = None,
    until_eof: UntilEof = False,
) -> None:
    """Run workers on this machine, until their scheduler stops."""
    from dscomb.clusters.joining import reach
    from dscomb.clusters.workers import run_workers

    with quiet_dask():
        address, credentials = reach(address, certificates, "worker")
    running = run_workers(address, credentials, workers, threads=threads, memory=memory, name=name)
    with quiet_dask(logging.INFO), running as (started, finished):
        started.result()
        _serve(f"Working for {address}", finished, until_eof)


@app.command(sort_key=3)
def slurm(
    *sbatch: Annotated[
        str, Parameter(help="Arguments for sbatch, after `--`: `-- --partition=short --time=60`.")
    ],
    certificates: Annotated[
        str, Parameter(help="The cluster's folder of certificates, on a shared file system.")
    ],
    jobs: Annotated[int | None, Parameter(help="A fixed number of jobs.")] = None,
    adapt: Annotated[
        tuple[int, int] | None,
        Parameter(negative=(), help="The least and the most jobs; their number follows the work."),
    ] = None,
    cores: Annotated[int, Parameter(help="Cores for each job.")] = 1,
    memory: Annotated[str, Parameter(help="Memory for each job.")] = "4GB",
    host: Host = "127.0.0.1",
    port: Port = 0,
    until_eof: UntilEof = False,
) -> None:
    """Run a scheduler whose workers are SLURM jobs, and print its address."""
    from dscomb.clusters.addresses import is_loopback, split_address

    running = dscomb.clusters.slurm(
        certificates,
        jobs=jobs,
        adapt=adapt,
        cores=cores,
        memory=memory,
        host=host,
        port=port,
        sbatch=sbatch,
    )
    with quiet_dask(logging.INFO), running as cluster:
        if is_loopback(split_address(cluster.scheduler_address)[1]):
            print("Jobs on other nodes cannot reach loopback: see --host.", file=sys.stderr)
        _serve_scheduler(cluster, until_eof)
