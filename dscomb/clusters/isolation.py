"""Shielding a cluster's parts from the terminal, and from the machine's other users."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

from dscomb.data.places import temporary_directory


def private_scratch() -> tempfile.TemporaryDirectory[str]:
    """Dask imports from its scratch folder, and shares its default one between users."""
    return tempfile.TemporaryDirectory(prefix="dscomb-", dir=temporary_directory())


@contextmanager
def deaf_to_ctrl_c() -> Iterator[None]:
    """Threads started here never see SIGINT, nor do their subprocesses.

    A terminal signals the whole process group. Only the main thread should hear, and stop the rest.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # its start would lift the mask
    former = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)
