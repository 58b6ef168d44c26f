"""Conjunctions by trying all thresholds, and their gaps by trying all partitions."""

import operator
from collections import Counter
from fractions import Fraction
from itertools import combinations, product
from math import comb

import numpy as np
import pandas as pd
from hypothesis import strategies as st

SIGNS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}


@st.composite
def samples(draw, sizes, most_features=4):
    """Features with or without ties and gaps, their signs, and labels that may follow them."""
    L, h = draw(st.sampled_from(sizes)), draw(st.integers(1, most_features))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    signs = rng.choice([*SIGNS], h, p=[0.5, 0.3, 0.2]).tolist()
    spans = [3 if sign == "==" else rng.choice([2, 4, 1000]) for sign in signs]
    X = rng.integers(spans, size=(L, h)).astype(float)
    y = rng.random(L) < rng.choice([0.2, 0.5, 0.8])
    if rng.random() < 0.5:
        y = (X[:, 0] <= np.median(X[:, 0])) ^ (rng.random(L) < 0.1)
    X[rng.random(X.shape) < rng.choice([0, 0, 0.15])] = np.nan
    return pd.DataFrame(X), signs, y


def covers(X, signs):
    terms = [
        {frozenset(np.flatnonzero(SIGNS[sign](x, t)).tolist()) for t in x}
        for x, sign in zip(np.asarray(X).T, signs, strict=True)
    ]
    return {frozenset.intersection(*chosen) for chosen in product(*terms)} | {frozenset()}


def counted(cover, y):
    """By kind, the objects whose rate may be higher in test than in train."""
    every, positives = frozenset(range(len(y))), frozenset(np.flatnonzero(y).tolist())
    return {
        "errors": cover ^ positives,
        "positives": every - (cover & positives),
        "negatives": cover - positives,
    }


def _gap(L, l, m, s):
    return Fraction(m - s, L - l) - Fraction(s, l), 0


def true_law(family, y, l, kind):
    """Of pessimistic ERM, with the worst of the rules that still tie."""
    sets, L, masses = [counted(cover, y) for cover in family], len(y), Counter()
    for train in map(frozenset, combinations(range(L), l)):
        *_, gap = max(
            (
                -len(a["errors"] & train),
                len(a["errors"]),
                _gap(L, l, len(a[kind]), len(a[kind] & train)),
            )
            for a in sets
        )
        masses[gap] += Fraction(1, comb(L, l))
    return masses


def sc_law(family, y, l, kind, last_layer=np.inf):
    sets, L, masses = [counted(cover, y) for cover in family], len(y), Counter()
    vectors = [a["errors"] for a in sets]
    for a, errors in zip(sets, vectors, strict=True):
        U = set().union(*(b - errors for b in vectors if errors < b and len(b - errors) == 1))
        R = set().union(*(errors - b for b in vectors if b < errors))
        free, others = len(a[kind] - U - R), L - len(a[kind] | U | R)
        for s in range(l - len(U) + 1 if len(errors) <= last_layer else 0):
            if ways := comb(free, s) * comb(others, l - len(U) - s):
                masses[_gap(L, l, len(a[kind]), s + len(a[kind] & U))] += Fraction(ways, comb(L, l))
    return masses
