"""Running graphs on a Dask cluster, with plain words for what goes wrong there."""

import asyncio
import pkgutil
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import FutureCancelledError
from distributed.comm.core import CommClosedError

import dscomb
from dscomb.data.memory import Machine

Check = Callable[[], object]  # raises an OSError on a worker that cannot reach some store


class ClusterError(OSError):
    """The cluster cannot do the work."""


async def _first_failure(checks: Collection[Check]) -> str | None:
    for check in checks:
        try:
            await asyncio.to_thread(check)  # a slow store must not stop the worker's heartbeat
        except (OSError, ValueError) as error:
            return str(error)
    return None


class Cluster:
    """A client, for the length of one call.

    Attributes
    ----------
    shared : for each constant that is still in use, the future of its copy on the cluster
    machines : the sizes of the workers that were there at the start
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.shared: WeakKeyDictionary[Any, Future[Any]] = WeakKeyDictionary()
        self._passed: set[Check] = set()
        with self._explained():
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
            self._check_versions()
        self.machines = {Machine(each["memory_limit"], each["nthreads"]) for each in workers}

    def n_threads(self) -> int:
        """Of all workers, now."""
        with self._explained():
            return sum(self.client.nthreads().values())

    def _check_versions(self) -> None:
        # By a function of the standard library, which a worker with any dscomb, or none, can run.
        versions = self.client.run(pkgutil.resolve_name, "dscomb:__version__", on_error="return")
        for address, found in versions.items():
            has_left = isinstance(found, OSError)
            if not has_left and found != dscomb.__version__:
                has = f"dscomb {found}" if isinstance(found, str) else f"no dscomb ({found})"
                raise ClusterError(
                    f"Worker {address} has {has}, and the client has {dscomb.__version__}. Install "
                    "the same version on every worker."
                ) from None

    def _check_stores(self, checks: Collection[Check]) -> None:
        if not checks:
            return
        for address, failure in self.client.run(_first_failure, checks, on_error="ignore").items():
            if failure is not None:
                raise ClusterError(f"Worker {address} cannot reach a store: {failure}") from None
        self._passed.update(checks)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                f"{error.allowed_failures + 1} workers died in turn on one task, the last at "
                f"{error.last_worker.address}. Usually they ran out of memory: give them more, or "
                "lower the setting dscomb.memory. A checkpoint keeps the finished work."
            ) from error
        except Exception as error:
            is_lost = isinstance(error, FutureCancelledError | CommClosedError)
            if not is_lost and self.client.status == "running":
                raise
            raise ClusterError(
                "The connection to the scheduler was lost, or the work was cancelled there. A "
                "checkpoint keeps the finished work."
            ) from error

    def run(
        self,
        nodes: Mapping[Any, Any],
        keys: Sequence[Any],
        constants: Mapping[Any, Any],
        checks: Collection[Check],
        watched: Collection[Any],
        finished: Callable[[Any], None],
    ) -> list[Any]:
        """The values of `keys`. Each of the `watched` keys goes to `finished` when it is."""
        with self._explained():
            self._check_stores([check for check in checks if check not in self._passed])
            with warnings.catch_warnings():
                # It advises against repeating data, and a matrix travels only once.
                warnings.filterwarnings("ignore", "Sending large graph")
                wanted = [*keys, *constants.values(), *watched]
                futures = dict(zip(wanted, self.client.get(nodes, wanted, sync=False), strict=True))
            results, kept = [futures[key] for key in keys], set(keys)
            self.shared.update({value: futures.pop(key) for value, key in constants.items()})
            try:
                for step in as_completed([futures[key] for key in watched], loop=self.client.loop):
                    if step.status in ("error", "cancelled"):
                        break
                    finished(step.key)
                    if step.key not in kept:
                        futures.pop(step.key).release()  # frees its data
                return list(self.client.gather(results))
            except FutureCancelledError:
                raise
            except Exception:
                self._check_versions()  # a worker that joined late may be the cause
                self._check_stores(checks)
                raise
            finally:  # or a traceback would keep the work running
                for future in futures.values():
                    future.release()
