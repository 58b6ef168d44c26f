import pickle
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from s3_server import MINIO, SECRET, closed_port, pointed_at

from dscomb.data import s3_client
from dscomb.data.places import as_place


@pytest.fixture(params=["tmp_path", "s3"])
def folder(request):
    return as_place(request.getfixturevalue(request.param)) / "папка #1 100%"


def test_files_are_written_listed_and_deleted(folder):
    file = folder / "a"
    assert (folder.names(), file.exists()) == ([], False)
    with pytest.raises(FileNotFoundError, match=f"Cannot read {file}"):
        file.read()
    for place, data in [(file, b"old"), (file, b"new"), (folder / "deeper/b", b"")]:
        place.write(data)
    assert (file.read(), file.exists(), file.name) == (b"new", True, "a")
    assert (folder.names(), folder.exists()) == (["a"], False)
    assert {pickle.loads(pickle.dumps(file)), as_place(str(file))} == {file}
    assert SECRET.encode() not in pickle.dumps(file)
    file.delete()
    file.delete()
    assert folder.names() == []


def test_a_failed_write_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match=r"Cannot write .*folder: Is a directory"):
        as_place(tmp_path / "folder").write(b"")
    assert as_place(tmp_path).names() == []


@pytest.mark.parametrize(
    "location",
    ["tape://a/b", "s3://", "s3://a/../b", "s3://a//b", f"s3://k:{SECRET}@a", Path("s3://a/b"), 7],
)
def test_other_locations_are_refused(location):
    with pytest.raises(ValueError, match="Expected a local path") as caught:
        as_place(location)
    assert SECRET not in str(caught.value)


def test_obstore_is_imported_late_and_missed_plainly():
    script = (
        "import sys; from dscomb.data.places import as_place;"
        "assert not {'zarr', 'obstore'} & set(sys.modules);"
        "sys.modules['obstore'] = None; as_place('s3://bucket/a')"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ValueError: S3 needs dscomb's extra" in run.stderr


def test_a_silent_server_is_given_up(s3, monkeypatch):
    monkeypatch.setattr(s3_client, "PATIENCE", timedelta(seconds=0.05))
    with socket.create_server(("127.0.0.1", 0)) as silent, pointed_at(silent.getsockname()[1]):
        monkeypatch.setenv("AWS_TIMEOUT", "100ms")
        with pytest.raises(ConnectionError, match=r"timed out.*AWS_TIMEOUT"):
            as_place(s3).read()


needs_minio = pytest.mark.skipif(not MINIO, reason="moto takes any key")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"}, "no answer from http://127.0.0.1"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:{closed}"}, "AWS_ENDPOINT_URL must look like"),
        ({"AWS_SECRET_ACCESS_KEY": None}, "Missing SecretAccessKey"),
        (
            {
                "AWS_METADATA_ENDPOINT": "http://127.0.0.1:{closed}",
                "AWS_ACCESS_KEY_ID": None,
                "AWS_SECRET_ACCESS_KEY": None,
            },
            "no keys were found",
        ),
        pytest.param({"AWS_SECRET_ACCESS_KEY": "wrong"}, "403 Forbidden", marks=needs_minio),
        pytest.param({"AWS_ACCESS_KEY_ID": "wrong"}, "403 Forbidden", marks=needs_minio),
    ],
)
def test_bad_settings_give_one_line(s3, changes, cause):
    place = as_place(s3)
    place.names()  # a client with the right settings is cached
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(s3_client, "PATIENCE", timedelta(seconds=0.05))
        for name, value in changes.items():
            patch.setenv(name, value.format(closed=closed_port())) if value else patch.delenv(name)
        for action in place.read, place.exists, place.names, place.delete, lambda: place.write(b""):
            with pytest.raises(OSError, match=rf"^Cannot \w+ {s3}: .*{cause}.*\.$") as caught:
                action()
            assert not isinstance(caught.value, FileNotFoundError)
