"""Which runs are one candidate, and what it is called.

Runs of one model on the same items are reruns if their settings are equal, and rivals if not.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from dscomb.readers.logs.choosing import Task
from dscomb.readers.logs.runs import Run

Settings = dict[tuple[str, ...], str]

# These change no answer.
_IGNORED = re.compile(
    r"(max_)?batch_size|device(_map)?|parallelize|gpu_memory_utilization|trust_remote_code"
    r"|num_concurrent|max_connections|max_retries|(attempt_)?timeout|cache(_dir)?|(.*_)?headers?"
)
# A name goes into reports, and these must not.
_SECRET = re.compile(r".*(key|token|secret|password|auth|authorization|credentials)(_?id)?", re.I)
_LONGEST_VALUE = 40


def shortened(text: str, width: int = _LONGEST_VALUE) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."


def _is_secret(key: str, value: Any) -> bool:
    return bool(_SECRET.fullmatch(key)) and str(value).lower() not in ("true", "false")


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if not (_IGNORED.fullmatch(key) or _is_secret(key, inner)):
                yield from _leaves(inner, (*keys, key))
    elif value is not None:
        yield keys, value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _telling_keys(tasks: list[Task], settings: dict[Run, Settings]) -> dict[str, list[Any]]:
    """For each model, the settings that differ among its runs on the same items."""
    telling: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for task in tasks:
        by_model = defaultdict(list)
        for run in task.runs:
            by_model[run.model].append(run)
        for model, runs in by_model.items():
            keys = {key for run in runs for key in settings[run]}
            keys = {key for key in keys if len({settings[run].get(key) for run in runs}) > 1}
            telling[model] |= keys if keys and _overlap(runs) else set()
    return {model: sorted(keys) for model, keys in telling.items()}


def _overlap(runs: list[Run]) -> bool:
    """False for shards, whose settings only say which items each took."""
    ids = [set(run.ids) for run in runs]
    is_open = not all(run.lists_all for run in runs)
    return is_open or len(set().union(*ids)) < sum(map(len, ids))


def _label(model: str, settings: tuple[tuple[tuple[str, ...], str | None], ...]) -> str:
    parts = dict.fromkeys(
        f"{keys[-1]}={shortened(value)}"
        for keys, value in settings
        if value is not None and not keys[0].startswith("_") and "://" not in value
    )
    return f"{model} ({', '.join(parts)})" if parts else model


def name_candidates(tasks: list[Task]) -> tuple[dict[Run, str], list[str]]:
    """Each run's candidate, and a note if some share a model."""
    settings = {run: dict(_leaves(run.settings)) for task in tasks for run in task.runs}
    telling = _telling_keys(tasks, settings)
    identities = {
        run: (run.model, tuple((key, values.get(key)) for key in telling[run.model]))
        for run, values in settings.items()
    }
    labels, taken = {}, set()
    for identity in dict.fromkeys(identities.values()):
        label = plain = _label(*identity)
        number = 1
        while label in taken:
            label = f"{plain} #{(number := number + 1)}"
        labels[identity] = label
        taken.add(label)
    note = "Runs of one model with different settings are different candidates."
    names = {run: labels[identity] for run, identity in identities.items()}
    return names, [note] if any(telling.values()) else []
