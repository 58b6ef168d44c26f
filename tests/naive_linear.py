"""Linear classifiers in whole numbers, by elimination. Nothing here imports dscomb."""

from itertools import product
from math import gcd

import numpy as np
from hypothesis import strategies as st


def is_feasible(rows):
    """Whether some w has a positive product with every row (Fourier and Motzkin)."""
    rows = {tuple(v // (gcd(*row) or 1) for v in row) for row in rows}
    if not rows or not all(map(any, rows)):
        return not rows
    ups, downs = ([row for row in rows if sign * row[0] > 0] for sign in (1, -1))
    mixed = [
        [a * -down[0] + b * up[0] for a, b in zip(up[1:], down[1:], strict=True)]
        for up, down in product(ups, downs)
    ]
    return is_feasible(mixed + [row[1:] for row in rows if row[0] == 0])


def family(X, y):
    """The error sets of all affine separations of whole-numbered points."""
    rows, patterns = [(*map(int, x), 1) for x in X], [()]
    for n in range(len(rows)):
        longer = [(*signs, sign) for signs in patterns for sign in (1, -1)]
        patterns = [
            signs
            for signs in longer
            if is_feasible([[s * v for v in rows[i]] for i, s in enumerate(signs[: n + 1])])
        ]
    return {frozenset(np.flatnonzero((np.array(signs) > 0) != y).tolist()) for signs in patterns}


@st.composite
def samples(draw, dimensions=(1, 2, 2, 3, 3)):
    """Whole numbers, mostly with equal, collinear or coplanar points."""
    d, L = draw(st.sampled_from(dimensions)), draw(st.integers(2, 9))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X = rng.integers(draw(st.sampled_from([2, 3, 4, 1000])), size=(L, d))
    if draw(st.integers(0, 5)) == 0:
        X[:, -1] = X[:, 0] * draw(st.integers(0, 3))
    return X, rng.random(L) < 0.5


def gaussians(L, d, seed=0):
    y = np.arange(L) % 2 == 1
    X = np.random.default_rng(seed).normal(size=(L, d))
    X[:, 0] += 2 * y
    return X, y
