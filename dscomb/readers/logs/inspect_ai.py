"""Inspect AI: a log for each model and task, as JSON or as a zip of JSON files."""

import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from compression.zstd import ZstdError
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from dscomb.readers.files import File, naming
from dscomb.readers.logs.decoding import decode, load
from dscomb.readers.logs.finding import bare_name
from dscomb.readers.logs.runs import ERRORED, Request, Run, Tool
from dscomb.readers.values import cell_value

_ZIP_ERRORS = zipfile.BadZipFile, ZstdError, zlib.error, EOFError, KeyError, RuntimeError
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_JOURNAL = re.compile(r"_journal/summaries/(\d+)\.json")
_LIMITS = "message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit"
_COMPARED_LETTERS = 1000  # a summary cuts long texts, and joins their lines


class _Score(Struct):
    value: Any


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] = ""


class _Sample(Struct):
    id: int | str
    epoch: int
    input: str | list[_Message] = ""
    target: str | list[str] = ""
    metadata: dict[str, Any] | None = None
    scores: dict[str, _Score] | None = None
    error: Any = None


class _Dataset(Struct):
    sample_ids: list[int | str] | None = None


class _Spec(Struct):
    task: str
    model: str
    task_id: str = ""
    created: str = ""
    dataset: _Dataset = field(default_factory=_Dataset)
    config: dict[str, Any] = {}
    task_version: Any = None
    task_args: Any = None
    model_args: Any = None
    model_generate_config: Any = None
    model_roles: Any = None


class _Step(Struct):
    solver: str
    params: Any = None


class _Plan(Struct):
    steps: list[_Step] = []
    config: Any = None


class _Log(Struct):
    eval: _Spec
    status: str = "started"
    plan: _Plan = field(default_factory=_Plan)
    samples: list[_Sample] | None = None


def _unzip(archive: zipfile.ZipFile) -> _Log:
    """The summaries hold every score, so no transcript is read. An unfinished log has a journal."""

    def member(name: str, kind: Any) -> Any:
        with naming(name):
            return decode(archive.read(name), kind)

    names = archive.namelist()
    log: _Log = member("header.json" if "header.json" in names else "_journal/start.json", _Log)
    journal = sorted({(int(m[1]), m[0]) for m in map(_JOURNAL.fullmatch, names) if m})
    parts = ["summaries.json"] if "summaries.json" in names else [name for _, name in journal]
    log.samples = [sample for name in parts for sample in member(name, list[_Sample])]
    return log


def _load(path: Path) -> _Log:
    if not bare_name(path).endswith(".eval"):
        return load(path, _Log)
    with naming(path), File(path).unpacked() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _unzip(archive)
        except _ZIP_ERRORS as error:
            raise ValueError(f"The archive is damaged: {error}") from None


def _number(value: Any) -> Any:
    return (
        _GRADES[value] if isinstance(value, str) and value in _GRADES else cell_value(value, False)
    )


def _scores(sample: _Sample) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    for scorer, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            scores |= {f"{scorer}/{key}": _number(value) for key, value in score.value.items()}
        elif score.value is not None:
            scores[scorer] = _number(score.value)
    return scores


def _texts(value: str | Sequence[str | _Message | _Part]) -> Iterator[str]:
    for part in [value] if isinstance(value, str) else value:
        if isinstance(part, _Message):
            yield from _texts(part.content)
        else:
            yield part if isinstance(part, str) else part.text


def _fingerprint(value: str | Sequence[str | _Message]) -> int:
    return hash(tuple(" ".join(text.split())[:_COMPARED_LETTERS] for text in _texts(value)))


def _settings(log: _Log) -> dict[str, Any]:
    spec = log.eval
    return {limit: spec.config.get(limit) for limit in _LIMITS} | {
        "model_config": spec.model_generate_config,
        "task_config": log.plan.config,
        "model_args": spec.model_args,
        "task_args": spec.task_args,
        "task_version": spec.task_version,
        "solver": "+".join(step.solver for step in log.plan.steps),
        "steps": {str(i): step.params for i, step in enumerate(log.plan.steps)},
        "_roles": spec.model_roles,
    }


def _fill(run: Run, log: _Log) -> None:
    # A sample that was run again within a log replaces its earlier attempt.
    samples = {(str(sample.id), sample.epoch): sample for sample in log.samples or []}
    ids = [*map(str, log.eval.dataset.sample_ids or []), *(item for item, _ in samples)]
    epochs = sorted({epoch for _, epoch in samples} or {1})
    for item, epoch in itertools.product(dict.fromkeys(ids), epochs):
        sample = samples.get((item, epoch))
        scores = _scores(sample) if sample else {}
        run.add(item, scores, (sample and sample.metadata) or {})
        run.questions.append(_fingerprint(sample.input) if sample else 0)
        run.answers.append(_fingerprint(sample.target) if sample else 0)
        if not scores:
            run.remarks[ERRORED if sample and sample.error else "had no score"] += 1


def _read(paths: Sequence[Path], request: Request) -> Iterator[Run]:
    for path in paths:
        log = _load(path)
        spec = log.eval
        run = Run(path, spec.model, spec.task, time=spec.created, settings=_settings(log))
        run.column = request.rules.column
        run.attempt, run.has_failed = spec.task_id, log.status != "success"
        _fill(run, log)
        yield run


TOOL = Tool("Inspect AI", _read, "task/id")
