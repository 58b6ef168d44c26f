"""Every bound is at or above enumeration, with no allowance for rounding."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from dscomb import ErrorMatrix, bound, families
from dscomb.kernels import barrier
from dscomb.methods import rival_chains, rival_pool

ETA = [Fraction(1, 20), Fraction(1, 6), Fraction(1, 2), Fraction(9, 10)]
BELOW_SC = ["rival", "sokolov", "cover"]


def independent(rng, L):
    return rng.random((L, rng.integers(1, 15))) < rng.choice([0.05, 0.2, 0.5, 0.9])


def grown(rng, L, steps):
    cells = independent(rng, L)
    for column in range(1, cells.shape[1]):
        cells[:, column] = cells[:, rng.integers(column)]
        cells[rng.permutation(L)[: rng.choice(steps)], column] ^= True
    return cells


def stumps(rng, L):
    X = rng.integers(0, rng.choice([4, 8, 100]), (L, rng.integers(1, 3)))
    return families.stumps(X, rng.random(L) < 0.5, rng.random() < 0.5).to_numpy()


KINDS = {
    "independent": independent,
    "connected": lambda rng, L: grown(rng, L, [1]),
    "sparse": lambda rng, L: grown(rng, L, [2, 3, 4]),
    "tied and duplicated": lambda rng, L: grown(rng, L, [0, 1, 2, 2]),
    "stumps": stumps,
}


def check(cells, l, methods):
    L, k, m = len(cells), len(cells) - l, cells.sum(axis=0)
    trains = np.array(list(combinations(range(L), l)))
    s = cells[trains].sum(axis=1)
    picked = (s * (L + 1) - m).argmin(axis=1)  # no other ERM has more test errors
    layer, s, n = m[picked], s[np.arange(len(s)), picked], len(s)
    deltas, tests = l * layer - L * s, l * (layer - s)  # over l * k
    possible = l * m[:, None] - L * np.arange(l + 1)
    levels = np.union1d(possible[np.abs(possible) <= l * k], tests)
    eps = [Fraction(int(level), l * k) for level in levels]
    errors = ErrorMatrix.from_errors(cells)
    result = bound(errors, method=methods, train_size=l, eps=eps, eta=ETA, by_layer=True)

    truth = {
        "Q": (deltas >= levels[:, None]).sum(axis=1) / n,
        "R": (tests >= levels[:, None]).sum(axis=1) / n,
        "EOF": deltas.sum() / (l * k * n),
        "CCV": tests.sum() / (l * k * n),
        "epsilon": np.sort(deltas)[[n - 1 - int(eta * n) for eta in ETA]] / (l * k),
        "mass": 1,
    }
    for name, values in truth.items():
        found = dict(zip(methods, result[name].values[0], strict=True))
        for method in methods:
            assert np.all(found[method] >= values), (method, name, l, cells.T * 1)
            assert method not in BELOW_SC or np.all(found[method] <= found["sc"] + 1e-13)

    masses = np.zeros((result.sizes["layer"], len(levels)))
    np.add.at(masses, (result.layer.values.searchsorted(layer), levels.searchsorted(deltas)), 1 / n)
    found = dict(zip(methods, -np.diff(result.layer_Q.values[0], append=0), strict=True))
    for method in {"rival", "sokolov"} & set(methods):  # differences of tails do round
        assert np.all(found[method] >= masses - 1e-13), (method, l, cells.T * 1)
        assert np.all(found[method] <= found["sc"] + 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_all_bounds_on_small_matrices(kind):
    rng = np.random.default_rng(len(kind))
    for _ in range(400):
        L = int(rng.integers(2, 12))
        l = int(rng.choice([L // 2, rng.integers(1, L)]))
        methods = ["vc", "uc", "sc", *BELOW_SC, *["classical"] * (2 * l == L)]
        check(KINDS[kind](rng, L), l, methods)


@pytest.mark.parametrize("pool", [1, 6], ids=["barrier and remainder", "cells"])
def test_the_rival_bound_with_what_serves_large_matrices(pool, monkeypatch):
    for name, value in [("_MOST_ROWS", pool), ("_CELL_ROWS", 2), ("_NEAR_ROWS", 3)]:
        monkeypatch.setattr(rival_pool, name, value)
    monkeypatch.setattr(rival_chains, "SHORTEST_CHAIN", 1)
    rng = np.random.default_rng(pool)
    for _ in range(200):
        monkeypatch.setattr(barrier, "TIE_OBJECTS", int(rng.choice([0, 2, 48])))
        L, make = int(rng.integers(5, 14)), rng.choice([*KINDS.values(), stumps, stumps])
        check(make(rng, L), int(rng.integers(1, L)), ["sc", "rival"])
