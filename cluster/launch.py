"""Start a cluster, run one dscomb command on it, and stop it. README.md has examples."""

import argparse
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dscomb.cli.stopping import plain_errors, stopping_on_signals

Part = subprocess.Popen[str]

DSCOMB = [sys.executable, "-m", "dscomb"]


@contextmanager
def part(command: Sequence[str]) -> Iterator[Part]:
    """A part of the cluster. It stops when its input closes, so even if this script is killed."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True)
    try:
        yield process
    finally:
        process.communicate()


def ready_line(process: Part, name: str) -> str:
    """Wait for the part to say where the scheduler is. A login script may have spoken first."""
    for line in process.stdout or ():
        if "tls://" in line:
            return line.strip()
    raise OSError(f"{name} did not start.")


def start_hosts(stack: ExitStack, given: argparse.Namespace, certificates: str) -> str:
    def remote(host: str, *arguments: str) -> Part:
        if host.startswith("-"):
            raise ValueError(f"{host!r} is not a host.")
        command = [given.python, "-m", "dscomb", "cluster", *arguments, certificates, "--until-eof"]
        return stack.enter_context(
            part([*shlex.split(given.remote_shell), host, f"exec {shlex.join(command)}"])
        )

    head = given.scheduler
    scheduler = remote(head, "scheduler", f"--host={head.split('@')[-1]}", f"--port={given.port}")
    address = ready_line(scheduler, f"The scheduler on {head}")
    count = [] if given.workers is None else [f"--workers={given.workers}"]
    for host, workers in [(host, remote(host, "worker", address, *count)) for host in given.hosts]:
        ready_line(workers, f"The workers on {host}")
    return address


def start_slurm(stack: ExitStack, options: Sequence[str], certificates: str) -> str:
    command = [*DSCOMB, "cluster", "slurm", certificates, "--until-eof", *options]
    return ready_line(stack.enter_context(part(command)), "The SLURM cluster")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(description=__doc__)
    kinds = top.add_subparsers(dest="kind", required=True)
    hosts = kinds.add_parser("hosts", help="several hosts, through ssh")
    slurm = kinds.add_parser("slurm", help="takes the options of `dscomb cluster slurm`")
    hosts.add_argument("scheduler", help="the scheduler's host, as the others reach it")
    hosts.add_argument("hosts", nargs="+", help="the workers' hosts")
    hosts.add_argument("--port", type=int, default=8786, help="the scheduler's port")
    hosts.add_argument("--workers", type=int, help="processes on each host; by default its cores")
    hosts.add_argument("--python", default=sys.executable, help="the hosts' Python, with dscomb")
    hosts.add_argument("--remote-shell", default="ssh", help="is given a host and a shell command")
    for kind in (hosts, slurm):
        kind.add_argument("--certificates", required=True, help="a folder, the same on every host")
        kind.epilog = "End with `--run COMMAND...`, or the cluster stays until Ctrl-C."
    return top


def split_at(mark: str, arguments: list[str]) -> tuple[list[str], list[str]]:
    cut = arguments.index(mark) if mark in arguments else len(arguments)
    return arguments[:cut], arguments[cut + 1 :]


def main(arguments: list[str]) -> int:
    own, command = split_at("--run", arguments)
    options, sbatch = split_at("--", own)  # argparse's care for `--` varies with its version
    given, others = parser().parse_known_args(options)
    certificates = f"--certificates={Path(given.certificates).expanduser().absolute()}"
    with stopping_on_signals(), plain_errors(), ExitStack() as stack:
        if given.kind == "hosts":
            address = start_hosts(stack, parser().parse_args(own), certificates)
        else:
            address = start_slurm(stack, [*others, "--", *sbatch], certificates)
        if not command:
            print(address, flush=True)
            threading.Event().wait()
        run = stack.enter_context(
            subprocess.Popen([*DSCOMB, *command, f"--scheduler={address}", certificates])
        )
        stack.callback(run.terminate)
        return run.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
