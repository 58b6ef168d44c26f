"""Other programs for the same jobs. Each gets its inputs ready-made, in the form that suits it."""

from collections.abc import Callable

import faiss
import numpy as np
from scipy.stats import hypergeom

_BATCH = 1_000


def faiss_eof(cells: np.ndarray, train: np.ndarray) -> Callable[[], float]:
    """At an even split, the `discrepancy` learner picks the nearest neighbour of the test mask."""
    index, queries = faiss.IndexBinaryFlat(len(cells)), np.packbits(~train, axis=1)
    index.add(np.ascontiguousarray(np.packbits(cells.T, axis=1)))
    return lambda: 1 - index.search(queries, 1)[0].mean() / (len(cells) / 2)


def numpy_estimate(cells: np.ndarray, train: np.ndarray, eps: np.ndarray) -> dict[str, object]:
    """The pessimistic learner's measures at an even split, in the plain way; no intervals."""
    L, m = len(cells), cells.sum(axis=0)
    counts = train.astype(np.float32) @ cells.astype(np.float32)
    picked = (counts * (L + 1) - m).argmin(axis=1)
    s = counts[np.arange(len(counts)), picked].astype(int)
    test, overfitting = (m[picked] - s) / (L / 2), (m[picked] - 2 * s) / (L / 2)
    return {
        "Q": (overfitting >= eps[:, None] - 1e-12).mean(axis=1),
        "R": (test >= eps[:, None] - 1e-12).mean(axis=1),
        "CCV": test.mean(),
        "EOF": overfitting.mean(),
        "epsilon": np.sort(overfitting)[len(s) * np.array([99, 95, 90, 50]) // 100 - 1],
    }


def numpy_sc_bound(cells: np.ndarray, eps: np.ndarray) -> np.ndarray:
    """The SC-bound on Q at an even split, not capped at 1."""
    L, l = len(cells), len(cells) // 2
    packed = np.ascontiguousarray(np.packbits(cells.T, axis=1))
    firsts = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]
    firsts = firsts[np.argsort(cells.sum(axis=0)[firsts])]
    A = cells.T[firsts].astype(np.float32)
    m = A.sum(axis=1).astype(int)
    u, r = np.zeros_like(m), np.zeros_like(m)
    for start in range(0, len(A), _BATCH):
        # Only earlier rows can be below, which halves the product.
        rows, stop = slice(start, start + _BATCH), start + _BATCH
        a, b = np.nonzero(A[rows] @ A[:stop].T == m[:stop].astype(np.float32))
        u += np.bincount(b[m[start + a] == m[b] + 1], minlength=len(m))
        firsts_of_a = np.flatnonzero(np.diff(a, prepend=-1))
        cores = np.bitwise_and.reduceat(packed[firsts[b]], firsts_of_a)
        r[rows] = m[rows] - np.bitwise_count(cores).sum(axis=1)
    (m, u, r), counts = np.unique([m, u, r], axis=1, return_counts=True)
    weights = counts * hypergeom.pmf(u, L, u, l) * hypergeom.pmf(0, L - u, r, l - u)
    cuts = np.floor((m - eps[:, None] * l) / 2 + 1e-9)
    return np.nan_to_num(hypergeom.cdf(cuts, L - u - r, m - r, l - u)) @ weights


def numpy_bbc_cv(
    correct: np.ndarray,
    n_draws: int,
    seed: int = 0,
    sizes: np.ndarray | None = None,
    block_cells: int = 2**17,
) -> np.ndarray:
    """Each resample's accuracy out of bag, from float32 products over blocks of resamples.

    With `sizes`, a row counts the right answers of a group of so many objects.
    """
    rng, L, cells = np.random.default_rng(seed), len(correct), correct.astype(np.float32)
    by_model, size, found = np.ascontiguousarray(cells.T), max(1, block_cells // L), []
    sizes = np.ones(L, np.float32) if sizes is None else sizes
    for start in range(0, n_draws, size):
        n = min(size, n_draws - start)
        drawn = rng.integers(L, size=(n, L)) + L * np.arange(n)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=n * L).reshape(n, L).astype(np.float32)
        left_out, winners = (counts == 0).astype(np.float32), (counts @ cells).argmax(axis=1)
        right, tested = np.einsum("ij,ij->i", left_out, by_model[winners]), left_out @ sizes
        found.append(right[tested > 0] / tested[tested > 0])
    return np.concatenate(found)
