"""The options that the commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

_READING, _SETTING, _RUNNING = map(Group.create_ordered, ["Reading a table", "Setting", "Running"])


def _number(text: str) -> int | float | Fraction:
    try:
        return int(text) if text.isdigit() else Fraction(text) if "/" in text else float(text)
    except (ValueError, ZeroDivisionError):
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
        help="Paths or s3:// URLs of wide CSV or Parquet tables (a row an object), or Zarr stores."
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
Seed = Annotated[int, Parameter(help="The same seed gives the same numbers.")]


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class Reading:
    """
    Parameters
    ----------
    values
        What a 1 means in a table of 0/1 cells. It is never guessed.
    label
        The column of true classes. The other columns hold predictions, or features with --family.
    family
        Build these classifiers from the table's features.
    header
        Whether the first row holds names. Needed only when that cannot be told.
    """

    values: Literal["errors", "correct"] | None = None
    label: str | None = None
    family: Literal["stumps"] | None = None
    header: bool | None = None


@Parameter(name="*", group=_SETTING)
@dataclass(frozen=True, kw_only=True)
class Setting:
    """
    Parameters
    ----------
    train_size
        The train sample: a count of objects (100) or a share (0.8, 2/3).
    eps
        Thresholds of overfitting and of the test error rate. By default they follow the data.
    """

    train_size: Annotated[float, Parameter(converter=_one_number)] = 0.5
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
Output = Annotated[
    str | None,
    Parameter(group=_RUNNING, help="Also save the whole result, as .zarr, .nc, .csv or .json."),
]
