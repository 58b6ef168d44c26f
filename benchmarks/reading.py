"""`read_table` beside `pyarrow.csv.read_csv` alone, each in a fresh process.

    python benchmarks/reading.py [REPEATS]

A file takes up to 600 MB of the temporary folder. Times leave out the imports, and peaks do not.
"""

import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import in_fresh_process, print_head, print_row

import dscomb

READERS = ("pyarrow", "dscomb")


def wide(L: int, D: int, kind: str) -> pa.Table:
    cells = np.random.default_rng(0).integers(0, 2, (D, L), np.uint8).astype(kind)
    return pa.table({"id": [f"q{i}" for i in range(L)]} | {f"m{j}": cells[j] for j in range(D)})


def long(L: int, D: int) -> pa.Table:
    models, items = np.divmod(np.arange(L * D), L)
    return pa.table(
        {
            "example_id": pa.array([f"q{i}" for i in range(L)]).take(items),
            "model": pa.array([f"model-{j}" for j in range(D)]).take(models),
            "pass1": np.random.default_rng(0).integers(0, 2, L * D, np.uint8),
        }
    )


def tables() -> Iterator[tuple[str, pa.Table]]:
    yield "100,000 x 1,000, 0/1", wide(100_000, 1000, "u1")
    yield "100,000 x 1,000, true/false", wide(100_000, 1000, "bool")
    yield "200 x 20,000, 0/1", wide(200, 20_000, "u1")
    yield "long, 100,000 x 100", long(100_000, 100)


def read(reader: str, path: Path) -> tuple[float, float]:
    """The seconds on the clock, and of all cores."""
    function, arguments = pyarrow.csv.read_csv, []
    if reader == "dscomb":
        function, arguments = dscomb.read_table, ["correct"]
    clock, cores = time.perf_counter(), time.process_time()
    function(path, *arguments)
    return time.perf_counter() - clock, time.process_time() - cores


def main(repeats: int) -> None:
    print(f"pyarrow {version('pyarrow')}, {pa.cpu_count()} cores, the best of {repeats}")
    figures = [f"{reader}, {unit}" for reader in READERS for unit in ("s", "CPU s", "peak MB")]
    print_head("CSV", *figures, "ratio of times")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables():
            pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
            runs = [[in_fresh_process(read, r, path) for r in READERS] for _ in range(repeats)]
            best = [min(each) for each in zip(*runs, strict=True)]
            cells = [(f"{s:.2f}", f"{cpu:.2f}", f"{peak / 1e6:.0f}") for (s, cpu), peak in best]
            print_row(name, *cells[0], *cells[1], f"{best[1][0][0] / best[0][0][0]:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
