"""The SC-graph of a small family."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from dscomb.kernels.jit import Integers
from dscomb.studies.plots.graph_layout import place_vertices
from dscomb.studies.plots.names import shorten
from dscomb.studies.plots.reading import Panel, along, read
from dscomb.studies.plots.style import GREY, show_counts

MAX_VERTICES = 500
_MOST_NAMED = 40
_MOST_LINES, _MOST_LETTERS = 30, 70  # of names, up and across the plot
_FEWER = "Call sc_graph on a matrix with fewer columns or rows"


def _edges(result: xr.Dataset) -> tuple[Integers, Integers]:
    """Edges hold positions, which a selection of classifiers would silently shift."""
    lower, upper = (read(result, f"edge_{end}", "edge") for end in ("lower", "upper"))
    up, down, columns = (read(result, name, "classifier") for name in ("up", "down", "column"))
    pairs = (lower, up), (upper, down)
    counted = all(np.array_equal(np.bincount(ends, minlength=len(n)), n) for ends, n in pairs)
    if not counted or (len(lower) and (np.diff(columns) < 0).any()):
        raise ValueError(
            "The edges of this SC-graph do not fit its classifiers, since some were selected or "
            f"reordered. {_FEWER} instead."
        )
    return lower, upper


def _draw_graph(axes: Axes, result: xr.Dataset) -> None:
    layers, inferiority = (read(result, name, "classifier") for name in ("errors", "inferiority"))
    if len(layers) > MAX_VERTICES:
        raise ValueError(
            f"This SC-graph has {len(layers):,} vertices, and a plot takes {MAX_VERTICES} at most. "
            f"{_FEWER}."
        )
    lower, upper = _edges(result)
    x = place_vertices(layers, lower, upper)
    points = np.column_stack([x, layers])
    is_named = len(layers) <= _MOST_NAMED and np.ptp(layers) <= _MOST_LINES
    segments = list(np.stack([points[lower], points[upper]], axis=1))
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.8, zorder=1))
    size = np.clip(240 / max(np.ptp(x), np.ptp(layers), 1), 3.5, 8) ** 2
    dots = axes.scatter(x, layers, size, inferiority, vmin=0, vmax=max(1, inferiority.max()))
    dots.set_cmap("cividis")
    dots.set(edgecolor="black", linewidth=0.3)
    bar = axes.figure.colorbar(dots, ax=axes, label="inferiority", shrink=0.6, aspect=25)
    bar.set_ticks(MaxNLocator(5, integer=True))
    if is_named:
        axes.grid(False)
        width = max(5, int(_MOST_LETTERS / (np.ptp(x) + 2)))
        for name, point in zip(along(result, "classifier"), points.tolist(), strict=True):
            text = shorten(name, width)
            axes.annotate(text, point, (6, 0), textcoords="offset points", va="center", size=8)
    axes.set(xlim=(x.min() - 0.5, x.max() + (1 if is_named else 0.5)), xticks=[])
    axes.set_xlabel(f"{len(layers):,} distinct classifiers and {len(lower):,} edges: exact")
    axes.set_ylabel("layer: number of errors")
    axes.spines["bottom"].set_visible(False)
    show_counts(axes.yaxis)


GRAPH = Panel(
    "The SC-graph",
    "The distinct classifiers by their errors, with an edge where two differ on one object.",
    ("edge_lower", "edge_upper", "errors", "up", "down", "inferiority", "column", "classifier"),
    "sc_graph",
    _draw_graph,
    lambda _: 5,
)
