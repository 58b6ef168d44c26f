"""Which addresses are loopback, and which need TLS."""

import ipaddress
import re
import socket

LOOPBACK = "127.0.0.1"
HTTP_ADDRESS = f"{LOOPBACK}:0"  # TLS does not cover Dask's HTTP pages, so they stay here

_ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?"
    r"(?P<host>\w[\w-]{0,62}(?:\.[\w-]{1,63})*|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})/?",
    re.ASCII,
)


def split_address(address: str) -> tuple[str | None, str, int]:
    """The scheme, if one is written, the host and the port."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None or not 0 < int(parts["port"]) < 2**16:
        raise ValueError(
            f"{address!r} is not a scheduler's address. Write HOST:PORT, tls://HOST:PORT or "
            "tcp://HOST:PORT."
        )
    return parts["scheme"], parts["host"].strip("[]"), int(parts["port"])


def is_loopback(host: str) -> bool:
    """Told from the text alone, so that no name server decides whether TLS is used."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listening_ip(host: str, port: int) -> str:
    """The one address of this machine that `host` names, once the port is known to be free."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        if ipaddress.ip_address(address[0]).is_unspecified:
            raise ValueError(f"`host` must be the one address that workers call, not {host!r}.")
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host!r}, port {port}: {str(error.strerror).split(' (')[0]}. "
            "`host` must name this machine, and `port` be free."
        ) from error
    return str(address[0])
