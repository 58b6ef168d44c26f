"""All conjunctions of some terms, with their SC-graph from local formulas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dscomb.data.arguments import MAX_CLASSIFIERS
from dscomb.data.census import Census
from dscomb.data.routes import Goal, Route
from dscomb.data.tasks import Lazy, compute, concatenate, constant, task
from dscomb.kernels.closed_gaps import Split
from dscomb.kernels.closed_links import COVERED, DOWN, PINNED_INSIDE, PINNED_OUTSIDE, survey
from dscomb.kernels.closed_sets import (
    BEST_THRESHOLD,
    LEAST_LOSS,
    N_RULES,
    Counts,
    Sites,
    gather,
    outline,
)
from dscomb.kernels.jit import Integers, plain, plain_fields
from dscomb.kernels.tally import count_rows

MOST_STEPS = 2**32  # chains times sites
_MOST_CHAINS = 2**24
_SLICE_RULES = 2**17
_LIGHT_RULES = 2**14
_TRIALS, _MOST_WALKED = 16, 2**25
_WALK_STEPS = 768  # that cost as much as a rule in the graph of flips, unless it has many ties


def _joint_groups(groups: Integers, levels: Integers) -> Integers:
    """A group for each combination that occurs, or -1 where either is."""
    joint = groups * (int(levels.max()) + 1) + levels
    if joint.max() > len(joint):
        joint = np.unique(joint, return_inverse=True)[1]
    return np.where((groups < 0) | (levels < 0), -1, joint)


def as_sites(
    nominal: Sequence[Integers], numeric: Sequence[Integers], is_positive: NDArray[np.bool_]
) -> Sites:
    """From each term's level for each object, which is -1 where no rule can cover it."""
    one_level: Integers = np.zeros(len(is_positive), np.int64)
    groups = reduce(_joint_groups, nominal, one_level)
    return gather(np.array([groups, *(numeric or [one_level])], np.int32), is_positive)


