"""`plot`, and the same pictures for the command line and for a page."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from dscomb.data.places import PathLike
from dscomb.data.text import amount
from dscomb.results.export import file_writer
from dscomb.studies.plots import graph, luck, profiles, samples, tails
from dscomb.studies.plots.canvas import FORMATS, Plot, render, styled
from dscomb.studies.plots.names import shorten
from dscomb.studies.plots.reading import Panel, read
from dscomb.studies.plots.style import FAINT_INK

PANELS = {
    "scores": luck.SCORES,
    "wins": luck.WINS,
    "luck_by_models": luck.BY_MODELS,
    "luck_by_train_size": luck.BY_ITEMS,
    "Q": tails.Q,
    "epsilon": tails.EPSILON,
    "layers": tails.LAYERS,
    "observable": samples.OBSERVABLE,
    "rademacher": samples.RADEMACHER,
    "graph": graph.GRAPH,
    "neighbours": profiles.NEIGHBOURS,
    "compactness": profiles.COMPACTNESS,
    "monotonicity": profiles.MONOTONICITY,
}
MAX_PANELS = 100

_WIDTH, _TITLE_HEIGHT = 7, 0.55  # inches
_LEAST_SHARE = 0.8
_Cell = tuple[Panel, xr.Dataset]


def _supports(result: xr.Dataset, panel: Panel) -> bool:
    """A result may have been narrowed to nothing. Only a graph may lack its edges."""
    return all(
        name in result.variables and (result.variables[name].size or name.startswith("edge"))
        for name in panel.needs
    )


def _choose(result: xr.Dataset, kind: str | Sequence[str] | None) -> list[Panel]:
    if not isinstance(result, xr.Dataset):
        raise ValueError(
            f"`result` must be the Dataset of a dscomb call, not {type(result).__name__}."
        )
    known = [name for name, panel in PANELS.items() if _supports(result, panel)]
    if not known:
        raise ValueError(
            "This Dataset holds nothing to plot. Give the result of a dscomb call, and narrow it "
            "only with .sel or .isel, without drop=True, to one value at least."
        )
    asked = known if kind is None else list(kind) if isinstance(kind, list | tuple) else [kind]
    for name in asked or [kind]:
        if name not in known:
            is_panel = isinstance(name, str) and name in PANELS
            cause = f"needs a result of {PANELS[str(name)].source}" if is_panel else "is unknown"
            raise ValueError(f"`kind`={name!r} {cause}. This result has: {', '.join(known)}.")
    return [PANELS[str(name)] for name in asked]


def _datasets(result: xr.Dataset) -> list[xr.Dataset]:
    """Each dataset, and in it each kind of objects that is counted."""
    found = [result]
    for dim in filter(result.dims.__contains__, ("dataset", "counted")):
        found = [one.isel({dim: i}) for one in found for i in range(result.sizes[dim])]
    return found


def _subtitle(result: xr.Dataset) -> str:
    found = {key: read(result, str(key)).item() for key in result.coords if not result[key].ndim}
    words = {"L": "L = {}", "train_size": "ℓ = {}", "D": "D = {}"}
    if "winner" in result:
        words = {"L": "{} items", "D": "{} model" + "s" * (found.get("D") != 1)}
    sizes = ", ".join(
        text.format(amount(found[key])) for key, text in words.items() if key in found
    )
    names = (shorten(found.get(key, ""), 48) for key in ("dataset", "counted"))
    return ": ".join(filter(None, [*names, sizes]))


def _draw_titled(place: Any, panel: Panel, result: xr.Dataset) -> None:
    axes, subtitle = place.add_subplot(), _subtitle(result)
    lines = panel.title + "\n " * bool(subtitle)  # which keeps room for the subtitle
    title = place.suptitle(lines, x=0.015, ha="left", size=11, weight="bold", linespacing=1.4)
    below = axes.annotate(subtitle, (0, 0), xycoords=title, va="bottom", color=FAINT_INK)
    below.set_in_layout(False)
    panel.draw(axes, result)


def _top(place: Any, share: float) -> Any:
    """A short panel is not stretched to the height of its neighbour."""
    if share > _LEAST_SHARE:
        return place
    return place.subfigures(2, height_ratios=[share, 1 - share])[0]


def _arrange(chosen: Sequence[Panel], datasets: Sequence[xr.Dataset]) -> list[list[_Cell]]:
    """Two panels a row. A dataset with several starts a row of its own."""
    runs = [[(panel, one) for panel in chosen] for one in datasets]
    runs = runs if len(chosen) > 1 else [[cell for [cell] in runs]]
    return [run[start : start + 2] for run in runs for start in range(0, len(run), 2)]


def _figure(result: xr.Dataset, kind: str | Sequence[str] | None) -> Figure:
    chosen = _choose(result, kind)
    count = len(chosen) * result.sizes.get("dataset", 1) * result.sizes.get("counted", 1)
    if count > MAX_PANELS:
        raise ValueError(
            f"This plot would have {count:,} panels, and the limit is {MAX_PANELS}. Plot fewer "
            "datasets at a time, as in dscomb.plot(result.isel(dataset=slice(10)))."
        )
    rows = _arrange(chosen, _datasets(result))
    needed = [[_TITLE_HEIGHT + panel.height(one) for panel, one in row] for row in rows]
    heights = list(map(max, needed))
    with styled():
        figure = Plot((_WIDTH * len(rows[0]), sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(rows), len(rows[0]), height_ratios=heights)
        for i, row in enumerate(rows):
            for j, (cell, own) in enumerate(zip(row, needed[i], strict=True)):
                _draw_titled(_top(figure.add_subfigure(grid[i, j]), own / heights[i]), *cell)
    return figure


def _saver(destination: PathLike, overwrite: bool) -> Callable[[Figure], None]:
    formats = {f".{name}": partial(render, file_format=name) for name in FORMATS}
    return file_writer(destination, formats, overwrite=overwrite)


def plot(
    result: xr.Dataset,
    kind: str | Sequence[str] | None = None,
    *,
    path: PathLike | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw the result of any dscomb call, for each of its datasets.

    Parameters
    ----------
    result : xarray.Dataset
        As returned, reloaded from a file, or narrowed with ``.sel``.
    kind : str, or a list of them, optional
        By default every panel that the result supports. For a `report`: ``"scores"``, ``"wins"``,
        ``"luck_by_models"`` and ``"luck_by_train_size"``. For others: ``"Q"``, ``"epsilon"``,
        ``"layers"``, ``"observable"``, ``"rademacher"``, ``"graph"``, ``"neighbours"``,
        ``"compactness"`` and ``"monotonicity"``.
    path : file ending in .png, .svg or .pdf, optional
        Where to save the figure. An existing file is replaced only with `overwrite`.

    Returns
    -------
    matplotlib.figure.Figure
        With one of its ``axes`` for each panel. A notebook displays it. pyplot does not know of
        it, so it needs no closing.

    Examples
    --------
    >>> import numpy as np, dscomb
    >>> chain = dscomb.ErrorMatrix.from_errors(np.arange(12)[:, None] < np.arange(2, 7))
    >>> [axes.get_ylabel() for axes in plot(dscomb.bound(chain)).axes]
    ['Q: chance of ε or more', 'ε(η)']
    """
    save = None if path is None else _saver(path, overwrite)
    figure = _figure(result, kind)
    if save:
        save(figure)
    return figure


def plot_writer(destination: PathLike, *, overwrite: bool) -> Callable[[xr.Dataset], None]:
    """A function that saves a result's plot. A bad destination is refused now, before any work."""
    save = _saver(destination, overwrite)
    return lambda result: save(_figure(result, None))


def panels(one_dataset: xr.Dataset) -> list[tuple[str, str, bytes]]:
    """For a page: each panel's title, its description, and an SVG of it that has no title."""
    chosen, datasets = _choose(one_dataset, None), _datasets(one_dataset)
    if len(datasets) != 1:
        raise ValueError(f"Expected the result for one dataset, not for {len(datasets):,}.")
    found = []
    for panel in chosen:
        with styled():
            figure = Plot((_WIDTH, panel.height(datasets[0])), layout="constrained")
            panel.draw(figure.add_subplot(), datasets[0])
        found.append((panel.title, panel.description, render(figure, "svg")))
    return found
