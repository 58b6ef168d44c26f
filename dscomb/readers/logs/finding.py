"""Which files are logs, and whose. This looks only at a file's name and its first lines."""

import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TextIO

import pyarrow as pa

from dscomb.data.places import PathLike

ToolName = Literal["lm-evaluation-harness", "SWE-bench", "Inspect AI", "promptfoo", "HELM"]

HEAD_LETTERS = 2**16
TIME = r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?"
LM_EVAL_SAMPLES = re.compile(rf"samples_(?P<task>.+)_(?P<time>{TIME}).*\.jsonl")
HELM_FILES = "per_instance_stats.json", "display_predictions.json"  # the first is the fuller
SWE_BENCH_DETAILS = "per_instance_details.json"

_COMPRESSED = {".gz", ".bz2", ".zst", ".lz4"}
_FOREIGN_FOLDERS = {"__MACOSX", "node_modules"}
_FOREIGN_MARKS = {"zarr.json", "pyvenv.cfg"}  # their folders hold many files, and no logs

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
    """A file's name without the suffix of its compression."""
    return path.stem if path.suffix in _COMPRESSED else path.name


def open_text(path: Path) -> TextIO:
    """Decompressed by its suffix, and decoded as JSON's rules say."""
    stream = io.BufferedReader(pa.input_stream(str(path)))
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), newline="\n")


def head(path: Path) -> str:
    """The start of a file's text, or nothing if it cannot be read."""
    try:
        with open_text(path) as text:
            text.reconfigure(errors="replace")  # type: ignore[attr-defined]
            return text.read(HEAD_LETTERS)
    except (OSError, pa.ArrowException):
        return ""


def recognise(path: Path) -> ToolName | None:
    name = bare_name(path)
    for tool, pattern in _NAMES.items():
        if re.fullmatch(pattern, name):
            return tool
    whole = (path.parent / name).as_posix().lower()
    possible = [(tool, keys) for tool, suffix, keys in _KEYS if whole.endswith(suffix)]
    start = head(path) if possible else ""
    return next((tool for tool, keys in possible if all(re.search(k, start) for k in keys)), None)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _FOREIGN_FOLDERS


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
        with os.scandir(folder) as listing:
            entries = sorted((e for e in listing if _is_visible(e.name)), key=lambda e: e.name)
        yield from (Path(entry) for entry in entries if entry.is_file())
        waiting += [Path(entry) for entry in reversed(entries) if entry.is_dir()]


def holds_logs(path: PathLike) -> bool:
    """Whether a file is the log of an evaluation tool, or a folder has one at any depth."""
    try:
        return any(map(recognise, files_below(local_path(path))))
    except (ValueError, OSError):  # whoever reads the path will say what is wrong with it
        return False
