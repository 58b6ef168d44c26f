"""Beam search for the conjunction with the highest merit, on a table of byte codes.

Code 0 is a missing value. A *term* packs a feature, a test and a code into one integer. A rule is a
row of terms, ending in `NO_TERM` if it is short.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Floats, Integers, inner, int64, kernel, lean, plain
from dscomb.kernels.merits import impurity, merit
from dscomb.kernels.vectors import lowest_bit

AT_MOST, ABOVE, EQUAL, UNEQUAL, MISSING, KNOWN = range(6)
NO_TERM, DONE = -1, -1
# What is known of a rule. Its merit is taken at p and n less and plus the two corrections.
MERIT, P_COVERED, N_COVERED, P_CORRECTION, N_CORRECTION, _FLOOR, _IS_FINAL = range(7)
_DEPTH, _N_PARENTS, _END, _ASKED, _N_ASKED = range(5)
_SLACK = 1e-9  # of a merit, for rounding


class Table(NamedTuple):
    codes: NDArray[np.uint8]  # by object and feature
    classes: NDArray[np.int32]
    n_codes: Integers  # by feature: those from 1 on that a term may name
    is_nominal: NDArray[np.bool_]


class Search(NamedTuple):
    """Row 0 has the best rule so far. The beam follows, and then the candidates."""

    criterion: int
    width: int
    most_asked: int  # corrections a step; 0 for none at all
    rules: Integers
    facts: Floats
    state: Integers
    totals: Floats  # P, N and their impurity
    rows: NDArray[np.int32]
    counts: Floats  # by feature, code and label
    options: Floats

    @classmethod
    def of(cls, table: Table, criterion: int, width: int, n_terms: int, most_asked: int) -> Search:
        (L, n_features), beam = table.codes.shape, max(width, n_terms)
        size = 1 + beam * (2 + 4 * n_features)
        rules, facts = np.empty((size, n_terms), np.int64), np.empty((size, _IS_FINAL + 1))
        counts = np.empty((n_features, int(table.n_codes.max()) + 2, 2))
        state, rows = np.zeros(_N_ASKED + 1, np.int64), np.empty(L + 1, np.int32)
        room = np.empty(3), rows, counts, np.empty((counts.shape[1], 3))
        return cls(criterion, width, most_asked, rules, facts, state, *room)


@inner
def pack_term(feature: int, test: int, code: int) -> int:
    return feature << 11 | test << 8 | code


@inner
def unpack_term(term: int) -> tuple[int, int, int]:
    return term >> 11, term >> 8 & 7, term & 255


@lean
def _narrow(codes: NDArray[np.uint8], rule: Integers, rows: NDArray[np.int32], n: int) -> int:
    """Keep those of the first n rows that the rule covers."""
    for term in rule:
        if term != NO_TERM:
            feature, test, code = unpack_term(term)
            low = code + 1 if test == ABOVE else code if test == EQUAL else int64(test != MISSING)
            high = code if test in (AT_MOST, EQUAL) else 0 if test == MISSING else 255
            hole, n_kept = code if test == UNEQUAL else -1, 0
            for at in range(n):
                value, rows[n_kept] = codes[np.uint32(rows[at]), feature], rows[at]
                n_kept += (low <= value) & (value <= high) & (value != hole)
            n = n_kept
    return n


@lean
def list_covered(codes: NDArray[np.uint8], rule: Integers, rows: NDArray[np.int32]) -> int:
    for row in range(len(codes)):
        rows[row] = row
    return _narrow(codes, rule, rows, len(codes))


@kernel
def _covered_rows(codes: NDArray[np.uint8], rule: Integers) -> NDArray[np.int32]:
    rows = np.empty(len(codes), np.int32)
    return rows[: list_covered(codes, rule, rows)]


def covered_rows(codes: NDArray[np.uint8], rule: Integers) -> NDArray[np.int32]:
    return _covered_rows(plain(codes, np.uint8), plain(rule, np.int64))


@lean
def _judge(search: Search, row: int) -> None:
    facts = search.facts[row]
    p, n = facts[P_COVERED] - facts[P_CORRECTION], facts[N_COVERED] + facts[N_CORRECTION]
    score = merit(search.criterion, p, n, search.totals[0], search.totals[1], search.totals[2])
    facts[MERIT] = score if score > facts[_FLOOR] else 0.0


@lean
def _copy(search: Search, source: int, target: int) -> None:
    for i in range(search.rules.shape[1]):
        search.rules[target, i] = search.rules[source, i]
    for i in range(search.facts.shape[1]):
        search.facts[target, i] = search.facts[source, i]


@lean
def _offer(search: Search, parent: int, place: int, term: int, p: float, n: float) -> None:
    """Until its own correction is known, a candidate has its parent's."""
    row = int64(search.state[_END])
    _copy(search, parent, row)
    facts, search.rules[row, place] = search.facts[row], term
    facts[P_COVERED], facts[N_COVERED], facts[_IS_FINAL] = p, n, search.most_asked == 0
    if term == NO_TERM:  # a shorter rule wins a tie
        facts[_FLOOR] *= 1 - 2 * _SLACK
    _judge(search, row)
    search.state[_END] += facts[MERIT] > 0


