"""TLS in which a broken connection leaves the others alone.

Python leaves a failed system call in OpenSSL's error queue, which all sockets of a thread share
(https://github.com/python/cpython/issues/148594). After one write to a peer that has left, a
scheduler would take its workers and clients for gone too.
"""

import ssl
from collections.abc import Callable
from typing import Any

from distributed import Security


def _clearing_errors(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(socket: ssl.SSLSocket, *arguments: Any, **options: Any) -> Any:
        try:
            return method(socket, *arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                # Making a connection object clears the queue, for which Python has no call.
                idle = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                idle.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _clearing_errors(ssl.SSLSocket.do_handshake)
    read = _clearing_errors(ssl.SSLSocket.read)  # which recv and recv_into call
    send = _clearing_errors(ssl.SSLSocket.send)


def _mended(arguments: dict[str, Any]) -> dict[str, Any]:
    if (context := arguments["ssl_context"]) is not None:
        context.sslsocket_class = _Socket
    return arguments


class Credentials(Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _mended(super().get_connection_args(role))  # type: ignore[no-untyped-call]

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _mended(super().get_listen_args(role))  # type: ignore[no-untyped-call]