def cuts_by_weight(weights: Integers, size: int) -> list[tuple[int, int]]:
    """Runs that weigh about `size` each, or one item if that is heavier. One run at least."""
    before = weights.cumsum(dtype=np.int64) - weights
    return list(
        pairwise([0, *(np.flatnonzero(np.diff(before // size)) + 1).tolist(), len(weights)])
    )


@dataclass(frozen=True, eq=False)
class Survey:
    """What tasks share: the sites, and which of them the rule with the fewest errors covers."""

    sites: Sites
    marks: Counts
    n_positives: int

    def records(
        self, chains: Counts, n_rules: int, is_first: bool, most_errors: int, is_whole: bool
    ) -> Counts:
        """The first slice has the empty rule: whatever its errors, if the sum is to be whole."""
        most_loss = most_errors - self.n_positives
        found, _ = survey(plain_fields(self.sites), self.marks, chains, n_rules, most_loss)
        return found[not (is_first and (is_whole or most_loss >= 0)) :]


def _connections(shared: Survey, chains: Counts, n_rules: int, with_empty: bool) -> Counts:
    records = shared.records(chains, n_rules, with_empty, 2**31, True)
    by_label = (records[:, :DOWN:2] + records[:, 1:DOWN:2]).T
    n, p = by_label[COVERED // 2 :][:2]
    r_n, q_p = by_label[PINNED_INSIDE // 2 :][:2]
    q_n, r_p = by_label[PINNED_OUTSIDE // 2 :][:2]
    return np.column_stack([shared.n_positives - p + n, q_p + q_n, records[:, DOWN], r_n + r_p])


def _tally(connections: Counts) -> Integers:
    columns, counts = count_rows(*connections.T)
    return np.stack([*columns, counts], axis=1, dtype=np.int32)


@dataclass(frozen=True, eq=False)
class RuleSet:
    """The empty rule, and then the rules of each chain."""

    n_objects: int
    n_positives: int
    sites: Sites
    chains: Counts
    outlines: Counts
    size: int

    @classmethod
    def of(
        cls,
        nominal: Sequence[Integers],
        numeric: Sequence[Integers],
        is_positive: NDArray[np.bool_],
    ) -> RuleSet:
        """From the arguments of `as_sites`."""
        sites = as_sites(nominal, numeric, is_positive)
        h = len(sites.orders)
        chains = np.arange(len(sites.groups) - 1, dtype=np.int32)[:, None]
        # A chain is a pass over its group.
        passes = MOST_STEPS // int(np.diff(sites.groups).max(initial=1))
        for j in range(1, h + 1):
            is_last = j == h
            most = MAX_CLASSIFIERS - 1 if is_last else min(passes, _MOST_CHAINS)
            count, outlines, _ = outline(sites, chains, most)
            if count > most:
                raise ValueError(
                    f"There are too many conjunctions to list: over {most:,} on the first {j} of "
                    f"{h} numeric features. Take fewer features, give `bins`, or walk in "
                    "families.conjunction_space."
                )
            chains = chains if is_last else outline(sites, chains, most, count)[2]
        return cls(len(is_positive), int(is_positive.sum()), sites, chains, outlines, count + 1)

    @property
    def fewest_errors(self) -> int:
        return self.n_positives + int(self.outlines[:, LEAST_LOSS].min(initial=0))

    def routes(self, goal: Goal) -> Sequence[Route]:
        return ()

    @cached_property
    def shared(self) -> Survey:
        marks = np.zeros(len(self.sites.ranks), np.int32)
        if self.fewest_errors < self.n_positives:
            best = self.outlines[:, LEAST_LOSS].argmin()
            group, *thresholds = np.append(self.chains[best], self.outlines[best, BEST_THRESHOLD])
            own = slice(*self.sites.groups[group : group + 2])
            marks[own] = (self.sites.ranks[own] <= thresholds).all(axis=1)
        return Survey(self.sites, marks, self.n_positives)

    def split(self, l: int) -> Split:
        covered = self.shared.marks @ self.sites.counts
        return Split(self.n_objects, l, self.n_positives, *covered.tolist())

    def slices(self, most_errors: int) -> Iterator[tuple[Counts, int, bool]]:
        """The chains that have a rule with so few errors, in runs. Each comes with its number of
        rules, and with whether it stands for the empty rule too.
        """
        is_kept = self.outlines[:, LEAST_LOSS] <= most_errors - self.n_positives
        chains, sizes = plain(self.chains[is_kept], np.int32), self.outlines[is_kept, N_RULES]
        for start, stop in cuts_by_weight(sizes, _SLICE_RULES):
            yield chains[start:stop], int(sizes[start:stop].sum()), start == 0

    @property
    def is_light(self) -> bool:
        return self.size < _LIGHT_RULES

    @cached_property
    def _is_local(self) -> bool:
        """The formulas visit every pinned object. Where classes hardly overlap those are many, and
        the graph of the flips gives the same numbers sooner. A few rules tell.
        """
        if self.is_light or self.size > _MOST_WALKED:
            return True
        tried = slice(None, None, -(-len(self.chains) // _TRIALS))
        n_rules = int(self.outlines[tried, N_RULES].sum())
        given = self.chains[tried], n_rules, self.n_objects, -(-n_rules // _TRIALS**2)
        records, steps = survey(self.sites, self.shared.marks, *given)
        is_tied = 2 * len(self.sites.ranks) < self.n_objects
        return steps <= len(records) * max(_WALK_STEPS, self.n_objects * is_tied)

    def _plan_connections(self) -> list[Lazy[Counts]]:
        if not self._is_local:
            return []
        shared = constant(self.shared)
        return [task(_connections, shared, *each) for each in self.slices(self.n_objects)]

    def connections(self) -> Lazy[Counts] | None:
        return task(concatenate, *parts) if (parts := self._plan_connections()) else None

    @cached_property
    def _census(self) -> Census | None:
        plans = [task(_tally, part) for part in self._plan_connections()]
        parts = compute(plans, "Connecting rules", is_light=self.is_light)
        return Census(*np.concatenate(parts).T) if parts else None

    def census(self) -> Census | None:
        return self._census
