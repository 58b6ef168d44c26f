"""A cluster whose workers are SLURM jobs."""

import logging
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from distributed import SpecCluster
from tornado.ioloop import PeriodicCallback

from dscomb.clusters.addresses import LOOPBACK
from dscomb.clusters.certificates import security
from dscomb.clusters.isolation import deaf_to_ctrl_c
from dscomb.clusters.scheduler import scheduler_options
from dscomb.clusters.workers import bytes_a_worker
from dscomb.data.arguments import whole_number
from dscomb.data.outputs import local_path
from dscomb.data.places import PathLike

_MOST_JOBS = 10_000  # SLURM's default limit for a whole site
_RENEWAL_MILLISECONDS = 2000


def _job_range(jobs: int | None, adapt: tuple[int, int] | None) -> tuple[int, int]:
    if (jobs is None) == (adapt is None):
        raise ValueError("Give either a number of jobs (--jobs) or a range of them (--adapt).")
    if adapt is None:
        return (whole_number(jobs, "jobs", 1, _MOST_JOBS),) * 2
    least = whole_number(adapt[0], "adapt's minimum", 0)
    return least, whole_number(adapt[1], "adapt's maximum", max(1, least), _MOST_JOBS)


@contextmanager
def slurm(
    certificates: PathLike,
    *,
    jobs: int | None = None,
    adapt: tuple[int, int] | None = None,
    cores: int = 1,
    memory: str = "4GB",
    host: str = LOOPBACK,
    port: int = 0,
    sbatch: Sequence[str] = (),
) -> Iterator[SpecCluster]:
    """Run a scheduler here and its workers as SLURM jobs, with TLS. Jobs are cancelled on exit.

    Pass the yielded ``dask_jobqueue.SLURMCluster`` to ``distributed.Client``.

    Parameters
    ----------
    certificates
        A folder of certificates that the compute nodes see under the same path.
    jobs, adapt
        A fixed number of jobs, or the least and the most, between which it follows the work.
    cores, memory
        What each job asks for. A job is one worker, with a thread for each core.
    host, port
        Where the scheduler listens. Other nodes cannot reach the default, loopback.
    sbatch
        Further arguments of ``sbatch``, such as ``["--partition=short", "--time=2:00:00"]``.
    """
    least, most = _job_range(jobs, adapt)
    whole_number(cores, "cores", 1)
    bytes_a_worker(1, memory)
    folder = local_path(certificates).resolve()
    credentials = security(folder)
    if find_spec("dask_jobqueue") is None:
        raise ValueError(
            "SLURM needs dscomb's extra `slurm`. Add it with: pip install dask-jobqueue"
        )
    if shutil.which("sbatch") is None:
        raise FileNotFoundError("There is no sbatch on the PATH. Run this on a SLURM login node.")

    on_ctrl_c = signal.getsignal(signal.SIGINT)
    with deaf_to_ctrl_c():
        from dask_jobqueue.slurm import SLURMCluster

        from dscomb.clusters.slurm_job import WorkerJob

        signal.signal(signal.SIGINT, on_ctrl_c)  # dask-jobqueue's import makes it exit with 0

    job: dict[str, Any] = {
        "certificates": folder,
        "sbatch": sbatch,
        "cores": cores,
        "memory": memory,
    }
    WorkerJob("trial", "trial", **job).check()  # an adaptive cluster may submit much later
    with scheduler_options(host, port, credentials) as options, ExitStack() as stack:
        with deaf_to_ctrl_c():
            cluster = SLURMCluster(
                job_cls=WorkerJob,  # type: ignore[arg-type]
                security=credentials,
                scheduler_options=options,
                silence_logs=logging.WARNING,
                **job,
            )
            stack.enter_context(cluster)
        if least == most:
            cluster.scale(most)
        else:
            cluster.adapt(minimum=least, maximum=most)
        # Dask notices a job that ended, say at its time limit, but replaces it only when scaled.
        renewal = PeriodicCallback(lambda: cluster.scale(len(cluster.plan)), _RENEWAL_MILLISECONDS)
        cluster.loop.add_callback(renewal.start)  # type: ignore[union-attr]
        yield cluster
