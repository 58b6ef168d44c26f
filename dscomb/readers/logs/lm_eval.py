"""lm-evaluation-harness: a file of samples for each model and task, beside the run's totals."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, Struct, field, json

from dscomb.readers.logs.decoding import decode, load, reading
from dscomb.readers.logs.finding import LM_EVAL_SAMPLES, TIME, bare_name, open_text
from dscomb.readers.logs.runs import NO_FILTER, Request, Run, Tool

_Row = dict[str, Raw]  # its metrics have keys of their own, and most of it is never parsed

_TOTALS = re.compile(rf".*_({TIME})\.json")
# In a row that does not list its metrics, they are all the other keys.
_NO_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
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
    names = ((_TOTALS.fullmatch(bare_name(path)), path) for path in folder.glob("[!.]*"))
    return {name[1]: load(path, _Totals) for name, path in names if name}


def _field(row: _Row, key: str, kind: Any, default: Any = None) -> Any:
    try:
        return json.decode(row[key], type=kind) if key in row else default
    except DecodeError as error:
        raise DecodeError(f"{error} at `{key}`") from None


def _add(row: _Row, runs: dict[str, Run], blank: Callable[..., Run]) -> None:
    if "doc_id" not in row:
        raise DecodeError("It has no `doc_id`")
    name = _field(row, "filter", str, NO_FILTER)
    run = runs.get(name) or runs.setdefault(name, blank(filter=name))
    metrics = _field(row, "metrics", list[str])
    if metrics is None:
        metrics = [key for key in row if key not in _NO_METRICS and not key.endswith("_hash")]
    item = _field(row, "doc_id", int | str)
    run.add(
        f"{run.task}/{item}" if run.task else str(item),
        {metric: _field(row, metric, Any) for metric in metrics},
        _field(row, "doc", dict[str, Any], {}) if run.column not in (None, "task") else {},
    )
    document = hash(_field(row, "doc_hash", str, ""))  # 0 if there is none
    run.questions.append(document)
    run.answers.append(document)


def _samples(path: Path, blank: Callable[..., Run]) -> list[Run]:
    """A run for each filter."""
    runs: dict[str, Run] = {}
    with reading(path), open_text(path) as lines:
        for number, line in enumerate(lines, 1):
            try:
                if not line.isspace():
                    _add(decode(line.rstrip(), _Row, number), runs, blank)
            except DecodeError as error:
                raise ValueError(f"Line {number} is not a sample: {error}") from None
        if not runs:
            raise ValueError("The file is empty")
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
            task = ""
            blank = partial(blank, Path(bare_name(path)).stem, losses=frozenset(_LOSSES))
        yield from _samples(path, blank) if request.wants(task) else [blank()]


TOOL = Tool("lm-evaluation-harness", _read, "task/doc_id", totals=rf"results_{TIME}\.json")
