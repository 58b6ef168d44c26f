"""What Dask runs in each of our worker processes."""

import logging

from distributed import Worker

import dscomb.studies.comparison  # noqa: F401  (all that tasks need, before the first one comes)


def dask_teardown(worker: Worker) -> None:
    logging.disable()  # a worker that closes normally may still log a traceback
