"""Colours, axes and legends that all panels share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

# Okabe and Ito's palette for colour-blind readers, and three of Tol's.
BLUE, SKY, GREEN, ORANGE = "#0072b2", "#56b4e9", "#009e73", "#e69f00"
RED, PINK, BLACK, GREY = "#d55e00", "#cc79a7", "#000000", "#8c8c8c"
_WINE, _INDIGO, _OLIVE = "#882255", "#332288", "#999933"
INK, FAINT_INK = "#222222", "#595959"

# Colour, marker and its size, and the dashes of a bound. Those of vc, uc and sc get smaller in
# turn, since their curves are often equal, and all three must show.
_APPROACHES: dict[str, tuple[str, str, float, tuple[float, ...]]] = {
    "exact": (BLACK, "o", 3, ()),
    "mc": (BLUE, "o", 5, ()),
    "vc": (RED, "s", 8, (6, 1.5)),
    "uc": (ORANGE, "^", 6, (4, 3.5)),
    "sc": (GREEN, "D", 3.5, (2, 1.75)),
    "rival": (PINK, "v", 6, (4, 1.5)),
    "sokolov": (SKY, "+", 7, (1, 1.5)),
    "cover": (_WINE, "x", 5, (4, 1.5, 1, 1.5)),
    "classical": (GREY, "p", 7, (8, 2)),
    "inversion": (_INDIGO, "<", 6, (4, 1.5)),
    "permutational": (_OLIVE, ">", 6, (4, 1.5)),
    "rademacher": (BLUE, "o", 5, ()),
    "discrepancy": (RED, "s", 5, ()),
}
# For the names that users and commands give to refitted learners.
_IN_TURN = (
    (BLUE, "o"),
    (RED, "s"),
    (GREEN, "D"),
    (ORANGE, "^"),
    (PINK, "v"),
    (SKY, "*"),
    (GREY, "p"),
)

SETTINGS: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.1,
    "font.size": 9.5,
    "grid.color": "#e8e8e8",
    "legend.columnspacing": 1.5,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "dscomb",
    "text.color": INK,
    "text.parse_math": False,  # a name may hold dollars
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LEGEND_CHARACTERS, _HANDLE_CHARACTERS = 108, 8
_ROW_INCHES, _LINE_INCHES = 0.12, 0.15


def look(approach: str, position: int = 0) -> dict[str, Any]:
    """The same in every plot. Shapes tell approaches apart where colours cannot."""
    other = *_IN_TURN[position % len(_IN_TURN)], 5, ()
    colour, marker, size, dashes = _APPROACHES.get(approach, other)
    bound = {"linestyle": (0, dashes), "markerfacecolor": "none"} if dashes else {}
    return {"color": colour, "marker": marker, "markersize": size} | bound


def power_of_ten(exponent: float, _: Any = None) -> str:
    if -3.01 < exponent < 3.99:
        return f"{float(f'{10**exponent:.3g}'):g}"
    whole = int(np.floor(exponent + 1e-9))
    factor = f"{10 ** (exponent - whole):.3g}"
    return f"{factor}×" * (factor != "1") + "10" + str(whole).translate(_SUPERSCRIPTS)


def show_powers(axis: Axis) -> None:
    """Label an axis of decimal logarithms. A true log scale would end at 1e-308."""
    axis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(power_of_ten))


def show_counts(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def name_rows(axes: Axes, names: Sequence[str], figures: Sequence[str] = ()) -> None:
    """Row i is at y = i, from the top, with its name on the left and its figure on the right."""
    axes.set_yticks(range(len(names)), names, fontsize=9, linespacing=1)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    beside: Any = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
    for row, figure in enumerate(figures):
        axes.annotate(figure, (1, row), (8, 0), va="center_baseline", fontsize=9, **beside)


def rows_height(names: Sequence[str]) -> float:
    """The inches that named rows take."""
    return len(names) * (_ROW_INCHES + _LINE_INCHES * max(len(name.splitlines()) for name in names))


def _row_length(labels: Sequence[str], n_columns: int) -> int:
    columns = np.array_split([*map(len, labels)], n_columns)
    return sum(int(column.max()) + _HANDLE_CHARACTERS for column in columns if len(column))


def add_legend(axes: Axes, entries: Mapping[str, Any], n_columns: int = 3) -> None:
    """Below the panel, where it hides nothing."""
    if entries:
        handles, labels = list(entries.values()), list(entries)
        while n_columns > 1 and _row_length(labels, n_columns) > _LEGEND_CHARACTERS:
            n_columns -= 1
        axes.figure.legend(handles, labels, loc="outside lower center", ncols=n_columns)


def say(axes: Axes, sentence: str) -> None:
    """In place of data."""
    axes.text(0.5, 0.5, sentence, ha="center", color=FAINT_INK, transform=axes.transAxes)
    axes.set_axis_off()
