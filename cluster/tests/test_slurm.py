"""A real SLURM of one node, in a network namespace."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from processes import DSCOMB, LAUNCH, Command, eventually

HOST = "10.77.1.1"
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def node(new_machine):
    machine = new_machine()
    machine.ip(f"address add {HOST}/32 dev lo")  # SLURM resolves no name with 127.0.0.1 alone
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for a socket
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        machine.enter += ["env", f"SLURM_CONF={folder}/slurm.conf"]
        machine.run("mungekey", f"--keyfile={folder}/munge.key-file")

        def daemon(*arguments):
            return stack.enter_context(Command(*machine.enter, *arguments, cwd=folder))

        files = ("socket", "key-file", "pid-file", "seed-file")
        munge = daemon("munged", "-F", "-f", *(f"--{n}={folder}/munge.{n}" for n in files))
        munge.until((folder / "munge.socket").exists)
        daemon("slurmctld", "-D").until(lambda: "127.0.0.1:6817" in machine.listening())
        daemon("slurmd", "-D", "-N", "localhost").until(
            lambda: machine.run("sinfo", "-ho", "%t").strip() == "idle"
        )
        yield machine
        machine.run("scancel", "--partition=main")
        eventually(lambda: not queue(machine))


def queue(node, *options):
    return node.run("squeue", "-ho", "%i", *options).split()


@pytest.fixture
def start(node, keys, tmp_path):
    def command(program, *options, **environment):
        common = [f"--certificates={keys}", "--memory=2GB"]
        return Command(
            *node.enter, *program, "slurm", *common, *options, cwd=tmp_path, **environment
        )

    return command


def test_fixed_jobs_run_are_replaced_and_end_with_ctrl_c(start, node, keys, job, tmp_path):
    options = ["--jobs=2", f"--host={HOST}", "--", "--comment=a b; $(c)"]
    impatient = {"DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "1s"}
    with start([*DSCOMB, "cluster"], *options, **impatient) as command:
        address = command.first_line()
        assert address.startswith(f"tls://{HOST}:")
        node.ask(address, keys, "client.wait_for_workers(2)")
        on_cluster = [f"--scheduler={address}", f"--certificates={keys}"]
        assert node.run(*DSCOMB, *job[0], *on_cluster) == job[1]
        assert [count > 0 for count in node.tasks_of_workers(address, keys).values()] == [True] * 2

        hosts = [listener.split(":")[0] for listener in node.listening()]
        assert [host for host in hosts if host != "127.0.0.1"] == [HOST] * 5  # the TLS ports
        assert node.run("squeue", "-ho", "%k").splitlines() == ["a b; $(c)"] * 2
        first, second = queue(node)
        assert "PRIVATE KEY" not in node.run("scontrol", "write", "batch_script", first, "-")

        # A job ends, and SLURM rejects its replacement for a while.
        node.run("scontrol", "update", "partition=main", "state=drain")
        node.run("scancel", first)
        command.until(lambda: "SLURM rejected the job" in command.err)
        node.run("scontrol", "update", "partition=main", "state=up")
        command.until(lambda: set(queue(node)) - {first, second})
        command.ctrl_c()
        assert command.status() == 130, command.err
        assert "Traceback" not in command.err
    eventually(lambda: not queue(node))
    assert {path.suffix for path in tmp_path.iterdir()} == {".out"}  # SLURM's logs, and no key


def test_adaptive_jobs_rise_from_none_and_fall_back(start, node, keys, job):
    with start([*DSCOMB, "cluster"], "--adapt", "0", "2", "--until-eof") as command:
        on_cluster = [f"--scheduler={command.first_line()}", f"--certificates={keys}"]
        assert not queue(node)
        with Command(*node.enter, *DSCOMB, *job[0], *on_cluster) as run:
            run.until(lambda: queue(node))
            assert (run.status(), run.out) == (0, job[1]), run.err
        command.until(lambda: not queue(node))
        command.process.communicate()
        assert command.status() == 0
        assert "Traceback" not in command.err


def test_the_launcher_runs_a_command_and_cancels_waiting_jobs(start, node, job):
    with start(LAUNCH, "--jobs=3", "--cores=2", "--", "--time=5", "--run", *job[0]) as command:
        command.until(lambda: len(queue(node)) == 3)  # the node has room for one
        assert (command.status(), command.out) == (0, job[1]), command.err
        assert "Traceback" not in command.err
    assert not queue(node, "--states=pending,running")


def test_a_rejected_job_gives_one_message(start):
    with start([*DSCOMB, "cluster"], "--adapt", "0", "2", "--", "--partition=absent") as command:
        assert command.status() == 1
        [message] = command.err.splitlines()
        assert "invalid partition" in message
