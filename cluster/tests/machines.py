"""A network namespace as a machine."""

import subprocess
import sys
from ast import literal_eval

from processes import Command


class Machine(Command):
    """It has loopback alone and a host name of its own, and vanishes with its last process."""

    def __init__(self):
        setup = "hostname localhost && ip link set lo up && echo ready && exec cat"
        super().__init__("unshare", "--net", "--uts", "sh", "-c", setup)
        self.first_line()
        self.pid = self.process.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--uts"]

    def run(self, *arguments):
        return subprocess.check_output([*self.enter, *map(str, arguments)], text=True, timeout=120)

    def ip(self, *lines):
        for line in lines:
            self.run("ip", *line.split())

    def listening(self):
        return [line.split()[3] for line in self.run("ss", "-Hltn").splitlines()]

    def ask(self, address, keys, expression):
        """Print an expression of `client`, which joins the cluster from this machine."""
        script = (
            "import sys, dscomb\n"
            f"with dscomb.clusters.connect(*sys.argv[1:]) as client: print({expression})"
        )
        return self.run(sys.executable, "-c", script, address, keys).strip()

    def tasks_of_workers(self, address, keys):
        counts = "client.run(lambda dask_worker: dask_worker.state.executed_count)"
        return literal_eval(self.ask(address, keys, counts))