@lean
def _list_options(counts: Floats, last: int, test: int, odds: float, options: Floats) -> int:
    """Rows (p, n, code) for those terms of one test on one feature that could be its best."""
    p, n, n_options = 0.0, 0.0, 0
    if test >= EQUAL:
        for code in range(1, last + 2 if test in (UNEQUAL, KNOWN) else 0):
            p, n = p + counts[code, 1], n + counts[code, 0]
        for code in range(test < MISSING, last + 1 if test < MISSING else 1):
            options[n_options, 0] = abs(p - counts[code, 1] * (test != KNOWN))
            options[n_options, 1] = abs(n - counts[code, 0] * (test != KNOWN))
            options[n_options, 2], n_options = code, n_options + 1
        return n_options
    # The best threshold follows a positive and precedes a negative, and lies midway between them.
    outward, inside, code = (-1, 0, last) if test == ABOVE else (1, 0, 1)
    for _ in range(last):
        own_p, own_n = counts[np.uint32(code), 1], counts[np.uint32(code), 0]
        at = np.uint32(n_options)
        options[at, 0], options[at, 1], options[at, 2] = p, n, (inside + code - 1) >> 1
        n_options += (inside > 0) & (own_n > 0) & (p > n * odds)
        inside = code * (own_p > 0) + inside * (own_p + own_n == 0)
        p, n, code = p + own_p, n + own_n, code + outward
    return n_options


@lean
def _scan(table: Table, search: Search, parent: int, place: int, first: int, stop: int) -> None:
    """Offer the best term of each test on each of these features."""
    P, N, whole = search.totals[0], search.totals[1], search.totals[2]
    rule, floor, options = search.rules[parent], search.facts[parent, _FLOOR], search.options
    for feature in range(first, stop):
        counts, last = search.counts[feature], table.n_codes[feature]
        is_nominal, has_gaps = table.is_nominal[feature], counts[0, 0] + counts[0, 1] > 0
        tests = 3 << MISSING if has_gaps else 0  # a bit for each; they come in pairs
        tests |= 1 << EQUAL | int64(last > 2) << UNEQUAL if is_nominal else 3 << AT_MOST
        for term in rule:
            used, test, _ = unpack_term(term)
            tests &= ~(int64(used == feature and not is_nominal) << test)
        while tests:
            test, best, most = int64(lowest_bit(tests)), -1, floor
            tests &= tests - 1
            for i in range(_list_options(counts, last, test, P / N, options)):
                score = merit(search.criterion, options[i, 0], options[i, 1], P, N, whole)
                best, most = i if score > most else best, max(score, most)
            if best >= 0:
                term = pack_term(feature, test, int64(options[best, 2]))
                _offer(search, parent, place, term, options[best, 0], options[best, 1])


@lean
def _expand(
    table: Table, weights: Floats, target: int, search: Search, parent: int, place: int
) -> None:
    """Offer rules with a term at this place. Where there is one, refit it or drop it."""
    codes, rows, counts, old = table.codes, search.rows, search.counts, search.rules[parent, place]
    first = 0 if old == NO_TERM else unpack_term(old)[0]
    stop = len(counts) if old == NO_TERM else first + 1
    search.rules[parent, place], n_rows = NO_TERM, 0
    for row in range(len(codes)):
        rows[n_rows] = row
        n_rows += weights[row] > 0
    for feature in range(first, stop):
        for code in range(table.n_codes[feature] + 2):
            counts[feature, code, 0] = counts[feature, code, 1] = 0.0
    p, n = 0.0, 0.0
    for at in range(_narrow(codes, search.rules[parent], rows, n_rows)):
        item = np.uint32(rows[at])
        label, weight = np.uint8(table.classes[item] == target), weights[item]
        p, n = p + weight * label, n + weight * (1 - label)
        for feature in range(np.uint32(first), np.uint32(stop)):
            counts[feature, codes[item, feature], label] += weight
    if old != NO_TERM:
        _offer(search, parent, place, int64(NO_TERM), p, n)
    _scan(table, search, parent, place, first, stop)


