"""How tight the bounds from the train rows are, and how often they hold.

Usage: python benchmarks/observable.py FOLDER

FOLDER/matrices holds tables in which 1 is a correct answer, and FOLDER/uci tables of features with
a column `label`, four of which give stumps.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import workloads
from timing import print_head, print_row

import dscomb

ETA, DRAWS = 0.05, 200
METHODS = ["inversion", "permutational"]


def datasets(folder: Path) -> Iterator[tuple[str, dscomb.ErrorMatrix]]:
    for path in sorted(folder.glob("matrices/*.csv*")):
        yield path.name.split(".")[0], dscomb.read_table(path, "correct")
    for name in ("liver", "ionosphere", "wdbc", "waveform"):
        for path in folder.glob(f"uci/{name}.csv*"):
            table = pd.read_csv(path)
            yield f"{name} stumps", dscomb.families.stumps(table.drop(columns="label"), table.label)
    yield "noisy stumps", workloads.stumps(20_000, 1)


def bounds(errors: dscomb.ErrorMatrix) -> list[str]:
    """Each value as a multiple of the true epsilon, with the draws in which it was exceeded."""
    draws = dscomb.Partitions.random(errors.shape[0], count=DRAWS)
    compared = dscomb.compare(errors, methods="mc", draws=draws, eta=ETA, eps=0).squeeze()
    trains = {str(i): errors.take(mask) for i, mask in enumerate(draws.to_numpy())}
    n_test = errors.shape[0] - compared.train_size.item()
    proved = dscomb.observable_bound(trains, n_test=n_test, method=METHODS, eta=ETA).epsilon
    truth, cells = compared.epsilon.item(), []
    for values in (compared.predicted_epsilon.values, *proved.values[..., 0].T):
        cells += [f"{values.mean() / truth:.2f}", str(np.sum(compared.delta.values > values))]
    return [f"{truth:.4f}", *cells]


def main(folder: str) -> None:
    names = [cell for name in ("predicted", *METHODS) for cell in (name, "exceeded")]
    print_head("dataset", "L", "D", f"ε({ETA})", *names)
    for name, errors in datasets(Path(folder)):
        print_row(name, *(f"{n:,}" for n in errors.shape), *bounds(errors))
    print_head("dataset", "Rademacher complexity", "`discrepancy` EOF")
    for name, errors in datasets(Path(folder)):
        result = dscomb.rademacher(errors).squeeze()
        pairs = zip(result.complexity.values, result.complexity_high.values, strict=True)
        print_row(name, *(f"{mean:.4f} ± {high - mean:.4f}" for mean, high in pairs))


if __name__ == "__main__":
    main(*sys.argv[1:])
