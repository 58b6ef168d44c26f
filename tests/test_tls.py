"""Connections of one thread, as in a scheduler, of which one loses its peer."""

import pickle
import socket
import ssl
from contextlib import ExitStack, suppress

import pytest

from dscomb import clusters
from dscomb.clusters.tls import Credentials


@pytest.fixture(params=["folder", "temporary"])
def connect(request, tmp_path):
    clusters.make_certificates(tmp_path / "keys")
    made = (
        clusters.security(tmp_path / "keys")
        if request.param == "folder"
        else Credentials.temporary()
    )
    credentials = pickle.loads(pickle.dumps(made))  # as a worker process gets them
    contexts = [
        credentials.get_connection_args("worker")["ssl_context"],
        credentials.get_listen_args("scheduler")["ssl_context"],
    ]

    def pair():
        ends = []
        for is_server, plain in enumerate(socket.socketpair()):
            plain.setblocking(False)
            end = contexts[is_server].wrap_socket(plain, bool(is_server), False)
            ends.append(stack.enter_context(end))
        for end in 3 * ends:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
                end.recv(1)  # session tickets, whose reading would clear the errors
        return ends

    with ExitStack() as stack:
        yield pair


@pytest.mark.parametrize("side", [0, 1], ids=["worker", "scheduler"])
def test_a_lost_peer_breaks_no_other_connection(connect, side):
    sound, broken = connect(), connect()
    broken[1 - side].close()
    with pytest.raises((BrokenPipeError, ssl.SSLEOFError)):
        broken[side].send(b"x")
    with pytest.raises(ssl.SSLWantReadError):
        sound[side].recv(1)
    sound[1 - side].send(b"y")
    assert sound[side].recv(1) == b"y"
