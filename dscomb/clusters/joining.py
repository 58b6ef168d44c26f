"""Reaching a scheduler that already runs."""

import ssl
from collections.abc import Iterator

from distributed import Client, Security, rpc
from distributed.comm.addressing import unparse_host_port
from distributed.utils import LoopRunner

from dscomb.clusters.addresses import is_loopback, split_address
from dscomb.clusters.certificates import security
from dscomb.data.places import PathLike

_PATIENCE_SECONDS = {"client": 10.0, "worker": 60.0}  # a worker may start before its scheduler


def needs_tls(host: str, certificates: PathLike | None) -> bool:
    return not is_loopback(host) or certificates is not None or Security().require_encryption


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _explain(error: Exception | None, address: str) -> str:
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificates do not fit the scheduler at {address}: they are another "
                f"cluster's, or have expired ({cause.verify_message})."
            )
    if error is not None and "Timed out trying to connect" in str(error):
        return f"Nobody answers at {address}. Check the address, and that the scheduler runs."
    if address.startswith("tls://"):
        return f"{address} is not a Dask scheduler with TLS, or it refused the certificate."
    return (
        f"{address} is not a Dask scheduler, or it needs TLS: then name its folder of "
        "certificates (--certificates)."
    )


def _greet(address: str, credentials: Security, role: str) -> None:
    """Ask who listens: Dask's own attempt waits for ever on a server of another kind."""
    patience = _PATIENCE_SECONDS[role]

    async def kind() -> object:
        arguments = credentials.get_connection_args(role)
        async with rpc(address, connection_args=arguments, timeout=patience) as server:
            return (await server.identity())["type"]

    try:
        found = LoopRunner().run_sync(kind, callback_timeout=1.5 * patience)
    except Exception as error:  # a stranger's bytes can fail in any way
        raise ConnectionError(_explain(error, address)) from error
    if found in ("Worker", "Nanny"):
        raise ConnectionError(f"{address} is a Dask worker. Give its scheduler's address.")


def reach(address: str, certificates: PathLike | None, role: str) -> tuple[str, Security]:
    """The full address and the credentials, once the scheduler has answered to them."""
    scheme, host, port = split_address(address)
    if scheme == "tcp" and certificates is not None:
        raise ValueError(f"{address} has no TLS. With certificates, write tls:// or no scheme.")
    if scheme == "tcp" and role == "worker" and not is_loopback(host):
        raise ValueError(f"Workers need TLS beyond loopback, and {address} has none.")
    scheme = scheme or ("tls" if needs_tls(host, certificates) else "tcp")
    credentials = security(certificates, role=role) if scheme == "tls" else Security()
    address = f"{scheme}://{unparse_host_port(host, port)}"
    _greet(address, credentials, role)
    return address, credentials


def connect(address: str, certificates: PathLike | None = None) -> Client:
    """Join a cluster. dscomb's calls run on it until the returned client is closed.

    Parameters
    ----------
    address
        ``HOST:PORT`` uses TLS, unless the host is loopback and there are no certificates.
        ``tls://`` or ``tcp://`` in front decides it.
    certificates
        The cluster's folder of certificates. By default, those in Dask's configuration.
    """
    address, credentials = reach(address, certificates, "client")
    return Client(address, security=credentials)
