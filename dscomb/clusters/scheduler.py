"""A scheduler in this process."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from distributed import Scheduler, Security, SpecCluster
from distributed.comm.addressing import unparse_host_port

from dscomb.clusters.addresses import HTTP_ADDRESS, LOOPBACK, listening_ip
from dscomb.clusters.certificates import security
from dscomb.clusters.isolation import private_scratch
from dscomb.clusters.joining import needs_tls
from dscomb.data.arguments import whole_number
from dscomb.data.places import PathLike


def credentials_to_serve(host: str, certificates: PathLike | None) -> Security:
    return security(certificates, role="scheduler") if needs_tls(host, certificates) else Security()


@contextmanager
def scheduler_options(host: str, port: int, credentials: Security) -> Iterator[dict[str, Any]]:
    port = whole_number(port, "port", 0, 2**16 - 1)
    with private_scratch() as scratch:
        yield {
            "host": unparse_host_port(listening_ip(host, port)),
            "port": port,
            "protocol": "tls" if credentials.require_encryption else "tcp",
            "security": credentials,
            "dashboard_address": HTTP_ADDRESS,
            "local_directory": scratch,
        }


@contextmanager
def run_scheduler(
    host: str, port: int, credentials: Security, *, dashboard: bool = True
) -> Iterator[SpecCluster]:
    """A cluster with no workers of its own."""
    with scheduler_options(host, port, credentials) as options:
        scheduler = {"cls": Scheduler, "options": options | {"dashboard": dashboard}}
        with SpecCluster(scheduler=scheduler, security=credentials) as cluster:
            yield cluster


def dashboard_of(scheduler: Scheduler) -> str:
    """Dask's own link names the scheduler's host, where the pages do not listen."""
    return f"http://{LOOPBACK}:{scheduler.service_ports['dashboard']}/status"


def shutdown_of(scheduler: Scheduler) -> Future[None]:
    """Done once the scheduler has closed, as a client may ask it to."""
    loop = scheduler.loop.asyncio_loop  # type: ignore[attr-defined]
    return asyncio.run_coroutine_threadsafe(scheduler.finished(), loop)