@lean
def _select(search: Search, width: int) -> int:
    """Move the best candidates into the beam, or name one that needs its correction."""
    facts, state, first = search.facts, search.state, 1 + max(search.width, search.rules.shape[1])
    while state[_N_PARENTS] < width:
        top, most = 0, 0.0
        is_closed = state[_N_ASKED] >= search.most_asked
        for row in range(first, state[_END]):
            if facts[row, MERIT] > most and (facts[row, _IS_FINAL] or not is_closed):
                top, most = row, facts[row, MERIT]
        if top == 0:
            break
        if not facts[top, _IS_FINAL]:
            state[_N_ASKED] += 1
            return top
        is_new = True  # equal weights are taken for equal covers
        for row in range(1, 1 + state[_N_PARENTS]):
            p, n = facts[row, P_COVERED], facts[row, N_COVERED]
            change = abs(facts[top, P_COVERED] - p) + abs(facts[top, N_COVERED] - n)
            is_new &= change > _SLACK * (p + n)
        if is_new:
            state[_N_PARENTS] += 1
            _copy(search, top, int64(state[_N_PARENTS]))
        facts[top, MERIT] = 0.0
    return DONE


@lean
def _begin(table: Table, weights: Floats, target: int, search: Search) -> None:
    P, N = 0.0, 0.0
    for row in range(len(weights)):
        is_positive = table.classes[row] == target
        P, N = P + weights[row] * is_positive, N + weights[row] * (not is_positive)
    search.totals[0], search.totals[1] = P, N
    search.totals[2] = impurity(search.criterion, P, N)
    for i in range(search.rules.shape[1]):
        search.rules[0, i] = NO_TERM
    for i in range(search.facts.shape[1]):
        search.facts[0, i] = 0.0
    _copy(search, int64(0), int64(1))
    search.state[_DEPTH], search.state[_N_PARENTS] = 0, 1


@kernel
def advance(table: Table, weights: Floats, target: int, search: Search) -> int:
    """Start a search for this class, or go on with it. Gives `DONE`, or a row whose rule the
    caller must give its corrections before the next call.

    Rules grow term by term. Then each term of the best is refitted or dropped while that helps.
    """
    facts, state, n_terms = search.facts, search.state, search.rules.shape[1]
    asked = int64(state[_ASKED])
    if asked:
        facts[asked, _IS_FINAL] = True
        _judge(search, asked)
    else:
        _begin(table, weights, target, search)
    while True:
        depth = int64(state[_DEPTH])
        is_last = depth >= n_terms - 1
        if not asked:
            state[_END], size = 1 + max(search.width, n_terms), 0
            for term in search.rules[0]:
                size += term != NO_TERM
            for i in range(state[_N_PARENTS] if depth < n_terms else n_terms * (size > 1)):
                if depth >= n_terms:
                    _copy(search, int64(0), i + 1)
                    facts[i + 1, P_CORRECTION] = facts[i + 1, N_CORRECTION] = 0.0
                facts[i + 1, _FLOOR] = facts[0 if is_last else i + 1, MERIT] * (1 + _SLACK) + 1e-12
                if depth < n_terms or search.rules[0, i] != NO_TERM:
                    _expand(table, weights, target, search, i + 1, depth if depth < n_terms else i)
            state[_N_PARENTS] = state[_N_ASKED] = 0
        asked = _select(search, 1 if is_last else search.width)
        if asked != DONE:
            state[_ASKED] = asked
            return asked
        if state[_N_PARENTS] and (is_last or facts[1, MERIT] > facts[0, MERIT] * (1 + _SLACK)):
            _copy(search, int64(1), int64(0))
        elif depth >= n_terms:
            state[_ASKED] = 0
            return DONE
        state[_DEPTH], asked = depth + 1, 0
