"""The inputs of the command line: tables, logs, stores, families, model sets and the example."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.data.places import as_place
from dscomb.families import stumps
from dscomb.readers.features import (
    Sample,
    opened_sample,
    read_conjunctions,
    read_linear,
    read_stumps,
)
from dscomb.readers.files import check_exists, naming
from dscomb.readers.formulas import is_formula, read_formula
from dscomb.readers.logs import holds_logs, read_log_inputs
from dscomb.readers.matrices import is_log, read_tables, tables_in
from dscomb.readers.request import ASK_POLARITY, Request
from dscomb.readers.rules import Polarity, Rules, option

Options = dict[str, Any]  # those that are given

_ASK_FEATURES = "--family needs a table of features and --label COLUMN, and no --values."
_FAMILIES: dict[str, tuple[Callable[..., ErrorMatrix], list[str]]] = {
    "stumps": (read_stumps, ["features", "one_direction"]),
    "conjunctions": (read_conjunctions, ["features", "positive", "at_least", "bins", "walk"]),
    "linear": (read_linear, ["features", "max_errors", "walk"]),
}
_OF_FAMILY = [name for _, names in _FAMILIES.values() for name in names]
_RULES = list(vars(Rules()))
_CHOICES = ["metric", "filter", "tasks", "items"]  # among the outcomes in logs


def example() -> dict[str, ErrorMatrix]:
    """All stumps of the Wisconsin breast-cancer data (Wolberg, Mangasarian and Street)."""
    from sklearn.datasets import load_breast_cancer

    return {"breast-cancer stumps": stumps(*load_breast_cancer(return_X_y=True))}


def _open_store[Kind: (ErrorMatrix, Partitions)](path: str, kind: type[Kind]) -> Kind:
    from dscomb.data.opening import open_zarr  # zarr is slow to import

    stored = open_zarr(path)
    if not isinstance(stored, kind):
        raise ValueError(f"The store {path} holds {type(stored).__name__}, not {kind.__name__}.")
    return stored


def load_partitions(given: int | str) -> int | Partitions:
    """A count as it is, or the partitions in a store."""
    return _open_store(given, Partitions) if isinstance(given, str) else given


def _is_store(path: str) -> bool:
    """A folder that holds no table is taken for one too, so that the message says what it lacks."""
    place = as_place(path)
    return place.is_folder() and ((place / "zarr.json").exists() or not tables_in(path))


def _refuse(options: Options, to: str) -> None:
    for name, value in options.items():
        raise ValueError(f"{option(name, value)} does not apply to {to}.")


def _only(options: Options, names: Collection[str]) -> Options:
    return {name: value for name, value in options.items() if name in names}


def _without(options: Options, names: Collection[str]) -> Options:
    return {name: value for name, value in options.items() if name not in names}


def _request(options: Options) -> Request:
    return Request(**_without(options, _RULES), rules=Rules(**_only(options, _RULES)))


def _load_stores(paths: Sequence[str], options: Options) -> dict[str, ErrorMatrix]:
    rules = Rules(**_only(options, ["group_before"]))
    stores = {path: _open_store(path, ErrorMatrix) for path in paths}
    for path, errors in stores.items():
        _refuse(_only(options, ["groups", "stratify"]), f"the store {path}, which has no columns")
        with naming(path):
            stores[path] = rules.with_scheme(errors, options.__getitem__)
    return stores


def _load_tables(paths: Sequence[str], options: Options) -> dict[str, ErrorMatrix]:
    of_family = _only(options, _OF_FAMILY)
    if "family" not in options:
        _refuse(of_family, "a table without --family")
    for path in paths:
        check_exists(path)
        is_folder, has_label = as_place(path).is_folder(), "label" in options
        if "family" in options and (is_folder or not has_label or "values" in options):
            raise ValueError(_ASK_FEATURES)
        if not has_label and "values" not in options:
            found = " is not a dscomb store, but holds tables." if is_folder else ":"
            raise ValueError(f"{path}{found} {ASK_POLARITY}")
    request = _request(_without(options, ["family", *_OF_FAMILY]))
    if "family" in options:
        read, own = _FAMILIES[options["family"]]
        _refuse(_without(of_family, own), options["family"])
        return {path: read(path, request, **of_family) for path in paths}
    return read_tables(paths, request)


def _load(sources: Sequence[str], options: Options) -> dict[str, ErrorMatrix]:
    """Each kind of input gets the options that it takes. One that none takes is refused."""
    wants_tables = _only(options, ["values", "label"])
    finds_logs = partial(is_log, score=options.get("score")) if wants_tables else holds_logs
    formulas = list(filter(is_formula, sources))
    sources = [path for path in sources if path not in formulas]
    logs = list(filter(finds_logs, sources))
    stores = [path for path in sources if path not in logs and _is_store(path)]
    tables = [path for path in sources if path not in logs + stores]
    for_logs = _only(options, [*_RULES, *_CHOICES]) if logs else {}
    for_tables = _without(options, _CHOICES if logs else ["items"]) if tables else {}
    unused = _without(options, [*["group_before"] * bool(sources), *for_logs, *for_tables])
    if (
        stores or formulas or unused.get("values") == "correct"
    ):  # stores and logs know what their cells mean
        unused.pop("values", None)
    kinds = {"logs": logs, "a store": stores, "a table": tables, "a model set": formulas}
    _refuse(unused, " or ".join(kind for kind, paths in kinds.items() if paths))
    return (
        {text: read_formula(text) for text in formulas}
        | _load_stores(stores, options)
        | (read_log_inputs(logs, **for_logs) if logs else {})
        | (_load_tables(tables, for_tables) if tables else {})
    )


def _check_distinct(sources: Sequence[str]) -> None:
    for place, count in Counter(map(as_place, sources)).most_common(1):
        if count > 1:
            raise ValueError(f"The input {place} is given {count} times.")


def _by_name[T: (ErrorMatrix, Sample)](by_path: dict[str, T]) -> dict[str, T]:
    names = [each.name or Path(path).stem for path, each in by_path.items()]
    return {
        name if names.count(name) == 1 else path: each
        for name, (path, each) in zip(names, by_path.items(), strict=True)
    }


def load_samples(
    paths: Sequence[str], features: Sequence[str] | None, categories: bool, **options: Any
) -> dict[str, Sample]:
    """Tables of features, named as by `load_inputs`."""
    _check_distinct(paths)
    request, samples = _request(options), {}
    for path in paths:
        check_exists(path)
        with opened_sample(path, request, features, categories) as (sample, _):
            samples[path] = sample
    return _by_name(samples)


def load_inputs(
    sources: Sequence[str],
    values: Polarity | None = None,
    label: str | None = None,
    family: str | None = None,
    header: bool | None = None,
    **options: Any,
) -> dict[str, ErrorMatrix]:
    """Each input by its name, or by its path where two names are equal."""
    _check_distinct(sources)
    options |= {"values": values, "label": label, "family": family, "header": header}
    options |= {flag: options.get(flag) or None for flag in ("transpose", "one_direction")}
    loaded = _load(sources, {name: value for name, value in options.items() if value is not None})
    return _by_name({path: loaded[path] for path in sources if path in loaded})
