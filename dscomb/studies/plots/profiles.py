"""The CCV of nearest neighbours, and the profiles of compactness and monotonicity."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dscomb.studies.plots.reading import Panel, along, in_order, read
from dscomb.studies.plots.style import BLACK

_MOST_MARKERS = 60


def _line(axes: Axes, x: Any, y: Any, x_label: str, y_label: str, **style: Any) -> None:
    axes.plot(x, y, color=BLACK, markersize=3, **style)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _by_neighbours(axes: Axes, result: xr.Dataset) -> None:
    result = in_order(result, "n_neighbors")
    ccv = read(result, "CCV", "n_neighbors", "approach")
    _line(axes, along(result, "n_neighbors"), ccv, "neighbours that vote", "CCV: exact", marker="o")


def _compactness(axes: Axes, result: xr.Dataset) -> None:
    shares = read(result, "profile", "rank")
    marker = "o" if len(shares) <= _MOST_MARKERS else ""
    _line(
        axes,
        along(result, "rank"),
        shares,
        "rank of the neighbour",
        "share of another class: exact",
        marker=marker,
    )


def _monotonicity(axes: Axes, result: xr.Dataset) -> None:
    shares = read(result, "profile", "wedge").cumsum()
    _line(
        axes,
        along(result, "wedge"),
        shares,
        "objects in the wedge",
        "share with at most so many: exact",
        drawstyle="steps-post",
    )


NEIGHBOURS = Panel(
    "Test error by number of neighbours",
    "The test error rate of the vote, averaged over all partitions.",
    ("CCV", "n_neighbors"),
    "knn_ccv",
    _by_neighbours,
)
COMPACTNESS = Panel(
    "Compactness profile",
    "The share of objects whose neighbour of each rank has another class.",
    ("profile", "rank"),
    "knn_ccv",
    _compactness,
)
MONOTONICITY = Panel(
    "Monotonicity profile",
    "The share of objects whose wedge has at most so many objects.",
    ("profile", "wedge"),
    "isotonic_ccv",
    _monotonicity,
)
