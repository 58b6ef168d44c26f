"""From paths to the runs of one tool."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Raw

from dscomb.data.text import counted
from dscomb.readers.logs import helm, inspect_ai, lm_eval, promptfoo, swe_bench
from dscomb.readers.logs.decoding import load
from dscomb.readers.logs.finding import HEAD_BYTES, bare_name, files_below, recognise
from dscomb.readers.logs.runs import Logs, Request, Tool

_TOOLS = {m.TOOL.name: m.TOOL for m in (lm_eval, swe_bench, inspect_ai, promptfoo, helm)}


def _no_logs(path: Path) -> Exception:
    if not path.exists():
        return FileNotFoundError(f"There is no file or folder at {path}.")
    *names, last = _TOOLS
    return ValueError(
        f"{path} holds no log of {', '.join(names)} or {last} with the outcome of each item. "
        "lm-evaluation-harness writes one only with --log_samples, and promptfoo with "
        "--output FILE.json."
    )


def _is_broken(path: Path) -> bool:
    """Whether this may be a log that ends before the keys by which it would be known."""
    try:
        if bare_name(path).endswith(".json") and path.stat().st_size <= HEAD_BYTES:
            load(path, Raw)
    except ValueError, OSError:
        return True
    return False


def _left_out(tool: Tool, logs: list[Path], others: list[Path]) -> Iterator[str]:
    """A candidate that is lost without a word would make the winner look less lucky."""
    if broken := list(filter(_is_broken, others)):
        yield f"Left out {counted(len(broken), 'file')} of damaged JSON, first {broken[0].name!r}."
    totals = {p.parent for p in others if tool.totals and re.fullmatch(tool.totals, bare_name(p))}
    if bare := sorted(totals - {folder for log in logs for folder in log.parents}):
        yield (
            f"Left out {counted(len(bare), 'folder')} with a run but no outcomes by item, "
            f"first {bare[0].name!r}."
        )


def read_runs(paths: Sequence[Path], request: Request) -> Logs:
    found: dict[str, dict[Path, None]] = defaultdict(dict)  # ordered sets: paths may overlap
    others = []
    for path in paths:
        files = {file: recognise(file) for file in files_below(path)}
        if not any(files.values()):
            raise _no_logs(path)
        for file, name in files.items():
            if name is None:
                others.append(file)
            else:
                found[name][file] = None
    if len(found) > 1:
        examples = " and ".join(f"{name} ({next(iter(logs))})" for name, logs in found.items())
        raise ValueError(f"There are logs of {examples}. Give the paths of one tool's logs.")
    [(tool, logs)] = [(tool, list(found[name])) for name, tool in _TOOLS.items() if name in found]
    return Logs(tool, list(tool.read(logs, request)), list(_left_out(tool, logs, others)))
