"""Linear families and walks: listing, the plane at L = 2,000, ray steps, and frontier sampling."""

import math
import sys
from functools import partial

import dask
import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from timing import best_times, in_fresh_process, print_head, print_row, print_setup

import dscomb
from dscomb import families

SEEDS = 100


def gaussians(L: int, d: int, gap: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
    y = np.arange(L) % 2
    X = np.random.default_rng(0).normal(size=(L, d))
    X[:, 0] += gap * y
    return X, y


def scipy_search(X: np.ndarray, count: int) -> None:
    """The neighbours of so many classifiers, by HiGHS and Qhull."""
    Z = np.column_stack([X, np.ones(len(X))])
    n, queue = Z.shape[1], [X[:, 0] > 1]
    seen = {queue[0].tobytes()}
    for index in range(count):
        rows = np.column_stack([Z * (1 - 2 * queue[index])[:, None], np.ones(len(Z))])
        w = linprog(-np.eye(n + 1)[-1], rows, np.zeros(len(Z)), bounds=(-1, 1)).x[:-1]
        for wall in ConvexHull(np.delete(Z / (Z @ w)[:, None], np.abs(w).argmax(), 1)).vertices:
            other = queue[index] ^ (np.arange(len(Z)) == wall)
            if other.tobytes() not in seen:
                seen.add(other.tobytes())
                queue.append(other)


def listing() -> None:
    print_head("L", "d", "classifiers", "time", "each", "SciPy's, each")
    for L, d in [(200, 2), (2000, 2), (20_000, 2), (30, 3), (100, 3), (300, 3), (60, 4), (24, 7)]:
        X, y = gaussians(L, d)
        times, found = best_times(
            2, own=lambda X=X, y=y: families.linear(X, y), peer=lambda X=X: scipy_search(X, 50)
        )
        D = found["own"].shape[1]
        assert 2 * sum(math.comb(L - 1, j) for j in range(d + 1)) == D
        each = f"{times['own'] / D * 1e6:.3g} µs", f"{times['peer'] / 50 * 1e3:.3g} ms"
        print_row(f"{L:,}", d, f"{D:,}", f"{times['own']:.3f} s", *each)


def whole_plane(L: int, method: str) -> dict[str, float]:
    for size in (300, L):  # the first loads the kernels
        errors = families.linear(*gaussians(size, 2))
        runs = {
            "estimate": lambda errors=errors: dscomb.estimate(errors),
            "bound": lambda errors=errors: dscomb.bound(errors, method=method),
        }
        times, _ = best_times(1, **runs)
    return times


def plane() -> None:
    print_head("L", "method", "`estimate`", "`bound`", "peak memory")
    for L, method in [(632, "sc"), (2000, "sc"), (2000, "rival"), (6325, "sc")]:
        times, peak = in_fresh_process(whole_plane, L, method)
        print_row(L, method, *(f"{t:.1f} s" for t in times.values()), f"{peak / 1e9:.2f} GB")


def numpy_walk(X: np.ndarray, y: np.ndarray, start: np.ndarray, n_steps: int) -> int:
    """One walker with the default ceiling and gravitation, which keeps the distinct vectors."""
    Z = np.column_stack([X, np.ones(len(X))]) * (2 * y - 1)[:, None]
    rng, margins, seen = np.random.default_rng(0), Z @ start, set()
    m = np.count_nonzero(margins < 0)
    ceiling = m + 15
    for ray, chance in zip(
        rng.uniform(-1, 1, (n_steps, len(start))), rng.random(n_steps), strict=True
    ):
        slopes = Z @ ray
        times = -margins / slopes
        if len(times := times[times > 0]) < 2:
            continue
        first, second = np.partition(times, 1)[:2]
        moved = margins + (first + second) / 2 * slopes
        found = np.count_nonzero(errors := moved < 0)
        if found <= m or (found <= ceiling and chance < 0.8):
            margins, m = moved, found
            seen.add(errors.tobytes())
    return len(seen)


def rays() -> None:
    print_head("L", "d", "steps a second, one thread", "NumPy's", "ratio")
    for L, d in [(200, 2), (200, 5), (200, 10), (200, 30), (2000, 5), (20_000, 5)]:
        X, y = gaussians(L, d)
        space, start, n = families.linear_space(X, y), np.zeros(d + 1), 2**20 // L
        start[[0, -1]] = 1, -1
        with dask.config.set(scheduler="sync", num_workers=1):
            times, _ = best_times(
                5,
                own=partial(dscomb.random_walk, space, 64 * n + 1, steps=n),
                peer=partial(numpy_walk, X, y, start, 2 * n),
            )
        own, peer = 64 * n / times["own"], 2 * n / times["peer"]
        print_row(f"{L:,}", d, f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.1f}")


def frontier() -> None:
    """At the bound's median. Coverage is taken with a quarter of the default steps."""
    print_head("family", "classifiers", "time", "worst of 10", "covers Q", "EOF", "ε(0.05)")
    X, y = gaussians(300, 2)
    cases = {
        "plane, L = 300": (X, y),
        "the same, two basins": (X, X[:, 1] * (X[:, 0] - 1) > 0),
        "d = 3, L = 150": gaussians(150, 3),
        "d = 3, L = 150, separable": gaussians(150, 3, 6),
        "d = 5, L = 40": gaussians(40, 5),
        "d = 4, L = 70, whole numbers": (gaussians(70, 4)[0].round(), np.arange(70) % 2),
    }
    made = {name: (families.linear(*xy), families.linear_space(*xy)) for name, xy in cases.items()}
    xy = *gaussians(200, 3), 0
    made["conjunctions, d = 3, L = 200"] = (
        families.conjunctions(*xy),
        families.conjunction_space(*xy),
    )
    for name, (listed, space) in made.items():
        asked = {"eps": dscomb.bound(listed, eta=0.5).epsilon.item(), "eta": 0.05}
        truth, run = dscomb.bound(listed, **asked), partial(dscomb.walk_bound, space, **asked)
        times, found = best_times(1, **{str(i): partial(run, seed=SEEDS + i) for i in range(10)})
        worst = max(abs(10 ** (r.log10_Q - truth.log10_Q).item() - 1) for r in found.values())
        runs = [run(steps=2**16, seed=seed) for seed in range(SEEDS)]
        covered = [
            sum(
                r[f"{v}_low"].item() - 1e-12 <= truth[v].item() <= r[f"{v}_high"].item() + 1e-12
                for r in runs
            )
            for v in ("log10_Q", "EOF", "epsilon")
        ]
        seconds = f"{np.median([*times.values()]):.1f} s"
        print_row(name, f"{listed.shape[1]:,}", seconds, f"{worst:.1%}", *covered)


def beyond_listing() -> None:
    print_head(
        "L", "d", "classifiers", "estimated", "time", "ε(0.05)", "Q's interval there", "kind"
    )
    for L, d in [(200, 5), (2000, 5), (200, 10), (10_000, 3)]:
        space = families.linear_space(*gaussians(L, d))
        times, found = best_times(1, own=partial(dscomb.walk_bound, space, eta=0.05))
        result, D = found["own"], 2 * sum(math.comb(L - 1, j) for j in range(d + 1))
        low, high = (f"{result[f'epsilon_{end}'].item():.3f}" for end in ("low", "high"))
        at = result.sel(eps=result.epsilon.item(), method="nearest")
        factor = f"×/÷ {10 ** (at.log10_Q_high - at.log10_Q).item():.2f}"
        sizes = f"{D:.2e}", f"{result.D.item():.2e}"
        print_row(
            L, d, *sizes, f"{times['own']:.0f} s", f"{low} to {high}", factor, result.kind.item()
        )


if __name__ == "__main__":
    print_setup("scipy")
    dscomb.walk_bound(families.linear_space(*gaussians(30, 3)), steps=2**12)
    for part in (listing, plane, rays, frontier, beyond_listing):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
