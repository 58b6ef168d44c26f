"""Numbers from the result for one dataset, whichever dimensions `.sel` has taken from it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from dscomb.studies.plots.names import shorten

USUAL_RISK = 0.05


class Panel(NamedTuple):
    title: str
    description: str
    needs: tuple[str, ...]  # variables and coordinates
    source: str  # the calls that give them
    draw: Callable[[Axes, xr.Dataset], None]
    height: Callable[[xr.Dataset], float] = lambda _: 3.9  # in inches, without the title


class Approach(NamedTuple):
    position: int
    name: str
    kind: str

    @property
    def label(self) -> str:
        return f"{shorten(self.name, 40)}: {self.kind}"


def read(result: xr.Dataset, name: str, *dims: str) -> NDArray[Any]:
    """With just these dimensions, in this order."""
    variable: Any = result.variables[name]
    if extra := [dim for dim in variable.dims if dim not in dims]:
        raise ValueError(
            f"`{name}` has the dimension {extra[0]!r}, which a plot has no place for. Choose one "
            f"of its values, as in result.isel({extra[0]}=0)."
        )
    return np.asarray(variable.set_dims(dims).to_numpy())


def read_or_nan(result: xr.Dataset, name: str, like: str, *dims: str) -> NDArray[Any]:
    """For what only some results have, such as intervals."""
    if name in result.variables:
        return read(result, name, *dims)
    return np.full(read(result, like, *dims).shape, np.nan)


def along(result: xr.Dataset, dim: str) -> NDArray[Any]:
    return read(result, dim, dim)


def in_order(result: xr.Dataset, dim: str) -> xr.Dataset:
    return result.sortby(dim) if dim in result.dims else result


def approaches(result: xr.Dataset, values: NDArray[Any]) -> list[Approach]:
    """Those that have some of the `values`. Merged results leave NaN for the others."""
    names, kinds = along(result, "approach"), read(result, "kind", "approach")
    return [
        Approach(i, shorten(name, 24), shorten(kind, 24))
        for i, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if not np.isnan(values[i]).all()
    ]


def logarithm(values: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log10(values))
