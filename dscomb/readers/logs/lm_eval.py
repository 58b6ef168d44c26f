"""lm-evaluation-harness: a file of samples for each model and task, beside the run's totals."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, defstruct, field
from msgspec.structs import astuple

from dscomb.readers.files import naming
from dscomb.readers.logs.decoding import decode, load
from dscomb.readers.logs.finding import LM_EVAL_SAMPLES, TIME, bare_name, open_utf8
from dscomb.readers.logs.runs import NO_FILTER, Request, Run, Tool, by_place

_TOTALS = re.compile(rf".*_({TIME})\.json")
# In a row that does not list its metrics, they are all the other keys.
_NO_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_NO_METRICS |= {"metrics", "doc_hash", "prompt_hash", "target_hash"}
# For samples without their totals, which say it for every metric.
_LOSSES = {
    "perplexity",
    "word_perplexity",
    "byte_perplexity",
    "bits_per_byte",
    "brier_score",
    "ter",
}
_TASK_SETTINGS = "num_fewshot", "generation_kwargs", "description", "doc_to_text", "gen_prefix"


class _Row(Struct):
    doc_id: int | str
    filter: str = NO_FILTER
    metrics: list[str] | None = None
    doc_hash: str = ""


_N_FIXED = len(_Row.__struct_fields__)


class _Config(Struct):
    model: Any = None
    model_args: str | dict[str, Any] | None = None


class _Totals(Struct):
    config: _Config = field(default_factory=_Config)
    configs: dict[str, dict[str, Any]] = {}
    higher_is_better: dict[str, dict[str, bool | None]] = {}
    model_name_sanitized: str | None = None
    system_instruction: str | None = None
    fewshot_as_multiturn: bool | None = None
    chat_template_sha: str | None = None

    def settings(self, task: str) -> dict[str, Any]:
        arguments = self.config.model_args or {}
        if isinstance(arguments, str):
            arguments = dict(part.strip().partition("=")[::2] for part in arguments.split(","))
        return {key: self.configs.get(task, {}).get(key) for key in _TASK_SETTINGS} | {
            "backend": self.config.model,
            "model_args": arguments,
            "system_instruction": self.system_instruction,
            "multiturn": self.fewshot_as_multiturn or None,
            "chat_template": self.chat_template_sha and self.chat_template_sha[:8],
        }

    def losses(self, task: str) -> frozenset[str]:
        better = dict.fromkeys(_LOSSES, False) | self.higher_is_better.get(task, {})
        return frozenset(metric for metric, is_higher in better.items() if is_higher is False)


def _totals_by_time(folder: Path) -> dict[str, _Totals]:
    names = {path: bare_name(path) for path in folder.glob("[!.]*")}
    times = {name["time"] for name in map(LM_EVAL_SAMPLES.fullmatch, names.values()) if name}
    found = ((_TOTALS.fullmatch(name), path) for path, name in names.items())
    return {name[1]: load(path, _Totals) for name, path in found if name and name[1] in times}


@cache
def _row_type(metrics: tuple[str, ...], keeps_doc: bool) -> Any:
    """Each metric has a key of its own, which becomes a field here."""
    keys = {f"value{i}": metric for i, metric in enumerate(metrics)}
    fields: list[Any] = [(name, Any, None) for name in keys]
    fields += [("doc", dict[str, Any], {})] if keeps_doc else []
    return defstruct("Row", fields, bases=(_Row,), rename=keys)


def _metrics(line: bytes, number: int, row: _Row) -> tuple[str, ...]:
    keys = decode(line, dict[str, Raw], number) if row.metrics is None else row.metrics
    return tuple(dict.fromkeys(key for key in keys if key not in _NO_METRICS))


def _rows(path: Path, keeps_doc: bool) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each row with its scores. A row is parsed twice only if its metrics are new."""
    kind, last = _Row, None
    with naming(path), open_utf8(path) as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            row = decode(line, kind, number)
            if last is None or (row.metrics, row.filter) != last:
                metrics, last = _metrics(line, number, row), (row.metrics, row.filter)
                kind = _row_type(metrics, keeps_doc)
                row = decode(line, kind, number)
            yield row, dict(zip(metrics, astuple(row)[_N_FIXED:], strict=False))
        if last is None:
            raise ValueError("The file is empty.")


def _samples(path: Path, blank: Callable[..., Run], column: str | None) -> list[Run]:
    """A run for each filter."""
    runs: dict[str, Run] = {}
    keeps_doc = column is not None
    for row, scores in _rows(path, keeps_doc):
        run = runs.get(row.filter) or runs.setdefault(row.filter, blank(filter=row.filter))
        run.add(row.doc_id, scores, row.doc if keeps_doc else {})
        document = hash(row.doc_hash)  # 0 if there is none
        run.questions.append(document)
        run.answers.append(document)
    return list(runs.values())


def _read(paths: Sequence[Path], request: Request) -> Iterator[Run]:
    totals_in = cache(_totals_by_time)
    for path in paths:
        blank = partial(Run, path, column=request.rules.column)
        if name := LM_EVAL_SAMPLES.fullmatch(bare_name(path)):
            task, beside = name["task"], totals_in(path.parent)
            totals = beside.get(name["time"], _Totals())
            # `--output_path FILE.json` puts all the models into one folder.
            is_shared = len({other.model_name_sanitized for other in beside.values()}) > 1
            model = (is_shared and totals.model_name_sanitized) or path.parent.name
            details = {"settings": totals.settings(task), "losses": totals.losses(task)}
            blank = partial(blank, model, task, time=name["time"], **details)
        else:  # renamed, presumably after its model
            task, stem = "", Path(bare_name(path)).stem
            blank = partial(blank, stem, settings=by_place(path, path), losses=frozenset(_LOSSES))
        yield from _samples(path, blank, request.rules.column) if request.wants(task) else [blank()]


TOOL = Tool("lm-evaluation-harness", _read, "task/doc_id", totals=rf"results_{TIME}\.json")
