"""Q against eps, its parts by layer, and epsilon against eta."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dscomb.kernels.jit import Floats, Integers
from dscomb.studies.plots.reading import (
    USUAL_RISK,
    Approach,
    Panel,
    along,
    approaches,
    in_order,
    logarithm,
    read,
    read_or_nan,
)
from dscomb.studies.plots.style import (
    add_legend,
    look,
    power_of_ten,
    say,
    show_counts,
    show_powers,
)

_USUAL_DEPTH = 6  # powers of ten. The default grid of eps also serves R, and so goes far deeper.
_ENOUGH_POINTS = 8
_MOST_MARKERS, _MOST_BINS, _MOST_ETA_TICKS = 14, 200, 6
_LAYER_DEPTH = 8  # powers of ten below each approach's largest part
_GAPS: dict[object, str] = {
    "positives": "covered positives, share in train minus share in test",
    "negatives": "covered negatives, share in test minus share in train",
}


def _curve(
    axes: Axes, approach: Approach, x: Floats, y: Floats, low: Floats, high: Floats
) -> dict[str, Any]:
    """Draw a line with its band, and give its entry in the legend."""
    style, is_shown = look(approach.name, approach.position), np.isfinite(y)
    step = max(1, -(-len(x) // _MOST_MARKERS))
    [line] = axes.plot(x[is_shown], y[is_shown], markevery=step, label=approach.label, **style)
    label = approach.label if is_shown.any() else f"{approach.label} of 0"
    if not (known := ~np.isnan(high)).any():
        return {label: line}
    shade = {"color": style["color"], "alpha": 0.18}
    if np.count_nonzero(known) > 1:
        band: Any = axes.fill_between(x[known], low[known], high[known], linewidth=0, **shade)
    else:
        band = axes.vlines(x[known], low[known], high[known], linewidth=9, **shade)
    return {f"{label}, 95% interval": (band, line)}


def _log_Q(result: xr.Dataset, suffix: str = "") -> Floats:
    plain, logs = (
        read_or_nan(result, name + suffix, "Q", "approach", "eps") for name in ("Q", "log10_Q")
    )
    return np.minimum(np.where(np.isnan(logs), logarithm(plain), logs), 0)


def _floor(logs: Floats, highs: Floats, shown: list[Approach]) -> float:
    """The bottom of the plot. Estimates show whole, and so does a curve with few points."""
    depths = [-1.0]
    for each in shown:
        own = logs[each.position][np.isfinite(logs[each.position])]
        if each.kind == "estimate":
            depths += [*own - 0.5, *highs[each.position][np.isfinite(highs[each.position])] - 0.5]
        elif len(own):
            is_dense = np.count_nonzero(own > -_USUAL_DEPTH) >= _ENOUGH_POINTS
            depths.append(max(own.min(), -_USUAL_DEPTH) if is_dense else own.min())
    return min(depths) * 1.03


def _draw_Q(axes: Axes, result: xr.Dataset) -> None:
    result = in_order(result, "eps")
    eps, logs, lows, highs = (
        along(result, "eps"),
        *(_log_Q(result, s) for s in ("", "_low", "_high")),
    )
    shown = approaches(result, logs)
    floor, entries = _floor(logs, highs, shown), dict[str, Any]()
    inside = np.flatnonzero((logs >= floor).any(axis=0))
    part = slice(inside[-1] + 2 if len(inside) else None)  # and the point where the last one leaves
    for each in shown:
        y, low, high = (values[each.position, part] for values in (logs, lows, highs))
        if np.isfinite(y[0]):  # past an estimate's first 0, its interval stays the same
            high[1:][np.isneginf(y[:-1])] = np.nan
        entries |= _curve(axes, each, eps[part], y, np.maximum(low, floor), high)
    axes.set_ylim(floor, -0.03 * floor)
    axes.margins(x=0.02)
    show_powers(axes.yaxis)
    counted = read(result, "counted").item() if "counted" in result.coords else None
    gap = _GAPS.get(counted, "test error rate minus train error rate")
    axes.set(xlabel=f"ε: {gap}", ylabel="Q: chance of ε or more")
    add_legend(axes, entries)


def _telling_eps(result: xr.Dataset) -> int:
    """Where the tightest bound comes closest to the usual risk."""
    is_bound = read(result, "kind", "approach") == "upper bound"
    tightest = np.fmin.reduce(_log_Q(result)[is_bound], axis=0, initial=0)
    return int(np.abs(tightest - np.log10(USUAL_RISK)).argmin())


def _bin(layers: Integers, parts: Floats) -> tuple[Floats, Floats, int]:
    """The middles of equal runs of layers, each approach's sums over them, and their length."""
    width = -(-int(layers.max() - layers.min() + 1) // _MOST_BINS)
    width = 1 if len(layers) <= _MOST_BINS else width
    runs, places = np.unique((layers - layers.min()) // width, return_inverse=True)
    sums = np.array([np.bincount(places, row) for row in parts], float)
    return layers.min() + runs * width + (width - 1) / 2, sums, width


def _draw_layers(axes: Axes, result: xr.Dataset) -> None:
    if "eps" in result.dims:  # before reading, since all of it may take gigabytes
        result = result.isel(eps=_telling_eps(result))
    eps, parts = along(result, "eps").item(), read(result, "layer_Q", "approach", "layer")
    shown, parts = approaches(result, parts), np.nan_to_num(parts)
    least = parts.max(axis=1, keepdims=True) * 10.0**-_LAYER_DEPTH
    if not (matters := (parts > least).any(axis=0)).any():
        return say(axes, f"At ε = {eps:g}, every layer adds 0, or less than a float can hold.")
    middles, sums, width = _bin(along(result, "layer")[matters], parts[:, matters])
    entries = {}
    for each in shown:
        own, total = sums[each.position], parts[each.position].sum()
        label = f"{each.label}, {power_of_ten(np.log10(total)) if total else 0} in all"
        x, y = middles[own > least[each.position]], own[own > least[each.position]]
        dots: dict[str, Any] = look(each.name) | {"linestyle": "", "markeredgewidth": 0.8}
        dots["markersize"] *= 0.8 if len(middles) < _MOST_BINS / 2 else 0.55
        [entries[label]] = axes.plot(x, np.log10(y), label=each.label, **dots)
    bottom, top = axes.get_ylim()
    axes.set_ylim(min(bottom, np.floor(top) - 1.05), top)
    show_powers(axes.yaxis)
    show_counts(axes.xaxis)
    summed = f" (a point sums {width:,} layers)" * (width > 1)
    axes.set(xlabel=f"layer: number of errors{summed}", ylabel=f"contribution to Q at ε = {eps:g}")
    return add_legend(axes, entries, 2)


def _draw_epsilon(axes: Axes, result: xr.Dataset) -> None:
    result = in_order(result, "eta")
    x, entries = np.log10(along(result, "eta")), dict[str, Any]()
    values, lows, highs = (
        read_or_nan(result, f"epsilon{end}", "epsilon", "approach", "eta")
        for end in ("", "_low", "_high")
    )
    for each in approaches(result, values):
        entries |= _curve(axes, each, x, *(v[each.position] for v in (values, lows, highs)))
    # An interval that nothing limits ends at 1, and would flatten the curves.
    seen = np.concatenate([[0], values.ravel(), highs[highs < 1]])
    bottom, top = np.nanmin(seen), max(np.nanmax(seen), 1e-6)
    axes.set_ylim(bottom - 0.03 * (top - bottom), top + 0.06 * (top - bottom))
    show_powers(axes.xaxis)
    if len(x) <= _MOST_ETA_TICKS and (np.diff(x) > np.ptp(x) / 12).all():
        axes.set_xticks(x)
    axes.set(xlabel="η: chance of more overfitting than ε", ylabel="ε(η)")
    add_legend(axes, entries)


Q = Panel(
    "The chance of overfitting",
    "The chance that the picked classifier's test error rate exceeds its train error rate by ε.",
    ("Q", "eps", "approach", "kind"),
    "estimate, exact, bound or compare",
    _draw_Q,
)
LAYERS = Panel(
    "Contribution by layer",
    "How much the classifiers with each number of errors add to the bound on Q, at one ε.",
    ("layer_Q", "Q", "layer", "eps", "approach", "kind"),
    "bound(..., by_layer=True)",
    _draw_layers,
)
EPSILON = Panel(
    "Overfitting at each level of risk",
    "The overfitting ε that is exceeded with a chance of at most η.",
    ("epsilon", "eta", "approach", "kind"),
    "observable_bound, estimate, exact, bound or compare",
    _draw_epsilon,
)
