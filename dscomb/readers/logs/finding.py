"""Which files are logs, and whose. This looks only at a file's name and its first lines."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from dscomb.data.places import PathLike
from dscomb.readers.files import File, is_hidden, naming, plain_name

ToolName = Literal["lm-evaluation-harness", "SWE-bench", "Inspect AI", "promptfoo", "HELM"]

HEAD_BYTES = 2**16
TIME = r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?"
LM_EVAL_SAMPLES = re.compile(rf"samples_(?P<task>.+)_(?P<time>{TIME}).*\.jsonl")
HELM_FILES = "per_instance_stats.json", "display_predictions.json"  # the first is the fuller
SWE_BENCH_DETAILS = "per_instance_details.json"

_BUFFER_BYTES = 2**18
_FOREIGN_FOLDERS = {"__MACOSX", "node_modules"}
_FOREIGN_MARKS = {"zarr.json", ".zgroup", "pyvenv.cfg"}  # of folders with many files and no logs

# A log known by its name is never taken for a stray file, however damaged it is.
_NAMES: dict[ToolName, str] = {
    "lm-evaluation-harness": LM_EVAL_SAMPLES.pattern,
    "Inspect AI": rf".*\.eval|{TIME}.*_\w{{22}}\.json",
    "HELM": "|".join(HELM_FILES),
    "SWE-bench": SWE_BENCH_DETAILS,
}
# Otherwise, a suffix and all the keys that the start of the file must have.
_KEYS: list[tuple[ToolName, str, tuple[str, ...]]] = [
    ("lm-evaluation-harness", ".jsonl", ('"doc_id":', r'"doc":\s*\{', r'"filtered_resps":\s*\[')),
    ("Inspect AI", ".json", (r'"eval":\s*\{', '"run_id":', '"task_id":')),
    ("promptfoo", ".json", (r'"results":\s*\{', '"(evalId|promptIdx|testPassCount)":')),
    ("SWE-bench", ".json", (r'"(resolved_ids|completed_ids|no_generation|no_logs)":\s*\[',)),
    ("SWE-bench", ".json", ('"total_instances":', '"submitted_instances":')),
    ("SWE-bench", "/results/results.json", (r'^\s*(\Z|\{\s*"(resolved|generated)":)',)),
]


def local_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or "://" in os.fspath(path):
        raise ValueError("Logs are read from local paths, not from URLs or other objects.")
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def bare_name(path: Path) -> str:
    """Without the suffix of its compression, and with the other in lower case."""
    name = plain_name(path.name)
    return name.stem + name.suffix.lower()


@contextmanager
def _opened(path: Path, buffer_size: int) -> Iterator[tuple[BinaryIO, str]]:
    """The decompressed file, and the encoding that JSON's rules find in its first bytes."""
    with io.BufferedReader(File(path).open(), buffer_size) as file:
        yield file, json.detect_encoding(file.peek(4)[:4])


@contextmanager
def open_utf8(path: Path) -> Iterator[BinaryIO]:
    """Bytes, since decoding text that nobody reads would double the time."""
    with _opened(path, _BUFFER_BYTES) as (file, encoding):
        yield file if encoding == "utf-8" else io.BytesIO(file.read().decode(encoding).encode())


def _head(path: Path) -> str:
    with suppress(ValueError), naming(path), _opened(path, HEAD_BYTES) as (file, encoding):
        return file.read(HEAD_BYTES).decode(encoding, "replace")
    return ""


def recognise(path: Path) -> ToolName | None:
    name = bare_name(path)
    for tool, pattern in _NAMES.items():
        if re.fullmatch(pattern, name):
            return tool
    whole = (path.parent / name).as_posix()
    possible = [(tool, keys) for tool, suffix, keys in _KEYS if whole.endswith(suffix)]
    start = _head(path) if possible else ""
    return next((tool for tool, keys in possible if all(re.search(k, start) for k in keys)), None)


def files_below(top: Path) -> Iterator[Path]:
    """The files that may be logs, in the order of their names. Each folder is entered once."""
    if not top.is_dir():
        yield from [top] if top.is_file() else []
        return
    seen, waiting = set(), [top]
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        if any((folder / mark).exists() for mark in _FOREIGN_MARKS):
            continue
        names = sorted({entry.name for entry in folder.iterdir()} - _FOREIGN_FOLDERS)
        paths = [folder / name for name in names if not is_hidden(name)]
        # A broken link may stand for a log, so it stays. A pipe would block.
        yield from (path for path in paths if path.is_file() or not path.exists())
        waiting += filter(Path.is_dir, reversed(paths))


def holds_logs(path: PathLike) -> bool:
    """Whether a file is the log of an evaluation tool, or a folder has one at any depth."""
    try:
        return any(map(recognise, files_below(local_path(path))))
    except ValueError, OSError:  # whoever reads the path will say what is wrong with it
        return False
