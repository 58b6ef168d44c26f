"""How much the thresholds of a rule overfit, given its features and their tests."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.closed_gaps import NEGATIVES, POSITIVES, Split, add_picks
from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.merits import merit_table
from dscomb.kernels.rule_search import (
    ABOVE,
    AT_MOST,
    EQUAL,
    MISSING,
    NO_TERM,
    UNEQUAL,
    Table,
    pack_term,
    unpack_term,
)
from dscomb.methods.rule_bounds import tabulate
from dscomb.methods.rule_sets import RuleSet
from dscomb.results.gap_law import GapMarginal, gap_table
from dscomb.results.measures import typical_overfitting

_MOST_OBJECTS = 1024
_MOST_CELLS = 512  # of the grid of thresholds, which is thinned to that
_PARTITIONS = 100
_NEGLIGIBLE = 1e-5
_KINDS = POSITIVES, NEGATIVES

Family = tuple[int, ...]


def family_of(rule: Integers) -> Family:
    """Its terms, without the codes that the family leaves open."""
    terms = (unpack_term(term) for term in rule.tolist() if term != NO_TERM)
    return tuple(sorted(pack_term(j, test, code * (test == UNEQUAL)) for j, test, code in terms))


def subsample(table: Table, weights: Floats) -> Table:
    """An even number of rows, evenly spread by weight: all of them, if there are few."""
    ends = weights.cumsum()
    size = max(min(round(ends[-1]), _MOST_OBJECTS) // 2, 1) * 2
    rows = ends.searchsorted((np.arange(size) + 0.5) * (ends[-1] / size))
    return table._replace(codes=table.codes[rows], classes=table.classes[rows])


class _Halves(NamedTuple):
    trains: NDArray[np.int16]
    merits: Floats


class Overfitting:
    """ε_p and ε_n of each family and class, at even splits of a `subsample`. Each is found once."""

    def __init__(
        self, sample: Table, method: str, eta: float | None, criterion: int, seed: int
    ) -> None:
        self._sample, self._method, self._eta = sample, method, eta
        self._criterion, self._seed = criterion, seed
        self._halves: dict[int, _Halves] = {}
        self._known: dict[tuple[Family, int], list[float]] = {}

    def _levels(self, term: int, most: int) -> Integers:
        feature, test, code = unpack_term(term)
        x, n = self._sample.codes[:, feature].astype(np.int32), int(self._sample.n_codes[feature])
        if test == EQUAL:
            return x - 1
        if test in (AT_MOST, ABOVE):
            return np.where(x > 0, (x - 1 if test == AT_MOST else n - x) * min(most, n) // n, -1)
        return np.where(x == 0 if test == MISSING else (x > 0) & (x != code), 0, -1)

    def rules(self, family: Family, target: int) -> RuleSet:
        numeric = [term for term in family if unpack_term(term)[1] in (AT_MOST, ABOVE)]
        most = int(_MOST_CELLS ** (1 / max(len(numeric), 1)) + 1e-9)
        return RuleSet.of(
            [self._levels(term, most) for term in family if term not in numeric],
            [self._levels(term, most) for term in numeric],
            self._sample.classes == target,
        )

    def halves(self, target: int) -> _Halves:
        """Each has half of the positives, so that one table of merits serves them all."""
        if target not in self._halves:
            is_positive, rng = self._sample.classes == target, np.random.default_rng(self._seed)
            L, P = len(is_positive), int(is_positive.sum())
            order = (rng.random((_PARTITIONS, L)) + is_positive).argsort(axis=1)
            merits = merit_table(self._criterion, P // 2, (L - P + 1) // 2)
            trains = np.zeros((L, _PARTITIONS), np.int16)
            trains[order[:, ::2], np.arange(_PARTITIONS)[:, None]] = 1
            trains[is_positive] *= merits.shape[1]
            self._halves[target] = _Halves(trains, merits)
        return self._halves[target]

    def _tables(self, rules: RuleSet, target: int) -> Floats:
        L, l = rules.n_objects, rules.n_objects // 2
        if self._method == "mc":
            tables = np.zeros((len(_KINDS), *gap_table(L, l, _NEGLIGIBLE).shape))
            split = Split(L, l, rules.n_positives, 0, 0)
            add_picks(rules.sites, rules.chains, split, *self.halves(target), tables)
            return tables
        records = rules.shared.records(rules.chains, rules.size, True, L, True)
        found = tabulate(records, rules.split(l), [self._method], _KINDS, _NEGLIGIBLE)
        return np.asarray(found.masses[0])

    def rates(self, rule: Integers, target: int, n_objects: float) -> list[float]:
        """For a sample of so many objects, by the square-root rescaling."""
        L, key = len(self._sample.codes), (family_of(rule), target)
        if key not in self._known:
            marginals = (GapMarginal(L, L // 2, t) for t in self._tables(self.rules(*key), target))
            self._known[key] = [typical_overfitting(each, self._eta) for each in marginals]
        return [rate * math.sqrt(L / n_objects) for rate in self._known[key]]
