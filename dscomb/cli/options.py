"""The options that the commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

_READING, _SETTING, _RUNNING = map(Group.create_ordered, ["Reading", "Setting", "Running"])


def _number(text: str) -> int | float | Fraction:
    try:
        return int(text) if text.isdigit() else Fraction(text) if "/" in text else float(text)
    except ValueError, ZeroDivisionError:
        raise ValueError(f"{text!r} is not a number such as 100, 0.25 or 1/4.") from None


def _one_number(_: Any, tokens: Sequence[Token]) -> Any:
    return _number(tokens[0].value)


def _numbers(_: Any, tokens: Sequence[Token]) -> Any:
    return [_number(token.value) for token in tokens]


def _count_or_store(_: Any, tokens: Sequence[Token]) -> Any:
    text = tokens[0].value
    if text.isdigit():
        return int(text)
    if "://" not in text and not Path(text).is_dir():
        raise ValueError(f"{text!r} is neither a count, such as 10000, nor a store.")
    return text


def _count_or_file(_: Any, tokens: Sequence[Token]) -> Any:
    text = tokens[0].value
    return int(text) if text.isdecimal() else text


Several = Parameter(consume_multiple=True, negative=())
Count = Parameter(converter=_one_number)  # takes 1e50 too
Eta = Annotated[
    list[float] | None,
    Several,
    Parameter(
        converter=_numbers, help="Chances with which the reported overfitting may be exceeded."
    ),
]
Inputs = Annotated[
    str,
    Parameter(
        help="Wide or long tables (CSV, TSV, xlsx, Parquet, JSONL or npy, compressed too), folders "
        "with a table for each model, logs of evaluation tools, or Zarr stores. Tables and stores "
        "may be s3:// URLs. A model set is written as a call, such as 'ball(1000, 100, 30)'."
    ),
]
Learner = Annotated[
    Literal["pessimistic", "optimistic", "random", "discrepancy"],
    Parameter(
        help="Among the classifiers with the fewest train errors, pick the worst, the best or a "
        "random one; or pick the most overfitted of all."
    ),
]
_COUNT_OR_STORE = Parameter(converter=_count_or_store)
Splits = Annotated[
    int | str,
    _COUNT_OR_STORE,
    Parameter(help="How many random partitions to draw, or a Zarr store of partitions."),
]
Draws = Annotated[
    int | str,
    _COUNT_OR_STORE,
    Parameter(help="How many train samples to look at alone, or a Zarr store of partitions."),
]
TrainSize = Annotated[
    float,
    Count,
    Parameter(help="The train sample: a count of objects (100) or a share (0.8, 2/3)."),
]
Tolerance = Annotated[
    float,
    Parameter(help="About how much probability may be left out. The result says how much was."),
]
MaxSeconds = Annotated[float, Parameter(help="Refuse work that would take one core longer.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same numbers.")]


@dataclass(frozen=True, kw_only=True)
class _Table:
    features: Annotated[
        list[str] | None,
        Several,
        Parameter(help="Of a table of features, take only these columns."),
    ] = None
    header: Annotated[
        bool | None,
        Parameter(help="Whether the first row holds names. Needed only when that cannot be told."),
    ] = None
    sheet: Annotated[
        str | None, Parameter(help="The sheet of a workbook in which several are filled.")
    ] = None
    item: Annotated[
        str | None, Parameter(help="The column of item ids, if its name does not tell.")
    ] = None
    totals: Annotated[
        Literal["drop", "keep"] | None,
        Parameter(
            help="What to do with last rows, or with columns, that are named like Total or Mean."
        ),
    ] = None


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class Sampled(_Table):
    """
    Parameters
    ----------
    label
        The column of true classes. The other columns hold features.
    missing
        Drop the objects with a missing cell. By default only rules accept them.
    repeated
        Which rows to take of an id that has several.
    """

    label: str
    missing: Literal["drop"] | None = None
    repeated: Literal["first", "last", "keep"] | None = None


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class Reading(_Table):
    """
    Parameters
    ----------
    values
        What a 1 means in a table of 0/1 cells. It is never guessed.
    label
        The column of true classes. The other columns hold predictions, or features with --family.
    family
        Build these classifiers from the table's features.
    one_direction
        Take only the stumps that give the greater class above their threshold.
    positive
        The class that conjunctions should cover. By default the greater of two.
    at_least
        The features that conjunctions test with >= and not with <=.
    bins
        For conjunctions, first cut each numeric feature into so many bins.
    max_errors
        Take only the linear classifiers with at most so many errors.
    walk
        Take a random walk's sample of so many linear classifiers or conjunctions, not all of them.
    model
        A long table's column of models, if its name does not tell.
    score
        A long table's column of outcomes, or of predictions with --label.
    transpose
        Each row is a model, and each column an item.
    metric
        The metric to take, where a log or a long table has several.
    filter
        Likewise the filter, such as strict-match.
    tasks
        The tasks or benchmarks to take. By default all are pooled.
    items
        For logs that list only the solved items: a file of all the ids, or their number.
    missing
        Count a missing cell as wrong, or drop its item. By default it is refused.
    repeated
        For a cell with several values. Keep gives each a row, and groups the rows by item.
    threshold
        A cell at or above it counts as 1. By default only 0 and 1 are accepted.
    groups
        A column of groups, which partitions keep on one side.
    group_before
        Group the items by the part of their id before this text.
    stratify
        A column of classes, which partitions split in proportion. It may be the label.
    """

    values: Literal["errors", "correct"] | None = None
    label: str | None = None
    family: Literal["stumps", "conjunctions", "linear"] | None = None
    one_direction: Annotated[bool, Parameter(negative=())] = False
    positive: str | None = None
    at_least: Annotated[list[str] | None, Several] = None
    bins: int | None = None
    max_errors: int | None = None
    walk: int | None = None
    model: str | None = None
    score: str | None = None
    transpose: Annotated[bool, Parameter(negative=())] = False
    metric: str | None = None
    filter: str | None = None
    tasks: Annotated[list[str] | None, Several] = None
    items: Annotated[int | str | None, Parameter(converter=_count_or_file)] = None
    missing: Literal["wrong", "drop"] | None = None
    repeated: Literal["first", "last", "mean", "keep"] | None = None
    threshold: Annotated[float | None, Parameter(converter=_one_number)] = None
    groups: str | None = None
    group_before: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    stratify: str | None = None


@Parameter(name="*", group=_SETTING)
@dataclass(frozen=True, kw_only=True)
class Setting:
    """
    Parameters
    ----------
    eps
        Thresholds of overfitting and of the test error rate. By default they follow the data.
    """

    train_size: TrainSize = 0.5
    eps: Annotated[list[float] | None, Several, Parameter(converter=_numbers)] = None
    eta: Eta = None


@Parameter(name="*", group=_RUNNING)
@dataclass(frozen=True, kw_only=True)
class Running:
    """
    Parameters
    ----------
    overwrite
        Replace the output if it exists. A folder is replaced only if dscomb wrote it.
    workers
        Start a private cluster of so many processes. By default this machine's threads do the work.
    scheduler
        Run on the Dask cluster at this address, HOST:PORT. Beyond loopback it uses TLS.
    certificates
        That cluster's folder of certificates.
    """

    overwrite: Annotated[bool, Parameter(negative=())] = False
    workers: int | None = None
    scheduler: str | None = None
    certificates: str | None = None


Checkpoint = Annotated[
    str | None,
    Parameter(
        group=_RUNNING,
        help="A folder or s3:// URL for finished work. Run again to resume or extend it.",
    ),
]


@Parameter(name="*", group=_RUNNING)
@dataclass(frozen=True, kw_only=True)
class Saving:
    """
    Parameters
    ----------
    out
        Also save the whole result, as .zarr, .nc, .csv or .json.
    plot
        Also draw the result, as .png, .svg or .pdf.
    """

    out: str | None = None
    plot: str | None = None
