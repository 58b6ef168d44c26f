"""`estimate`, end to end on one thread, beside faiss and a BLAS product.

At an even split, the classifier that the `discrepancy` learner picks is the nearest neighbour of
the test mask, so all three do the same job. dscomb's time includes packing the matrix, drawing the
partitions and building the Dataset. The peers get their inputs ready-made.
"""

import argparse

import dask
import faiss
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits
from timing import best_times, print_head, print_row, print_setup

import dscomb

SHAPES = [
    (1_000, 20_000, 20_000),
    (1_024, 20_000, 20_000),
    (128, 20_000, 50_000),
    (10_000, 4_000, 10_000),
]
BLAS_BATCH = 1_000


def measure(L: int, D: int, N: int, repeats: int) -> None:
    cells = np.random.default_rng(0).random((L, D)) < 0.3
    test = ~dscomb.Partitions.random(L, count=N).to_numpy()
    index = faiss.IndexBinaryFlat(L)
    index.add(np.ascontiguousarray(np.packbits(cells.T, axis=1)))
    queries = np.packbits(test, axis=1)
    signs, floats = np.where(test, np.float32(1), np.float32(-1)), cells.astype(np.float32)

    def ours(learner: str) -> float:
        errors = dscomb.ErrorMatrix.from_errors(cells)
        return dscomb.estimate(errors, partitions=N, learner=learner).EOF.item()

    def by_faiss() -> float:
        return 1 - index.search(queries, 1)[0].mean() / (L / 2)

    def by_blas() -> float:
        gaps = [(signs[i : i + BLAS_BATCH] @ floats).max(axis=1) for i in range(0, N, BLAS_BATCH)]
        return np.concatenate(gaps).mean(dtype=float) / (L / 2)

    times, eof = best_times(
        repeats,
        discrepancy=lambda: ours("discrepancy"),
        faiss=by_faiss,
        blas=by_blas,
        pessimistic=lambda: ours("pessimistic"),
        random=lambda: ours("random"),
    )
    np.testing.assert_allclose([eof["faiss"], eof["blas"]], eof["discrepancy"], rtol=1e-12)
    own = times["discrepancy"]
    print_row(
        f"{L:,} × {D:,} × {N:,}",
        f"{own:.2f} s",
        f"{L * D * N / own / 1e9:,.0f}",
        *(f"{times[peer] / own:.1f}×" for peer in ("faiss", "blas")),
        *(f"{times[learner]:.2f} s" for learner in ("pessimistic", "random")),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4)
    repeats = parser.parse_args().repeats
    print_setup("faiss-cpu")
    print(f"faiss: {faiss.get_compile_options()}")
    print("BLAS:", *sorted({pool.get("architecture", "") for pool in threadpool_info()}))
    print_head(
        "L × D × partitions",
        "dscomb",
        "10⁹ cells/s",
        "vs faiss",
        "vs BLAS",
        "pessimistic",
        "random",
    )
    faiss.omp_set_num_threads(1)
    with threadpool_limits(1), dask.config.set(scheduler="synchronous"):
        for shape in SHAPES:
            measure(*shape, repeats)
