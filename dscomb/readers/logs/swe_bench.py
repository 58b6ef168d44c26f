"""SWE-bench: the harness's reports, and both forms of the experiments repository."""

from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from dscomb.readers.files import naming
from dscomb.readers.logs.decoding import load
from dscomb.readers.logs.finding import SWE_BENCH_DETAILS, bare_name
from dscomb.readers.logs.runs import ERRORED, Request, Run, Tool, by_place

_METRIC = "resolved"
_SPLITS = {"lite", "verified", "test", "multilingual", "multimodal", "bash-only"}
_NOT_RUN = "had no prediction"


class _Lists(Struct):
    # A report of the harness. `submitted_ids` is no use: it may go beyond the benchmark.
    total_instances: int | None = None
    resolved_instances: int | None = None
    resolved_ids: list[str] | None = None
    unresolved_ids: list[str] = []
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    infra_failure_ids: list[str] = []
    incomplete_ids: list[str] = []
    # The results of an experiment.
    resolved: list[str] | None = None
    generated: list[str] = []
    no_generation: list[str] = []
    no_logs: list[str] = []
    install_fail: list[str] = []
    reset_failed: list[str] = []


class _Details(Struct):
    resolved: bool | None


def _repository(item: str) -> str:
    return item.rpartition("-")[0].replace("__", "/") or item


def _fates(lists: _Lists) -> dict[str, bool | str]:
    """Each item's outcome, or why it has none. A later list overrules an earlier one."""
    resolved = lists.resolved if lists.resolved_ids is None else lists.resolved_ids
    if resolved is None:
        raise ValueError("There is no list `resolved_ids` or `resolved`.")
    if lists.resolved_instances not in (None, len(resolved)):
        raise ValueError(
            f"It counts {lists.resolved_instances} resolved, but lists {len(resolved)}."
        )
    wrong = lists.unresolved_ids + lists.empty_patch_ids + lists.generated + lists.no_generation
    errored = lists.error_ids + lists.infra_failure_ids
    errored += lists.no_logs + lists.install_fail + lists.reset_failed
    fates: dict[str, bool | str] = dict.fromkeys(wrong, False)
    fates |= dict.fromkeys(lists.incomplete_ids, _NOT_RUN) | dict.fromkeys(errored, ERRORED)
    return fates | dict.fromkeys(resolved, True)


def _fill(run: Run, has_rule: bool) -> None:
    if bare_name(run.path) == SWE_BENCH_DETAILS:
        details = load(run.path, dict[str, _Details]).items()
        fates = {item: ERRORED if d.resolved is None else d.resolved for item, d in details}
    else:
        lists = load(run.path, _Lists)
        with naming(run.path):
            fates = _fates(lists)
        run.lists_all = lists.total_instances == len(fates)
    run.scores[_METRIC] = array("d")  # even if it solved nothing
    # The benchmark has a rule of its own for these, by which its leaderboards score.
    unknown, remark = (None, "") if has_rule else (False, ", which SWE-bench counts as unresolved")
    for item, fate in fates.items():
        run.add(item, {_METRIC: unknown if isinstance(fate, str) else fate}, {})
    run.remarks.update(fate + remark for fate in fates.values() if isinstance(fate, str))


def _experiment(path: Path) -> Path | None:
    """The folder of the run, if the file is not named after it."""
    if bare_name(path) == SWE_BENCH_DETAILS:
        return path.parent
    if bare_name(path) in ("results.json", "report.json"):
        return path.parent.parent if path.parent.name == "results" else path.parent
    return None


def _read(paths: Sequence[Path], request: Request) -> Iterator[Run]:
    detailed = {path.parent for path in paths if bare_name(path) == SWE_BENCH_DETAILS}
    for path in paths:
        folder = _experiment(path)
        if folder in detailed and bare_name(path) != SWE_BENCH_DETAILS:
            continue
        model = Path(bare_name(path)).stem if folder is None else folder.name
        above = (folder or path).parent
        is_split = above.name in _SPLITS or (folder and above.parent.name == "evaluation")
        split = above.name if is_split else ""
        run = Run(path, model, split, settings=by_place(path, folder or path), has_own_ids=False)
        run.column = request.rules.column
        if request.wants(split):
            _fill(run, request.rules.missing is not None)
        yield run


TOOL = Tool(
    "SWE-bench",
    _read,
    "instance_id",
    totals=r"metadata\.ya?ml",
    pools_tasks=False,
    from_id={"repository": _repository},
)
