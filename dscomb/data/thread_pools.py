"""Keeping the threads of BLAS, OpenMP and joblib from running within Dask's."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import joblib
from threadpoolctl import ThreadpoolController


class _SerialLibraries:
    """Dask owns all parallelism. BLAS has one limit for the process, which the last task lifts."""

    def __init__(self) -> None:
        self._lock, self._n_tasks, self._limits = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        pools = ThreadpoolController()
        with pools.select(user_api="openmp").limit(limits=1), joblib.parallel_config("sequential"):
            with self._lock:
                blas = pools.select(user_api="blas")
                if any(pool["num_threads"] != 1 for pool in blas.info()):
                    self._limits.enter_context(blas.limit(limits=1))
                self._n_tasks += 1
            try:
                yield
            finally:
                with self._lock:
                    self._n_tasks -= 1
                    if not self._n_tasks:
                        self._limits.close()


serial_libraries = _SerialLibraries().held
