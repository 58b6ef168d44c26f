"""The logs of evaluation tools, as error matrices."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.places import PathLike
from dscomb.readers.logs.assembling import assemble
from dscomb.readers.logs.finding import bare_name, holds_logs, local_path
from dscomb.readers.logs.runs import Items, Logs, Request
from dscomb.readers.rules import Missing, Repeated, Rules

__all__ = ["holds_logs", "read_log_inputs", "read_logs"]


def _read(paths: Sequence[PathLike], request: Request) -> Logs:
    from dscomb.readers.logs.tools import read_runs  # other inputs need none of its parsers

    return read_runs(list(map(local_path, paths)), request)


def _dataset_name(paths: Sequence[PathLike]) -> str:
    common = Path(os.path.commonpath(list(map(local_path, paths))))
    return (common.name if common.is_dir() else Path(bare_name(common)).stem) or "logs"


def read_logs(
    paths: PathLike | Sequence[PathLike],
    *,
    metric: str | None = None,
    filter: str | None = None,
    tasks: Sequence[str] | None = None,
    items: Items = None,
    missing: Missing | None = None,
    repeated: Repeated | None = None,
    threshold: float | None = None,
    groups: str | None = None,
    group_before: str | None = None,
    stratify: str | None = None,
) -> ErrorMatrix:
    """Read what lm-evaluation-harness, SWE-bench, Inspect AI, promptfoo or HELM wrote.

    All the models are joined on the item's id. The matrix's `notes` say what was read.

    Parameters
    ----------
    paths : path or sequence of paths
        Local files or folders of one tool. Folders are searched to any depth.
    metric : str, optional
        The metric or scorer, if there are several. Of ``"acc,exact_match"``, each task takes the
        first that it has.
    filter : str, optional
        Likewise, the filter of lm-evaluation-harness, or the split and perturbation of HELM.
    tasks : sequence of str, optional
        The tasks to pool, by name or by a pattern such as ``"mmlu_*"``. By default, all.
    items : int, path or sequence of str, optional
        The number of items, their ids, or a file with an id on each line. Needed where logs list
        only the solved items.
    missing : {"wrong", "drop"}, optional
        Count an errored or absent outcome as wrong, or leave its item out.
    repeated : {"first", "last", "mean", "keep"}, optional
        What to do with reruns, epochs and trials. "keep" makes each a row, grouped by item.
    threshold : float, optional
        A score at or above it counts as 1.
    groups, stratify : str, optional
        Split by group or by class: "task", "repository", "scenario" or a field of the items.
    group_before : str, optional
        Split by group, which is the part of the id before this text.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     for agent, solved in ("small", '["a__b-1"]'), ("large", '["a__b-1", "a__b-2"]'):
    ...         path = Path(folder, agent, "results", "results.json")
    ...         path.parent.mkdir(parents=True)
    ...         _ = path.write_text(f'{{"resolved": {solved}}}')
    ...     read_logs(folder, items=5).shape
    (5, 2)
    """
    rules = Rules(
        missing=missing,
        repeated=repeated,
        threshold=threshold,
        groups=groups,
        group_before=group_before,
        stratify=stratify,
    )
    request = Request.checked(metric, filter, tasks, items, rules)
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not paths:
        raise ValueError("`paths` is empty. Give a file or a folder of logs.")
    return assemble(_read(paths, request), request, _dataset_name(paths))


def read_log_inputs(
    paths: Sequence[str],
    *,
    metric: str | None = None,
    filter: str | None = None,
    tasks: Sequence[str] | None = None,
    items: Items = None,
    **rules: Any,
) -> dict[str, ErrorMatrix]:
    """The command line's datasets, each by its first path. The options are those of `read_logs`.

    Paths that each hold one model are joined. A path with several is a dataset of its own.
    """
    request = Request.checked(metric, filter, tasks, items, Rules(**rules))
    datasets: dict[tuple[str, str], dict[str, Logs]] = defaultdict(dict)
    for path in paths:
        logs = _read([path], request)
        has_several = len({run.model for run in logs.runs}) > 1
        datasets[logs.tool.name, path if has_several else ""][path] = logs
    return {
        next(iter(parts)): assemble(Logs.merged(parts.values()), request, _dataset_name([*parts]))
        for parts in datasets.values()
    }
