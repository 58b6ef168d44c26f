"""A table of numbers and categories as byte codes, and terms on those codes as text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.mixed_columns import Categories, as_categories, as_feature, as_numbers
from dscomb.data.text import spelled_out
from dscomb.kernels.binning import into_bins
from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.rule_search import (
    ABOVE,
    AT_MOST,
    MISSING,
    NO_TERM,
    Table,
    pack_term,
    unpack_term,
)

MOST_CODES = 254  # one more is for a missing value, and one for any other category
_TESTS = ("<=", ">", "==", "!=", "is missing", "is known")
_SLAB_CELLS = 2**22

Codes = NDArray[np.uint8]


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _commonest(feature: Categories, weights: Floats) -> list[Any]:
    totals = np.bincount(feature.codes + 1, weights, len(feature.names) + 1)[1:]
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CODES])
    return [feature.names[i] for i in kept[totals[kept] > 0].tolist()]


def _category_codes(feature: Categories, kept: Sequence[Any]) -> Codes:
    """A column with "1", "2" and "more" may be read as numbers where it lacks the last."""
    places = {name: code for code, name in enumerate(kept, 1)}
    places = {_spelled(name): code for name, code in places.items()} | places
    codes = [
        places.get(name) or places.get(_spelled(name), len(kept) + 1) for name in feature.names
    ]
    return np.array([*codes, 0], np.uint8)[feature.codes]


@dataclass(frozen=True)
class Coding:
    """For each feature its thresholds, as an array, or its categories, as a list."""

    scales: list[Floats | list[Any]]

    @classmethod
    def fit(cls, X: pd.DataFrame, weights: Floats, bins: int) -> tuple[Coding, Codes]:
        codes, numeric = np.empty(X.shape, np.uint8), {}
        scales: dict[int, Floats | list[Any]] = {}
        for j, (_, column) in enumerate(X.items()):
            feature = as_categories(column) if column.dtype.kind == "b" else as_feature(column)
            if isinstance(feature, Categories):
                scales[j] = kept = _commonest(feature, weights)
                codes[:, j] = _category_codes(feature, kept)
            else:
                numeric[j] = feature
            if numeric and (len(numeric) * len(X) >= _SLAB_CELLS or j == X.shape[1] - 1):
                levels, cuts = into_bins(np.array([*numeric.values()], float), weights, bins)
                codes[:, [*numeric]] = levels.T + 1
                scales, numeric = scales | dict(zip(numeric, cuts, strict=True)), {}
        return cls([scales[j] for j in range(X.shape[1])]), codes

    def codes(self, X: pd.DataFrame, features: Iterable[int]) -> Codes:
        """Of these features alone. The others count as missing."""
        codes = np.zeros(X.shape, np.uint8)
        for j in features:
            if isinstance(scale := self.scales[j], list):
                codes[:, j] = _category_codes(as_categories(X.iloc[:, j]), scale)
            else:
                x = as_numbers(X.iloc[:, j])
                codes[:, j] = (scale.searchsorted(x) + 1) * ~np.isnan(x)
        return codes

    def table(self, codes: Codes, classes: Integers, weights: Floats) -> tuple[Table, Floats]:
        """Equal rows merged and all sorted by class, so that neither the order of the rows nor a
        weight in place of copies can change a rounding.
        """
        rows = np.column_stack([classes.astype(">u2")[:, None].view(np.uint8), codes])
        keys = rows.view(f"V{rows.shape[1]}").ravel()
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        is_nominal = np.array([isinstance(scale, list) for scale in self.scales])
        n_codes = np.array([*map(len, self.scales)]) + ~is_nominal
        table = Table(codes[firsts], classes[firsts].astype(np.int32), n_codes, is_nominal)
        return table, np.bincount(places, weights)

    def _describe_term(self, term: int, names: Sequence[str]) -> str:
        feature, test, code = unpack_term(term)
        text = f"{names[feature]} {_TESTS[test]}"
        if test >= MISSING:
            return text
        value = self.scales[feature][code - 1]
        return f"{text} {_spelled(value) if test in (AT_MOST, ABOVE) else repr(value)}"

    def describe(self, rule: Integers, names: Sequence[str]) -> str:
        """An interval's lower end comes first."""
        terms = sorted({*rule.tolist()} - {NO_TERM}, key=lambda term: term ^ pack_term(0, ABOVE, 0))
        return spelled_out(" and ".join(self._describe_term(term, names) for term in terms))
