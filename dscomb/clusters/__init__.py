"""Starting and joining Dask clusters: on loopback by default, and with TLS beyond it."""

from dscomb.clusters.certificates import make_certificates, security
from dscomb.clusters.joining import connect
from dscomb.clusters.one_machine import local
from dscomb.clusters.queueing import slurm

__all__ = ["connect", "local", "make_certificates", "security", "slurm"]
