"""Rules put together: by weighted voting, as a decision list, and by logistic regression."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.rule_search import (
    DONE,
    MERIT,
    N_CORRECTION,
    N_COVERED,
    NO_TERM,
    P_CORRECTION,
    P_COVERED,
    Search,
    Table,
    advance,
    covered_rows,
)
from dscomb.kernels.rule_votes import cast_vote, reweigh
from dscomb.learners.rule_coding import Codes
from dscomb.learners.rule_corrections import Overfitting

_RIDGE = 4.0


class Rule(NamedTuple):
    terms: Integers
    target: int
    covered: float  # train objects; in a list, those that reach the rule
    right: float


@dataclass(frozen=True)
class Finder:
    table: Table
    sizes: Floats  # of its rows
    search: Search
    overfitting: Overfitting | None
    strength: float

    def best(self, weights: Floats, target: int) -> Integers | None:
        """The terms of the best rule, whose facts stay in the search until the next one."""
        search = self.search
        while (row := advance(self.table, weights, target, search)) != DONE:
            assert self.overfitting
            total = float(search.totals[0] + search.totals[1])
            rates = self.overfitting.rates(search.rules[row], target, total)
            # Never below its parent's, which lets the search pass over most candidates.
            for fact, rate in zip((P_CORRECTION, N_CORRECTION), rates, strict=True):
                search.facts[row, fact] = max(search.facts[row, fact], self.strength * rate * total)
        return np.sort(search.rules[0]) if search.facts[0, MERIT] > 0 else None


@dataclass(frozen=True)
class Voting:
    """A class's score is its intercept and the votes of its rules that hold: its log-odds."""

    rules: list[Rule]
    votes: Floats
    intercepts: Floats

    @classmethod
    def of(cls, rules: list[Rule], votes: Floats, intercepts: Floats) -> Voting:
        order = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes > 0)]
        return cls([rules[i] for i in order.tolist()], votes[order], intercepts - intercepts.max())

    @classmethod
    def boost(cls, finder: Finder, n_rounds: int, rate: float) -> Voting:
        """The classes take turns, the rarest first. A rule that is found again gets both votes."""
        table, sizes, search = finder.table, finder.sizes, finder.search
        totals = np.bincount(table.classes, sizes)
        chances, weights = np.tile(totals / totals.sum(), (len(sizes), 1)), np.empty(len(sizes))
        intercepts, always = np.log(totals), np.array([NO_TERM])
        rules: dict[tuple[int, bytes], Rule] = {}
        votes: dict[tuple[int, bytes], float] = {}
        n_idle, cast = 0, partial(cast_vote, table, search, sizes, chances)
        for target in np.resize(totals.argsort(kind="stable"), n_rounds).tolist():
            vote = 0.0
            reweigh(table, sizes, chances, target, weights)
            if (terms := finder.best(weights, target)) is not None:
                vote, *cover = cast(terms, target, rate)
                key = target, terms.tobytes()
                rules[key] = Rule(terms, target, *cover)
                votes[key] = votes.get(key, 0) + max(vote, 0)
            if (n_idle := 0 if terms is not None else n_idle + 1) == len(totals):
                break
            if vote <= 0:  # then the class as a whole may be overrated
                intercepts[target] += cast(always, target, rate)[0]
        return cls.of([*rules.values()], np.array([*votes.values()]), intercepts)

    def refitted(self, table: Table, sizes: Floats) -> Voting:
        """All votes at once, by logistic regression with a ridge. None may be negative."""
        (L, K), R = (len(sizes), len(self.intercepts)), len(self.rules)
        if not R:
            return self
        cells = [covered_rows(table.codes, r.terms).astype(int) * K + r.target for r in self.rules]
        ends = np.cumsum([0, *map(len, cells)])
        design = csr_array((np.ones(ends[-1]), np.concatenate(cells), ends), (R, L * K))
        truth = np.eye(K)[table.classes] * sizes[:, None]

        def loss(x: Floats) -> tuple[float, Floats]:
            logs = log_softmax((design.T @ x[:R]).reshape(L, K) + x[R:], axis=1)
            surplus = np.exp(logs) * sizes[:, None] - truth
            slopes = np.append(design @ surplus.ravel() + _RIDGE * x[:R], surplus.sum(axis=0))
            return _RIDGE / 2 * np.square(x[:R]).sum() - (truth * logs).sum(), slopes

        start, bounds = np.append(self.votes, self.intercepts), [(0, None)] * R + [(None, None)] * K
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return self.of(self.rules, found[:R], found[R:])

    def chances(self, codes: Codes) -> Floats:
        scores = np.tile(self.intercepts, (len(codes), 1))
        for rule, vote in zip(self.rules, self.votes, strict=True):
            scores[covered_rows(codes, rule.terms), rule.target] += vote
        return np.asarray(softmax(scores, axis=1))


@dataclass(frozen=True)
class DecisionList:
    """The first rule that holds decides."""

    rules: list[Rule]
    shares: Floats  # of the classes, smoothed: for each rule, and for the objects that are left

    @classmethod
    def grow(cls, finder: Finder, n_rounds: int) -> DecisionList:
        """Of each class's best rule, the most precise comes next."""
        table, weights, rules, counts = finder.table, finder.sizes.copy(), [], []
        prior = np.bincount(table.classes, weights) / weights.sum()
        for _ in range(n_rounds):
            best, precision = None, 0.0
            for target in range(len(prior)):
                terms, facts = finder.best(weights, target), finder.search.facts[0]
                p = facts[P_COVERED] - facts[P_CORRECTION]
                n = facts[N_COVERED] + facts[N_CORRECTION]
                if terms is not None and (p + 1) / (p + n + 2) > precision:
                    best, precision = terms, (p + 1) / (p + n + 2)
            if best is None:
                break
            rows = covered_rows(table.codes, best)
            counts.append(own := np.bincount(table.classes[rows], weights[rows], len(prior)))
            target = int((own + prior).argmax())
            rules.append(Rule(best, target, own.sum(), own[target]))
            weights[rows] = 0
        counts.append(np.bincount(table.classes, weights))
        smoothed = np.array(counts) + prior
        return cls(rules, smoothed / smoothed.sum(axis=1, keepdims=True))

    def chances(self, codes: Codes) -> Floats:
        deciding = np.full(len(codes), len(self.rules))
        for index in reversed(range(len(self.rules))):
            deciding[covered_rows(codes, self.rules[index].terms)] = index
        return self.shares.take(deciding, axis=0)
