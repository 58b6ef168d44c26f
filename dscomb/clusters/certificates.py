"""A cluster's certificates: making them, and loading them for Dask."""

import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

from dscomb.clusters.tls import Credentials
from dscomb.data.arguments import whole_number
from dscomb.data.outputs import OutputExistsError, local_path, staged
from dscomb.data.places import PathLike

# Dask lets any member do anything, so a key for each role would protect nothing.
_AUTHORITY, _CERTIFICATE, _KEY = "ca.pem", "member.pem", "member.key"
_ROLES = ("client", "scheduler", "worker")
_CLOCK_SKEW = timedelta(hours=1)


def _issue(expiry: datetime) -> dict[str, bytes]:
    """The files' contents. The authority's key is dropped, so it can sign nothing else."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority, member = (
        x509.Name.from_rfc4514_string(f"CN=dscomb {role} {secrets.token_hex(8)}")
        for role in ("authority", "member")
    )

    def signed(subject: x509.Name, owner: ec.EllipticCurvePrivateKey) -> bytes:
        return (
            x509.CertificateBuilder()
            .issuer_name(authority)
            .subject_name(subject)
            .public_key(owner.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime.now(UTC) - _CLOCK_SKEW)
            .not_valid_after(expiry)
            .add_extension(x509.BasicConstraints(subject == authority, None), critical=True)
            .sign(authority_key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {
        _AUTHORITY: signed(authority, authority_key),
        _CERTIFICATE: signed(member, key),
        _KEY: secret,
    }


def make_certificates(folder: PathLike, *, days: int = 365) -> datetime:
    """Write a new cluster's certificates to a new private folder, and return when they expire."""
    expiry = datetime.now(UTC) + timedelta(days=whole_number(days, "days", 1, 3650))
    if local_path(folder).exists():
        raise OutputExistsError(f"{folder} already exists. Certificates need a new folder.")
    with staged(folder, overwrite=False) as draft:
        draft.mkdir(mode=0o700)
        for name, contents in _issue(expiry).items():
            (draft / name).touch(mode=0o600)
            (draft / name).write_bytes(contents)
    return expiry


def _settings(folder: Path) -> dict[str, str]:
    settings = {"tls_ca_file": str(folder / _AUTHORITY)}
    for role in _ROLES:
        settings[f"tls_{role}_cert"] = str(folder / _CERTIFICATE)
        settings[f"tls_{role}_key"] = str(folder / _KEY)
    return settings


def security(certificates: PathLike | None = None, *, role: str = "client") -> Security:
    """Mutual TLS from a folder of certificates, or else from Dask's ``distributed.comm.tls``.

    The files that `role` needs are checked at once.
    """
    settings = {} if certificates is None else _settings(local_path(certificates).resolve())
    loaded = Credentials(require_encryption=True, **settings)
    try:
        context = loaded.get_connection_args(role)["ssl_context"]
    except OSError as error:
        raise ValueError(
            f"Cannot load the certificates in {certificates or 'the Dask configuration'}: "
            f"{error.strerror}. `dscomb cluster certificates FOLDER` makes a set."
        ) from error
    if context is None:
        raise ValueError(
            "This address needs TLS: name the cluster's folder of certificates (--certificates). "
            "`dscomb cluster certificates FOLDER` makes one for a new cluster."
        )
    if settings:
        member = x509.load_pem_x509_certificate(Path(settings["tls_client_cert"]).read_bytes())
        if member.not_valid_after_utc < datetime.now(UTC):
            raise ValueError(f"The certificates in {certificates} have expired. Make new ones.")
    return loaded
