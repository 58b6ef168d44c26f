"""One matrix with one way to split it, from a call's arguments."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from dscomb.data.arguments import MAX_PARTITIONS, train_count, whole_number
from dscomb.data.matrix import ErrorMatrix, as_matrix
from dscomb.data.partitions import Partitions, TrainSize
from dscomb.data.schemes import Scheme, how_partitioned
from dscomb.data.unbuilt import UnbuiltMatrix
from dscomb.methods.bounds import BOUNDS
from dscomb.methods.exact import Effort
from dscomb.methods.selection import LEARNERS, Learner
from dscomb.methods.tiling import partition_cells

Errors = ErrorMatrix | Mapping[str, ErrorMatrix]

KINDS = {"mc": "estimate", "exact": "exact"} | dict.fromkeys(BOUNDS, "upper bound")
_DEFAULT_SHARE = 0.5
_GRAPH_PASSES = 4096
_USUAL_EFFORT = Effort()


def choices(given: Any, name: str, allowed: Iterable[str]) -> list[str]:
    """One name or several, without repeats."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    allowed = list(allowed)
    if not names or any(value not in allowed for value in names):
        raise ValueError(f"`{name}` must be among {', '.join(map(repr, allowed))}, not {given!r}.")
    return list(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Problem:
    errors: ErrorMatrix
    train_size: int
    partitions: Partitions
    learner: Learner
    seed: int
    asked_sizes: tuple[int, ...] = ()  # of the train sample and the draws; a draw's side has none
    asked_split: TrainSize = _DEFAULT_SHARE  # with groups it counts those, and not objects
    effort: Effort = _USUAL_EFFORT

    def cells(self, approach: str) -> float:
        """Roughly how much work a sample or a bound is; a core does about 2**40 cells a second."""
        rows = self.errors.bits
        if approach in BOUNDS:
            graph = 8 * rows.packed_bytes * (rows.n_rows // 8 + _GRAPH_PASSES)
            return graph + BOUNDS[approach].row_cells * rows.n_rows
        return partition_cells(rows) * len(self.partitions)

    def subject(self, approach: str) -> list[Any]:
        """All that an approach's law depends on."""
        # A family without cells has only its exact law, and `exact` takes no checkpoint.
        cells = None if isinstance(self.errors, UnbuiltMatrix) else self.errors.bits
        common = [cells, approach, self.train_size]
        if approach in BOUNDS:
            return common
        if approach == "exact":
            return [*common, self.learner, self.effort.tolerance]
        return [*common, self.learner, self.partitions.bits, len(self.partitions), self.seed]

    def with_partitions(self, count: int) -> Problem:
        L, scheme = self.errors.shape[0], self.errors.scheme
        drawn = as_partitions(count, "partitions", L, scheme, self.asked_split, self.seed)
        return replace(self, partitions=drawn)


def as_partitions(
    given: int | Partitions,
    name: str,
    L: int,
    scheme: Scheme | None,
    train_size: TrainSize,
    seed: int,
) -> Partitions:
    """Ready-made partitions as they are, or so many random ones that suit the scheme."""
    if isinstance(given, Partitions):
        return given
    count = whole_number(given, name, 1, MAX_PARTITIONS)
    if scheme:
        return Partitions.from_scheme(scheme, train_size, count, seed=seed)
    return Partitions.random(L, train_size, count, seed=seed)


def check_uniform(who: str, errors: Errors, *lists: int | Partitions) -> None:
    kinds = [matrix.scheme.kind for matrix in by_name(errors, "errors").values() if matrix.scheme]
    kinds += [given.kind for given in lists if isinstance(given, Partitions) and given.kind]
    for kind in kinds:
        raise ValueError(
            f"{who} assumes that all partitions are equally likely, and so refuses partitions "
            f"{how_partitioned(kind)}. Use `estimate` or `report` with them, or leave out the "
            "groups or classes (errors.with_groups(None) removes those of a matrix)."
        )


def _commonest_size(listed: Partitions) -> int:
    return max(sorted(listed.train_sizes), key=listed.train_sizes.__getitem__)


def _train_size(train_size: TrainSize, L: int, lists: Mapping[str, int | Partitions]) -> int:
    """Ready-made partitions bring their size, the commonest one; other sizes must agree with it."""
    size = train_count(train_size, L)
    source = None if train_size == _DEFAULT_SHARE else "train_size"
    for name, given in lists.items():
        if not isinstance(given, Partitions):
            continue
        if given.n_objects != L:
            raise ValueError(
                f"`{name}` splits {given.n_objects:,} objects, but the matrix has {L:,}."
            )
        if source is None:
            size, source = _commonest_size(given), name
        elif size not in given.train_sizes:
            raise ValueError(
                f"`{source}` has {size:,} train objects, but `{name}` has "
                f"{' or '.join(map(str, given.train_sizes))}. Make them agree."
            )
    return size


def split_objects(
    L: int,
    scheme: Scheme | None,
    train_size: TrainSize,
    partitions: int | Partitions,
    seed: int,
    draws: int | Partitions = 1,
) -> tuple[int, Partitions]:
    """The usual train size, and the partitions."""
    l = _train_size(train_size, L, {"partitions": partitions, "draws": draws})
    listed = as_partitions(partitions, "partitions", L, scheme, train_size if scheme else l, seed)
    return l if listed is partitions else _commonest_size(listed), listed


def by_name(errors: Errors, argument: str) -> dict[str, ErrorMatrix]:
    given = errors if isinstance(errors, Mapping) else {as_matrix(errors).name or "errors": errors}
    named = {str(name): as_matrix(matrix) for name, matrix in given.items()}
    if len(named) < max(1, len(given)):
        raise ValueError(f"`{argument}` must map one name at least, all different, to matrices.")
    return named


def for_dataset(given: Any, argument: str, dataset: str) -> Any:
    """An argument is one value for all datasets, or a mapping with one for each."""
    if not isinstance(given, Mapping):
        return given
    values = {str(name): value for name, value in given.items()}
    if dataset not in values:
        raise ValueError(f"`{argument}` has nothing for dataset {dataset!r}; add it.")
    return values[dataset]


@contextmanager
def naming(dataset: str, datasets: Sized) -> Iterator[None]:
    """Say which of several datasets an error is about."""
    try:
        yield
    except ValueError as error:
        if len(datasets) == 1:
            raise
        raise ValueError(f"Dataset {dataset!r}: {error}") from None


def check_splittable(errors: ErrorMatrix) -> None:
    if errors.shape[0] < 2:
        raise ValueError("One object cannot be split; a matrix needs two rows at least.")


def pose(
    errors: Errors,
    train_size: TrainSize,
    *,
    partitions: int | Partitions = 1,
    draws: int | Partitions = 1,
    learner: Learner = "pessimistic",
    seed: int = 0,
    effort: Effort = _USUAL_EFFORT,
) -> dict[str, Problem]:
    """Check a call's arguments, and give the problem of each dataset."""
    errors = by_name(errors, "errors")
    choices([learner], "learner", LEARNERS)
    seed = whole_number(seed, "seed", 0)
    problems = {}
    for name, matrix in errors.items():
        L = matrix.shape[0]
        with naming(name, errors):
            check_splittable(matrix)
            l, listed = split_objects(L, matrix.scheme, train_size, partitions, seed, draws)
        split = train_size if matrix.scheme else l
        sizes = (l, *draws.train_sizes) if isinstance(draws, Partitions) else (l,)
        problems[name] = Problem(matrix, l, listed, learner, seed, sizes, split, effort)
    return problems
