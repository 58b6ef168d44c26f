"""What Dask runs in each of our worker processes."""

import logging

from distributed import Worker

import dscomb.studies.comparison  # noqa: F401  (all that tasks need, before the first one comes)


def _shorten(record: logging.LogRecord) -> bool:
    """A scheduler that closes normally may cut off a heartbeat. One line says enough of that."""
    if (
        record.funcName == "heartbeat"
        and record.exc_info
        and isinstance(record.exc_info[1], OSError)
    ):
        record.exc_info = None
    return True


def dask_setup(worker: Worker) -> None:
    logging.getLogger("distributed.worker").addFilter(_shorten)


def dask_teardown(worker: Worker) -> None:
    logging.disable()  # a worker that closes normally may still log a traceback
