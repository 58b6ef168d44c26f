"""Running commands as a terminal does, and seeing what they leave behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

DSCOMB = [sys.executable, "-m", "dscomb"]
LAUNCH = [sys.executable, str(Path(__file__).parents[1] / "cluster" / "launch.py")]
PATIENCE = 120  # seconds; reached only by a failing test


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found


class Command:
    """A process group whose members are known by a mark in their environment, even as orphans."""

    def __init__(self, *arguments, cwd=None, **environment):
        self._mark = uuid.uuid4().hex
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, arguments)),
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                cwd=cwd,
                env={**os.environ, **environment, "DSCOMB_TEST_MARK": self._mark},
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` ignores it
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self.members():
            with suppress(psutil.Error):
                member.kill()
        self.process.communicate()
        self._folder.cleanup()

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def members(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("DSCOMB_TEST_MARK") == self._mark
        ]

    def workers(self):
        found = []
        for member in self.members():
            with suppress(psutil.Error):
                if "--multiprocessing-fork" in member.cmdline():
                    found.append(member)
        return found

    def listeners(self):
        return [
            socket.laddr
            for member in self.members()
            for socket in member.net_connections()
            if socket.status == psutil.CONN_LISTEN
        ]

    def until(self, condition):
        """Wait for a condition, during which the command must not end."""

        def holds():
            assert self.process.poll() is None, self.err
            return condition()

        return eventually(holds)

    def first_line(self):
        return self.until(lambda: self.out.endswith("\n") and self.out.splitlines()[0])

    def ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def status(self):
        """The exit status, once no process of the command is left."""
        status = self.process.wait(PATIENCE)
        eventually(lambda: not self.members())
        return status
