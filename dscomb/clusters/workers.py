"""Worker processes on this machine, each restarted by its nanny if it dies."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Nanny, Security
from distributed.comm.addressing import get_address_host, unparse_host_port
from distributed.system import MEMORY_LIMIT
from distributed.utils import LoopRunner, get_ip

from dscomb.clusters.addresses import HTTP_ADDRESS
from dscomb.clusters.isolation import deaf_to_ctrl_c, private_scratch
from dscomb.data.arguments import whole_number

_LEAST_BYTES = 700 * 10**6  # the libraries take half of this, and tiles a quarter


class Workers(NamedTuple):
    started: Future[None]
    finished: Future[None]  # they leave with their scheduler, or when it retires them


def bytes_a_worker(workers: int, memory: str | None) -> int:
    """A worker's share of `memory`, which is by default the machine's."""
    workers = whole_number(workers, "workers", 1)
    try:
        total = MEMORY_LIMIT if memory is None else parse_bytes(memory)
    except ValueError:
        raise ValueError(f"`memory` must be a size such as '4GB', not {memory!r}.") from None
    if total < workers * _LEAST_BYTES:
        raise ValueError(
            f"A worker needs {_LEAST_BYTES / 1e9} GB of memory at least, so {total / 1e9:,.1f} GB "
            f"is enough for {max(0, total // _LEAST_BYTES):,} of them, not {workers:,}."
        )
    return total // workers


async def _kill(nanny: Nanny) -> None:
    """Tasks are pure, so nothing is gained by waiting for a kernel, or for a worker's imports."""
    if (worker := nanny.process) and worker.process:
        nanny.close_gracefully()  # so that it restarts nothing
        await worker.process.kill()
        await worker.stopped.wait()
    await nanny.close()


@contextmanager
def run_workers(
    address: str,
    credentials: Security,
    count: int | None,
    *,
    threads: int = 1,
    memory: str | None = None,
    name: str | None = None,
    log_level: int = logging.WARNING,
) -> Iterator[Workers]:
    """Start workers for the scheduler at `address` in the background, and kill them on exit."""
    threads = whole_number(threads, "threads", 1)
    count = max(1, CPU_COUNT // threads) if count is None else count
    options: dict[str, Any] = {
        "memory_limit": bytes_a_worker(count, memory),
        "nthreads": threads,
        # The interface that leads to the scheduler. Left to itself, a worker listens on all.
        "host": unparse_host_port(get_ip(get_address_host(address))),
        "security": credentials,
        "dashboard_address": HTTP_ADDRESS,
        "preload": [*dask.config.get("distributed.worker.preload"), "dscomb.clusters.preload"],
        "silence_logs": log_level,
        # A worker that paused for memory would wait for ever. One that dies is reported.
        "config": {"distributed.worker.memory.pause": False},
    }
    names = [name if name is None or count == 1 else f"{name}-{i}" for i in range(count)]
    nannies: list[Nanny] = []

    async def start() -> None:
        try:
            nannies.extend(Nanny(address, name=each, **options) for each in names)
            await asyncio.gather(*nannies)
        except Exception as error:
            raise OSError(f"A worker could not start: {error.__cause__ or error}") from error

    async def finish() -> None:
        await asyncio.wrap_future(started)
        await asyncio.gather(*(nanny.finished() for nanny in nannies))

    async def stop() -> None:
        await asyncio.gather(*map(_kill, nannies), return_exceptions=True)

    with ExitStack() as stack:
        options["local_directory"] = stack.enter_context(private_scratch())
        runner = LoopRunner()
        with deaf_to_ctrl_c():
            runner.start()
            stack.callback(runner.stop)
        loop = runner.loop.asyncio_loop
        stack.callback(runner.run_sync, stop)
        started = asyncio.run_coroutine_threadsafe(start(), loop)
        stack.callback(started.cancel)
        yield Workers(started, asyncio.run_coroutine_threadsafe(finish(), loop))
