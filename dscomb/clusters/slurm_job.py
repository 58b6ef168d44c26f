"""One SLURM job, which runs `dscomb cluster worker`. It needs the `slurm` extra."""

import asyncio
import logging
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_timedelta
from dask_jobqueue.slurm import SLURMJob
from distributed.deploy.spec import ProcessInterface

_logger = logging.getLogger(__name__)


def _refusal(output: str) -> str:
    return "SLURM rejected the job: " + " ".join(output.split())


class WorkerJob(SLURMJob):
    """dask-jobqueue quotes nothing, so users' text goes to sbatch as arguments, or is quoted."""

    _retry: asyncio.Task[None] | None = None

    def __init__(
        self, scheduler: str, name: str, *, certificates: Path, sbatch: Sequence[str], **job: Any
    ) -> None:
        super().__init__(scheduler, name, job_name="dscomb", processes=1, **job)  # type: ignore[no-untyped-call]
        self.submit_command = shlex.join(["sbatch", *sbatch])
        python = dask.config.get("jobqueue.slurm.python") or sys.executable
        worker = [python, "-m", "dscomb", "cluster", "worker", scheduler, "--workers=1"]
        worker += [f"--threads={self.worker_cores}", f"--memory={self.worker_memory}"]
        worker += [f"--name={name}", f"--certificates={certificates}"]
        self._command_template = f"exec {shlex.join(worker)}"

    def check(self) -> None:
        """Ask SLURM whether it would take the job, and submit nothing."""
        sbatch, *arguments = shlex.split(self.submit_command)
        trial = subprocess.run(
            [sbatch, "--test-only", *arguments],
            input=self.job_script(),  # type: ignore[no-untyped-call]
            capture_output=True,
            text=True,
        )
        if trial.returncode:
            raise ValueError(_refusal(trial.stderr))

    async def start(self) -> None:
        try:
            await super().start()  # type: ignore[no-untyped-call]
        except RuntimeError as error:  # such as a quota, which should not end the running jobs
            _logger.warning(_refusal(str(error).rpartition("stderr:")[2]))
            await ProcessInterface.start(self)
            self._retry = asyncio.create_task(self._start_later())

    async def _start_later(self) -> None:
        await asyncio.sleep(
            parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
        )
        await self.start()

    async def close(self) -> None:
        if self._retry:
            self._retry.cancel()
        await super().close()  # type: ignore[no-untyped-call]
        await ProcessInterface.close(self)  # the cluster's own close asserts this status
