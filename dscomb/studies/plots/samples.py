"""What the train rows alone tell, beside the whole sample; and the Rademacher complexity."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dscomb.kernels.jit import Floats
from dscomb.studies.plots.reading import USUAL_RISK, Panel, along, approaches, read, read_or_nan
from dscomb.studies.plots.style import FAINT_INK, add_legend, look, name_rows

_PROVED = ("inversion", "permutational")
_WHOLE: dict[str, Any] = {"marker": "|", "markersize": 19, "markeredgewidth": 2.2, "linestyle": ""}
_OBSERVED = {"marker": "o"}
_PREDICTED = {"marker": "o", "markerfacecolor": "white", "linestyle": ":"}
_SHIFT = 0.16  # of a row


def _spread(axes: Axes, y: float, draws: Floats, colour: str, style: dict[str, Any]) -> None:
    ends = np.quantile(draws, [0.05, 0.5, 0.95])
    axes.plot(ends, [y] * 3, markevery=[1], color=colour, **style)


def _draw_observable(axes: Axes, result: xr.Dataset) -> None:
    if "eta" in result.dims:
        result = result.isel(eta=np.abs(np.log(along(result, "eta") / USUAL_RISK)).argmin())
    whole, names = read(result, "epsilon", "approach"), list[str]()
    observed, predicted = (
        read(result, f"{side}_epsilon", "approach", "draw") for side in ("observable", "predicted")
    )
    for row, each in enumerate(approaches(result, observed)):
        colour = look(each.name)["color"]
        axes.plot(whole[each.position], row, color=colour, **_WHOLE)
        _spread(axes, row - _SHIFT, observed[each.position], colour, _OBSERVED)
        _spread(axes, row + _SHIFT, predicted[each.position], colour, _PREDICTED)
        names.append(each.label)
    for name in _PROVED:
        if f"{name}_epsilon" in result:
            bounds = read(result, f"{name}_epsilon", "draw")
            _spread(axes, len(names), bounds, look(name)["color"], _OBSERVED)
            names.append(f"{name}: upper bound")
    _spread(axes, len(names), read(result, "delta", "draw"), FAINT_INK, {"marker": "D"})
    name_rows(axes, [*names, "overfitting on the draws: exact"])
    axes.yaxis.grid(False)
    axes.set_xlabel(
        f"ε at η = {along(result, 'eta').item():g}\n"
        f"points and lines: median and middle 90% of {observed.shape[1]:,} draws"
    )
    styles: dict[str, dict[str, Any]] = {
        "whole sample": _WHOLE | {"markersize": 11},
        "train rows alone": _OBSERVED,
        "the same, rescaled: heuristic": _PREDICTED,
    }
    add_legend(axes, {key: Line2D([], [], color=FAINT_INK, **how) for key, how in styles.items()})


def _draw_complexity(axes: Axes, result: xr.Dataset) -> None:
    values, lows, highs = (
        read_or_nan(result, f"complexity{end}", "complexity", "approach")
        for end in ("", "_low", "_high")
    )
    shown, figures = approaches(result, values), []
    for row, each in enumerate(shown):
        value, ends = values[each.position], (lows[each.position], highs[each.position])
        axes.plot(ends, [row, row], color=look(each.name)["color"], marker="|", markersize=10)
        axes.plot(value, row, label=each.label, **look(each.name))
        interval = "" if np.isnan(ends).any() else " ({:.4f} to {:.4f})".format(*ends)
        figures.append(f"{value:.4f}{interval}")
    name_rows(axes, [each.label for each in shown], figures)
    left, right = axes.get_xlim()
    axes.set_xlim(min(left, 0), max(right * 1.05, 0))
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("complexity, with its 95% interval")


OBSERVABLE = Panel(
    "The train rows against the whole sample",
    "Each approach's ε from a draw's train rows alone, beside its value on the whole sample.",
    ("observable_epsilon", "predicted_epsilon", "epsilon", "delta", "eta", "approach", "kind"),
    "compare",
    _draw_observable,
    lambda result: 2.3 + 0.36 * result.sizes.get("approach", 1),
)
RADEMACHER = Panel(
    "Rademacher complexity",
    "How well the best classifier fits random signs, and the overfitting of the most overfitted.",
    ("complexity", "approach", "kind"),
    "rademacher",
    _draw_complexity,
    lambda _: 1.5,
)
