"""A figure that keeps its own settings, and leaves matplotlib's alone."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib.figure import Figure

from dscomb.studies.plots.style import SETTINGS

# By format, what would make two files of one plot differ.
FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}

# A caller's own savefig embeds the fonts after drawing, and both steps must agree on how.
_USER_FONTS = ("font.family", "font.sans-serif", "font.serif", "pdf.", "ps.")
_lock = threading.RLock()  # matplotlib has one set of settings for all threads


@contextmanager
def styled() -> Iterator[None]:
    """Of the user's settings only the fonts stay, which may hold the letters of their names."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        fonts: Any = {key: mpl.rcParams[key] for key in mpl.rcParams if key.startswith(_USER_FONTS)}
        with matplotlib.style.context(["default", SETTINGS | fonts]):
            yield


class Plot(Figure):
    """Ticks are made and letters looked up whenever a figure is drawn, also by a notebook."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        with styled():
            return super().get_tightbbox(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """For a notebook in which pyplot has not set up the display of figures."""
        return render(self, "png", dpi=100)


def render(figure: Figure, file_format: str, dpi: int = 150) -> bytes:
    content = io.BytesIO()
    with styled(), mpl.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3
        figure.savefig(content, format=file_format, dpi=dpi, metadata=FORMATS[file_format])
    return content.getvalue()
