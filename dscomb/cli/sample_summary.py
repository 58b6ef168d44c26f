"""The results on tables of features, as the terminal shows them."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from rich.console import Console

from dscomb.cli.summary import Page, print_heading
from dscomb.cli.tables import figure, print_table
from dscomb.cli.terminal import printable
from dscomb.data.text import amount, counted
from dscomb.readers.features import Sample

_RANKS = 10
_WALKED = "The family has about {} classifiers. These are estimates of its bounds, and no bounds."


def _neighbours(console: Console, page: Page, result: xr.Dataset) -> None:
    page.along(
        "Expected test error rate (CCV)", "CCV", "n_neighbors", range(result.sizes["n_neighbors"])
    )
    rows = [
        [str(rank), figure(share)] for rank, share in result["profile"][:_RANKS].to_series().items()
    ]
    title = "Compactness: the share of objects whose neighbour of this rank has another class"
    print_table(console, title, ["rank", "exact"], rows)


def _monotone(console: Console, page: Page, result: xr.Dataset) -> None:
    page.means()
    median = np.searchsorted(result["profile"].to_numpy().cumsum(), 0.5)
    fewest, wedge = counted(result["fewest_errors"].item(), "error"), counted(int(median), "object")
    console.print(f"\nA best monotone classifier makes {fewest}. The median wedge has {wedge}.")
    if "left_out" in result.attrs:
        console.print(result.attrs["left_out"])


def print_sample_summary(
    results: Mapping[str, xr.Dataset], samples: Mapping[str, Sample], every_eps: bool
) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for index, (name, (_, X, _, notes)) in enumerate(samples.items()):
        if index:
            console.print("\n")
        print_heading(console, name, X.index, counted(X.shape[1], "feature"), notes)
        page = Page(console, result := results[name].isel(dataset=0))
        if "model" in result.attrs:
            console.print("\nFitted on all objects", style="bold")
            lines = map(printable, result.attrs["model"].split("\n"))
            console.print(*lines, "", sep="\n", soft_wrap=True)
        if "steps" in result.attrs:
            console.print(_WALKED.format(amount(result["D"].item())))
        if "Q" in result:
            page.measures(every_eps)
        else:
            page.legend()
            (_neighbours if "rank" in result.dims else _monotone)(console, page, result)
