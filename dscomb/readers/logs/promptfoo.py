"""promptfoo: one file, with every prompt and provider on every test."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import xxhash
from msgspec import Struct, field

from dscomb.readers.logs.candidates import shortened
from dscomb.readers.logs.decoding import load
from dscomb.readers.logs.runs import ERRORED, Request, Run, Tool

_ERROR = 2  # a `failureReason`; 1 is a failed assertion
_LONGEST_LABEL = 60


class _Provider(Struct):
    id: str = ""
    label: str | None = None


class _Prompt(Struct):
    label: str = ""


class _Test(Struct):
    description: str | None = None
    vars: dict[str, Any] | None = None
    asserts: Any = field(name="assert", default=None)
    metadata: dict[str, Any] | None = None


class _Result(Struct, rename="camel"):
    test_idx: int
    prompt_idx: int
    success: bool
    provider: _Provider
    prompt: _Prompt
    test_case: _Test
    prompt_id: str | None = None
    score: float | None = None
    named_scores: dict[str, Any] | None = None
    failure_reason: int | None = None


class _Results(Struct):
    results: list[_Result]
    timestamp: str = ""


class _Config(Struct):
    providers: Any = None


class _Output(Struct):
    results: _Results
    config: _Config = field(default_factory=_Config)


def _item(test: _Test) -> str:
    """A test is known by its content, since each repeat and each file numbers it anew."""
    given = {k: v for k, v in (test.vars or {}).items() if k[:1] != "_" and k != "sessionId"}
    content = json.dumps([test.description, given, test.asserts], sort_keys=True)
    title = test.description or " ".join(str(given[name]) for name in sorted(given))
    return f"{shortened(title)} #{xxhash.xxh3_64_hexdigest(content.encode())[:12]}".lstrip()


def _provider_config(config: _Config, provider: str, twin: int) -> Any:
    entries = config.providers if isinstance(config.providers, list) else []
    entries = [entry if isinstance(entry, dict) else {"id": entry} for entry in entries]
    named = [entry for entry in entries if (entry.get("label") or entry.get("id")) == provider]
    return named[twin].get("config") if twin < len(named) else None


def _candidates(path: Path, output: _Output) -> dict[int, Run]:
    firsts = {result.prompt_idx: result for result in reversed(output.results.results)}
    runs, twins = {}, Counter[Any]()
    for index, result in sorted(firsts.items()):
        provider, label = result.provider.label or result.provider.id, result.prompt.label
        twin = twins[provider, label, result.prompt_id]
        twins[provider, label, result.prompt_id] += 1
        settings = {
            "config": _provider_config(output.config, provider, twin),
            "_identity": [label, result.prompt_id, twin],
        }
        name = f"{provider}: {shortened(label, _LONGEST_LABEL)}"
        runs[index] = Run(path, name, time=output.results.timestamp, settings=settings)
    return runs


def _runs(path: Path, column: str | None) -> list[Run]:
    output = load(path, _Output)
    if not output.results.results:
        raise ValueError(f"{path}: The file holds no results.")
    runs, items = _candidates(path, output), {}
    for result in sorted(output.results.results, key=lambda r: (r.test_idx, r.prompt_idx)):
        run, test = runs[result.prompt_idx], result.test_case
        if result.test_idx not in items:
            items[result.test_idx] = _item(test)
        scores = {"success": result.success, "score": result.score}
        scores = (result.named_scores or {}) | scores
        if result.failure_reason == _ERROR:
            scores = dict.fromkeys(scores)
            run.remarks[ERRORED] += 1
        run.column = column
        run.add(items[result.test_idx], scores, (test.vars or {}) | (test.metadata or {}))
    return list(runs.values())


def _read(paths: Sequence[Path], request: Request) -> Iterator[Run]:
    for path in paths:
        yield from _runs(path, request.rules.column)


TOOL = Tool("promptfoo", _read, "test", metric="success")
