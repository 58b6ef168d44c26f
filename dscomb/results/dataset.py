"""The labelled Dataset that every call returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from dscomb._version import __version__
from dscomb.results.grid import Grid
from dscomb.results.measures import Measures

# Each measure's own dimensions, and its meaning.
MEASURES: dict[str, tuple[tuple[str, ...], str]] = {
    "Q": (("eps",), "probability that overfitting is at least eps"),
    "R": (("eps",), "probability that the test error rate is at least eps"),
    "log10_Q": (("eps",), "decimal logarithm of Q, not capped at Q = 1"),
    "epsilon": (("eta",), "overfitting that is exceeded with probability at most eta"),
    "CCV": ((), "expected test error rate"),
    "EOF": ((), "expected overfitting: test error rate minus train error rate"),
    "mass": ((), "total mass of the law: 1, or a bound's looseness"),
    "layer_Q": (("layer", "eps"), "contribution to Q of the classifiers with so many errors"),
}
_ACCURACY = {
    "low": "lower end of the 95% interval of",
    "high": "upper end of the 95% interval of",
    "se": "standard error of",
}
_VARIABLES = MEASURES | {
    f"{name}_{suffix}": (MEASURES[name][0], f"{meaning} {name}")
    for name in ("Q", "R", "epsilon", "CCV", "EOF")
    for suffix, meaning in _ACCURACY.items()
}


def texts(values: Sequence[str]) -> Any:
    """Strings in the one dtype that Zarr and netCDF both take without a warning."""
    return np.array(values, dtype=object)


def _stack(name: str, table: Sequence[Sequence[Measures]], layers: list[int]) -> Any:
    def value(measures: Measures) -> Any:
        found = measures.get(name)
        if not isinstance(found, dict):
            return found
        nothing = np.zeros_like(next(iter(found.values())))
        return np.array([found.get(layer, nothing) for layer in layers])

    values = [[value(measures) for measures in row] for row in table]
    blank = np.full(np.shape(next(v for row in values for v in row if v is not None)), np.nan)
    return np.array([[blank if v is None else v for v in row] for row in values], float)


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
    present = {name for row in table for measures in row for name in measures}
    layers = sorted({m for row in table for measures in row for m in measures.get("layer_Q", ())})
    coordinates: dict[str, Any] = {"eps": list(grid.eps), "eta": grid.eta}
    if layers:
        coordinates["layer"] = layers
    for dimension, columns in [("dataset", datasets), ("approach", approaches)]:
        for name, values in columns.items():
            coordinates[name] = dimension, texts(values) if isinstance(values[0], str) else values
    variables = {
        name: (("dataset", "approach", *dims), _stack(name, table, layers), {"long_name": meaning})
        for name, (dims, meaning) in _VARIABLES.items()
        if name in present
    }
    return xr.Dataset(variables, coordinates, {**settings, "dscomb_version": __version__})
