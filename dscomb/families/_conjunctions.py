"""Conjunctions of threshold and nominal terms, one for each distinct cover."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.arguments import MAX_OBJECTS, whole_number
from dscomb.data.cells import Cells, Grid, as_grid, as_labels, show
from dscomb.data.features import first_few
from dscomb.data.growth import Growth
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.memory import check_memory
from dscomb.data.mixed_columns import Categories, as_categories, as_feature, feature_name
from dscomb.data.rows import Block, smaller_encoding
from dscomb.data.spaces import Space
from dscomb.families._conjunction_space import as_box_space
from dscomb.kernels.binning import into_bins
from dscomb.kernels.bits import pack
from dscomb.kernels.closed_sets import (
    FIRST_SIZE,
    LAST_SIZE,
    MOST_COORDINATES,
    N_RULES,
    Counts,
    Sites,
    outline,
    trace,
)
from dscomb.kernels.flips import Flips
from dscomb.kernels.jit import Integers, Words, plain_fields
from dscomb.methods.problem import choices
from dscomb.methods.rule_sets import RuleSet, as_sites, cuts_by_weight

Signs = str | Sequence[str | None] | Mapping[Any, str] | None

_SIGNS = ("<=", ">=", "==")
_CHUNK_FLIPS = 2**20
_LABEL_BYTES = 60  # for each term


class _Term(NamedTuple):
    prefix: str
    levels: Integers  # by object, and -1 where it is missing
    values: Sequence[Any] | Cells  # by level
    is_nominal: bool


@dataclass(frozen=True)
class _Walk:
    """Row 0 is the empty rule, and chain c starts at row `starts[c]`."""

    sites: Sites
    chains: Counts
    outlines: Counts
    positives: Words

    @cached_property
    def starts(self) -> Integers:
        return np.append(1, self.outlines[:, N_RULES]).cumsum()

    def flips(self, start: int, stop: int) -> Block:
        first = max(int(self.starts.searchsorted(start, "right")) - 1, 0)
        own = slice(first, int(self.starts.searchsorted(stop)))
        whole = Flips(
            self.positives, *trace(plain_fields(self.sites), self.chains[own], self.outlines[own])
        )
        skipped = int(self.starts[first]) - 1
        return whole[start - skipped : stop - skipped]

    def chunks(self) -> list[tuple[int, int]]:
        """A chain takes its objects in, and the jump to the next one takes about as many out."""
        first, last = self.outlines[:, FIRST_SIZE], self.outlines[:, LAST_SIZE].astype(np.int64)
        flips = 2 * (last - first) + np.abs(np.diff(last, prepend=0))
        return [
            (int(self.starts[j] - self.starts[i]) + (i == 0), int(flips[i:j].sum()))
            for i, j in cuts_by_weight(flips + self.outlines[:, N_RULES], _CHUNK_FLIPS)
        ]


def _labels(rules: RuleSet, terms: Sequence[_Term]) -> pd.Index:
    check_memory(_LABEL_BYTES * len(terms) * rules.size, f"Naming {rules.size:,} rules")
    sites, listed = rules.sites, outline(rules.sites, rules.chains, rules.size, rules.size - 1)[2]
    parts, j = [], 0
    for term in terms:
        if term.is_nominal:
            at = sites.groups[listed[:, 0]]
        else:
            at, j = sites.orders[j, listed[:, j + 1] - 1], j + 1
        texts = pd.Index([f"{term.prefix} {value}" for value in term.values], dtype=str)
        parts.append(texts.take(term.levels[sites.objects[sites.starts[at]]]))
    named = parts[0]
    for part in parts[1:]:
        named = named + " and " + part
    return pd.Index(named.insert(0, "never"))


def _term(column: pd.Series, sign: str | None, bins: int | None) -> _Term:
    name = feature_name(column.name)
    feature = as_categories(column) if sign == "==" else as_feature(column)
    if isinstance(feature, Categories):
        if sign not in (None, "=="):
            raise ValueError(
                f"Column {show(column.name)} is not numeric, so {sign!r} cannot apply."
            )
        return _Term(f"{name} ==", feature.codes, feature.names, True)
    levels, values = pd.factorize(feature, sort=True)
    if bins is not None:  # of the levels, so that no integer is rounded
        weights = np.bincount(levels + 1, minlength=len(values) + 1)[1:].astype(float)
        [merged], _ = into_bins(np.arange(len(values), dtype=float)[None], weights, bins)
        is_edge = np.diff(merged, prepend=-1) if sign == ">=" else np.diff(merged, append=bins)
        levels, values = np.append(merged, -1)[levels], values[is_edge > 0]
    if sign == ">=":
        levels, values = np.where(levels < 0, -1, len(values) - 1 - levels), values[::-1]
    return _Term(f"{name} {sign or '<='}", levels, values, False)


def _signs(signs: Any, columns: pd.Index) -> list[str | None]:
    if isinstance(signs, Mapping):
        for name in signs:
            if name not in columns:
                raise ValueError(f"`signs` names {show(name)}, which is no column of `X`.")
        each = [signs.get(name) for name in columns]
    else:
        each = [signs] * len(columns) if np.ndim(signs) == 0 else list(signs)
    if len(each) != len(columns):
        raise ValueError(f"`signs` has {len(each)} entries, but `X` has {len(columns)} columns.")
    return [sign if sign is None else choices([sign], "signs", _SIGNS)[0] for sign in each]


def _frame(X: Any) -> tuple[pd.DataFrame, Grid]:
    grid = as_grid(np.array(X, object) if isinstance(X, list) else X, "X", ("object", "feature"))
    whole_number(len(grid.rows), "len(X)", 1, MAX_OBJECTS)
    if isinstance(X, pd.DataFrame):
        return X, grid
    return pd.DataFrame(np.asarray(grid.values), grid.rows, grid.columns), grid


def _is_positive(labels: Cells, positive: Any) -> Any:
    classes = pd.unique(labels).tolist()
    if positive not in classes and not (len(classes) == 1 and positive in (0, 1)):
        raise ValueError(
            f"`positive` is {show(positive)}, but the classes are {first_few(classes)}."
        )
    return np.asarray(labels == positive)


class _Levels(NamedTuple):
    nominal: list[Integers]
    numeric: list[Integers]
    is_positive: NDArray[np.bool_]


def _prepare(
    X: Any, y: Any, positive: Any, signs: Signs, bins: int | None
) -> tuple[pd.Index, list[_Term], _Levels]:
    frame, grid = _frame(X)
    is_positive = _is_positive(as_labels(y, grid, "X"), positive)
    bins = None if bins is None else min(whole_number(bins, "bins", 2), len(frame) + 1)
    given = zip(frame.items(), _signs(signs, grid.columns), strict=True)
    terms = [_term(column, sign, bins) for (_, column), sign in given]
    nominal = [term.levels for term in terms if term.is_nominal]
    numeric = [term.levels for term in terms if not term.is_nominal]
    whole_number(len(numeric), "the number of numeric columns", 0, MOST_COORDINATES)
    return grid.rows, terms, _Levels(nominal, numeric, is_positive)


def conjunctions(
    X: Any,
    y: Any,
    positive: Any = 1,
    *,
    signs: Signs = None,
    bins: int | None = None,
    name: str = "conjunctions",
) -> ErrorMatrix:
    """The errors of ``AND_j [x_j <= t_j]`` over all of X's columns, for all thresholds.

    A rule errs on the positives that it misses and on the negatives that it covers. Rules with
    equal covers appear once, and the first covers nothing. They are made on demand, as
    flips where that is smaller. The bounds take their connectivity from local formulas, and
    `dscomb.rule_bound` has bounds for the two kinds of error.

    Parameters
    ----------
    X : array or DataFrame, L x features
        A column of text or of categories has the terms ``x_j == v``. A missing value fails its
        term. With h numeric columns there are about (L / h)**h rules.
    y : L labels
    positive
        The class that a rule should cover. All others are negative.
    signs : "<=", ">=" or "==", optional
        One for all columns, a list with one for each, or a mapping for some.
    bins : int, optional
        First cut each numeric column into at most so many bins of about equal size.
    name : str

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 50, 40], "dose": [2, 1, 3]})
    >>> errors = conjunctions(X, [1, 1, 0], signs={"dose": ">="})
    >>> list(errors.classifiers[:3])
    ['never', 'age <= 30 and dose >= 2', 'age <= 40 and dose >= 3']
    >>> errors.to_numpy().sum(axis=0)
    array([2, 1, 3, 2, 1])
    """
    objects, terms, levels = _prepare(X, y, positive, signs, bins)
    rules, L = RuleSet.of(*levels), len(objects)
    h, is_positive = len(rules.sites.orders), levels.is_positive
    walk = _Walk(rules.sites, rules.chains, rules.outlines, pack(is_positive[None])[0])
    bits = smaller_encoding(walk.flips, walk.chunks(), L)
    errors = ErrorMatrix(bits, name, objects, partial(_labels, rules, terms))
    # A cover is the closure of as many of its objects as there are thresholds, or of fewer.
    return errors.with_growth(Growth((*[2] * h, 1))).with_own_law(rules)


def conjunction_space(
    X: Any,
    y: Any,
    positive: Any = 1,
    *,
    signs: Signs = None,
    bins: int | None = None,
    name: str = "conjunctions",
) -> Space:
    """The rules of `conjunctions`, unlisted, for `dscomb.random_walk` and `dscomb.walk_bound`.

    Two rules are neighbours if one's cover holds the other's, with no third between. Walks begin
    at a rule that no change of one threshold improves.

    Examples
    --------
    >>> conjunction_space([[1, 2], [2, 1], [3, 3]], [1, 1, 0])
    <Space 'conjunctions': classifiers of 3 objects>
    """
    objects, _, levels = _prepare(X, y, positive, signs, bins)
    return as_box_space(as_sites(*levels), levels.is_positive, objects, str(name))
