"""A scheduler, two workers and a client, each in a network namespace, on one bridge."""

import shlex
import sys

import pytest
from processes import DSCOMB, LAUNCH, Command

from dscomb import clusters

CLIENT, HEAD, *NODES = (f"10.77.0.{i}" for i in range(1, 5))
ADDRESS = f"{HEAD}:8786"
SHAKE_HANDS = """
import socket, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[1])
context.check_hostname = False
context.verify_flags &= ~ssl.VERIFY_X509_STRICT
for address in sys.argv[2:]:
    with context.wrap_socket(socket.create_connection(address.split(":"), 60)) as stream:
        try:
            print("served" if stream.recv(1) else "refused")
        except (ssl.SSLError, ConnectionResetError):
            print("refused")
"""


@pytest.fixture(scope="module")
def machines(new_machine):
    found = {ip: new_machine() for ip in (CLIENT, HEAD, *NODES)}
    switch = new_machine()
    switch.ip("link add switch up type bridge")
    for index, (ip, machine) in enumerate(found.items()):
        switch.ip(
            f"link add port{index} type veth peer name eth0 netns {machine.pid}",
            f"link set port{index} master switch up",
        )
        machine.ip(f"address add {ip}/24 dev eth0", "link set eth0 up")
    return found


@pytest.fixture(scope="module")
def launch(machines, keys):
    """The launcher on the client's machine, with nsenter in the place of ssh."""
    cases = "".join(
        f'{ip}) exec {shlex.join(machine.enter)} sh -c "$1";;' for ip, machine in machines.items()
    )
    remote_shell = shlex.join(["sh", "-c", f"case $0 in {cases} esac"])
    options = [f"--certificates={keys}", f"--remote-shell={remote_shell}", "--workers=1"]
    return [*machines[CLIENT].enter, *LAUNCH, "hosts", HEAD, *NODES, *options]


@pytest.fixture(scope="class")
def running(launch):
    with Command(*launch) as command:
        assert command.first_line() == f"tls://{ADDRESS}"
        yield
        command.ctrl_c()
        assert command.status() == 130
        assert "Traceback" not in command.err


@pytest.mark.usefixtures("running")
class TestARunningCluster:
    def test_both_workers_share_the_work(self, machines, keys, job):
        arguments, expected = job
        client = machines[CLIENT]
        options = [f"--scheduler={ADDRESS}", f"--certificates={keys}"]
        assert client.run(*DSCOMB, *arguments, *options) == expected
        tasks = client.tasks_of_workers(ADDRESS, keys)
        assert sorted(worker.rpartition(":")[0] for worker in tasks) == [
            f"tls://{ip}" for ip in NODES
        ]
        assert min(tasks.values()) > 0

    def test_every_port_beyond_loopback_demands_a_certificate(self, machines, keys):
        exposed = [
            address
            for machine in machines.values()
            for address in machine.listening()
            if not address.startswith("127.0.0.1:")
        ]
        # The scheduler, and on each node a worker and its nanny.
        assert sorted(address.split(":")[0] for address in exposed) == sorted([HEAD, *NODES * 2])
        answers = machines[CLIENT].run(sys.executable, "-c", SHAKE_HANDS, keys / "ca.pem", *exposed)
        assert answers.split() == ["refused"] * len(exposed)

    def test_a_client_without_the_certificate_is_refused(self, machines, job, tmp_path):
        clusters.make_certificates(tmp_path / "theirs")
        for options, message in [
            ([f"--scheduler={ADDRESS}"], "needs TLS"),
            ([f"--scheduler=tcp://{ADDRESS}"], "needs TLS"),
            ([f"--scheduler={ADDRESS}", f"--certificates={tmp_path}/theirs"], "another cluster's"),
        ]:
            with Command(*machines[CLIENT].enter, *DSCOMB, *job[0], *options) as command:
                assert command.status() == 1
                [line] = command.err.splitlines()
                assert message in line


def test_the_launcher_runs_a_command_and_stops_every_host(launch, job):
    with Command(*launch, "--run", *job[0]) as command:
        assert command.status() == 0
        assert command.out == job[1]
        assert "Traceback" not in command.err
