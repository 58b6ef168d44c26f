"""A private cluster on loopback."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client
from distributed.utils import silence_logging_cmgr

from dscomb.clusters.addresses import LOOPBACK
from dscomb.clusters.scheduler import run_scheduler
from dscomb.clusters.tls import Credentials
from dscomb.clusters.workers import run_workers


@contextmanager
def starting_locally(workers: int) -> Iterator[Callable[[], Client]]:
    """Start a cluster in the background. The yielded function waits for it, and joins it."""
    credentials = Credentials.temporary()  # other users of this machine can reach loopback too
    with ExitStack() as stack:
        # Failures reach the caller as exceptions.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        cluster = stack.enter_context(run_scheduler(LOOPBACK, 0, credentials, dashboard=False))
        address = cluster.scheduler_address
        running = run_workers(address, credentials, workers, log_level=logging.CRITICAL)
        started = stack.enter_context(running).started

        def join() -> Client:
            started.result()
            client: Client = stack.enter_context(Client(address, security=credentials))
            return client

        yield join


@contextmanager
def local(workers: int) -> Iterator[Client]:
    """Run the enclosed dscomb calls on so many processes of one thread each.

    The cluster listens on 127.0.0.1 alone, with TLS and a key that no one else holds.
    A script must call this under ``if __name__ == "__main__":``.
    """
    with starting_locally(workers) as join:
        yield join()
