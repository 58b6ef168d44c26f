"""What surrounds a command's work: its cluster, if any, and its progress bar."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import dscomb
from dscomb.cli.options import Running
from dscomb.cli.terminal import progress_bar


@contextmanager
def quiet_dask(up_to: int = logging.CRITICAL) -> Iterator[None]:
    """Drop logs and tables of versions, which would bury our own message."""
    from distributed.versions import VersionMismatchWarning

    logging.disable(up_to)
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def _cluster(running: Running) -> Iterator[Callable[[], object]]:
    if running.workers is not None and running.scheduler is not None:
        raise ValueError("--workers starts a cluster and --scheduler joins one. Give one of them.")
    if running.certificates is not None and running.scheduler is None:
        raise ValueError("--certificates is for the cluster that --scheduler names.")
    with ExitStack() as stack:
        if running.workers is not None:
            from dscomb.clusters.one_machine import starting_locally

            stack.enter_context(quiet_dask())
            yield stack.enter_context(starting_locally(running.workers))
            return
        if running.scheduler is not None:
            stack.enter_context(quiet_dask())
            stack.enter_context(dscomb.clusters.connect(running.scheduler, running.certificates))
        yield lambda: None


@contextmanager
def session(running: Running) -> Iterator[Callable[[], object]]:
    """Yield a function that waits for the workers, so that inputs are read while they start."""
    with _cluster(running) as await_workers, progress_bar() as show, dscomb.progress(show):
        yield await_workers
