"""The panels of a report. Its readers think of scores, models and items."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter
from scipy.special import ndtri

from dscomb.kernels.jit import Floats, Integers
from dscomb.results.intervals import RISK
from dscomb.studies.plots.names import row_names
from dscomb.studies.plots.reading import Panel, along, in_order, read, read_or_nan
from dscomb.studies.plots.style import (
    BLUE,
    GREY,
    RED,
    SKY,
    add_legend,
    name_rows,
    rows_height,
    say,
)
from dscomb.studies.reports.wording import Figures, model_name, percent

_MOST_MODELS = 12
_DEVIATIONS = float(ndtri(1 - RISK / 2))
_STANDINGS: dict[str, dict[str, Any]] = {
    "winner": {"color": BLUE, "markersize": 8},
    "tied with the winner": {"color": SKY, "markeredgecolor": BLUE, "markersize": 7},
    "behind the winner": {"color": "white", "markeredgecolor": GREY, "markersize": 7},
}
# The rows above the models: each one's value and range, and its colour.
_EXPECTATIONS = {
    "Winner on fresh items": (("expected_error", "error_low", "error_high"), RED),
    "Cross-check by BBC-CV": (("bbc_error", "bbc_low", "bbc_high"), GREY),
}


def _is_winner(result: xr.Dataset) -> Any:
    return along(result, "classifier") == read(result, "winner").item()


def _top(result: xr.Dataset, costs: Floats) -> Integers:
    """The positions of the least costs, with the winner first among equals. NaN is left out."""
    known = np.flatnonzero(~np.isnan(costs))
    if len(known) > _MOST_MODELS:
        known = known[costs[known] <= np.partition(costs[known], _MOST_MODELS)[_MOST_MODELS]]
    return known[np.lexsort((~_is_winner(result)[known], costs[known]))[:_MOST_MODELS]]


def _names(result: xr.Dataset, models: Integers) -> list[str]:
    return row_names(map(model_name, along(result, "classifier")[models].tolist()))


def _expectations(result: xr.Dataset) -> list[str]:
    return [name for name, (keys, _) in _EXPECTATIONS.items() if set(keys) <= set(result)]


def _score_rows(result: xr.Dataset) -> tuple[Integers, list[str]]:
    models = _top(result, read(result, "error_rate", "classifier"))
    return models, _expectations(result) + _names(result, models)


def _draw_scores(axes: Axes, result: xr.Dataset) -> None:
    (models, names), rates = _score_rows(result), read(result, "error_rate", "classifier")
    figures = Figures({key: read(result, key).item() for key in ("error_low", "error_high")})
    entries, errors = dict[str, Any](), list[float]()
    for row, name in enumerate(_expectations(result)):
        keys, colour = _EXPECTATIONS[name]
        value, low, high = (read(result, key).item() for key in keys)
        ends = 100 * (1 - np.array([high, low]))
        [bar] = axes.plot(ends, [row, row], color=colour, alpha=0.35, lw=7, solid_capstyle="butt")
        [dot] = axes.plot(100 * (1 - value), row, "D", color=colour, markersize=7, label=name)
        entries.setdefault("expected: estimate, with 95% range", (bar, dot))
        errors.append(value)
    standings = np.where(_is_winner(result), 0, 2 - (read(result, "tied", "classifier") == 1))
    rows = len(errors) + np.arange(len(models))
    for standing, (name, style) in enumerate(_STANDINGS.items()):
        if (own := standings[models] == standing).any():
            count = np.count_nonzero((standings == standing) & ~np.isnan(rates))
            shown = f" ({own.sum()} shown)" if own.sum() < count else ""
            label = f"{name}: {count:,}{shown}" if standing else name
            scores = 100 * (1 - rates[models[own]])
            [entries[label]] = axes.plot(scores, rows[own], "o", label=name, **style)
    axes.axhline(len(errors) - 0.5, color=GREY, linewidth=0.8)
    name_rows(axes, names, [figures.score(error) for error in [*errors, *rates[models]]])
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter("{x:g}%")
    axes.set_xlabel("score (each model's is exact, on these items)")
    add_legend(axes, entries, 2)


def _win_rows(result: xr.Dataset) -> tuple[Integers, Floats, list[str]]:
    shares = read(result, "win_share", "classifier")
    models = _top(result, np.where(shares > 0, -shares, np.nan))
    rest = 1 - shares[models].sum()
    if rest < 1e-9:
        return models, shares[models], _names(result, models)
    return models, np.append(shares[models], rest), [*_names(result, models), "All other models"]


def _draw_wins(axes: Axes, result: xr.Dataset) -> None:
    models, shares, names = _win_rows(result)
    colours = [BLUE if is_winner else SKY for is_winner in _is_winner(result)[models]]
    bars = axes.barh(range(len(shares)), shares, 0.66, color=[*colours, GREY][: len(shares)])
    errors = read_or_nan(result, "win_share_se", "win_share", "classifier")[models]
    ends = (np.clip(shares[: len(models)] + z * errors, 0, 1) for z in (-_DEVIATIONS, _DEVIATIONS))
    axes.hlines(range(len(models)), *ends, color="black", linewidth=1)
    name_rows(axes, names, list(map(percent, shares)))
    axes.yaxis.grid(False)
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("share of wins: estimate, with its 95% interval")
    if BLUE in colours:
        add_legend(axes, {"winner on all the items": bars[colours.index(BLUE)]})


def _draw_luck(name: str, dim: str, axes: Axes, result: xr.Dataset) -> None:
    result = in_order(result, dim)
    x, y = along(result, dim), 100 * read(result, name, dim)
    margins = 100 * _DEVIATIONS * read_or_nan(result, f"{name}_se", name, dim)
    if not (known := ~np.isnan(y)).any():
        return say(axes, "This was not computed for this dataset.")
    x, y, margins = x[known], y[known], margins[known]
    band = axes.fill_between(x, y - margins, y + margins, color=BLUE, alpha=0.18, linewidth=0)
    [line] = axes.plot(x, y, "o-", color=BLUE, label=name)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylabel("luck, in points")
    if not y.any():
        axes.set_ylim(-0.05, 1)
    entries: dict[str, Any] = {"estimate, with its 95% interval": (band, line)}
    if dim == "n_models":
        _count_models(axes, x)
        is_reported = x == (read(result, "n_distinct") if "n_distinct" in result else np.nan)
    else:
        axes.set(xlabel="share of the items used for picking", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        is_reported = x == 0.5
    if is_reported.any():
        dot = axes.plot(x[is_reported], y[is_reported], "D", color=RED, markersize=7)
        entries["the luck in the report"] = dot[0]
    return add_legend(axes, entries)


def _count_models(axes: Axes, counts: Integers) -> None:
    axes.set(xscale="log", xlabel="number of different models to pick from")
    left, right = axes.set_xlim(counts.min() / 1.2, counts.max() * 1.2)
    ticks = LogLocator(subs=(1, 2, 5) if counts.max() < 5000 else (1,), numticks=12)
    places = np.asarray(ticks.tick_values(1, max(10, right)))
    axes.set_xticks(places[(left <= places) & (places <= right)])
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_locator(NullLocator())


_MODELS = ("classifier", "winner")
SCORES = Panel(
    "The best scores, and what to expect",
    "The best models' scores on these items, below the score to expect of the winner on fresh "
    "ones; these items cannot tell a tied model from the winner.",
    ("error_rate", "tied", "expected_error", "error_low", "error_high", *_MODELS),
    "report",
    _draw_scores,
    lambda result: 1.2 + rows_height(_score_rows(result)[1]),
)
WINS = Panel(
    "How often each model wins",
    "How often each model comes first when the winner is picked on a random half of the items.",
    ("win_share", *_MODELS),
    "report",
    _draw_wins,
    lambda result: 1.1 + rows_height(_win_rows(result)[2]),
)
BY_MODELS = Panel(
    "Luck and the number of models",
    "The luck in the best score if only so many of these models, drawn at random, had been tried.",
    ("luck_by_models", "n_models"),
    "report(..., details=True)",
    partial(_draw_luck, "luck_by_models", "n_models"),
    lambda _: 3.2,
)
BY_ITEMS = Panel(
    "Luck and the number of items",
    "How far the pick scores below the best score, on the other items, if it is made on this "
    "share of them. Large shares say more about this sample than about a larger one.",
    ("luck_by_train_size", "train_share"),
    "report(..., details=True)",
    partial(_draw_luck, "luck_by_train_size", "train_share"),
    lambda _: 3.2,
)
