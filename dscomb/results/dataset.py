"""The labelled Dataset that every call returns."""

import math
import pickle
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from dscomb._version import __version__
from dscomb.results.grid import Grid
from dscomb.results.law import Measures

Columns = tuple[tuple[str, tuple[Any, ...]], ...]  # coordinates along one dimension, by name

# Each measure's own dimensions, and its meaning.
MEASURES: dict[str, tuple[tuple[str, ...], str]] = {
    "Q": (("eps",), "probability that overfitting is at least eps"),
    "R": (("eps",), "probability that the test error rate is at least eps"),
    "log10_Q": (("eps",), "decimal logarithm of Q, not capped at Q = 1"),
    "epsilon": (("eta",), "overfitting that is exceeded with probability at most eta"),
    "CCV": ((), "expected test error rate"),
    "EOF": ((), "expected overfitting: test error rate minus train error rate"),
    "mass": ((), "total mass of the law: 1, or a bound's looseness"),
    "lost_mass": ((), "the most by which pruning has moved any exact probability"),
    "remainder": ((), "a proved cap on the mass that a level-wise bound did not sum"),
    "last_layer": ((), "errors of the highest layer that was summed"),
    "complexity": ((), "expected largest signed sum of a classifier's errors, over L / 2"),
    "error_bound": (("eta",), "true error rate that is exceeded with probability at most eta"),
    "layer_Q": (("layer", "eps"), "contribution to Q of the classifiers with so many errors"),
}
_ACCURACY = {
    "low": "lower end of the 95% interval of",
    "high": "upper end of the 95% interval of",
    "se": "standard error of",
}
_VARIABLES = MEASURES | {
    f"{name}_{suffix}": (MEASURES[name][0], f"{meaning} {name}")
    for name in ("Q", "R", "log10_Q", "epsilon", "CCV", "EOF", "complexity")
    for suffix, meaning in _ACCURACY.items()
}


def texts(values: Sequence[str]) -> Any:
    """Strings in the one dtype that Zarr and netCDF both take without a warning."""
    return np.array(values, dtype=object)


def storable(count: int) -> int | float:
    """A count that may be too large for an array of integers, or even of floats."""
    return count if count < 2**63 else float(count) if count <= sys.float_info.max else math.inf


def _variable(name: str, data: Any) -> xr.Variable[Any, Any]:
    dims, meaning = _VARIABLES[name]
    return xr.Variable(("dataset", "approach", *dims), data, {"long_name": meaning})


@lru_cache(maxsize=16)
def _template(
    shapes: tuple[tuple[str, tuple[int, ...]], ...],
    eps: tuple[float, ...],
    eta: tuple[float, ...],
    datasets: Columns,
    approaches: Columns,
) -> bytes:
    """A pickled result with NaN for its numbers. Unpickling beats both building and copying."""
    coordinates: dict[str, Any] = {"eps": list(eps), "eta": list(eta)}
    for dimension, columns in [("dataset", datasets), ("approach", approaches)]:
        for name, values in columns:
            is_text = isinstance(values[0], str)
            coordinates[name] = dimension, texts(values) if is_text else np.array(values)
    variables = {name: _variable(name, np.full(shape, np.nan)) for name, shape in shapes}
    return pickle.dumps(xr.Dataset(variables, coordinates))


def _with_layers(result: xr.Dataset, table: Sequence[Sequence[Measures]]) -> xr.Dataset:
    found = [
        (i, j, *part)
        for i, row in enumerate(table)
        for j, measures in enumerate(row)
        for part in measures["layer_Q"]
    ]
    layers = np.unique(np.concatenate([errors for _, _, errors, _ in found]))
    sums = np.zeros((len(table), len(table[0]), len(layers), result.sizes["eps"]))
    for i, j, errors, tails in found:
        sums[i, j, layers.searchsorted(errors)] = tails
    return result.assign_coords(layer=layers).assign(layer_Q=_variable("layer_Q", sums))


def build_dataset(
    table: Sequence[Sequence[Measures]],
    grid: Grid,
    datasets: Mapping[str, Sequence[Any]],
    approaches: Mapping[str, Sequence[Any]],
    settings: Mapping[str, str],
) -> xr.Dataset:
    """Label a table of measures, by dataset and approach. What an approach lacks is NaN.

    `datasets` and `approaches` hold the coordinates along those two dimensions.
    """
    examples = {name: value for row in table for each in row for name, value in each.items()}
    names = [name for name in _VARIABLES if name in examples and name != "layer_Q"]
    size = len(table), len(table[0])
    shapes = tuple((name, size + getattr(examples[name], "shape", ())) for name in names)
    columns = (
        tuple((name, tuple(values)) for name, values in along.items())
        for along in (datasets, approaches)
    )
    result: xr.Dataset = pickle.loads(_template(shapes, grid.eps.labels, grid.eta, *columns))
    variables = result.variables
    for i, row in enumerate(table):
        for j, measures in enumerate(row):
            for name in measures.keys() - {"layer_Q"}:
                variables[name].data[i, j] = measures[name]
    result.attrs = {**settings, "dscomb_version": __version__}
    return _with_layers(result, table) if "layer_Q" in examples else result


def ccv_dataset(
    name: str,
    L: int,
    l: int,
    approaches: Mapping[str, tuple[str, str]],
    ccv: Any,
    lost: Any,
    **along: Any,
) -> xr.Dataset:
    """For formulas that give no law. Each approach has its kind and its learner."""
    kinds, learners = zip(*approaches.values(), strict=True)
    coordinates = {
        "dataset": texts([str(name)]),
        "L": ("dataset", [L]),
        "train_size": ("dataset", [l]),
        "approach": texts([*approaches]),
        "kind": ("approach", texts(kinds)),
        "learner": ("approach", texts(learners)),
    }
    variables = {
        measure: (("dataset", "approach", *along), [values], {"long_name": MEASURES[measure][1]})
        for measure, values in [("CCV", ccv), ("lost_mass", lost)]
    }
    return xr.Dataset(variables, coordinates | along, {"dscomb_version": __version__})
