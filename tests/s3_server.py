"""An S3 server on loopback: moto, or the MinIO binary that DSCOMB_TEST_MINIO names."""

import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import boto3
import pytest
import xarray as xr
from botocore.config import Config
from obstore.store import S3Store
from zarr.storage import ObjectStore

from dscomb.data.places import as_place

MINIO = os.environ.get("DSCOMB_TEST_MINIO")
KEY, SECRET = "dummy-key", "dummy-secret"


def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def settings(port):
    """The environment of a client that can reach nothing but this port of loopback."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_METADATA_ENDPOINT": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "NO_PROXY": "127.0.0.1",
    }


def point_at(port):
    """Replace this process's AWS_* variables. Workers run it with `client.run`."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(settings(port))


@contextmanager
def pointed_at(port):
    before = dict(os.environ)
    point_at(port)
    try:
        yield
    finally:
        for name in settings(port):
            os.environ.pop(name, None)
        os.environ.update(before)


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """Without an endpoint and keys, a client would call AWS or the cloud's metadata address."""
    with pointed_at(closed_port()):
        yield


@contextmanager
def serving(port, folder):
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    if MINIO:
        command = [MINIO, "server", folder, "--address", f"127.0.0.1:{port}", "--certs-dir", folder]
    minio = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
    environment = os.environ | {f"MINIO_{name}": value for name, value in minio.items()}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as server:
        try:
            admin = boto3.client(
                "s3",
                endpoint_url=f"http://127.0.0.1:{port}",
                aws_access_key_id=KEY,
                aws_secret_access_key=SECRET,
                config=Config(retries={"total_max_attempts": 1}),
            )
            deadline = time.monotonic() + 60
            while True:
                try:
                    admin.create_bucket(Bucket="bucket")
                    break
                except Exception:
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)
            yield
        finally:
            server.kill()


@pytest.fixture(scope="session")
def s3_server(only_loopback, tmp_path_factory):
    """The port of a server with one bucket, called "bucket"."""
    port = closed_port()
    with serving(port, tmp_path_factory.mktemp("s3")):
        yield port


@pytest.fixture
def s3(s3_server):
    """A fresh ``s3://bucket/prefix``, with the environment set for this process and new ones."""
    with pointed_at(s3_server):
        yield f"s3://bucket/{uuid.uuid4().hex}"


def contents(location):
    """Every file at or below a path or URL, by its relative name."""
    place = as_place(location)
    if place.exists():
        return {"": place.read()}
    return {name: (place / name).read() for name in place.walk()}


def copy_files(source, target):
    """What a sync tool does."""
    for name, content in contents(source).items():
        (as_place(target) / name).write(content)


def open_result(location):
    """As a user would, without dscomb."""
    if str(location).startswith("s3://"):
        location = ObjectStore(S3Store.from_url(location, client_options={"allow_http": True}))
    return xr.open_zarr(location, consolidated=False).load()
