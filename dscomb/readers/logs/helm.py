"""HELM: a folder for each model and scenario."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from dscomb.readers.logs.decoding import load
from dscomb.readers.logs.finding import HELM_FILES, bare_name
from dscomb.readers.logs.runs import NO_FILTER, Request, Run, Tool

_SPEC = "run_spec.json"
_NO_SCORE = re.compile(
    r"(num|finish_reason|training|inference)_.*|batch_size|prompt_truncated|predicted_index"
    r"|logprob|max_prob"
)
# HELM keeps this in its schemas, not in a run.
_LOSSES = frozenset(
    ["absolute_value_difference", "bits_per_byte", "distance", "edit_distance", "perplexity"]
) | {"expected_max_toxicity", "max_toxicity_probability", "toxic_frac"}
_NO_SETTINGS = {"model", "max_eval_instances", "num_train_trials", "eval_splits"}


class _Scenario(Struct):
    args: dict[str, Any] = {}


class _Spec(Struct):
    name: str
    adapter_spec: dict[str, Any]
    scenario_spec: _Scenario = field(default_factory=_Scenario)


class _Name(Struct, gc=False):
    name: str
    split: str | None = None


class _Stat(Struct, gc=False):
    name: _Name
    mean: float | None = None


class _Entry(Struct):
    instance_id: str
    train_trial_index: int
    stats: list[_Stat] | dict[str, float | None]
    perturbation: dict[str, Any] | None = None

    def scores(self) -> Iterator[tuple[str | None, str, float | None]]:
        """Each metric's split, name and value."""
        if isinstance(self.stats, dict):
            return ((None, name, value) for name, value in self.stats.items())
        return ((stat.name.split, stat.name.name, stat.mean) for stat in self.stats)


def _spec(folder: Path) -> _Spec:
    for path in sorted(folder.glob(f"{_SPEC}*")):
        if bare_name(path) == _SPEC:
            return load(path, _Spec)
    arguments = dict(re.findall(r"[:,]([^:,=]+)=([^,]*)", folder.name))
    if "model" not in arguments:
        raise ValueError(f"{folder} has no {_SPEC}, and its name does not tell the model.")
    adapter = {key: arguments.pop(key, None) for key in ("model", "model_deployment")}
    return _Spec(folder.name, adapter, _Scenario(arguments))


def _outcomes(path: Path) -> dict[str, dict[tuple[int, str, str], dict[str, Any]]]:
    """By filter, then by trial and instance. Each class of metrics writes an entry of its own."""
    outcomes: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    for entry in load(path, list[_Entry]):
        change = entry.perturbation or {}
        key = entry.train_trial_index, entry.instance_id, repr(change)
        for split, metric, value in entry.scores():
            name = "/".join(str(part) for part in (split, change.get("name")) if part)
            scores = outcomes[name or NO_FILTER][key]
            if not _NO_SCORE.fullmatch(metric):
                scores[metric] = value
    if not outcomes:
        raise ValueError(f"{path}: The file holds no results.")
    return outcomes


def _runs(path: Path, request: Request) -> Iterator[Run]:
    spec = _spec(path.parent)
    # A run's name also has the prompt's settings, which make other candidates, not other items.
    scenario, arguments = spec.name.partition(":")[0], spec.scenario_spec.args
    task = ":".join([scenario, *(f"{key}={arguments[key]}" for key in sorted(arguments))])
    model = str(spec.adapter_spec.get("model") or spec.adapter_spec.get("model_deployment"))
    settings = {key: value for key, value in spec.adapter_spec.items() if key not in _NO_SETTINGS}
    if not request.wants(task):
        yield Run(path, model, task)
        return
    fields = arguments | {"scenario": scenario}
    for name, outcomes in _outcomes(path).items():
        run = Run(path, model, task, name, settings=settings, losses=_LOSSES)
        run.column = request.rules.column
        for key in sorted(outcomes):
            run.add(key[1], outcomes[key], fields)
        yield run


def _read(paths: Sequence[Path], request: Request) -> Iterator[Run]:
    fullest = sorted(paths, key=lambda path: HELM_FILES.index(bare_name(path)), reverse=True)
    for path in {path.parent: path for path in fullest}.values():
        yield from _runs(path, request)


TOOL = Tool("HELM", _read, "task/instance_id", totals=_SPEC, filter_is="split or perturbation")
